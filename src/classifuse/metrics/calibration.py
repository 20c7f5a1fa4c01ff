"""Whether things said to happen with probability p do happen that often."""

from dataclasses import dataclass

import numpy as np

from classifuse.arrays import Bools, Floats, Ints
from classifuse.errors import ClassifuseError
from classifuse.metrics.counts import count_pairs
from classifuse.metrics.predictions import Predictions

N_BINS = 10
_FEW_BINS = 100  # Up to here, a pass for each edge is faster than a search among them.


@dataclass(frozen=True, eq=False)
class Calibration:
    """Bins of equal width in probability. Empty bins are left out.

    Attributes:
        predicted: The mean probability in each bin.
        observed: How often the event happened there.
        weight: The rows, or their weight, in each bin.
        error: The mean gap between the two, weighted by rows: the expected calibration error.
        low, high: The interval of `observed`, in an evaluation.
    """

    predicted: Floats
    observed: Floats
    weight: Floats
    error: float
    low: Floats | None = None
    high: Floats | None = None


@dataclass(frozen=True, eq=False)
class Forecasts:
    """Each row's probability of an event, its bin, and whether the event happened."""

    probability: Floats
    happened: Bools
    bins: Ints
    weights: Floats | None

    @classmethod
    def of(cls, rows: Predictions, n_bins: int = N_BINS) -> "Forecasts":
        """The event is the positive class or, without one, that the likeliest class is right."""
        assert rows.probabilities is not None
        if n_bins < 1:
            raise ClassifuseError(f"n_bins must be at least 1, not {n_bins}.")
        if rows.positive is None:
            top = rows.probabilities.argmax(axis=1)
            probability, happened = rows.probabilities[np.arange(len(top)), top], rows.truth == top
        else:
            probability = rows.probabilities[:, rows.positive]
            happened = rows.truth == rows.positive
        probability = probability.astype(np.float64, copy=False)
        edges = np.linspace(0, 1, n_bins + 1)[1:-1]
        if n_bins > _FEW_BINS:
            return cls(probability, happened, edges.searchsorted(probability), rows.weights)
        bins = np.zeros(len(probability), dtype=np.uint8)
        for edge in edges:
            bins += probability > edge
        return cls(probability, happened, bins, rows.weights)

    def calibration(self) -> Calibration:
        shape = int(self.bins.max()) + 1, 2
        outcomes = count_pairs(self.bins, self.happened, shape, self.weights)
        weighed = self.probability if self.weights is None else self.probability * self.weights
        expected = count_pairs(self.bins, self.happened, shape, weighed).sum(axis=1)
        weight = outcomes.sum(axis=1, dtype=np.float64)
        filled = weight > 0
        predicted, observed = (sums[filled] / weight[filled] for sums in (expected, outcomes[:, 1]))
        error = np.average(np.abs(predicted - observed), weights=weight[filled])
        return Calibration(predicted, observed, weight[filled], float(error))
