"""Sorting scores and placing them among others, which is most of the work behind a curve."""

from collections.abc import Callable
from typing import Literal

import numpy as np

from classifuse.arrays import Array, Bools, Floats, Ints
from classifuse.parallel import map_threads, row_blocks

_FEW_ROWS = 2**10  # Up to here, the plain NumPy call is the fastest.
_CACHED_ROWS = 2**15
_MERGED_SIZES = 4  # A search beats a merge once it skips all but one in this many scores.


def sorted_scores(scores: Floats, chosen: Bools) -> Floats:
    """The chosen scores, rising."""
    own = _gather(chosen, lambda block: scores[block].compress(chosen[block]))
    own.sort()
    return own


def sorted_rows(scores: Floats, chosen: Bools) -> tuple[Floats, Ints]:
    """The chosen scores, rising, and the row of each.

    A plain sort is three times as fast as `argsort`. So each row's number takes the place of its
    score's last bits, and only scores that agree in all the other bits may need sorting again.
    """
    if len(scores) <= _FEW_ROWS:
        rows = chosen.nonzero()[0]
        rows = rows.take(scores.take(rows).argsort())
        return scores.take(rows), rows
    last_bits = (1 << len(scores).bit_length()) - 1

    def keys_of(block: slice) -> Ints:
        picked = chosen[block].nonzero()[0]
        bits = scores[block].take(picked).astype(np.float64, copy=False).view(np.int64)
        bits ^= (bits >> 63) & (2**63 - 1)  # As integers, negative floats run backwards.
        return np.asarray((bits & ~last_bits) | (picked + block.start))

    keys = _gather(chosen, keys_of)
    keys.sort()
    alike = np.empty_like(keys[1:], dtype=bool)
    for block in cached_blocks(len(alike)):
        alike[block] = keys[1:][block] <= keys[block] | last_bits
    rows = np.bitwise_and(keys, last_bits, out=keys)
    own = scores.take(rows)
    if (own[1:] < own[:-1]).any():
        unsure = (np.append(alike, False) | np.append(False, alike)).nonzero()[0]
        order = unsure.take(own.take(unsure).argsort())
        own[unsure], rows[unsure] = own.take(order), rows.take(order)
    return own, rows


def places(
    queries: Floats, among: Floats, side: Literal["left", "right"], n_jobs: int | None = None
) -> Ints:
    """`among.searchsorted(queries, side)`, for queries that are sorted too."""
    if len(queries) > _CACHED_ROWS:
        found: Ints = np.empty(len(queries), dtype=np.int32 if len(among) < 2**31 else np.int64)

        def place(block: slice) -> None:
            found[block] = places(queries[block], among, side)

        map_threads(place, cached_blocks(len(queries)), n_jobs)
        return found
    if len(queries) <= _FEW_ROWS:
        return among.searchsorted(queries, side)
    rises = queries[1:] != queries[:-1]
    if _MERGED_SIZES * np.count_nonzero(rises) < len(queries):  # Search once for each run of ties.
        bounds = np.concatenate([[0], rises.nonzero()[0] + 1, [len(queries)]])
        of_runs: Ints = among.searchsorted(queries[bounds[:-1]], side)
        return of_runs.repeat(bounds[1:] - bounds[:-1])
    first, last = among.searchsorted(queries[[0, -1]], side)
    stretch = among[first:last]
    if len(stretch) > _MERGED_SIZES * len(queries):
        return np.asarray(first + stretch.searchsorted(queries, side))
    # A stable sort merges two sorted runs in one pass, and the earlier run wins ties.
    if side == "left":
        is_query = np.concatenate([queries, stretch]).argsort(kind="stable") < len(queries)
    else:
        is_query = np.concatenate([stretch, queries]).argsort(kind="stable") >= len(stretch)
    return is_query.nonzero()[0] - np.arange(-first, len(queries) - first)


def cached_blocks(n_rows: int) -> list[slice]:
    """Work in blocks reuses its memory. Fresh memory takes as long to get as to fill."""
    return row_blocks(n_rows, _CACHED_ROWS)


def _gather(chosen: Bools, pick: Callable[[slice], Array]) -> Array:
    """Join what is picked from each block, which is one value for each chosen row."""
    if len(chosen) <= _CACHED_ROWS:
        return pick(slice(0, len(chosen)))
    joined, filled = np.empty(np.count_nonzero(chosen), dtype=pick(slice(0, 0)).dtype), 0
    for picked in map(pick, cached_blocks(len(chosen))):
        joined[filled : filled + len(picked)] = picked
        filled += len(picked)
    return joined
