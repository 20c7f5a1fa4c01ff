"""The loops of the exact neighbour search.

Points are scanned in float32. Two whose distances are closer than its rounding error are compared
again in float64, so the order found is that of float64 distances.
"""

from typing import Any

import numpy as np

from classifuse.arrays import Floats, Ints
from classifuse.kernels.batches import prefers
from classifuse.kernels.compile import REORDER, kernel
from classifuse.kernels.distances import (
    PANEL,
    TILE,
    count_bits,
    lowest_bit,
    smaller,
    store_tile,
    tile_distances,
    within,
)
from classifuse.kernels.lanes import LANES, load, spread, store

_GROUP = 8 * TILE  # Rows that are held in cache while the leaves pass by.
_EPSILON = 2.0**-23
_EQUAL = 1e-13  # Distances that differ by this share are equal: sums round in any order.


@kernel()
def box_bounds(
    queries: Floats, centre: Floats, lows: Floats, highs: Floats, bounds: Floats
) -> None:
    """Fill bounds[row, leaf] with the squared distance to the box around the leaf's points.

    `bounds` is padded to whole tiles and panels.
    """
    rough = np.zeros((TILE, queries.shape[1]), np.float32)
    for first in range(0, len(queries), TILE):
        for slot in range(min(TILE, len(queries) - first)):
            _centre_row(queries, first + slot, centre, rough, slot)
        for panel in range(bounds.shape[1] // PANEL):
            tile = tile_distances(rough, 0, lows, highs, True, panel)
            store_tile(tile, bounds, first, panel * PANEL)


@kernel()
def search(
    queries: Floats,
    k: int,
    points: Floats,
    centre: Floats,
    panels: Floats,
    point_in_lane: Ints,
    point_classes: Ints,
    n_classes: int,
    resolution: float,
    leaf_panels: int,
    bounds: Floats,
    order: Ints,
    homes: Ints,
) -> Ints:
    """Each row's k nearest points, nearest first.

    A leaf is `leaf_panels` panels. Without `bounds` there is one leaf. With them, `homes` holds
    each row's nearest leaf, which is scanned first so that it rules out most others, and `order`
    sorts the rows by home, so that those of a tile need the same leaves.
    """
    n_rows, n_columns = queries.shape
    n_panels = len(panels) // n_columns
    bounded = len(order) > 0
    share = (n_columns + 16) * _EPSILON  # The most by which a sum of squares is rounded.
    problem = (queries, points, point_classes, n_classes, resolution)

    found = np.empty((n_rows, k), np.intp)
    group = min(_GROUP, -(-n_rows // TILE) * TILE)
    rough = np.zeros((group, n_columns), np.float32)
    scanned = np.empty((group + 1, leaf_panels * PANEL), np.float32)  # The last row is scratch.
    squares, exact = np.empty((group, k)), np.empty((group, k))
    errors, limits = np.empty(group), np.empty(group)
    rows, counts = np.empty(group, np.intp), np.empty(group, np.intp)
    leaves = np.empty(group // TILE, np.intp)

    for start in range(0, n_rows, group):
        size, has_gaps = min(group, n_rows - start), False
        n_tiles = -(-size // TILE)
        for slot in range(size):
            rows[slot] = order[start + slot] if bounded else start + slot
            norm, row_has_gaps = _centre_row(queries, rows[slot], centre, rough, slot)
            has_gaps |= row_has_gaps
            # Rounding the inputs moves a distance d by e, and 2de <= sd² + e²/s for any s.
            errors[slot] = 16 * (_EPSILON**2 * norm + resolution**2) / share + 1e-30
            limits[slot], counts[slot] = np.inf, 0

        # Negative steps are the homes of a tile's rows; the others are all leaves in turn.
        for step in range(-TILE if bounded else 0, -(-n_panels // leaf_panels)):
            for tile in range(n_tiles):
                first, last = tile * TILE, min(size, (tile + 1) * TILE)
                leaf = step if step >= 0 else homes[rows[max(first, last + step)]]
                needed = not bounded
                for slot in range(first, last if bounded else first):
                    needed |= bounds[rows[slot], leaf] <= limits[slot]
                leaves[tile] = leaf if needed else -1

            for offset in range(leaf_panels):
                for tile in range(n_tiles):
                    panel = leaves[tile] * leaf_panels + offset
                    if 0 <= panel < n_panels:
                        # A point is a box with no width, and boxes leave out a row's gaps.
                        sums = tile_distances(rough, tile * TILE, panels, panels, has_gaps, panel)
                        store_tile(sums, scanned, tile * TILE, offset * PANEL)

            for slot in range(size):
                row, leaf = rows[slot], leaves[slot // TILE]
                if leaf < 0:
                    continue
                if bounded:
                    bounds[row, leaf] = np.nan  # Never scan a leaf twice.
                first = leaf * leaf_panels * PANEL
                width = min(leaf_panels * PANEL, len(points) - first)
                error, limit, count = errors[slot], limits[slot], counts[slot]
                if count == 0:
                    limit = (_kth_at_most(scanned, slot, width, k) + error) * (1 + 2 * share)
                for column in range(0, width, PANEL):
                    lanes = within(scanned, slot, column, limit)
                    lanes &= (1 << min(PANEL, width - column)) - 1
                    while lanes:
                        lane = column + lowest_bit(lanes)
                        lanes &= lanes - 1
                        point, square = point_in_lane[first + lane], np.float64(scanned[slot, lane])
                        ranking = (found, squares, exact, row, slot, count)
                        _insert(ranking, point, square, share * square + error, problem)
                        count = min(count + 1, k)
                    if count == k:
                        limit = min(limit, (squares[slot, k - 1] + error) * (1 + 2 * share))
                limits[slot], counts[slot] = limit, count
    return found


@kernel()
def exact_distances(queries: Floats, points: Floats, found: Ints) -> Floats:
    """The distance from each row to each point found for it."""
    distances = np.empty(found.shape)
    for row in range(len(found)):
        for place in range(found.shape[1]):
            distances[row, place] = _exact_distance(queries, row, points, found[row, place])
    return distances


@kernel(fastmath=REORDER)
def _centre_row(
    queries: Floats, row: int, centre: Floats, rough: Floats, slot: int
) -> tuple[float, bool]:
    """Copy a row less the centre to float32. Returns its squared norm, and whether it has gaps."""
    norm, gaps = np.float32(0), np.float32(0)
    for column in range(queries.shape[1]):
        value = np.float32(queries[row, column] - centre[column])
        rough[slot, column] = value
        norm += value * value if value == value else np.float32(0)
        gaps += np.float32(value != value)
    return float(norm), bool(gaps > 0)


@kernel(forceinline=True)
def _kth_at_most(scanned: Floats, slot: int, width: int, k: int) -> float:
    """A distance that k of a row's first `width` do not exceed, found without a branch.

    It is the k-th least of the lanes' minima. Starting from it spares most insertions.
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
def _insert(ranking: Any, point: int, square: float, margin: float, problem: Any) -> None:
    """Put a point into a row's sorted neighbours, unless it comes after all k of them."""
    found, squares, exact, row, slot, place = ranking
    k, distance = found.shape[1], -1.0  # Exact distances are negative until they are needed.
    while place > 0 and not squares[slot, place - 1] < square - margin:
        rival = found[row, place - 1]
        if not squares[slot, place - 1] > square + margin:
            if distance < 0:
                distance = _exact_distance(problem[0], row, problem[1], point)
            if exact[slot, place - 1] < 0:
                exact[slot, place - 1] = _exact_distance(problem[0], row, problem[1], rival)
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
def _exact_distance(queries: Floats, row: int, points: Floats, point: int) -> float:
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
