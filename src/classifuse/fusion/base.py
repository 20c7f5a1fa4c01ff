"""What all fusers share: checking input, aligning it by name, blocks, threads and ties."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError

from classifuse.arrays import Array, Bools, Floats, Ints
from classifuse.errors import ClassifuseError
from classifuse.labels import encode_labels
from classifuse.parallel import map_threads, row_blocks
from classifuse.profiles import Profiles


class Batch(NamedTuple):
    """Checked rows, as a fuser's hooks see them. Hooks never write to these arrays."""

    values: Floats  # C-contiguous float32 or float64, >= 0. A missing member is NaN throughout.
    present: Bools | None  # (rows, members), or None when no member is missing.
    features: Floats | None


@dataclass(frozen=True)
class Training:
    """Checked training rows. Each has a positive weight and at least one member."""

    batch: Batch
    codes: Ints  # Indices into classes_. A class may have no rows.
    weights: Floats | None
    groups: Array | None


class Fuser(ClassifierMixin, BaseEstimator):
    """A scikit-learn classifier on decision profiles.

    A subclass writes `_support` and, if it learns, `_fit`. It keeps what it learns in attributes
    that end in `_` and hold arrays, plain values or other fusers, so that it can be saved.
    """

    _block_cells = 2**18  # Small enough that a block stays in cache between checking and fusing.

    def __init__(self, *, random_state: int | None = None, n_jobs: int | None = None) -> None:
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _fit(self, training: Training) -> None:
        """Learn from the rows. classes_, priors_ and n_members_ are already set."""

    def _support(self, batch: Batch) -> Floats:
        """Non-negative (rows, classes) for one block, on one thread. Rows need not sum to one."""
        raise NotImplementedError

    def _decide(self, batch: Batch) -> Ints:
        """The index of each row's class, for one block."""
        return self._probabilities(batch).argmax(axis=1)

    def fit(
        self,
        profiles: ArrayLike | Profiles,
        y: ArrayLike | None = None,
        *,
        features: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        classes: ArrayLike | None = None,
    ) -> Self:
        """Learn from profiles and their true classes."""
        named = isinstance(profiles, Profiles)
        if isinstance(profiles, Profiles):
            y = profiles.y if y is None else y
            classes = profiles.classes
        if y is None:
            raise ClassifuseError("fit needs the true classes, y.")
        batch = _batch(np.asarray(profiles), None if features is None else np.asarray(features))
        self.classes_, codes = encode_labels(y, classes)
        self.n_members_ = batch.values.shape[1]
        self.members_ = list(profiles.members) if named else None
        self.member_kinds_ = list(profiles.kinds) if named and profiles.kinds else None
        weights = None if sample_weight is None else np.asarray(sample_weight, dtype=float)
        counts = np.bincount(codes, weights, len(self.classes_))
        self.priors_ = counts / counts.sum()
        self._fit(Training(batch, codes, weights, None if groups is None else np.asarray(groups)))
        return self

    def predict_proba(
        self, profiles: ArrayLike | Profiles, *, features: ArrayLike | None = None
    ) -> Floats:
        """Each row's probability for each of `classes_`."""
        return self._by_blocks(self._probabilities, profiles, features)

    def predict(
        self, profiles: ArrayLike | Profiles, *, features: ArrayLike | None = None
    ) -> Array:
        """Each row's class."""
        return self.classes_[self._by_blocks(self._decide, profiles, features)]

    def _probabilities(self, batch: Batch) -> Floats:
        support = np.asarray(self._support(batch), dtype=np.float64)
        return support / support.sum(axis=1, keepdims=True)

    def _by_blocks(self, hook, profiles, features):
        if not hasattr(self, "classes_"):
            raise NotFittedError("Call fit first.")
        values = np.asarray(profiles)
        features = None if features is None else np.asarray(features)
        blocks = row_blocks(len(values), max(1, self._block_cells // values[0].size))
        return np.concatenate(
            map_threads(
                lambda rows: hook(
                    _batch(values[rows], None if features is None else features[rows])
                ),
                blocks,
                self.n_jobs,
            )
        )


def _batch(values: Array, features: Floats | None) -> Batch:
    values = np.ascontiguousarray(values, np.float32 if values.dtype == np.float32 else np.float64)
    present = ~np.isnan(values[:, :, 0])
    return Batch(values, None if present.all() else present, features)
