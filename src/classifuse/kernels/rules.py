"""The fixed rules' loops. Each skips missing members, and sums in the members' order."""

from functools import cache

import numpy as np

from classifuse.arrays import Floats, Ints
from classifuse.kernels.compile import kernel, subkernel
from classifuse.kernels.lanes import LANES

SUM, MINIMUM, MAXIMUM, PRODUCT = range(4)

_TILE = 192  # Columns sorted at once. A power of two would crowd a few of the cache's sets.


@subkernel()
def _combine(operation: int, total: float, value: float, weight: float) -> float:
    if operation == SUM:
        return total + weight * (value if value > 0 else 0.0)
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
    if n_classes < LANES:  # Stay in one register.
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
def rescue_products(values: Floats, products: Floats) -> None:
    """Work out again, in logs and up to a factor, the rows whose products left a float's range."""
    n_rows, n_members, n_classes = values.shape
    for row in range(n_rows):
        total = 0.0
        for c in range(n_classes):
            total += products[row, c]
        if 1e-280 < total < 1e280:
            continue
        top = -1e300  # Finite, so that a veto on every class leaves zeros.
        for c in range(n_classes):
            logs = 0.0
            for member in range(n_members):
                value = np.float64(values[row, member, c])
                if value == 0:  # Hard labels veto most classes, and logarithms are slow.
                    logs = -np.inf
                    break
                logs += np.log(value) if value == value else 0.0
            products[row, c] = logs
            top = max(top, logs)
        for c in range(n_classes):
            products[row, c] = np.exp(products[row, c] - top) if products[row, c] > -np.inf else 0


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


@cache
def sorting_network(n: int) -> Ints:
    """Pairs of places which, put in order one after another, sort any n values.

    This is Batcher's merge exchange. Its steps ignore the data, so many columns sort at once.
    """
    pairs = []
    half = p = 2 ** (n - 1).bit_length() // 2
    while p > 0:
        q, r, distance = half, 0, p
        while distance > 0:
            pairs += [(i, i + distance) for i in range(n - distance) if i & p == r]
            distance, q, r = q - p, q // 2, p
        p //= 2
    return np.array(pairs, np.uint32).reshape(-1, 2)


@kernel()
def trimmed_means(values: Floats, trim: float, network: Ints, out: Floats) -> None:
    """Average each class's supports without the share `trim` at each end; 0.5 gives the median."""
    n_rows, n_members, n_classes = values.shape
    n_columns = n_rows * n_classes
    tile = np.empty((n_members, _TILE), values.dtype)
    last = values.dtype.type(np.inf)  # Where missing members sort.
    for start in range(0, n_columns, _TILE):
        width = min(_TILE, n_columns - start)
        row, c = start // n_classes, start % n_classes
        for column in range(width):
            for member in range(n_members):
                value = values[row, member, c]
                tile[member, column] = value if value < last else last
            row, c = (row, c + 1) if c + 1 < n_classes else (row + 1, 0)
        for step in range(len(network)):
            low, high = network[step, 0], network[step, 1]
            for column in range(width):
                a, b = tile[low, column], tile[high, column]
                tile[low, column] = a if a < b else b
                tile[high, column] = b if a < b else a
        means = out.reshape(-1)[start:]
        for column in range(width):
            count = n_members
            while count > 1 and tile[count - 1, column] == last:
                count -= 1
            cut = min(int(trim * count), (count - 1) // 2)
            total = 0.0
            for member in range(np.uint64(cut), np.uint64(count - cut)):
                total += tile[member, column]
            means[column] = total / (count - 2 * cut)
