"""Tables whose columns have types: Parquet, ARFF, and pandas, polars and Arrow frames."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from classifuse.errors import ClassifuseError
from classifuse.io.options import ReadOptions
from classifuse.io.tables.arrow import Column, whole
from classifuse.io.tables.cells import as_text, decimal_mark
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
    """A table, from any source of typed columns."""
    check_width(len(header), name)

    def read(columns: Sequence[int]) -> Iterator[Chunk]:
        start = 1
        for batch in batches(columns, max(1024, CHUNK_CELLS // len(columns))):
            if size := len(batch[0]):
                plain = dict(zip(columns, map(_plain, batch), strict=True))
                yield Chunk(np.arange(start, start + size), plain)
                start += size

    first = next(iter(batches(range(len(header)), head_rows(len(header)))), []) if header else []
    head = [[cell or "" for cell in as_text(_plain(column)).to_pylist()] for column in first]
    texts = [i for i, column in enumerate(first) if pa.types.is_string(_plain(column).type)]
    decimal = options.decimal or decimal_mark(cell for i in texts for cell in head[i])
    coded = frozenset(i for i, column in enumerate(first) if pa.types.is_dictionary(column.type))
    integers = frozenset(i for i, column in enumerate(first) if _is_int64(column.type))
    names = tuple(title.strip() for title in header)
    return Table(name, names, head, read, decimal, tuple(blocks), coded, integers)


def open_parquet(path: Path, name: str, options: ReadOptions) -> Table:
    import pyarrow.parquet

    def open_file() -> Any:
        # A small buffer, so that memory does not grow with the size of a row group.
        source = pa.OSFile(os.fsencode(path))
        return pyarrow.parquet.ParquetFile(source, buffer_size=2**18, pre_buffer=False)

    with open_file() as file:
        header = file.schema_arrow.names
    if len(set(header)) < len(header):
        raise ClassifuseError(f"{name} has two columns with the same name. Rename one.")

    def batches(columns: Sequence[int], size: int) -> Iterator[list[Column]]:
        names = [header[column] for column in columns]
        with open_file() as file:
            for batch in file.iter_batches(size, columns=names, use_threads=False):
                yield [batch.column(title) for title in names]

    return _spread_lists(name, header, batches, options)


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

    return _spread_lists(name, header, batches, options)


def _spread_lists(
    name: str, header: Sequence[str], batches: Batches, options: ReadOptions
) -> Table:
    """Open a table in which a column may hold a list of scores on each row."""
    first = next(iter(batches(range(len(header)), 1)), []) if header else []
    places: list[tuple[int, int | None]] = []  # Each column's origin, and its index in the list.
    blocks = []
    for origin, column in enumerate(first):
        cell = column[0].as_py() if pa.types.is_nested(column.type) else None
        if isinstance(cell, list) and cell and all(isinstance(each, float) for each in cell):
            blocks.append(Block(header[origin], tuple(range(len(places), len(places) + len(cell)))))
            places += [(origin, index) for index in range(len(cell))]
        else:
            places.append((origin, None))
    if not blocks:
        return typed_table(name, header, batches, options)
    lengths = {origin: index + 1 for origin, index in places if index is not None}

    def spread(wanted: Sequence[int], size: int) -> Iterator[list[Column]]:
        origins = sorted({places[column][0] for column in wanted})
        for batch in batches(origins, size):
            found = dict(zip(origins, batch, strict=True))
            for origin in lengths.keys() & found.keys():  # This refuses lists of other lengths.
                found[origin] = found[origin].cast(pa.list_(pa.float64(), lengths[origin]))
            yield [
                found[origin] if index is None else pc.list_element(found[origin], index)
                for origin, index in (places[column] for column in wanted)
            ]

    titles = [header[origin] if index is None else "" for origin, index in places]
    return typed_table(name, titles, spread, options, blocks)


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
