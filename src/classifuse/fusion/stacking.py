"""Stacked generalisation (Wolpert, 1992): a classifier that learns from the members' supports."""

from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax
from sklearn.base import is_classifier
from sklearn.linear_model import LogisticRegression
from sklearn.utils.validation import has_fit_parameter

from classifuse.arrays import Floats, Ints
from classifuse.errors import ClassifuseError
from classifuse.fusion.base import Fuser
from classifuse.fusion.batch import Batch, Training, cache_blocks
from classifuse.fusion.rules import reduce_members
from classifuse.kernels.learned_rules import linear_scores
from classifuse.kernels.rules import SUM
from classifuse.labels import match_labels
from classifuse.parallel import one_native_thread
from classifuse.seeding import seeded_copy

_MOST_COEFFICIENTS = 1_000_000
_MOST_ITERATIONS = 1000


class Stacking(Fuser):
    """Fit a classifier on the flattened profiles. A missing member is given the others' mean.

    Args:
        estimator: Any scikit-learn classifier. The default is logistic regression, which is kept
            as plain arrays. Where that would have over a million coefficients, a class's score
            uses only the supports for that class, with one coefficient for each member.

    Attributes:
        estimator_: The fitted copy of `estimator`, or None for the default.
        coef_: The default's coefficients: (trained classes, members × classes), or (members,).
        intercept_: The default's bias for each trained class.
        trained_classes_: The indices of the classes that had training rows. Others get no support.
    """

    def __init__(
        self, *, estimator: Any = None, random_state: int | None = None, n_jobs: int | None = None
    ) -> None:
        super().__init__(random_state=random_state, n_jobs=n_jobs)
        self.estimator = estimator

    def _fit(self, training: Training) -> None:
        values = _fill_gaps(training.batch)
        self.trained_classes_, codes = np.unique(training.codes, return_inverse=True)
        self.estimator_ = None
        if self.estimator is not None:
            self._fit_estimator(values, training)
        elif values[0].size * len(self.trained_classes_) <= _MOST_COEFFICIENTS:
            self._fit_logistic(values, codes, training.weights)
        else:
            self._fit_shared(values, codes, training.weights)

    def _support(self, batch: Batch) -> Floats:
        values = _fill_gaps(batch)
        flat = values.reshape(len(values), -1)
        support = np.zeros((len(values), len(self.classes_)))
        if self.estimator_ is not None:
            support[:, self.trained_classes_] = self._ask_estimator(flat)
            return support
        if self.coef_.ndim == 2:
            scores: Floats = np.empty((len(flat), len(self.coef_)))
            linear_scores(flat, self.coef_, scores)
        else:
            scores = reduce_members(values, SUM, self.coef_)[:, self.trained_classes_]
        scores += self.intercept_
        support[:, self.trained_classes_] = np.exp(scores - scores.max(axis=1, keepdims=True))
        return support

    def _fit_logistic(self, values: Floats, codes: Ints, weights: Floats | None) -> None:
        model = LogisticRegression(max_iter=_MOST_ITERATIONS)
        flat = values.reshape(len(values), -1)
        # The penalty, and the solver, expect supports on the scale of probabilities.
        scale = max(1.0, float(flat.max()))
        with one_native_thread():  # NumPy's and SciPy's BLAS threads would fight for the cores.
            model.fit(flat if scale == 1 else flat / scale, codes, sample_weight=weights)
        coef, intercept = model.coef_.astype(np.float64) / scale, model.intercept_
        if len(coef) == 1:  # With two classes, the first one's score is left at zero.
            coef, intercept = np.pad(coef, [(1, 0), (0, 0)]), np.pad(intercept, (1, 0))
        self.coef_: Floats = np.ascontiguousarray(coef)
        self.intercept_: Floats = intercept.astype(np.float64)

    def _fit_shared(self, values: Floats, codes: Ints, weights: Floats | None) -> None:
        """The same loss and penalty, with each member's coefficient shared among the classes."""
        n_members = values.shape[1]
        weights = np.ones(len(values)) if weights is None else weights
        scale, total = max(1.0, float(values.max())), weights.sum()

        def loss_and_gradient(parameters: Floats) -> tuple[float, Floats]:
            coef, intercept = parameters[:n_members], parameters[n_members:]
            loss, gradient = coef @ coef / 2, np.pad(coef, (0, len(intercept)))
            for rows in cache_blocks(values):
                scores = reduce_members(values[rows], SUM, coef / scale)
                logs = log_softmax(scores[:, self.trained_classes_] + intercept, axis=1)
                truth = np.arange(len(logs)), codes[rows]
                loss -= weights[rows] @ logs[truth]
                excess = np.exp(logs)
                excess[truth] -= 1
                excess *= weights[rows, None]
                by_class = np.zeros((len(logs), values.shape[2], 1), values.dtype)
                by_class[:, self.trained_classes_, 0] = excess
                gradient[:n_members] += (values[rows] @ by_class).sum(axis=(0, 2)) / scale
                gradient[n_members:] += excess.sum(axis=0)
            return loss / total, gradient / total

        start = np.zeros(n_members + len(self.trained_classes_))
        options = {"maxiter": _MOST_ITERATIONS, "gtol": 1e-4}
        best = minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", options=options).x
        self.coef_, self.intercept_ = best[:n_members] / scale, best[n_members:]

    def _fit_estimator(self, values: Floats, training: Training) -> None:
        name = type(self.estimator).__name__
        is_estimator = hasattr(self.estimator, "__sklearn_tags__") and name != "type"
        if not (is_estimator and is_classifier(self.estimator)):
            raise ClassifuseError(
                f"estimator must be a scikit-learn classifier, not {self.estimator!r}."
            )
        model = seeded_copy(self.estimator, self.random_state)
        options = {}
        if training.weights is not None:
            step, final = model.steps[-1] if hasattr(model, "steps") else (None, model)
            if not has_fit_parameter(final, "sample_weight"):
                raise ClassifuseError(f"{name} cannot use sample weights. Choose one that can.")
            options[f"{step}__sample_weight" if step else "sample_weight"] = training.weights
        # The estimator sees the user's labels, which its own class_weight may name.
        model.fit(values.reshape(len(values), -1), self.classes_[training.codes], **options)
        self.trained_classes_ = match_labels(model.classes_, self.classes_)
        self.estimator_ = model

    def _ask_estimator(self, flat: Floats) -> Any:
        model: Any = self.estimator_
        if hasattr(model, "predict_proba"):
            return model.predict_proba(flat)
        # Margins are not probabilities, and need not even agree with the estimator's own choice.
        return model.predict(flat)[:, None] == model.classes_


def _fill_gaps(batch: Batch) -> Floats:
    values, present, _ = batch
    if present is None:
        return values
    means = reduce_members(values, SUM) / present.sum(axis=1, keepdims=True)
    return np.where(present[:, :, None], values, means[:, None].astype(values.dtype))
