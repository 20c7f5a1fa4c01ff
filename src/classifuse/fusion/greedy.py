"""Greedy ensemble selection with replacement (Caruana et al., ICML 2004)."""

from typing import Any

import numpy as np

from classifuse.arrays import Floats
from classifuse.fusion.base import Batch, Fuser, Training
from classifuse.fusion.batch import BLOCK_CELLS, top_classes
from classifuse.fusion.decision import Goal, check_goal
from classifuse.fusion.pooling.rows import survey
from classifuse.fusion.rules import reduce_members
from classifuse.kernels.pooling import losses_if_added
from classifuse.kernels.rules import SUM
from classifuse.metrics import Predictions, get_metric, score
from classifuse.metrics.inputs import check_count
from classifuse.metrics.scores import LOG_LOSS_FLOOR
from classifuse.parallel import map_threads, row_blocks

# Where every chosen member is missing, the others decide. This trace of them does that in training.
_TRACE = 1e-20


class GreedySelection(Fuser):
    """A weighted mean, built by adding in each round the member that improves it most.

    A member can be added many times. The best mean of any round is kept.

    Args:
        metric: What to improve. Log loss is by far the quickest, and settles other metrics' ties.
        rounds: How many times a member is added.
        costs: `costs[true, predicted]`, for the metric "cost".
        positive: The class that F1, AUC and average precision describe.

    Attributes:
        weights_: Each member's share of the rounds. Most are zero in a large pool.
    """

    def __init__(
        self,
        *,
        metric: str = "log_loss",
        rounds: int = 50,
        costs: Any = None,
        positive: Any = None,
        random_state: int | None = None,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(random_state=random_state, n_jobs=n_jobs)
        self.metric = metric
        self.rounds = rounds
        self.costs = costs
        self.positive = positive

    def _fit(self, training: Training) -> None:
        check_count(self.rounds, "rounds")
        positive = self.positive_ if self.positive is None else self.positive
        goal = check_goal(self.metric, self.costs, positive, self.classes_)
        right, totals = survey(training.batch.values, training.codes)
        totals /= totals.max()
        right *= totals
        weights = np.ones(len(training.codes)) if training.weights is None else training.weights
        shares = (weights / weights.sum()).astype(np.float32)
        chosen = np.array([right.sum(axis=0), totals.sum(axis=0)]) * _TRACE
        counts, losses = np.zeros(self.n_members_), np.empty(self.n_members_)
        tasks = row_blocks(self.n_members_, 1 + BLOCK_CELLS // len(shares))

        def try_adding(some: slice) -> None:
            losses_if_added(right[some], totals[some], chosen, shares, LOG_LOSS_FLOOR, losses[some])

        best = (np.inf, np.inf)
        for _ in range(self.rounds):
            map_threads(try_adding, tasks, self.n_jobs)
            figures = losses if goal.metric == "log_loss" else _if_added(goal, training, counts)
            member = np.lexsort((losses, figures))[0]
            counts[member] += 1
            chosen[0] += right[member]
            chosen[1] += totals[member]
            if (figures[member], losses[member]) < best:
                best = (figures[member], losses[member])
                self.weights_: Floats = counts / counts.sum()

    def _support(self, batch: Batch) -> Floats:
        return reduce_members(batch.values, SUM, self.weights_)


def _if_added(goal: Goal, training: Training, counts: Floats) -> Floats:
    """The metric with each member added once more, signed so that lower is better."""
    values = training.batch.values
    so_far = reduce_members(values, SUM, counts + _TRACE)
    figures = np.empty(len(counts))
    for member in range(len(counts)):
        support = so_far + np.fmax(values[:, member], 0)
        support /= np.einsum("nc->n", support)[:, None]
        rows = Predictions(
            truth=training.codes,
            predicted=top_classes(support, values),
            n_classes=values.shape[2],
            probabilities=support,
            weights=training.weights,
            positive=goal.positive,
            costs=goal.costs,
        )
        figures[member] = score(goal.metric, rows)
    sign = -1 if get_metric(goal.metric).higher_is_better else 1
    # Rounded, so that the order of the rows cannot settle a tie. An undefined figure comes last.
    return np.nan_to_num(sign * figures.round(12), nan=np.inf, posinf=np.inf)
