"""Finding the distinct values of a column without sorting it, whichever library it comes from."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np

from classifuse.arrays import Array, Bools, Ints
from classifuse.errors import ClassifuseError
from classifuse.parallel import map_threads, row_blocks

_SMALL_INTEGERS = 1024  # Below this, whole numbers serve as their own slots.
_SOUGHT_SLOTS = 4  # Looking for a slot takes a tenth of the time of marking every row's.
_SAMPLE_ROWS = 2**14
_BLOCK_ROWS = 2**15


@dataclass(frozen=True)
class Slots:
    """A column as `values[index]`.

    Slots come in any order, and may be unused or repeat a value: tidying a few slots is cheaper
    than tidying many rows. `index` may be the caller's own array, so it is never written to.
    """

    values: Array
    index: Ints

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        """Slots can stand for their column, so that labels used many times are indexed once."""
        return np.asarray(self.values[self.index], dtype)

    def used(self) -> Bools:
        """Whether any row has each slot."""
        found = np.zeros(len(self.values), dtype=bool)
        found[self.index[:_SAMPLE_ROWS]] = True
        if len(self.index) > _SAMPLE_ROWS:
            unseen, rest = (~found).nonzero()[0], self.index[_SAMPLE_ROWS:]
            if len(unseen) <= _SOUGHT_SLOTS:
                found[unseen] = [(rest == slot).any() for slot in unseen.tolist()]
            else:
                found[rest] = True
        return found

    def missing(self) -> Bools:
        """Whether each slot holds None, NaN or the like."""
        if self.values.dtype == object:
            return np.fromiter(map(_is_missing, self.values.tolist()), bool, len(self.values))
        return np.asarray(self.values != self.values)


def find_slots(column: Any, name: str) -> Slots:
    """Index a list, an array, or a pandas, polars or Arrow column."""
    if isinstance(column, Slots):
        return column
    if hasattr(column, "dtypes") and getattr(column, "shape", ())[1:] == (1,):
        column = column[column.columns[0]]  # As a frame, it would be turned into objects.
    if isinstance(column, list) and column and np.isscalar(column[0]):
        return _object_slots(column, name)
    if not isinstance(column, np.ndarray) and len(getattr(column, "shape", [0])) == 1:
        if hasattr(column, "factorize"):
            if not isinstance(column.dtype, np.dtype):
                return _with_missing_slot(*column.factorize())
        elif hasattr(column, "__arrow_c_stream__") or hasattr(column, "__arrow_c_array__"):
            return _arrow_slots(column, name)
    if is_masked(column):
        column = column.tolist()
    # As objects, so that NumPy does not turn the 1 of [1, "a"] into text.
    values = np.asarray(column, dtype=None if hasattr(column, "__array__") else object)
    if values.ndim == 2 and values.shape[1] == 1:
        values = values[:, 0]
    if values.ndim != 1:
        raise ClassifuseError(f"{name} must hold one label a row, but has shape {values.shape}.")
    if values.dtype.kind in "OT":
        return _object_slots(values.tolist(), name)
    if values.dtype == bool:
        return Slots(np.array([False, True]), values.view(np.uint8))
    if values.dtype.kind in "iu" and values.dtype.isnative and len(values):
        # Seen as unsigned, negative numbers are large, so one pass checks both ends.
        top = int(values.view(f"u{values.itemsize}").max())
        if top < (_SMALL_INTEGERS if values.itemsize > 1 else 127):
            index = values.view(np.int64) if values.itemsize == 8 else values
            return Slots(np.arange(top + 1, dtype=values.dtype), index)
    return _whole_slots(values) or _hashed_slots(np.ascontiguousarray(values), _SAMPLE_ROWS)


def is_masked(values: Any) -> bool:
    """Whether this is a masked array, without the wait for `numpy.ma` to load."""
    return isinstance(values, np.ndarray) and hasattr(values, "mask")


def _is_missing(value: Any) -> bool:
    try:
        return value is None or bool(value != value)
    except TypeError:  # pandas.NA has no truth value.
        return True


def _with_missing_slot(index: Ints, values: Any) -> Slots:
    """From a library's own codes, in which -1 marks a missing value."""
    index = np.asarray(index)
    if len(index) and index.min() < 0:
        index = np.where(index < 0, len(values), index)
    return Slots(np.fromiter([*values, None], dtype=object), index)


def _arrow_slots(column: Any, name: str) -> Slots:
    import pyarrow as pa

    chunks = pa.chunked_array(column if hasattr(column, "__arrow_c_stream__") else [column])
    if pa.types.is_nested(chunks.type):
        raise ClassifuseError(f"{name} must hold one label a row, but holds {chunks.type}.")
    if not len(chunks) or (pa.types.is_primitive(chunks.type) and not chunks.null_count):
        return find_slots(np.asarray(column), name)
    coded = chunks.dictionary_encode().combine_chunks()
    index = coded.indices.cast(pa.int32()).fill_null(-1)
    return _with_missing_slot(index.to_numpy(), coded.dictionary.to_pylist())


def _object_slots(values: list[Any], name: str) -> Slots:
    slots: dict[Any, int] = defaultdict(count().__next__)
    try:
        index = np.fromiter(map(slots.__getitem__, values), dtype=np.intp, count=len(values))
    except TypeError as error:
        raise ClassifuseError(f"{name} must hold one label a row, not lists ({error}).") from error
    return Slots(np.fromiter(slots, dtype=object, count=len(slots)), index)


def _whole_slots(values: Array) -> Slots | None:
    """A slot for each number in the range, if the values are whole and the range is short."""
    if values.dtype.kind not in "iuf" or len(values) <= _SMALL_INTEGERS:
        return None
    low, high = float(values.min()), float(values.max())
    if not (-(2**30) < low <= high < 2**30 and high - low < len(values)):
        return None
    index = values.astype(np.int32)
    if values.dtype.kind == "f" and not (index == values).all():
        return None
    index -= int(low)
    return Slots(np.arange(int(low), int(high) + 1).astype(values.dtype), index)


def _sorted_slots(values: Array) -> Slots:
    return Slots(*np.unique(values, return_inverse=True))


def _hashed_slots(values: Array, sample_rows: int) -> Slots:
    """Look rows up among a sample's values by a hash of their bytes; try again for the others."""
    if len(values) <= _SAMPLE_ROWS:
        return _sorted_slots(values)
    word = np.uint8 if values.itemsize % 4 else np.uint32
    words = values.view(word).reshape(len(values), -1)
    # Each round hashes anew, so that values that collided once are parted.
    rng = np.random.default_rng(sample_rows)
    multipliers = rng.integers(2**32, size=words.shape[1], dtype=np.uint32) | 1
    sample = np.arange(0, len(values), max(1, len(values) // sample_rows))
    bits = min(32, len(sample).bit_length() + 3)

    def hashes(rows: Array) -> Ints:
        mixed: Ints = np.einsum("ij,j->i", rows, multipliers)
        return mixed >> (32 - bits)

    table, sample_hashes = np.zeros(2**bits, dtype=np.int32), hashes(words[sample])
    table[sample_hashes] = np.arange(len(sample))
    kept = table.take(sample_hashes) == np.arange(len(sample))  # One row for each hash.
    known_words = words[sample[kept]]
    table[sample_hashes[kept]] = np.arange(len(known_words))
    index = np.empty(len(values), dtype=np.int32)

    def look_up(rows: slice) -> Ints:
        index[rows] = table.take(hashes(words[rows]))
        differing = np.flatnonzero(known_words.take(index[rows], axis=0) != words[rows])
        owners = differing // words.shape[1]
        return np.asarray(rows.start + owners[np.diff(owners, prepend=-1) > 0])

    missed = np.concatenate(map_threads(look_up, row_blocks(len(values), _BLOCK_ROWS)))
    if values.dtype.kind in "SU" and len(values) - len(missed) > 2 * len(known_words):
        others = _hashed_slots(values[missed], 8 * sample_rows)
    else:  # Numbers sort quickly, and a larger sample is no help where text hardly repeats.
        others = _sorted_slots(values[missed])
    index[missed] = len(known_words) + others.index
    return Slots(np.concatenate([values[sample[kept]], others.values]), index)
