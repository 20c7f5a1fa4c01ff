"""The loops of the exact neighbour search.

Points are scanned in float32. Two whose distances are closer than its rounding error are compared
again in float64, so the order found is that of float64 distances.
"""

from typing import Any

import numpy as np

from classifuse.arrays import Floats, Ints
from classifuse.kernels.compile import REORDER, kernel
from classifuse.kernels.distances import (
    EPSILON,
    PANEL,
    TILE,
    lowest_bit,
    not_above,
    smaller,
    store_tile,
    tile_distances,
    within,
)
from classifuse.kernels.nearest_list import insert, kth_at_most

_GROUP = 8 * TILE  # Rows that are held in cache while the leaves pass by.


@kernel()
def pack_points(
    points: Floats,
    order: Ints,
    centre: Floats,
    leaf_size: int,
    panels: Floats,
    lows: Floats,
    highs: Floats,
) -> None:
    """Write points less the centre to panels, and widen their leaves' boxes to hold them."""
    n_columns = points.shape[1]
    for lane in range(len(order)):
        line, leaf = lane // PANEL * n_columns, lane // leaf_size
        for column in range(n_columns):
            value = np.float32(points[order[lane], column] - centre[column])
            panels[np.uint64(line + column), lane % PANEL] = value
            box = (np.uint64(leaf // PANEL * n_columns + column), leaf % PANEL)
            lows[box], highs[box] = min(lows[box], value), max(highs[box], value)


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
    points: Floats,
    centre: Floats,
    panels: Floats,
    point_in_lane: Ints,
    point_classes: Ints,
    n_classes: int,
    resolution: float,
    k: int,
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
    share = (n_columns + 16) * EPSILON  # The most by which a sum of squares is rounded.
    problem = (queries, points, point_classes, n_classes, resolution)

    found = np.empty((n_rows, k), np.intp)
    group = min(_GROUP, -(-n_rows // TILE) * TILE)
    rough = np.zeros((group, n_columns), np.float32)
    scanned = np.empty((group + 1, leaf_panels * PANEL), np.float32)  # The last row is scratch.
    squares, exact = np.empty((group, k)), np.empty((group, k))
    errors, limits = np.empty(group), np.empty(group, np.float32)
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
            errors[slot] = 16 * (EPSILON**2 * norm + resolution**2) / share + 1e-30
            limits[slot], counts[slot] = np.inf, 0

        # The homes of each tile's rows come first, then the other leaves, PANEL at a time.
        for stretch in range(-PANEL if bounded else 0, -(-n_panels // leaf_panels), PANEL):
            steps = 0 if bounded else 1
            for slot in range(size if bounded else 0):
                steps |= (
                    2**TILE - 1
                    if stretch < 0
                    else within(bounds, rows[slot], stretch, limits[slot])
                )
            while steps:
                step = lowest_bit(steps)
                steps &= steps - 1
                for tile in range(n_tiles):
                    first, last = tile * TILE, min(size, (tile + 1) * TILE)
                    leaf = (
                        homes[rows[min(first + step, last - 1)]] if stretch < 0 else stretch + step
                    )
                    needed = not bounded
                    for slot in range(first, last if bounded else first):
                        needed |= bounds[rows[slot], leaf] <= limits[slot]
                    leaves[tile] = leaf if needed else -1
                    for slot in range(first, last if stretch < 0 else first):
                        bounds[rows[slot], leaf] = np.nan  # Never scan a leaf twice.
                slots = _scan(rough, panels, has_gaps, leaves[:n_tiles], limits, scanned)
                slots &= (1 << size) - 1
                while slots:
                    slot = lowest_bit(slots)
                    slots &= slots - 1
                    ranking = (found, squares, exact, rows[slot], slot)
                    state = (errors[slot], share, np.float64(limits[slot]), counts[slot])
                    limits[slot], counts[slot] = _take_nearest(
                        scanned, point_in_lane, leaves[slot // TILE], ranking, state, problem
                    )
    return found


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


@kernel(forceinline=True, _nrt=False)
def _scan(
    rough: Floats, panels: Floats, has_gaps: bool, leaves: Ints, limits: Floats, scanned: Floats
) -> int:
    """Write each tile's distances to the points of its leaf, unless that is -1.

    Returns a bit for each row, set if some point is within its limit.
    """
    leaf_panels, slots = scanned.shape[1] // PANEL, 0
    for offset in range(leaf_panels):
        for tile in range(len(leaves)):
            panel = leaves[tile] * leaf_panels + offset
            if 0 <= panel * rough.shape[1] < len(panels):
                if has_gaps:  # A point is a box with no width, and boxes leave out a row's gaps.
                    sums = tile_distances(rough, tile * TILE, panels, panels, True, panel)
                else:
                    sums = tile_distances(rough, tile * TILE, panels, panels, False, panel)
                store_tile(sums, scanned, tile * TILE, offset * PANEL)
                for row in range(TILE):
                    limit = limits[np.uint64(tile * TILE + row)]
                    near = not_above(smaller(sums[row][0], sums[row][1]), limit)
                    slots |= int(near != 0) << tile * TILE + row
    return slots


@kernel(forceinline=True, _nrt=False)
def _take_nearest(
    scanned: Floats, point_in_lane: Ints, leaf: int, ranking: Any, state: Any, problem: Any
) -> tuple[float, int]:
    """Rank the points of a leaf that lie within a row's limit. Returns its new limit and count."""
    _, squares, _, _, slot = ranking
    error, share, limit, count = state
    k, first = squares.shape[1], leaf * scanned.shape[1]
    width = min(scanned.shape[1], len(point_in_lane) - first)
    if count == 0:
        limit = (kth_at_most(scanned, slot, width, k) + error) * (1 + 2 * share)
    for column in range(0, width, PANEL):
        lanes = within(scanned, slot, column, limit)
        while lanes:
            lane = column + lowest_bit(lanes)
            lanes &= lanes - 1
            square = np.float64(scanned[slot, lane])
            if lane < width and not square > limit:
                point = point_in_lane[first + lane]
                insert(ranking, count, point, square, share * square + error, problem)
                count = min(count + 1, k)
                if count == k:
                    limit = min(limit, (squares[slot, k - 1] + error) * (1 + 2 * share))
    return limit, count
