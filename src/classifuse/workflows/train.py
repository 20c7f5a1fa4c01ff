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
from classifuse.workflows.entry import describe_splits, kind_of_folds, require_two_classes
from classifuse.workflows.member_checks import LOOK_IN_SAMPLE
from classifuse.workflows.table_checks import copied_rows, is_measurable

_LOOK_LEAKED = (
    "are almost never wrong, though they are out-of-fold. Either the task is easy, or a feature "
    "gives the class away: leave out any that new rows will not have, with --ignore."
)


def pool_for(dataset: Dataset, pool: str | Pool, random_state: int | None) -> Pool:
    """The members to train on this table: those given, or a ready-made pool by its name."""
    if dataset.y is None:
        raise ClassifuseError("The table has no classes to learn. Name them with --target COLUMN.")
    return make_pool(pool, dataset, random_state) if isinstance(pool, str) else pool


def train_pool(
    dataset: Dataset,
    members: Pool,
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
    y = np.asarray(dataset.y)
    if cv is None:
        cv = 5 if dataset.folds is None else dataset.folds
    groups, notes = dataset.groups, dataset.notes
    if groups is None and kind_of_folds(cv, None) not in ("given ", "time-ordered "):
        groups = copied_rows(dataset)
        if groups is not None:
            copies = len(groups) - groups.max() - 1
            notes += (f"{copies:,} rows are copies of others, so each is kept in the same fold.",)
    splits = make_splits(cv, y, groups=groups, random_state=random_state)
    require_two_classes(splits, y)
    in_time = is_time_ordered(splits)
    running: dict[str, Any] = {"random_state": random_state, "n_jobs": n_jobs, "progress": progress}

    profiles = out_of_fold_profiles(members, dataset.X, y, splits, groups=groups, **running)
    rows = np.asarray(profiles.ids)
    profiles = replace(
        profiles,
        ids=rows + 1 if dataset.ids is None else dataset.ids[rows],
        id_name=dataset.id_name or "row",
        notes=notes,
    )
    numeric = is_measurable(dataset)
    result = compare(
        profiles,
        cv=Resampling("time-ordered", len(splits)) if in_time and len(splits) > 1 else None,
        features=dataset.X[rows] if numeric else None,
        **comparing,
        **running,
    )
    of_members = describe_splits(splits, kind_of_folds(cv, groups))
    shared = result.resampling == describe_splits(splits, "given ")
    result = replace(
        result,
        resampling=of_members if shared else f"{of_members}; then {result.resampling} for fusion",
        warnings=tuple(it.replace(LOOK_IN_SAMPLE, _LOOK_LEAKED) for it in result.warnings),
    )
    if not refit:
        return result, profiles
    fitted = fit_members(members, dataset.X, y, groups=groups, time_ordered=in_time, **running)
    model = FusionClassifier.from_fitted(fitted, result.model, uses_features=numeric)
    return replace(result, model=model), profiles
