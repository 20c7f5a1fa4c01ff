"""How much the rows are worth as evidence, given their weights and groups."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from classifuse.arrays import Array, Bools, Floats
from classifuse.metrics.counts import Tally, count_pairs, rate_parts
from classifuse.metrics.predictions import Predictions
from classifuse.metrics.prepared import Units, tally_units
from classifuse.metrics.undefined import ratio
from classifuse.stats.intervals import effective_size, kish_size
from classifuse.stats.resamples import MAX_UNITS, Resamples, code_groups, deal_confusion, make_units


@dataclass(frozen=True, eq=False)
class Design:
    """Rows, and the settings of their intervals. Weights are relative: their scale is ignored."""

    rows: Predictions
    groups: Units | None
    confidence: float
    n_resamples: int
    seed: np.random.SeedSequence

    def rng(self, stream: int) -> np.random.Generator:
        """A fresh generator, so that no interval depends on which others were asked for."""
        return np.random.default_rng([stream, *self.seed.generate_state(4)])

    def without(self, lacking: Bools | None) -> Self:
        """The same for the other rows."""
        if lacking is None:
            return self
        groups = None if self.groups is None else code_groups(self.groups.index[~lacking])
        return replace(self, rows=self.rows[~lacking], groups=groups)

    @property
    def plain(self) -> bool:
        return self.groups is None and self.rows.weights is None

    @cached_property
    def units(self) -> Units:
        return make_units(len(self.rows), self.groups, self.rng(0))

    @cached_property
    def resamples(self) -> Resamples:
        """For `units` and `table` alike, which are equally many."""
        n_units = min(MAX_UNITS, int(self.rows.tally.total)) if self.plain else self.units.count
        return Resamples(n_units, self.n_resamples, self.rng(2))

    @cached_property
    def table(self) -> Floats:
        """Each unit's tally. Plain rows are dealt from their counts, so their order is ignored."""
        if self.plain:
            return tally_units(*deal_confusion(self.rows.confusion, self.rows.costs, self.rng(0)))
        return tally_units(self.rows, self.units)

    @cached_property
    def _squares(self) -> Tally:
        """The tally under squared weights."""
        rows = self.rows
        if rows.weights is None:
            return rows.tally
        shape = rows.n_classes, rows.n_classes
        return Tally.of_confusion(count_pairs(rows.truth, rows.predicted, shape, rows.weights**2))

    def rate_sizes(self, name: str) -> Floats:
        """For each class, the independent rows that its rate is worth."""
        whole = rate_parts(name, self.rows.tally)[1]
        most = kish_size(whole, rate_parts(name, self._squares)[1])
        return most if self.plain else self._at_most(most, *rate_parts(name, self._unit_tallies))

    @cached_property
    def accuracy_size(self) -> float:
        """The independent rows that accuracy is worth."""
        most = kish_size(self.rows.tally.total, self._squares.total)
        if self.plain:
            return float(most)
        units = self._unit_tallies
        return float(self._at_most(most, units.tp.sum(axis=1), units.total))

    def share_sizes(self, happened: Array, bins: Array | None = None) -> Floats:
        """For each bin of rows, the independent rows that the share of an event is worth."""
        rows = self.rows
        bins = np.zeros(len(rows), dtype=np.uint8) if bins is None else bins
        total = np.bincount(bins, rows.weights)
        if self.plain:
            return total.astype(np.float64)
        squares = total if rows.weights is None else np.bincount(bins, rows.weights**2)
        parts, wholes = (
            count_pairs(self.units.index, bins, (self.units.count, len(total)), weights)
            for weights in (rows.weigh(happened).astype(np.float64), rows.weights)
        )
        return self._at_most(kish_size(total, squares), parts, wholes)

    @cached_property
    def side_sizes(self) -> list[Floats]:
        """The rows in each class and those outside it, counting a group as one row."""
        sizes = []
        for name in ("tpr", "tnr"):
            whole, squares = (
                rate_parts(name, each)[1] for each in (self.rows.tally, self._squares)
            )
            size = kish_size(whole, squares)
            if self.groups is not None:
                by_unit = rate_parts(name, self._unit_tallies)[1]
                size = np.minimum(size, kish_size(whole, (by_unit**2).sum(axis=0)))
            sizes.append(size)
        return sizes

    @property
    def row_weight(self) -> float:
        """The weight of one independent row."""
        return float(ratio(self.rows.tally.total, self.accuracy_size))

    @cached_property
    def _unit_tallies(self) -> Tally:
        return Tally.of_table(self.table)

    def _at_most(self, most: Floats, parts: Array, wholes: Array) -> Floats:
        found = effective_size(parts, wholes, self.confidence, grouped=self.groups is not None)
        return np.minimum(most, found)
