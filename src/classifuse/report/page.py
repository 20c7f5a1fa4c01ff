"""The report: one HTML file that needs no network."""

import platform
import shlex
from collections.abc import Sequence
from importlib.metadata import version
from os import PathLike

from classifuse import __version__
from classifuse.atomic import atomic_output
from classifuse.report.export import study_table
from classifuse.report.markup import fill
from classifuse.report.sections import MOST_ROWS, sections_of
from classifuse.report.summaries import summarise
from classifuse.report.text import printable
from classifuse.workflows.result import Result
from classifuse.workflows.study_result import Study

_LIBRARIES = ("numpy", "scipy", "scikit-learn", "numba", "pyarrow", "matplotlib")
# With MOST_ROWS, these limits on a study's table and on each free text bound the page's size.
_MOST_CELLS = 3_000
_MOST_CHARACTERS = 30_000


def write_page(
    result: Result, path: str | PathLike[str], *, command: str | Sequence[str] | None = None
) -> None:
    """Write the report of `evaluate`, `compare`, `train` or `study`.

    Args:
        command: What repeats the run, as a line of text or as its arguments.
    """
    with atomic_output(path) as partial:
        partial.write_text(_render(result, command), encoding="utf-8")


def _render(result: Result, command: str | Sequence[str] | None) -> str:
    n_columns = len(result.methods) if isinstance(result, Study) else 1
    most_rows = max(1, min(MOST_ROWS, _MOST_CELLS // n_columns))
    summary = summarise(result, most_rows)
    if command is not None and not isinstance(command, str):
        command = shlex.join(command)
    exports = {}
    if isinstance(result, Study) and len(result.datasets) <= most_rows:
        exports = {
            "CSV": study_table(result, "csv"),
            "Markdown": study_table(result, "markdown"),
            "LaTeX": study_table(result, "latex"),
        }
    versions = [f"classifuse {__version__}", f"Python {platform.python_version()}"]
    return fill(
        "page.html",
        summary=summary,
        warnings=_first(summary.warnings),
        notes=_first(summary.notes),
        sections=sections_of(result, summary.tables),
        exports=exports,
        command=command and _cut(printable(command)),
        versions=versions + [f"{name} {version(name)}" for name in _LIBRARIES],
    )


def _cut(text: str) -> str:
    extra = len(text) - _MOST_CHARACTERS
    return f"{text[:_MOST_CHARACTERS]}… and {extra:,} more characters" if extra > 0 else text


def _first(sentences: Sequence[str]) -> list[str]:
    room = _MOST_CHARACTERS
    for count, sentence in enumerate(sentences, 1):
        room -= len(sentence)
        if room < 0 and count < len(sentences):
            rest = f"There are {len(sentences) - count:,} more in --json and to_dict()."
            return [*map(_cut, sentences[:count]), rest]
    return [*map(_cut, sentences)]
