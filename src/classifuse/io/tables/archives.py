"""NumPy arrays, alone or several under names, and workbooks."""

import re
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from classifuse.arrays import Array
from classifuse.errors import ClassifuseError, listing
from classifuse.io.conventions import rank
from classifuse.io.options import ReadOptions
from classifuse.io.tables.arrow import Column, to_arrow, to_numpy, whole
from classifuse.io.tables.columnar import from_objects, typed_table
from classifuse.io.tables.grid import drop_empty_rows, find_table
from classifuse.io.tables.table import Block, Chunk, Table, check_width
from classifuse.labels import match_labels
from classifuse.limits import MAX_UNPACKED_BYTES, check_limit
from classifuse.parallel import row_blocks

_CLASS_KEYS = ("classes", "classes_", "class_names")
_MEMBER_KEYS = ("members", "models", "member_names", "model_names")
_MAX_SHEET_CELLS = 100_000_000


def open_numpy(path: Path, name: str, options: ReadOptions) -> Table:
    """Open a .npy file, a .npz archive, or a folder of .npy files as if it were one archive."""
    if path.is_dir():
        files = sorted(path.glob("*.npy"))
        if not files:
            raise ClassifuseError(f"{name} is a folder. Name the files in it.")
        return open_arrays({file.stem: _map_npy(file) for file in files}, name, options)
    if not zipfile.is_zipfile(path):
        return open_arrays({"": _map_npy(path)}, name, options)
    with zipfile.ZipFile(path) as archive:
        _check_unpacked_size(archive, name)
        arrays = {}
        for entry in archive.namelist():
            with archive.open(entry) as stream:
                arrays[entry.removesuffix(".npy")] = np.lib.format.read_array(stream)
    return open_arrays(arrays, name, options)


def open_arrays(arrays: Mapping[str, Array], name: str, options: ReadOptions) -> Table:
    """Set arrays side by side: a vector is a column, and a matrix is a block of columns."""
    data = {key: array for key, array in arrays.items() if array.ndim}
    classes, members = (
        next((tuple(data.pop(key).ravel().tolist()) for key in keys if key in data), None)
        for keys in (_CLASS_KEYS, _MEMBER_KEYS)
    )
    if len({len(array) for array in data.values()}) > 1 or any(a.ndim > 3 for a in data.values()):
        shapes = listing(f"{key} {array.shape}".strip() for key, array in data.items())
        raise ClassifuseError(
            f"{name} holds {shapes}. Arrays need the same rows, and at most the three axes "
            "(samples, members, classes). Save those of other rows in a file of their own."
        )
    check_width(sum(int(np.prod(array.shape[1:])) for array in data.values()), name)
    header: list[str] = []
    columns: list[Array] = []
    blocks = []
    for key, array in data.items():
        if array.dtype.names:
            header += array.dtype.names
            columns += [array[title].ravel() for title in array.dtype.names]
        elif array.shape[1:] in ((), (1,)):
            header.append(key)
            vector = array.reshape(len(array))
            is_truth = classes and rank(key, "target") is not None
            columns.append(_named_classes(vector, classes or ()) if is_truth else vector)
        else:
            for title, matrix in _matrices(key, array, members):
                # Numbers stay together, as a list on each row. Objects may differ by column.
                pieces = (
                    [matrix] if matrix.dtype.kind in "biuf" and matrix.shape[1] else [*matrix.T]
                )
                span = range(len(columns), len(columns) + len(pieces))
                named = classes if classes and len(classes) == matrix.shape[1] else None
                blocks.append(Block(title, tuple(span), named))
                header += [""] * len(span)
                columns += pieces

    # Numbers are converted a piece at a time, as a file of them may not fit in memory.
    texts = {
        i: whole(from_objects(c.tolist()))
        for i, c in enumerate(columns)
        if c.dtype.kind not in "biuf"
    }

    def batches(wanted: Sequence[int], size: int) -> Iterator[list[Column]]:
        for rows in row_blocks(len(columns[0]), size):
            yield [texts[i][rows] if i in texts else _numbers(columns[i][rows]) for i in wanted]

    return typed_table(name, header, batches, options, [b for b in blocks if b.columns])


def open_workbook(path: Path, name: str, options: ReadOptions) -> Table:
    import fastexcel

    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            _check_unpacked_size(archive, name)
            _check_sheet_sizes(archive, name)
    book = fastexcel.read_excel(path.read_bytes())
    sheet = _choose_sheet(book, name, options.sheet)
    texts = book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes="string").to_arrow()
    numbers = book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes="float").to_arrow()
    columns = list(map(_with_all_digits, texts.columns, numbers.columns))
    top = [column[: 200 + (options.skip_rows or 0)].to_pylist() for column in columns]
    rows = [[(cell or "").strip() for cell in row] for row in zip(*top, strict=True)]
    grid = find_table(rows, name, options)

    def read(_: Sequence[int]) -> Iterator[Chunk]:
        body = {i: column[grid.first_row :] for i, column in enumerate(columns)}
        yield drop_empty_rows(Chunk(np.arange(grid.first_row, len(texts)) + 1, body))

    if len(book.sheet_names) > 1:
        grid.notes.append(f"sheet {sheet!r}")
    return Table(name, grid.header, grid.head, read, grid.decimal, notes=grid.notes)


def _choose_sheet(book: Any, name: str, wanted: str | None) -> str:
    names: list[str] = book.sheet_names
    if wanted is not None:
        found = [title for title in names if title.casefold() == str(wanted).casefold()]
    elif len(names) == 1:
        found = names
    else:  # A cover or a page of remarks has one column, or only a few lines.
        sheets = [book.load_sheet(title, header_row=None, n_rows=5) for title in names]
        found = [sheet.name for sheet in sheets if sheet.height > 2 and sheet.width > 1]
        found = found or [sheet.name for sheet in sheets if sheet.height]
    if len(found) != 1:
        raise ClassifuseError(f"Choose a sheet of {name} with --sheet: {listing(names)}.")
    return found[0]


def _numbers(array: Array) -> Column:
    if array.ndim == 1:
        return to_arrow(array)
    entries = array.astype(np.float32) if array.dtype.type is np.float16 else array
    return pa.FixedSizeListArray.from_arrays(to_arrow(entries.ravel()), array.shape[1])


def _map_npy(path: Path) -> Array:
    return np.asarray(np.lib.format.open_memmap(path, mode="r"))


def _named_classes(truth: Array, classes: Sequence[object]) -> Array:
    """Beside an array of class names, the truth may be indices into it."""
    indices = truth.dtype.kind in "iu" and np.isin(truth, np.arange(len(classes))).all()
    if indices and (match_labels(np.unique(truth).tolist(), classes) < 0).any():
        return np.array(classes)[truth]
    return truth


def _matrices(key: str, array: Array, members: Sequence[object] | None) -> list[tuple[str, Array]]:
    if array.ndim == 2:
        return [(key, array)]
    count = array.shape[1]
    if members is None or len(members) != count:
        members = [f"{i + 1:0{len(str(count))}}" for i in range(count)]
    return [(str(member), array[:, i]) for i, member in enumerate(members)]


def _with_all_digits(text: Column, numbers: Column) -> Column:
    """fastexcel rounds a number to nine decimals when it makes text of it."""
    rounded = to_numpy(pc.match_substring_regex(text, r"^-?(0|[0-9]+|[0-9]+\.[0-9]*[1-9])$"))
    values = to_numpy(numbers)
    inexact = rounded & np.isfinite(values) & (values != np.floor(values))
    return pc.if_else(to_arrow(inexact), numbers.cast(pa.string()), text.cast(pa.string()))


def _check_unpacked_size(archive: zipfile.ZipFile, name: str) -> None:
    size = sum(entry.file_size for entry in archive.infolist())
    check_limit(size, MAX_UNPACKED_BYTES, f"bytes in {name} once unpacked")


def _check_sheet_sizes(archive: zipfile.ZipFile, name: str) -> None:
    """A sheet is held as a full grid, so one stray cell far away would exhaust memory."""
    for entry in archive.namelist():
        with archive.open(entry) as stream:
            corner = re.search(rb'<dimension ref="\w+:([A-Z]+)([0-9]+)"', stream.read(4096))
        if corner:
            width = sum((letter - 64) * 26**i for i, letter in enumerate(corner[1][::-1]))
            check_limit(width * int(corner[2]), _MAX_SHEET_CELLS, f"cells in a sheet of {name}")
