"""Nearest points for profiles whose support lies on a few of many classes.

Such a row is compared with every point on its few large columns alone. On the others, the
distance is at least the difference of the two norms. That bound rules out nearly all points.
"""

import numpy as np

from classifuse.arrays import Floats, Ints
from classifuse.kernels.compile import REORDER, kernel
from classifuse.kernels.distances import EPSILON, PANEL, within
from classifuse.kernels.lanes import count_bits, lowest_bit
from classifuse.kernels.nearest_list import UNANSWERED, Ranking, insert_exactly
from classifuse.kernels.shortlists import kth_at_most

LARGEST_NORM = 1e35  # Sums of such squared norms still fit in float32.
_LARGE = 2e-3  # A column is large if it holds this share of its row's squared norm.
_SMALL = 2e-2  # With more than this share on the other columns, the bound is too loose.
_COSTS = 8  # A column or point costs about this many times as much as in a full scan.


@kernel()
def search_peaked(
    queries: Floats,
    points: Floats,
    point_classes: Ints,
    n_classes: int,
    resolution: float,
    by_column: Floats,
    norms: Floats,
    k: int,
) -> Ints:
    """Each row's k nearest points, with UNANSWERED as the first where the bound does not pay.

    `by_column` holds the points transposed, and `norms` their squared norms, both in float32.
    """
    n_points, found = len(points), np.empty((len(queries), k), np.intp)
    columns = np.empty(queries.shape[1], np.intp)
    bounds = np.empty((2, -(-n_points // PANEL) * PANEL), np.float32)
    for spare in range(n_points, bounds.shape[1]):
        bounds[0, spare] = np.inf
    squares, exact = np.empty((1, k)), np.empty((1, k))
    ranking = Ranking(queries, points, point_classes, n_classes, resolution, found, squares, exact)
    for row in range(len(queries)):
        n_large, norm, rest = _large_columns(queries[row], columns)
        # A row with gaps has a norm of NaN, and so is left for the full scan.
        is_peaked = rest < _SMALL * norm and n_large * _COSTS <= len(columns)
        if not (is_peaked and norm < LARGEST_NORM and k <= PANEL):
            found[row, 0] = UNANSWERED
            continue
        large = columns[:n_large]
        _lower_bounds(queries[row], large, norm, rest, by_column, norms, bounds[0], bounds[1])

        # The least bounds give k points, whose distances then limit which others can matter.
        low, high, count = -np.inf, kth_at_most(bounds, 0, n_points, k), 0
        for _ in range(2):
            n_left = 0
            for first in range(0, n_points, PANEL):
                n_left += count_bits(within(bounds, 0, first, high))
            if n_left > k + n_points // (2 * _COSTS):
                found[row, 0] = UNANSWERED
                break
            for first in range(0, n_points, PANEL):
                lanes = within(bounds, 0, first, high) & ~within(bounds, 0, first, low)
                while lanes:
                    point = first + lowest_bit(lanes)
                    lanes &= lanes - 1
                    insert_exactly(ranking, row, 0, count, point)
                    count = min(count + 1, k)
            low, high = high, squares[0, k - 1]
    return found


@kernel(fastmath=REORDER)
def _large_columns(query: Floats, columns: Ints) -> tuple[int, float, float]:
    """List a row's large columns. Returns how many, its squared norm, and that of the others."""
    norm = rest = 0.0
    for column in range(len(query)):
        norm += np.float64(query[column]) * query[column]
    for column in range(len(query)):
        square = np.float64(query[column]) * query[column]
        rest += 0.0 if square > _LARGE * norm else square
    count = 0
    for column in range(len(query)):
        if np.float64(query[column]) * query[column] > _LARGE * norm:
            columns[count] = column
            count += 1
    return count, norm, rest


@kernel(fastmath={"contract"})
def _lower_bounds(
    query: Floats,
    large: Ints,
    norm: float,
    rest: float,
    by_column: Floats,
    norms: Floats,
    bounds: Floats,
    others: Floats,
) -> None:
    """Fill `bounds` with numbers below the squared distances, even after rounding."""
    for point in range(len(norms)):
        bounds[point], others[point] = rest, norms[point]
    for column in large:
        value, line = np.float32(query[column]), by_column[column]
        for point in range(len(norms)):
            bounds[point] += (line[point] - value) * (line[point] - value)
            others[point] -= line[point] * line[point]
    share = np.float32(4 * (len(large) + 16) * EPSILON)
    # The floor stands for all that underflows in float32.
    base, rest_twice = np.float32(norm + 1e-10), np.float32(2 * np.sqrt(rest))
    for point in range(len(norms)):
        error = share * (base + norms[point])
        bounds[point] += others[point] - rest_twice * np.sqrt(others[point] + error) - error - error
