"""The default fuser."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from classifuse.arrays import Ints
from classifuse.fusion.base import Batch, Training
from classifuse.fusion.decision import fit_rule, gains
from classifuse.fusion.log_linear import LogLinearPool


class Auto(LogLinearPool):
    """Calibrated probabilities, and a decision rule for the metric."""

    def __init__(
        self,
        metric: str = "error",
        costs: ArrayLike | None = None,
        positive: Any = None,
        random_state: int | None = None,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(random_state=random_state, n_jobs=n_jobs)
        self.metric = metric
        self.costs = costs
        self.positive = positive

    def _fit(self, training: Training) -> None:
        super()._fit(training)
        self.contributions_ = np.abs(self.weights_) / np.abs(self.weights_).sum()
        self.decision_scale_, self.decision_offset_, self.decision_rule_ = fit_rule(
            self.metric,
            self.classes_,
            self.priors_,
            lambda: self._probabilities(training.batch),
            weights=training.weights,
            costs=self.costs,
            positive=self.positive,
        )

    def _decide(self, batch: Batch) -> Ints:
        worth = gains(self._probabilities(batch), self.decision_scale_, self.decision_offset_)
        return worth.argmax(axis=1)
