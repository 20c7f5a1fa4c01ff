"""What the members' own predictions show: their answers, and signs of leaks or copies."""

from itertools import combinations

import numpy as np

from classifuse.arrays import Bools, Floats, Ints
from classifuse.errors import listing
from classifuse.metrics.scores import infer_kind, to_probabilities
from classifuse.profiles import Profiles
from classifuse.workflows.scoring import Answers

_SURPRISING_ERRORS = 10  # So many expected errors do not go missing by chance.
_SURPRISING_FACTOR = 5
_ROWS_TOO_MANY_TO_ACE = 200
_SAME = 1e-6


def member_answers(profiles: Profiles, member: int, rows: Ints | slice, votes: Ints) -> Answers:
    """One member's classes and probabilities. Those of rows where it is missing mean nothing."""
    predicted = np.maximum(votes, 0).astype(np.intp)
    if profiles.kinds and profiles.kinds[member] == "labels":
        return Answers(predicted, None)
    supports = np.fmax(profiles.values[rows, member], 0)
    supports[votes < 0] = 1 / supports.shape[1]
    return Answers(predicted, to_probabilities(supports, infer_kind(supports)))


def expected_errors(answers: Answers, present: Bools) -> float:
    """How many errors a member expects of itself."""
    if answers.probabilities is None:
        return 0.0
    confidence = answers.probabilities[np.arange(len(present)), answers.predicted]
    return float((1 - confidence)[present].sum())


def in_sample_warnings(
    members: tuple[str, ...], correct: Bools, present: Bools, expected: Floats
) -> list[str]:
    """Name members that err far less than the other members, or their own doubts, suggest."""
    n_rows = present.sum(axis=0)
    errors = n_rows - correct.sum(axis=0)
    rates = errors / np.maximum(n_rows, 1)

    def is_suspect(i: int) -> bool:
        others = np.delete(rates, i)
        if not errors[i]:
            usual = n_rows[i] * np.median(others) if len(others) else 0
            return bool(
                max(usual, expected[i]) >= _SURPRISING_ERRORS or n_rows[i] >= _ROWS_TOO_MANY_TO_ACE
            )
        usual = n_rows[i] * np.quantile(others, 0.75) if len(others) else np.inf
        return bool(min(usual, expected[i]) >= _SURPRISING_ERRORS + _SURPRISING_FACTOR * errors[i])

    suspects = [name for i, name in enumerate(members) if is_suspect(i)]
    if not suspects:
        return []
    return [
        f"The predictions of {listing(suspects)} look in-sample: they are almost never wrong. If "
        "they were made on training rows, fusion will trust them too much and every figure here "
        "is too good. Use out-of-fold or held-out predictions."
    ]


def duplicate_warnings(profiles: Profiles) -> list[str]:
    """Name members whose supports are the same on every row."""
    values = profiles.values
    sample = np.nan_to_num(values[:: max(1, len(values) // 64)], nan=-1)
    fingerprints = np.einsum(
        "rmc,rc->m", sample, np.random.default_rng(0).random(sample[:, 0].shape)
    )
    copies: dict[int, list[int]] = {}
    taken: set[int] = set()
    for a, b in combinations(range(values.shape[1]), 2):
        alike = abs(fingerprints[a] - fingerprints[b]) <= _SAME * sample[:, 0].size
        if not alike or {a, b} & taken:
            continue
        if np.allclose(values[:, a], values[:, b], rtol=0, atol=_SAME, equal_nan=True):
            copies.setdefault(a, [a]).append(b)
            taken.add(b)
    return [
        f"The members {listing(profiles.members[i] for i in same)} are duplicates: they give the "
        "same predictions, so the fixed rules count that opinion more than once."
        for same in copies.values()
    ]
