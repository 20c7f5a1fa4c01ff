"""The members on their own: their figures, and their scores as baselines for a gain."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from classifuse.arrays import Floats, Ints
from classifuse.errors import listing
from classifuse.fusion.oracle import own_votes
from classifuse.metrics import Predictions
from classifuse.metrics.diversity import pairwise_diversity
from classifuse.metrics.scores import infer_kind, to_probabilities
from classifuse.parallel import map_threads
from classifuse.profiles import Profiles
from classifuse.stats.selection import HalfScores
from classifuse.workflows.comparison import Standing
from classifuse.workflows.member_checks import duplicate_warnings, in_sample_warnings
from classifuse.workflows.scoring import Answers, Scored, Scorer


class MemberScores(NamedTuple):
    """What the members' own predictions show. `standings` has the best first."""

    standings: dict[str, Standing]
    baselines: dict[str, HalfScores]
    oracle_error: float
    diversity: dict[str, Floats]
    warnings: list[str]
    notes: list[str]


def score_members(pool: Profiles, rows: Ints, scorer: Scorer, n_jobs: int | None) -> MemberScores:
    """Score each member on these rows."""
    votes = own_votes(pool.values).take(rows, axis=0)
    present, correct = votes >= 0, votes == scorer.truth.truth[:, None]

    def answers_of(name: str) -> Answers:
        position = pool.members.index(name)
        return _member_answers(pool, position, rows, votes[:, position])

    def assess(name: str) -> tuple[Scored, float]:
        answers = answers_of(name)
        has = answers.predicted >= 0
        return scorer(answers, None if has.all() else has), _expected_errors(answers)

    scored, expected_errors = zip(*map_threads(assess, pool.members, n_jobs), strict=True)
    by_name = dict(zip(pool.members, scored, strict=True))
    standings = scorer.ranked({name: it.standing for name, it in by_name.items()})
    baselines = {name: it.scores for name, it in by_name.items()}

    notes = []
    if gappy := [name for name, it in standings.items() if it.n_missing]:
        # A paired gain needs every row, and calling the gaps errors would flatter fusion.
        stand_in = _filled(map(answers_of, standings), scorer.truth)
        most_rows = present.sum(axis=0).max()
        for name in gappy:
            if 2 * (len(rows) - standings[name].n_missing) < most_rows:
                del baselines[name]  # Its score would mostly be the stand-in's.
            else:
                baselines[name] = scorer(_patched(answers_of(name), stand_in)).scores
        notes.append(
            f"The figures of {listing(gappy)} describe the rows that each has. As a baseline for "
            "the gain, a member takes the best other member's answer where it has none."
        )
    return MemberScores(
        standings,
        baselines,
        oracle_error=float(np.average(~correct.any(axis=1), weights=scorer.truth.weights)),
        diversity=pairwise_diversity(correct, None if present.all() else present),
        warnings=[
            *in_sample_warnings(pool.members, correct, present, np.array(expected_errors)),
            *duplicate_warnings(pool),
        ],
        notes=notes,
    )


def _member_answers(pool: Profiles, member: int, rows: Ints, votes: Ints) -> Answers:
    predicted = votes.astype(np.intp)
    if pool.kinds and pool.kinds[member] == "labels":
        return Answers(predicted, None)
    supports = np.fmax(pool.values[rows, member], 0)
    supports[votes < 0] = 1 / supports.shape[1]
    return Answers(predicted, to_probabilities(supports, infer_kind(supports)))


def _expected_errors(answers: Answers) -> float:
    """How many errors a member expects of itself."""
    if answers.probabilities is None:
        return 0.0
    sureness = np.take_along_axis(answers.probabilities, answers.predicted[:, None], axis=1)[:, 0]
    return float((1 - sureness)[answers.predicted >= 0].sum())


def _filled(best_first: Iterable[Answers], truth: Predictions) -> Answers:
    """On each row, the answer of the best member that has one; or else the class shares."""
    n_rows = len(truth.truth)
    shares = np.bincount(truth.truth, truth.weights, truth.n_classes)
    predicted = np.full(n_rows, -1)
    probabilities = np.tile(shares / shares.sum(), (n_rows, 1))
    for answers in best_first:
        taken = (predicted < 0) & (answers.predicted >= 0)
        predicted[taken] = answers.predicted[taken]
        if answers.probabilities is not None:
            probabilities[taken] = answers.probabilities[taken]
    predicted[predicted < 0] = shares.argmax()
    return Answers(predicted, probabilities)


def _patched(answers: Answers, stand_in: Answers) -> Answers:
    gaps = answers.predicted < 0
    for own, other in zip(answers, stand_in, strict=True):
        if own is not None and other is not None:
            own[gaps] = other[gaps]
    return answers
