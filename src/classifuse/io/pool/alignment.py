"""Pairing the rows of several tables: by id, or by position where that is safe."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from itertools import combinations

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from classifuse.arrays import Ints
from classifuse.errors import ClassifuseError
from classifuse.io.options import ReadOptions
from classifuse.io.pool.feeds import Feed
from classifuse.io.pool.sheets import Part, Sheet
from classifuse.io.pool.spill import Buckets, bucket_of, regroup, side_by_side
from classifuse.io.tables.arrow import Column, positions, to_arrow, to_numpy, whole
from classifuse.parallel import map_threads

_BY_POSITION = "If the rows are in the same order, pass --by-position."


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

    def blocks(self, block_bytes: int) -> Iterator[list[Part]]:
        """A part from each feed, whose `row` is null where the feed lacks the row.

        Feeds that are in memory come as one block, and others in blocks of about `block_bytes`.
        """
        self._shared = np.zeros(len(self.members), int)
        if all(feed.kept is not None for feed in self.feeds):
            parts = [pa.concat_tables(feed.parts()) for feed in self.feeds]
            for feed in self.feeds:
                feed.kept = None  # So that each part is freed once it has been used.
            if self.by_id:
                self.n_labels_used = 0
                self.n_rows = len(self._join(parts))
                self._check_overlap()
            yield parts
            return
        size = max(1, block_bytes // sum(feed.first.nbytes for feed in self.feeds))
        same_order = len({feed.ids.order for feed in self.feeds}) == 1
        if self.by_id and not (same_order and self._has_unique_ids(self.feeds[0], block_bytes)):
            yield from self._join_on_disk(size)
            return
        yield from side_by_side([regroup(feed.parts(), size) for feed in self.feeds])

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
                    f"joining them would shift every row. Correct the ids. {_BY_POSITION}"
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
                    f"Add ids to {keyless.name}, or name them with --id COLUMN. {_BY_POSITION}"
                )
        if self.labels and not asked:
            for feed in self.members:
                self._check_against_labels(feed, self.labels, why)
        gapless = any(feed.last_row - feed.first_row < feed.n_rows for feed in self.feeds)
        spacings = {feed.spacing for feed in self.feeds if feed.value is None}
        if not gapless and len(spacings) > 1 and not asked:
            raise ClassifuseError(
                f"{why}, but the files have empty rows in different places. Write NA for a "
                f"missing prediction. {_BY_POSITION}"
            )

    def _check_against_labels(self, feed: Feed, labels: Feed, why: str) -> None:
        """Refuse signs of another order, where no column serves as an id in both."""
        if feed.has("target"):
            return  # Its true classes are compared with the labels row by row.
        numbers_rows = feed in self.keyed and _is_range(feed) and feed.ids.low in (0, 1)
        if numbers_rows and not feed.ids.increasing and labels not in self.keyed:
            raise ClassifuseError(
                f"{why}, but the ids of {feed.name} are row numbers in another order. Sort it "
                f"by them, or add ids to {labels.name}. {_BY_POSITION}"
            )
        if feed.value is None and (name := _shuffled_column(feed.sheet, labels.sheet)):
            raise ClassifuseError(
                f"{why}, but {name!r} is in one order in {feed.name} and in another in "
                f"{labels.name}. Give both one column that identifies the rows. {_BY_POSITION}"
            )

    def _join(self, parts: list[Part]) -> Ints:
        """Align the parts in place. Return a number for each row that gives its final order."""
        keys = [_keys(part) for part in parts[: len(self.members)]]
        distinct = [0, *(i for i in range(1, len(keys)) if not keys[i].equals(keys[0]))]
        coded = whole(pa.chunked_array([keys[i] for i in distinct])).dictionary_encode()
        n_rows = len(coded.dictionary)
        ends = np.cumsum([len(keys[i]) for i in distinct])
        codes = dict(zip(distinct, np.split(to_numpy(coded.indices), ends[:-1]), strict=True))
        order, holders, offset = np.full(n_rows, -1), np.zeros(n_rows, np.int32), 0
        for i, feed in enumerate(self.members):
            own = codes.get(i, codes[0])
            found = np.full(n_rows, -1)
            found[own] = np.arange(len(own))
            if np.count_nonzero(found >= 0) < len(own):
                raise _repeated_id(feed, parts[i], own)
            if i in codes:
                new = order[own] < 0
                order[own[new]] = offset + to_numpy(parts[i]["row"])[new]
            if i in codes.keys() - {0} or len(own) < n_rows:
                parts[i] = parts[i].take(positions(found))
            holders += found >= 0
            offset += feed.last_row
        for i in range(len(self.members)):
            self._shared[i] += np.count_nonzero(holders[codes.get(i, codes[0])] > 1)
        if self.labels:
            parts[-1] = self._look_up(self.labels, parts, coded.dictionary)
        return order

    def _look_up(self, labels: Feed, parts: list[Part], keys: Column) -> Part:
        """The labels of the members' rows."""
        if self.members[0].has("repeat") and not labels.has("repeat"):
            keys = whole(pc.coalesce(*(part["id"] for part in parts[:-1])))
        known = _keys(parts[-1])
        if known.equals(keys) and not self.members[0].has("repeat"):
            self.n_labels_used += len(keys)
            return parts[-1]
        coded = known.dictionary_encode()
        if len(coded.dictionary) < len(known):
            raise _repeated_id(labels, parts[-1], to_numpy(coded.indices))
        found = pc.index_in(keys, value_set=known)
        if found.null_count:
            at = int(to_numpy(found.is_null()).argmax())
            feed, part = next(
                p for p in zip(self.members, parts, strict=False) if p[1]["row"][at].is_valid
            )
            raise ClassifuseError(
                f"{feed.name}, row {part['row'][at]}: the id {str(part['id'][at])!r} is not in "
                f"{labels.name}, whose ids are like {str(labels.first['id'][0])!r}. Ids must match "
                "exactly. Add its label, remove the row, or name the ids with --id COLUMN."
            )
        self.n_labels_used += int(np.count_nonzero(np.bincount(to_numpy(found))))
        return parts[-1].take(found)

    def _check_overlap(self) -> None:
        if len(self.members) > 1 and not self._shared.all():
            feed = self.members[self._shared.argmin()]
            other = self.members[0 if feed is not self.members[0] else 1]
            raise ClassifuseError(
                f"{feed.name} shares no id with the other members: it has ids like "
                f"{str(feed.first['id'][0])!r}, and {other.name} like {str(other.first['id'][0])!r}"
                f". Ids must match exactly; name them with --id COLUMN. {_BY_POSITION}"
            )

    def _has_unique_ids(self, feed: Feed, block_bytes: int) -> bool:
        if feed.ids.increasing:
            return True
        size = max(1, block_bytes // (8 * feed.first["id"].nbytes))
        n_buckets = -(-feed.n_rows // size)
        with Buckets() as buckets:
            for part in regroup((part.select(["id"]) for part in feed.parts()), size):
                buckets.add(part, bucket_of(part["id"], n_buckets))
            ids = (buckets.read(bucket)["id"] for bucket in range(n_buckets))
            return all(len(each.unique()) == len(each) for each in ids)

    def _join_on_disk(self, size: int) -> Iterator[list[Part]]:
        """Join one bucket of ids at a time, then put the joined rows back in order."""
        n_buckets = -(-max(feed.n_rows for feed in self.feeds) // size)
        # With a member column, a feed's rows are only some of its table's.
        span = size * max(1, self.feeds[0].last_row // self.feeds[0].n_rows)
        self.n_rows = self.n_labels_used = 0

        def spread(job: tuple[Feed, Buckets]) -> None:
            for part in regroup(job[0].parts(), size):
                job[1].add(part, bucket_of(part["id"], n_buckets))

        with ExitStack() as outer:
            orders, *by_row = (outer.enter_context(Buckets()) for _ in range(len(self.feeds) + 1))
            with ExitStack() as inner:
                by_id = [inner.enter_context(Buckets()) for _ in self.feeds]
                map_threads(spread, list(zip(self.feeds, by_id, strict=True)))
                for bucket in range(n_buckets):
                    parts = [buckets.read(bucket) for buckets in by_id]
                    order = self._join(parts)
                    self.n_rows += len(order)
                    parts.insert(0, pa.Table.from_arrays([to_arrow(order)], ["order"]))
                    for buckets, part in (
                        zip([orders, *by_row], parts, strict=True) if len(order) else ()
                    ):
                        buckets.add(part, order // span)
            self._check_overlap()
            for bucket in range(sum(feed.last_row for feed in self.members) // span + 1):
                if len(order := to_numpy(orders.read(bucket)["order"])):
                    ranks = to_arrow(np.argsort(order))
                    yield [buckets.read(bucket).take(ranks) for buckets in by_row]


def _is_unnamed(feed: Feed) -> bool:
    header = feed.sheet.table.header
    return not header[feed.sheet.roles["id"]] and any(header)


def _is_range(feed: Feed) -> bool:
    return feed.ids.whole_numbers and feed.ids.high - feed.ids.low + 1 == feed.n_rows


def _is_counter(feed: Feed) -> bool:
    if feed.value is not None:  # The count runs on through the other members' rows.
        return _is_unnamed(feed) and feed.ids.increasing
    return _is_unnamed(feed) and feed.ids.increasing and _is_range(feed) and feed.ids.low in (0, 1)


def _keys(part: Part) -> Column:
    """What identifies a row: its id, and its repeat if it has one."""
    if "repeat" not in part.column_names:
        return whole(part["id"])
    ids = part["id"].cast(pa.string())
    return whole(pc.binary_join_element_wise(part["repeat"], ids, pa.scalar("\0")))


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
        f"{_BY_POSITION}"
    )


def _repeated_id(feed: Feed, part: Part, codes: Ints) -> ClassifuseError:
    first, second = np.flatnonzero(codes == codes[(np.bincount(codes)[codes] > 1).argmax()])[:2]
    return ClassifuseError(
        f"{feed.name}, row {part['row'][second]}: the id {str(part['id'][second])!r} is repeated "
        f"from row {part['row'][first]}. Remove one, or name the column that tells them apart "
        f"with --id, --repeat or --member-column. {_BY_POSITION}"
    )
