"""Any scikit-learn classifier on a table: out-of-fold predictions and their evaluation."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from classifuse.arrays import Array, Floats, Ints
from classifuse.labels import match_labels
from classifuse.members.fitting import (
    Rows,
    blaming,
    fit_copy,
    last_step,
    logits,
    require_classifier,
    score_kind,
    supports,
    take_rows,
)
from classifuse.members.training import as_rows
from classifuse.metrics import Predictions, score
from classifuse.metrics.inputs import find_positive
from classifuse.metrics.scores import log_odds, to_probabilities
from classifuse.parallel import Progress, one_native_thread
from classifuse.resampling import CV, Split, is_time_ordered, make_splits, out_of_fold
from classifuse.workflows.evaluate import evaluate
from classifuse.workflows.evaluation import Evaluation

_FOLD_METRICS = ("accuracy", "error", "auc", "log_loss")
_TOLERATED_BIAS = 0.02  # Of AUC.
_POOLING_BIAS = (
    "a class that is common in a fold is rare in its training rows, so scores from these folds "
    "cannot be ranked together (that may cost {:.2f} of AUC); use a few stratified folds"
)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class CrossValidation(Evaluation):
    """The evaluation of all out-of-fold predictions together, and those predictions.

    The arrays have an entry for each time that a row was tested, by repeat and then by row. After
    one round of k folds they line up with X.

    Attributes:
        rows: The row's number in X.
        predicted: Its predicted class.
        probabilities: Its probability for each of `classes`; the softmax of the margins where
            the estimator has only those, and None where it has only labels.
        folds, repeats: Where it was tested, counting from 0.
        per_fold: Accuracy, error, AUC and log loss in each split; NaN where undefined.
    """

    rows: Ints
    predicted: Array
    probabilities: Floats | None
    folds: Ints
    repeats: Ints
    per_fold: Mapping[str, Floats]

    def _figures(self) -> dict[str, Any]:
        return {**super()._figures(), "per_fold": self.per_fold}


def cross_validate(
    estimator: Any,
    X: Any,
    y: ArrayLike,
    cv: CV = 5,
    *,
    groups: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    positive: Any = None,
    random_state: int | None = 0,
    n_jobs: int | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> CrossValidation:
    """Train a fresh copy of `estimator` for each split, and evaluate what the copies predict.

    Args:
        estimator: A scikit-learn classifier or pipeline.
        X: The features, in any form that the estimator takes.
        y: Each row's class.
        cv: The folds, as `make_splits` takes them.
        groups: Each row's group. Outer folds, inner folds and intervals all keep groups whole.
        sample_weight: Each row's weight, in training and in the figures.
        positive: The positive class.
        random_state: Seeds the folds, the intervals, and the estimator if it has no seed.
        n_jobs: How many folds run at once; None is every core.
        progress: Called with the splits done and the splits in all.
        options: Passed on to `evaluate`, such as `costs` or `confidence`.
    """
    require_classifier(estimator, "estimator")
    rows, classes = as_rows(X, y, sample_weight, groups)
    positive_index = find_positive(classes, positive)
    splits = make_splits(cv, rows.y, groups=rows.groups, random_state=random_state)
    rows = replace(rows, time_ordered=is_time_ordered(splits))
    with one_native_thread():
        work = partial(_fit_and_predict, estimator, rows, classes, random_state)
        found = out_of_fold(work, splits, n_jobs=n_jobs, progress=progress)

    kind, predicted = score_kind(estimator), found.values[:, -1].astype(np.intp)
    scores = None if kind == "labels" else np.ascontiguousarray(found.values[:, :-1])
    weights = None if rows.weights is None else rows.weights[found.rows]
    codes = np.searchsorted(classes, rows.y)
    pooled = Predictions(
        codes[found.rows], predicted, len(classes), scores, weights, positive_index
    )
    if scores is not None and kind == "logits":
        pooled = replace(
            pooled, probabilities=to_probabilities(scores, kind), scores=log_odds(scores)
        )
    # Each tested row's place in `splits`.
    tested_in = np.unique(found.repeats * len(splits) + found.folds, return_inverse=True)[1]
    shares = np.array([_class_shares(codes, rows.weights, split, len(classes)) for split in splits])
    # A row that is tested again is not new evidence, so the intervals resample its tests together.
    units = found.rows if found.repeats.any() else None
    evaluation = evaluate(
        rows.y[found.rows],
        classes[predicted] if scores is None else scores,
        classes,
        positive,
        labels=None if scores is None else classes[predicted],
        kind="logits" if kind == "logits" else None,
        ids=np.asarray(options.pop("ids", np.arange(len(codes))))[found.rows],
        sample_weight=weights,
        groups=units if rows.groups is None else rows.groups[found.rows],
        no_ranking=_pooling_bias(pooled, shares, tested_in),
        random_state=random_state,
        n_jobs=n_jobs,
        **options,
    )
    return CrossValidation(
        **{field.name: getattr(evaluation, field.name) for field in fields(evaluation)},
        rows=found.rows,
        predicted=classes[predicted],
        probabilities=pooled.probabilities,
        folds=found.folds,
        repeats=found.repeats,
        per_fold=_per_fold(pooled, tested_in),
    )


def _fit_and_predict(
    estimator: Any, rows: Rows, classes: Array, random_state: int | None, split: Split
) -> Floats:
    """Each test row's scores and, last, the index of the class that the estimator predicts."""
    name = type(last_step(estimator)).__name__
    with blaming(name, f"fold {split.fold + 1}"), one_native_thread():
        model = fit_copy(estimator, rows[split.train], random_state)
        X = take_rows(rows.X, split.test)
        values = (logits if score_kind(estimator) == "logits" else supports)(model, X, classes)
        said, codes = np.unique(np.ravel(model.predict(X)), return_inverse=True)
    return np.column_stack([values, match_labels(said, classes)[codes]])


def _class_shares(codes: Ints, weights: Floats | None, split: Split, n_classes: int) -> Floats:
    train = split.train
    counts = np.bincount(codes[train], None if weights is None else weights[train], n_classes)
    shares: Floats = counts / counts.sum()
    return shares


def _pooling_bias(pooled: Predictions, shares: Floats, tested_in: Ints) -> str | None:
    """Why scores cannot be pooled over these folds, if they cannot.

    Under leave-one-out, a model that only knows the class shares ranks every row wrongly. So we
    see how much AUC would rise if every fold had been trained on the same shares.
    """
    if pooled.probabilities is None:
        return None
    shift = np.divide(shares.mean(axis=0), shares, out=np.ones_like(shares), where=shares > 0)
    levelled = to_probabilities(pooled.probabilities * shift[tested_in], "supports")
    # Rounding restores the ties that the division disturbed.
    before, after = (
        score("auc", replace(pooled, probabilities=values.round(12), scores=None))
        for values in (pooled.probabilities, levelled)
    )
    return _POOLING_BIAS.format(after - before) if after - before > _TOLERATED_BIAS else None


def _per_fold(pooled: Predictions, tested_in: Ints) -> dict[str, Floats]:
    names = _FOLD_METRICS if pooled.probabilities is not None else _FOLD_METRICS[:2]
    parts = np.split(np.argsort(tested_in), np.cumsum(np.bincount(tested_in))[:-1])
    folds = [pooled[part] for part in parts]
    return {name: np.array([score(name, fold) for fold in folds]) for name in names}
