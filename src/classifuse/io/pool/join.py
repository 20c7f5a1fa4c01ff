"""Joining tables by id: in memory, or one bucket of ids at a time."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from classifuse.arrays import Ints
from classifuse.errors import ClassifuseError
from classifuse.io.pool.feeds import Feed
from classifuse.io.pool.ids import Index, are_close, bucket_of
from classifuse.io.pool.sheets import Part
from classifuse.io.pool.spill import Buckets, Scratch
from classifuse.io.tables.arrow import Column, encode, positions, regroup, to_arrow, to_numpy, whole
from classifuse.parallel import map_threads

BY_POSITION = "If the rows are in the same order, pass --by-position."
_SCRATCH_FILES = 16  # So that threads seldom wait for each other, and space is freed as it goes.
_WORKING_BYTES = 16  # For each row of a bucket, beside the row itself.


class Join:
    """Lines up a part from each feed. In each, `row` is null where the feed lacks the sample.

    Attributes:
        counts: For each bucket of ids, how many samples it has and how many labels they use.
    """

    def __init__(self, members: Sequence[Feed], labels: Feed | None) -> None:
        self.members, self.labels = members, labels
        self.feeds = [*members, *([labels] if labels else [])]
        self.counts: list[tuple[int, int]] = []
        # With the members' tables one under another, a sample's first row gives its order.
        self.offsets = np.cumsum([0, *(feed.last_row for feed in members)])
        self.shares_ids = np.zeros(len(members), bool)
        self.numbered = all(feed.ids.plain_numbers for feed in self.feeds)

    def in_memory(self, parts: list[Part]) -> list[Part]:
        """Line up whole feeds. `parts` is changed, so that each is freed once it is copied."""
        roster = _Roster(self, parts[0])
        places = [np.arange(len(parts[0])), *roster.enrol(1, parts[1 : len(self.members)])]
        labelled = roster.close(parts.pop() if self.labels else None)
        self._check_overlap()
        parts[:] = [part.drop_columns("id") for part in parts]
        _line_up(parts, places, len(roster.ids))
        parts += [] if labelled is None else [labelled]
        return _with_ids(parts, roster.ids)

    def on_disk(self, memory: int, block_rows: int) -> Iterator[list[Part]]:
        """Join one bucket of ids at a time, then put the joined rows back in order."""
        first = self.feeds[0]
        # With a member column, a feed's rows are only some of its table's.
        span = block_rows * ((first.last_row - first.first_row + 1) // first.n_rows)
        n_buckets, by_id = _spread(self.feeds, memory, self.numbered)
        scratches = [Scratch() for _ in range(_SCRATCH_FILES)]
        samples, *by_order = (Buckets() for _ in range(len(self.feeds) + 1))

        def scratch_of(block: int) -> Scratch:
            return scratches[block % len(scratches)]

        def store(buckets: Buckets, part: Part, order: Ints) -> None:
            block, rest = np.divmod(order, span)
            narrow = to_arrow(rest.astype(np.min_scalar_type(-span)))
            buckets.add(part.append_column("order", narrow), block, scratch_of)

        def join_bucket(bucket: int) -> None:
            part = by_id[0].pop(bucket)
            roster = _Roster(self, part)
            store(by_order[0], part.drop_columns("id"), roster.order)
            for member in range(1, len(self.members)):
                part = by_id[member].pop(bucket)
                (places,) = roster.enrol(member, [part])
                store(by_order[member], part.drop_columns("id"), roster.order[places])
            labelled = roster.close(by_id[-1].pop(bucket) if self.labels else None)
            if labelled is not None:
                store(by_order[-1], labelled, roster.order)
            store(samples, pa.table({"id": roster.ids}), roster.order)

        map_threads(join_bucket, range(n_buckets))
        self._check_overlap()
        for block in samples.filled():
            parts = [buckets.pop(block) for buckets in (samples, *by_order)]
            orders = [to_numpy(part["order"]) for part in parts]
            ranks = np.cumsum(np.bincount(orders[0])) - 1
            parts = [part.drop_columns("order") for part in parts]
            _line_up(parts, [ranks[order] for order in orders], len(orders[0]))
            yield _with_ids(parts[1:], parts[0]["id"])

    def _check_overlap(self) -> None:
        if len(self.members) > 1 and not self.shares_ids.all():
            feed = self.members[int(self.shares_ids.argmin())]
            other = self.members[0 if feed is not self.members[0] else 1]
            raise ClassifuseError(
                f"{feed.name} shares no id with the other members: it has ids like "
                f"{str(feed.first['id'][0])!r}, and {other.name} like {str(other.first['id'][0])!r}"
                f". Ids must match exactly; name them with --id COLUMN. {BY_POSITION}"
            )


def has_unique_ids(feed: Feed, memory: int) -> bool:
    """Whether no id is repeated, in a feed of any size."""
    if feed.ids.increasing:
        return True
    numbered = feed.ids.plain_numbers
    n_buckets, (by_id,) = _spread([feed], memory, numbered, ["id"])

    def has_repeats(bucket: int) -> bool:
        return Index(whole(by_id.pop(bucket)["id"]), numbered).has_repeats()

    return not any(map_threads(has_repeats, range(n_buckets)))


class _Roster:
    """The samples of one bucket, in the order in which the members bring them."""

    def __init__(self, join: Join, first: Part) -> None:
        self.join = join
        self.ids, self.order = whole(first["id"]), to_numpy(first["row"])
        self._numbered = join.numbered and not join.members[0].has("repeat")
        self._index = _unique_index(join.members[0], first, self._numbered)

    def enrol(self, start: int, parts: Sequence[Part]) -> list[Ints]:
        """Each row's place among the samples, for the members from `start` on."""
        n_known, shares_ids = len(self.ids), self.join.shares_ids
        found = map_threads(lambda part: self._index.find(_keys(part)), parts)
        for member, (part, places) in enumerate(zip(parts, found, strict=True), start):
            if len(self.ids) > n_known and len(unknown := np.flatnonzero(places < 0)):
                places[unknown] = self._index.find(_keys(part).take(to_arrow(unknown)))
            known = places[places >= 0]
            if np.bincount(known).max(initial=0) > 1:
                raise _repeated_id(self.join.members[member], part)
            if len(known):
                shares_ids[member] = True
                if not shares_ids[:member].all():
                    shares_ids[self._first_holders(known)] = True
            if len(known) < len(places):
                self._add(member, part, places)
        return found

    def close(self, part: Part | None) -> Part | None:
        """Count the samples in, and take their rows, less the ids, from the labels' part."""
        labels, n_used = self.join.labels, 0
        if labels and part is not None:
            found = self._find_labels(labels, part)
            n_used = int(np.count_nonzero(np.bincount(found)))
            part = part.drop_columns("id").take(to_arrow(found))
        self.join.counts.append((len(self.ids), n_used))
        return part

    def _add(self, member: int, part: Part, places: Ints) -> None:
        """Give places to the samples that this member is the first to bring."""
        unknown = np.flatnonzero(places < 0)
        new = part.take(to_arrow(unknown))
        _unique_index(self.join.members[member], new, self._numbered)
        places[unknown] = len(self.ids) + np.arange(len(new))
        self.ids = pa.concat_arrays([self.ids, whole(new["id"])])
        self.order = np.append(self.order, self.join.offsets[member] + to_numpy(new["row"]))
        self._index = Index(pa.concat_arrays([self._index.keys, _keys(new)]), self._numbered)

    def _find_labels(self, labels: Feed, part: Part) -> Ints:
        if _keys(part).equals(self._index.keys):
            return np.arange(len(part))
        index = _unique_index(labels, part, self.join.numbered and not labels.has("repeat"))
        found = index.find(self._index.keys if labels.has("repeat") else self.ids)
        if found.min(initial=0) < 0:
            at = int(found.argmin())
            (member,) = self._first_holders(np.array([at]))
            raise ClassifuseError(
                f"{self.join.members[member].name}, row "
                f"{self.order[at] - self.join.offsets[member]}: the id {str(self.ids[at])!r} is "
                f"not in {labels.name}, whose ids are like {str(labels.first['id'][0])!r}. Ids "
                "must match exactly. Add its label, remove the row, or name the ids with "
                "--id COLUMN."
            )
        return found

    def _first_holders(self, places: Ints) -> Ints:
        return np.searchsorted(self.join.offsets, self.order[places]) - 1


def _spread(
    feeds: Sequence[Feed], memory: int, numbered: bool, columns: list[str] | None = None
) -> tuple[int, list[Buckets]]:
    """Sort each feed's rows by id into the same buckets, each of about `memory` bytes a feed."""
    row_bytes = max(feed.first.select(columns or feed.first.column_names).nbytes for feed in feeds)
    size, most = max(1, memory // (row_bytes + _WORKING_BYTES)), max(f.n_rows for f in feeds)
    n_buckets = -(-most // size)
    ends = min(feed.ids.low for feed in feeds), max(feed.ids.high for feed in feeds)
    by_value = ends if numbered and are_close(*ends, most) else None
    scratches = [Scratch() for _ in range(_SCRATCH_FILES)]

    def scratch_of(bucket: int) -> Scratch:
        """Neighbours share a file, which is freed once they are joined."""
        return scratches[bucket * len(scratches) // n_buckets]

    def spread(feed: Feed) -> Buckets:
        buckets = Buckets()
        for part in regroup((p.select(columns or p.column_names) for p in feed.parts()), size):
            buckets.add(
                _narrowed(part, feed), bucket_of(part["id"], n_buckets, by_value), scratch_of
            )
        return buckets

    return n_buckets, map_threads(spread, feeds)


def _narrowed(part: Part, feed: Feed) -> Part:
    """Writing takes most of the time, so row numbers get no more bytes than they need."""
    if "row" not in part.column_names or feed.last_row >= 2**31:
        return part
    return part.set_column(0, "row", part["row"].cast(pa.int32()))


def _line_up(parts: list[Part], places: Sequence[Ints], n_samples: int) -> None:
    """Replace each part by one that has each row in its place."""

    def move(i: int) -> None:
        rows, found = np.arange(len(parts[i])), np.full(n_samples, -1)
        if len(rows) < n_samples or not np.array_equal(places[i], rows):
            found[places[i]] = rows
            parts[i] = parts[i].take(positions(found))

    map_threads(move, range(len(parts)))


def _with_ids(parts: Sequence[Part], ids: Column) -> list[Part]:
    return [part.append_column("id", ids) for part in parts]


def _keys(part: Part) -> Column:
    """What identifies a row: its id, and its repeat if it has one."""
    if "repeat" not in part.column_names:
        return whole(part["id"])
    ids = part["id"].cast(pa.string())
    return whole(pc.binary_join_element_wise(part["repeat"], ids, pa.scalar("\0")))


def _unique_index(feed: Feed, part: Part, numbered: bool) -> Index:
    index = Index(_keys(part), numbered)
    if not feed.ids.increasing and index.has_repeats():
        raise _repeated_id(feed, part)
    return index


def _repeated_id(feed: Feed, part: Part) -> ClassifuseError:
    codes = encode(_keys(part))[1]
    first, second = np.flatnonzero(codes == codes[(np.bincount(codes)[codes] > 1).argmax()])[:2]
    return ClassifuseError(
        f"{feed.name}, row {part['row'][second]}: the id {str(part['id'][second])!r} is repeated "
        f"from row {part['row'][first]}. Remove one, or name the column that tells them apart "
        f"with --id, --repeat or --member-column. {BY_POSITION}"
    )
