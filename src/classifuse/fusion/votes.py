"""Fusers that learn from the members' votes alone, so they suit members that give only labels."""

import numpy as np

from classifuse.arrays import Array, Floats, Ints
from classifuse.fusion.base import Fuser
from classifuse.fusion.batch import Batch, Training, member_votes
from classifuse.fusion.rules import count_votes
from classifuse.kernels.learned_rules import add_table_rows


class _VoteTable(Fuser):
    """Keeps a table of keys × classes. It is sparse, as most pairs never occur."""

    def _count(self, keys: Ints, training: Training) -> tuple[Ints, Floats]:
        """The cells (key × classes + class) that training rows fall in, and the weight in each."""
        cells = keys.astype(np.intp) * len(self.classes_) + training.codes
        weights = np.ones(len(cells)) if training.weights is None else training.weights
        cells, weights = cells[keys >= 0], weights[keys >= 0]
        if cells.max(initial=0) > 16 * len(cells):
            cells, places = np.unique(cells, return_inverse=True)
            return cells, np.bincount(places, weights).astype(np.float64)
        counts = np.bincount(cells, weights).astype(np.float64, copy=False)
        cells = np.flatnonzero(counts)
        return cells, counts[cells]

    def _keep(self, cells: Ints, amounts: Floats, n_keys: int) -> None:
        keys, self.table_classes_ = np.divmod(cells, len(self.classes_))
        self.table_starts_ = np.pad(np.bincount(keys, minlength=n_keys).cumsum(), (1, 0))
        self.table_amounts_ = amounts

    def _look_up(self, keys: Ints) -> Floats:
        """The sum of the table's rows under each row's keys."""
        totals = np.zeros((len(keys), len(self.classes_)))
        add_table_rows(keys, self.table_starts_, self.table_classes_, self.table_amounts_, totals)
        return totals


class BehaviourKnowledgeSpace(_VoteTable):
    """The training classes of the rows that had the same tuple of votes (Huang and Suen, 1995).

    A tuple that never occurred falls back to `majority`. Being missing counts as a kind of vote.
    """

    def _fit(self, training: Training) -> None:
        # A tuple is known by a 64-bit hash: among a million, two collide once in 10⁷ fits.
        self.multipliers_ = np.random.PCG64(0).random_raw(self.n_members_) | np.uint64(1)
        hashes = self._hash(member_votes(training.batch.values))
        self.tuples_, tuple_of_row = np.unique(hashes, return_inverse=True)
        self._keep(*self._count(tuple_of_row, training), len(self.tuples_))

    def _support(self, batch: Batch) -> Floats:
        votes = member_votes(batch.values)
        hashes = self._hash(votes)
        keys = np.minimum(np.searchsorted(self.tuples_, hashes), len(self.tuples_) - 1)
        seen = (self.tuples_[keys] == hashes)[:, None]
        counts = self._look_up(np.where(seen, keys[:, None], -1))
        return np.where(seen, counts, count_votes(votes, len(self.classes_)))

    def _hash(self, votes: Ints) -> Array:
        hashes: Array = np.einsum(
            "rm,m->r", votes, self.multipliers_, dtype=np.uint64, casting="unsafe"
        )
        return hashes


class NaiveBayes(_VoteTable):
    """The prior times each member's chance of its vote given the class (Xu, Krzyżak, Suen, 1992).

    With M classes, that chance is (rows of the class with that vote + 1/M) / (rows of the class
    on which the member voted + 1), so that a vote never seen with a class is not a veto.
    """

    def _fit(self, training: Training) -> None:
        n_classes = len(self.classes_)
        tables = [self._count(votes, training) for votes in member_votes(training.batch.values).T]
        self.log_totals_ = np.log1p(
            [np.bincount(cells % n_classes, counts, n_classes) for cells, counts in tables]
        )
        cells = np.concatenate([own + m * n_classes**2 for m, (own, _) in enumerate(tables)])
        counts = np.concatenate([own for _, own in tables])
        # The factor 1/M is the same for every class. Without it, a count of zero adds zero.
        self._keep(cells, np.log1p(n_classes * counts), self.n_members_ * n_classes)

    def _support(self, batch: Batch) -> Floats:
        votes = member_votes(batch.values)
        first_keys = np.arange(self.n_members_) * len(self.classes_)
        logs = self._look_up(np.where(votes >= 0, votes + first_keys, -1))
        logs -= np.einsum("rm,mc->rc", (votes >= 0).astype(np.float64), self.log_totals_)
        with np.errstate(divide="ignore"):
            logs += np.log(self.priors_)
        support: Floats = np.exp(logs - logs.max(axis=1, keepdims=True))
        return support
