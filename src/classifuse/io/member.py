"""One member's saved predictions, as they are needed to evaluate it."""

from collections import Counter
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from classifuse.arrays import Array, Floats, Ints
from classifuse.errors import ClassifuseError, listing
from classifuse.io.options import ReadOptions
from classifuse.io.pool.opening import Opened, open_sheets
from classifuse.io.pool.plausibility import check_members
from classifuse.io.pool.pool import Pool
from classifuse.io.pool.rows import Rows
from classifuse.io.tables.arrow import release_memory
from classifuse.profiles import ScoreKind


@dataclass(frozen=True, eq=False)
class Member:
    """One member's predictions beside the truth.

    Attributes:
        y: Each row's true class.
        scores: As the file holds them: (rows, classes), or (rows,) for `positive` alone. Logits
            stay logits. NaN marks a row without scores.
        positive: The class of a lone score, or else the one that the user called positive.
        predicted: The file's own predicted classes, with None on undecided rows.
    """

    name: str
    y: Array
    classes: Array
    scores: Floats | None
    kind: ScoreKind
    positive: Any
    predicted: Array | None
    ids: Array | None
    groups: Array | None
    weights: Floats | None
    notes: tuple[str, ...]


class LabelCounts(NamedTuple):
    """How often each (true class, predicted class or None) occurs."""

    triples: list[tuple[Any, Any, int]]
    classes: Array
    notes: tuple[str, ...]


def read_member(source: Any, labels: Any = None, **options: Any) -> Member:
    """Read one member and its truth. The arguments are those of `read_predictions`."""
    settings = ReadOptions.of(options)
    return _read(_open_one(source, labels, settings), settings)


def count_or_read(source: Any, labels: Any = None, **options: Any) -> LabelCounts | Member:
    """Count a file of predicted classes against the truth, in bounded memory.

    Read it whole if counts would lose something: scores, groups, repeats or weights.
    """
    settings = ReadOptions.of(options)
    opened = _open_one(source, labels, settings)
    (place,) = opened.places
    roles = {*place.sheet.roles, *(opened.labels.roles if opened.labels else ())}
    if place.sheet.members[place.position].scores or roles & {"group", "repeat", "weight"}:
        return _read(opened, settings)
    return _count(opened, settings)


def _read(opened: Opened, settings: ReadOptions) -> Member:
    member = _member_of(Pool(opened, settings), settings)
    release_memory()
    return member


def _member_of(pool: Pool, settings: ReadOptions) -> Member:
    (entry,), (rows,) = pool.entries, pool.blocks()
    release_memory()
    truth, ids = _truth(rows), rows.ids()
    scores, predicted, positive = None, None, pool.lone_class()
    if entry.width:
        scores = rows.scores(entry).astype(np.float64)
        if entry.width == 1 or not entry.names or pool.alignment.is_unverified():
            check_members(rows.profiles([entry]), [entry], rows, truth, settings)
    if scores is not None and entry.width == 1:
        scores = scores[:, 0]
        if pool.positive not in (None, pool.column_codes[entry.name][0]):
            scores = -scores if entry.reading.kind == "logits" else 1 - scores
    if entry.columns.prediction is not None:
        predicted = np.array([*pool.classes.tolist(), None], dtype=object)[rows.votes(entry)]
    return Member(
        name=entry.name,
        y=pool.classes[truth],
        classes=pool.classes,
        scores=scores,
        kind=entry.reading.kind,
        positive=positive,
        predicted=predicted,
        ids=ids,
        groups=rows.groups(ids, rows.design("repeat")),
        weights=rows.design("weight"),
        notes=tuple(pool.notes()),
    )


def _count(opened: Opened, settings: ReadOptions) -> LabelCounts:
    pool = Pool(opened, settings, stream=True)
    names = [*pool.classes.tolist(), None]
    counts: Counter[int] = Counter()
    for rows in pool.blocks():
        votes = rows.votes(pool.entries[0])
        pairs = _truth(rows) * len(names) + np.where(votes < 0, len(pool.classes), votes)
        found = np.bincount(pairs)
        counts.update({pair: int(found[pair]) for pair in np.flatnonzero(found).tolist()})
    triples = [(names[p // len(names)], names[p % len(names)], counts[p]) for p in sorted(counts)]
    return LabelCounts(triples, pool.classes, tuple(pool.notes()))


def _open_one(source: Any, labels: Any, options: ReadOptions) -> Opened:
    opened = open_sheets([source], labels, options, None, with_truth=True)
    if len(opened.places) > 1:
        raise ClassifuseError(
            f"{opened.places[0].sheet.table.name} holds the members "
            f"{listing(place.name for place in opened.places)}. Choose one with --member NAME."
        )
    return opened


def _truth(rows: Rows) -> Ints:
    truth = rows.truth()
    if truth is None:
        raise ClassifuseError(
            f"Found no true classes in {rows.alignment.feeds[-1].name}. Give them with "
            "--labels FILE, or name their column with --target COLUMN."
        )
    return truth
