"""The mean of ranks, for members whose scores are on different scales."""

import numpy as np

from classifuse.arrays import Floats
from classifuse.errors import ClassifuseError
from classifuse.fusion.base import Fuser
from classifuse.fusion.batch import Batch, Training
from classifuse.kernels.learned_rules import add_ranks
from classifuse.parallel import map_threads


class RankMean(Fuser):
    """Replace each support by its rank among that member's training supports for that class.

    Ranks come from stored quantiles, so a row's result does not depend on the rows beside it.
    Ranks forget how rare a class is: this is a method for AUC, not for error or log loss.

    Args:
        n_quantiles: How many quantiles to store for each member and class. Ranks between them
            are interpolated.
    """

    _block_cells = 2**20  # Enough rows to pay for loading each column's knots.

    def __init__(
        self, *, n_quantiles: int = 256, random_state: int | None = None, n_jobs: int | None = None
    ) -> None:
        super().__init__(random_state=random_state, n_jobs=n_jobs)
        self.n_quantiles = n_quantiles

    def _fit(self, training: Training) -> None:
        count = self.n_quantiles
        if not isinstance(count, int | np.integer) or not 2 <= count <= 10**6:
            raise ClassifuseError(
                f"n_quantiles must be a whole number from 2 to 1,000,000, not {count!r}."
            )
        values, present, _ = training.batch
        levels = np.linspace(0, 1, count)

        def summarise(member: int) -> list[tuple[Floats, Floats]]:
            rows = slice(None) if present is None else present[:, member]
            weights = None if training.weights is None else training.weights[rows]
            return [_knots(column, weights, levels) for column in values[rows, member].T]

        by_member = map_threads(summarise, range(self.n_members_), self.n_jobs)
        knots, ranks = zip(*(column for member in by_member for column in member), strict=True)
        self.starts_ = np.cumsum([0, *map(len, knots)])
        self.knots_ = np.concatenate(knots, dtype=np.float64)
        self.ranks_ = np.concatenate(ranks)

    def _support(self, batch: Batch) -> Floats:
        totals = np.zeros((len(batch.values), len(self.classes_)))
        add_ranks(batch.values, self.starts_, self.knots_, self.ranks_, totals)
        return totals


def _knots(column: Floats, weights: Floats | None, levels: Floats) -> tuple[Floats, Floats]:
    """Distinct quantiles, and the share of the weight below each plus half the share at it."""
    if len(column) == 0:
        return column, np.empty(0)
    if weights is None:
        ordered, below = np.sort(column), np.arange(len(column) + 1.0)
    else:
        order = np.argsort(column)
        ordered, below = column[order], np.concatenate([[0], np.cumsum(weights[order])])
    knots = np.unique(ordered[np.searchsorted(below[1:], levels * below[-1])])
    first, end = np.searchsorted(ordered, knots), np.searchsorted(ordered, knots, side="right")
    return knots, (below[first] + below[end]) / (2 * below[-1])
