"""What the training rows are worth, and a small weighted sample that stands for them all."""

from typing import NamedTuple

import numpy as np

from classifuse.arrays import Array, Bools, Floats, Ints
from classifuse.fusion.batch import Training, cache_blocks
from classifuse.kernels import pooling

_MIXTURE_ROUNDS = 50
# Keeps a row on which every member rules out the truth from dividing by zero.
_LEAST_SUPPORT = 1e-4


class Rows(NamedTuple):
    """Profiles with their classes and float32 weights."""

    values: Floats
    codes: Ints
    weights: Floats


def survey(values: Floats, codes: Ints) -> tuple[Floats, Floats]:
    """Each member's probability for the true class, and its total support; 0 where missing.

    Both are (members, rows).
    """
    right, totals = np.empty((2, values.shape[1], len(values)), np.float32)
    pooling.survey(values, codes, right, totals)
    return right, totals


def true_class_probabilities(values: Floats, codes: Ints) -> Floats:
    """(members, rows), in which a missing member does as well as the others' mean."""
    right, totals = survey(values, codes)
    if not totals.all():
        present = totals > 0
        means = right.sum(axis=0) / np.maximum(present.sum(axis=0), 1)
        np.copyto(right, means, where=~present, casting="same_kind")
    right += _LEAST_SUPPORT
    return right


def find_blind_spots(values: Floats) -> Bools:
    """The classes that each member never supports, (members, classes); no rows if there are none."""
    blind = np.ones(values.shape[1:], dtype=bool)
    for rows in [slice(16), *cache_blocks(values)]:
        blind &= ~(values[rows] > 0).any(axis=0)
        if not blind.any():
            return blind[:0]
    return blind


def independent_weights(training: Training, right: Floats) -> Floats:
    """Row weights that sum to the number of independent rows that the data are worth."""
    weights = np.ones(len(training.codes))
    if training.weights is not None:
        # Even the lightest row was seen only once, whatever the unit of the weights.
        weights = training.weights / max(1.0, training.weights.min())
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


def sample_rows(right: Floats, weights: Floats, size: int) -> tuple[Ints, Floats]:
    """About `size` rows, the hard ones more often, with weights that make up for the rest.

    Rows are sorted by content and taken at even steps, so that their order does not matter.
    """
    difficulty = 1 + _LEAST_SUPPORT - right.mean(axis=0, dtype=np.float64)
    key = sum(np.sqrt(2.0 + member) * column for member, column in enumerate(right))
    order = np.argsort(key + 1e-9 * weights)
    if len(order) <= size:
        return order, weights[order]
    chance = (weights * (difficulty + difficulty.mean() / 2 + _LEAST_SUPPORT))[order]
    chance = np.minimum(chance * (size / chance.sum()), 1)
    taken = np.diff(np.floor(chance.cumsum() + 0.5), prepend=0) > 0
    return order[taken], weights[order[taken]] / chance[taken]


def fit_mixture(right: Floats, weights: Floats) -> Floats:
    """The positive member weights, summing to one, under which their mean is most likely."""
    mixture = np.full(len(right), 1 / len(right))
    pooling.fit_mixture(right, weights, mixture, _MIXTURE_ROUNDS)
    return mixture
