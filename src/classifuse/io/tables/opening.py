"""Choosing the reader for a path, a frame or an array."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from classifuse.errors import ClassifuseError
from classifuse.io.conventions import rank
from classifuse.io.options import ReadOptions, flag
from classifuse.io.tables.archives import open_arrays, open_numpy, open_workbook
from classifuse.io.tables.columnar import open_arff, open_frame, open_parquet
from classifuse.io.tables.delimited import open_delimited
from classifuse.io.tables.table import Table, unreadable

COMPRESSED = (".gz", ".bz2", ".zst")
_LAYOUT_OPTIONS = ("separator", "skip_rows", "header", "sheet")
# Any other file is delimited text.
_READERS = {
    ".parquet": open_parquet,
    ".pq": open_parquet,
    ".xlsx": open_workbook,
    ".xlsm": open_workbook,
    ".xls": open_workbook,
    ".npy": open_numpy,
    ".npz": open_numpy,
    ".arff": open_arff,
}


def is_path(source: object) -> bool:
    return isinstance(source, str | PathLike)


def is_frame(source: object) -> bool:
    """Whether this is a pandas, polars or Arrow frame, or a pandas or polars series."""
    library = type(source).__module__.partition(".")[0]
    if library == "pyarrow":
        return hasattr(source, "column_names")
    return hasattr(source, "iloc") or library == "polars"


def unpacked_name(path: Path) -> Path:
    """The path without the ending of its compression."""
    return path.with_suffix("") if path.suffix.lower() in COMPRESSED else path


def open_table(source: Any, name: str, options: ReadOptions) -> Table:
    """Open a source. `name` is what messages call it if it is not a file."""
    name = str(source) if is_path(source) else name
    try:
        if is_path(source):
            return _open_file(Path(source), name, options)
        if is_frame(source):
            return open_frame(source, name, options)
        if np.ma.isMaskedArray(source):
            source = np.ma.filled(source.astype(float), np.nan)
        array = np.asarray(source)
        if array.dtype.kind == "U":  # NumPy makes text of a NaN in a list of text.
            array = np.asarray(source, dtype=object)
        return open_arrays({"": array}, name, options)
    except ClassifuseError:
        raise
    except Exception as error:  # Each library has its own errors for a damaged file.
        raise unreadable(name, error) from error


def open_tables(sources: Sequence[tuple[Any, str]], options: ReadOptions) -> list[Table]:
    """Open named sources. An option that some files need does not spoil the well-formed ones."""
    given = [flag(option) for option in _LAYOUT_OPTIONS if getattr(options, option) is not None]
    untold = {
        i: _better_untold(source, name, options)
        for i, (source, name) in enumerate(sources)
        if given and is_path(source) and _reader(Path(source)) in (open_delimited, open_workbook)
    }
    if all(untold.values()):  # The options are meant for some file.
        untold = {}
    for table in filter(None, untold.values()):
        table.notes.append(f"read without {', '.join(given)}")
    return [untold.get(i) or open_table(*source, options) for i, source in enumerate(sources)]


def _open_file(path: Path, name: str, options: ReadOptions) -> Table:
    if re.match(r"[a-zA-Z][a-zA-Z0-9+.-]+://", name):
        raise ClassifuseError(f"{name} is a URL. Download the file, and give its path.")
    if path.is_dir():
        return open_numpy(path, name, options)
    if not path.exists():
        raise ClassifuseError(f"There is no file {name}.")
    if not path.is_file():
        raise ClassifuseError(f"{name} is a pipe or a device. Save it to a file first.")
    return _reader(path)(path, name, options)


def _reader(path: Path) -> Callable[[Path, str, ReadOptions], Table]:
    return _READERS.get(unpacked_name(path).suffix.lower(), open_delimited)


def _better_untold(source: Any, name: str, options: ReadOptions) -> Table | None:
    """The table as inferred, if it has an id or a truth that the layout options would lose."""

    def is_understood(table: Table) -> bool:
        return any(rank(it, role) is not None for it in table.header for role in ("id", "target"))

    with suppress(ClassifuseError):
        if is_understood(open_table(source, name, options)):
            return None
    with suppress(ClassifuseError):
        unset: dict[str, Any] = dict.fromkeys(_LAYOUT_OPTIONS)
        table = open_table(source, name, replace(options, **unset))
        if is_understood(table):
            return table
    return None
