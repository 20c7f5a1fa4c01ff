"""Going through a table once, to note what must be known of the whole of it."""

import hashlib
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

from classifuse.arrays import Floats, Ints
from classifuse.errors import ClassifuseError
from classifuse.io.pool.kinds import ScoreSurvey
from classifuse.io.pool.sheets import Part, Sheet
from classifuse.io.tables.arrow import Column, encode, to_arrow, to_numpy, whole
from classifuse.io.tables.cells import count_names
from classifuse.io.targets import check_target
from classifuse.limits import MAX_CLASSES


@dataclass
class IdSurvey:
    """What a table's ids are like, added to chunk by chunk."""

    whole_numbers: bool = True
    increasing: bool = True
    low: int = 2**63
    high: int = -(2**63)
    _hashes: tuple[Any, Any] = field(default_factory=lambda: (hashlib.sha256(), hashlib.sha256()))

    def add(self, ids: Column) -> None:
        if pa.types.is_string(ids.type):
            offsets = np.frombuffer(ids.buffers()[1], np.int32)[ids.offset :][: len(ids) + 1]
            self._hashes[0].update(np.diff(offsets))
            self._hashes[1].update(ids.buffers()[2][offsets[0] : offsets[-1]])
        else:
            self._hashes[0].update(to_numpy(ids))
        try:
            if self.whole_numbers:
                ids[:1].cast(pa.int64())  # A cast that fails is slow, so try one cell first.
                self._add_numbers(to_numpy(ids.cast(pa.int64())))
        except pa.ArrowInvalid:
            self.whole_numbers = self.increasing = False

    def _add_numbers(self, ids: Ints) -> None:
        self.increasing &= int(ids[0]) > self.high and bool((ids[1:] > ids[:-1]).all())
        self.low, self.high = min(self.low, int(ids.min())), max(self.high, int(ids.max()))

    @property
    def order(self) -> bytes:
        """Equal for tables that have the same ids in the same order."""
        return b"".join(each.digest() for each in self._hashes)


class Feed:
    """Rows that are aligned as one: a table's, or one member's in a table with a member column."""

    def __init__(self, sheet: Sheet, value: str | None) -> None:
        self.sheet, self.value = sheet, value
        self.name = sheet.table.name + ("" if value is None else f" ({value})")
        self.n_rows = self.first_row = self.last_row = 0
        self.ids = IdSurvey()
        self.scores = [ScoreSurvey(len(member.scores)) for member in sheet.members]
        self.labels: dict[str, Counter[Any]] = {}
        self.spacing = 0  # Differs between tables whose empty rows are in different places.
        self.kept: list[Part] | None = []
        self.first: Part = None

    def has(self, role: str) -> bool:
        return role in self.sheet.roles

    def parts(self) -> Iterator[Part]:
        """The rows, from memory or else from the table again."""
        if self.kept is not None:
            return iter(self.kept)
        return (part for value, part in self.sheet.parts() if value == self.value)

    def scores_in(self, part: Part, member: int) -> Floats:
        """A member's (rows, columns) in a part, with anything at all where `row` is null."""
        cells, width = whole(part[f"scores{member}"]), self.scores[member].width
        scores = np.frombuffer(cells.buffers()[1], f"f{cells.type.byte_width // width}")
        return scores[cells.offset * width :][: len(cells) * width].reshape(-1, width)

    def title(self, column: str) -> str:
        """What messages call the truth or a member's predictions."""
        table, members = self.sheet.table, self.sheet.members
        predictions = {f"prediction{i}": member.prediction for i, member in enumerate(members)}
        return f"{table.title((self.sheet.roles | predictions)[column] or 0)} in {table.name}"

    def locate(self, column: str, label: Any) -> str:
        """Where a label first occurs, for a message."""
        for part in self.parts():
            labels, codes = encode(part[column])
            if label in labels:
                return f"{self.name}, row {part['row'][(codes == labels.index(label)).argmax()]}"
        return self.name

    def add(self, part: Part) -> None:
        rows = to_numpy(part["row"])
        if self.first is None:
            self.first, self.first_row = part.take(to_arrow(np.zeros(1, int))), int(rows[0])
        self.spacing += int(rows.sum()) - self.first_row * len(rows)
        self.n_rows, self.last_row = self.n_rows + len(rows), int(rows[-1])
        if self.has("id"):
            self.ids.add(whole(part["id"]))
        for member, survey in enumerate(self.scores):
            if survey.width:
                survey.add(self.scores_in(part, member), rows)
        for column in part.column_names:
            if column.startswith(("target", "prediction")):
                seen = self.labels.setdefault(column, Counter())
                seen.update(count_names(whole(part[column]), clean=False))
                if len(seen) > MAX_CLASSES:
                    check_target(seen, self.title(column))
        if self.kept is not None:
            self.kept.append(part)


def scan(sheet: Sheet, memory: float, values: Sequence[str | None]) -> list[Feed]:
    """Read a whole table, keeping its rows if they take no more than `memory` bytes."""
    feeds = {value: Feed(sheet, value) for value in values}
    for value, part in sheet.parts():
        if value in feeds:
            feeds[value].add(part)
            memory -= part.nbytes
        if memory < 0:
            for feed in feeds.values():
                feed.kept = None
    if not all(feed.n_rows for feed in feeds.values()):
        raise ClassifuseError(f"{sheet.table.name} has no rows.")
    return list(feeds.values())
