"""Loops of the log-linear fusers: from a profile to its terms, and from terms to probabilities.

Each member's probability for a class gives three terms: two logarithms and the probability itself.
The members' mixture gives three more, as if it were one more member.
"""

import math

import numpy as np

from classifuse.arrays import Bools, Floats, Ints
from classifuse.kernels.compile import REORDER, kernel

TERMS = 3
# The low floor heeds a member that rules a class out. The high one ignores its small
# probabilities, which trees and neighbours round to zero. Each term spans a range of SPAN.
LOW_FLOOR, HIGH_FLOOR = 1e-6, 1e-2
SPAN = 2.0
LOW_SCALE = SPAN / math.log1p(1 / LOW_FLOOR)
HIGH_SCALE = SPAN / math.log1p(1 / HIGH_FLOOR)
# Keeps a probability above zero, so that no log loss is infinite.
_LOWEST_SCORE = -80.0
# Keeps a tiny float64 total above zero in float32.
_LEAST_TOTAL = 1e-30

_single = np.float32
_ROOT_HALF_BITS = int(_single(math.sqrt(0.5)).view(np.int32))


# Without fastmath, vector and scalar code agree, so a row's place in its block changes nothing.
@kernel(fastmath=False)
def fast_log(x: np.float32) -> np.float32:
    """The logarithm of a positive float32. Unlike the C library's, it vectorises."""
    bits = _single(x).view(np.int32)
    exponent = np.int32(bits - _ROOT_HALF_BITS) >> 23
    mantissa = np.int32(bits - (exponent << 23)).view(np.float32)
    t = (mantissa - _single(1)) / (mantissa + _single(1))
    t2 = t * t
    series = _single(2) + t2 * (_single(2 / 3) + t2 * (_single(2 / 5) + t2 * _single(2 / 7)))
    return _single(t * series + _single(np.int32(exponent)) * _single(math.log(2)))


@kernel(fastmath=REORDER)
def survey(values: Floats, codes: Ints, right: Floats, totals: Floats) -> None:
    """Write each member's probability for the true class and its total support, (members, rows).

    Both are zero where the member is missing.
    """
    n_rows, n_members, n_classes = values.shape
    for row in range(n_rows):
        for member in range(n_members):
            total = values.dtype.type(0)
            for c in range(n_classes):
                total += values[row, member, c]
            present = total > 0
            right[member, row] = values[row, member, codes[row]] / total if present else 0
            totals[member, row] = max(total, _LEAST_TOTAL) if present else 0


@kernel(fastmath=REORDER)
def fit_mixture(right: Floats, weights: Floats, mixture: Floats, rounds: int) -> None:
    """Improve a mixture's weights by EM, with one imagined row in favour of each member."""
    n_members, n_rows = right.shape
    ratios = np.empty(n_rows, np.float32)
    for _ in range(rounds):
        ratios[:] = 0
        for member in range(n_members):
            share = _single(mixture[member])
            for row in range(n_rows):
                ratios[row] += share * right[member, row]
        for row in range(n_rows):
            ratios[row] = weights[row] / ratios[row]
        total = 0.0
        for member in range(n_members):
            credit = _single(0)
            for row in range(n_rows):
                credit += ratios[row] * right[member, row]
            mixture[member] = mixture[member] * credit + 1
            total += mixture[member]
        for member in range(n_members):
            mixture[member] /= total


@kernel()
def _complete(profile: Floats, mixture: Floats, blind: Bools, out: Floats) -> None:
    """Write one row as probabilities, (classes, members + 1), with their mixture last.

    The mixture stands in for a missing member, and for the classes to which a member is blind.
    """
    n_members, n_classes = profile.shape
    n_present, weight = 0, 0.0
    for member in range(n_members):
        total = 0.0
        for c in range(n_classes):
            total += profile[member, c]
        if total > 0:
            n_present += 1
            weight += mixture[member]
            for c in range(n_classes):
                out[c, member] = profile[member, c] * (1 / max(total, 1e-300))
        else:
            for c in range(n_classes):
                out[c, member] = -1
    for c in range(n_classes):
        mixed = 0.0
        for member in range(n_members):
            mixed += mixture[member] * max(out[c, member], _single(0))
        out[c, n_members] = mixed / weight
    if n_present == n_members and len(blind) == 0:
        return
    for member in range(n_members):
        if out[0, member] < 0:
            for c in range(n_classes):
                out[c, member] = out[c, n_members]
        elif len(blind):
            unseen = 0.0
            for c in range(n_classes):
                unseen += blind[member, c] * out[c, n_members]
            for c in range(n_classes):
                out[c, member] *= max(1 - unseen, 0.0)
                out[c, member] += blind[member, c] * out[c, n_members]


@kernel()
def _expand(probabilities: Floats, terms: Floats) -> None:
    for i in range(len(probabilities)):
        p = probabilities[i]
        terms[TERMS * i] = fast_log(p + _single(LOW_FLOOR)) * _single(LOW_SCALE)
        terms[TERMS * i + 1] = fast_log(p + _single(HIGH_FLOOR)) * _single(HIGH_SCALE)
        terms[TERMS * i + 2] = p


@kernel()
def write_terms(values: Floats, mixture: Floats, blind: Bools, out: Floats) -> None:
    """Write the terms of each row and class, (rows, classes, (members + 1) × TERMS)."""
    n_rows, n_members, n_classes = values.shape
    completed = np.empty((n_rows, n_classes, n_members + 1), np.float32)
    for row in range(n_rows):
        _complete(values[row], mixture, blind, completed[row])
    _expand(completed.reshape(-1), out.reshape(-1))


@kernel()
def softmax(scores: Floats) -> None:
    """Turn each row of scores into probabilities, in place."""
    for row in range(len(scores)):
        top, total = -np.inf, 0.0
        for c in range(scores.shape[1]):
            top = max(top, scores[row, c])
        for c in range(scores.shape[1]):
            scores[row, c] = math.exp(_single(max(scores[row, c] - top, _LOWEST_SCORE)))
            total += scores[row, c]
        for c in range(scores.shape[1]):
            scores[row, c] /= total


@kernel(fastmath=REORDER)
def write_scores(terms: Floats, coefficients: Floats, biases: Floats, out: Floats) -> None:
    """Write each class's weighted sum of terms. Unlike BLAS, it treats every row alike."""
    n_rows, n_classes, n_terms = terms.shape
    for row in range(n_rows):
        for c in range(n_classes):
            score = _single(0)
            for term in range(n_terms):
                score += terms[row, c, term] * coefficients[term]
            out[row, c] = score + biases[c]


@kernel()
def pool(
    values: Floats, mixture: Floats, blind: Bools, coefficients: Floats, biases: Floats, out: Floats
) -> None:
    """Write the pooled probabilities of checked rows."""
    n_rows, _, n_classes = values.shape
    step = min(n_rows, 1 + 4096 // (n_classes * len(coefficients)))  # The terms stay in L1.
    terms = np.empty((step, n_classes, len(coefficients)), np.float32)
    for start in range(0, n_rows, step):
        block = values[start : start + step]
        write_terms(block, mixture, blind, terms[: len(block)])
        write_scores(terms[: len(block)], coefficients, biases, out[start : start + step])
    softmax(out)


@kernel(fastmath=REORDER)
def losses_if_added(
    right: Floats, totals: Floats, chosen: Floats, weights: Floats, floor: float, out: Floats
) -> None:
    """Write the log loss that a sum of members would have with each member added to it.

    `right` and `totals` are the members' supports for the true class and for all classes,
    (members, rows). `chosen` holds those two for the sum so far.
    """
    lowest = _single(floor)
    for member in range(len(right)):
        loss = 0.0
        for row in range(right.shape[1]):
            support = chosen[0, row] + right[member, row]
            probability = support / (chosen[1, row] + totals[member, row])
            loss -= weights[row] * fast_log(probability if probability > lowest else lowest)
        out[member] = loss
