"""Fusers that learn from the members' votes alone, so they suit members that give only labels."""

import numpy as np
from scipy.sparse import coo_array, csr_array

from classifuse.arrays import Array, Floats, Ints
from classifuse.fusion.base import Fuser
from classifuse.fusion.batch import Batch, Training, member_votes
from classifuse.fusion.rules import count_votes
from classifuse.kernels.learned_rules import add_table_rows


class _VoteTable(Fuser):
    """Keeps a table of keys × classes. It is sparse, as most pairs never occur."""

    def _count(self, keys: Ints, n_keys: int, training: Training) -> csr_array:
        """The training weight of each class under each key; a row has a key in each column."""
        weights = np.ones(len(keys)) if training.weights is None else training.weights
        given = keys >= 0
        weights, codes = (
            np.broadcast_to(column[:, None], keys.shape)[given]
            for column in (weights, training.codes)
        )
        return coo_array((weights, (keys[given], codes)), (n_keys, len(self.classes_))).tocsr()

    def _keep(self, table: csr_array) -> None:
        self.table_starts_ = table.indptr.astype(np.intp)
        self.table_classes_ = table.indices.astype(np.intp)
        self.table_amounts_ = table.data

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
        self.cells_, cell_of_row = np.unique(hashes, return_inverse=True)
        self._keep(self._count(cell_of_row[:, None], len(self.cells_), training))

    def _support(self, batch: Batch) -> Floats:
        votes = member_votes(batch.values)
        hashes = self._hash(votes)
        cells = np.minimum(np.searchsorted(self.cells_, hashes), len(self.cells_) - 1)
        seen = (self.cells_[cells] == hashes)[:, None]
        counts = self._look_up(np.where(seen, cells[:, None], -1))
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
        keys = self._keys(member_votes(training.batch.values))
        table = self._count(keys, self.n_members_ * n_classes, training)
        self.log_totals_ = np.log1p(
            [table[start : start + n_classes].sum(axis=0) for start in self._first_keys()]
        )
        # The factor 1/M is the same for every class. Without it, a count of zero adds zero.
        table.data = np.log1p(n_classes * table.data)
        self._keep(table)

    def _support(self, batch: Batch) -> Floats:
        votes = member_votes(batch.values)
        logs = self._look_up(self._keys(votes))
        logs -= np.einsum("rm,mc->rc", (votes >= 0).astype(np.float64), self.log_totals_)
        with np.errstate(divide="ignore"):
            logs += np.log(self.priors_)
        support: Floats = np.exp(logs - logs.max(axis=1, keepdims=True))
        return support

    def _first_keys(self) -> Ints:
        return np.arange(self.n_members_) * len(self.classes_)

    def _keys(self, votes: Ints) -> Ints:
        return np.where(votes >= 0, votes + self._first_keys(), -1)
