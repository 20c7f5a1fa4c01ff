"""Keeping a row's k nearest points in their exact order."""

from typing import NamedTuple

import numpy as np

from classifuse.arrays import Floats, Ints
from classifuse.kernels.batches import prefers
from classifuse.kernels.compile import REORDER, kernel, subkernel

UNANSWERED = -1  # The first neighbour of a row on which a shortcut gave up.
_EQUAL = 1e-13  # Distances that differ by this share are equal: sums round in any order.


class Ranking(NamedTuple):
    """The rows' neighbours so far. A row that is being searched also has a slot.

    Distances within `resolution` are equal. Then the class that the row prefers comes first, if
    there are classes, and then the earlier point.
    """

    queries: Floats
    points: Floats
    point_classes: Ints
    n_classes: int
    resolution: float
    found: Ints  # (rows, k), nearest first.
    squares: Floats  # (slots, k): squared distances, which may be rough.
    exact: Floats  # (slots, k): distances, which are negative until they are needed.


@subkernel()
def insert(
    ranking: Ranking, row: int, slot: int, place: int, point: int, square: float, margin: float
) -> None:
    """Put a point into a row's sorted neighbours, unless it comes after all k of them.

    The list holds `place` points so far. Squared distances within `margin` of each other are
    compared again in float64.
    """
    queries, points, _, _, _, found, squares, exact = ranking
    k, distance = found.shape[1], -1.0
    while place > 0 and not squares[slot, place - 1] < square - margin:
        rival = found[row, place - 1]
        if not squares[slot, place - 1] > square + margin:
            if distance < 0:
                distance = exact_distance(queries, row, points, point)
            if exact[slot, place - 1] < 0:
                exact[slot, place - 1] = exact_distance(queries, row, points, rival)
            if not _comes_first(ranking, row, point, distance, rival, exact[slot, place - 1]):
                break
        if place < k:
            found[row, place] = rival
            squares[slot, place] = squares[slot, place - 1]
            exact[slot, place] = exact[slot, place - 1]
        place -= 1
    if place < k:
        found[row, place], squares[slot, place], exact[slot, place] = point, square, distance


@subkernel()
def insert_exactly(ranking: Ranking, row: int, slot: int, place: int, point: int) -> None:
    """As `insert`, for a point that has no rough distance."""
    square = exact_distance(ranking.queries, row, ranking.points, point) ** 2
    insert(ranking, row, slot, place, point, square, 1e-7 * square + 4e7 * ranking.resolution**2)


@subkernel(forceinline=False, fastmath=REORDER)
def exact_distance(queries: Floats, row: int, points: Floats, point: int) -> float:
    total = 0.0
    for column in range(queries.shape[1]):
        gap = np.float64(queries[row, column]) - points[point, column]
        total += gap * gap if gap == gap else 0.0
    return float(np.sqrt(total))


@kernel(no_cpython_wrapper=True)
def _comes_first(
    ranking: Ranking, row: int, point: int, distance: float, rival: int, rival_distance: float
) -> bool:
    if abs(distance - rival_distance) > _EQUAL * distance + ranking.resolution:
        return distance < rival_distance
    classes = ranking.point_classes
    if ranking.n_classes and classes[point] != classes[rival]:
        profile = ranking.queries[row].reshape(-1, ranking.n_classes)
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
