"""Fixed rules, which need no training (Kittler, Hatef, Duin and Matas, 1998)."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from classifuse.arrays import Floats, Ints
from classifuse.errors import ClassifuseError, listing
from classifuse.fusion.base import Fuser
from classifuse.fusion.batch import Batch, member_votes
from classifuse.kernels import rules as kernels
from classifuse.limits import MAX_MEMBERS
from classifuse.metrics.inputs import check_weights

_EQUAL_WEIGHTS = np.ones(MAX_MEMBERS)


def reduce_members(values: Floats, operation: int, weights: Floats = _EQUAL_WEIGHTS) -> Floats:
    """The weighted sum, minimum, maximum or product over the members that are present."""
    support = np.empty((len(values), values.shape[2]))
    kernels.reduce_members(values, operation, weights, support)
    return support


def count_votes(votes: Ints, n_classes: int, weights: Floats = _EQUAL_WEIGHTS) -> Floats:
    """The weight of the votes for each class."""
    counts = np.zeros((len(votes), n_classes))
    kernels.count_votes(votes, weights, counts)
    return counts


class FixedRule(Fuser):
    """A fuser that learns nothing but the names of its members and classes, and the priors."""

    learns = False
    _block_cells = 2**20  # With so little work in a cell, smaller blocks would queue for the GIL.


class WeightedRule(FixedRule):
    """A rule in which some members may count for more than others.

    Args:
        weights: One for each member, in order, or a dict from member name to weight.
    """

    def __init__(
        self,
        *,
        weights: ArrayLike | Mapping[str, float] | None = None,
        random_state: int | None = None,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(random_state=random_state, n_jobs=n_jobs)
        self.weights = weights

    def _prepare(self) -> None:
        weights: Any = np.ones(self.n_members_) if self.weights is None else self.weights
        if hasattr(weights, "keys"):  # A dict, or a pandas Series.
            weights = self._in_member_order(dict(weights))
        try:
            self.weights_ = np.array(check_weights(weights, self.n_members_))
        except ClassifuseError as error:
            raise ClassifuseError(
                f"weights must hold a number for each of the {self.n_members_} members: finite, "
                "not negative and not all zero."
            ) from error

    def _in_member_order(self, weights: dict[object, float]) -> list[float]:
        for names in (self.members_ or [], range(self.n_members_)):
            if names and set(weights) == set(names):
                return [weights[name] for name in names]
        members = listing(self.members_) if self.members_ else "unnamed, so give a list"
        raise ClassifuseError(f"weights names {listing(weights)}, but the members are {members}.")


class Majority(WeightedRule):
    """Each member votes for its top class. A class's probability is its share of the votes."""

    def _support(self, batch: Batch) -> Floats:
        return count_votes(member_votes(batch.values), batch.values.shape[2], self.weights_)


class Mean(WeightedRule):
    """The mean of the members' supports."""

    def _support(self, batch: Batch) -> Floats:
        return reduce_members(batch.values, kernels.SUM, self.weights_)


class Borda(WeightedRule):
    """Each member gives a class a point for every class that it ranks lower, and half for a tie."""

    def _support(self, batch: Batch) -> Floats:
        values = batch.values
        points = np.zeros((len(values), values.shape[2]))
        kernels.add_borda_points(values, values.argsort(axis=2), self.weights_, points)
        return points


class Minimum(FixedRule):
    """The least support that any member gives each class."""

    def _support(self, batch: Batch) -> Floats:
        return reduce_members(batch.values, kernels.MINIMUM)


class Maximum(FixedRule):
    """The most support that any member gives each class."""

    def _support(self, batch: Batch) -> Floats:
        return reduce_members(batch.values, kernels.MAXIMUM)


class Product(FixedRule):
    """The product of the members' supports. One zero is a veto."""

    def _support(self, batch: Batch) -> Floats:
        support = reduce_members(batch.values, kernels.PRODUCT)
        kernels.rescue_products(batch.values, support)
        return support


class Median(FixedRule):
    """The median of the members' supports."""

    def _support(self, batch: Batch) -> Floats:
        return _trimmed_means(batch.values, 0.5)


class TrimmedMean(FixedRule):
    """The mean of each class's supports, without the highest and the lowest.

    Args:
        trim: The share of the members to leave out at each end, rounded down.
    """

    def __init__(
        self, *, trim: float = 0.2, random_state: int | None = None, n_jobs: int | None = None
    ) -> None:
        super().__init__(random_state=random_state, n_jobs=n_jobs)
        self.trim = trim

    def _prepare(self) -> None:
        if not (isinstance(self.trim, int | float | np.floating) and 0 <= self.trim <= 0.5):
            raise ClassifuseError(f"trim must be between 0 and 0.5, not {self.trim!r}.")
        self.trim_ = float(self.trim)

    def _support(self, batch: Batch) -> Floats:
        return _trimmed_means(batch.values, self.trim_)


def _trimmed_means(values: Floats, trim: float) -> Floats:
    support = np.empty((len(values), values.shape[2]))
    kernels.trimmed_means(values, trim, kernels.sorting_network(values.shape[1]), support)
    return support
