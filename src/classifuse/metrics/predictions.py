"""One model's predictions as codes and arrays, and the figures that each row has by itself."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from classifuse.arrays import Array, Floats, Ints
from classifuse.metrics.counts import Tally, count_pairs
from classifuse.metrics.scores import LOG_LOSS_FLOOR, score_blocks


@dataclass(frozen=True, eq=False)
class Predictions:
    """Predictions that are checked already: every row has its codes, and no score is NaN.

    Attributes:
        truth, predicted: Indices of classes.
        probabilities: (rows, classes).
        positive: The class that F1, AUC and average precision describe. None averages over classes.
        costs: [true class, predicted class].
        scores: What ranks the rows, if not the probabilities: (rows, classes), or (rows,) for
            the positive class.
        repeats: How many equal rows each stands for, in counts that were streamed. Such
            predictions have neither weights nor scores.
    """

    truth: Ints
    predicted: Ints
    n_classes: int
    probabilities: Floats | None = None
    weights: Floats | None = None
    positive: int | None = None
    costs: Floats | None = None
    scores: Floats | None = None
    repeats: Ints | None = None

    def __len__(self) -> int:
        return len(self.truth)

    def __getitem__(self, rows: Array) -> Self:
        names = ("truth", "predicted", "probabilities", "weights", "scores", "repeats")
        columns = {name: getattr(self, name) for name in names}
        return replace(
            self, **{name: old[rows] for name, old in columns.items() if old is not None}
        )

    @cached_property
    def confusion(self) -> Array:
        shape = (self.n_classes, self.n_classes)
        if self.repeats is not None:
            counts = count_pairs(self.truth, self.predicted, shape, self.repeats.astype(np.float64))
            return counts.astype(np.int64)
        return count_pairs(self.truth, self.predicted, shape, self.weights)

    @cached_property
    def tally(self) -> Tally:
        if self.n_classes**2 <= len(self) or self.costs is not None or self.repeats is not None:
            return Tally.of_confusion(self.confusion, self.costs)
        return Tally.of_rows(self.truth, self.predicted, self.n_classes, self.weights)

    @cached_property
    def true_probability(self) -> Floats:
        assert self.probabilities is not None
        own = self.probabilities[np.arange(len(self)), self.truth]
        return own.astype(np.float64, copy=False)

    def weigh(self, values: Array) -> Array:
        """Each row's value times its weight."""
        return values if self.weights is None else values * self.weights

    def mean(self, values: Array) -> float:
        total = len(self) if self.weights is None else self.weights.sum()
        return float(self.weigh(values).sum() / total) if total else np.nan


def right(rows: Predictions) -> Array:
    return np.asarray(rows.truth == rows.predicted)


def wrong(rows: Predictions) -> Array:
    return np.asarray(rows.truth != rows.predicted)


def row_cost(rows: Predictions) -> Floats:
    assert rows.costs is not None
    return rows.costs[rows.truth, rows.predicted]


def row_log_loss(rows: Predictions) -> Floats:
    return np.asarray(0.0 - np.log(rows.true_probability.clip(LOG_LOSS_FLOOR, 1)))


def row_brier(rows: Predictions) -> Floats:
    """Squared distance from the truth. With two classes it is halved, to the usual (p − y)²."""
    assert rows.probabilities is not None
    if rows.n_classes == 2:
        first, second = rows.probabilities.T
        gaps: Floats = np.subtract(second, rows.truth, dtype=np.float64)
        if rows.scores is not None and rows.scores.ndim == 1:  # The two gaps are then the same.
            return np.square(gaps, out=gaps)
        return np.asarray((gaps**2 + np.subtract(first, 1 - rows.truth, dtype=np.float64) ** 2) / 2)
    distances = np.empty(len(rows))
    for block in score_blocks(rows.probabilities):
        gaps = rows.probabilities[block].astype(np.float64)
        gaps[np.arange(len(gaps)), rows.truth[block]] -= 1
        distances[block] = np.einsum("ij,ij->i", gaps, gaps)
    return distances


def in_top_k(rows: Predictions, k: int) -> Array:
    """Whether the true class is among the k highest. As in scikit-learn, later classes win ties."""
    # Logits keep the order of classes whose probabilities round to zero.
    scores = rows.probabilities if rows.scores is None or rows.scores.ndim == 1 else rows.scores
    assert scores is not None
    hits = np.empty(len(rows), dtype=bool)
    for part in score_blocks(scores):
        block, own_column = scores[part], rows.truth[part, None]
        own = np.take_along_axis(block, own_column, axis=1)
        ahead = (block > own) | ((block == own) & (np.arange(block.shape[1]) > own_column))
        hits[part] = np.einsum("ij->i", ahead.view(np.uint8), dtype=np.uint16) < k
    return hits
