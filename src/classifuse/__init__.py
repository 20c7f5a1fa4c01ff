"""Combine several classifiers into a better one, and say honestly how good the result is."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Names load on first use, because importing scikit-learn or Numba takes longer than many jobs.
_SUBPACKAGES = ("fusion", "metrics", "report", "stats")
_HOMES = {
    "BaggedMLP": "members.bagged_mlp",
    "ClassifuseError": "errors",
    "Dataset": "dataset",
    "FusionClassifier": "ensemble",
    "Profiles": "profiles",
    "Resampling": "resampling",
    "compare": "workflows.compare",
    "cross_validate": "workflows.cross_validate",
    "evaluate": "workflows.evaluate",
    "load": "io.model_file",
    "make_fuser": "fusion",
    "read_dataset": "io.features",
    "read_predictions": "io.predictions",
    "save": "io.model_file",
    "study": "workflows.study",
    "train": "io.table_model",
}
__all__ = [*_HOMES, *_SUBPACKAGES]


def __getattr__(name: str) -> Any:
    if name in _SUBPACKAGES:
        return import_module(f"{__name__}.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted(__all__)
