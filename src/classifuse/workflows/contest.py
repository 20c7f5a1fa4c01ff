"""Cross-validating fusers on shared folds."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from classifuse.arrays import Array, Floats, Ints
from classifuse.errors import ClassifuseError
from classifuse.fusion.base import Fuser
from classifuse.fusion.pruning import choose_members
from classifuse.members.fitting import seeded_copy
from classifuse.parallel import Progress, map_tasks
from classifuse.profiles import Profiles
from classifuse.resampling import Split, gather
from classifuse.workflows.apply import Decisions, decide
from classifuse.workflows.scoring import Answers

_HELD_CELLS = 2**24
_WITHHELD_CELLS = 2 * 10**7  # Bounds the work of predicting once more for every member.
_FEWEST_WITHHELD_ROWS = 2_000


class Rows(NamedTuple):
    """One side of a fold."""

    profiles: Profiles
    features: Floats | None


class Run(NamedTuple):
    """A method's out-of-fold answers, and the fuser of each fold."""

    answers: Answers
    fusers: list[Fuser]


@dataclass(frozen=True, eq=False)
class Contest:
    """The rows and folds that all methods share."""

    profiles: Profiles
    features: Floats | None
    splits: Sequence[Split]
    max_members: int | None
    random_state: int | None
    n_jobs: int | None

    def runs(
        self, fusers: Mapping[str, Fuser], progress: Progress | None = None
    ) -> Iterator[tuple[str, Run]]:
        """Each method's run. Only as many methods' predictions as fit a budget are held at once."""
        # Members are chosen anew in each fold, or the choice would have seen the scored rows.
        kept = [self._kept(split.train) for split in self.splits]
        one_method = sum(len(split.test) for split in self.splits) * self.profiles.shape[2]
        at_once = max(1, max(_HELD_CELLS, self.profiles.values.size) // one_method)
        names, n_folds = list(fusers), len(self.splits)
        for start in range(0, len(names), at_once):
            heat = {name: fusers[name] for name in names[start : start + at_once]}
            outputs = []
            for output in map_tasks(
                _run_fold, self._tasks(heat, kept), self.n_jobs, prefer="threads"
            ):
                outputs.append(output)
                if progress:
                    progress(start * n_folds + len(outputs), len(names) * n_folds)
            for position, name in enumerate(heat):
                fitted, answers = zip(*outputs[position :: len(heat)], strict=True)
                parts = (gather(part, self.splits).values for part in zip(*answers, strict=True))
                yield name, Run(Answers(*parts), list(fitted))

    def refit(self, fuser: Fuser) -> Fuser:
        """The fuser fitted on all the rows."""
        profiles, features = self._take(slice(None), self._kept(slice(None)))
        model = self._copy(fuser, self.n_jobs).fit(profiles, features=features)
        model.set_params(n_jobs=fuser.n_jobs)  # This machine's cores say nothing of the next one's.
        return model

    def without_each_member(self, run: Run) -> tuple[Ints, Iterator[Answers]]:
        """Some tested rows; then the answers there with no member, and each in turn, withheld."""
        n_members, n_classes = self.profiles.shape[1:]
        wanted = max(_FEWEST_WITHHELD_ROWS, _WITHHELD_CELLS // (n_members**2 * n_classes))
        rng = np.random.default_rng(self.random_state)
        tests = [rng.permutation(s.test)[: max(1, wanted // len(self.splits))] for s in self.splits]
        parts = [self._take(rows) for rows in tests]

        def withholding(member: int | None) -> Answers:
            answers = []
            for fuser, (profiles, features) in zip(run.fusers, parts, strict=True):
                values = profiles.values.copy()
                if member is not None:
                    values[:, member] = np.nan
                answers.append(decide(fuser, replace(profiles, values=values), features))
            return Answers(*map(np.concatenate, zip(*answers, strict=True)))

        return np.concatenate(tests), map(withholding, [None, *range(n_members)])

    def _tasks(
        self, fusers: Mapping[str, Fuser], kept: Sequence[list[int] | None]
    ) -> Iterator[tuple[object, ...]]:
        """Fold by fold, so that the methods share one copy of a fold's rows."""
        for split, members in zip(self.splits, kept, strict=True):
            training, test = self._take(split.train, members), self._take(split.test)
            for name, fuser in fusers.items():
                yield f"{name} in fold {split.fold + 1}", self._copy(fuser, 1), training, test
            del training, test

    def _take(self, rows: Array | slice, members: list[int] | None = None) -> Rows:
        profiles = self.profiles[rows]
        features = None if self.features is None else self.features[rows]
        return Rows(profiles if members is None else profiles.keep_members(members), features)

    def _copy(self, fuser: Fuser, n_jobs: int | None) -> Fuser:
        copy: Fuser = seeded_copy(fuser, self.random_state).set_params(n_jobs=n_jobs)
        return copy

    def _kept(self, rows: Array | slice) -> list[int] | None:
        if self.max_members is None or self.max_members >= len(self.profiles.members):
            return None
        return choose_members(self.profiles[rows], self.max_members, self.random_state)


def _run_fold(title: str, fuser: Fuser, training: Rows, test: Rows) -> tuple[Fuser, Decisions]:
    try:
        fuser.fit(training.profiles, features=training.features)
    except ClassifuseError as error:
        raise ClassifuseError(f"Cannot fit {title}: {error}") from error
    return fuser, decide(fuser, *test)
