"""A support vector machine that gives probabilities without inner cross-validation."""

from itertools import combinations
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.svm import SVC

from classifuse.arrays import Array, Floats

# A row on the margin gets odds of e³, or 95%. A trained fuser then corrects the scale.
_SLOPE = 3.0
_LARGEST_LOG_ODDS = 30.0


class CoupledSVM(ClassifierMixin, BaseEstimator):
    """An RBF machine whose margins for each pair of classes are read as log odds.

    A class's support is 1 / (1 + the sum of the odds against it), after Price et al. (1995).
    """

    def __init__(self, C: float = 10.0) -> None:
        self.C = C

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        self.machine_ = SVC(C=self.C, decision_function_shape="ovo").fit(X, y, sample_weight)
        self.classes_ = self.machine_.classes_
        return self

    def predict_proba(self, X: ArrayLike) -> Floats:
        margins = self.machine_.decision_function(X)
        if margins.ndim == 1:  # With two classes, scikit-learn's sign favours the second.
            margins = -margins[:, None]
        odds = np.exp(np.clip(_SLOPE * margins, -_LARGEST_LOG_ODDS, _LARGEST_LOG_ODDS))
        against = np.ones((len(odds), len(self.classes_)))
        for pair, (first, second) in enumerate(combinations(range(len(self.classes_)), 2)):
            against[:, first] += 1 / odds[:, pair]
            against[:, second] += odds[:, pair]
        supports = 1 / against
        probabilities: Floats = supports / supports.sum(axis=1, keepdims=True)
        return probabilities

    def predict(self, X: ArrayLike) -> Array:
        labels: Array = self.classes_[self.predict_proba(X).argmax(axis=1)]
        return labels
