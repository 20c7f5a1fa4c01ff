"""What every workflow's result can do: print, display, and become a dict, a frame or a page."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from os import PathLike
from typing import Any

import numpy as np

from classifuse.errors import ClassifuseError


class Result(ABC):
    """The terminal, the JSON and the page all draw on one such object."""

    @abstractmethod
    def _figures(self) -> dict[str, Any]:
        """The content of `to_dict`, which may still hold NumPy values and NaN."""

    @abstractmethod
    def _rows(self) -> Mapping[str, Mapping[str, Any]]:
        """The main table, as row name -> column name -> value."""

    def to_dict(self) -> dict[str, Any]:
        """Plain values, ready for JSON. Rates are fractions; an undefined figure is None."""
        return {key: _plain(value) for key, value in self._figures().items()}

    def to_frame(self) -> Any:
        """The main table as a pandas data frame."""
        try:
            import pandas as pd
        except ImportError as error:
            raise ClassifuseError("to_frame needs pandas: pip install pandas") from error
        return pd.DataFrame.from_dict(dict(self._rows()), orient="index")

    def to_html(self, path: str | PathLike[str]) -> None:
        """Write the report: one page that works offline."""
        from classifuse import report

        report.write_page(self, path)

    def __repr__(self) -> str:
        from classifuse import report

        return report.as_text(self)

    def _repr_html_(self) -> str:
        from classifuse import report

        return report.as_notebook_html(self)


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        if value.dtype.kind in "biuf" and np.isfinite(value).all():
            return value.tolist()  # A confusion matrix may have millions of cells.
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    return value
