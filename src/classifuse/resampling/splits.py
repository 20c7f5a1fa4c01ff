"""The resampling schemes, and the splits that they give."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from numbers import Integral
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from classifuse.arrays import Array, Ints
from classifuse.errors import ClassifuseError
from classifuse.labels import encode_groups, encode_labels
from classifuse.metrics.inputs import check_column
from classifuse.resampling.dealing import deal_groups, deal_rows

SCHEMES = (
    "hold-out",
    "k-fold",
    "stratified",
    "repeated",
    "leave-one-out",
    "grouped",
    "time-ordered",
)
_DEFAULT_REPEATS = 5


@dataclass(frozen=True)
class Resampling:
    """How rows are split. Every scheme keeps a group's rows together when groups are given.

    Attributes:
        scheme: `hold-out` (stratified), `k-fold` (shuffled), `stratified`, `repeated`
            (stratified, several times), `leave-one-out` (one group, if there are groups),
            `grouped` (stratified, and insists on groups) or `time-ordered` (each block of rows is
            predicted from the rows above it).
        folds: The number of test parts. With fewer rows or groups, each is a part of its own.
        repeats: How many times to reshuffle and split: by default 5 for `repeated`, else 1.
        test_fraction: The share of rows that `hold-out` tests.
    """

    scheme: str = "stratified"
    folds: int = 5
    repeats: int | None = None
    test_fraction: float = 1 / 3

    def __post_init__(self) -> None:
        if self.scheme not in SCHEMES:
            raise ClassifuseError(
                f"There is no scheme {self.scheme!r}. Choose from: {', '.join(SCHEMES)}."
            )
        if not isinstance(self.folds, Integral) or self.folds < 2:
            raise ClassifuseError(f"folds must be a whole number from 2 up, not {self.folds!r}.")
        if not isinstance(self.n_repeats, Integral) or self.n_repeats < 1:
            raise ClassifuseError(f"repeats must be a whole number from 1, not {self.repeats!r}.")
        if self.n_repeats > 1 and self.scheme in ("leave-one-out", "time-ordered"):
            raise ClassifuseError(f"{self.scheme} always splits alike, so it takes no repeats.")
        if not 0 < self.test_fraction < 1:
            raise ClassifuseError(f"test_fraction must lie in (0, 1), not {self.test_fraction}.")

    @property
    def n_repeats(self) -> int:
        if self.repeats is None:
            return _DEFAULT_REPEATS if self.scheme == "repeated" else 1
        return self.repeats


@dataclass(frozen=True, eq=False)
class Split:
    """Row numbers to train and to test on, each ascending. Unpacks as (train, test).

    `repeat` and `fold` count from 0. No row is tested twice in one repeat.
    """

    test: Ints
    n_rows: int
    repeat: int = 0
    fold: int = 0
    train_only: Ints | None = None  # None is every other row: leave-one-out stays linear in size.

    @property
    def train(self) -> Ints:
        if self.train_only is not None:
            return self.train_only
        others = np.ones(self.n_rows, bool)
        others[self.test] = False
        return np.flatnonzero(others)

    def __iter__(self) -> Iterator[Ints]:
        return iter((self.train, self.test))


class Splitter(Protocol):
    """A scikit-learn cross-validator."""

    def split(self, X: Any, y: Any, groups: Any) -> Iterable[tuple[Ints, Ints]]: ...


CV: TypeAlias = int | str | Resampling | Splitter | Sequence[Any] | Array


def make_splits(
    cv: CV, y: ArrayLike, *, groups: ArrayLike | None = None, random_state: int | None = None
) -> list[Split]:
    """Split the rows of `y`.

    Args:
        cv: A number of stratified folds, a scheme's name, a `Resampling`, each row's fold label,
            a scikit-learn splitter, or (train, test) pairs.
        y: Each row's class.
        groups: Each row's group. No group is ever on both sides of a split.
        random_state: The seed of the shuffle.
    """
    _, codes = encode_labels(y)
    if len(codes) < 2:
        raise ClassifuseError(f"Resampling needs at least 2 rows, but got {len(codes)} sample(s).")
    group_codes = None if groups is None else _number(groups, len(codes), "groups")
    if isinstance(cv, str):
        cv = Resampling(cv)
    elif isinstance(cv, int | np.integer):
        cv = Resampling(folds=int(cv))
    if isinstance(cv, Resampling):
        return _from_scheme(cv, codes, group_codes, np.random.default_rng(random_state))
    splits = _as_given(cv, codes, group_codes)
    if group_codes is not None:
        _refuse_split_groups(splits, group_codes, np.asarray(groups))
    return splits


def is_time_ordered(splits: Sequence[Split]) -> bool:
    """Whether every split trains on earlier rows only, so that inner folds must do so too."""
    return all(split.train[-1] < split.test[0] for split in splits)


def _from_scheme(
    plan: Resampling, codes: Ints, groups: Ints | None, rng: np.random.Generator
) -> list[Split]:
    if groups is None and plan.scheme == "grouped":
        raise ClassifuseError("The grouped scheme needs each row's group. Give groups, or --group.")
    n_units = len(codes) if groups is None else int(groups.max()) + 1
    if n_units < 2:
        raise ClassifuseError("All rows are in one group, so none can be held out.")
    if plan.scheme == "leave-one-out":
        return _from_parts(np.arange(len(codes)) if groups is None else groups)
    if plan.scheme == "time-ordered":
        return _forward_in_time(len(codes), plan.folds, groups)

    hold_out = plan.scheme == "hold-out"
    n_parts = min(plan.folds, n_units)
    two_shares = np.array([1 - plan.test_fraction, plan.test_fraction])
    shares = two_shares if hold_out else np.full(n_parts, 1 / n_parts)
    strata = np.zeros_like(codes) if plan.scheme == "k-fold" else codes
    splits = []
    for repeat in range(plan.n_repeats):
        if groups is None:
            parts = deal_rows(strata, shares, rng)
        else:
            parts = deal_groups(strata, groups, shares, rng)
        if hold_out:
            splits.append(Split(np.flatnonzero(parts), len(parts), repeat))
        else:
            splits += _from_parts(parts, repeat)
    return splits


def _from_parts(parts: Ints, repeat: int = 0) -> list[Split]:
    order = np.argsort(parts.astype(np.min_scalar_type(parts.max())), kind="stable")
    tests = np.split(order, np.cumsum(np.bincount(parts))[:-1])
    return [Split(test, len(parts), repeat, fold) for fold, test in enumerate(tests)]


def _forward_in_time(n_rows: int, folds: int, groups: Ints | None) -> list[Split]:
    """Cut the rows into one block more than there are folds: the first is never tested."""
    starts = np.arange(n_rows) if groups is None else np.flatnonzero(np.diff(groups, prepend=-1))
    n_blocks = min(folds + 1, len(starts))
    cuts = [*starts[np.arange(1, n_blocks) * len(starts) // n_blocks], n_rows]
    splits = []
    for fold, (start, stop) in enumerate(pairwise(cuts)):
        train = np.arange(start)
        if groups is not None:
            train = train[~np.isin(groups[:start], groups[start:stop])]
        if not len(train):
            raise ClassifuseError(
                "The groups span the whole period, so no earlier row is left to train on. "
                "Use time order without groups, or the grouped scheme."
            )
        splits.append(Split(np.arange(start, stop), n_rows, 0, fold, train))
    return splits


def _as_given(cv: Any, codes: Ints, groups: Ints | None) -> list[Split]:
    if hasattr(cv, "split"):
        # Splitters that ignore groups warn when given some; their splits are checked afterwards.
        wants_groups = groups is not None and _uses_groups(cv)
        pairs = cv.split(np.empty((len(codes), 1)), codes, groups if wants_groups else None)
        return _from_pairs(pairs, len(codes))
    if not isinstance(cv, Iterable):
        raise ClassifuseError(
            f"cv must be a number of folds, a scheme, fold labels or a splitter, not {cv!r}."
        )
    given: Any = cv if hasattr(cv, "__array__") else list(cv)
    if isinstance(given, list) and given and isinstance(given[0], Split | tuple | list):
        return _from_pairs(given, len(codes))
    parts = _number(given, len(codes), "cv")
    if parts.max() == 0:
        raise ClassifuseError("All rows have the same fold label. At least two folds are needed.")
    return _from_parts(parts)


def _uses_groups(splitter: Any) -> bool:
    if not hasattr(splitter, "get_metadata_routing"):
        return True
    return bool(splitter.get_metadata_routing().consumes("split", ["groups"]))


def _from_pairs(pairs: Iterable[Any], n_rows: int) -> list[Split]:
    """Number the splits. A new repeat starts wherever a row comes to be tested again."""
    splits = []
    rows = np.arange(n_rows)
    tested = np.zeros(n_rows, bool)
    repeat = fold = 0
    for pair in pairs:
        try:
            train, test = (np.sort(rows[side]) for side in pair)
        except (IndexError, ValueError) as error:
            raise ClassifuseError(f"A split is not two sets of the {n_rows} rows.") from error
        if not len(train) or not len(test) or np.isin(test, train).any():
            raise ClassifuseError("Each split needs rows to train on, and other rows to test on.")
        if tested[test].any():
            tested[:] = False
            repeat, fold = repeat + 1, 0
        tested[test] = True
        splits.append(Split(test, n_rows, repeat, fold, train))
        fold += 1
    if not splits:
        raise ClassifuseError("cv gave no splits.")
    return splits


def _number(labels: ArrayLike, n_rows: int, what: str) -> Ints:
    return check_column(encode_groups(labels, what)[1], n_rows, what)


def _refuse_split_groups(splits: list[Split], codes: Ints, groups: Array) -> None:
    for train, test in splits:
        leaking = test[np.isin(codes[test], codes[train])]
        if len(leaking):
            raise ClassifuseError(
                f"The given folds both train and test on group {str(groups[leaking[0]])!r}. "
                "Give a number of folds instead, which keeps each group whole."
            )
