"""Leaves of points, and the boxes around them that let a search skip whole leaves."""

from typing import Any, NamedTuple

import numpy as np

from classifuse.arrays import Floats, Ints
from classifuse.kernels.compile import REORDER, kernel, subkernel
from classifuse.kernels.distances import PANEL, load_line, store_line
from classifuse.kernels.lanes import LANES, if_less, larger, lowest_bit, not_above, smaller, spread

POINT_BITS = 2**32 - 1
_SAMPLE = 32  # So many of a node's points choose the column across which it is halved.


class Leaves(NamedTuple):
    """Runs of `size` points with their boxes, and each query's home: the leaf nearest to it."""

    size: int
    lows: Floats
    highs: Floats
    outlines: Floats
    homes: Ints
    rows_by_home: Ints  # Rows that are searched together then need much the same leaves.
    panel: Floats  # Room for the outlines of the rows in hand, and a line to spare.
    at_home: Ints  # For each leaf, a bit for each row in hand whose home it is; zero at first.


@kernel(fastmath=REORDER)
def outline_rows(values: Floats, centre: Floats, axes: Floats | None, outlines: Floats) -> None:
    """Write rows less the centre to `outlines`; with `axes`, their positions along those."""
    n_columns = values.shape[1]
    centred = np.empty(n_columns)
    for row in range(len(values)):
        for column in range(n_columns):
            centred[column] = np.float64(values[row, column]) - centre[column]
        for axis in range(outlines.shape[1]):
            position = centred[axis]
            if axes is not None:
                position = 0.0
                for column in range(n_columns):
                    position += axes[axis, column] * centred[column]
            outlines[row, axis] = position


@kernel()
def write_split_keys(outlines: Floats, node_size: int, keys: Ints) -> None:
    """Make each node's keys sort by its widest column. Their POINT_BITS name their points."""
    n_columns = outlines.shape[1]
    sums, squares = np.empty(n_columns), np.empty(n_columns)
    for start in range(0, len(keys), node_size):
        stop = min(start + node_size, len(keys))
        for column in range(n_columns):
            sums[column] = squares[column] = 0
        for sampled in range(_SAMPLE):
            point = keys[start + sampled * (stop - start) // _SAMPLE] & POINT_BITS
            for column in range(n_columns):
                sums[column] += outlines[point, column]
                squares[column] += np.float64(outlines[point, column]) ** 2
        widest, most = 0, 0.0
        for column in range(n_columns):
            scatter = squares[column] - sums[column] ** 2 / _SAMPLE
            if scatter > most:
                widest, most = column, scatter
        for place in range(np.uint64(start), np.uint64(stop)):
            point = keys[place] & POINT_BITS
            bits = np.float32(outlines[point, widest]).view(np.int32)
            # Negative floats sort in the reverse order of their bits.
            keys[place] = (bits ^ (bits >> 31 & 0x7FFFFFFF)) << 32 | point


@kernel()
def fit_boxes(outlines: Floats, order: Ints, leaf_size: int, lows: Floats, highs: Floats) -> None:
    """Widen each leaf's box, a row of `lows` and `highs`, to hold its points."""
    for lane in range(len(order)):
        point, leaf = order[lane], lane // leaf_size
        for column in range(outlines.shape[1]):
            lows[leaf, column] = min(lows[leaf, column], outlines[point, column])
            highs[leaf, column] = max(highs[leaf, column], outlines[point, column])


@subkernel()
def _hold_rows(leaves: Leaves, rows: Ints, n_rows: int) -> None:
    for slot in range(n_rows):
        for column in range(leaves.lows.shape[1]):
            leaves.panel[column, slot] = leaves.outlines[rows[slot], column]


@subkernel(fastmath=REORDER)
def _box_distances(leaves: Leaves, rows: Ints, n_rows: int, leaf: int) -> Any:
    """The squared distances from the rows in hand to a leaf's box. A NaN in a row adds nothing."""
    lows, highs, n_columns = leaves.lows, leaves.highs, leaves.lows.shape[1]
    if n_rows * LANES < n_columns and n_rows < LANES:  # Then columns fill vectors better than rows.
        for slot in range(n_rows):
            row, square = rows[slot], np.float32(0)
            for column in range(n_columns):
                value = leaves.outlines[row, column]
                below, above = lows[leaf, column] - value, value - highs[leaf, column]
                gap = below if below > above else above
                square += gap * gap if gap > 0 else np.float32(0)
            leaves.panel[n_columns, slot] = square
        return load_line(leaves.panel, n_columns)
    left = right = spread(0.0)
    for column in range(n_columns):
        line, low, high = load_line(leaves.panel, column), lows[leaf, column], highs[leaf, column]
        outside = larger(larger(low - line[0], line[0] - high), 0.0)
        left = left + outside * outside
        outside = larger(larger(low - line[1], line[1] - high), 0.0)
        right = right + outside * outside
    return left, right


@kernel()
def find_homes(leaves: Leaves) -> None:
    """Fill `homes`, given the rows in any order."""
    order, spare = leaves.rows_by_home, len(leaves.panel) - 1
    for start in range(0, len(order), PANEL):
        rows, n_rows = order[start:], min(PANEL, len(order) - start)
        _hold_rows(leaves, rows, n_rows)
        least, homes = (spread(np.inf), spread(np.inf)), (spread(0.0), spread(0.0))
        for leaf in range(len(leaves.lows)):
            left, right = _box_distances(leaves, rows, n_rows, leaf)
            homes = (
                if_less(left, least[0], np.float32(leaf), homes[0]),
                if_less(right, least[1], np.float32(leaf), homes[1]),
            )
            least = (smaller(left, least[0]), smaller(right, least[1]))
        store_line(leaves.panel, spare, 0, homes)
        for slot in range(n_rows):
            leaves.homes[rows[slot]] = leaves.panel[spare, slot]


@subkernel()
def next_leaf(
    leaves: Leaves, rows: Ints, n_rows: int, limits: Floats, turn: int
) -> tuple[int, int, int]:
    """Walk the leaves for a panel of rows, from turn 0 on.

    Returns the next turn, a leaf, and a bit for each row that must scan it; none at the end.
    """
    homes, at_home, n_leaves = leaves.homes, leaves.at_home, len(leaves.lows)
    if turn == 0:
        _hold_rows(leaves, rows, n_rows)
        for slot in range(n_rows):
            at_home[homes[rows[slot]]] |= 1 << slot

    # Each row scans its home first, and the limit found there rules out most other leaves.
    for slot in range(turn, n_rows):
        leaf = homes[rows[slot]]
        if lowest_bit(at_home[leaf]) == slot:
            return slot + 1, leaf, at_home[leaf]

    # Then all walk outward: in a k-d tree, leaves whose numbers differ in low bits lie close.
    middle, (left_limits, right_limits) = homes[rows[n_rows // 2]], load_line(limits, 0)
    for step in range(max(0, turn - n_rows), 2 * n_leaves):
        leaf = middle ^ step
        if leaf < n_leaves:
            left, right = _box_distances(leaves, rows, n_rows, leaf)
            wanted = not_above(left, left_limits) | not_above(right, right_limits) << LANES
            wanted &= (1 << n_rows) - 1 & ~at_home[leaf]
            at_home[leaf] = 0
            if wanted:
                return n_rows + step + 1, leaf, wanted
    return 0, 0, 0
