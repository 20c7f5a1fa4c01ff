"""Sorting rows into buckets on disk, so that each bucket can be worked on in memory."""

import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from classifuse.arrays import Ints
from classifuse.errors import ClassifuseError
from classifuse.io.pool.sheets import Part
from classifuse.io.tables.arrow import Column, to_arrow, to_numpy, whole
from classifuse.parallel import map_threads

_MIX = np.uint64(0x9E3779B97F4A7C15)
_HASHED_CHARACTERS = 128
_MOST_OPEN_READERS = 12  # Arrow reads up to 32 MB ahead in each open text file.


class Buckets:
    """Parts in one temporary file. It has no name, so not even a kill leaves it behind."""

    def __init__(self) -> None:
        self._pieces: dict[int, list[tuple[int, int]]] = defaultdict(list)
        self._schema: Any = None
        self._size = 0

    def __enter__(self) -> Self:
        self._file = tempfile.TemporaryFile(buffering=0)
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def add(self, part: Part, buckets: Ints) -> None:
        """Append each row to its bucket."""
        self._schema = part.schema
        small = buckets.astype(np.min_scalar_type(buckets.max()))  # Then NumPy sorts by radix.
        ordered = part.take(to_arrow(np.argsort(small, kind="stable"))).combine_chunks()
        counts = np.bincount(buckets)
        starts = np.cumsum(counts) - counts
        for bucket in np.flatnonzero(counts).tolist():
            for batch in ordered.slice(starts[bucket], counts[bucket]).to_batches():
                self._write(bucket, batch.serialize())

    def read(self, bucket: int) -> Part:
        """A bucket's rows, in the order in which they were added."""
        batches = []
        for start, size in self._pieces[bucket]:
            self._file.seek(start)
            batches.append(pa.ipc.read_record_batch(self._file.read(size), self._schema))
        return pa.Table.from_batches(batches, self._schema).combine_chunks()

    def _write(self, bucket: int, data: Any) -> None:
        try:
            rest = memoryview(data)
            while rest:
                rest = rest[self._file.write(rest) :]
        except OSError as error:
            raise ClassifuseError(
                f"Joining these files needs temporary space in {tempfile.gettempdir()}: "
                f"{error.strerror}. Set TMPDIR to a folder with more room."
            ) from error
        self._pieces[bucket].append((self._size, len(data)))
        self._size += len(data)


def bucket_of(ids: Column, n_buckets: int) -> Ints:
    """Spread ids evenly over buckets. Equal ids share one."""
    ids = whole(ids)
    hashed = _hash_text(ids) if pa.types.is_string(ids.type) else to_numpy(ids).view(np.uint64)
    mixed = (hashed ^ (hashed >> np.uint64(32))) * _MIX
    return np.asarray((mixed >> np.uint64(32)) * np.uint64(n_buckets) >> np.uint64(32), np.intp)


def _hash_text(ids: Column) -> Any:
    """Mix eight bytes at a time. Padding changes nothing, so other ids have no influence."""
    if pc.max(pc.binary_length(ids)).as_py() > _HASHED_CHARACTERS:
        ids = pc.utf8_slice_codeunits(ids, -_HASHED_CHARACTERS)  # Long ids differ at their ends.
    n_words = -(-pc.max(pc.binary_length(ids)).as_py() // 8)
    padded = pc.ascii_rpad(ids, width=8 * n_words, padding="\0")
    cells = np.frombuffer(padded.buffers()[2], np.uint64, len(ids) * n_words).reshape(-1, n_words)
    hashed = np.zeros(len(ids), np.uint64)
    for word in cells.T[::-1]:
        hashed = (hashed ^ (hashed >> np.uint64(29)) ^ word) * _MIX
    return hashed


def regroup(parts: Iterable[Part], size: int) -> Iterator[Part]:
    """The same rows in parts of `size` rows, but for the last."""
    waiting: list[Part] = []
    n_waiting = 0
    for part in parts:
        waiting.append(part)
        n_waiting += len(part)
        while n_waiting >= size:
            joined = pa.concat_tables(waiting)
            yield joined.slice(0, size)
            waiting, n_waiting = [joined.slice(size)], n_waiting - size
    if n_waiting:
        yield pa.concat_tables(waiting)


def side_by_side(readers: Sequence[Iterator[Part]]) -> Iterator[list[Part]]:
    """The next part of every reader, until they end together. Many readers go by way of disk."""
    if len(readers) <= _MOST_OPEN_READERS:
        while (parts := map_threads(lambda it: next(it, None), readers))[0] is not None:
            yield parts
        return

    def store(job: tuple[Iterator[Part], Buckets]) -> int:
        reader, buckets = job
        n_parts = 0
        for part in reader:
            buckets.add(part, np.full(len(part), n_parts))
            n_parts += 1
        return n_parts

    with ExitStack() as stack:
        stores = [stack.enter_context(Buckets()) for _ in readers]
        for number in range(max(map_threads(store, list(zip(readers, stores, strict=True))))):
            yield [buckets.read(number) for buckets in stores]
