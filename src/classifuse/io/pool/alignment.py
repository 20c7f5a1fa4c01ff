"""Pairing the rows of several tables: by id, or by position where that is safe."""

from collections.abc import Iterator, Sequence
from itertools import combinations

import pyarrow as pa

from classifuse.errors import ClassifuseError
from classifuse.io.options import ReadOptions
from classifuse.io.pool.feeds import Feed
from classifuse.io.pool.join import BY_POSITION, Join, has_unique_ids
from classifuse.io.pool.sheets import Part, Sheet
from classifuse.io.tables.arrow import regroup
from classifuse.parallel import map_threads, row_blocks

_TELLING_ROWS = 5_000  # Members are checked on the first block, so it should have as many.


class Alignment:
    """Yields the same rows of every feed, in the order of the first.

    Attributes:
        feeds: The members' feeds, then the labels' if there are any.
        keyed: The feeds whose ids count.
        by_id: Whether rows are paired by id.
        n_rows: The rows in all. Like `n_labels_used`, it is known by the first block.
    """

    def __init__(self, members: Sequence[Feed], labels: Feed | None, options: ReadOptions) -> None:
        self.members, self.labels = list(members), labels
        self.feeds = [*members, *([labels] if labels else [])]
        self.keyed = self._keyed_feeds(options)
        self.by_id = len(self.keyed) == len(self.feeds) and not options.by_position
        self.n_rows = self.n_labels_used = members[0].n_rows
        if self.by_id:
            self._check_ids()
        else:
            self._check_positions(options.by_position)

    def blocks(self, memory: int) -> Iterator[list[Part]]:
        """A part from each feed, whose `row` is null where the feed lacks the row.

        Feeds that are in memory come as one block, and others in blocks within `memory` bytes.
        """
        join = Join(self.members, self.labels)
        if all(feed.kept is not None for feed in self.feeds):
            parts = [pa.concat_tables(feed.parts()) for feed in self.feeds]
            for feed in self.feeds:
                feed.kept = None  # So that each part is freed once it has been used.
            yield self._counted(join, join.in_memory(parts)) if self.by_id else parts
            return
        most = max(1, memory // sum(feed.first.nbytes for feed in self.feeds))
        size = max(most // 4, min(most, _TELLING_ROWS))  # The caller makes copies of a block.
        same_order = len({feed.ids.order for feed in self.feeds}) == 1
        if self.by_id and not (same_order and has_unique_ids(self.feeds[0], memory // 2)):
            for parts in join.on_disk(memory // 2, most):
                for rows in row_blocks(len(parts[0]), size):
                    yield self._counted(join, [part[rows] for part in parts])
            return
        readers = [regroup(feed.parts(), size) for feed in self.feeds]
        while (parts := map_threads(lambda it: next(it, None), readers))[0] is not None:
            yield parts

    def _counted(self, join: Join, parts: list[Part]) -> list[Part]:
        self.n_rows, self.n_labels_used = map(sum, zip(*join.counts, strict=True))
        return parts

    def is_unverified(self) -> bool:
        """Whether nothing in the tables shows that paired rows are the same samples."""
        by_ids = self.by_id and not any(map(_is_counter, self.feeds))
        by_truth = all(feed.labels.get("target") for feed in self.feeds)
        return len(self.feeds) > 1 and not by_ids and not by_truth

    def _keyed_feeds(self, options: ReadOptions) -> list[Feed]:
        """An unnamed column that counts the rows is only an id if a member has it shuffled."""
        with_ids = [feed for feed in self.feeds if feed.has("id")]
        counters = [feed for feed in with_ids if options.id is None and _is_counter(feed)]
        real = [feed for feed in with_ids if feed not in counters]
        for counter in counters if not options.by_position else ():
            for feed in real:
                if feed.ids.increasing or not _is_range(feed) or feed.n_rows != counter.n_rows:
                    continue
                if feed in self.members and _is_unnamed(feed) and feed.ids.low == counter.ids.low:
                    return with_ids
                if feed.ids.low in (0, 1):
                    raise _counter_or_ids(counter, feed)
        return real

    def _check_ids(self) -> None:
        numbered = {(f.ids.low, f.ids.high): f for f in self.feeds if f.ids.whole_numbers}
        for (low, high), feed in numbered.items():
            other = numbered.get((1, high + 1))
            if low == 0 and other and other.n_rows == feed.n_rows:
                raise ClassifuseError(
                    f"The ids of {feed.name} count from 0 and those of {other.name} from 1, so "
                    f"joining them would shift every row. Correct the ids. {BY_POSITION}"
                )
        repeated = {feed.has("repeat"): feed for feed in self.members}
        if len(repeated) > 1 or (self.labels and self.labels.has("repeat") and False in repeated):
            raise ClassifuseError(
                f"{repeated[False].name} has no repeat column, but other files have. "
                "Give every member's predictions for every repeat."
            )

    def _check_positions(self, asked: bool) -> None:
        first = self.feeds[0]
        keyless = next((feed for feed in self.feeds if feed not in self.keyed), first)
        why = "Rows are paired by position" + ("" if asked else f", as {keyless.name} has no ids")
        for feed in self.feeds:
            if feed.n_rows != first.n_rows:
                raise _other_lengths(why, first, feed)
        for one, other in combinations(self.keyed, 2) if not asked else ():
            if one.ids.order != other.ids.order:
                raise ClassifuseError(
                    f"{why}, but {one.name} and {other.name} have different ids or orders. "
                    f"Add ids to {keyless.name}, or name them with --id COLUMN. {BY_POSITION}"
                )
        if self.labels and not asked:
            for feed in self.members:
                self._check_against_labels(feed, self.labels, why)
        gapless = any(feed.last_row - feed.first_row < feed.n_rows for feed in self.feeds)
        spacings = {feed.spacing for feed in self.feeds if feed.value is None}
        if not gapless and len(spacings) > 1 and not asked:
            raise ClassifuseError(
                f"{why}, but the files have empty rows in different places. Write NA for a "
                f"missing prediction. {BY_POSITION}"
            )

    def _check_against_labels(self, feed: Feed, labels: Feed, why: str) -> None:
        """Refuse signs of another order, where no column serves as an id in both."""
        if feed.has("target"):
            return  # Its true classes are compared with the labels row by row.
        numbers_rows = feed in self.keyed and _is_range(feed) and feed.ids.low in (0, 1)
        if numbers_rows and not feed.ids.increasing and labels not in self.keyed:
            raise ClassifuseError(
                f"{why}, but the ids of {feed.name} are row numbers in another order. Sort it "
                f"by them, or add ids to {labels.name}. {BY_POSITION}"
            )
        if feed.value is None and (name := _shuffled_column(feed.sheet, labels.sheet)):
            raise ClassifuseError(
                f"{why}, but {name!r} is in one order in {feed.name} and in another in "
                f"{labels.name}. Give both one column that identifies the rows. {BY_POSITION}"
            )


def _is_unnamed(feed: Feed) -> bool:
    header = feed.sheet.table.header
    return not header[feed.sheet.roles["id"]] and any(header)


def _is_range(feed: Feed) -> bool:
    return feed.ids.whole_numbers and feed.ids.high - feed.ids.low + 1 == feed.n_rows


def _is_counter(feed: Feed) -> bool:
    if feed.value is not None:  # The count runs on through the other members' rows.
        return _is_unnamed(feed) and feed.ids.increasing
    return _is_unnamed(feed) and feed.ids.increasing and _is_range(feed) and feed.ids.low in (0, 1)


def _shuffled_column(one: Sheet, other: Sheet) -> str | None:
    """An unused column, such as half of a key, whose first values are in another order."""
    theirs = {other.table.header[column]: other.table.head[column] for column in other.unused}
    for column in one.unused:
        name, cells = one.table.header[column], one.table.head[column]
        if name and name in theirs and len({*cells} & {*theirs[name]}) > 2:
            pairs = zip(cells, theirs[name], strict=False)
            if any(a != b and a in theirs[name] and b in cells and a and b for a, b in pairs):
                return name
    return None


def _other_lengths(why: str, first: Feed, other: Feed) -> ClassifuseError:
    hint = (
        "Add an id column, or name it with --id COLUMN. (Empty rows are not counted: write NA for "
        "a missing prediction. --header or --no-header says whether the first row is.)"
    )
    if first.sheet.table.blocks or other.sheet.table.blocks:
        hint = "Arrays are read as (rows, classes) or (rows, members, classes)."
    return ClassifuseError(
        f"{why}, but {first.name} has {first.n_rows:,} rows and {other.name} has "
        f"{other.n_rows:,}. {hint}"
    )


def _counter_or_ids(counter: Feed, other: Feed) -> ClassifuseError:
    name = other.sheet.table.header[other.sheet.roles["id"]]
    return ClassifuseError(
        f"The first column of {counter.name} counts its rows, while {other.name} has such numbers "
        f"as ids, in another order. If that column holds ids, pass --id {name and name + ','}1. "
        f"{BY_POSITION}"
    )
