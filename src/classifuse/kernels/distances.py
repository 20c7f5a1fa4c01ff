"""Squared Euclidean distances in float32, from a tile of rows to a panel of points.

Differences are squared directly. The usual |x|² − 2x·t + |t|² would lose the small distances
between saturated profiles to cancellation, and a BLAS product would depend on a row's batch.
"""

from typing import Any

import numpy as np

from classifuse.arrays import Array, Floats, Ints
from classifuse.kernels.compile import REORDER, kernel, subkernel
from classifuse.kernels.lanes import LANES, larger, load, not_above, padded, spread, store

# A tile against a panel keeps eight vectors of sums in registers.
TILE = 4
PANEL = 2 * LANES
EPSILON = 2.0**-23  # The spacing of float32 at one.


def empty_panels(n_points: int, n_columns: int) -> Floats:
    """Room for points, PANEL side by side: line panel × columns + column holds a column of them."""
    panels = padded(-(-n_points // PANEL) * n_columns, PANEL)
    panels.fill(np.inf)  # Spare lanes are never the nearest.
    return panels


@subkernel()
def load_line(panels: Array, line: int) -> Any:
    """One column of a panel's points, as two vectors."""
    return load(panels, line, 0), load(panels, line, LANES)


@subkernel()
def _add_square(sums: Any, value: float, line: Any, gaps: bool) -> Any:
    left, right = line[0] - value, line[1] - value
    if gaps:
        return sums[0] + larger(left * left, 0.0), sums[1] + larger(right * right, 0.0)
    return sums[0] + left * left, sums[1] + right * right


@subkernel()
def tile_distances(rows: Floats, tile: Any, panels: Floats, panel: int, gaps: bool) -> Any:
    """The distances from the TILE rows listed in `tile` to a panel, as two vectors for each.

    With `gaps`, a NaN in a row adds nothing. Unsigned indices spare the checks for negative ones.
    """
    n_columns = rows.shape[1]
    a = b = c = d = (spread(0.0), spread(0.0))
    for column in range(n_columns):
        line = load_line(panels, panel * n_columns + column)
        a = _add_square(a, rows[np.uint64(tile[0]), column], line, gaps)
        b = _add_square(b, rows[np.uint64(tile[1]), column], line, gaps)
        c = _add_square(c, rows[np.uint64(tile[2]), column], line, gaps)
        d = _add_square(d, rows[np.uint64(tile[3]), column], line, gaps)
    return a, b, c, d


@subkernel()
def row_distances(rows: Floats, row: int, panels: Floats, panel: int) -> Any:
    """As `tile_distances` for a lone row with no gaps, whose columns take turns at four sums."""
    n_columns, first = rows.shape[1], panel * rows.shape[1]
    a = b = c = d = (spread(0.0), spread(0.0))
    for column in range(n_columns):
        value, line = rows[np.uint64(row), column], load_line(panels, first + column)
        a, b, c, d = b, c, d, _add_square(a, value, line, False)
    return a[0] + b[0] + (c[0] + d[0]), a[1] + b[1] + (c[1] + d[1])


@subkernel()
def store_line(out: Floats, row: int, column: int, line: Any) -> None:
    """Write two vectors to out[row, column : column + PANEL], unchecked."""
    store(out, row, column, line[0])
    store(out, row, column + LANES, line[1])


@subkernel()
def within(distances: Floats, row: int, column: int, limit: float) -> int:
    """One bit for each of PANEL distances from `column` on, set unless it is above `limit`."""
    left: int = not_above(load(distances, row, column), limit)
    right: int = not_above(load(distances, row, column + LANES), limit)
    return left | right << LANES


@subkernel(forceinline=False, fastmath=REORDER)
def centre_row(
    values: Floats, row: int, centre: Floats, rough: Floats, slot: int
) -> tuple[float, bool]:
    """Copy a row less the centre to float32. Returns its squared norm, and whether it has gaps."""
    norm, gaps = np.float32(0), np.float32(0)
    for column in range(values.shape[1]):
        value = np.float32(values[row, column] - centre[column])
        rough[slot, column] = value
        norm += value * value if value == value else np.float32(0)
        gaps += np.float32(value != value)
    return float(norm), bool(gaps > 0)


@kernel()
def pack_points(points: Floats, order: Ints, centre: Floats, panels: Floats) -> None:
    """Write points less the centre to panels."""
    n_columns = points.shape[1]
    for lane in range(len(order)):
        point, line = order[lane], lane // PANEL * n_columns
        for column in range(n_columns):
            panels[np.uint64(line + column), lane % PANEL] = points[point, column] - centre[column]
