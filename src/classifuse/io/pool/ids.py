"""Ids: what a table's are like, where each one is, and which bucket it belongs in."""

import hashlib
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from classifuse.arrays import Ints
from classifuse.io.tables.arrow import Column, text_bytes, text_offsets, to_numpy, whole

_MIX = np.uint64(0x9E3779B97F4A7C15)
_HASHED_CHARACTERS = 128
_MOST_SLOTS_AN_ID = 4  # Numbers that lie this close together need no hashing.


@dataclass
class IdSurvey:
    """What a table's ids are like, added to chunk by chunk."""

    whole_numbers: bool = True
    plain_numbers: bool = True  # Whole numbers with one spelling each, unlike 007 or -0.
    increasing: bool = True
    low: int = 2**63
    high: int = -(2**63)
    _hashes: tuple[Any, Any] = field(default_factory=lambda: (hashlib.sha256(), hashlib.sha256()))

    def add(self, ids: Column) -> None:
        if pa.types.is_string(ids.type):
            offsets, text = text_offsets(ids), text_bytes(ids)
            lengths = np.diff(offsets)
            self._hashes[0].update(lengths)
            self._hashes[1].update(text)
            if self.plain_numbers:
                self.plain_numbers = not ((text[offsets[:-1]] < ord("1")) & (lengths > 1)).any()
        else:
            self._hashes[0].update(to_numpy(ids))
        try:
            if self.whole_numbers:
                ids[:1].cast(pa.int64())  # A cast that fails is slow, so try one cell first.
                self._add_numbers(_numbers(ids))
        except pa.ArrowInvalid:
            self.whole_numbers = self.plain_numbers = self.increasing = False

    def _add_numbers(self, ids: Ints) -> None:
        if self.increasing:
            self.increasing = int(ids[0]) > self.high and bool((ids[1:] > ids[:-1]).all())
        self.low, self.high = min(self.low, int(ids.min())), max(self.high, int(ids.max()))

    @property
    def order(self) -> bytes:
        """Equal for tables that have the same ids in the same order."""
        return b"".join(each.digest() for each in self._hashes)


class Index:
    """Finds keys among these. `numbered` says that all keys, here and sought, are plain numbers."""

    def __init__(self, keys: Column, numbered: bool) -> None:
        self.keys = keys
        self._slots: Ints | None = None
        if numbered and len(keys):
            numbers = _numbers(keys)
            # A slot at either end stands for all the numbers beyond it.
            self._ends = int(numbers.min()) - 1, int(numbers.max()) + 1
            if are_close(*self._ends, len(keys)):
                self._slots = np.full(self._ends[1] - self._ends[0] + 1, -1, np.int32)
                self._slots[numbers - self._ends[0]] = np.arange(len(keys), dtype=np.int32)

    def has_repeats(self) -> bool:
        if self._slots is None:
            return len(self.keys.unique()) < len(self.keys)
        return int(np.count_nonzero(self._slots >= 0)) < len(self.keys)

    def find(self, keys: Column) -> Ints:
        """Each key's position, or -1."""
        if keys.equals(self.keys):
            return np.arange(len(keys))
        if self._slots is None:
            return to_numpy(pc.index_in(keys, value_set=self.keys), -1).astype(np.intp)
        slots = _numbers(keys).clip(*self._ends) - self._ends[0]
        return np.asarray(self._slots.take(slots), np.intp)


def are_close(low: int, high: int, count: int) -> bool:
    """Whether so many numbers fill enough of their range to be laid out by their values."""
    return -(2**62) < low <= high < min(low + _MOST_SLOTS_AN_ID * count, 2**62)


def bucket_of(ids: Column, n_buckets: int, ends: tuple[int, int] | None) -> Ints:
    """Spread ids evenly over buckets: by value if they are close numbers between `ends`."""
    ids = whole(ids)
    if ends:
        return (_numbers(ids) - ends[0]) // ((ends[1] - ends[0]) // n_buckets + 1)
    hashed = _hash_text(ids) if pa.types.is_string(ids.type) else to_numpy(ids).view(np.uint64)
    mixed = (hashed ^ (hashed >> np.uint64(32))) * _MIX
    return np.asarray((mixed >> np.uint64(32)) * np.uint64(n_buckets) >> np.uint64(32), np.intp)


def _numbers(ids: Column) -> Ints:
    return to_numpy(ids.cast(pa.int64()))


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
