"""Which way of combining the members is best, and does it really help?"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from classifuse.arrays import Floats, Ints
from classifuse.distinct import Slots
from classifuse.fusion import DEFAULT_FUSER, make_fuser
from classifuse.fusion.abstention import error_curve
from classifuse.fusion.base import Fuser
from classifuse.fusion.inputs import check_features
from classifuse.metrics import Predictions, score
from classifuse.parallel import Progress, map_threads, one_native_thread
from classifuse.profiles import Profiles
from classifuse.resampling import CV
from classifuse.stats.resamples import check_resamples
from classifuse.workflows.comparison import Comparison
from classifuse.workflows.contest import Contest
from classifuse.workflows.entry import (
    Settings,
    check_settings,
    require_two_classes,
    shared_splits,
    split_off_truth,
    why_no_ranking,
)
from classifuse.workflows.evaluate import evaluate
from classifuse.workflows.evaluation import Evaluation
from classifuse.workflows.member_scores import score_members
from classifuse.workflows.methods import Methods
from classifuse.workflows.scoring import Answers, Scored, Scorer
from classifuse.workflows.verdict import caveats, judge, leader, select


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
    pool, codes = split_off_truth(profiles, y, classes, sample_weight, groups)
    labels = Slots(pool.classes, codes)
    table = None if features is None else check_features(features, len(pool))
    positive = pool.positive if positive is None else positive
    settings = check_settings(pool.classes, methods, metric, positive, costs, max_members)
    splits, resampling = shared_splits(pool, labels, cv, random_state)
    no_ranking = why_no_ranking(splits, settings.metric)
    if any(fuser.learns for fuser in settings.fusers.values()):
        require_two_classes(splits, labels)

    # These columns are of no use to a fuser, and slicing them for every fold takes time.
    needed = replace(pool, ids=None, folds=None, repeats=None)
    contest = Contest(needed, codes, table, splits, max_members, random_state, n_jobs)
    truth = _truth(pool, codes, contest.rows, settings)
    scorer = Scorer(settings.metric, truth, contest.units, confidence, n_resamples, random_state)
    with one_native_thread():
        members = score_members(pool, contest.rows, scorer, n_jobs)
        scored, finalists = _score_methods(contest, settings.fusers, scorer, progress)
        selection = select({name: it.scores for name, it in scored.items()}, confidence)
        mean = None if max_members or isinstance(methods, Mapping) else scored.get("mean")
        mean = mean or _plain_mean(contest, scorer)

        folds = finalists[selection.name]
        model = contest.refit(settings.fusers[selection.name], features)
        answers = contest.answers(folds)
        drop_losses = _drop_losses(contest, folds, settings, scorer.sign)
    model.error_curve_ = _error_curve(answers, scorer)
    kept = tuple(model.members_ or pool.members)
    if not isinstance(profiles, Profiles) and len(kept) == len(pool.members):
        model.members_ = None  # The names were made up here, so later input goes by position.
    standings = scorer.ranked({name: it.standing for name, it in scored.items()})
    return Comparison(
        n=len(contest.rows),
        classes=tuple(map(str, pool.classes)),
        positive=None if settings.positive is None else str(pool.classes[settings.positive]),
        metric=settings.metric,
        members=members.standings,
        methods=standings,
        oracle_error=members.oracle_error,
        selected=selection.name,
        reason=selection.reason,
        verdict={
            "best_member": judge(selection, members.baselines, scorer),
            "mean": replace(judge(selection, {"mean": mean.scores}, scorer), baseline="mean"),
        },
        model=model,
        kept_members=kept,
        decision_rule=getattr(model, "decision_rule_", "Choose the class with the most support."),
        evaluation=_evaluation(pool, contest, answers, scorer, no_ranking),
        contributions=_contributions(model, kept),
        drop_losses=drop_losses,
        diversity=members.diversity,
        member_order=pool.members,
        error_curve=model.error_curve_,
        resampling=resampling,
        confidence=confidence,
        n_resamples=n_resamples,
        random_state=random_state,
        warnings=tuple(members.warnings),
        notes=(*pool.notes, *members.notes, *caveats(standings[selection.name], model, scorer)),
    )


def _truth(pool: Profiles, codes: Ints, rows: Ints, settings: Settings) -> Predictions:
    """All that a metric needs of these rows, but for the answers."""
    return Predictions(
        truth=codes[rows],
        predicted=codes[rows],
        n_classes=len(pool.classes),
        weights=None if pool.sample_weight is None else pool.sample_weight[rows],
        positive=settings.positive,
        costs=settings.costs,
    )


def _score_methods(
    contest: Contest, fusers: Mapping[str, Fuser], scorer: Scorer, progress: Progress | None
) -> tuple[dict[str, Scored], dict[str, list[Fuser]]]:
    """Every method's scores, and the fitted folds of the two that could be selected."""
    scored: dict[str, Scored] = {}
    finalists: dict[str, list[Fuser]] = {}
    for name, folds in contest.fit(fusers, progress):
        finalists[name], scored[name] = folds, scorer(contest.answers(folds))
        del folds  # Or a beaten method's would stay in memory while the next is fitted.
        best = leader({method: it.scores for method, it in scored.items()})
        for beaten in finalists.keys() - {best, DEFAULT_FUSER}:
            del finalists[beaten]
    return scored, finalists


def _plain_mean(contest: Contest, scorer: Scorer) -> Scored:
    """The mean of all the members, whichever of them the methods kept."""
    fitted = dict(replace(contest, max_members=None).fit({"mean": make_fuser("mean")}))
    return scorer(contest.answers(fitted["mean"]))


def _error_curve(answers: Answers, scorer: Scorer) -> Floats:
    predicted, probabilities = map(np.asarray, answers)
    return error_curve(
        probabilities[np.arange(len(predicted)), predicted],
        predicted != scorer.truth.truth,
        scorer.truth.weights,
        n_samples=None if scorer.design.groups is None else scorer.design.groups.count,
    )


def _evaluation(
    pool: Profiles, contest: Contest, answers: Answers, scorer: Scorer, no_ranking: str | None
) -> Evaluation:
    truth = scorer.truth
    return evaluate(
        Slots(pool.classes, truth.truth),
        np.asarray(answers.probabilities),
        pool.classes,
        None if truth.positive is None else pool.classes[truth.positive],
        labels=Slots(pool.classes, answers.predicted),
        sample_weight=truth.weights,
        groups=scorer.groups,
        costs=truth.costs,
        ids=None if pool.ids is None else pool.ids[contest.rows],
        no_ranking=no_ranking,
        confidence=scorer.confidence,
        n_resamples=scorer.design.n_resamples,
        random_state=contest.random_state,
        n_jobs=contest.n_jobs,
    )


def _contributions(model: Fuser, members: tuple[str, ...]) -> dict[str, float]:
    """`auto`'s shares, or the weights of a method that mixes its members."""
    shares = np.asarray(getattr(model, "contributions_", getattr(model, "weights_", None)))
    if shares.shape != (len(members),) or shares.min() < 0 or not shares.any():
        return {}
    return dict(zip(members, (shares / shares.sum()).tolist(), strict=True))


def _drop_losses(
    contest: Contest, fitted: list[Fuser], settings: Settings, sign: int
) -> dict[str, dict[str, float]]:
    rows, without = contest.withholding(fitted)
    truth = _truth(contest.profiles, contest.codes, rows, settings)
    members = contest.profiles.members

    def losses(withheld: int | None) -> Floats:
        predictions = replace(truth, **without(withheld)._asdict())
        chosen = -sign * score(settings.metric, predictions)
        return np.array([chosen, score("log_loss", predictions)])

    with_all, *others = map_threads(losses, [None, *range(len(members))], contest.n_jobs)
    return {
        name: dict(zip(("score", "log_loss"), (found - with_all).tolist(), strict=True))
        for name, found in zip(members, others, strict=True)
    }
