"""Which way of combining the members is best, and does it really help?"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from classifuse.arrays import Floats, Ints
from classifuse.fusion import make_fuser
from classifuse.fusion.abstention import error_curve
from classifuse.fusion.base import Fuser
from classifuse.fusion.inputs import check_features
from classifuse.metrics import Predictions, score
from classifuse.metrics.diversity import pairwise_diversity
from classifuse.parallel import Progress, one_native_thread
from classifuse.profiles import Profiles
from classifuse.resampling import CV, gather
from classifuse.stats.resamples import check_resamples
from classifuse.workflows.comparison import Comparison, Standing
from classifuse.workflows.contest import Contest
from classifuse.workflows.entry import as_labelled, check_settings, shared_splits, why_no_ranking
from classifuse.workflows.evaluate import evaluate
from classifuse.workflows.member_checks import (
    duplicate_warnings,
    in_sample_warnings,
    own_votes,
    score_members,
)
from classifuse.workflows.methods import Methods
from classifuse.workflows.scoring import Answers, Scorer
from classifuse.workflows.verdict import judge, select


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
    votes = own_votes(pool)
    table = None if features is None else check_features(features, len(pool))
    positive = pool.positive if positive is None else positive
    fusers, metric, focus, costs = check_settings(
        pool.classes, methods, metric, positive, costs, max_members
    )
    positive = None if focus is None else pool.classes[focus]
    splits, resampling = shared_splits(pool, cv, random_state)
    no_ranking = why_no_ranking(splits, metric)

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
    with one_native_thread():
        fitted = contest.fit(fusers, progress)
        scored = {name: scorer(contest.answers(folds)) for name, folds in fitted.items()}
        selection = select({name: it.scores for name, it in scored.items()}, confidence)
        if "mean" in fusers and max_members is None and not isinstance(methods, Mapping):
            plain = fitted["mean"]
            mean = scored["mean"]
        else:
            plain = replace(contest, max_members=None).fit({"mean": make_fuser("mean")})["mean"]
            mean = scorer(contest.answers(plain))
        members = score_members(pool, rows, votes[rows], scorer, lambda: contest.answers(plain))

        model = contest.refit(fusers[selection.name])
        predicted, probabilities = map(np.asarray, contest.answers(fitted[selection.name]))
        drop_losses = _drop_losses(contest, fitted[selection.name], codes, scorer)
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
            no_ranking=no_ranking,
            confidence=confidence,
            n_resamples=n_resamples,
            random_state=random_state,
            n_jobs=n_jobs,
        ),
        contributions=_contributions(model, kept),
        drop_losses=drop_losses,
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


def _contributions(model: Fuser, members: tuple[str, ...]) -> dict[str, float]:
    """`auto`'s shares, or the weights of a method that mixes its members."""
    shares = np.asarray(getattr(model, "contributions_", getattr(model, "weights_", None)))
    if shares.shape != (len(members),) or shares.min() < 0 or not shares.any():
        return {}
    return dict(zip(members, (shares / shares.sum()).tolist(), strict=True))


def _drop_losses(
    contest: Contest, fitted: list[Fuser], codes: Ints, scorer: Scorer
) -> dict[str, dict[str, float]]:
    rows, answers = contest.without_each_member(fitted)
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
