"""Cross-validating fusers on shared folds."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from classifuse.arrays import Array, Floats, Ints
from classifuse.distinct import Slots
from classifuse.errors import ClassifuseError
from classifuse.fusion.base import Fuser
from classifuse.fusion.pruning import choose_members
from classifuse.parallel import Progress, map_tasks, map_threads, row_blocks
from classifuse.profiles import Profiles
from classifuse.resampling import Split, gather
from classifuse.seeding import seeded_copy
from classifuse.workflows.apply import decide
from classifuse.workflows.scoring import Answers

_BLOCK_CELLS = 2**19
_HELD_CELLS = 2**22
_MANY_CLASSES = 200  # Templates grow with the square of the classes.
_WITHHELD_CELLS = 10**7  # Bounds the work of predicting once more for every member.
_FEWEST_WITHHELD_ROWS = 2_000


class Rows(NamedTuple):
    """Rows to learn from."""

    profiles: Profiles
    y: Slots
    features: Floats | None


@dataclass(frozen=True, eq=False)
class Contest:
    """The rows and folds that all methods share."""

    profiles: Profiles
    codes: Ints  # Each row's true class.
    features: Floats | None
    splits: Sequence[Split]
    max_members: int | None
    random_state: int | None
    n_jobs: int | None

    @cached_property
    def rows(self) -> Ints:
        """The tested rows, in the order of `answers`. Repeated folds test a row several times."""
        return gather([split.test for split in self.splits], self.splits).rows

    @property
    def units(self) -> Array | None:
        """Which of `rows` are one piece of evidence: a group, or a row that is tested again."""
        if self.profiles.groups is not None:
            return self.profiles.groups[self.rows]
        return self.rows if self.splits[-1].repeat else None

    def fit(
        self, fusers: Mapping[str, Fuser], progress: Progress | None = None
    ) -> Iterator[tuple[str, list[Fuser]]]:
        """Each method's name, with its fitted fuser for each fold."""
        # With many classes, the fitted fusers of all methods would dwarf the profiles.
        apart = len(self.profiles.classes) > _MANY_CLASSES
        heats = [{name: fuser} for name, fuser in fusers.items()] if apart else [fusers]
        # Large folds go one at a time, so that all methods share a single copy of the rows.
        # A lone method needs two folds to run anything side by side.
        at_once = max(2 if apart else 1, _HELD_CELLS // self.profiles.values.size)
        done = count(1)
        for heat in heats:
            fitted: dict[str, list[Fuser]] = {name: [] for name in heat}
            seconds = dict.fromkeys(heat, 0.0)
            for some in row_blocks(len(self.splits), at_once):
                # The slowest so far start first, so that no core idles at the end of a fold.
                queue = {name: heat[name] for name in sorted(heat, key=lambda it: -seconds[it])}
                for name, fuser, taken in self._fit_folds(queue, some):
                    seconds[name] = taken
                    fitted[name].append(fuser)
                    if progress:
                        progress(next(done), len(fusers) * len(self.splits))
            yield from fitted.items()

    def answers(self, fitted: Sequence[Fuser]) -> Answers:
        """One method's out-of-fold answers. They are made on demand, as they take much memory."""
        predicted = np.empty(len(self.rows), np.intp)
        probabilities = np.empty((len(self.rows), len(self.profiles.classes)))

        def answer(block: tuple[int, Ints]) -> None:
            fold, places = block
            rows = self._unlabelled(self.rows[places])
            predicted[places], probabilities[places] = decide(fitted[fold], *rows)

        map_threads(answer, self._blocks, self.n_jobs)
        return Answers(predicted, probabilities)

    def refit(self, fuser: Fuser, features: ArrayLike | None) -> Fuser:
        """The fuser fitted on all the rows. `features` are the caller's own, with their names."""
        profiles, y, _ = self._training(slice(None), self._kept(slice(None)))
        model = self._copy(fuser, self.n_jobs).fit(profiles, y, features=features)
        model.set_params(n_jobs=fuser.n_jobs)  # This machine's cores say nothing of the next one's.
        return model

    def withholding(self, fitted: Sequence[Fuser]) -> tuple[Ints, Callable[[int | None], Answers]]:
        """Some tested rows, and what gives the answers there with one member, or none, withheld."""
        n_members, n_classes = self.profiles.shape[1:]
        wanted = max(_FEWEST_WITHHELD_ROWS, _WITHHELD_CELLS // (n_members**2 * n_classes))
        rng = np.random.default_rng(self.random_state)
        tests = [rng.permutation(s.test)[: max(1, wanted // len(self.splits))] for s in self.splits]
        parts = [self._unlabelled(rows) for rows in tests]

        def without(member: int | None) -> Answers:
            answers = []
            for fuser, (profiles, features) in zip(fitted, parts, strict=True):
                values = profiles.values.copy()
                if member is not None:
                    values[:, member] = np.nan
                answers.append(decide(fuser, replace(profiles, values=values), features))
            return Answers(*map(np.concatenate, zip(*answers, strict=True)))

        return np.concatenate(tests), without

    @cached_property
    def _blocks(self) -> list[tuple[int, Ints]]:
        """Positions in `rows`, a few at a time, each with the split that tests them."""
        numbers = [np.full(len(split.test), i) for i, split in enumerate(self.splits)]
        by_split = np.argsort(gather(numbers, self.splits).values, kind="stable")
        own = np.split(by_split, np.cumsum([len(each) for each in numbers])[:-1])
        size = max(1, _BLOCK_CELLS // self.profiles.values[0].size)
        return [(i, it[some]) for i, it in enumerate(own) for some in row_blocks(len(it), size)]

    @cached_property
    def _kept_by_fold(self) -> list[list[int] | None]:
        """Members are chosen anew in each fold, or the choice would have seen the scored rows."""
        return map_threads(lambda split: self._kept(split.train), self.splits, self.n_jobs)

    def _fit_folds(
        self, fusers: Mapping[str, Fuser], some: slice
    ) -> Iterator[tuple[str, Fuser, float]]:
        splits = self.splits[some]
        # A lone task keeps the cores to itself.
        n_jobs = self.n_jobs if len(fusers) == len(splits) == 1 else 1
        tasks = []
        for split, kept in zip(splits, self._kept_by_fold[some], strict=True):
            training = self._training(split.train, kept)
            tasks += [
                (name, self._copy(it, n_jobs), split.fold, training) for name, it in fusers.items()
            ]
        return map_tasks(_fit_fold, tasks, self.n_jobs, prefer="threads")

    def _training(self, rows: Array | slice, members: list[int] | None) -> Rows:
        profiles = self.profiles[rows]
        return Rows(
            profiles if members is None else profiles.keep_members(members),
            Slots(profiles.classes, self.codes[rows]),
            self._features_of(rows),
        )

    def _unlabelled(self, rows: Ints) -> tuple[Profiles, Floats | None]:
        """Only what predicting needs."""
        bare = Profiles(self.profiles.values, self.profiles.members, self.profiles.classes)
        return bare[rows], self._features_of(rows)

    def _features_of(self, rows: Array | slice) -> Floats | None:
        return None if self.features is None else self.features[rows]

    def _copy(self, fuser: Fuser, n_jobs: int | None) -> Fuser:
        copy: Fuser = seeded_copy(fuser, self.random_state).set_params(n_jobs=n_jobs)
        return copy

    def _kept(self, rows: Array | slice) -> list[int] | None:
        if self.max_members is None or self.max_members >= len(self.profiles.members):
            return None
        labelled = replace(self.profiles[rows], y=self.profiles.classes[self.codes[rows]])
        return choose_members(labelled, self.max_members, self.random_state)


def _fit_fold(name: str, fuser: Fuser, fold: int, training: Rows) -> tuple[str, Fuser, float]:
    start = time.perf_counter()
    try:
        fuser.fit(training.profiles, training.y, features=training.features)
    except ClassifuseError as error:
        raise ClassifuseError(f"Cannot fit {name} in fold {fold + 1}: {error}") from error
    return name, fuser.set_params(n_jobs=1), time.perf_counter() - start
