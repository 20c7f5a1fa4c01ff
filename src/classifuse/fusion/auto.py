"""The default fuser: the members' best mixture, corrected as far as the evidence allows."""

from typing import Any

import numpy as np

from classifuse.arrays import Floats, Ints
from classifuse.fusion.base import Batch, Training
from classifuse.fusion.batch import top_classes
from classifuse.fusion.decision import check_goal, fit_rule, gains
from classifuse.fusion.pooling.classwise import fit_corrections
from classifuse.fusion.pooling.fuser import Fit, Layout, PooledFuser
from classifuse.kernels.pooling import LOW_SCALE, TERMS


class Auto(PooledFuser):
    """Calibrated probabilities with no settings, and a decision rule for the metric.

    A class's score starts as the log of a weighted mean of the members. Each member then adds a
    curve of its own probability for that class, shrunk toward zero as the evidence suggests.

    Args:
        metric: What `predict` serves. It never changes `predict_proba`.
        costs: `costs[true, predicted]`, for the metric "cost".
        positive: The class whose F1 counts. Without it or a conventional one, macro F1 does.
        random_state: Unused: the fit draws no random numbers.

    Attributes:
        contributions_: Each member's share in the decisions; they sum to one.
        decision_rule_: How `predict` turns probabilities into a class, in a sentence.
    """

    def __init__(
        self,
        metric: str = "error",
        costs: Any = None,
        positive: Any = None,
        random_state: int | None = None,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(random_state=random_state, n_jobs=n_jobs)
        self.metric = metric
        self.costs = costs
        self.positive = positive

    def has_decision_rule(self) -> bool:
        return self.decision_scale_ is not None

    def _layout(self, teams: Floats) -> Layout:
        n_members, n_teams = teams.shape
        ties = None
        if n_teams < n_members:
            with_mixture = np.pad(teams, (0, 1))
            with_mixture[-1, -1] = 1
            ties = np.kron(with_mixture, np.eye(TERMS))
        centre, owners = np.zeros((n_teams + 1) * TERMS), np.arange(1, n_teams + 2).repeat(TERMS)
        centre[-TERMS], owners[-TERMS] = 1 / LOW_SCALE, 0
        return Layout(ties, centre, owners)

    def _fit(self, training: Training) -> None:
        positive = self.positive_ if self.positive is None else self.positive
        goal = check_goal(self.metric, self.costs, positive, self.classes_)
        fit = self._fit_pool(training)
        self.contributions_ = self._share_out(self._parts(fit), training)
        if corrections := fit_corrections(fit.design, fit.parameters, fit.sample, self.n_jobs):
            self.class_coefficients_, self.confusion_coefficients_, biases = corrections
            self.biases_ = self.biases_ + biases
        self.decision_scale_, self.decision_offset_, self.decision_rule_ = fit_rule(
            goal,
            self.classes_,
            self.priors_,
            lambda: self.predict_proba(training.batch.values),
            training.weights,
        )

    def _parts(self, fit: Fit) -> Floats:
        """Pratt's measure: each member's part of the variance of the scores."""
        size = fit.design.n_weights
        explained = fit.parameters[:size] * (fit.hessian[:size, :size] @ fit.parameters[:size])
        by_team = explained.reshape(-1, TERMS).sum(axis=1)
        return np.asarray(fit.teams**2 @ by_team[:-1] + self.mixture_ * by_team[-1])

    def _answer(self, batch: Batch) -> tuple[Ints, Floats]:
        probabilities = self._probabilities(batch)
        worth = gains(probabilities, self.decision_scale_, self.decision_offset_)
        return top_classes(worth, batch.values), probabilities

    def _decide_from_priors(self) -> int:
        worth = gains(self.priors_[None], self.decision_scale_, self.decision_offset_)[0]
        # Under balanced accuracy every class ties here, so the commonest is chosen.
        return int((np.isclose(worth, worth.max()) * (1 + self.priors_)).argmax())
