"""Showing results: in the terminal, as figures, as tables and as one offline page."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

# The `as` form marks each name as exported, for type checkers and editors.
if TYPE_CHECKING:
    from classifuse.report.export import study_table as study_table
    from classifuse.report.markup import as_notebook_html as as_notebook_html
    from classifuse.report.page import write_page as write_page
    from classifuse.report.terminal import as_text as as_text
    from classifuse.report.terminal import print_result as print_result
    from classifuse.report.text import printable as printable

# Names load on first use, so that printing a result never waits for matplotlib.
_MODULES = {
    "export": ("study_table",),
    "markup": ("as_notebook_html",),
    "page": ("write_page",),
    "terminal": ("as_text", "print_result"),
    "text": ("printable",),
    "figures.comparison": (
        "plot_contributions",
        "plot_diversity",
        "plot_drop_losses",
        "plot_error_coverage",
        "plot_gains",
        "plot_ranking",
    ),
    "figures.evaluation": (
        "plot_calibration",
        "plot_class_rates",
        "plot_confusion",
        "plot_mistakes",
        "plot_precision_recall",
        "plot_roc",
    ),
    "figures.study": (
        "plot_critical_difference",
        "plot_error_by_members",
        "plot_mean_error",
        "plot_stability",
        "plot_study_table",
    ),
    "figures.templates": ("plot_nearest_templates", "plot_templates"),
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names}
__all__ = [*_HOMES]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(__all__)
