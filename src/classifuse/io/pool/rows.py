"""One block of aligned rows, as NumPy arrays."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow.compute as pc

from classifuse.arrays import Array, Floats, Ints
from classifuse.errors import ClassifuseError
from classifuse.io.pool.alignment import Alignment
from classifuse.io.pool.classes import Entry
from classifuse.io.pool.feeds import Feed
from classifuse.io.pool.sheets import Part
from classifuse.io.tables.arrow import encode, to_numpy, to_values
from classifuse.io.targets import as_codes_or_names
from classifuse.metrics.scores import to_probabilities
from classifuse.parallel import map_threads, row_blocks

_PIECE_CELLS = 2**16  # Of one member at a time, so that working copies stay small.


@dataclass(frozen=True)
class Rows:
    """The same rows of every feed, with the class of each label and of each score column."""

    alignment: Alignment
    parts: list[Part]
    classes: Array
    label_codes: Mapping[tuple[Feed, str], Ints]
    column_codes: Mapping[str, Ints]

    def __len__(self) -> int:
        return len(self.parts[0])

    def ids(self) -> Array | None:
        keyed = self.alignment.keyed
        return to_values(self._part(keyed[0])["id"]) if keyed else None

    def truth(self) -> Ints | None:
        """Each row's class, on which all tables that give one must agree."""
        feeds = [feed for feed in self._labels_first() if feed.labels.get("target")]
        if not feeds:
            return None
        truth = self._codes(feeds[0], "target")
        origin = np.zeros(len(truth), np.int16)
        for i, feed in enumerate(feeds[1:], start=1):
            own = self._codes(feed, "target")
            clash = (own != truth) & (own >= 0) & (truth >= 0)
            if clash.any():
                at = int(clash.argmax())
                raise ClassifuseError(
                    f"The true classes disagree on {np.count_nonzero(clash):,} of {len(self):,} "
                    f"rows: {self._where(feed, at)} has {str(self.classes[own[at]])!r}, but "
                    f"{self._where(feeds[origin[at]], at)} has {str(self.classes[truth[at]])!r}. "
                    "The rows are not aligned, or are different samples: save them in one order or "
                    "with ids. If that column holds predictions, name it with --prediction."
                )
            origin[truth < 0] = i
            truth = np.where(truth < 0, own, truth)
        if truth.min() < 0:
            raise self._gap(feeds, int(truth.argmin()), "the true class")
        return truth

    def design(self, role: str) -> Array | None:
        """Each row's fold, repeat, group or weight, from the first table that gives it."""
        feeds = [feed for feed in self._labels_first() if feed.has(role)]
        if not feeds:
            return None
        columns = [self._part(feed)[role] for feed in feeds]
        column = next((each for each in columns if not each.null_count), None)
        if column is None:
            column = pc.coalesce(*(each for each in columns if each.type == columns[0].type))
        if role == "weight":
            weights = to_numpy(column)
            if not (usable := np.isfinite(weights) & (weights >= 0)).all():
                raise self._gap(feeds, int(usable.argmin()), "a weight of zero or more")
            return weights.copy()
        names, codes = encode(column)
        if codes.min() < 0:
            raise self._gap(feeds, int(codes.argmin()), f"the {role}")
        return as_codes_or_names(names)[codes]

    def groups(self, ids: Array | None, repeats: Array | None) -> Array | None:
        """The user's groups. Without any, the repeats of one sample are a group."""
        groups = self.design("group")
        if groups is not None or repeats is None:
            return groups
        if ids is not None:
            return ids
        groups = np.empty(len(self), np.intp)
        for repeat in np.unique(repeats):
            groups[repeats == repeat] = np.arange(np.count_nonzero(repeats == repeat))
        return groups

    def votes(self, entry: Entry) -> Ints:
        """The classes that a member predicted, with -1 where it did not."""
        return self._codes(entry.feed, entry.votes)

    def scores(self, entry: Entry) -> Floats:
        """A member's scores, in the order of the classes. A lone score stays one column."""
        part, codes = self._part(entry.feed), self.column_codes[entry.name]
        scores = entry.feed.scores_in(part, entry.position)
        if part["row"].null_count:
            scores = np.where(to_numpy(part["row"].is_null())[:, None], np.nan, scores)
        scores = entry.reading.rescale(scores)
        if entry.columns.is_confidence:
            votes = self.votes(entry)[:, None]
            return np.where(votes < 0, np.nan, np.where(votes == codes[0], scores, 1 - scores))
        if entry.width == 1 or np.array_equal(codes, np.arange(len(self.classes))):
            return scores
        if entry.width == len(self.classes):
            return scores.take(np.argsort(codes), axis=1)
        none = -np.inf if entry.reading.kind == "logits" else 0
        ordered = np.full((len(scores), len(self.classes)), none, scores.dtype)
        ordered[:, codes] = scores
        ordered[np.isnan(scores[:, 0])] = np.nan
        return ordered

    def profiles(self, entries: Sequence[Entry]) -> Floats:
        """Every member's supports, (rows, members, classes)."""
        # A softmax in single precision would make ties of confident rows.
        single = all(e.width > 1 and e.reading.kind != "logits" for e in entries) and all(
            self._part(e.feed)[f"scores{e.position}"].type.byte_width == 4 * e.width
            for e in entries
        )
        shape = (len(self), len(entries), len(self.classes))
        values = np.empty(shape, np.float32 if single else np.float64)

        def fill(rows: slice) -> None:
            piece = replace(self, parts=[part[rows] for part in self.parts])
            for member, entry in enumerate(entries):
                values[rows, member] = piece._supports(entry)

        map_threads(fill, row_blocks(len(self), max(64, _PIECE_CELLS // len(self.classes))))
        return values

    def _supports(self, entry: Entry) -> Floats:
        if not entry.width:
            votes = self.votes(entry)[:, None]
            return np.where(votes < 0, np.nan, votes == np.arange(len(self.classes)))
        scores = self.scores(entry)
        logits = entry.reading.kind == "logits"
        if entry.width == 1:
            own = scores.astype(np.float64)
            pair = [0 * own if logits else 1 - own, own]
            scores = np.hstack(pair if self.column_codes[entry.name][0] else pair[::-1])
        return to_probabilities(scores, "logits") if logits else scores

    def _part(self, feed: Feed) -> Part:
        return self.parts[self.alignment.feeds.index(feed)]

    def _labels_first(self) -> list[Feed]:
        labels = self.alignment.labels
        return [*([labels] if labels else []), *self.alignment.members]

    def _codes(self, feed: Feed, column: str) -> Ints:
        codes = to_numpy(self._part(feed)[column], -1)
        return np.append(self.label_codes[feed, column], -1).take(codes)

    def _where(self, feed: Feed, at: int) -> str:
        part = self._part(feed)
        has_id = feed in self.alignment.keyed
        return f"{feed.name}, row {part['row'][at]}" + (f" (id {part['id'][at]})" if has_id else "")

    def _gap(self, feeds: Sequence[Feed], at: int, what: str) -> ClassifuseError:
        feed = next(f for f in [*feeds, *self.alignment.feeds] if self._part(f)["row"][at].is_valid)
        return ClassifuseError(
            f"{self._where(feed, at)}: {what} is missing. Fill it in, or remove the row."
        )
