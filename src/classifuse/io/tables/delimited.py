"""Delimited text, plain or compressed."""

import csv
import io
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import chardet
import numpy as np
import pyarrow as pa
import pyarrow.csv

from classifuse.errors import ClassifuseError
from classifuse.io.options import ReadOptions
from classifuse.io.tables.cells import as_text, has_either_mark, number
from classifuse.io.tables.grid import drop_empty_rows, find_table, usual_width
from classifuse.io.tables.table import Chunk, Table, check_width

_FORMATS = "CSV, Parquet, xlsx, npy or npz"
_HEAD_BYTES = 2**20
_HEAD_LINES = 200
_SEPARATORS = "\t;|,"  # On a tie the comma comes last, as it may be a decimal mark.
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}


def open_bytes(path: Path) -> Any:
    """A stream of the file's bytes, unpacked."""
    compression = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}.get(path.suffix.lower())
    return pa.input_stream(pa.OSFile(os.fsencode(path)), compression=compression)


def find_encoding(start: bytes, name: str, options: ReadOptions) -> str:
    """The encoding of a file that starts with these bytes."""
    encoding = options.encoding or chardet.detect(start, prefer_superset=False)["encoding"]
    if encoding is None:
        raise ClassifuseError(f"{name} is not text. Unpack it, or save it as {_FORMATS}.")
    return "utf-8" if encoding == "ascii" else encoding  # Later rows need not be ASCII.


def open_delimited(path: Path, name: str, options: ReadOptions) -> Table:
    with open_bytes(path) as stream:
        start = stream.read(_HEAD_BYTES)
    encoding = find_encoding(start, name, options)
    text = io.TextIOWrapper(io.BytesIO(start), encoding, errors="replace")
    lines = [
        line for _, line in zip(range(_HEAD_LINES + (options.skip_rows or 0)), text, strict=False)
    ]
    if len(start) == _HEAD_BYTES and len(lines) > 1:
        lines.pop()  # It may be cut short.
    lines[:1] = [line.removeprefix("\ufeff") for line in lines[:1]]

    if re.match(r'\s*(\[\s*)?\{\s*"', "".join(lines[:3])) and not options.skip_rows:
        raise ClassifuseError(f"{name} is JSON. Save it as {_FORMATS}.")
    separator = _SEPARATOR_NAMES.get(options.separator or "", options.separator)
    separator = separator or _find_separator(lines[options.skip_rows or 0 :][:50])
    if len(separator.encode()) != 1 or separator in '"\r\n\0':
        raise ClassifuseError("--separator must be one character, or tab or space.")
    if separator == " ":
        lines = [_single_spaces(line) for line in lines]
    check_width(max((line.count(separator) for line in lines[-2:]), default=0), name)
    records = csv.reader(lines, delimiter=separator)
    rows, starts = [], [0]
    for record in records:
        rows.append(list(map(str.strip, record)))
        starts.append(records.line_num)
    grid = find_table(rows, name, options)
    if separator == ";" and grid.decimal is None:
        _check_points(grid.head, name)

    # Types guessed from the first rows would turn 007 into 7, or a late 0.7 into an error. So all
    # is text, but there is no need to check the encoding of what will be parsed as numbers.
    fractional = [any((number(cell) or 0) % 1 for cell in cells[:3]) for cells in grid.head]
    types = [pa.binary() if each else pa.string() for each in fractional]

    def read(_: Sequence[int]) -> Iterator[Chunk]:
        # Every column is read, for a row is empty only if all its cells are.
        try:
            with open_bytes(path) as stream:
                if separator == " ":
                    spaced = _single_spaces(stream.read().decode(encoding))
                    stream = pa.BufferReader(spaced.encode(encoding))
                skip = starts[grid.first_row]
                yield from _read(stream, name, encoding, separator, skip, types)
        except UnicodeError as error:
            raise _wrong_encoding(name, encoding) from error

    if not encoding.lower().startswith("utf"):
        grid.notes.append(f"{encoding} text")
    return Table(name, grid.header, grid.head, read, grid.decimal, notes=grid.notes)


def _find_separator(lines: list[str]) -> str:
    lines = [line for line in lines if line.strip()]
    best, most = "\t", 0.0
    for separator in (each for each in _SEPARATORS if any(each in line for line in lines)):
        width, count = usual_width(list(csv.reader(lines, delimiter=separator)))
        if width > 1 and count > 1.25 * most:
            best, most = separator, count
    if best == "," and all(re.fullmatch(r"-?[0-9]+,[0-9]+\s*", line) for line in lines[1:]):
        # One column with decimal commas, unless the header or ids before the commas say two.
        repeats = len({line.partition(",")[0] for line in lines[1:]}) < len(lines) - 1
        if "," not in lines[0] and repeats:
            return "\t"
    if not most and lines:
        rows = [line.split() for line in lines]
        width, count = usual_width(rows)
        numeric = any(number(cell) is not None for cell in rows[-1])
        if width > 1 and numeric and count > 0.8 * len(rows) - 1:
            return " "
    return best


def _check_points(head: list[list[str]], name: str) -> None:
    """Where cells are parted by semicolons, a point often marks thousands."""
    for cell in (cell for cells in head for cell in cells if "." in cell):
        if has_either_mark(cell):
            raise ClassifuseError(
                f"In {name}, the point in {cell!r} may mark decimals or thousands. "
                "Give the decimal mark with --decimal . or --decimal ,"
            )


def _single_spaces(text: str) -> str:
    text = "\n" + text.replace("\t", " ") + "\n"
    while "  " in text:  # A regular expression takes ten times as long.
        text = text.replace("  ", " ")
    return text.replace("\n ", "\n").replace(" \n", "\n").replace(" \r\n", "\r\n")[1:-1]


def _read(
    stream: Any, name: str, encoding: str, separator: str, skip: int, types: Sequence[Any]
) -> Iterator[Chunk]:
    skipped: list[int] = []
    ragged: list[Any] = []

    def on_ragged_row(row: Any) -> str:
        if row.text.replace(separator, "").strip():
            ragged.append(row)
            return "error"
        skipped.append(row.number)
        return "skip"

    width = len(types)
    names = [str(column) for column in range(width)]
    try:
        batches = pyarrow.csv.open_csv(
            stream,
            pyarrow.csv.ReadOptions(
                use_threads=False,  # Only then are rows numbered. Files are read side by side.
                # Wide tables are quicker in larger blocks, but Arrow holds 32 of them ahead.
                block_size=min(max(2**20, width * 2**13), 2**22),
                skip_rows=skip,
                column_names=names,
                encoding="utf8" if encoding.lower() == "utf-8-sig" else encoding,
            ),
            pyarrow.csv.ParseOptions(
                delimiter=separator,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=on_ragged_row,
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict(zip(names, types, strict=True)),
                null_values=[""],
                strings_can_be_null=True,
            ),
        )
        last = skip
        for batch in batches:
            rows = np.arange(last + 1, last + 1 + len(batch) + len(skipped))
            rows = (rows[~np.isin(rows, skipped)] if skipped else rows)[: len(batch)]
            last = int(rows[-1]) if len(rows) else last
            if len(rows):
                _check_closed(
                    as_text(batch.column(width - 1)[-1:])[0].as_py(), name, last, separator, width
                )
            chunk = drop_empty_rows(Chunk(rows, dict(enumerate(batch.columns))))
            if len(chunk.rows):
                yield chunk
    except pa.ArrowInvalid as error:
        if ragged:
            raise ClassifuseError(
                f"{name}, row {ragged[0].number}: {ragged[0].text[:60]!r} has "
                f"{ragged[0].actual_columns} cells, but the table has {width} columns. Correct or "
                "remove that row, or say how to read the file with --separator or --skip-rows."
            ) from error
        if "UTF8" in str(error):
            raise _wrong_encoding(name, encoding) from error
        raise


def _check_closed(last_cell: str | None, name: str, row: int, separator: str, width: int) -> None:
    """After a quote that is never closed, the rest of the file would be one cell."""
    later_lines = (last_cell or "").splitlines()[1:]
    if later_lines and all(line.count(separator) >= width - 1 for line in later_lines if line):
        raise ClassifuseError(f"{name}, row {row}: a quote is opened but never closed. Remove it.")


def _wrong_encoding(name: str, encoding: str) -> ClassifuseError:
    return ClassifuseError(f"{name} is not all {encoding} text. Name its encoding with --encoding.")
