"""Fusion methods × data sets, in fully nested cross-validation."""

from collections.abc import Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from classifuse.atomic import check_outputs
from classifuse.dataset import Dataset
from classifuse.ensemble import TRAINING_ROWS
from classifuse.errors import ClassifuseError, listing
from classifuse.fusion import DEFAULT_FUSER, PAPER_FUSERS
from classifuse.members.checks import check_target, numeric_dataset
from classifuse.members.pools import make_pool
from classifuse.members.training import Pool
from classifuse.parallel import Progress, map_tasks, one_native_thread
from classifuse.resampling import CV, Resampling, Split, is_time_ordered, make_splits
from classifuse.workflows import published
from classifuse.workflows.entry import require_two_classes
from classifuse.workflows.methods import Methods, named_fusers
from classifuse.workflows.study_claims import beside_the_paper
from classifuse.workflows.study_fold import Fold, FoldResult, load_fold, member_counts, save_fold
from classifuse.workflows.study_result import Study
from classifuse.workflows.study_summary import (
    across_datasets,
    mean_by_members,
    mean_score,
    summarise,
)
from classifuse.workflows.table_checks import copied_rows

DEFAULT_METHODS = (*PAPER_FUSERS, DEFAULT_FUSER)
# Below this many training rows over all the folds, starting processes costs more than it saves.
_ROWS_WORTH_PROCESSES = 20_000
# The default pool's trees hold Python's lock for seconds a fold, however few the rows.
_DEFAULT_FOLDS_WORTH_PROCESSES = 4
_COPIES = (
    "Over a tenth of the rows are copies of others, so members are tested on rows that they have "
    "seen and the errors are too low. Remove the copies, or tie them together with --group."
)


def study(
    datasets: Mapping[str, Dataset | tuple[Any, Any]],
    *,
    pool: str | Pool | None = None,
    methods: Methods | None = None,
    cv: CV | None = None,
    inner_folds: int = 5,
    paper: bool = False,
    n_members: int | None = None,
    reference: str | None = None,
    random_state: int | None = 0,
    n_jobs: int | None = None,
    progress: Progress | None = None,
    checkpoint: str | PathLike[str] | None = None,
) -> Study:
    """Score fusion methods on data sets. Nothing that is fitted sees a row that it is tested on.

    Args:
        datasets: Names, each with a `Dataset` or with numeric (X, y).
        pool: "default", "paper", or members as `FusionClassifier` takes them.
        methods: Names, "all", or fusers by name. By default the paper's methods and `auto`.
        cv: The outer folds, as `make_splits` takes them. By default a data set's own, or else 10.
        inner_folds: The folds within each training part that give the fusers their profiles.
        paper: Follow the published protocol: bagged networks of the published sizes, and fusers
            trained on the networks' own training rows. Adds the published figures and claims.
        n_members: The number of networks in a ready-made pool.
        reference: The method tested against the others: `knt` under `paper`, otherwise `auto`.
        random_state: Seeds the folds, the members and the fusers.
        n_jobs: How many folds run at once; None is every core. joblib's backend runs them.
        progress: Called with the folds done and the folds in all.
        checkpoint: A folder that keeps each finished fold, so that a rerun resumes.
    """
    if not isinstance(datasets, Mapping) or not datasets:
        raise ClassifuseError("datasets must map at least one name to a Dataset or to (X, y).")
    if pool is None:
        pool = "paper" if paper else "default"
    if paper and pool != "paper":
        raise ClassifuseError("The published protocol has its own pool. Leave out paper or pool.")
    if n_members is not None and not isinstance(pool, str):
        raise ClassifuseError("n_members sizes the ready-made pools only.")
    fusers = named_fusers(DEFAULT_METHODS if methods is None else methods)
    usual = "knt" if paper else DEFAULT_FUSER
    reference = reference or (usual if usual in fusers else next(iter(fusers)))
    if reference not in fusers:
        raise ClassifuseError(f"The reference {reference!r} is not among {listing(fusers)}.")

    tables, plan = {}, {}
    for name, given in datasets.items():
        try:
            table = tables[name] = _as_dataset(given)
            members = _pool_for(name, table, pool, paper, n_members, random_state)
            plan[name] = [
                Fold(name, table, split, members, fusers, inner, random_state)
                for split, inner in _nested(table, cv, inner_folds, paper, random_state)
            ]
        except ClassifuseError as error:
            raise ClassifuseError(f"In {name}: {error}") from error
    every_fold = [fold for folds in plan.values() for fold in folds]
    results = iter(_run(every_fold, pool == "default", n_jobs, progress, checkpoint))

    ratios = {
        name: float(np.mean([len(f.split.test) / len(f.split.train) for f in folds]))
        for name, folds in plan.items()
    }
    found = {
        name: summarise(tables[name], [next(results) for _ in folds], reference, ratios[name])
        for name, folds in plan.items()
    }
    each = list(found.values())
    tests, ranks = across_datasets(each, reference, float(np.mean(list(ratios.values()))))
    result = Study(
        datasets=found,
        mean={name: mean_score([one.methods[name] for one in each]) for name in fusers},
        oracle=mean_score([one.oracle for one in each]),
        reference=reference,
        tests=tests,
        ranks=ranks,
        member_counts=tuple(member_counts(min(len(one.members) for one in each))),
        by_members=mean_by_members(each),
        published=None,
        claims=(),
        protocol=_describe(pool, paper, {len(folds) for folds in plan.values()}),
        random_state=random_state,
    )
    return beside_the_paper(result) if paper else result


def _as_dataset(given: Dataset | tuple[Any, Any]) -> Dataset:
    if not isinstance(given, Dataset):
        if not isinstance(given, tuple | list) or len(given) != 2:
            raise ClassifuseError("A data set must be a Dataset or (X, y).")
        given = numeric_dataset(*given)
    if np.isinf(given.X).any():
        raise ClassifuseError("X holds infinite values.")
    classes, codes = check_target(given.y, len(given.X))
    table = replace(given, y=classes[codes])
    if table.groups is None and table.folds is None and copied_rows(table) is not None:
        return replace(table, notes=(*table.notes, _COPIES))
    return table


def _pool_for(
    name: str, table: Dataset, pool: Pool, paper: bool, n_members: int | None, seed: int | None
) -> Pool:
    if not isinstance(pool, str):
        return pool
    networks = {"n_jobs": 1} if n_members is None else {"n_jobs": 1, "n_members": n_members}
    if paper and (sizes := published.PUBLISHED.get(name)):
        networks |= {"hidden": sizes.hidden, "epochs": sizes.epochs}
    return make_pool(pool, table, seed, **networks)


def _nested(
    table: Dataset, cv: CV | None, inner_folds: int, paper: bool, seed: int | None
) -> list[tuple[Split, CV]]:
    """Each outer split, with inner folds that respect whatever the outer ones do."""
    own = table.folds if cv is None else None
    if cv is None:
        cv = published.FOLDS if own is None else own
    y = np.asarray(table.y)
    splits = make_splits(cv, y, groups=table.groups, random_state=seed)
    require_two_classes(splits, y)
    if paper:
        return [(split, TRAINING_ROWS) for split in splits]
    if own is not None and len(splits) > 2:
        return [(split, own[split.train]) for split in splits]
    inner = Resampling("time-ordered" if is_time_ordered(splits) else "stratified", inner_folds)
    return [(split, inner) for split in splits]


def _run(
    folds: list[Fold],
    default_pool: bool,
    n_jobs: int | None,
    progress: Progress | None,
    checkpoint: str | PathLike[str] | None,
) -> list[FoldResult]:
    paths = [] if checkpoint is None else _checkpoint_files(folds, Path(checkpoint))
    done = {index: kept for index, path in enumerate(paths) if (kept := load_fold(path))}
    waiting = [index for index in range(len(folds)) if index not in done]
    rows = sum(len(folds[index].dataset.X) for index in waiting)
    slow = default_pool and len(waiting) >= _DEFAULT_FOLDS_WORTH_PROCESSES
    prefer = "processes" if slow or rows > _ROWS_WORTH_PROCESSES else "threads"
    if progress:
        progress(len(done), len(folds))
    with one_native_thread():
        results = map_tasks(Fold.run, [(folds[index],) for index in waiting], n_jobs, prefer=prefer)
        for index, result in zip(waiting, results, strict=True):
            done[index] = result
            if paths:
                save_fold(result, paths[index])
            if progress:
                progress(len(done), len(folds))
    return [done[index] for index in range(len(folds))]


def _checkpoint_files(folds: list[Fold], folder: Path) -> list[Path]:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise ClassifuseError(f"Cannot make the folder {folder}: {error.strerror}.") from error
    paths = [fold.file_in(folder) for fold in folds]
    check_outputs(paths[:1])
    return paths


def _describe(pool: Pool, paper: bool, n_splits: set[int]) -> str:
    members = f"The {pool} pool" if isinstance(pool, str) else "The given members"
    splits = " or ".join(map(str, sorted(n_splits))) + (" split" if n_splits == {1} else " splits")
    profiles = "the members' own training rows, as published" if paper else "out-of-fold profiles"
    return f"{members}, tested on {splits} of each data set. Fusers learn from {profiles}."
