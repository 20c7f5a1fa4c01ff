"""Saved predictions as profiles, whole or block by block."""

from collections.abc import Iterator, Sequence
from typing import Any

from classifuse.io.options import ReadOptions
from classifuse.io.pool.opening import Fitted, open_sheets
from classifuse.io.pool.plausibility import check_members
from classifuse.io.pool.pool import Pool
from classifuse.io.tables.arrow import release_memory
from classifuse.profiles import Profiles, ScoreKind


def read_predictions(
    sources: Any,
    labels: Any = None,
    *,
    members: Sequence[str] | None = None,
    kinds: Sequence[ScoreKind] | None = None,
    **options: Any,
) -> Profiles:
    """Read members' predictions, aligning rows by id and classes by name.

    Args:
        sources: Paths, "NAME=FILE" strings, frames or arrays, or a mapping from names to those.
        labels: The true classes, as a path, frame, series or array, unless the sources hold them.
        members: A fitted model's members. Sources are paired with them by name. Pass the model's
            `classes` and `positive` too, so that columns mean what they meant in training.
        kinds: What each of those members' files held in training.
        **options: Any fields of `ReadOptions`.
    """
    settings, fitted = ReadOptions.of(options), _fitted(members, kinds)
    with_truth = labels is not None or fitted is None
    pool = Pool(open_sheets(sources, labels, settings, fitted, with_truth), settings, fitted)
    (profiles,) = _profiles(pool, settings)
    release_memory()
    return profiles


def stream_predictions(
    sources: Any,
    *,
    members: Sequence[str] | None = None,
    kinds: Sequence[ScoreKind] | None = None,
    **options: Any,
) -> Iterator[Profiles]:
    """Yield the rows of `read_predictions` in blocks, without the truth, in bounded memory.

    Every row is seen before the first block, so one reading of the scores holds throughout.
    """
    settings, fitted = ReadOptions.of(options), _fitted(members, kinds)
    opened = open_sheets(sources, None, settings, fitted, with_truth=False)
    return _profiles(Pool(opened, settings, fitted, stream=True), settings)


def _fitted(members: Sequence[str] | None, kinds: Sequence[ScoreKind] | None) -> Fitted | None:
    if members is None:
        return None
    return dict.fromkeys(members) if kinds is None else dict(zip(members, kinds, strict=True))


def _profiles(pool: Pool, options: ReadOptions) -> Iterator[Profiles]:
    names = tuple(entry.name for entry in pool.entries)
    keyed = pool.alignment.keyed[0].sheet if pool.alignment.keyed else None
    notes: tuple[str, ...] = ()
    for rows in pool.blocks():
        ids, truth, repeats = rows.ids(), rows.truth(), rows.design("repeat")
        folds = rows.design("fold")  # One fold alone says nothing of how to split the rows.
        values = rows.profiles(pool.entries)
        if not notes:
            notes = tuple(pool.notes())
            check_members(values, pool.entries, rows, truth, options)
        yield Profiles(
            values,
            names,
            pool.classes,
            ids=ids,
            id_name=(keyed.table.header[keyed.roles["id"]] or "id") if keyed else None,
            y=None if truth is None else pool.classes[truth],
            folds=None if folds is None or (folds == folds[0]).all() else folds,
            groups=rows.groups(ids, repeats),
            repeats=repeats,
            sample_weight=rows.design("weight"),
            kinds=tuple(entry.reading.kind for entry in pool.entries),
            positive=pool.lone_class(),
            notes=notes,
        )
