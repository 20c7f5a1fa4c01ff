"""The fixed rules' loops. Each skips missing members, and sums in the members' order."""

import numpy as np

from classifuse.arrays import Floats, Ints
from classifuse.kernels.compile import kernel

SUM, MINIMUM, MAXIMUM, PRODUCT = range(4)

_VECTOR_WIDTH = 16
_TILE = 128


@kernel()
def _combine(operation: int, total: float, value: float, weight: float) -> float:
    if operation == SUM:
        return total + (weight * value if value == value else 0.0)
    if operation == MINIMUM:
        return value if value < total else total
    if operation == MAXIMUM:
        return value if value > total else total
    return total * (value if value == value else 1.0)


@kernel()
def reduce_members(values: Floats, operation: int, weights: Floats, out: Floats) -> None:
    """Reduce each class's supports over the members. Only the sum is weighted."""
    n_rows, n_members, n_classes = values.shape
    start = np.inf if operation == MINIMUM else 1.0 if operation == PRODUCT else 0.0
    if n_classes < _VECTOR_WIDTH:  # Too few classes to fill a vector, so stay in one register.
        for row in range(n_rows):
            for c in range(n_classes):
                total = start
                for m in range(n_members):
                    total = _combine(operation, total, float(values[row, m, c]), weights[m])
                out[row, c] = total
        return
    for row in range(n_rows):
        for c in range(n_classes):
            out[row, c] = start
        for m in range(n_members):
            weight = weights[m]
            for c in range(n_classes):
                out[row, c] = _combine(operation, out[row, c], float(values[row, m, c]), weight)


@kernel()
def count_votes(votes: Ints, weights: Floats, out: Floats) -> None:
    """Add each member's weight to the class that it votes for."""
    for row in range(len(votes)):
        for member in range(votes.shape[1]):
            if votes[row, member] >= 0:
                out[row, votes[row, member]] += weights[member]


@kernel()
def add_borda_points(values: Floats, order: Ints, weights: Floats, out: Floats) -> None:
    """Add a point for each class ranked lower, and half for each tie. `order` sorts `values`."""
    n_rows, n_members, n_classes = values.shape
    for row in range(n_rows):
        for member in range(n_members):
            if np.isnan(values[row, member, 0]):
                continue
            first = 0
            while first < n_classes:
                value = values[row, member, order[row, member, first]]
                end = first + 1
                while end < n_classes and values[row, member, order[row, member, end]] == value:
                    end += 1
                for place in range(first, end):
                    out[row, order[row, member, place]] += weights[member] * (first + end - 1) / 2
                first = end


@kernel()
def _sort_columns(tile: Floats, width: int) -> None:
    """Batcher's merge exchange. Its steps ignore the data, so all columns sort at once."""
    n = len(tile)
    half = 1
    while 2 * half < n:
        half *= 2
    p = half
    while p > 0:
        q, r, distance = half, 0, p
        while distance > 0:
            for i in range(n - distance):
                if i & p == r:
                    low, high = tile[i], tile[i + distance]
                    for column in range(width):
                        a, b = low[column], high[column]
                        low[column] = a if a < b else b
                        high[column] = b if a < b else a
            distance, q, r = q - p, q // 2, p
        p //= 2


@kernel()
def trimmed_means(values: Floats, trim: float, out: Floats) -> None:
    """Average each class's supports without the share `trim` at each end; 0.5 gives the median."""
    n_rows, n_members, n_classes = values.shape
    n_columns = n_rows * n_classes
    tile = np.empty((n_members, _TILE), values.dtype)
    for start in range(0, n_columns, _TILE):
        width = min(_TILE, n_columns - start)
        row, c = start // n_classes, start % n_classes
        for column in range(width):
            for member in range(n_members):
                value = values[row, member, c]
                tile[member, column] = value if value == value else np.inf  # Missing sorts last.
            row, c = (row, c + 1) if c + 1 < n_classes else (row + 1, 0)
        _sort_columns(tile, width)
        means = out.reshape(-1)[start:]
        for column in range(width):
            count = n_members
            while count > 1 and tile[count - 1, column] == np.inf:
                count -= 1
            cut = min(int(trim * count), (count - 1) // 2)
            total = 0.0
            for member in range(cut, count - cut):
                total += tile[member, column]
            means[column] = total / (count - 2 * cut)
