"""A pool whose tables have been read once, and which yields their aligned rows."""

import math
from collections.abc import Iterator
from typing import Any

from classifuse.arrays import Array
from classifuse.errors import ClassifuseError, listing
from classifuse.io.options import ReadOptions
from classifuse.io.pool.alignment import Alignment
from classifuse.io.pool.classes import Entry, code_columns, code_labels, settle_classes
from classifuse.io.pool.feeds import Feed, scan
from classifuse.io.pool.kinds import Reading
from classifuse.io.pool.notes import describe_pool
from classifuse.io.pool.opening import Fitted, Opened, Place
from classifuse.io.pool.plausibility import check_not_truth
from classifuse.io.pool.rows import Rows
from classifuse.io.pool.sheets import Sheet, agree_on_ids
from classifuse.io.pool.spill import Scratch
from classifuse.io.tables.arrow import release_memory
from classifuse.labels import match_labels
from classifuse.parallel import count_jobs, map_threads

# When streaming, input up to this size stays in memory, and larger input comes in blocks.
STREAM_BYTES = 32 * 2**20
_MOST_READERS = 12


class Pool:
    """What is known once every row has been seen: classes, kinds and how rows pair up."""

    def __init__(
        self,
        opened: Opened,
        options: ReadOptions,
        fitted: Fitted | None = None,
        *,
        stream: bool = False,
    ) -> None:
        self._opening_notes = opened.notes
        feeds = _scan_all(opened, STREAM_BYTES if stream else math.inf)
        self.entries = [
            _entry(place, feeds[place.sheet, place.value], options, fitted or {})
            for place in opened.places
        ]
        labels = feeds[opened.labels, None] if opened.labels else None
        if labels and not labels.labels["target"]:
            raise ClassifuseError(f"{labels.name} has no true classes: every label is missing.")
        for entry in self.entries:
            if labels:
                check_not_truth(entry, labels, options)
        by_name = sorted(self.entries, key=lambda entry: entry.name)
        members = list(dict.fromkeys(entry.feed for entry in by_name))
        self.alignment = Alignment(members, labels, options)

        labelled = [labels] if labels else [feed for feed in members if feed.labels.get("target")]
        self.classes = settle_classes(self.entries, labelled, options)
        self.positive = _find_positive(options.positive, self.classes)
        self.label_codes = {
            (feed, column): code_labels(feed, column, self.classes)
            for feed in self.alignment.feeds
            for column in feed.labels
            if column == "target" or any(e.feed is feed and e.votes == column for e in self.entries)
        }
        self.column_codes = {
            entry.name: code_columns(entry, self.classes, self.positive)
            for entry in self.entries
            if entry.width
        }

    def blocks(self) -> Iterator[Rows]:
        """The aligned rows: all at once, unless they are streamed and many."""
        for parts in self.alignment.blocks(STREAM_BYTES):
            yield Rows(self.alignment, parts, self.classes, self.label_codes, self.column_codes)

    def lone_class(self) -> Any:
        """The class that a lone score belongs to, or else the one that the user called positive."""
        lone = {int(self.column_codes[e.name][0]) for e in self.entries if e.width == 1}
        code = lone.pop() if self.positive is None and len(lone) == 1 else self.positive
        return None if code is None else self.classes.tolist()[code]

    def notes(self) -> list[str]:
        """How each input was read. Call this once the first block has come."""
        described = describe_pool(self.entries, self.alignment, self.classes, self.column_codes)
        return [*self._opening_notes, *described]


def _scan_all(opened: Opened, memory: float) -> dict[tuple[Sheet, str | None], Feed]:
    wanted: dict[Sheet, dict[str | None, None]] = {}
    for place in opened.places:
        wanted.setdefault(place.sheet, {})[place.value] = None
    if opened.labels:
        wanted[opened.labels] = {None: None}
    agree_on_ids(list(wanted))
    scratch = Scratch()

    def read(sheet: Sheet) -> list[Feed]:
        sheet.table.reads_ahead = len(wanted) <= count_jobs(None)
        # Reading typed columns again is as quick as a scratch file, but each reader takes memory.
        again = sheet.table.is_typed and len(wanted[sheet]) == 1 and len(wanted) <= _MOST_READERS
        return scan(sheet, list(wanted[sheet]), memory / len(wanted), None if again else scratch)

    scanned = map_threads(read, list(wanted))
    release_memory()
    return {(feed.sheet, feed.value): feed for feeds in scanned for feed in feeds}


def _entry(place: Place, feed: Feed, options: ReadOptions, fitted: Fitted) -> Entry:
    columns = place.sheet.members[place.position]
    table = place.sheet.table
    kind = fitted.get(place.name)
    if (options.kind or kind) == "labels" or not columns.scores:
        if columns.prediction is None or (kind not in (None, "labels") and not options.kind):
            held = "scores" if columns.scores else "predicted classes"
            why = "--kind says labels" if options.kind else f"the model was fitted on its {kind}"
            raise ClassifuseError(
                f"{feed.name} holds only {held}, but {why}. "
                "Save the same output as before, or name it with --scores or --prediction."
            )
        if not feed.labels[f"prediction{place.position}"]:
            raise ClassifuseError(f"{feed.name} has no predictions: every row is missing.")
        reading = Reading("labels")
    else:
        where = feed.name
        if len(place.sheet.members) > 1:
            where += f" ({table.titles(columns.scores[:1])})"
        reading = feed.scores[place.position].settle(where, columns.name, options.kind, kind)
    return Entry(place.name, feed, place.position, columns, reading)


def _find_positive(positive: Any, classes: Array) -> int | None:
    if positive is None:
        return None
    code = int(match_labels([positive], classes.tolist())[0])
    if code < 0:
        raise ClassifuseError(
            f"--positive {positive} is not one of the classes {listing(classes)}. "
            "If those are not the classes, list them with --classes."
        )
    return code
