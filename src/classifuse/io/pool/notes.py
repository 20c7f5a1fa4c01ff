"""A few lines that tell the user how each file was read."""

from collections.abc import Mapping, Sequence

from classifuse.arrays import Array, Ints
from classifuse.errors import listing
from classifuse.io.pool.alignment import Alignment
from classifuse.io.pool.classes import Entry
from classifuse.io.pool.feeds import Feed
from classifuse.io.pool.sheets import Sheet
from classifuse.io.roles import describe_roles
from classifuse.io.targets import describe_spellings


def describe_pool(
    entries: Sequence[Entry], alignment: Alignment, classes: Array, codes: Mapping[str, Ints]
) -> list[str]:
    """One sentence for each table, then one for whatever else the user should know."""
    notes = []
    for sheet in dict.fromkeys(feed.sheet for feed in alignment.feeds):
        own = [entry for entry in entries if entry.feed.sheet is sheet]
        phrases = [_describe_member(entry, classes, codes.get(entry.name)) for entry in own[:3]]
        phrases += [f"{len(own) - 3} more members"] if len(own) > 3 else []
        notes.append(
            f"{sheet.table.name}: {'; '.join(phrases + _describe_table(sheet, alignment))}."
        )
    if not alignment.by_id and len(alignment.feeds) > 1:
        notes.append("Rows were paired by position, not by id.")
    for entry in entries:
        answered = _count_answers(entry)
        if answered < alignment.n_rows:
            missing = alignment.n_rows - answered
            notes.append(f"{entry.name} is missing on {missing:,} of {alignment.n_rows:,} rows.")
    labels = alignment.labels
    if labels and (unused := labels.n_rows - alignment.n_labels_used):
        notes.append(f"{unused:,} rows of {labels.name} have no prediction, and are left out.")
    truth = (label for feed in alignment.feeds[-1:] for label in feed.labels.get("target", ()))
    return notes + describe_spellings(list(truth), classes) + _describe_folds(alignment.feeds)


def _describe_member(entry: Entry, classes: Array, codes: Ints | None) -> str:
    table, columns = entry.feed.sheet.table, entry.columns
    if codes is None:
        assert columns.prediction is not None
        return f"{entry.name} has predicted classes in {table.title(columns.prediction)}"
    kind = f"shares of {entry.reading.total:g}" if entry.reading.total != 1 else entry.reading.kind
    if entry.width == 1:
        owner = "the predicted class" if columns.is_confidence else listing(classes[codes])
        return f"{entry.name} has {kind} of {owner} in {table.title(columns.scores[0])}"
    if not entry.names:
        return f"{entry.name} has {kind}, taken to be in the order {listing(classes, 4)}"
    first, last = table.title(columns.scores[0]), table.title(columns.scores[-1])
    where = f" in {first} to {last}" if table.header[columns.scores[0]] else ""
    unknown = [label for code, label in enumerate(classes) if code not in codes]
    return f"{entry.name} has {kind}{where}" + (
        f", but none for {listing(unknown)}" if unknown else ""
    )


def _describe_table(sheet: Sheet, alignment: Alignment) -> list[str]:
    roles = dict(sheet.roles)
    if not any(feed.sheet is sheet for feed in alignment.keyed):
        roles.pop("id", None)
    unused = [f"not used: {sheet.table.titles(sheet.unused)}"] if sheet.unused else []
    return [*describe_roles(sheet.table, roles), *sheet.table.notes, *unused]


def _count_answers(entry: Entry) -> int:
    if entry.width:
        return entry.feed.scores[entry.position].n_rows - entry.reading.n_unfilled
    return entry.feed.labels[entry.votes].total()


def _describe_folds(feeds: Sequence[Feed]) -> list[str]:
    with_folds = [feed for feed in feeds if feed.has("fold")]
    if len({feed.sheet for feed in with_folds}) < 2:
        return []
    first = with_folds[0] if with_folds[-1].sheet.members else with_folds[-1]
    return [f"The fold column is taken from {first.name}."]
