"""The loops of the exact neighbour search.

A scan finds rough distances, from float32 or from sketches, and shortlists the points that may be
among a row's nearest. Those whose order is in doubt are then compared in float64. Numba compiles
only the branches for the `leaves` and `sketches` that are not None.
"""

from typing import NamedTuple

import numpy as np

from classifuse.arrays import Array, Floats, Ints
from classifuse.kernels.compile import kernel, subkernel
from classifuse.kernels.distances import (
    EPSILON,
    PANEL,
    TILE,
    centre_row,
    row_distances,
    store_line,
    tile_distances,
)
from classifuse.kernels.lanes import LANES, lowest_bit, not_above, smaller
from classifuse.kernels.leaves import Leaves, next_leaf
from classifuse.kernels.nearest_list import UNANSWERED, Ranking, insert, insert_exactly
from classifuse.kernels.shortlists import Shortlists, take, widen
from classifuse.kernels.sketches import Sketches, prefetch_share, tile_sketch_distances

# Rounding to sketches changes a distance by 0.4 of a step, as a rule. Shortlists reach so many
# steps past what the proof needs, so that it seldom fails.
_SLACK = 2.0


class _Group(NamedTuple):
    """Up to PANEL rows, which stay in cache while the points pass by. Each has a slot."""

    rows: Ints
    rough: Floats  # The rows less the centre, in float32.
    scanned: Floats  # The squared distances to one leaf's points. The last row is scratch.
    ranked: Ints  # How many neighbours each row has in the ranking.
    active: Ints  # The slots that need the leaf in hand.


@kernel()
def search(
    queries: Floats,
    points: Floats,
    point_classes: Ints,
    n_classes: int,
    resolution: float,
    centre: Floats,
    panels: Array,
    point_in_lane: Ints,
    k: int,
    leaves: Leaves | None,
    sketches: Sketches | None,
) -> Ints:
    """Each row's k nearest points, nearest first.

    Without `leaves`, all points are one leaf. With `sketches`, the panels hold sketches too, and
    a row for which they are too coarse has UNANSWERED as its first.
    """
    n_rows, n_columns = queries.shape
    size, room = min(PANEL, n_rows), (k // 2 + 6) * LANES
    leaf_size = -(-len(points) // PANEL) * PANEL if leaves is None else leaves.size
    found, distances = np.empty((n_rows, k), np.intp), (np.empty((size, k)), np.empty((size, k)))
    ranking = Ranking(queries, points, point_classes, n_classes, resolution, found, *distances)
    lists = Shortlists(
        k=k,
        share=(n_columns + 16) * EPSILON,  # The most by which a sum of squares is rounded.
        reaches=np.empty(size),
        limits=np.empty((1, PANEL), np.float32),
        counts=np.empty(size, np.intp),
        squares=np.empty((size, room), np.float32),
        places=np.empty((size, room), np.int32),
    )
    group = _Group(
        rows=np.empty(size, np.intp),
        rough=np.empty((size, n_columns), np.float32),
        scanned=np.empty((size + 1, leaf_size), np.float32),
        ranked=np.empty(size, np.intp),
        active=np.empty(size + TILE, np.intp),
    )
    _search_groups(ranking, lists, group, centre, panels, point_in_lane, leaves, sketches)
    return found


@subkernel()
def _search_groups(
    ranking: Ranking,
    lists: Shortlists,
    group: _Group,
    centre: Floats,
    panels: Array,
    point_in_lane: Ints,
    leaves: Leaves | None,
    sketches: Sketches | None,
) -> None:
    n_rows, leaf_size = len(ranking.queries), group.scanned.shape[1]
    for start in range(0, n_rows, PANEL):
        # Numba would compile a callee once more for each plain constant that reaches it.
        size, has_gaps, zero = min(PANEL, n_rows - start), bool(0), int(np.intp(0))
        for slot in range(size):
            row = start + slot if leaves is None else leaves.rows_by_home[start + slot]
            norm, row_has_gaps = centre_row(ranking.queries, row, centre, group.rough, slot)
            has_gaps |= row_has_gaps
            group.rows[slot], group.ranked[slot] = row, 0
            lists.counts[slot], lists.limits[0, slot] = 0, np.inf
            # The floor stands for all that underflows in float32.
            lists.reaches[slot] = 4 * np.sqrt(EPSILON**2 * norm + ranking.resolution**2) + 1e-15
            if sketches is not None:
                lists.reaches[slot] += (sketches.errors[row] + _SLACK) * sketches.step
                lists.limits[0, slot] = -1 if row_has_gaps else np.inf

        turn, leaf, wanted = zero, zero, (1 << size) - 1
        if leaves is not None:
            turn, leaf, wanted = next_leaf(leaves, group.rows, size, lists.limits, turn)
        while wanted:
            first = leaf * leaf_size
            width = min(leaf_size, len(point_in_lane) - first)
            near = _scan(group, wanted, has_gaps, panels, first, width, lists.limits, sketches)
            while near:
                slot, column = lowest_bit(near), zero
                near &= near - 1
                while column < width:
                    column = take(lists, slot, group.scanned, first, width, column)
                    if column < width and sketches is None:
                        _rank(ranking, lists, group, slot, point_in_lane, sketches)
                    elif column < width:  # Too many points look alike in the sketches.
                        lists.counts[slot], lists.limits[0, slot] = 0, -1
            wanted = 0
            if leaves is not None:
                turn, leaf, wanted = next_leaf(leaves, group.rows, size, lists.limits, turn)

        for slot in range(size):
            _rank(ranking, lists, group, slot, point_in_lane, sketches)
            if sketches is not None and not _is_proved(ranking, lists, group, slot, sketches.step):
                ranking.found[group.rows[slot], 0] = UNANSWERED


@subkernel()
def _scan(
    group: _Group,
    wanted: int,
    has_gaps: bool,
    panels: Array,
    first: int,
    width: int,
    limits: Floats,
    sketches: Sketches | None,
) -> int:
    """Write the distances from the `wanted` slots' rows to `width` points from lane `first` on.

    Returns a bit for each slot, set if some point is within its limit.
    """
    rows, active, n_active = group.rows, group.active, 0
    while wanted:
        for spare in range(TILE):  # The last one fills up its tile.
            active[np.uint64(n_active + spare)] = lowest_bit(wanted)
        wanted &= wanted - 1
        n_active += 1
    n_tiles = (n_active + TILE - 1) // TILE
    near = 0
    for column in range(0, width, PANEL):
        panel = (first + column) // PANEL
        for tile in range(n_tiles):
            a, b = np.uint64(active[tile * TILE]), np.uint64(active[tile * TILE + 1])
            c, d = np.uint64(active[tile * TILE + 2]), np.uint64(active[tile * TILE + 3])
            if sketches is not None:
                prefetch_share(sketches, panels, panel + 1, tile, n_tiles)
                own = (rows[a], rows[b], rows[c], rows[d])
                sums = tile_sketch_distances(sketches, own, panels, panel)
            elif has_gaps:
                sums = tile_distances(group.rough, (a, b, c, d), panels, panel, True)
            elif a == b:
                line = row_distances(group.rough, int(a), panels, panel)
                sums = (line, line, line, line)
            else:
                sums = tile_distances(group.rough, (a, b, c, d), panels, panel, False)
            for index, slot in enumerate((a, b, c, d)):
                store_line(group.scanned, int(slot), column, sums[index])
                hits = not_above(smaller(sums[index][0], sums[index][1]), limits[0, slot])
                near |= int(hits != 0) << int(np.int64(slot))
    return near


@subkernel()
def _rank(
    ranking: Ranking,
    lists: Shortlists,
    group: _Group,
    slot: int,
    point_in_lane: Ints,
    sketches: Sketches | None,
) -> None:
    """Empty a row's shortlist into the ranking."""
    row, ranked = group.rows[slot], group.ranked[slot]
    for index in range(lists.counts[slot]):
        point, square = (
            point_in_lane[lists.places[slot, index]],
            np.float64(lists.squares[slot, index]),
        )
        if sketches is None:
            insert(ranking, row, slot, ranked, point, square, widen(lists, slot, square) - square)
        else:
            insert_exactly(ranking, row, slot, ranked, point)
        ranked = min(ranked + 1, lists.k)
    group.ranked[slot], lists.counts[slot] = ranked, 0


@subkernel()
def _is_proved(ranking: Ranking, lists: Shortlists, group: _Group, slot: int, step: float) -> bool:
    """Whether every point that the sketches passed over is farther than the k-th neighbour."""
    passed_over = np.sqrt(lists.limits[0, slot] * (1 - 2 * lists.share) - 2 * step**2)
    least = passed_over - (lists.reaches[slot] - _SLACK * step)
    return bool(group.ranked[slot] == lists.k and np.sqrt(ranking.squares[slot, -1]) < least)
