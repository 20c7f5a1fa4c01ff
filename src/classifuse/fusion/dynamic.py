"""Dynamic selection: for each row, trust the members that were right on its neighbours."""

from functools import partial
from operator import call
from typing import ClassVar

import numpy as np

from classifuse.arrays import Array, Floats, Ints
from classifuse.errors import ClassifuseError
from classifuse.fusion.base import Batch, Training
from classifuse.fusion.batch import BLOCK_CELLS, cache_blocks, fill_missing_members, member_votes
from classifuse.fusion.clustering import Clustering, distinct_keys, hash_rows
from classifuse.fusion.neighbours import NeighbourFuser, NeighbourSearch
from classifuse.kernels import neighbour_votes
from classifuse.kernels.kmeans import column_ranges
from classifuse.metrics.inputs import check_count
from classifuse.parallel import map_threads

_UNLIKE_RANGES = 10
_BLOCK_ROWS = 1_024


class DynamicSelection(NeighbourFuser):
    """Weighs the members by their record on the k nearest training rows.

    Rows are near by their features if `fit` gets features, and by their profiles otherwise.

    Args:
        k: How many training rows make a neighbourhood.
        voting: `hard` adds up the chosen members' votes, as published; `soft` their supports.
        scale_features: Whether to give every feature the same range. By default they are scaled
            if one's range is over ten times another's, which points to unlike units.

    Attributes:
        points_: The distinct training features or profiles, flattened.
        counts_: How many rows lie at each point.
        hits_: (points, members): the weight of a point's rows on which a member was right.
        totals_: The weight of each point's rows.
        feature_scales_: The factor for each feature, or None if profiles are searched.
    """

    uses_features = True
    _rule: ClassVar[int]
    _block_cells = 2**12  # Searching is slow beside reading, so threads pay on few cells.

    def __init__(
        self,
        k: int = 7,
        *,
        voting: str = "hard",
        scale_features: bool | None = None,
        random_state: int | None = None,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(random_state=random_state, n_jobs=n_jobs)
        self.k = k
        self.voting = voting
        self.scale_features = scale_features

    def _blocks(self, values: Array) -> list[slice]:
        """Enough rows that those searched together lie close, and few enough to share evenly."""
        row_cells = values.shape[1] * values.shape[2]
        return cache_blocks(values, min(_BLOCK_ROWS * row_cells, 16 * BLOCK_CELLS))

    def _fit(self, training: Training) -> None:
        check_count(self.k, "k")
        if self.voting not in ("hard", "soft"):
            raise ClassifuseError(f"voting must be 'hard' or 'soft', not {self.voting!r}.")
        # The search and the votes need nothing from each other, so they share the cores.
        steps = [partial(self._fit_points, training), partial(self._read_votes, training)]
        n_jobs = self.n_jobs if training.batch.values.size > BLOCK_CELLS else 1
        places, votes = map_threads(call, steps, n_jobs)
        self.counts_ = np.bincount(places)

        weights = np.ones(len(votes)) if training.weights is None else training.weights
        fits_a_byte = training.weights is None and self.counts_.max() < 256
        shape = (len(self.points_), self.n_members_)
        self.hits_ = np.zeros(shape, np.uint8 if fits_a_byte else np.float64)
        self.totals_ = np.zeros(len(self.points_))
        neighbour_votes.record_hits(
            votes, training.codes, weights, places, self.hits_, self.totals_
        )

    def _read_votes(self, training: Training) -> Ints:
        values = training.batch.values
        blocks = [values[rows] for rows in cache_blocks(values)]
        return np.concatenate(map_threads(member_votes, blocks, self.n_jobs))

    def _fit_points(self, training: Training) -> Ints:
        """Index the distinct rows, and return each row's place among them."""
        values, present, features = training.batch
        self.feature_scales_: Floats | None = None
        # Equal rows become one point, and hashes order the points, so row order decides nothing.
        if features is None:
            first, places = distinct_keys(Clustering(training, 0, self.n_jobs).keys)
            points = values.take(first, axis=0)
            if present is not None:
                points = fill_missing_members(points.astype(np.float64))
        else:
            self.feature_scales_ = self._scales(features)
            rng = np.random.default_rng(0)
            multipliers = rng.integers(2**64, size=(features.shape[1],), dtype=np.uint64)
            first, places = distinct_keys(hash_rows(features, multipliers, self.n_jobs))
            points = features.take(first, axis=0).astype(np.float64, copy=False)
            points *= self.feature_scales_
            empty = np.isnan(points)
            if empty.any():
                means = np.nansum(points, axis=0) / np.maximum((~empty).sum(axis=0), 1)
                points = np.where(empty, means, points)
        self.points_ = points.reshape(len(first), -1)
        self._index_points()
        return places

    def _scales(self, features: Floats) -> Floats:
        ranges = column_ranges(features)
        varies = ranges > 0
        unlike = ranges.max() > _UNLIKE_RANGES * ranges.min(where=varies, initial=np.inf)
        scale = unlike if self.scale_features is None else self.scale_features
        scales: Floats = varies / np.where(varies & bool(scale), ranges, 1)
        return scales

    def _make_search(self) -> NeighbourSearch:
        return NeighbourSearch(self.points_, n_jobs=self.n_jobs)

    def _queries(self, batch: Batch) -> Floats:
        if self.feature_scales_ is None:
            return batch.values
        needed = len(self.feature_scales_)
        if batch.features is None or batch.features.shape[1] != needed:
            given = "none" if batch.features is None else batch.features.shape[1]
            raise ClassifuseError(
                f"The fuser looks for neighbours among {needed} features, but got {given}. "
                "Pass features= with the columns that it was fitted on."
            )
        return batch.features * self.feature_scales_

    def _support(self, batch: Batch) -> Floats:
        queries, votes = self._queries(batch), member_votes(batch.values)
        hard = self.voting == "hard"
        # Where all votes agree, it does not matter whose count.
        disputed = np.flatnonzero((votes != votes[:, :1]).any(axis=1) | (not hard))
        weights = (votes >= 0).astype(np.float64)
        if len(disputed):
            found = self._search.nearest(queries[disputed], int(self.k))
            record = (self.counts_, self.hits_, self.totals_)
            neighbour_votes.weigh_members(
                self._rule, int(self.k), found, *record, disputed, weights
            )
        if hard:
            return neighbour_votes.add_votes(votes, weights, len(self.priors_))
        values = batch.values if batch.present is None else np.nan_to_num(batch.values)
        support: Floats = np.einsum("rm,rmc->rc", weights, values)
        return support


class OverallLocalAccuracy(DynamicSelection):
    """`ola`: the member that is right on most neighbours decides, and tied members vote.

    Woods, Kegelmeyer and Bowyer (1997).
    """

    _rule = neighbour_votes.MOST_HITS


class KnoraEliminate(DynamicSelection):
    """`knora-e`: the members that are right on all neighbours vote; k shrinks until one is.

    Ko, Sabourin and Britto (2008).
    """

    _rule = neighbour_votes.LONGEST_RUN


class KnoraUnion(DynamicSelection):
    """`knora-u`: each member has one vote for each neighbour on which it is right.

    Ko, Sabourin and Britto (2008). Among profiles, this is KNOP (Cavalin et al. 2013).
    """

    _rule = neighbour_votes.EVERY_HIT
