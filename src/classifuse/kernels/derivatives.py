"""The derivatives of a softmax's log loss, and the small inverse that a Newton step needs.

They avoid BLAS, whose threads take longer to wake than these sums take.
"""

import math

import numpy as np

from classifuse.arrays import Floats, Ints
from classifuse.kernels.compile import REORDER, kernel
from classifuse.kernels.lanes import LANES, load, spread, store

# Classes less probable than this add too little curvature to matter.
_NEGLIGIBLE = 1e-4
# This many contrasts are gathered, in the L1 cache, before their outer products are summed.
GATHERED = 64
# The curvature is summed in float32. This much more on its diagonal outweighs the rounding.
_ROUNDING = 1e-5


@kernel(fastmath=REORDER)
def add_slopes(
    terms: Floats,
    probabilities: Floats,
    codes: Ints,
    weights: Floats,
    by_term: Floats,
    by_class: Floats,
) -> float:
    """Add the slopes of the rows' log loss for each term and class bias. Returns the loss."""
    n_rows, n_classes, n_terms = terms.shape
    slopes = np.zeros(n_terms, np.float32)
    loss = 0.0
    for row in range(n_rows):
        truth = codes[row]
        loss -= weights[row] * math.log(probabilities[row, truth])
        for rival in range(n_classes - 1):
            c = np.uintp(rival + (rival >= truth))  # A branch to skip the truth is unpredictable.
            share = np.float32(probabilities[row, c] * weights[row])
            by_class[c] += share
            by_class[truth] -= share
            for term in range(n_terms):
                slopes[term] += share * (terms[row, c, term] - terms[row, truth, term])
    for term in range(n_terms):
        by_term[term] += slopes[term]
    return loss


@kernel()
def _add_outer_products(vectors: Floats, count: int, width: int, out: Floats) -> None:
    """Add to the upper triangle of `out`, eight rows at a time. Both arrays are padded."""
    for i in range(0, width, 8):
        for j in range(i - i % LANES, width, LANES):
            a = b = c = d = e = f = g = h = spread(0.0)
            for k in range(count):
                part = load(vectors, k, j)
                a = a + part * vectors[k, i]
                b = b + part * vectors[k, i + 1]
                c = c + part * vectors[k, i + 2]
                d = d + part * vectors[k, i + 3]
                e = e + part * vectors[k, i + 4]
                f = f + part * vectors[k, i + 5]
                g = g + part * vectors[k, i + 6]
                h = h + part * vectors[k, i + 7]
            sums = (a, b, c, d, e, f, g, h)
            for line in range(8):
                store(out, i + line, j, load(out, i + line, j) + sums[line])


@kernel(fastmath=REORDER)
def add_curvature(
    terms: Floats,
    probabilities: Floats,
    weights: Floats,
    contrasts: Floats,
    by_term: Floats,
    by_class: Floats,
) -> None:
    """Add each row's covariance, over its classes, of terms with terms and of classes with terms.

    Welford's update gives the first as outer products of contrasts, one fewer than there are
    classes, and never subtracts large sums. Only the upper triangle of `by_term` is right.
    """
    n_rows, n_classes, n_terms = terms.shape
    mean = np.empty(n_terms, np.float32)
    count = min(n_rows, 0)  # A literal zero would have the callee compiled twice.
    for row in range(n_rows):
        mass, n_likely = np.float32(0), 0
        for c in range(n_classes):
            n_likely += probabilities[row, c] >= _NEGLIGIBLE
        if n_likely < 2:
            continue
        for c in range(n_classes):
            if probabilities[row, c] < _NEGLIGIBLE:
                continue
            share = np.float32(probabilities[row, c])
            if mass == 0:
                for term in range(n_terms):
                    mean[term] = terms[row, c, term]
            else:
                pull = share / (mass + share)
                length = np.float32(math.sqrt(weights[row] * mass * pull))
                for term in range(n_terms):
                    gap = terms[row, c, term] - mean[term]
                    contrasts[count, term] = length * gap
                    mean[term] += pull * gap
                count += 1
                if count == GATHERED:
                    _add_outer_products(contrasts, count, n_terms, by_term)
                    count = 0
            mass += share
        for c in range(n_classes):
            if probabilities[row, c] >= _NEGLIGIBLE:
                share = np.float32(probabilities[row, c] * weights[row])
                for term in range(n_terms):
                    by_class[c, term] += share * (terms[row, c, term] - mean[term])
    _add_outer_products(contrasts, count, n_terms, by_term)


@kernel(fastmath={"contract"})
def posterior_covariance(hessian: Floats, precision: Floats) -> Floats:
    """The inverse of `hessian + diag(precision)`, by Gauss-Jordan elimination.

    The Hessian and the result are given as their diagonal blocks, (blocks, size, size).
    """
    n_blocks, size, _ = hessian.shape
    inverse, pivot_row = np.empty(hessian.shape), np.empty(size)
    for block in range(n_blocks):
        matrix, added = inverse[block], precision[block * size :]
        for i in range(size):
            for j in range(size):
                matrix[i, j] = hessian[block, i, j]
            matrix[i, i] += added[i] + _ROUNDING * matrix[i, i]
        for k in range(size):
            scale = 1 / max(matrix[k, k], added[k])  # Only rounding can make a pivot smaller.
            matrix[k, k] = 1
            for j in range(size):
                pivot_row[j] = matrix[k, j] * scale
            for i in range(size):
                factor = matrix[i, k]
                for j in range(size):
                    matrix[i, j] -= factor * pivot_row[j]
                matrix[i, k] = -factor * scale  # Stored earlier, it would stall the loop's loads.
            for j in range(size):
                matrix[k, j] = pivot_row[j]
    return inverse
