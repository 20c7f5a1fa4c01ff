"""Greedy ensemble selection with replacement (Caruana et al., ICML 2004)."""

import numpy as np

from classifuse.arrays import Floats
from classifuse.fusion.base import Batch, Fuser, Training


class GreedySelection(Fuser):
    """Each round adds the member that most improves the mean of those chosen so far."""

    def __init__(
        self,
        *,
        metric: str = "log_loss",
        rounds: int = 50,
        random_state: int | None = None,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(random_state=random_state, n_jobs=n_jobs)
        self.metric = metric
        self.rounds = rounds

    def _fit(self, training: Training) -> None:
        values = training.batch.values
        right = np.nan_to_num(values[np.arange(len(values)), :, training.codes].T.copy()) + 1e-6
        weights = np.ones(len(values)) if training.weights is None else training.weights
        counts, total = np.zeros(self.n_members_), np.zeros_like(right[0])
        for _ in range(self.rounds):
            best = (np.log(total + right) @ weights.astype(right.dtype)).argmax()
            counts[best] += 1
            total += right[best]
        self.weights_ = counts / self.rounds

    def _support(self, batch: Batch) -> Floats:
        return np.asarray((self.weights_ + 1e-9) @ np.nan_to_num(batch.values) + 1e-30)
