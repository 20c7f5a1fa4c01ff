"""Fusers that weigh or choose members by their accuracy on the training rows."""

import numpy as np

from classifuse.arrays import Floats
from classifuse.fusion.base import Fuser
from classifuse.fusion.batch import Batch, Training
from classifuse.fusion.rules import Majority, Mean
from classifuse.kernels.learned_rules import count_correct


def member_accuracy(training: Training) -> Floats:
    """Each member's accuracy on the rows where it is present; 0 if it is present on none.

    One imagined right answer, at chance's rate of wrong ones, keeps a member that was seen on
    few rows near chance, and a perfect one below 1. A tie for the top earns a share of the row.
    """
    n_rows, n_members, n_classes = training.batch.values.shape
    weights = np.ones(n_rows) if training.weights is None else training.weights
    correct, seen = np.zeros(n_members), np.zeros(n_members)
    count_correct(training.batch.values, training.codes, weights, correct, seen)
    accuracy = np.minimum((correct + 1) / (seen + n_classes), 1 - 1e-15)
    return np.where(seen > 0, accuracy, 0.0)


class WeightedMajority(Majority):
    """Votes weighted by the log odds of each member's accuracy, against those of chance.

    These weights are the best for independent members (Kuncheva and Rodríguez, 2014). A member
    that is no better than chance gets none. Given `weights`, it is `majority` with them.
    """

    learns = True

    def _fit(self, training: Training) -> None:
        if self.weights is None:
            accuracy = member_accuracy(training)
            odds = accuracy / (1 - accuracy) * (len(self.classes_) - 1)
            self.weights_ = _shares(np.log(np.where(odds > 1 + 1e-9, odds, 1)))


class WeightedMean(Mean):
    """Supports weighted by the inverse of each member's error (Fumera and Roli, 2005).

    Given `weights`, it is `mean` with them.
    """

    learns = True

    def _fit(self, training: Training) -> None:
        if self.weights is None:
            self.weights_ = _shares(1 / (1 - member_accuracy(training)))


class BestMember(Fuser):
    """The supports of the most accurate member or, where that one is missing, of the next.

    Attributes:
        accuracy_: Each member's smoothed accuracy on the training rows.
        ranking_: The members' positions, best first. The earlier of two equals comes first.
    """

    def _fit(self, training: Training) -> None:
        self.accuracy_ = member_accuracy(training)
        self.ranking_ = np.argsort(-self.accuracy_.round(12), kind="stable")

    def _support(self, batch: Batch) -> Floats:
        if batch.present is None:
            return batch.values[:, self.ranking_[0]]
        chosen = self.ranking_[batch.present[:, self.ranking_].argmax(axis=1)]
        support: Floats = batch.values[np.arange(len(chosen)), chosen]
        return support


def _shares(weights: Floats) -> Floats:
    """Weights that sum to one; equal ones if no member earned any."""
    return weights / weights.sum() if weights.any() else np.full(len(weights), 1 / len(weights))
