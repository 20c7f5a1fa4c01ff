"""Models that start from a user's table, and that read later tables the same way."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from os import PathLike
from typing import Any

import numpy as np

from classifuse.arrays import Array, Floats
from classifuse.dataset import Dataset, Feature
from classifuse.ensemble import FusionClassifier
from classifuse.errors import ClassifuseError
from classifuse.io.features import read_dataset
from classifuse.io.options import ReadOptions
from classifuse.io.out_of_fold_files import check_folder, write_members
from classifuse.io.tables.opening import is_path
from classifuse.members.training import Pool, as_members, member_names
from classifuse.parallel import Progress
from classifuse.resampling import CV
from classifuse.workflows.comparison import Comparison
from classifuse.workflows.entry import check_settings
from classifuse.workflows.methods import Methods
from classifuse.workflows.train import pool_for, train_pool


@dataclass(frozen=True, eq=False)
class TableModel:
    """A fitted `FusionClassifier`, with the names and categories of the columns that it needs."""

    classifier: FusionClassifier
    features: tuple[Feature, ...]

    @property
    def classes_(self) -> Array:
        return np.asarray(self.classifier.classes_)

    def read(self, table: Any, **options: Any) -> Dataset:
        """Read a path or frame, matching its columns by name. `options` are `ReadOptions`."""
        if not isinstance(table, Dataset):
            return read_dataset(table, features=self.features, **options)
        if table.features != self.features:
            raise ClassifuseError("This Dataset has other features. Give the path or frame itself.")
        return table

    def predict_proba(self, table: Any, **options: Any) -> Floats:
        """Each row's probability for each of `classes_`."""
        return self.classifier.predict_proba(self.read(table, **options).X)

    def predict(self, table: Any, **options: Any) -> Array:
        """Each row's class."""
        return self.classifier.predict(self.read(table, **options).X)


def train(
    table: Any,
    target: str | int | None = None,
    *,
    pool: str | Pool = "default",
    methods: Methods | None = None,
    metric: str | None = None,
    costs: Any = None,
    cv: CV | None = None,
    max_members: int | None = None,
    refit: bool = True,
    save_predictions: str | PathLike[str] | None = None,
    random_state: int | None = 0,
    n_jobs: int | None = None,
    progress: Progress | None = None,
    on_read: Callable[[Dataset], None] | None = None,
    **options: Any,
) -> Comparison:
    """Train a pool on a table, and `compare` fusers on its out-of-fold predictions.

    Args:
        table: A path, a frame or a `Dataset`.
        target: The column of classes.
        pool: "default", "paper", or members as `FusionClassifier` takes them.
        cv: The members' folds, which the fusers share. By default the table's own, or else 5.
        refit: Train the members on all rows too, so that the result's `model` is a `TableModel`.
            Otherwise that is the fuser alone.
        save_predictions: A folder for each member's out-of-fold predictions.
        on_read: Called with the table as it was read, before the long work starts.
        **options: Any fields of `ReadOptions`.

    The other arguments are those of `compare`.
    """
    dataset = table if isinstance(table, Dataset) else read_dataset(table, target, **options)
    if on_read:
        on_read(dataset)
    comparing = {
        "methods": methods,
        "metric": metric,
        "costs": costs,
        "max_members": max_members,
        "positive": ReadOptions.of(options).positive,
    }
    members = pool_for(dataset, pool, random_state)
    # A slip in the settings or the paths should not wait for the members to train.
    check_settings(np.unique(np.asarray(dataset.y)), **comparing)
    if save_predictions is not None:
        inputs = [table] if is_path(table) else []
        check_folder(save_predictions, member_names(as_members(members)), inputs)
    result, profiles = train_pool(
        dataset,
        members,
        cv,
        refit=refit,
        random_state=random_state,
        n_jobs=n_jobs,
        progress=progress,
        **comparing,
    )
    if save_predictions is not None:
        write_members(profiles, save_predictions)
    return replace(result, model=TableModel(result.model, dataset.features)) if refit else result
