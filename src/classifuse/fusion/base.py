"""What all fusers share: fitting, aligning by name, blocks, threads, and rows with no support."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils.metadata_routing import UNUSED

from classifuse.arrays import Array, Floats, Ints
from classifuse.errors import ClassifuseError
from classifuse.fusion import inputs
from classifuse.fusion.batch import (
    BLOCK_CELLS,
    Batch,
    Training,
    cache_blocks,
    make_batch,
    top_classes,
)
from classifuse.kernels.batches import normalise
from classifuse.metrics.inputs import column_names, columns_by_name
from classifuse.metrics.of_labels import accuracy
from classifuse.parallel import map_threads
from classifuse.profiles import Profiles

__all__ = ["Batch", "Fuser", "Training"]


class Fuser(ClassifierMixin, BaseEstimator):
    """A scikit-learn classifier on decision profiles.

    A subclass writes `_support` and, if it learns, `_fit`. It keeps what it learns in attributes
    that end in `_` and hold arrays, plain values or other fusers, so that it can be saved.

    Attributes:
        classes_: The labels, in the order of the profiles' class axis and of `predict_proba`.
        priors_: Each class's share of the training rows' weight.
        n_members_: The length of the member axis.
        members_: The members' names, if the fuser was fitted on `Profiles`.
        member_kinds_: What each member's file held, if they were read from files.
        positive_: The class that a file's lone score column stood for, if there was one.
        feature_names_: The columns of `features`, if the fuser uses them and they were named.
    """

    learns: ClassVar[bool] = True  # A fuser that does not can be fitted without y.
    uses_features: ClassVar[bool] = False  # Others ignore `features`.
    _block_cells = BLOCK_CELLS
    feature_names_: list[Any] | None = None

    # scikit-learn takes every argument that is not called X or y for metadata to route.
    __metadata_request__fit: ClassVar = {"profiles": UNUSED}
    __metadata_request__predict: ClassVar = {"profiles": UNUSED}
    __metadata_request__predict_proba: ClassVar = {"profiles": UNUSED}

    def __init__(self, *, random_state: int | None = None, n_jobs: int | None = None) -> None:
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _prepare(self) -> None:
        """Check the options, with or without y. classes_, priors_ and n_members_ are set."""

    def _fit(self, training: Training) -> None:
        """Learn from the rows, which have at least two classes."""

    def _support(self, batch: Batch) -> Floats:
        """Non-negative (rows, classes) for one block, on one thread. Rows need not sum to one."""
        raise NotImplementedError

    def _probabilities(self, batch: Batch) -> Floats:
        """The supports of one block, scaled to sum to one."""
        support = np.ascontiguousarray(self._support(batch), np.float64)
        probabilities = np.empty(support.shape)
        if normalise(support, probabilities):
            # All classes tie at zero, as when each has a veto, and ties go to the mean support.
            tied = ~probabilities.any(axis=1)
            totals = np.einsum("nlc->nc", np.fmax(batch.values[tied], 0), dtype=np.float64)
            probabilities[tied] = totals / totals.sum(axis=1, keepdims=True)
        return probabilities

    def _answer(self, batch: Batch) -> tuple[Ints, Floats]:
        """The index of each row's class, and the probabilities, for one block."""
        probabilities = self._probabilities(batch)
        return top_classes(probabilities, batch.values), probabilities

    def _decide(self, batch: Batch) -> Ints:
        """The index of each row's class. Some fusers can tell it without the probabilities."""
        return self._answer(batch)[0]

    def _decide_from_priors(self) -> int:
        """The index of the class for a row on which no member supports any class."""
        return int(self.priors_.argmax())

    def _blocks(self, values: Array) -> list[slice]:
        """The blocks of rows that threads share, where there are over `_block_cells` cells."""
        return cache_blocks(values, self._block_cells)

    def has_decision_rule(self) -> bool:
        """Whether this fitted fuser's `predict` may pass over a class that is the most probable."""
        return False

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
        """Learn from profiles and their true classes.

        Args:
            profiles: Non-negative supports, (samples, members, classes). A member that is NaN for
                every class is missing on that row; NaN for only some classes means zero.
                `Profiles` also supply their own y, sample weights, groups and classes.
            y: Each row's class. A fixed rule needs none.
            features: (samples, features), for the fusers that look at them.
            sample_weight: How many rows each row counts for.
            groups: Rows that a fuser's own cross-validation keeps together.
            classes: The labels along the class axis. By default, those of y in sorted order.
        """
        self._forget()
        given = inputs.check_input(
            profiles, y, classes=classes, sample_weight=sample_weight, groups=groups
        )
        try:
            self._describe(given, profiles if isinstance(profiles, Profiles) else None)
            if self.uses_features and (names := column_names(features)):
                self.feature_names_ = names
            self._prepare()
            if self.learns:
                self._fit(self._training_rows(given, features))
            else:
                for rows in cache_blocks(given.values):
                    make_batch(given.values[rows], None, rows.start)  # Only to check them.
        except BaseException:
            self._forget()  # Half a fit would predict, and wrongly.
            raise
        return self

    def predict_proba(
        self, profiles: ArrayLike | Profiles, *, features: ArrayLike | None = None
    ) -> Floats:
        """Each row's probability for each of `classes_`. A row with no support gets the priors."""
        return self._by_blocks(self._probabilities, profiles, features, lambda: self.priors_)

    def predict(
        self, profiles: ArrayLike | Profiles, *, features: ArrayLike | None = None
    ) -> Array:
        """Each row's class."""
        chosen = self._by_blocks(self._decide, profiles, features, self._decide_from_priors)
        labels: Array = self.classes_[chosen]
        return labels

    def decide(
        self, profiles: ArrayLike | Profiles, *, features: ArrayLike | None = None
    ) -> tuple[Ints, Floats]:
        """In one pass, the index in `classes_` of what `predict` gives, and `predict_proba`."""
        values, order = self._align(profiles)
        table = self._check_features(features, len(values))
        uninformed = self._decide_from_priors(), self.priors_
        chosen, probabilities = self._gather(self._answer, values, order, table, uninformed)
        return chosen, probabilities

    def score(
        self,
        X: ArrayLike | Profiles,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        features: ArrayLike | None = None,
    ) -> float:
        """The accuracy of `predict` on the profiles X."""
        return accuracy(y, self.predict(X, features=features), sample_weight=sample_weight)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        tags.input_tags.three_d_array = True
        tags.input_tags.allow_nan = True
        tags.input_tags.positive_only = True
        tags.target_tags.required = self.learns
        return tags

    def _forget(self) -> None:
        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)

    def _describe(self, given: inputs.Input, named: Profiles | None) -> None:
        counts = np.ones(len(given.classes))
        if given.codes is not None:
            counts = np.bincount(given.codes, given.weights, len(counts)).astype(np.float64)
        self.classes_: Array = given.classes
        self.priors_: Floats = counts / counts.sum()
        self.n_members_ = int(given.values.shape[1])
        self.members_ = None if named is None else list(named.members)
        self.member_kinds_ = list(named.kinds) if named is not None and named.kinds else None
        self.positive_ = None if named is None else named.positive

    def _training_rows(self, given: inputs.Input, features: ArrayLike | None) -> Training:
        values, _, codes, weights, groups = given
        if codes is None:
            raise ClassifuseError(
                f"{type(self).__name__} learns from the true classes, so fit needs y. "
                "Only the fixed rules, such as mean and majority, work without them."
            )
        batch, usable = make_batch(values, self._check_features(features, len(values)))
        if weights is not None and not weights.all():
            usable = weights > 0 if usable is None else usable & (weights > 0)
        if usable is not None:
            batch, codes = batch.take(usable), codes[usable]
            weights = None if weights is None else weights[usable]
            groups = None if groups is None else groups[usable]
        if len(codes) == 0:
            raise ClassifuseError("Every member is missing or all zero on every training row.")
        if (codes == codes[0]).all():
            raise inputs.single_class_error(self.classes_[codes[0]])
        return Training(batch, codes, weights, groups)

    def _check_features(self, features: ArrayLike | None, n_rows: int) -> Floats | None:
        if features is None or not self.uses_features:
            return None
        return inputs.check_features(columns_by_name(features, self.feature_names_), n_rows)

    def _align(self, profiles: ArrayLike | Profiles) -> tuple[Array, tuple[Any, ...] | None]:
        """The array and, unless it has it already, the index that gives it the training order."""
        if not hasattr(self, "priors_"):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        shape = (self.n_members_, len(self.priors_))
        usual = (shape, "f")  # This case is kept short, for single rows.
        if type(profiles) is np.ndarray and (profiles.shape[1:], profiles.dtype.kind) == usual:
            return profiles, None
        values = inputs.check_values(profiles)
        members, classes = list(range(values.shape[1])), list(range(values.shape[2]))
        in_place = (members, classes)
        if isinstance(profiles, Profiles):
            classes = inputs.class_positions(profiles.classes, self.classes_)
            if self.members_ is not None:
                members = inputs.member_positions(profiles.members, self.members_)
        if (len(members), len(classes)) != shape:
            raise ClassifuseError(
                f"The profiles have shape {values.shape}, but the fuser was fitted on "
                f"{shape[0]} members and {shape[1]} classes."
            )
        if (members, classes) == in_place:
            return values, None
        return values, (slice(None), *np.ix_(members, classes))

    def _by_blocks(
        self,
        hook: Callable[[Batch], Array],
        profiles: ArrayLike | Profiles,
        features: ArrayLike | None,
        uninformed: Callable[[], Any],
    ) -> Array:
        """Run a hook on checked blocks of rows. Rows with no support get `uninformed()` instead."""
        values, order = self._align(profiles)
        table = None if features is None else self._check_features(features, len(values))
        if order is None and 0 < values.size <= self._block_cells:
            batch, informed = make_batch(values, table)
            if informed is None:
                return hook(batch)
        return self._gather(lambda batch: [hook(batch)], values, order, table, [uninformed()])[0]

    def _gather(
        self,
        hook: Callable[[Batch], Sequence[Array]],
        values: Array,
        order: tuple[Any, ...] | None,
        table: Floats | None,
        uninformed: Sequence[Any],
    ) -> list[Array]:
        """Join each of a hook's answers over the blocks, which threads share."""
        defaults = [np.asarray(default) for default in uninformed]
        answers = [np.empty((len(values), *each.shape), each.dtype) for each in defaults]

        def answer(rows: slice) -> None:
            block = values[rows] if order is None else values[rows][order]
            batch, informed = make_batch(block, None if table is None else table[rows], rows.start)
            if informed is None:
                for out, found in zip(answers, hook(batch), strict=True):
                    out[rows] = found
                return
            for out, default in zip(answers, defaults, strict=True):
                out[rows] = default
            if informed.any():
                for out, found in zip(answers, hook(batch.take(informed)), strict=True):
                    out[rows][informed] = found

        map_threads(answer, self._blocks(values), self.n_jobs)
        return answers
