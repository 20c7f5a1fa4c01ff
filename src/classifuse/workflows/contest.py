"""Cross-validating fusers on shared folds."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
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

_WITHHELD_CELLS = 2 * 10**7  # Bounds the work of predicting once more for every member.
_FEWEST_WITHHELD_ROWS = 2_000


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
        """One method at a time, so that only a few methods' predictions are ever in memory."""
        # Members are chosen anew in each fold, or the choice would have seen the scored rows.
        kept = [self._kept(split.train) for split in self.splits]
        tasks = [
            (name, self._copy(fuser, 1), self.profiles, self.features, split, members)
            for name, fuser in fusers.items()
            for split, members in zip(self.splits, kept, strict=True)
        ]
        outputs = map_tasks(_run_fold, tasks, self.n_jobs, prefer="threads", progress=progress)
        for name in fusers:
            fitted, answers = zip(*islice(outputs, len(self.splits)), strict=True)
            parts = (gather(part, self.splits).values for part in zip(*answers, strict=True))
            yield name, Run(Answers(*parts), list(fitted))
        next(outputs, None)  # Lets joblib close its pool.

    def refit(self, fuser: Fuser) -> Fuser:
        """The fuser fitted on all the rows."""
        kept = self._kept(slice(None))
        profiles = self.profiles if kept is None else self.profiles.keep_members(kept)
        model = self._copy(fuser, self.n_jobs).fit(profiles, features=self.features)
        model.set_params(n_jobs=fuser.n_jobs)  # This machine's cores say nothing of the next one's.
        return model

    def without_each_member(self, run: Run) -> tuple[Ints, Iterator[Answers]]:
        """Some tested rows; then the answers there with no member, and each in turn, withheld."""
        n_members, n_classes = self.profiles.shape[1:]
        wanted = max(_FEWEST_WITHHELD_ROWS, _WITHHELD_CELLS // (n_members**2 * n_classes))
        rng = np.random.default_rng(self.random_state)
        tests = [rng.permutation(s.test)[: max(1, wanted // len(self.splits))] for s in self.splits]
        parts = [_take(self.profiles, self.features, rows) for rows in tests]

        def withholding(member: int | None) -> Answers:
            answers = []
            for fuser, (profiles, features) in zip(run.fusers, parts, strict=True):
                values = profiles.values.copy()
                if member is not None:
                    values[:, member] = np.nan
                answers.append(decide(fuser, replace(profiles, values=values), features))
            return Answers(*map(np.concatenate, zip(*answers, strict=True)))

        return np.concatenate(tests), map(withholding, [None, *range(n_members)])

    def _copy(self, fuser: Fuser, n_jobs: int | None) -> Fuser:
        copy: Fuser = seeded_copy(fuser, self.random_state).set_params(n_jobs=n_jobs)
        return copy

    def _kept(self, rows: Array | slice) -> list[int] | None:
        if self.max_members is None or self.max_members >= len(self.profiles.members):
            return None
        return choose_members(self.profiles[rows], self.max_members, self.random_state)


def _run_fold(
    name: str,
    fuser: Fuser,
    profiles: Profiles,
    features: Floats | None,
    split: Split,
    kept: list[int] | None,
) -> tuple[Fuser, Decisions]:
    training, training_features = _take(profiles, features, split.train)
    try:
        training = training if kept is None else training.keep_members(kept)
        fuser.fit(training, features=training_features)
    except ClassifuseError as error:
        raise ClassifuseError(f"Cannot fit {name} in fold {split.fold + 1}: {error}") from error
    return fuser, decide(fuser, *_take(profiles, features, split.test))


def _take(
    profiles: Profiles, features: Floats | None, rows: Array
) -> tuple[Profiles, Floats | None]:
    return profiles[rows], None if features is None else features[rows]
