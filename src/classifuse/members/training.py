"""Training a pool of members, and collecting their profiles."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from sklearn.dummy import DummyClassifier
from sklearn.pipeline import Pipeline

from classifuse.arrays import Array, Floats
from classifuse.errors import ClassifuseError, listing
from classifuse.labels import match_labels
from classifuse.limits import MAX_MEMBERS, check_limit
from classifuse.members.bagged_mlp import BaggedMLP, network_names
from classifuse.members.checks import check_target
from classifuse.members.fitting import (
    Rows,
    as_table,
    blaming,
    fit_copy,
    in_class_order,
    last_step,
    require_classifier,
    score_kind,
    supports,
    take_columns,
    take_rows,
)
from classifuse.metrics.inputs import check_column, check_weights
from classifuse.parallel import Progress, map_tasks, one_native_thread
from classifuse.profiles import Profiles, ScoreKind
from classifuse.resampling import Split, gather, is_time_ordered

# Estimators, (name, estimator) or (name, estimator, columns); a mapping from names to estimators
# or to (estimator, columns); or one BaggedMLP, perhaps in a pipeline, whose networks are members.
Pool: TypeAlias = Any


class Member(NamedTuple):
    """An estimator, and the names of the columns of the profile that it fills."""

    name: str
    estimator: Any
    columns: Any = None
    networks: tuple[str, ...] = ()  # Set where a BaggedMLP stands for the whole pool.


def as_members(pool: Pool) -> list[Member]:
    """Read any way of writing a pool."""
    if isinstance(bag := last_step(pool), BaggedMLP):
        bag.check_settings()
        return [Member("networks", pool, None, network_names(bag.n_members))]
    if isinstance(pool, Mapping):
        pool = [(name, *(it if isinstance(it, tuple) else [it])) for name, it in pool.items()]
    if not isinstance(pool, list | tuple) or not pool:
        raise ClassifuseError(f"members must be a list of classifiers or a BaggedMLP: {pool!r}.")
    check_limit(len(pool), MAX_MEMBERS, "members")
    members: dict[str, Member] = {}
    for position, entry in enumerate(pool, start=1):
        parts = list(entry) if isinstance(entry, tuple | list) else [entry]
        if parts and not isinstance(parts[0], str):
            name = type(last_step(parts[0])).__name__.lower()
            parts.insert(0, f"{name}-{position}" if name in members else name)
        if len(parts) < 2 or len(parts) > 4:
            raise ClassifuseError(
                f"Member {position} must be a classifier, (name, classifier) or "
                f"(name, classifier, columns), not {entry!r}."
            )
        require_classifier(parts[1], f"Member {parts[0]!r}")
        if parts[0] in members:
            raise ClassifuseError(f"Two members are named {parts[0]!r}.")
        members[parts[0]] = Member(*parts)
    return list(members.values())


def as_rows(
    X: Any,
    y: ArrayLike | None,
    sample_weight: ArrayLike | None = None,
    groups: ArrayLike | None = None,
) -> tuple[Rows, Array]:
    """The checked rows, and their classes."""
    table = as_table(X)
    n_rows = table.shape[0]
    classes, codes = check_target(y, n_rows)
    group_names = None if groups is None else check_column(groups, n_rows, "groups")
    return Rows(table, classes[codes], check_weights(sample_weight, n_rows), group_names), classes


def fit_members(
    pool: Pool,
    X: Any,
    y: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    time_ordered: bool = False,
    random_state: int | None = None,
    n_jobs: int | None = None,
    progress: Progress | None = None,
) -> list[Member]:
    """Copies of the members, trained on all the rows."""
    rows = replace(as_rows(X, y, sample_weight, groups)[0], time_ordered=time_ordered)
    tasks = [(member, rows, random_state) for member in as_members(pool)]
    with one_native_thread():
        return list(map_tasks(fit_member, tasks, n_jobs, prefer="threads", progress=progress))


def fit_member(member: Member, rows: Rows, random_state: int | None) -> Member:
    """A trained copy of one member."""
    with blaming(f"Member {member.name!r}", "training"), one_native_thread():
        own = replace(rows, X=take_columns(rows.X, member.columns))
        return member._replace(estimator=fit_copy(member.estimator, own, random_state))


def member_profiles(members: Sequence[Member], X: Any, classes: Array) -> Profiles:
    """What fitted members say about these rows."""
    table = as_table(X)
    values = np.concatenate([_answer(member, table, classes) for member in members], axis=1)
    return Profiles(values, member_names(members), classes, kinds=_kinds(members))


def out_of_fold_profiles(
    pool: Pool,
    X: Any,
    y: ArrayLike,
    splits: Sequence[Split],
    *,
    sample_weight: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    random_state: int | None = None,
    n_jobs: int | None = None,
    progress: Progress | None = None,
) -> Profiles:
    """Each tested row's profile, from copies of the members that never saw it.

    The result carries y, folds, groups and weights, and its `ids` are row numbers in X. With
    repeated splits a row appears once for each repeat, and those appearances share a group.
    """
    members = as_members(pool)
    rows, classes = as_rows(X, y, sample_weight, groups)
    rows = replace(rows, time_ordered=is_time_ordered(splits))
    classes = with_known_classes(classes, members)
    tasks = [(member, rows, split, classes, random_state) for split in splits for member in members]
    with one_native_thread():
        answers = map_tasks(_fit_and_answer, tasks, n_jobs, prefer="threads", progress=progress)
        found = gather(_side_by_side(answers, len(members)), splits)
    repeated = bool(found.repeats.any())
    own_groups = found.rows if repeated else None
    return Profiles(
        found.values,
        member_names(members),
        classes,
        ids=found.rows,
        y=rows.y[found.rows],
        folds=found.folds,
        groups=own_groups if rows.groups is None else rows.groups[found.rows],
        repeats=found.repeats if repeated else None,
        sample_weight=None if rows.weights is None else rows.weights[found.rows],
        kinds=_kinds(members),
    )


def with_known_classes(classes: Array, members: Sequence[Member]) -> Array:
    """Add the classes that already fitted members know, but that these rows lack."""
    for member in members:
        known = np.asarray(getattr(member.estimator, "classes_", classes))
        new = match_labels(known, classes) < 0
        if new.all():
            raise ClassifuseError(
                f"Member {member.name!r} was fitted on the classes {listing(known)}, "
                f"but y holds {listing(classes)}."
            )
        if new.any():
            classes = np.union1d(classes, known[new])
    return classes


def _side_by_side(answers: Iterator[Floats], n_members: int) -> Iterator[Floats]:
    while of_one_split := list(islice(answers, n_members)):
        yield np.concatenate(of_one_split, axis=1)


def _fit_and_answer(
    member: Member, rows: Rows, split: Split, classes: Array, random_state: int | None
) -> Floats:
    fitted = fit_member(member, rows[split.train], random_state)
    with one_native_thread():
        return _answer(fitted, take_rows(rows.X, split.test), classes)


def _answer(member: Member, X: Any, classes: Array) -> Floats:
    """(rows, 1, classes), or (rows, networks, classes)."""
    model = member.estimator
    with blaming(f"Member {member.name!r}", "predicting"):
        X = take_columns(X, member.columns)
        if not member.networks or isinstance(model, DummyClassifier):
            return np.repeat(supports(model, X, classes)[:, None], len(member.networks) or 1, 1)
        while isinstance(model, Pipeline):
            X, model = (model[:-1].transform(X) if len(model) > 1 else X), model[-1]
        return in_class_order(model.profiles(X).values, model.classes_, classes)


def member_names(members: Sequence[Member]) -> tuple[str, ...]:
    """The names along the member axis of these members' profiles."""
    return tuple(name for member in members for name in member.networks or [member.name])


def _kinds(members: Sequence[Member]) -> tuple[ScoreKind, ...]:
    """Margins have been through a softmax by now, so they count as probabilities."""
    kinds: list[ScoreKind] = []
    for member in members:
        if member.networks:
            kinds += ["supports"] * len(member.networks)
        else:
            kinds.append("labels" if score_kind(member.estimator) == "labels" else "probabilities")
    return tuple(kinds)
