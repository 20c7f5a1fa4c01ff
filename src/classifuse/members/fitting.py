"""Training one scikit-learn classifier on some rows, and reading its supports by class name."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import RegressorMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import StackingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing  # Documented as public, despite its name.
from sklearn.utils.validation import has_fit_parameter

from classifuse.arrays import Array, Floats, Ints
from classifuse.errors import ClassifuseError, listing
from classifuse.labels import match_labels
from classifuse.members.checks import total_weight
from classifuse.metrics.scores import to_probabilities
from classifuse.profiles import ScoreKind
from classifuse.resampling import Resampling, make_splits
from classifuse.seeding import seeded_copy

# These need every row to be tested, which time order cannot offer.
_NEED_PARTITIONS = (CalibratedClassifierCV, StackingClassifier)


@dataclass(frozen=True, eq=False)
class Rows:
    """Labelled rows. X is anything that scikit-learn can index: an array, a frame, a matrix."""

    X: Any
    y: Array
    weights: Floats | None = None
    groups: Array | None = None
    time_ordered: bool = False

    def __getitem__(self, rows: Ints) -> Self:
        weights, groups = (
            None if column is None else column[rows] for column in (self.weights, self.groups)
        )
        return type(self)(take_rows(self.X, rows), self.y[rows], weights, groups, self.time_ordered)


class _WrongTypeError(ClassifuseError, TypeError):
    """scikit-learn's contract wants a TypeError for cells that are not numbers."""


def as_table(X: Any) -> Any:
    """Leave frames as they are, so that members can pick columns by name."""
    if sparse.issparse(X):
        return X.tocsr()
    if hasattr(X, "columns"):
        return X
    table = np.asarray(X)
    if table.ndim == 0:
        raise ClassifuseError(f"X must have a row for each sample, but is {X!r}.")
    return table


def take_rows(X: Any, rows: Ints) -> Any:
    return _safe_indexing(X, rows)


def take_columns(X: Any, columns: Any) -> Any:
    return X if columns is None else _safe_indexing(X, columns, axis=1)


def last_step(estimator: Any) -> Any:
    """The classifier itself, inside any pipelines."""
    while isinstance(estimator, Pipeline):
        estimator = estimator.steps[-1][1]
    return estimator


def require_classifier(estimator: Any, name: str) -> None:
    """Refuse a class in place of an instance, a regressor, and anything that cannot predict."""
    usable = not isinstance(estimator, type) and hasattr(estimator, "get_params")
    if (
        not usable
        or not hasattr(estimator, "predict")
        or isinstance(last_step(estimator), RegressorMixin)
    ):
        raise ClassifuseError(
            f"{name} must be an instance of a scikit-learn classifier, not {estimator!r}."
        )


@contextmanager
def blaming(name: str, work: str) -> Iterator[None]:
    """Name the model in any error that it raises."""
    try:
        yield
    except Exception as error:
        kind = _WrongTypeError if isinstance(error, TypeError) else ClassifuseError
        raise kind(f"{name} failed in {work}. {type(error).__name__}: {error}") from error


def fit_copy(estimator: Any, rows: Rows, random_state: int | None = None) -> Any:
    """Train a copy on the user's own labels, honouring weights, groups and time order."""
    model = seeded_copy(estimator, random_state)
    classifier = last_step(model)
    if isinstance(model, FrozenEstimator):
        return model
    if rows.weights is not None:
        takes_weights = has_fit_parameter(classifier, "sample_weight")
        rows = rows[np.flatnonzero(rows.weights) if takes_weights else _repeats(rows.weights)]
    if (rows.y == rows.y[0]).all():  # A fold can lose a rare class, and most models then refuse.
        return DummyClassifier().fit(rows.X, rows.y)

    _guard_inner_folds(classifier, rows, random_state)
    step, prefix = model, ""
    while isinstance(step, Pipeline):
        name, step = step.steps[-1]
        prefix += f"{name}__"
    options = {
        prefix + name: column
        for name, column in (("sample_weight", rows.weights), ("groups", rows.groups))
        if column is not None and has_fit_parameter(classifier, name)
    }
    model.fit(rows.X, rows.y, **options)
    return model


def _repeats(weights: Floats) -> Ints:
    """Row numbers, each repeated in proportion to its weight, for models that take no weights."""
    running = np.rint(np.cumsum(weights) * (total_weight(weights) / weights.sum()))
    return np.repeat(np.arange(len(weights)), np.diff(running, prepend=0).astype(int))


def _guard_inner_folds(classifier: Any, rows: Rows, random_state: int | None) -> None:
    """Make a model that cross-validates inside, such as a search, keep groups and time too."""
    folds = classifier.get_params(deep=False).get("cv", "absent")
    if not (folds is None or isinstance(folds, int)):
        return
    in_time = rows.time_ordered and not isinstance(classifier, _NEED_PARTITIONS)
    if in_time or rows.groups is not None:
        plan = Resampling("time-ordered" if in_time else "stratified", folds or 5)
        splits = make_splits(plan, rows.y, groups=rows.groups, random_state=random_state or 0)
        classifier.set_params(cv=[tuple(split) for split in splits])


def score_kind(estimator: Any) -> ScoreKind:
    """The best that the estimator offers."""
    if hasattr(estimator, "predict_proba"):
        return "probabilities"
    by_pairs = getattr(last_step(estimator), "decision_function_shape", None) == "ovo"
    return "logits" if hasattr(estimator, "decision_function") and not by_pairs else "labels"


def supports(model: Any, X: Any, classes: Array) -> Floats:
    """(rows, classes) from a fitted model. A class that it never saw gets 0."""
    kind = score_kind(model)
    if kind == "labels":
        said, codes = np.unique(np.ravel(model.predict(X)), return_inverse=True)
        return in_class_order(np.eye(len(said))[codes], said, classes)
    if kind == "probabilities":
        return in_class_order(np.asarray(model.predict_proba(X)), model.classes_, classes)
    return to_probabilities(logits(model, X, classes), "logits")


def logits(model: Any, X: Any, classes: Array) -> Floats:
    """The same on the log scale, where a model's margins keep their full precision."""
    if score_kind(model) != "logits":
        with np.errstate(divide="ignore"):
            return np.log(supports(model, X, classes))
    margins = np.asarray(model.decision_function(X), dtype=np.float64)
    if margins.ndim == 1:
        margins = np.column_stack([np.zeros_like(margins), margins])
    return in_class_order(margins, model.classes_, classes, unseen=-np.inf)


def in_class_order(values: Floats, known: Array, classes: Array, unseen: float = 0) -> Floats:
    """Move the last axis from the model's own classes to `classes`."""
    if np.array_equal(known, classes):
        return values
    positions = match_labels(known, classes)
    if (positions < 0).any():
        raise ClassifuseError(f"It knows {listing(known)}, but the classes are {listing(classes)}.")
    placed = np.full((*values.shape[:-1], len(classes)), unseen, values.dtype)
    placed[..., positions] = values
    return placed
