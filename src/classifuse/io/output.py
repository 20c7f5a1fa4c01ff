"""Writing tables: block by block, atomically, and safe to open in a spreadsheet."""

import csv
import gzip
import io
import sys
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import IO, Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from classifuse.arrays import Array, Ints
from classifuse.atomic import atomic_output
from classifuse.errors import ClassifuseError
from classifuse.io.spreadsheet import FORMULA_START, guard_text
from classifuse.io.tables.arrow import Column, any_of, positions, text_bytes, to_arrow
from classifuse.parallel import count_jobs, map_threads, row_blocks

Block: TypeAlias = Mapping[str, Column]

_SEPARATORS = {".csv": ",", ".txt": ",", ".tsv": "\t", "": ","}


def check_format(path: str | PathLike[str]) -> None:
    """Refuse a name whose ending promises a format that is not written."""
    if _suffix(path) not in _SEPARATORS and Path(path).suffix.lower() != ".parquet":
        raise ClassifuseError(f"Cannot write {path}: end its name in .csv, .tsv or .parquet.")


def as_column(values: Array) -> Column:
    """Numbers as they are, with NaN as an empty cell, and anything else as text."""
    if values.dtype.kind in "iu":
        return to_arrow(values)
    if values.dtype.kind == "f":
        return pc.if_else(to_arrow(np.isnan(values)), None, to_arrow(values))
    return pa.array([str(value) for value in values.tolist()], pa.string())


def label_column(classes: Array, codes: Ints) -> Column:
    """Each code's class; -1 is an empty cell."""
    return as_column(classes).take(positions(codes))


def write_table(
    blocks: Iterable[Block], path: str | PathLike[str] | None, n_jobs: int | None = 1
) -> int:
    """Write blocks of the same columns to a file, or to standard output. Returns the row count."""
    if path is None:
        return _write_text(blocks, sys.stdout.buffer, ",", n_jobs)
    check_format(path)
    with atomic_output(path) as partial:
        if Path(path).suffix.lower() == ".parquet":
            return _write_parquet(blocks, partial)
        with _opened(partial, packed=Path(path).suffix.lower() == ".gz") as file:
            return _write_text(blocks, file, _SEPARATORS[_suffix(path)], n_jobs)


def _suffix(path: str | PathLike[str]) -> str:
    return Path(Path(path).name.lower().removesuffix(".gz")).suffix


def _opened(path: Path, packed: bool) -> Any:
    return gzip.open(path, "wb", compresslevel=1) if packed else path.open("wb")


def _write_parquet(blocks: Iterable[Block], path: Path) -> int:
    import pyarrow.parquet as pq

    tables = (pa.table(dict(block)) for block in blocks)
    first, n_rows = next(tables), 0
    with path.open("wb") as file, pq.ParquetWriter(file, first.schema, use_dictionary=False) as out:
        for table in chain([first], tables):
            out.write_table(table)
            n_rows += len(table)
    return n_rows


def _write_text(
    blocks: Iterable[Block], file: IO[bytes], separator: str, n_jobs: int | None
) -> int:
    n_rows = 0
    for number, block in enumerate(blocks):
        if number == 0:
            file.write(_header(list(block), separator))
        table = pa.table({name: _guarded(column) for name, column in block.items()})
        file.writelines(_lines(table, separator, n_jobs))
        n_rows += len(table)
    return n_rows


def _lines(table: Any, separator: str, n_jobs: int | None) -> list[Any]:
    """The rows as buffers of text. Spelling out numbers is slow enough to share among threads."""
    # Arrow quotes all text or none, and tools that split on commas prefer none.
    plain = not any(_needs_quotes(column, separator) for column in table.columns)
    options = pyarrow.csv.WriteOptions(
        include_header=False, delimiter=separator, quoting_style="none" if plain else "needed"
    )

    def spell(rows: slice) -> Any:
        text = pa.BufferOutputStream()
        pyarrow.csv.write_csv(table[rows], text, options)
        return text.getvalue()

    share = max(1, -(-len(table) // count_jobs(n_jobs)))
    return map_threads(spell, row_blocks(len(table), share), n_jobs)


def _header(names: Sequence[str], separator: str) -> bytes:
    line = io.StringIO()
    csv.writer(line, delimiter=separator).writerow(map(guard_text, names))
    return line.getvalue().removesuffix("\r\n").encode() + b"\n"


def _guarded(column: Column) -> Column:
    if not pa.types.is_string(column.type):
        return column
    if not any_of(pc.match_substring_regex(column, FORMULA_START)):
        return column
    return pa.array([text and guard_text(text) for text in column.to_pylist()], pa.string())


def _needs_quotes(column: Column, separator: str) -> bool:
    if not pa.types.is_string(column.type):
        return False
    text = text_bytes(column).tobytes()
    # A spreadsheet in another locale starts a new cell at a semicolon or a tab.
    return any(mark in text for mark in f'{separator};\t"\r\n'.encode())
