"""Which way of combining the members is best, and does it really help?"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from classifuse.arrays import Floats, Ints
from classifuse.errors import listing
from classifuse.fusion import DEFAULT_FUSER, make_fuser
from classifuse.fusion.abstention import error_curve
from classifuse.fusion.base import Fuser
from classifuse.fusion.batch import cache_blocks, make_batch, member_votes
from classifuse.fusion.inputs import check_features
from classifuse.metrics import Predictions, score
from classifuse.metrics.diversity import pairwise_diversity
from classifuse.parallel import Progress
from classifuse.profiles import Profiles
from classifuse.resampling import CV, gather
from classifuse.stats.resamples import check_resamples
from classifuse.stats.selection import HalfScores
from classifuse.workflows.comparison import Comparison, Standing
from classifuse.workflows.contest import Contest, Run
from classifuse.workflows.entry import as_labelled, check_settings, shared_splits
from classifuse.workflows.evaluate import evaluate
from classifuse.workflows.member_checks import (
    duplicate_warnings,
    expected_errors,
    in_sample_warnings,
    member_answers,
)
from classifuse.workflows.methods import Methods
from classifuse.workflows.scoring import Answers, Scored, Scorer
from classifuse.workflows.verdict import judge, leader, select


def compare(
    profiles: ArrayLike | Profiles,
    y: ArrayLike | None = None,
    methods: Methods | None = None,
    *,
    metric: str | None = None,
    cv: CV | None = None,
    max_members: int | None = None,
    classes: ArrayLike | None = None,
    positive: Any = None,
    costs: Any = None,
    features: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    confidence: float = 0.95,
    n_resamples: int = 1000,
    random_state: int | None = 0,
    n_jobs: int | None = None,
    progress: Progress | None = None,
) -> Comparison:
    """Cross-validate fusers on the members' predictions, select one, and refit it on all rows.

    Args:
        profiles: Out-of-fold or held-out predictions, (samples, members, classes). `Profiles`
            also supply their own y, classes, folds, groups and weights.
        y: Each row's true class.
        methods: Names, "all", or fusers by name. By default `auto`, `greedy` and the paper's.
        metric: What ranks and selects: error by default, or cost if `costs` are given.
        cv: The folds, as `make_splits` takes them. By default the profiles' own, or else 5.
        max_members: Keep at most this many members. They are chosen within each fold.
        classes: The labels along a bare array's class axis. By default those of y, sorted.
        positive: The class that F1, AUC and average precision describe.
        costs: The cost of each (true, predicted) pair, as `evaluate` takes it.
        features: (samples, features), for the rule for k and for dynamic selection.
        sample_weight: How many rows each row counts for.
        groups: Rows of one group stay together in the folds and in the intervals.
        confidence: The level of the intervals.
        n_resamples: The number of random halves behind the intervals.
        random_state: Seeds the folds, the fusers and the halves.
        n_jobs: How many folds run at once; None is every core. joblib's backend runs them.
        progress: Called with the fits done and the fits in all.
    """
    check_resamples(n_resamples)
    pool, codes = as_labelled(profiles, y, classes, sample_weight, groups)
    votes = _votes(pool)
    table = None if features is None else check_features(features, len(pool))
    positive = pool.positive if positive is None else positive
    fusers, metric, focus, costs = check_settings(
        pool.classes, methods, metric, positive, costs, max_members
    )
    positive = None if focus is None else pool.classes[focus]
    splits, resampling = shared_splits(pool, cv, random_state)

    rows = gather([split.test for split in splits], splits).rows
    weights = None if pool.sample_weight is None else pool.sample_weight[rows]
    # A row that repeated folds test several times is still one piece of evidence.
    units = pool.groups[rows] if pool.groups is not None else rows if splits[-1].repeat else None
    truth = Predictions(
        truth=codes[rows],
        predicted=codes[rows],
        n_classes=len(pool.classes),
        weights=weights,
        positive=focus,
        costs=costs,
    )
    scorer = Scorer(metric, truth, units, confidence, n_resamples, random_state)

    # Ids are of no use to a fuser, and slicing them for every fold takes time.
    contest = Contest(replace(pool, ids=None), table, splits, max_members, random_state, n_jobs)
    scored, runs = _race(contest, fusers, scorer, progress)
    selection = select({name: it.scores for name, it in scored.items()}, confidence)
    run = runs[selection.name]
    if "mean" in scored and max_members is None and isinstance(methods, str | list | tuple | None):
        mean, mean_answers = scored["mean"], runs["mean"].answers
    else:
        ((_, plain),) = replace(contest, max_members=None).runs({"mean": make_fuser("mean")})
        mean, mean_answers = scorer(plain.answers), plain.answers
    members = _score_members(pool, rows, votes[rows], scorer, mean_answers)

    model = contest.refit(fusers[selection.name])
    predicted, probabilities = run.answers.predicted, np.asarray(run.answers.probabilities)
    model.error_curve_ = error_curve(
        probabilities[np.arange(len(rows)), predicted],
        predicted != truth.truth,
        weights,
        n_samples=None if scorer.design.groups is None else scorer.design.groups.count,
    )
    kept = tuple(model.members_ or pool.members)
    if not isinstance(profiles, Profiles) and len(kept) == len(pool.members):
        model.members_ = None  # The names were made up here, so later input goes by position.
    correct = votes[rows] == truth.truth[:, None]
    present = votes[rows] >= 0
    return Comparison(
        n=len(rows),
        classes=tuple(map(str, pool.classes)),
        positive=None if positive is None else str(positive),
        metric=metric,
        members=_ranked(members.standings, scorer),
        methods=_ranked({name: it.standing for name, it in scored.items()}, scorer),
        oracle_error=float(np.average(~correct.any(axis=1), weights=weights)),
        selected=selection.name,
        reason=selection.reason,
        verdict={
            "best_member": judge(selection, members.baselines, scorer),
            "mean": replace(judge(selection, {"mean": mean.scores}, scorer), baseline="mean"),
        },
        model=model,
        kept_members=kept,
        decision_rule=getattr(model, "decision_rule_", "Choose the class with the most support."),
        evaluation=evaluate(
            pool.classes[truth.truth],
            probabilities,
            pool.classes,
            positive,
            labels=pool.classes[predicted],
            sample_weight=weights,
            groups=units,
            costs=costs,
            ids=None if pool.ids is None else pool.ids[rows],
            confidence=confidence,
            n_resamples=n_resamples,
            random_state=random_state,
            n_jobs=n_jobs,
        ),
        contributions=dict(
            zip(kept, map(float, getattr(model, "contributions_", ())), strict=False)
        ),
        drop_losses=_drop_losses(contest, run, codes, scorer),
        diversity=pairwise_diversity(correct, None if present.all() else present),
        member_order=pool.members,
        error_curve=model.error_curve_,
        resampling=resampling,
        confidence=confidence,
        n_resamples=n_resamples,
        random_state=random_state,
        warnings=(
            *in_sample_warnings(pool.members, correct, present, members.expected_errors),
            *duplicate_warnings(pool),
        ),
        notes=(*pool.notes, *members.notes),
    )


class _Members(NamedTuple):
    standings: dict[str, Standing]
    baselines: dict[str, HalfScores]
    expected_errors: Floats
    notes: list[str]


def _votes(pool: Profiles) -> Ints:
    """Each member's own top class. This is also where bad supports are refused."""
    blocks = cache_blocks(pool.values)
    batches = (make_batch(pool.values[rows], None, rows.start)[0] for rows in blocks)
    return np.concatenate([member_votes(batch.values, settle_ties=False) for batch in batches])


def _race(
    contest: Contest, fusers: Mapping[str, Fuser], scorer: Scorer, progress: Progress | None
) -> tuple[dict[str, Scored], dict[str, Run]]:
    """Every method's scores, and the runs of just those that can still be needed."""
    scored: dict[str, Scored] = {}
    runs: dict[str, Run] = {}
    for name, run in contest.runs(fusers, progress):
        scored[name], runs[name] = scorer(run.answers), run
        needed = (DEFAULT_FUSER, "mean", leader({key: it.scores for key, it in scored.items()}))
        runs = {key: it for key, it in runs.items() if key in needed}
    return scored, runs


def _score_members(
    pool: Profiles, rows: Ints, votes: Ints, scorer: Scorer, mean: Answers
) -> _Members:
    found = _Members({}, {}, np.zeros(len(pool.members)), [])
    for i, name in enumerate(pool.members):
        answers, present = member_answers(pool, i, rows, votes[:, i]), votes[:, i] >= 0
        found.expected_errors[i] = expected_errors(answers, present)
        found.standings[name], found.baselines[name] = scorer(
            answers, None if present.all() else present
        )
        if not present.all():
            # A paired gain needs every row, and calling the gaps errors would flatter fusion.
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


def _drop_losses(
    contest: Contest, run: Run, codes: Ints, scorer: Scorer
) -> dict[str, dict[str, float]]:
    rows, answers = contest.without_each_member(run)
    weights = contest.profiles.sample_weight
    truth = replace(
        scorer.truth,
        truth=codes[rows],
        predicted=codes[rows],
        weights=None if weights is None else weights[rows],
    )

    def losses(given: Answers) -> Floats:
        predictions = replace(truth, **given._asdict())
        chosen = -scorer.sign * score(scorer.metric.name, predictions)
        return np.array([chosen, score("log_loss", predictions)])

    with_all = losses(next(answers))
    return {
        name: dict(zip(("score", "log_loss"), (losses(given) - with_all).tolist(), strict=True))
        for name, given in zip(contest.profiles.members, answers, strict=True)
    }


def _ranked(standings: Mapping[str, Standing], scorer: Scorer) -> dict[str, Standing]:
    def badness(name: str) -> float:
        return float(np.nan_to_num(-scorer.sign * standings[name].score, nan=np.inf))

    return {name: standings[name] for name in sorted(standings, key=badness)}
