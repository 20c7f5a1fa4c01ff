"""One sort-and-count of a class against the rest, behind every curve and area."""

from functools import cached_property
from typing import Any

import numpy as np

from classifuse.arrays import Array, Bools, Floats, Ints
from classifuse.metrics.undefined import ratio
from classifuse.parallel import map_threads, row_blocks

_THREADED_ROWS = 2**17
_SEARCH_ROWS = 2**12


class Side:
    """The positive or the negative rows, by rising score.

    Attributes:
        rows: Where each stood in the input. None unless asked for, as plain sorting is faster.
        weights: (..., rows), with any leading axes being resamples. None where all are 1.
    """

    def __init__(self, scores: Floats, rows: Ints | None, weights: Floats | None) -> None:
        self.scores, self.rows, self.weights = scores, rows, weights

    @classmethod
    def sort(cls, scores: Floats, chosen: Bools, weights: Floats | None, keep_rows: bool) -> "Side":
        if weights is None and not keep_rows:
            own, filled = np.empty(np.count_nonzero(chosen), dtype=scores.dtype), 0
            for block in row_blocks(len(scores), 2**14):  # A block's indices stay in the cache.
                picked = scores[block].compress(chosen[block])
                own[filled : filled + len(picked)] = picked
                filled += len(picked)
            own.sort()
            return cls(own, None, None)
        rows = np.flatnonzero(chosen if weights is None else chosen & (weights > 0))
        own = scores[rows]
        order = own.argsort()
        rows = rows.take(order)
        return cls(own.take(order), rows, None if weights is None else weights.take(rows))

    @cached_property
    def _running(self) -> Floats:
        assert self.weights is not None
        running = np.zeros((*self.weights.shape[:-1], len(self.scores) + 1))
        np.cumsum(self.weights[..., ::-1], axis=-1, out=running[..., 1:])
        return running

    def weight_from(self, positions: Any) -> Array:
        """The weight of the rows from each position upward."""
        rows = np.asarray(len(self.scores) - positions)
        return rows if self.weights is None else self._running.take(rows, axis=-1)

    @property
    def total(self) -> Array:
        return self.weight_from(0)

    def weigh(self, values: Array) -> Array:
        """Each row's value times its weight."""
        return values if self.weights is None else values * self.weights

    def mean(self, values: Array) -> Floats:
        return ratio(self.weigh(values).sum(axis=-1), self.total)

    def resample(self, unit_weights: Floats, units: Ints) -> "Side":
        """The same order under (resamples, units) weights, given the unit of each input row."""
        weights = self.weigh(unit_weights.take(units[self.rows], axis=-1))
        return Side(self.scores, self.rows, weights)


class Ranking:
    """The scores of one class's rows and of the rest, each sorted once."""

    def __init__(self, positives: Side, negatives: Side, places: tuple[Ints, Ints]) -> None:
        self.positives, self.negatives = positives, negatives
        # For each positive, how many negatives score lower, and how many no higher.
        self.lower, self.no_higher = places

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
        n_jobs = n_jobs if len(scores) >= _THREADED_ROWS else 1
        positives, negatives = map_threads(
            lambda chosen: Side.sort(scores, chosen, weights, keep_rows),
            [is_positive, ~is_positive],
            n_jobs,
        )
        return cls(positives, negatives, _places(positives.scores, negatives.scores, n_jobs))

    def resample(self, unit_weights: Floats, units: Ints) -> "Ranking":
        sides = (side.resample(unit_weights, units) for side in (self.positives, self.negatives))
        return Ranking(next(sides), next(sides), (self.lower, self.no_higher))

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
            side.weight_from(_places(rising, side.scores, None)[0])[::-1]
            for side in (self.positives, self.negatives)
        )
        return tp, fp

    def auc(self) -> Floats:
        """The chance that a positive outscores a negative, with ties counting half."""
        positives, negatives = self.positives, self.negatives
        if negatives.weights is None:  # Places are then weights, so no array need be made.
            twice_won = self.lower.sum(dtype=np.int64) + self.no_higher.sum(dtype=np.int64)
            return ratio(twice_won, 2.0 * positives.total * negatives.total)
        return 1 - ratio(positives.mean(self._twice_outscoring()), 2 * negatives.total)

    def average_precision(self) -> Floats:
        """The mean, over positives, of the precision at each one's own score."""
        tp, called = self._called
        precision = self.positives.mean(tp / called)
        return np.where(self.negatives.total > 0, precision, np.nan)

    def auc_slopes(self) -> tuple[Floats, Floats]:
        """The derivative of AUC by each positive's and each negative's weight.

        These are DeLong's (1988) placement values, centred and scaled.
        """
        auc, n_positive, n_negative = self.auc(), self.positives.total, self.negatives.total
        of_positives = 1 - self._twice_outscoring() / (2 * n_negative)
        half = self.positives.weigh(np.full(len(self.lower), 0.5 / n_positive))
        of_negatives = 1 - self._passed(self.lower, half) - self._passed(self.no_higher, half)
        return (of_positives - auc) / n_positive, (of_negatives - auc) / n_negative

    def average_precision_slopes(self) -> tuple[Floats, Floats]:
        """The same for average precision. A row moves the precision at each score up to its own."""
        positives = self.positives
        tp, called = self._called
        precision = tp / called
        raises = np.bincount(self._tie_starts, positives.weigh((1 - precision) / called), len(tp))
        of_positives = precision - self.average_precision() + raises.cumsum()
        of_negatives = -self._passed(self.lower, positives.weigh(precision / called))
        return of_positives / positives.total, of_negatives / positives.total

    def _twice_outscoring(self) -> Array:
        negatives = self.negatives
        return np.asarray(negatives.weight_from(self.lower) + negatives.weight_from(self.no_higher))

    def _passed(self, places: Ints, values: Floats) -> Floats:
        """For each negative, the sum of the values of the positives placed at or before it."""
        return np.bincount(places, values, len(self.negatives.scores) + 1)[:-1].cumsum(dtype=float)

    @cached_property
    def _tie_starts(self) -> Ints:
        scores = self.positives.scores
        starts = np.arange(len(scores))
        tied = np.flatnonzero(scores[1:] == scores[:-1]) + 1
        opens_run = np.diff(tied, prepend=-1) > 1
        starts[tied] = np.maximum.accumulate(tied * opens_run) - 1
        return starts

    @cached_property
    def _called(self) -> tuple[Array, Array]:
        """TP and TP + FP at each positive's score."""
        tp = self.positives.weight_from(self._tie_starts)
        called = tp + self.negatives.weight_from(self.lower)
        if called.ndim > 1:
            called[called == 0] = 1  # Only at rows that the resample left out.
        return tp, called


def _places(queries: Floats, among: Floats, n_jobs: int | None) -> tuple[Ints, Ints]:
    """Search sorted queries from the left and from the right, within stretches that stay cached."""
    narrow = len(among) < 2**30  # Then even the sum of two places fits 32 bits.
    lower, no_higher = np.empty((2, len(queries)), dtype=np.int32 if narrow else np.int64)

    def search(task: slice) -> None:
        for start in range(task.start, task.stop, _SEARCH_ROWS):
            rows = slice(start, min(start + _SEARCH_ROWS, task.stop))
            block = queries[rows]
            first = among.searchsorted(block[0])
            stretch = among[first : among.searchsorted(block[-1], side="right")]
            found = stretch.searchsorted(block)
            lower[rows] = found + first
            if len(stretch):
                tied = np.flatnonzero(stretch.take(found, mode="clip") == block)
                found[tied] = stretch.searchsorted(block[tied], side="right")
            no_higher[rows] = found + first

    map_threads(search, row_blocks(len(queries), _THREADED_ROWS), n_jobs)
    return lower, no_higher


def _distinct(rising: Floats) -> Floats:
    """Keep the last of each run of equal values."""
    return rising[np.append(rising[1:] != rising[:-1], True)] if len(rising) else rising


def _spread(size: int, count: int) -> Ints:
    """Positions evenly spread, and as many crowded at the top, where precision changes fastest."""
    if not size:
        return np.zeros(0, dtype=np.intp)
    from_top = np.concatenate([np.linspace(1, size, count), np.geomspace(1, size, count)])
    return size - from_top.round().astype(np.intp)
