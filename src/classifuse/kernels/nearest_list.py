"""Keeping a row's k nearest points in their exact order."""

from typing import Any

import numpy as np

from classifuse.arrays import Floats, Ints
from classifuse.kernels.batches import prefers
from classifuse.kernels.compile import REORDER, kernel
from classifuse.kernels.distances import PANEL, count_bits, smaller, within
from classifuse.kernels.lanes import LANES, load, spread, store

_EQUAL = 1e-13  # Distances that differ by this share are equal: sums round in any order.


@kernel(forceinline=True)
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
    store(scanned, spare, 0, left)
    store(scanned, spare, LANES, right)
    kth = np.float32(np.inf)
    for lane in range(min(PANEL, width)):
        least = scanned[spare, lane]
        kth = min(kth, least if count_bits(within(scanned, spare, 0, least)) >= k else kth)
    return float(kth)


@kernel(forceinline=True, _nrt=False)
def insert(
    ranking: Any, place: int, point: int, square: float, margin: float, problem: Any
) -> None:
    """Put a point into a row's sorted neighbours, unless it comes after all k of them.

    The list holds `place` points so far. Squared distances within `margin` of each other are
    compared again in float64.
    """
    found, squares, exact, row, slot = ranking
    k, distance = found.shape[1], -1.0  # Exact distances are negative until they are needed.
    while place > 0 and not squares[slot, place - 1] < square - margin:
        rival = found[row, place - 1]
        if not squares[slot, place - 1] > square + margin:
            if distance < 0:
                distance = exact_distance(problem[0], row, problem[1], point)
            if exact[slot, place - 1] < 0:
                exact[slot, place - 1] = exact_distance(problem[0], row, problem[1], rival)
            if not _comes_first(problem, row, point, distance, rival, exact[slot, place - 1]):
                break
        if place < k:
            found[row, place] = rival
            squares[slot, place] = squares[slot, place - 1]
            exact[slot, place] = exact[slot, place - 1]
        place -= 1
    if place < k:
        found[row, place], squares[slot, place], exact[slot, place] = point, square, distance


@kernel(fastmath=REORDER)
def exact_distance(queries: Floats, row: int, points: Floats, point: int) -> float:
    total = 0.0
    for column in range(queries.shape[1]):
        gap = queries[row, column] - points[point, column]
        total += gap * gap if gap == gap else 0.0
    return float(np.sqrt(total))


@kernel()
def _comes_first(
    problem: Any, row: int, point: int, distance: float, rival: int, rival_distance: float
) -> bool:
    """By distance, then by the class that the row prefers, then by position."""
    queries, _, classes, n_classes, resolution = problem
    if abs(distance - rival_distance) > _EQUAL * distance + resolution:
        return distance < rival_distance
    if n_classes and classes[point] != classes[rival]:
        profile = queries[row].reshape(-1, n_classes)
        if point < rival:
            return not prefers(profile, classes[rival], classes[point])
        return prefers(profile, classes[point], classes[rival])
    return point < rival


@kernel()
def exact_distances(queries: Floats, points: Floats, found: Ints) -> Floats:
    """The distance from each row to each point found for it."""
    distances = np.empty(found.shape)
    for row in range(len(found)):
        for place in range(found.shape[1]):
            distances[row, place] = exact_distance(queries, row, points, found[row, place])
    return distances
