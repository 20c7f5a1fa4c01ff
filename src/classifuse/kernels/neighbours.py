"""The loops of the exact neighbour search.

Points are scanned in float32. Two whose distances are closer than its rounding error are compared
again in float64, so the order found is that of float64 distances.
"""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from classifuse.arrays import Floats, Ints
from classifuse.kernels.batches import prefers
from classifuse.kernels.compile import REORDER, kernel
from classifuse.kernels.distances import PANEL, TILE, tile_distances, within

_GROUP = 16 * TILE  # Rows that are held in cache while the leaves pass by.
_EPSILON = 2.0**-23
_EQUAL = 1e-13  # Distances that differ by this share are equal: sums round in any order.

# The columns of a row's state: its absolute rounding error, the distance past which no point can
# matter, and how many neighbours it has so far.
_ERROR, _LIMIT, _COUNT = range(3)


@kernel(fastmath=REORDER)
def _centre_row(queries: Floats, row: int, centre: Floats, rough: Floats, slot: int) -> float:
    """Copy a row less the centre to float32, and return its squared norm: NaN if it has gaps."""
    norm = np.float32(0)
    for column in range(queries.shape[1]):
        value = np.float32(queries[row, column] - centre[column])
        rough[slot, column] = value
        norm += value * value
    return float(norm)


@kernel(fastmath=REORDER)
def _exact_distance(queries: Floats, row: int, points: Floats, point: int) -> float:
    total = 0.0
    for column in range(queries.shape[1]):
        gap = queries[row, column] - points[point, column]
        total += gap * gap if gap == gap else 0.0
    return float(np.sqrt(total))


@kernel()
def _class_comes_first(queries: Floats, row: int, n_classes: int, one: int, other: int) -> bool:
    profile = queries[row].reshape(-1, n_classes)
    return not prefers(profile, other, one) if one < other else prefers(profile, one, other)


@kernel()
def box_bounds(
    queries: Floats, centre: Floats, lows: Floats, highs: Floats, bounds: Floats
) -> None:
    """Fill bounds[row, leaf] with the squared distance to the box around the leaf's points."""
    rough = np.zeros((TILE, queries.shape[1]), np.float32)
    tile = np.empty((TILE, PANEL), np.float32)
    for first in range(0, len(queries), TILE):
        size = min(TILE, len(queries) - first)
        for slot in range(size):
            _centre_row(queries, first + slot, centre, rough, slot)
        for panel in range(bounds.shape[1] // PANEL):
            tile_distances(rough, 0, lows, highs, True, panel, tile)
            for slot in range(size):
                for lane in range(PANEL):
                    bounds[first + slot, np.uint64(panel * PANEL + lane)] = tile[slot, lane]


@kernel(fastmath={"contract"})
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
    homes: Ints,
) -> tuple[Ints, Floats]:
    """Each row's k nearest points, nearest first, and their rough squared distances.

    A leaf is `leaf_panels` panels. If there are `bounds`, `homes` is each row's nearest leaf:
    it is scanned first, so that the distances found there rule out most other leaves.
    """
    n_rows, n_columns = queries.shape
    n_panels = len(panels) // n_columns
    n_leaves = -(-n_panels // leaf_panels)
    bounded = len(homes) > 0
    relative_error = (n_columns + 16) * _EPSILON

    found = np.empty((n_rows, k), np.intp)
    squares = np.empty((n_rows, k))
    group = min(_GROUP, -(-n_rows // TILE) * TILE)
    rough = np.zeros((group, n_columns), np.float32)
    state = np.empty((group, 3))
    exact = np.empty((group, k))  # Negative until a close call needs it.
    tile = np.empty((TILE, PANEL), np.float32)
    order = _order_by_home(homes, n_rows, n_leaves)

    for start in range(0, n_rows, group):
        size = min(group, n_rows - start)
        has_gaps = False
        for slot in range(size):
            norm = _centre_row(queries, order[start + slot], centre, rough, slot)
            if norm != norm:
                has_gaps, norm = True, 0.0
                for column in range(n_columns):
                    norm += rough[slot, column] ** 2 if rough[slot, column] ** 2 > 0 else 0.0
            # Rounding the inputs moves a distance d by e, and 2de <= rd² + e²/r for any r.
            state[slot, _ERROR] = 16 * (_EPSILON**2 * norm + resolution**2) / relative_error + 1e-30
            state[slot, _LIMIT] = np.inf
            state[slot, _COUNT] = 0

        # Negative steps are the homes of a tile's rows; the others are all leaves in turn.
        for step in range(-TILE if bounded else 0, n_leaves):
            for first in range(0, size, TILE):
                last = min(first + TILE, size)
                leaf = (
                    step if step >= 0 else homes[order[start + min(first + step + TILE, last - 1)]]
                )
                if bounded:
                    needed = False
                    for slot in range(first, last):
                        needed |= bounds[order[start + slot], leaf] <= state[slot, _LIMIT]
                    if not needed:
                        continue
                    for slot in range(first, last):
                        bounds[order[start + slot], leaf] = np.nan  # Never scan a leaf twice.

                for panel in range(leaf * leaf_panels, min((leaf + 1) * leaf_panels, n_panels)):
                    # A point is a box with no width, and boxes leave out a row's gaps.
                    tile_distances(rough, first, panels, panels, has_gaps, panel, tile)
                    for slot in range(first, last):
                        lanes = within(tile, slot - first, state[slot, _LIMIT])
                        while lanes:
                            lane = trailing_zeros(lanes)
                            lanes &= lanes - 1
                            square = float(tile[slot - first, lane])
                            if panel * PANEL + lane >= len(points):
                                break
                            if square > state[slot, _LIMIT]:
                                continue
                            row, point = order[start + slot], point_in_lane[panel * PANEL + lane]
                            margin = relative_error * square + state[slot, _ERROR]
                            place = int(state[slot, _COUNT])
                            state[slot, _COUNT] = min(place + 1, k)
                            distance = -1.0
                            while place > 0 and not squares[row, place - 1] < square - margin:
                                rival = found[row, place - 1]
                                if not squares[row, place - 1] > square + margin:
                                    if distance < 0:
                                        distance = _exact_distance(queries, row, points, point)
                                    if exact[slot, place - 1] < 0:
                                        exact[slot, place - 1] = _exact_distance(
                                            queries, row, points, rival
                                        )
                                    lead = exact[slot, place - 1] - distance
                                    if abs(lead) > _EQUAL * distance + resolution:
                                        ahead = lead > 0
                                    elif n_classes and point_classes[point] != point_classes[rival]:
                                        one, other = point_classes[point], point_classes[rival]
                                        ahead = _class_comes_first(
                                            queries, row, n_classes, one, other
                                        )
                                    else:
                                        ahead = point < rival
                                    if not ahead:
                                        break
                                if place < k:
                                    found[row, place] = rival
                                    squares[row, place] = squares[row, place - 1]
                                    exact[slot, place] = exact[slot, place - 1]
                                place -= 1
                            if place < k:
                                found[row, place] = point
                                squares[row, place] = square
                                exact[slot, place] = distance
                                if state[slot, _COUNT] == k:
                                    worst = squares[row, k - 1] + state[slot, _ERROR]
                                    state[slot, _LIMIT] = worst * (1 + 2 * relative_error)
    return found, squares


@kernel()
def _order_by_home(homes: Ints, n_rows: int, n_leaves: int) -> Ints:
    """A counting sort, so that the rows of a tile need the same leaves."""
    order = np.empty(n_rows, np.intp)
    for row in range(n_rows):
        order[row] = row
    if len(homes):
        starts = np.zeros(n_leaves + 1, np.intp)
        for home in homes:
            starts[home + 1] += 1
        for leaf in range(n_leaves):
            starts[leaf + 1] += starts[leaf]
        for row in range(n_rows):
            order[starts[homes[row]]] = row
            starts[homes[row]] += 1
    return order
