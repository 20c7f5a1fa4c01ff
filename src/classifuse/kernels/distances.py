"""Squared Euclidean distances in float32, from a tile of rows to a panel of points.

Differences are squared directly. The usual |x|² − 2x·t + |t|² would lose the small distances
between saturated profiles to cancellation, and a BLAS product would depend on a row's batch.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from classifuse.arrays import Floats
from classifuse.kernels.compile import kernel
from classifuse.kernels.lanes import LANES, lanes, load, operation, padded, spread, store

# A tile against a panel keeps eight vectors of sums in registers.
TILE = 4
PANEL = 2 * LANES
EPSILON = 2.0**-23  # The spacing of float32 at one.


@operation(lanes)
def larger(builder: Any, value: Any, other: Any) -> Any:
    """The larger in each lane; `other` where either is NaN."""
    return builder.select(builder.fcmp_ordered(">", value, other), value, other)


@operation(lanes)
def smaller(builder: Any, value: Any, other: Any) -> Any:
    """The smaller in each lane; `other` where either is NaN."""
    return builder.select(builder.fcmp_ordered("<", value, other), value, other)


@operation(types.int64)
def not_above(builder: Any, value: Any, limit: Any) -> Any:
    """One bit for each lane, set unless the lane is above `limit`."""
    bits = builder.bitcast(builder.fcmp_unordered("<=", value, limit), ir.IntType(LANES))
    return builder.zext(bits, ir.IntType(64))


@operation(types.int64)
def count_bits(builder: Any, bits: Any) -> Any:
    return builder.ctpop(bits)


@operation(types.int64)
def lowest_bit(builder: Any, bits: Any) -> Any:
    """The position of the lowest bit that is set."""
    return builder.cttz(bits, ir.IntType(1)(0))


def empty_panels(n_points: int, n_columns: int, fill: float = np.inf) -> Floats:
    """Room for points, PANEL side by side: line panel × columns + column holds a column of them."""
    panels = padded(-(-n_points // PANEL) * n_columns, PANEL)
    panels.fill(fill)  # Spare lanes are never the nearest.
    return panels


@kernel(forceinline=True)
def _add_square(sums: Any, value: float, lows: Any, highs: Any, boxes: bool) -> Any:
    if not boxes:
        left, right = lows[0] - value, lows[1] - value
    else:
        left = larger(larger(lows[0] - value, value - highs[0]), 0.0)
        right = larger(larger(lows[1] - value, value - highs[1]), 0.0)
    return sums[0] + left * left, sums[1] + right * right


@kernel(forceinline=True)
def tile_distances(
    rows: Floats, first: int, lows: Floats, highs: Floats, boxes: bool, panel: int
) -> Any:
    """The distances from the TILE rows from `first` on to a panel of `lows`, for `store_tile`.

    With `boxes`, they are distances to the boxes from `lows` up to `highs`, and a NaN in a row
    adds nothing.
    """
    n_columns = rows.shape[1]
    top = np.uint64(first)  # Unsigned indices spare the checks for negative ones.
    second, third, fourth = top + np.uint64(1), top + np.uint64(2), top + np.uint64(3)
    a = b = c = d = (spread(0.0), spread(0.0))
    for column in range(n_columns):
        line = panel * n_columns + column
        low = (load(lows, line, 0), load(lows, line, LANES))
        high = (load(highs, line, 0), load(highs, line, LANES))
        a = _add_square(a, rows[top, column], low, high, boxes)
        b = _add_square(b, rows[second, column], low, high, boxes)
        c = _add_square(c, rows[third, column], low, high, boxes)
        d = _add_square(d, rows[fourth, column], low, high, boxes)
    return a, b, c, d


@kernel(forceinline=True)
def store_tile(tile: Any, out: Floats, first: int, column: int) -> None:
    """Write a tile to out[first : first + TILE, column : column + PANEL], unchecked."""
    for row in range(TILE):
        store(out, first + row, column, tile[row][0])
        store(out, first + row, column + LANES, tile[row][1])


@kernel(forceinline=True)
def within(distances: Floats, row: int, column: int, limit: float) -> int:
    """One bit for each of PANEL distances from `column` on, set unless it is above `limit`."""
    left: int = not_above(load(distances, row, column), limit)
    right: int = not_above(load(distances, row, column + LANES), limit)
    return left | right << LANES
