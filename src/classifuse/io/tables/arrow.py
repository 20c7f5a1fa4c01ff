"""Between Arrow and NumPy. pyarrow's own conversions import pandas, which doubles start-up."""

from collections.abc import Iterable, Iterator
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from classifuse.arrays import Array, Ints
from classifuse.parallel import forget_threads

Column: TypeAlias = Any  # A pyarrow array; pyarrow ships no types.


def to_arrow(values: Array) -> Column:
    """Wrap a one-dimensional array of numbers or booleans."""
    if values.dtype == bool:
        return to_arrow(values.view(np.uint8)).cast(pa.bool_())
    values = np.ascontiguousarray(values, values.dtype.newbyteorder("="))
    buffers = [None, pa.py_buffer(values)]
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), buffers)


def to_numpy(column: Column, missing: float = np.nan) -> Array:
    """A column of numbers or booleans, which must not be written to."""
    column = whole(column)
    if pa.types.is_boolean(column.type):
        return to_numpy(column.cast(pa.uint8()), 0).view(bool)
    if len(column) == 0:
        return np.empty(0, column.type.to_pandas_dtype())
    buffers = [None, column.buffers()[1]]
    values = np.from_dlpack(
        pa.Array.from_buffers(column.type, len(column), buffers, 0, column.offset)
    )
    return np.where(to_numpy(column.is_null()), missing, values) if column.null_count else values


def text_bytes(column: Column) -> Array:
    """All the bytes of a column of text. They are signed, so those beyond ASCII are negative."""
    column = whole(column)
    data = column.buffers()[2]
    if not len(column) or data is None:
        return np.empty(0, np.int8)
    starts = _starts(column)
    return np.frombuffer(data, np.int8, starts[-1] - starts[0], starts[0])


def text_offsets(column: Column) -> Ints:
    """Where each cell starts in `text_bytes`, and where the last one ends."""
    starts = _starts(whole(column))
    return np.asarray(starts - starts[0])


def _starts(column: Column) -> Array:
    return np.frombuffer(column.buffers()[1], np.int32, len(column) + 1, 4 * column.offset)


def allocate(size: int, dtype: np.dtype[Any]) -> Array:
    """An empty array in Arrow's memory. NumPy's would stay with the threads that once used it."""
    return np.frombuffer(pa.allocate_buffer(size * dtype.itemsize), dtype)


def release_memory() -> None:
    """Give back what Arrow has freed, which NumPy could not use otherwise."""
    forget_threads()  # Arrow holds some for each thread, until that ends.
    pa.default_memory_pool().release_unused()


def whole(column: Column) -> Column:
    """One array, from a column that may be in pieces."""
    if not isinstance(column, pa.ChunkedArray):
        return column
    if column.num_chunks == 0:
        return pa.nulls(0, column.type)
    return column.chunk(0) if column.num_chunks == 1 else pa.concat_arrays(column.chunks)


def blank(column: Column, where: Column) -> Column:
    """The column with nulls where a mask is true."""
    return (
        pc.if_else(where, pa.nulls(len(column), column.type), column) if any_of(where) else column
    )


def any_of(mask: Column) -> bool:
    return bool(pc.any(mask).as_py())


def positions(indices: Ints) -> Column:
    """Indices for `take`, in which -1 takes a null."""
    return blank(to_arrow(indices), to_arrow(indices < 0))


def encode(column: Column) -> tuple[list[Any], Ints]:
    """The distinct values in order of appearance, and each cell's index among them or -1."""
    coded = whole(column).dictionary_encode()
    return coded.dictionary.to_pylist(), to_numpy(coded.indices, -1)


def to_values(column: Column) -> Array:
    """Integers as they are, and anything else as Python objects."""
    if pa.types.is_integer(column.type) and not column.null_count:
        return to_numpy(column).copy()
    return np.array(column.to_pylist(), dtype=object)


def regroup(tables: Iterable[Any], size: int) -> Iterator[Any]:
    """The same rows in tables of `size` rows, but for the last."""
    waiting: list[Any] = []
    n_waiting = 0
    for table in tables:
        waiting.append(table)
        n_waiting += len(table)
        while n_waiting >= size:
            joined = pa.concat_tables(waiting)
            yield joined.slice(0, size)
            waiting, n_waiting = [joined.slice(size)], n_waiting - size
    if n_waiting:
        yield pa.concat_tables(waiting)


def split_rows(table: Any, groups: Ints) -> dict[int, Any]:
    """A batch of rows for each group that has any. The rows keep their order."""
    if not len(table):
        return {}
    small = groups.astype(np.min_scalar_type(groups.max()))  # Then NumPy sorts by radix.
    ordered = table.take(to_arrow(np.argsort(small, kind="stable")))
    (batch,) = ordered.combine_chunks().to_batches()
    counts = np.bincount(groups)
    ends = np.cumsum(counts)
    return {g: batch[ends[g] - counts[g] : ends[g]] for g in np.flatnonzero(counts).tolist()}
