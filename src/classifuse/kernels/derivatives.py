"""The derivatives of a softmax's log loss, and the small inverse that a Newton step needs.

The loss sees only how each rival class's terms differ from the true class's. These margins are
kept as (rows × rivals, terms), padded to whole vectors: with two classes, half the size of the
terms. The loops avoid BLAS, whose threads take longer to wake than these sums take.
"""

import math

import numpy as np

from classifuse.arrays import Bools, Floats, Ints
from classifuse.kernels.compile import REORDER, kernel, subkernel
from classifuse.kernels.lanes import LANES, load, spread, store, total
from classifuse.kernels.pooling import TERMS, softmax, write_terms

# Classes less probable than this, in a row that counts once, add too little curvature to matter.
_NEGLIGIBLE = 1e-4
# Rows that each add little curvature are merged until they add this much, or this share of all.
_SLIGHT, _SLIGHT_SHARE = 0.1, 1 / 2000
_WHOLE_ROW = 2**32
# This many vectors are gathered, in the L1 cache, before they are summed.
GATHERED = 64
# The curvature is summed in float32. This much more on its diagonal outweighs the rounding.
_ROUNDING = 1e-5


@subkernel()
def _rival_class(rival: int, truth: int) -> np.uintp:
    """Counts through the classes but the true one. A branch to skip it would be unpredictable."""
    return np.uintp(rival + (rival >= truth))


@kernel()
def write_margins(terms: Floats, codes: Ints, out: Floats) -> None:
    """Write each rival class's terms less the true class's."""
    n_rows, n_classes, n_terms = terms.shape
    for row in range(n_rows):
        truth = np.uintp(codes[row])
        for rival in range(n_classes - 1):
            c, at = _rival_class(rival, codes[row]), np.uintp(row * (n_classes - 1) + rival)
            for term in range(n_terms):
                out[at, term] = terms[row, c, term] - terms[row, truth, term]


@subkernel()
def _write_scores(
    margins: Floats, coefficients: Floats, biases: Floats, codes: Ints, out: Floats
) -> None:
    """Write the classes' scores, up to a constant in each row."""
    n_rows, n_classes = out.shape
    for row in range(n_rows):
        truth = codes[row]
        out[row, truth] = biases[truth]
        for rival in range(n_classes - 1):
            c, at = _rival_class(rival, truth), row * (n_classes - 1) + rival
            sums = spread(0.0)
            for j in range(0, margins.shape[1], LANES):
                sums = sums + load(margins, at, j) * load(coefficients, 0, j)
            out[row, c] = total(sums) + biases[c]


@kernel()
def add_slopes(
    margins: Floats,
    codes: Ints,
    weights: Floats,
    coefficients: Floats,
    biases: Floats,
    probabilities: Floats,
    right: Floats,
    by_term: Floats,
    by_class: Floats,
) -> None:
    """Add the slopes of the rows' log loss for each coefficient and bias.

    `coefficients` and `by_term` are padded rows. `probabilities` gets those of all the classes,
    and `right` those of the true ones.
    """
    _write_scores(margins, coefficients, biases, codes, probabilities)
    softmax(probabilities)
    n_rows, n_classes = probabilities.shape
    shares = np.empty(len(margins), np.float32)
    for row in range(n_rows):
        truth, lost = codes[row], 0.0
        right[row] = probabilities[row, truth]
        for rival in range(n_classes - 1):
            c, at = _rival_class(rival, truth), np.uintp(row * (n_classes - 1) + rival)
            shares[at] = probabilities[row, c] * weights[row]
            by_class[c] += shares[at]
            lost += shares[at]
        by_class[truth] -= lost
    for start in range(0, len(margins), GATHERED):
        for j in range(0, margins.shape[1], LANES):
            even = odd = spread(0.0)  # They take turns, so that neither waits for its last sum.
            for i in range(start, min(start + GATHERED, len(margins))):
                even, odd = odd, even + load(margins, i, j) * shares[np.uintp(i)]
            store(by_term, 0, j, load(by_term, 0, j) + (even + odd))


@kernel()
def add_slopes_of_profiles(
    values: Floats,
    mixture: Floats,
    blind: Bools,
    codes: Ints,
    weights: Floats,
    coefficients: Floats,
    biases: Floats,
    right: Floats,
    by_term: Floats,
    by_class: Floats,
) -> None:
    """`add_slopes` for rows whose margins are not kept, but made a few at a time in the cache."""
    n_rows, n_members, n_classes = values.shape
    step = 1 + 2**14 // (n_classes * by_term.shape[1])
    terms = np.empty((step, n_classes, (n_members + 1) * TERMS), np.float32)
    margins = np.zeros((step * (n_classes - 1), by_term.shape[1]), np.float32)
    probabilities = np.empty((step, n_classes))
    for start in range(0, n_rows, step):
        count = min(step, n_rows - start)
        rows = slice(start, start + count)
        write_terms(values[rows], mixture, blind, terms)
        write_margins(terms[:count], codes[rows], margins)
        add_slopes(
            margins[: count * (n_classes - 1)],
            codes[rows],
            weights[rows],
            coefficients,
            biases,
            probabilities[:count],
            right[rows],
            by_term,
            by_class,
        )


@kernel(fastmath=REORDER)
def pick_doubtful(right: Floats, weights: Floats, rows: Ints, stand_for: Floats) -> int:
    """Write the rows that give the curvature, and their weights. Returns how many there are.

    A row's curvature is at most about its chance of error, which is slight in most rows of a good
    fit. Such rows are taken at even steps, and each stands for those left out.
    """
    errors = 0.0
    for row in range(len(right)):
        errors += (1 - right[row]) * weights[row]
    slight = max(min(_SLIGHT, _SLIGHT_SHARE * errors), _NEGLIGIBLE)
    due = _WHOLE_ROW // 2  # In whole numbers, so that no rounding can skip a place.
    for row in range(len(right)):
        chance = min((1 - right[row]) * weights[row] / slight, 1.0)
        place = np.uintp(due // _WHOLE_ROW)  # The next row takes it, unless this one fills it.
        rows[place], stand_for[place] = row, weights[row] / chance
        due += int(chance * _WHOLE_ROW)
    return due // _WHOLE_ROW


@subkernel()
def _add_outer_products(vectors: Floats, count: int, width: int, out: Floats) -> None:
    """Add to the upper triangle of `out`, eight rows at a time. Both arrays are padded."""
    for i in range(0, width, 8):
        for j in range(i - i % LANES, width, LANES):
            a = b = c = d = e = f = g = h = spread(0.0)
            first = np.uintp(i)
            for k in range(count):
                part, factors = load(vectors, k, j), vectors[k, first:]
                a = a + part * factors[0]
                b = b + part * factors[1]
                c = c + part * factors[2]
                d = d + part * factors[3]
                e = e + part * factors[4]
                f = f + part * factors[5]
                g = g + part * factors[6]
                h = h + part * factors[7]
            sums = (a, b, c, d, e, f, g, h)
            for line in range(8):
                store(out, i + line, j, load(out, i + line, j) + sums[line])


@kernel(fastmath=REORDER)
def add_curvature(
    margins: Floats,
    probabilities: Floats,
    codes: Ints,
    rows: Ints,
    weights: Floats,
    n_terms: int,
    scratch: Floats,
    by_term: Floats,
    by_class: Floats,
) -> None:
    """Add some rows' covariances, over their classes, of terms with terms and with classes.

    Welford's update gives the first as outer products of contrasts, one for each rival, and never
    subtracts large sums. Only the upper triangle of `by_term` is right. `scratch` has rows for the
    gathered contrasts, and one for the mean margin.
    """
    n_rivals, width = probabilities.shape[1] - 1, margins.shape[1]
    count, mean = min(width, 0), GATHERED  # A literal zero would have the callee compiled twice.
    for place in range(len(rows)):
        row, weight = rows[place], weights[place]
        truth = codes[row]
        mass, least = probabilities[row, truth], _NEGLIGIBLE / max(weight, 1.0)
        for j in range(0, width, LANES):
            store(scratch, mean, j, spread(0.0))
        for rival in range(n_rivals):
            share = probabilities[row, _rival_class(rival, truth)]
            if share < least:
                continue
            pull = share / (mass + share)
            length = math.sqrt(weight * mass * pull)
            mass += share
            for j in range(0, width, LANES):
                gap = load(margins, row * n_rivals + rival, j) - load(scratch, mean, j)
                store(scratch, count, j, gap * length)
                store(scratch, mean, j, load(scratch, mean, j) + gap * pull)
            count += 1
            if count == GATHERED:
                _add_outer_products(scratch, count, n_terms, by_term)
                count = 0
        for rival in range(n_rivals):
            c = _rival_class(rival, truth)
            if probabilities[row, c] < least:
                continue
            share = probabilities[row, c] * weight
            for j in range(0, width, LANES):
                gap = load(margins, row * n_rivals + rival, j) - load(scratch, mean, j)
                store(by_class, c, j, load(by_class, c, j) + gap * share)
        share = probabilities[row, truth] * weight
        for j in range(0, width, LANES):
            store(by_class, truth, j, load(by_class, truth, j) - load(scratch, mean, j) * share)
    _add_outer_products(scratch, count, n_terms, by_term)


@kernel(fastmath={"contract"})
def posterior_covariance(hessian: Floats, precision: Floats) -> Floats:
    """The inverse of `hessian + diag(precision)`, by sweeps of its lower triangle.

    The Hessian and the result are given as their diagonal blocks, (blocks, size, size).
    """
    n_blocks, size, _ = hessian.shape
    inverse, pivots = np.empty(hessian.shape), np.empty(size)
    for block in range(n_blocks):
        matrix, added = inverse[block], precision[block * size :]
        for i in range(size):
            for j in range(size):
                matrix[i, j] = -hessian[block, i, j]  # Sweeping inverts, and changes the sign.
            matrix[i, i] += _ROUNDING * matrix[i, i] - added[i]
        for k in range(size):
            scale = 1 / max(-matrix[k, k], added[k])  # Only rounding can make a pivot smaller.
            for j in range(size):
                pivots[j] = matrix[max(j, k), min(j, k)]
            for i in range(size):
                factor = pivots[i] * scale
                for j in range(i + 1):
                    matrix[i, j] += factor * pivots[j]
            for j in range(size):
                matrix[max(j, k), min(j, k)] = pivots[j] * scale
            matrix[k, k] = scale
        for i in range(size):
            for j in range(i):
                matrix[j, i] = matrix[i, j]
    return inverse
