"""The points that may be among a row's k nearest, to judge by their rough distances."""

from typing import Any, NamedTuple

import numpy as np

from classifuse.arrays import Floats, Ints
from classifuse.kernels.compile import subkernel
from classifuse.kernels.distances import PANEL, store_line, within
from classifuse.kernels.lanes import (
    INTEGERS,
    LANES,
    count_bits,
    if_less,
    lanes,
    larger,
    load,
    lowest_bit,
    not_above,
    operation,
    smaller,
    spread,
    store,
)


class Shortlists(NamedTuple):
    """A list for each slot, in order of rough distance.

    A rough distance d is off by less than half of `share` × d + the slot's reach.
    """

    k: int
    share: float
    reaches: Floats
    limits: Floats  # (1, PANEL): the squared distance past which a point cannot matter.
    counts: Ints
    squares: Floats  # (slots, room), in float32.
    places: Ints  # (slots, room), in int32: the points' lanes.


@subkernel()
def widen(lists: Shortlists, slot: int, square: float) -> float:
    """The largest squared rough distance of a point that may be as near as one at `square`."""
    farthest = np.sqrt(np.float32(square)) * (1 + lists.share) + lists.reaches[slot]
    return float(np.float32(farthest * farthest))


@subkernel()
def take(lists: Shortlists, slot: int, scanned: Floats, first: int, width: int, column: int) -> int:
    """List the points within a row's limit, of `width` that were scanned from lane `first` on.

    Starts at `column` of them, and returns where it stopped: short of `width` if the list is full.
    """
    count, limit = lists.counts[slot], lists.limits[0, slot]
    if count == 0:
        limit = min(limit, widen(lists, slot, kth_at_most(scanned, slot, width, lists.k)))
    while column < width and count + PANEL <= lists.squares.shape[1]:
        near = within(scanned, slot, column, limit) & (1 << min(PANEL, width - column)) - 1
        while near:
            lane = column + lowest_bit(near)
            near &= near - 1
            _add(lists, slot, count, scanned[slot, np.uint64(lane)], first + lane)
            count += 1
        column += PANEL
        if count > lists.k and (column >= width or count > lists.k + LANES):
            limit = min(limit, widen(lists, slot, lists.squares[slot, lists.k - 1]))
            kept = 0
            for start in range(0, count, LANES):
                kept += count_bits(not_above(load(lists.squares, slot, start), limit))
            count = min(kept, count)
    lists.counts[slot], lists.limits[0, slot] = count, limit
    return column


@subkernel()
def kth_at_most(scanned: Floats, slot: int, width: int, k: int) -> float:
    """A distance that k of a row's first `width` do not exceed, found without a branch.

    It is the k-th least of the lanes' minima. Starting from it spares most insertions.
    The last row of `scanned` is overwritten.
    """
    if k > min(PANEL, width):
        return np.inf
    spare = len(scanned) - 1
    left = right = spread(np.inf)
    for column in range(0, width, PANEL):
        left = smaller(load(scanned, slot, column), left)
        right = smaller(load(scanned, slot, column + LANES), right)
    store_line(scanned, spare, 0, (left, right))
    kth = np.float32(np.inf)
    for lane in range(min(PANEL, width)):
        least = scanned[spare, lane]
        kth = min(kth, least if count_bits(within(scanned, spare, 0, least)) >= k else kth)
    return float(kth)


@operation(lanes)
def _shifted(builder: Any, before: Any, value: Any) -> Any:
    """`value` moved up by one lane, with the last lane of `before` as its first."""
    return builder.shuffle_vector(before, value, INTEGERS(list(range(LANES - 1, 2 * LANES - 1))))


@subkernel()
def _add(lists: Shortlists, slot: int, count: int, square: float, place: int) -> None:
    """Insert a point by moving whole vectors, so that no branch depends on the distances."""
    new_square = smaller(square, np.inf)  # NaN, from an overflow, goes last.
    new_place = np.int32(place).view(np.float32)  # Its bits are only moved.
    last_squares = last_places = spread(-np.inf)
    for start in range(0, count + 1, LANES):
        squares = load(lists.squares, slot, start) if start < count else spread(np.inf)
        places = load(lists.places, slot, start)
        before = _shifted(last_squares, squares)
        moved = if_less(before, new_square, new_place, _shifted(last_places, places))
        store(lists.squares, slot, start, larger(before, smaller(new_square, squares)))
        store(lists.places, slot, start, if_less(squares, new_square, places, moved))
        last_squares, last_places = squares, places
