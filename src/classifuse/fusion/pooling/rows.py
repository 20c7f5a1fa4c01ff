"""What the training rows are worth, and a small weighted sample that stands for them all."""

from typing import NamedTuple

import numpy as np

from classifuse.arrays import Array, Bools, Floats, Ints
from classifuse.fusion.batch import BLOCK_CELLS, Training, cache_blocks
from classifuse.kernels import pooling
from classifuse.parallel import row_blocks

_MIXTURE_ROUNDS = 50
# Keeps a row on which every member rules out the truth from dividing by zero.
_LEAST_SUPPORT = 1e-4
# The float32 rounding of a heavier row's curvature would outweigh the prior.
_HEAVIEST_ROW = 1e4


class Rows(NamedTuple):
    """Profiles with their classes and float32 weights."""

    values: Floats
    codes: Ints
    weights: Floats

    def take(self, rows: slice | Ints) -> "Rows":
        return Rows(self.values[rows], self.codes[rows], self.weights[rows])


class Sample(NamedTuple):
    """Rows few enough for many Newton steps.

    Attributes:
        right: Each member's probability for their true classes, (members, rows).
        whole: All the training rows, or None if the sample holds them all.
        worth: The share of the whole's information that it holds. Its weights are scaled by this.
    """

    rows: Rows
    right: Floats
    whole: Rows | None
    worth: float


def draw_sample(training: Training, size: int) -> Sample:
    """At most about `size` rows that stand for the training rows, whatever their order."""
    values, codes = training.batch.values, training.codes.astype(np.intp, copy=False)
    right = _true_class_probabilities(values, codes)
    weights = _independent_weights(training, right)
    picked, stand_for = _distinct_rows(values, codes, right, weights)
    whole, worth = None, 1.0
    if len(picked) > size:
        whole = Rows(values, codes, weights.astype(np.float32))
        difficulty = np.maximum(1 - right.mean(axis=0)[picked], _LEAST_SUPPORT)
        taken, stand_for, worth = _thin_out(stand_for, difficulty, size)
        picked = picked[taken]
    rows = Rows(values.take(picked, axis=0), codes[picked], (stand_for * worth).astype(np.float32))
    return Sample(rows, right.take(picked, axis=1), whole, worth)


def survey(values: Floats, codes: Ints) -> tuple[Floats, Floats]:
    """Each member's probability for the true class, and its total support; 0 where missing.

    Both are (members, rows).
    """
    right, totals = np.empty((2, values.shape[1], len(values)), np.float32)
    pooling.survey(values, codes, right, totals)
    return right, totals


def _true_class_probabilities(values: Floats, codes: Ints) -> Floats:
    """(members, rows), in which a missing member does as well as the others' mean."""
    right, totals = survey(values, codes)
    if not totals.all():
        present = totals > 0
        means = right.sum(axis=0) / np.maximum(present.sum(axis=0), 1)
        np.copyto(right, means, where=~present, casting="same_kind")
    right += _LEAST_SUPPORT
    return right


def find_blind_spots(values: Floats) -> Bools:
    """The classes that each member never supports, (members, classes); empty if there are none."""
    blind = np.ones(values.shape[1:], dtype=bool)
    for rows in [slice(16), *cache_blocks(values)]:
        blind &= ~(values[rows] > 0).any(axis=0)
        if not blind.any():
            return blind[:0]
    return blind


def _independent_weights(training: Training, right: Floats) -> Floats:
    """Row weights that sum to the number of independent rows that the data are worth."""
    weights = np.ones(len(training.codes))
    if training.weights is not None:
        # Even the lightest row was seen only once, whatever the unit of the weights.
        weights = training.weights / max(1.0, training.weights.min())
        weights /= max(1.0, weights.max() / _HEAVIEST_ROW)
    if training.groups is not None:
        weights = weights / _design_effect(right, weights, training.groups)
    return weights


def _design_effect(right: Floats, weights: Floats, groups: Array) -> float:
    """How many rows are worth one: the variance of the members' credit by group over that by row.

    It is 3 where each row comes three times, and about 1 where a group's rows are unrelated.
    """
    index = np.unique(groups, return_inverse=True)[1]
    mean = right.mean(axis=0)
    by_group = by_row = 0.0
    for member in right:
        credit = member / mean + mean  # The second part is all that a lone member has.
        credit = weights * (credit - np.average(credit, weights=weights))
        by_group += np.square(np.bincount(index, credit)).sum()
        by_row += np.square(credit).sum()
    return max(1.0, by_group / by_row) if by_row > 0 else 1.0


def _distinct_rows(
    values: Floats, codes: Ints, right: Floats, weights: Floats
) -> tuple[Ints, Floats]:
    """One of each set of equal rows, with the set's weight, in an order fixed by content."""
    key = np.zeros(len(codes))
    for factor, member in zip(_unrelated_factors(len(right)), right, strict=True):
        key += factor * member
    order = np.argsort(key)
    same = np.diff(key[order]) == 0
    if not same.any():
        return order, weights[order]
    # The first key ignores what the classes are called. Only ties need the whole profile.
    in_tie = np.append(same, False) | np.append(False, same)
    tied, rest = order[in_tie], np.zeros(len(codes))
    factors = _unrelated_factors(values[0].size).reshape(values[0].shape)
    for block in row_blocks(len(tied), 1 + BLOCK_CELLS // factors.size):
        profiles = np.fmax(values.take(tied[block], axis=0), 0).astype(np.float32, copy=False)
        rest[tied[block]] = np.einsum("nlc,lc->n", profiles, factors)
    order[in_tie] = tied[np.lexsort((rest[tied], codes[tied], key[tied]))]
    same &= (np.diff(rest[order]) == 0) & (np.diff(codes[order]) == 0)
    starts = np.flatnonzero(np.append(True, ~same))
    return order[starts], np.add.reduceat(weights[order], starts)


def _unrelated_factors(count: int) -> Floats:
    """Positive numbers of which no two different sets have the same sum."""
    return 2 + np.cos(np.arange(1, count + 1))


def _thin_out(weights: Floats, difficulty: Floats, size: int) -> tuple[Bools, Floats, float]:
    """Take about `size` rows at even steps, the hard ones more often.

    Returns which they are, weights that make up for the rest, and the share of information kept.
    """
    information = weights * difficulty
    chance = 2 * information / information.sum() + weights / weights.sum()
    chance = np.minimum(chance * (size / 3), 1)
    taken = np.diff(np.floor(chance.cumsum() + 0.5), prepend=0) > 0
    worth = information.sum() / (information / chance).sum()
    return taken, weights[taken] / chance[taken], float(worth)


def fit_mixture(sample: Sample) -> Floats:
    """The positive member weights, summing to one, under which their mean is most likely."""
    mixture = np.full(len(sample.right), 1 / len(sample.right))
    pooling.fit_mixture(sample.right, sample.rows.weights, mixture, _MIXTURE_ROUNDS)
    return mixture
