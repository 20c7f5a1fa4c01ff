"""Soft k-nearest templates: the templates of `knt`, with class priors and usable probabilities."""

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import nnls

from classifuse.arrays import Floats, Ints
from classifuse.fusion.batch import Batch, Training, cache_blocks, fill_missing_members
from classifuse.fusion.rules import reduce_members
from classifuse.fusion.templates import TemplatesWithK
from classifuse.kernels.neighbour_votes import kernel_votes, log_shares
from classifuse.kernels.rules import SUM
from classifuse.parallel import map_threads

_NEIGHBOURS = 32
_WIDTHS = 2.0 ** np.arange(-8, 1)  # For each member whose supports sum to one.
_TRUSTS = np.array([0.1, 0.3, 0.5, 0.7, 0.9, 0.98])
_TUNING_ROWS = 10_000


class SoftNearestTemplates(TemplatesWithK):
    """`soft-knt`: templates vote by their size and distance, pooled with a mean of the members.

    Args:
        k: How many templates vote: by default 32, or all if there are fewer.
        templates_per_class: How many clusters k-means makes of each class.

    Attributes:
        width_: A template's vote falls by a factor of e over this much squared distance.
        trust_: The templates' exponent in the pool; the mean has the rest.
        member_weights_: The members' weights in the mean.
    """

    _floor = 1e-4  # Added to both opinions, so that neither can veto a class.
    _ridge = 10.0  # The pull toward equal member weights, in rows.

    def _fit(self, training: Training) -> None:
        clustering = self._fit_templates(training, self.templates_per_class, spread=True)
        count = len(self.templates_)
        self.k_ = min(_NEIGHBOURS, count) if self.k is None else self._check_k(self.k)

        rows = clustering.sample(_TUNING_ROWS)
        batch, codes = training.batch.take(rows), training.codes[rows]
        weights = clustering.weights[rows]
        # Supports need not sum to one, so everything is measured in their typical sum.
        unit = np.average(self.templates_.sum(axis=2).mean(axis=1), weights=self.template_weights_)
        products = _error_products(batch.values, codes, weights, unit)
        self.member_weights_ = _least_squares_weights(products, self._ridge / weights.sum())

        widths = np.maximum(_WIDTHS * self.n_members_ * unit**2, np.finfo(float).tiny)
        losses = sum(
            map_threads(
                lambda part: self._losses(batch.take(part), codes[part], weights[part], widths),
                cache_blocks(batch.values),
                self.n_jobs,
            ),
            start=np.zeros((len(widths), len(_TRUSTS))),
        )
        # Of losses that differ only by rounding, the first is taken.
        width, trust = np.argwhere(losses <= losses.min() * (1 + 1e-9))[0]
        self.width_, self.trust_ = float(widths[width]), float(_TRUSTS[trust])

    def _losses(self, batch: Batch, codes: Ints, weights: Floats, widths: Floats) -> Floats:
        """The log loss for each width and trust, with each row taken out of its own template."""
        distances, sizes, classes = self._neighbours(batch)
        rows = np.flatnonzero((classes == codes[:, None]).any(axis=1))
        own = (rows, (classes[rows] == codes[rows, None]).argmax(axis=1))
        left = sizes[own] - np.minimum(weights[rows], 1)
        # Without the row, its template moves straight away from it, or vanishes.
        remains = left > 1e-9
        stretch = sizes[own] / np.where(remains, left, 1)
        distances[own] = np.where(remains, distances[own] * stretch, np.inf)
        sizes[own] = left

        mean, truth = self._mean_opinion(batch), (np.arange(len(codes)), codes)
        losses = np.empty((len(widths), len(_TRUSTS)))
        for line, width in zip(losses, widths, strict=True):
            local = self._local_opinion(distances, sizes, classes, width)
            for index, trust in enumerate(_TRUSTS):
                pooled = _pool(local, mean, trust)
                line[index] = weights @ np.log(pooled.sum(axis=1) / pooled[truth])
        return losses

    def _support(self, batch: Batch) -> Floats:
        local = self._local_opinion(*self._neighbours(batch), self.width_)
        return _pool(local, self._mean_opinion(batch), self.trust_)

    def _neighbours(self, batch: Batch) -> tuple[Floats, Floats, Ints]:
        """The nearest templates' distances, sizes and classes."""
        found = self._nearest(batch)
        distances = self._search.distances(batch.values, found)
        if batch.present is not None:  # As if the missing members were as far off as the others.
            distances /= np.sqrt(batch.present.mean(axis=1, keepdims=True))
        return distances, self.template_weights_[found], self.template_codes_[found]

    def _local_opinion(self, distances: Floats, sizes: Floats, codes: Ints, width: float) -> Floats:
        votes = kernel_votes(distances, sizes, codes, width, len(self.priors_))
        return log_shares(votes, self._floor)

    def _mean_opinion(self, batch: Batch) -> Floats:
        return log_shares(reduce_members(batch.values, SUM, self.member_weights_), self._floor)


def _pool(local: Floats, mean: Floats, trust: float) -> Floats:
    pooled: Floats = np.exp(trust * local + (1 - trust) * mean)
    return pooled


def _error_products(values: Floats, codes: Ints, weights: Floats, unit: float) -> Floats:
    """The inner products of the members' errors. A missing member errs as the others' mean does."""
    products = np.zeros((values.shape[1], values.shape[1]))
    for rows in cache_blocks(values):
        errors = fill_missing_members(values[rows].astype(np.float64) / unit)
        errors[np.arange(len(errors)), :, codes[rows]] -= 1
        errors *= np.sqrt(weights[rows, None, None])
        by_member = errors.transpose(1, 0, 2).reshape(len(products), -1)
        products += by_member @ by_member.T
    return products


def _least_squares_weights(products: Floats, ridge: float) -> Floats:
    """The non-negative weights, summing to one, that give the mean its least Brier score."""
    count = len(products)
    typical = np.trace(products) / count or 1.0
    upper = cholesky(products / typical + (ridge + 1e-9) * np.eye(count))
    # The least of w'Gw − 2Σw over w >= 0 is a multiple of the least of w'Gw with Σw = 1.
    target = solve_triangular(upper, np.ones(count), trans="T")
    weights = nnls(upper, target, maxiter=50 * count)[0]
    # A trace of weight lets any member answer where all the weighted ones are missing.
    weights = np.maximum(weights / weights.sum(), 1e-9)
    shares: Floats = weights / weights.sum()
    return shares
