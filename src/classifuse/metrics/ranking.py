"""One sort-and-count of a class against the rest, behind every curve and area."""

from collections.abc import Callable
from typing import Any

import numpy as np

from classifuse.arrays import Array, Bools, Floats, Ints
from classifuse.metrics.sorting import cached_blocks, places, sorted_rows, sorted_scores
from classifuse.metrics.undefined import ratio
from classifuse.parallel import map_threads

_THREADED_ROWS = 2**16


class Side:
    """The positive or the negative rows, by rising score.

    Attributes:
        rows: Where each stood in the input. None unless asked for, as plain sorting is faster.
        weights: (..., rows), with any leading axes being resamples. None where all are 1.
    """

    def __init__(self, scores: Floats, rows: Ints | None, weights: Floats | None) -> None:
        self.scores, self.rows, self.weights = scores, rows, weights
        if weights is not None:
            self._from: Floats = np.empty((*weights.shape[:-1], len(scores) + 1))
            self._from[..., -1] = 0
            np.cumsum(weights[..., ::-1], axis=-1, out=self._from[..., :-1][..., ::-1])
        self.total = self.weight_from(0)

    @classmethod
    def sort(cls, scores: Floats, chosen: Bools, weights: Floats | None, keep_rows: bool) -> "Side":
        if weights is None and not keep_rows:
            return cls(sorted_scores(scores, chosen), None, None)
        own, rows = sorted_rows(scores, chosen if weights is None else chosen & (weights > 0))
        own_weights = None if weights is None else weights.take(rows)
        kept = rows if keep_rows else None
        del rows  # Its memory can then hold the running weights.
        return cls(own, kept, own_weights)

    def weight_from(self, positions: Any) -> Array:
        """The weight of the rows from each position upward."""
        if self.weights is None:
            return np.asarray(len(self.scores) - positions)
        return np.asarray(self._from.take(positions, axis=-1))

    def weigh(self, values: Array, part: slice = slice(None)) -> Array:
        """Each row's value times its weight."""
        return values if self.weights is None else values * self.weights[..., part]

    def resample(self, unit_weights: Floats, units: Ints) -> "Side":
        """The same order under (resamples, units) weights, given the unit of each input row."""
        weights = self.weigh(unit_weights.take(units[self.rows], axis=-1))
        return Side(self.scores, self.rows, weights)


class Places:
    """Where a part of the positives stand in the order of scores, which no weight changes.

    Attributes:
        lower: For each, how many negatives score lower.
    """

    def __init__(self, positives: Side, negatives: Side, part: slice, n_jobs: int | None) -> None:
        self._positives, self._negatives = positives.scores, negatives.scores
        self.part, self._scores, self._n_jobs = part, positives.scores[part], n_jobs
        self.lower = places(self._scores, negatives.scores, "left", n_jobs)

    def no_higher(self) -> Ints:
        """For each, how many negatives score no higher."""
        tied = (self._negatives.take(self.lower, mode="clip") == self._scores).nonzero()[0]
        if not len(tied):
            return self.lower
        found = self.lower.copy()
        found[tied] = places(self._scores.take(tied), self._negatives, "right", self._n_jobs)
        return found

    def tie_starts(self) -> Ints:
        """For each, how many positives score lower."""
        starts = np.arange(self.part.start, self.part.stop)
        starts[0] = self._positives.searchsorted(self._scores[0])
        tied = (self._scores[1:] == self._scores[:-1]).nonzero()[0] + 1
        if len(tied):
            starts[tied] = places(self._scores.take(tied), self._positives, "left", self._n_jobs)
        return starts


class Ranking:
    """The scores of one class's rows and of the rest, each sorted once."""

    def __init__(
        self, positives: Side, negatives: Side, kept: Places | None, n_jobs: int | None
    ) -> None:
        self.positives, self.negatives = positives, negatives
        self._kept, self._n_jobs = kept, n_jobs

    @classmethod
    def sort(
        cls,
        scores: Floats,
        is_positive: Bools,
        weights: Floats | None = None,
        *,
        keep_rows: bool = False,
        n_jobs: int | None = None,
    ) -> "Ranking":
        """Slopes and resamples need `keep_rows`, which keeps the positives' places too."""
        n_jobs = n_jobs if len(scores) >= _THREADED_ROWS else 1
        positives, negatives = map_threads(
            lambda chosen: Side.sort(scores, chosen, weights, keep_rows),
            [is_positive, ~is_positive],
            n_jobs,
        )
        whole = slice(0, len(positives.scores))
        kept = Places(positives, negatives, whole, n_jobs) if keep_rows else None
        return cls(positives, negatives, kept, n_jobs)

    def resample(self, unit_weights: Floats, units: Ints) -> "Ranking":
        sides = (side.resample(unit_weights, units) for side in (self.positives, self.negatives))
        return Ranking(next(sides), next(sides), self._kept, self._n_jobs)

    @property
    def defined(self) -> bool:
        return bool(len(self.positives.scores) and len(self.negatives.scores))

    def thresholds(self, most: int | None = None) -> Floats:
        """Infinity, then the distinct scores from the highest down, or about `most` of them."""
        sides = [self.positives.scores, self.negatives.scores]
        if most is not None and sum(map(len, sides)) > most:
            sides = [scores[_spread(len(scores), most // 4)] for scores in sides]
        return np.concatenate([[np.inf], _distinct(np.sort(np.concatenate(sides)))[::-1]])

    def counts_at(self, thresholds: Floats) -> tuple[Array, Array]:
        """TP and FP when scores at or above each threshold are called positive."""
        rising = thresholds[::-1].astype(self.positives.scores.dtype)
        tp, fp = (
            side.weight_from(places(rising, side.scores, "left", self._n_jobs))[::-1]
            for side in (self.positives, self.negatives)
        )
        return tp, fp

    def auc(self) -> Floats:
        """The chance that a positive outscores a negative, with ties counting half."""
        lost = self._sum(lambda order: self._twice_outscoring(order.lower, order.no_higher()))
        pairs = 2.0 * self.positives.total * self.negatives.total
        return ratio(np.maximum(pairs - lost, 0), pairs)

    def average_precision(self) -> Floats:
        """The mean, over positives, of the precision at each one's own score."""
        total = self._sum(lambda order: np.divide(*self._called(order)))
        return ratio(total, self.positives.total * (self.negatives.total > 0))

    def auc_slopes(self, auc: float) -> tuple[Floats, Floats]:
        """The derivative of AUC by each positive's and each negative's weight.

        These are DeLong's (1988) placement values, centred and scaled.
        """
        assert self._kept is not None
        n_positive, n_negative = self.positives.total, self.negatives.total
        lower, no_higher = self._kept.lower, self._kept.no_higher()
        of_positives = self._twice_outscoring(lower, no_higher) / (-2 * n_negative)
        of_positives += 1 - auc
        of_positives /= n_positive
        halves = self.positives.weight_from(np.arange(len(lower) + 1)) / n_positive
        halves -= auc
        halves /= 2 * n_negative
        of_negatives = self._for_negatives(halves, lower)
        of_negatives += (
            of_negatives if no_higher is lower else self._for_negatives(halves, no_higher)
        )
        return of_positives, of_negatives

    def average_precision_slopes(self, average: float) -> tuple[Floats, Floats]:
        """The same for average precision. A row moves the precision at each score up to its own."""
        assert self._kept is not None
        positives, order = self.positives, self._kept
        tp, called = self._called(order)
        precision, pulls = tp / called, positives.weigh(1 / positives.total / called)
        del tp, called
        lowered = np.zeros(len(pulls) + 1)
        pulls += np.multiply(-precision, pulls, out=lowered[1:])
        of_negatives = self._for_negatives(lowered.cumsum(out=lowered), order.lower)
        of_positives = np.bincount(order.tie_starts(), pulls, len(pulls)).cumsum(out=pulls)
        of_positives += (precision - average) / positives.total
        return of_positives, of_negatives

    def _sum(self, figure: Callable[[Places], Array]) -> Array:
        """The weighted sum over the positives of a figure of their places."""

        def of_part(part: slice) -> Array:
            order = self._kept or Places(self.positives, self.negatives, part, 1)
            return np.asarray(self.positives.weigh(figure(order), part).sum(axis=-1))

        if not self.defined:
            return np.zeros_like(self.positives.total)
        parts = [self._kept.part] if self._kept else cached_blocks(len(self.positives.scores))
        total, *others = map_threads(of_part, parts, self._n_jobs)
        return sum(others, total)

    def _twice_outscoring(self, lower: Ints, no_higher: Ints) -> Floats:
        twice = self.negatives.weight_from(lower).astype(np.float64, copy=False)
        twice += twice if no_higher is lower else self.negatives.weight_from(no_higher)
        return twice

    def _for_negatives(self, steps: Floats, positives_at: Ints) -> Floats:
        """For each negative, `steps[k]`, where k positives are placed at or before it."""
        lengths = np.concatenate([positives_at, [len(self.negatives.scores)]])
        lengths[1:] -= positives_at
        return steps.repeat(lengths)

    def _called(self, order: Places) -> tuple[Array, Array]:
        """TP and TP + FP at each positive's score."""
        tp = self.positives.weight_from(order.tie_starts())
        called = tp + self.negatives.weight_from(order.lower)
        if called.ndim > 1:
            called[called == 0] = 1  # Only at rows that the resample left out.
        return tp, called


def _distinct(rising: Floats) -> Floats:
    """Keep the last of each run of equal values."""
    return rising[np.append(rising[1:] != rising[:-1], True)] if len(rising) else rising


def _spread(size: int, count: int) -> Ints:
    """Positions evenly spread, and as many crowded at the top, where precision changes fastest."""
    if not size:
        return np.zeros(0, dtype=np.intp)
    from_top = np.concatenate([np.linspace(1, size, count), np.geomspace(1, size, count)])
    return size - from_top.round().astype(np.intp)
