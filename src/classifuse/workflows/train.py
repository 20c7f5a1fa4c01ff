"""Training a pool of members on features, then comparing ways to fuse them."""

from dataclasses import replace
from typing import Any

import numpy as np

from classifuse.dataset import Dataset
from classifuse.ensemble import FusionClassifier
from classifuse.errors import ClassifuseError
from classifuse.members.pools import make_pool
from classifuse.members.training import Pool, fit_members, out_of_fold_profiles
from classifuse.parallel import Progress
from classifuse.profiles import Profiles
from classifuse.resampling import CV, Resampling, is_time_ordered, make_splits
from classifuse.workflows.compare import compare
from classifuse.workflows.comparison import Comparison


def train_pool(
    dataset: Dataset,
    pool: str | Pool,
    cv: CV | None,
    *,
    refit: bool,
    random_state: int | None,
    n_jobs: int | None,
    progress: Progress | None,
    **comparing: Any,
) -> tuple[Comparison, Profiles]:
    """The comparison, and the members' out-of-fold predictions that it was made on.

    With `refit`, the comparison's model is a `FusionClassifier` whose members saw all the rows.
    """
    if dataset.y is None:
        raise ClassifuseError("The table has no classes to learn. Name them with --target COLUMN.")
    members = make_pool(pool, dataset, random_state) if isinstance(pool, str) else pool
    if cv is None:
        cv = 5 if dataset.folds is None else dataset.folds
    splits = make_splits(cv, dataset.y, groups=dataset.groups, random_state=random_state)
    in_time = is_time_ordered(splits)
    running: dict[str, Any] = {"random_state": random_state, "n_jobs": n_jobs, "progress": progress}

    profiles = out_of_fold_profiles(
        members, dataset.X, dataset.y, splits, groups=dataset.groups, **running
    )
    rows = np.asarray(profiles.ids)
    profiles = replace(
        profiles,
        ids=rows + 1 if dataset.ids is None else dataset.ids[rows],
        id_name=dataset.id_name or "row",
        notes=dataset.notes,
    )
    # Distances between category codes, or across empty cells, mean nothing.
    numeric = (
        all(it.categories is None for it in dataset.features) and not np.isnan(dataset.X).any()
    )
    result = compare(
        profiles,
        cv=Resampling("time-ordered", len(splits)) if in_time and len(splits) > 1 else None,
        features=dataset.X[rows] if numeric else None,
        **comparing,
        **running,
    )
    if not refit:
        return result, profiles
    fitted = fit_members(
        members, dataset.X, dataset.y, groups=dataset.groups, time_ordered=in_time, **running
    )
    model = FusionClassifier.from_fitted(fitted, result.model, uses_features=numeric)
    return replace(result, model=model), profiles
