"""Keeping rows in a temporary file, so that they can be worked on a few at a time."""

import os
import tempfile
import weakref
from collections.abc import Callable, Sequence
from threading import Lock
from typing import Any, NamedTuple

import pyarrow as pa

from classifuse.arrays import Ints
from classifuse.errors import ClassifuseError
from classifuse.io.pool.sheets import Part
from classifuse.io.tables.arrow import split_rows


class Scratch:
    """A file that threads share. It has no name, so not even a kill leaves it behind.

    It is closed, and its space freed, once nothing refers to it or to a piece of it.
    """

    def __init__(self) -> None:
        self._file: Any = None  # Input that fits in memory needs no temporary folder.
        self._lock = Lock()

    def write(self, batch: Any) -> "Piece":
        """Append an Arrow batch."""
        message = memoryview(batch.serialize())
        try:
            with self._lock:
                if self._file is None:
                    self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
                    weakref.finalize(self, self._file.close)
                piece = Piece(self, self._file.seek(0, os.SEEK_END), len(message))
                while message:
                    message = message[self._file.write(message) :]
        except OSError as error:
            raise ClassifuseError(
                f"Reading these files needs temporary space in {tempfile.gettempdir()}: "
                f"{error.strerror}. Set TMPDIR to a folder with more room."
            ) from error
        return piece

    def read(self, start: int, size: int) -> Any:
        message = pa.allocate_buffer(size)
        with self._lock:
            self._file.seek(start)
            self._file.readinto(message)
        return message


class Piece(NamedTuple):
    """Where some rows are."""

    scratch: Scratch
    start: int
    size: int


def read_pieces(pieces: Sequence[Piece], schema: Any) -> Part:
    """The rows of these pieces, as one part."""
    messages = (scratch.read(start, size) for scratch, start, size in pieces)
    batches = [pa.ipc.read_record_batch(message, schema) for message in messages]
    return pa.Table.from_batches(batches, schema).combine_chunks()


class Buckets:
    """Rows of one form, sorted into numbered buckets on disk."""

    def __init__(self) -> None:
        self._pieces: dict[int, list[Piece]] = {}
        self._schema: Any = None

    def add(self, part: Part, buckets: Ints, scratch_of: Callable[[int], Scratch]) -> None:
        """Append each row to its bucket."""
        self._schema = part.schema
        for bucket, batch in split_rows(part, buckets).items():
            self._pieces.setdefault(bucket, []).append(scratch_of(bucket).write(batch))

    def filled(self) -> list[int]:
        """The buckets that have rows, in order."""
        return sorted(self._pieces)

    def pop(self, bucket: int) -> Part:
        """Take out a bucket's rows, in the order in which they were added."""
        return read_pieces(self._pieces.pop(bucket, []), self._schema)
