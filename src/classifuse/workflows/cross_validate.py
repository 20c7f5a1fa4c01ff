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
    one_native_thread,
    score_kind,
    supports,
    take_rows,
)
from classifuse.members.training import as_rows
from classifuse.metrics import Predictions, score
from classifuse.metrics.inputs import find_positive
from classifuse.parallel import Progress
from classifuse.resampling import CV, OutOfFold, Split, is_time_ordered, make_splits, out_of_fold
from classifuse.workflows.evaluate import evaluate
from classifuse.workflows.evaluation import Evaluation

_FOLD_METRICS = ("accuracy", "error", "auc", "log_loss")
# Pooled AUC is withheld once the folds alone would cost a model with no skill this much of it.
_TOLERATED_BIAS = 0.02
_POOLING_BIAS = (
    "the folds hold unlike shares of the classes, so scores from different folds cannot be ranked "
    "together: a model with no skill would get an AUC of {:.2f}. Use stratified folds"
)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class CrossValidation(Evaluation):
    """The evaluation of all out-of-fold predictions together, and those predictions.

    The arrays have an entry for each time that a row was tested, by repeat and then by row. After
    one round of k folds they line up with X.

    Attributes:
        rows: The row's number in X.
        predicted: Its predicted class.
        probabilities: Its probability for each of `classes`; None if the estimator gives none.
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
    rows, classes = as_rows(X, y, sample_weight, groups)
    positive_index = find_positive(classes, positive)
    splits = make_splits(cv, rows.y, groups=rows.groups, random_state=random_state)
    rows = replace(rows, time_ordered=is_time_ordered(splits))
    with one_native_thread():
        work = partial(_fit_and_predict, estimator, rows, classes, random_state)
        found = out_of_fold(work, splits, n_jobs=n_jobs, progress=progress)

    truth, predicted = np.searchsorted(classes, rows.y), found.values[:, -1].astype(np.intp)
    scores = None if score_kind(estimator) == "labels" else found.values[:, :-1]
    weights = None if rows.weights is None else rows.weights[found.rows]
    pooled = Predictions(
        truth[found.rows], predicted, len(classes), scores, weights, positive_index
    )
    # A row that is tested again is not new evidence, so the intervals resample its tests together.
    units = found.rows if found.repeats.any() else None
    evaluation = evaluate(
        rows.y[found.rows],
        classes[predicted] if scores is None else scores,
        classes,
        positive,
        labels=None if scores is None else classes[predicted],
        sample_weight=weights,
        groups=units if rows.groups is None else rows.groups[found.rows],
        no_ranking=None if scores is None else _pooling_bias(truth, len(classes), splits),
        random_state=random_state,
        n_jobs=n_jobs,
        **options,
    )
    return CrossValidation(
        **{field.name: getattr(evaluation, field.name) for field in fields(evaluation)},
        rows=found.rows,
        predicted=classes[predicted],
        probabilities=scores,
        folds=found.folds,
        repeats=found.repeats,
        per_fold=_per_fold(pooled, found),
    )


def _fit_and_predict(
    estimator: Any, rows: Rows, classes: Array, random_state: int | None, split: Split
) -> Floats:
    """Each test row's supports and, last, the index of the class that the estimator predicts."""
    name = type(last_step(estimator)).__name__
    with blaming(name, f"fold {split.fold + 1}"), one_native_thread():
        model = fit_copy(estimator, rows[split.train], random_state)
        X = take_rows(rows.X, split.test)
        values = supports(model, X, classes)
        said, codes = np.unique(np.ravel(model.predict(X)), return_inverse=True)
    return np.column_stack([values, match_labels(said, classes)[codes]])


def _pooling_bias(truth: Ints, n_classes: int, splits: list[Split]) -> str | None:
    """Why scores cannot be pooled over these folds, if they cannot.

    A class that is common in a test fold is rare in its training rows. The probe is a model that
    only knows the class shares of its training rows, whose AUC should be one half.
    """
    shares = [np.bincount(truth[s.train], minlength=n_classes) / len(s.train) for s in splits]
    counts = [np.bincount(truth[split.test], minlength=n_classes) for split in splits]
    weights = np.ravel(counts).astype(np.float64)
    codes = np.tile(np.arange(n_classes), len(splits))
    tested = weights > 0
    probe = np.array(shares)[np.flatnonzero(tested) // n_classes]
    auc = score("auc", Predictions(codes[tested], codes[tested], n_classes, probe, weights[tested]))
    return _POOLING_BIAS.format(auc) if abs(auc - 0.5) > _TOLERATED_BIAS else None


def _per_fold(pooled: Predictions, found: OutOfFold) -> dict[str, Floats]:
    split_numbers = found.repeats * (found.folds.max() + 1) + found.folds
    order = np.argsort(split_numbers, kind="stable")
    names = _FOLD_METRICS if pooled.probabilities is not None else _FOLD_METRICS[:2]
    figures = []
    for part in np.split(order, np.flatnonzero(np.diff(split_numbers[order])) + 1):
        scores, weights = (
            None if column is None else column[part]
            for column in (pooled.probabilities, pooled.weights)
        )
        truth, predicted = pooled.truth[part], pooled.predicted[part]
        fold = Predictions(truth, predicted, pooled.n_classes, scores, weights, pooled.positive)
        figures.append([score(name, fold) for name in names])
    return dict(zip(names, np.array(figures).T, strict=True))
