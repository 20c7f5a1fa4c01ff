"""What the members' own predictions show: their scores, and signs of leaks or copies."""

from collections.abc import Callable
from functools import cache
from itertools import combinations
from typing import NamedTuple

import numpy as np

from classifuse.arrays import Bools, Floats, Ints
from classifuse.errors import listing
from classifuse.fusion.batch import cache_blocks, make_batch, member_votes
from classifuse.metrics.scores import infer_kind, to_probabilities
from classifuse.profiles import Profiles
from classifuse.stats.selection import HalfScores
from classifuse.workflows.comparison import Standing
from classifuse.workflows.scoring import Answers, Scorer

_SURPRISING_ERRORS = 10  # So many expected errors do not go missing by chance.
_SURPRISING_FACTOR = 5
_ROWS_TOO_MANY_TO_ACE = 200
_SAME = 1e-6


class MemberScores(NamedTuple):
    """The members' figures, and their scores as baselines for a gain."""

    standings: dict[str, Standing]
    baselines: dict[str, HalfScores]
    expected_errors: Floats
    notes: list[str]


def own_votes(pool: Profiles) -> Ints:
    """Each member's own top class. This is also where bad supports are refused."""
    blocks = cache_blocks(pool.values)
    batches = (make_batch(pool.values[rows], None, rows.start)[0] for rows in blocks)
    return np.concatenate([member_votes(batch.values, settle_ties=False) for batch in batches])


def score_members(
    pool: Profiles, rows: Ints, votes: Ints, scorer: Scorer, mean_answers: Callable[[], Answers]
) -> MemberScores:
    """Score each member on these rows, whose votes are given."""
    mean_answers = cache(mean_answers)
    found = MemberScores({}, {}, np.zeros(len(pool.members)), [])
    for i, name in enumerate(pool.members):
        answers, present = _member_answers(pool, i, rows, votes[:, i]), votes[:, i] >= 0
        found.expected_errors[i] = _expected_errors(answers, present)
        found.standings[name], found.baselines[name] = scorer(
            answers, None if present.all() else present
        )
        if not present.all():
            # A paired gain needs every row, and calling the gaps errors would flatter fusion.
            mean = mean_answers()
            answers.predicted[~present] = mean.predicted[~present]
            if answers.probabilities is not None and mean.probabilities is not None:
                answers.probabilities[~present] = mean.probabilities[~present]
            found.baselines[name] = scorer(answers).scores
    if gappy := [name for name, it in found.standings.items() if it.n_missing]:
        found.notes.append(
            f"The figures of {listing(gappy)} describe the rows that each has. As a baseline for "
            "the gain, a member takes the mean's answer where it has none."
        )
    return found


def _member_answers(profiles: Profiles, member: int, rows: Ints | slice, votes: Ints) -> Answers:
    """One member's classes and probabilities. Those of rows where it is missing mean nothing."""
    predicted = np.maximum(votes, 0).astype(np.intp)
    if profiles.kinds and profiles.kinds[member] == "labels":
        return Answers(predicted, None)
    supports = np.fmax(profiles.values[rows, member], 0)
    supports[votes < 0] = 1 / supports.shape[1]
    return Answers(predicted, to_probabilities(supports, infer_kind(supports)))


def _expected_errors(answers: Answers, present: Bools) -> float:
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
