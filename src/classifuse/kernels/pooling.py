"""Loops of the log-linear fusers: from a profile to its terms, and from terms to probabilities.

Each member's probability for a class gives three terms: two logarithms and the probability itself.
The members' mixture gives three more, as if it were one more member.
"""

import math

import numpy as np

from classifuse.arrays import Bools, Floats, Ints
from classifuse.kernels.compile import REORDER, kernel, subkernel

TERMS = 3
FINE, COARSE, PLAIN = range(TERMS)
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


@subkernel(fastmath={"reassoc"})
def _total(by_class: Floats) -> float:
    """The sum over the classes, in float64. Two classes need no loop."""
    total = np.float64(by_class[0]) + by_class[1]
    for c in range(np.uintp(2), np.uintp(len(by_class))):
        total += by_class[c]
    return float(total)


@kernel(fastmath=REORDER)
def survey(values: Floats, codes: Ints, right: Floats, totals: Floats) -> None:
    """Write each member's probability for the true class and its total support, (members, rows).

    Both are zero where the member is missing.
    """
    for row in range(len(values)):
        for member in range(values.shape[1]):
            total = _total(values[row, member])
            present = total > 0
            right[member, row] = values[row, member, np.uintp(codes[row])] / total if present else 0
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


@subkernel()
def _complete(values: Floats, scales: Floats, mixture: Floats, blind: Bools, out: Floats) -> None:
    """Write rows as probabilities, (rows, classes, members + 1), with their mixture last.

    `scales` make each member's supports sum to one, and are zero where it is missing. The mixture
    stands in for a missing member, and for the classes to which a member is blind.
    """
    n_rows, n_members, n_classes = values.shape
    for row in range(n_rows):
        n_missing, weight = 0, 0.0
        for member in range(n_members):
            n_missing += scales[row, member] == 0
        if n_missing:
            for member in range(n_members):
                weight += mixture[member] if scales[row, member] > 0 else 0
        for c in range(n_classes):
            mixed = 0.0
            for member in range(n_members):
                probability = values[row, member, c] * scales[row, member]
                out[row, c, member] = probability = probability if probability > 0 else 0
                mixed += mixture[member] * probability
            out[row, c, n_members] = mixed / weight if n_missing else mixed
        if n_missing == 0 and len(blind) == 0:
            continue
        for member in range(n_members):
            if scales[row, member] == 0:
                for c in range(n_classes):
                    out[row, c, member] = out[row, c, n_members]
            elif len(blind):
                seen = 0.0
                for c in range(n_classes):
                    seen += 0 if blind[member, c] else out[row, c, n_members]
                for c in range(n_classes):
                    filled = out[row, c, n_members] if blind[member, c] else 0
                    out[row, c, member] = out[row, c, member] * seen + filled


@subkernel()
def _expand(probabilities: Floats, terms: Floats) -> None:
    for i in range(len(probabilities)):
        p = probabilities[i]
        terms[TERMS * i + FINE] = fast_log(p + _single(LOW_FLOOR)) * _single(LOW_SCALE)
        terms[TERMS * i + COARSE] = fast_log(p * _single(1 / HIGH_FLOOR) + _single(1)) * _single(
            HIGH_SCALE
        )
        terms[TERMS * i + PLAIN] = p


@kernel()
def write_terms(values: Floats, mixture: Floats, blind: Bools, out: Floats) -> None:
    """Write the terms of each row and class, (rows, classes, (members + 1) × TERMS)."""
    n_rows, n_members, n_classes = values.shape
    scales = np.empty((n_rows, n_members))
    for row in range(n_rows):
        for member in range(n_members):
            scales[row, member] = _total(values[row, member])
    flat = scales.reshape(-1)
    for i in range(len(flat)):  # In a loop of their own, the divisions vectorise.
        flat[i] = 1 / max(flat[i], 1e-300) if flat[i] > 0 else 0
    completed = np.empty((n_rows, n_classes, n_members + 1), np.float32)
    _complete(values, scales, mixture, blind, completed)
    _expand(completed.reshape(-1), out.reshape(-1))


@subkernel(fastmath=False)
def _fast_exp(x: float) -> np.float32:
    """exp(x) to float32 precision, for x from -80 to 0: a power of two times a Taylor series."""
    whole = np.int32(x * (1 / math.log(2)) - 0.5)
    t = _single(x - whole * math.log(2))
    tail = _single(1 / 24) + t * (_single(1 / 120) + t * (_single(1 / 720) + t * _single(1 / 5040)))
    series = _single(1) + t * (_single(1) + t * (_single(1 / 2) + t * (_single(1 / 6) + t * tail)))
    return _single(series * np.int32((whole + 127) << 23).view(np.float32))


@kernel()
def softmax(scores: Floats) -> None:
    """Turn each row of scores into probabilities, in place."""
    n_rows, n_classes = scores.shape
    for row in range(n_rows):
        top = max(scores[row, 0], scores[row, 1])
        for c in range(np.uintp(2), np.uintp(n_classes)):
            top = scores[row, c] if scores[row, c] > top else top
        for c in range(n_classes):
            scores[row, c] -= top
    flat = scores.reshape(-1)  # One long loop vectorises, however few the classes.
    for i in range(len(flat)):
        flat[i] = _fast_exp(flat[i] if flat[i] > _LOWEST_SCORE else _LOWEST_SCORE)
    for row in range(n_rows):
        scale = 1 / _total(scores[row])
        for c in range(n_classes):
            scores[row, c] *= scale


@kernel(fastmath=REORDER)
def write_scores(terms: Floats, coefficients: Floats, biases: Floats, out: Floats) -> None:
    """Write each class's weighted sum of terms. Unlike BLAS, it treats every row alike."""
    _, n_classes, n_terms = terms.shape
    for row in range(len(out)):
        for c in range(n_classes):
            score = _single(0)
            for term in range(n_terms):
                score += terms[row, c, term] * coefficients[term]
            out[row, c] = score + biases[c]


@kernel()
def pool(
    values: Floats,
    mixture: Floats,
    blind: Bools,
    coefficients: Floats,
    biases: Floats,
    own: Floats,
    cross: Floats,
    reliance: Floats,
) -> Floats:
    """The pooled probabilities of checked rows.

    `own` and `cross` are the corrections for each class. Either may have no columns. Scores
    move back toward the mixture's as the `reliance` on the members present falls below one.
    """
    n_rows, n_members, n_classes = values.shape
    out = np.empty((n_rows, n_classes))
    step = min(n_rows, 1 + 4096 // (n_classes * len(coefficients)))  # The terms stay in L1.
    terms = np.empty((step, n_classes, len(coefficients)), np.float32)
    for start in range(0, n_rows, step):
        block, scores = values[start : start + step], out[start : start + step]
        write_terms(block, mixture, blind, terms)
        write_scores(terms, coefficients, biases, scores)
        for row in range(len(block)):
            trust = 0.0
            for member in range(n_members):
                trust += 0 if np.isnan(block[row, member, 0]) else reliance[member]
            for c in range(n_classes):
                extra = _single(0)
                for member in range(own.shape[1]):
                    extra += own[c, member] * terms[row, c, member * TERMS + COARSE]
                for other in range(cross.shape[1]):
                    extra += cross[c, other] * terms[row, other, n_members * TERMS + COARSE]
                scores[row, c] += extra
            if trust < 1:
                _temper(scores, terms, row, trust)
    softmax(out)
    return out


@subkernel()
def _temper(scores: Floats, terms: Floats, row: int, trust: float) -> None:
    """Move a row's scores toward the log of its mixture, which is first made no surer than they.

    A mixture of hard labels is certain. Missing members are no reason to believe it.
    """
    mixed, classes = terms.shape[2] - TERMS + FINE, range(scores.shape[1])
    low, high, mixed_low, mixed_high = np.inf, -np.inf, np.inf, -np.inf
    for c in classes:
        low, high = min(low, scores[row, c]), max(high, scores[row, c])
        mixed_low = min(mixed_low, terms[row, c, mixed])
        mixed_high = max(mixed_high, terms[row, c, mixed])
    scale = 1 / LOW_SCALE
    if (mixed_high - mixed_low) * scale > high - low:
        scale = (high - low) / (mixed_high - mixed_low)
    for c in classes:
        scores[row, c] = trust * scores[row, c] + (1 - trust) * scale * terms[row, c, mixed]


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
