"""One fold of a study: train the members once, then every fuser, and count their mistakes."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import sklearn

from classifuse import __version__
from classifuse.arrays import Array
from classifuse.atomic import atomic_output
from classifuse.dataset import Dataset
from classifuse.ensemble import TRAINING_ROWS
from classifuse.errors import ClassifuseError
from classifuse.fusion import make_fuser
from classifuse.fusion.base import Fuser
from classifuse.members.fitting import blaming
from classifuse.members.training import Pool, fit_members, member_profiles, out_of_fold_profiles
from classifuse.parallel import one_native_thread
from classifuse.profiles import Profiles
from classifuse.resampling import CV, Resampling, Split, make_splits
from classifuse.seeding import seeded_copy
from classifuse.workflows.table_checks import is_measurable

FIXED_RULES = ("majority", "min", "max", "mean")
_EVERY_COUNT_UP_TO = 25


@dataclass(frozen=True)
class FoldResult:
    """Counts of mistakes among `n` tested rows, and how `knt` chose its k."""

    n: int
    methods: dict[str, int]
    members: dict[str, int]
    oracle: int
    by_members: dict[str, list[int]]
    k: int | None
    ic: float | None
    is_: float | None


@dataclass(frozen=True, eq=False)
class Fold:
    """All that one fold needs, so that any machine gives the same result for it."""

    name: str
    dataset: Dataset
    split: Split
    pool: Pool
    fusers: Mapping[str, Fuser]
    inner_cv: CV
    random_state: int | None

    def run(self) -> FoldResult:
        """Train on the split's training rows alone, and score its test rows."""
        try:
            with one_native_thread():
                return self._score(*self._profiles())
        except ClassifuseError as error:
            raise ClassifuseError(f"In {self.name}, fold {self.split.fold + 1}: {error}") from error

    def file_in(self, folder: Path) -> Path:
        """Where the result is kept, under a name that any change of data or settings changes."""
        data = self.dataset
        rows = (data.X, data.y, data.features, data.groups, self.split.train, self.split.test)
        settings = (self.pool, self.fusers, self.inner_cv, self.random_state)
        key = joblib.hash((rows, settings, __version__, sklearn.__version__), "sha1")
        return folder / f"{key}.json"

    def _profiles(self) -> tuple[Profiles, Profiles]:
        """The fusers' training profiles and the test profiles. Their ids are row numbers."""
        train, test = self.split
        X, y, groups = self.dataset.X, np.asarray(self.dataset.y), self.dataset.groups
        groups = None if groups is None else groups[train]
        options: dict[str, Any] = {"groups": groups, "random_state": self.random_state}
        in_time = isinstance(self.inner_cv, Resampling) and self.inner_cv.scheme == "time-ordered"
        members = fit_members(
            self.pool, X[train], y[train], time_ordered=in_time, n_jobs=1, **options
        )
        classes = np.unique(y[train])

        def of_rows(rows: Array) -> Profiles:
            return replace(member_profiles(members, X[rows], classes), ids=rows)

        published = isinstance(self.inner_cv, str) and self.inner_cv == TRAINING_ROWS
        if published or not any(fuser.learns for fuser in self.fusers.values()):
            return replace(of_rows(train), y=y[train], groups=groups), of_rows(test)
        inner = make_splits(self.inner_cv, y[train], **options)
        unseen = out_of_fold_profiles(self.pool, X[train], y[train], inner, n_jobs=1, **options)
        return replace(unseen, ids=train[unseen.ids]), of_rows(test)

    def _score(self, training: Profiles, testing: Profiles) -> FoldResult:
        X, truth = self.dataset.X, np.asarray(self.dataset.y)[self.split.test]
        seen, new = (
            (X[training.ids], X[testing.ids]) if is_measurable(self.dataset) else (None, None)
        )
        mistakes, fitted = {}, {}
        for name, recipe in self.fusers.items():
            with blaming(f"Method {name!r}", "fusing"):
                fuser = seeded_copy(recipe, self.random_state).set_params(n_jobs=1)
                fitted[name] = fuser.fit(training, features=seen)
                mistakes[name] = int((fuser.predict(testing, features=new) != truth).sum())
        wrong = testing.classes[testing.values.argmax(axis=2)] != truth[:, None]
        k, ic, is_ = (getattr(fitted.get("knt"), name, None) for name in ("k_", "ic_", "is_"))
        return FoldResult(
            n=len(truth),
            methods=mistakes,
            members=dict(zip(testing.members, wrong.sum(axis=0).tolist(), strict=True)),
            oracle=int(wrong.all(axis=1).sum()),
            by_members=_mistakes_by_members(testing, truth),
            k=k and int(k),
            ic=ic and float(ic),
            is_=is_ and float(is_),
        )


def member_counts(n_members: int) -> list[int]:
    """The sizes of pool at which the fixed rules are scored."""
    return [*range(1, min(n_members, _EVERY_COUNT_UP_TO + 1)), n_members]


def _mistakes_by_members(testing: Profiles, truth: Array) -> dict[str, list[int]]:
    classes = testing.classes
    mistakes: dict[str, list[int]] = {rule: [] for rule in FIXED_RULES}
    for count in member_counts(len(testing.members)):
        first = np.ascontiguousarray(testing.values[:, :count])
        for rule in FIXED_RULES:
            predicted = classes[make_fuser(rule, n_jobs=1).fit(first).predict(first)]
            mistakes[rule].append(int((predicted != truth).sum()))
    return mistakes


def save_fold(result: FoldResult, path: Path) -> None:
    with atomic_output(path) as partial:
        partial.write_text(json.dumps(asdict(result)), encoding="utf-8")


def load_fold(path: Path) -> FoldResult | None:
    """A finished fold, or None if it has to be run: its file is absent or damaged."""
    try:
        return FoldResult(**json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError):
        return None
