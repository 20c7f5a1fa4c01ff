"""Tables whose columns have types: Parquet, ARFF, and pandas, polars and Arrow frames."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from classifuse.errors import ClassifuseError
from classifuse.io.options import ReadOptions
from classifuse.io.tables.arrow import Column, whole
from classifuse.io.tables.cells import as_text, decimal_mark
from classifuse.io.tables.lists import flatten, spread_lists
from classifuse.io.tables.table import CHUNK_CELLS, Block, Chunk, Table, check_width, head_rows
from classifuse.limits import MAX_UNPACKED_BYTES, check_limit

# Yields these columns in batches of at most this many rows.
Batches = Callable[[Sequence[int], int], Iterable[Sequence[Column]]]


def typed_table(
    name: str,
    header: Sequence[str],
    batches: Batches,
    options: ReadOptions,
    blocks: Sequence[Block] = (),
) -> Table:
    """A table, from any source of typed columns. Some may hold a list of scores on each row."""
    check_width(len(header), name)
    first = next(iter(batches(range(len(header)), head_rows(len(header)))), []) if header else []
    # A matrix keeps the type of its numbers. Other lists are read in double precision.
    in_blocks = [c for block in blocks for c in block.columns] if first else []
    matrices = {c for c in in_blocks if pa.types.is_fixed_size_list(first[c].type)}
    lengths = {c: n for c, cells in enumerate(first) if (n := _list_length(cells, c in matrices))}

    def convert(column: int, cells: Column) -> Column:
        if column not in lengths:
            return _plain(cells)
        return cells if column in matrices else cells.cast(pa.list_(pa.float64()))

    def read(columns: Sequence[int]) -> Iterator[Chunk]:
        start, width = 1, sum(lengths.get(column, 1) for column in columns)
        for batch in batches(columns, max(1024, CHUNK_CELLS // width)):
            if size := len(batch[0]):
                cells = dict(zip(columns, map(convert, columns, batch), strict=True))
                yield Chunk(np.arange(start, start + size), cells)
                start += size

    n_rows = head_rows(len(header) + sum(lengths.values()) - len(lengths))
    top = {c: convert(c, cells[:n_rows]) for c, cells in enumerate(first)}
    head = [[""] * len(cells) if c in lengths else _texts(cells) for c, cells in top.items()]
    texts = [c for c, cells in top.items() if pa.types.is_string(cells.type)]
    decimal = options.decimal or decimal_mark(cell for c in texts for cell in head[c])
    kinds = [each.type.value_type if c in matrices else each.type for c, each in enumerate(first)]
    coded = frozenset(c for c, kind in enumerate(kinds) if pa.types.is_dictionary(kind))
    integers = frozenset(c for c, kind in enumerate(kinds) if _is_int64(kind))
    names = tuple(title.strip() for title in header)
    table = Table(name, names, head, read, decimal, tuple(blocks), coded, integers, is_typed=True)
    if not lengths:
        return table
    chunk = Chunk(np.arange(len(head[0])) + 1, top)
    return spread_lists(table, {c: _texts(flatten(table, chunk, c, n)) for c, n in lengths.items()})


def open_parquet(path: Path, name: str, options: ReadOptions) -> Table:
    import pyarrow.parquet

    def open_file(metadata: Any = None) -> Any:
        # A small buffer, so that memory does not grow with the size of a row group.
        source = pa.OSFile(os.fsencode(path))
        return pyarrow.parquet.ParquetFile(
            source, metadata=metadata, buffer_size=2**18, pre_buffer=False
        )

    with open_file() as file:
        header, metadata = file.schema_arrow.names, file.metadata
    if len(set(header)) < len(header):
        raise ClassifuseError(f"{name} has two columns with the same name. Rename one.")

    def batches(columns: Sequence[int], size: int) -> Iterator[list[Column]]:
        names = [header[column] for column in columns]
        with open_file(metadata) as file:
            for batch in file.iter_batches(size, columns=names, use_threads=False):
                found = dict(zip(batch.schema.names, batch.columns, strict=True))
                yield [found[title] for title in names]

    return typed_table(name, header, batches, options)


def open_arff(path: Path, name: str, options: ReadOptions) -> Table:
    import arff

    from classifuse.io.tables.delimited import find_encoding, open_bytes

    with open_bytes(path) as stream:
        content = bytearray()
        while piece := stream.read(2**24):
            content += piece
            check_limit(len(content), MAX_UNPACKED_BYTES, f"bytes or more in {name}")
    text = content.decode(find_encoding(bytes(content[: 2**18]), name, options))
    # The library knows neither dates nor the ranges that may follow a numeric type.
    attribute = r"""(?im)^(\s*@attribute\s+(?:'[^']*'|"[^"]*"|[^\s{]+)\s+)"""
    text = re.sub(attribute + r"date\b.*", r"\1string", text)
    text = re.sub(attribute + r"(numeric|real|integer)\b.*", r"\1\2", text)
    parsed = arff.load(text.splitlines())
    columns = [pa.array(column) for column in zip(*parsed["data"], strict=True)]
    nominal = [isinstance(kind, list) for _, kind in parsed["attributes"]]
    columns = [c.dictionary_encode() if nominal[i] else c for i, c in enumerate(columns)]
    header = [title for title, _ in parsed["attributes"]] if columns else []
    return _from_columns(name, header, columns, options)


def open_frame(frame: Any, name: str, options: ReadOptions) -> Table:
    """Open a pandas, polars or Arrow frame or series."""
    if not hasattr(frame, "iloc"):
        table = pa.table(frame.to_frame() if hasattr(frame, "to_frame") else frame)
        return _from_columns(name, table.column_names, table.columns, options)
    if frame.ndim == 1:
        frame = frame.to_frame("value" if frame.name is None else frame.name)
    header = ["_".join(map(str, c)) if isinstance(c, tuple) else str(c) for c in frame.columns]
    columns = [from_objects(frame.iloc[:, i]) for i in range(frame.shape[1])]
    levels = [i for i, title in enumerate(frame.index.names) if str(title) not in header]
    titles = ["" if frame.index.names[i] is None else str(frame.index.names[i]) for i in levels]
    index = [from_objects(frame.index.get_level_values(i)) for i in levels]
    return _from_columns(name, titles + header, index + columns, options)


def from_objects(values: Any) -> Column:
    """A column of Python objects, as text if their types are mixed."""
    try:
        return pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError):
        cells = [None if cell is None or str(cell) in ("nan", "<NA>") else cell for cell in values]
        return pa.array([None if cell is None else str(cell) for cell in cells], pa.string())


def _from_columns(
    name: str, header: Sequence[str], columns: Sequence[Column], options: ReadOptions
) -> Table:
    def batches(wanted: Sequence[int], size: int) -> Iterator[list[Column]]:
        for start in range(0, len(columns[0]), size):
            yield [whole(columns[column][start : start + size]) for column in wanted]

    return typed_table(name, header, batches, options)


def _texts(column: Column) -> list[str]:
    return [cell or "" for cell in as_text(column).to_pylist()]


def _list_length(column: Column, is_matrix: bool) -> int:
    """How many scores a column's first cell lists, or 0 if it is no such list."""
    cell = column[0].as_py() if pa.types.is_nested(column.type) else None
    if isinstance(cell, list) and (is_matrix or all(isinstance(each, float) for each in cell)):
        return len(cell)
    return 0


def _is_int64(kind: Any) -> bool:
    return bool(pa.types.is_integer(kind) and not pa.types.is_uint64(kind))


def _plain(column: Column) -> Column:
    """A column as numbers, booleans or plain text."""
    if pa.types.is_dictionary(column.type):
        column = column.cast(pa.dictionary(pa.int32(), _plain(column.dictionary).type))
        column = column.dictionary_decode()
    kind = column.type
    if pa.types.is_float16(kind):
        return column.cast(pa.float32())
    if pa.types.is_floating(kind) or pa.types.is_integer(kind) or pa.types.is_boolean(kind):
        return column
    try:
        return column.cast(pa.string())
    except pa.ArrowException:  # Such as pictures or records, in a column that is likely not used.
        return from_objects([None if cell is None else str(cell) for cell in column.to_pylist()])
