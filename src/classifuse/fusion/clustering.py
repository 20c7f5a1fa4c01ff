"""Turning training profiles into templates.

Neither the order of the rows nor the names of the classes may change a template. So k-means sees
the distinct rows in the order of their hashes, and the classes in an order taken from the data.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from classifuse.arrays import Array, Floats, Ints
from classifuse.fusion.base import Training
from classifuse.fusion.batch import fill_missing_members
from classifuse.kernels import kmeans
from classifuse.kernels.distances import TILE, empty_panels
from classifuse.parallel import map_threads, row_blocks

_SAMPLE_PER_CLUSTER = 128  # More rows than this place the centres no better.
_TRIALS = 4
_ROUNDS = 100
_ROUNDS_ON_A_SAMPLE = 15  # Later rounds would only fit the sample's noise.
_BLOCK_CELLS = 2**17
_CELLS_WORTH_THREADS = 2**18


class Templates(NamedTuple):
    """Cluster means in order of class, each with its class and the weight of its rows."""

    values: Floats
    codes: Ints
    weights: Floats


def hash_rows(values: Floats, multipliers: Array, n_jobs: int | None) -> Array:
    """A 64-bit hash of each row of a matrix, given a random multiplier for each column."""
    keys = np.empty(len(values), np.uint64)
    map_threads(
        lambda rows: kmeans.fingerprints(values[rows], multipliers | np.uint64(1), keys[rows]),
        row_blocks(len(values), max(1, 16 * _BLOCK_CELLS // values.shape[1])),
        n_jobs,
    )
    return keys


def distinct_keys(keys: Array) -> tuple[Ints, Ints]:
    """One position of each distinct key, in order of key, and each position's place in that."""
    order = np.argsort(keys)
    ordered = keys[order]
    is_new = np.concatenate([[True], ordered[1:] != ordered[:-1]])
    places = np.empty(len(keys), np.intp)
    places[order] = np.cumsum(is_new) - 1
    return order[is_new], places


def group_means(values: Floats, rows: Ints, groups: Ints, weights: Floats, count: int) -> Floats:
    """Each group's weighted mean of some rows of a matrix; NaN where it has only NaN."""
    sums, totals = np.zeros((2, count, values.shape[1]))
    kmeans.add_rows(values, rows, groups, weights, sums, totals)
    with np.errstate(invalid="ignore"):
        return sums / totals


class Clustering:
    """The training rows, ready to be clustered whole or in part."""

    def __init__(self, training: Training, seed: int | None, n_jobs: int | None) -> None:
        values = training.batch.values
        self.codes = training.codes
        self.weights = np.ones(len(values)) if training.weights is None else training.weights
        self.n_jobs = n_jobs if values.size >= _CELLS_WORTH_THREADS else 1
        self._flat = values.reshape(len(values), -1)
        self._shape = values.shape[1:]
        self._groups = training.groups
        self.seed = seed or 0
        self._means = self._class_means(self._by_class(np.arange(len(values))))

    @cached_property
    def class_ranks(self) -> Ints:
        """Each class's place in an order that renaming the classes does not change."""
        means = self._means
        own, overall = np.random.default_rng(0).random((2, self._shape[0]))
        columns = np.tensordot(means.weights, means.values, axes=1)
        marks = overall @ columns
        marks[means.codes] += means.weights * (
            1 + means.values[np.arange(len(means.codes)), :, means.codes] @ own
        )
        return np.argsort(np.argsort(marks, kind="stable"))

    @cached_property
    def keys(self) -> Array:
        """A hash of each profile, which renaming the classes does not change."""
        multipliers = np.random.default_rng(self.seed).integers(
            2**64, size=self._shape, dtype=np.uint64
        )
        return hash_rows(self._flat, multipliers[:, self.class_ranks].ravel(), self.n_jobs)

    def sample(self, size: int) -> Ints:
        """At most `size` rows, with each class in its share, by class and then by hash."""
        ranks = self.class_ranks[self.codes].astype(np.uint64)
        keys = ranks << np.uint64(48) | self.keys >> np.uint64(16)
        rows = np.argsort(keys)
        if (np.diff(keys[rows]) == 0).any():  # Equal profiles may differ in weight or group.
            groups = [] if self._groups is None else [np.unique_inverse(self._groups)[1]]
            rows = np.lexsort([*groups, self.weights, keys])
        return rows if len(rows) <= size else rows[np.arange(size) * len(rows) // size]

    def templates(
        self, per_class: int, rows: Ints | None = None, *, spread: bool = False
    ) -> Templates:
        """Cluster each class of these rows, by default of all.

        The seeds are random rows, or with `spread` those of k-means++. That spends centres on a
        class's outliers, the rows that the members got wrong. Such templates help where a
        template's size weighs its vote, and otherwise claim the rows of other classes.
        """
        if per_class == 1 and rows is None:
            return self._means
        classes = self._by_class(np.arange(len(self.codes)) if rows is None else rows)
        means = self._means if rows is None else self._class_means(classes)
        keys = self.keys
        draws = np.random.default_rng(self.seed).random((min(per_class, len(keys)), _TRIALS))
        cells = np.arange(self._flat.shape[1], dtype=np.uint32).reshape(self._shape)
        columns = cells[:, np.argsort(self.class_ranks)].ravel()
        distinct_rows = map_threads(lambda own: distinct_keys(keys[own]), classes, self.n_jobs)
        counts = [min(per_class, len(distinct)) for distinct, _ in distinct_rows]
        centres, starts = np.zeros((sum(counts), len(columns))), np.cumsum([0, *counts])

        def cluster(index: int) -> Floats:
            own, mean = classes[index], means.values[index].ravel()
            distinct, labels = distinct_rows[index]
            weights = self.weights[own]
            if len(distinct) > per_class:
                points = _Points(self._flat, own[distinct], columns, mean)
                totals = np.bincount(labels, weights).astype(float)
                labels = _cluster_labels(points, keys[points.rows], totals, draws, spread)[labels]
            found = group_means(self._flat, own, labels, weights, counts[index])
            centres[starts[index] : starts[index + 1]] = np.where(np.isnan(found), mean, found)
            return np.bincount(labels, weights).astype(float)

        sizes = np.concatenate(map_threads(cluster, range(len(classes)), self.n_jobs))
        return Templates(centres.reshape(-1, *self._shape), np.repeat(means.codes, counts), sizes)

    def _by_class(self, rows: Ints) -> list[Ints]:
        codes = self.codes[rows].astype(np.uint16)  # Sixteen bits are sorted in linear time.
        counts = np.bincount(codes)
        return np.split(rows[np.argsort(codes, kind="stable")], np.cumsum(counts[counts > 0])[:-1])

    def _class_means(self, classes: list[Ints]) -> Templates:
        def mean(rows: Ints) -> Floats:
            return group_means(self._flat, rows, np.zeros_like(rows), self.weights[rows], 1)

        means = np.array(map_threads(mean, classes, self.n_jobs)).reshape(-1, *self._shape)
        means = fill_missing_members(means)  # A member may never have seen a class.
        codes = self.codes[[rows[0] for rows in classes]].astype(np.intp)
        return Templates(means, codes, np.array([self.weights[rows].sum() for rows in classes]))


class _Points(NamedTuple):
    """A class's distinct profiles. Its mean profile stands in for missing members."""

    values: Floats
    rows: Ints
    columns: Array
    mean: Floats

    def gather(self, chosen: Ints) -> Floats:
        rows = self.rows[chosen]
        points = np.empty((-(-len(rows) // TILE) * TILE, len(self.columns)), np.float32)
        points[len(rows) :] = 0
        # A power of two keeps squares within float32 and rounds nothing.
        scale = 2.0 ** -max(-1000, int(np.frexp(self.mean.max() * 1.1)[1]))
        kmeans.gather_points(self.values, rows, self.columns, self.mean, scale, points)
        return points


def _cluster_labels(
    points: _Points, keys: Array, weights: Floats, draws: Floats, spread: bool
) -> Ints:
    """Run k-means on a sample of the points, then give every other point its nearest centre."""
    n_centres = len(draws)
    # Priority sampling (Duffield, Lund and Thorup 2007), with each hash as the random number.
    weights = weights / weights.max()
    priorities = weights / ((keys + 1.0) / 2.0**64)
    size = _SAMPLE_PER_CLUSTER * n_centres
    threshold = np.partition(priorities, -size)[-size] if len(keys) > size else 0.0
    in_sample = priorities >= threshold
    sample, others = np.flatnonzero(in_sample), np.flatnonzero(~in_sample)
    sampled, weights = points.gather(sample), np.maximum(weights[sample], threshold)
    if spread:
        seeds = kmeans.spread_seeds(sampled, weights, draws)
    else:
        seeds = np.argsort(-priorities[sample])[:n_centres]

    panels = empty_panels(n_centres, len(points.columns))
    labels, found = np.empty(len(keys), np.intp), np.empty(len(sample), np.intp)
    rounds = _ROUNDS_ON_A_SAMPLE if len(others) else _ROUNDS
    kmeans.cluster(sampled, weights, seeds, rounds, panels, found)
    labels[sample] = found
    for block in row_blocks(len(others), max(TILE, _BLOCK_CELLS // len(points.columns))):
        chosen = others[block]
        found, squares = np.empty(len(chosen), np.intp), np.empty(len(chosen), np.float32)
        kmeans.assign(points.gather(chosen), panels, n_centres, found, squares)
        labels[chosen] = found
    return labels
