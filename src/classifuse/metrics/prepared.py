"""Metrics prepared once, to be worked out under many resamples of the rows.

Rows belong to units, which are resampled whole. Sums over each unit are taken once, so a block
of resamples costs one small matrix product, however many rows there are.
"""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from classifuse.arrays import Array, Floats, Ints
from classifuse.errors import ClassifuseError
from classifuse.metrics.areas import Area, Influence, influences, map_rankings
from classifuse.metrics.counts import Tally, count_pairs
from classifuse.metrics.named import Metric, get_metric
from classifuse.metrics.predictions import Predictions, row_cost
from classifuse.metrics.undefined import defined_mean, ratio
from classifuse.parallel import row_blocks

# Up to this many rows × ranked classes, an area is worked out in full for each resample.
EXACT_AREA_CELLS = 3_000


@dataclass(frozen=True, eq=False)
class Units:
    """What is resampled whole: rows, groups, or random blocks of either.

    Attributes:
        index: Each row's unit, from 0 to `count` - 1.
    """

    index: Ints
    count: int

    def sums(self, values: Array | None) -> Floats:
        """The sum of the rows' values in each unit. None counts the rows."""
        return np.bincount(self.index, values, self.count).astype(np.float64, copy=False)


class Prepared(Protocol):
    """Call it with (resamples, units) weights, to get (resamples,) values or NaN."""

    estimate: float

    def __call__(self, weights: Array) -> Floats: ...


def prepare(name: str, rows: Predictions, units: Units) -> Prepared:
    """Do all the work that does not depend on the resample."""
    metric = get_metric(name, rates=True)
    if reason := metric.lacks(rows):
        raise ClassifuseError(f"There is no {metric.title} here. {reason}")
    if metric.area:
        return prepare_area(metric.area, rows, units)
    if metric.of_row:
        return PreparedMean(metric.of_row(rows), rows, units)
    return _PreparedCounts(metric, rows, units)


def prepare_area(
    area: Area, rows: Predictions, units: Units, influence: Influence | None = None
) -> Prepared:
    """Prepare an area, from its influence if that is at hand and the rows are many."""
    if len(rows) * (rows.n_classes if rows.positive is None else 1) <= EXACT_AREA_CELLS:
        return _ExactArea(area, rows, units)
    return _FirstOrderArea(influence or influences([area], rows)[0], rows, units)


def tally_units(rows: Predictions, units: Units) -> Floats:
    """Each unit's `Tally`, as the rows of a table."""
    size = rows.n_classes
    missed = np.flatnonzero(rows.truth != rows.predicted)
    columns = rows.truth.astype(np.intp)
    columns[missed] += size
    hits_and_misses = count_pairs(units.index, columns, (units.count, 2 * size), rows.weights)
    weights = None if rows.weights is None else rows.weights[missed]
    alarms = count_pairs(units.index[missed], rows.predicted[missed], (units.count, size), weights)
    cost = np.zeros(units.count) if rows.costs is None else units.sums(rows.weigh(row_cost(rows)))
    return np.column_stack([hits_and_misses, alarms, cost])


class PreparedMean:
    """The mean of a value that each row has."""

    def __init__(self, values: Array, rows: Predictions, units: Units) -> None:
        self.sums, self.sizes = units.sums(rows.weigh(values)), units.sums(rows.weights)
        self.estimate = rows.mean(values)

    def __call__(self, weights: Array) -> Floats:
        weights = np.asarray(weights, dtype=np.float64)
        return ratio(weights @ self.sums, weights @ self.sizes)


class _PreparedCounts:
    def __init__(self, metric: Metric, rows: Predictions, units: Units) -> None:
        self._metric, self._positive = metric, rows.positive
        self._table = tally_units(rows, units)
        self.estimate = float(metric.count(Tally.of_table(self._table.sum(axis=0)), rows.positive))

    def __call__(self, weights: Array) -> Floats:
        tally = Tally.of_table(np.asarray(weights, dtype=np.float64) @ self._table)
        return self._metric.count(tally, self._positive)


class _ExactArea:
    """Running sums of each resample's weights over the rows, which stay in their sorted order."""

    def __init__(self, area: Area, rows: Predictions, units: Units) -> None:
        self._area, self._units = area, units
        self._rankings = list(map_rankings(lambda _, ranking: ranking, rows, keep_rows=True))
        self.estimate = float(self(np.ones((1, units.count)))[0])

    def __call__(self, weights: Array) -> Floats:
        areas = np.empty((len(weights), len(self._rankings)))
        for resamples in row_blocks(len(weights), max(1, 2**16 // len(self._units.index))):
            block = np.asarray(weights[resamples], dtype=np.float64)
            for at, ranking in enumerate(self._rankings):
                areas[resamples, at] = self._area.value(ranking.resample(block, self._units.index))
        return defined_mean(areas)


class _FirstOrderArea:
    """The area plus its units' influences. What this leaves out shrinks as 1/n, not as 1/√n."""

    def __init__(self, influence: Influence, rows: Predictions, units: Units) -> None:
        self.estimate = influence.estimate
        sizes = units.sums(rows.weights)
        own = (
            sizes if rows.positive is None else units.sums(rows.weigh(rows.truth == rows.positive))
        )
        self._table = np.column_stack([units.sums(influence.rows), ratio(sizes, sizes.sum()), own])

    def __call__(self, weights: Array) -> Floats:
        moved, share, positives = (np.asarray(weights, dtype=np.float64) @ self._table).T
        return np.where(positives > 0, np.clip(self.estimate + ratio(moved, share), 0, 1), np.nan)
