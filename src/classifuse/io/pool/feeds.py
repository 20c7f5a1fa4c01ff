"""Reading a table's rows as parts, and noting on the way what must be known of the whole."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from classifuse.arrays import Floats, Ints
from classifuse.errors import ClassifuseError
from classifuse.io.conventions import REPEAT_CELL
from classifuse.io.pool.kinds import ScoreSurvey, sum_tolerance
from classifuse.io.pool.layout import Columns
from classifuse.io.roles import Roles
from classifuse.io.tables.arrow import Column, encode, to_arrow, to_numpy, whole
from classifuse.io.tables.cells import as_names, as_text, count_names
from classifuse.io.tables.table import Chunk
from classifuse.limits import MAX_CLASSES, MAX_MEMBERS, check_limit

# An Arrow table with the column `row`, one for each role, and `scores0`, `prediction0` and so on
# for each member. A row's scores are one binary cell, which moves faster than many small ones.
Part: TypeAlias = Any


class Sheet:
    """A table with the columns that are to be read from it."""

    def __init__(self, roles: Roles, members: list[Columns]) -> None:
        self.table, self.members = roles.table, members
        self.roles, self.unused = dict(roles.columns), roles.free()
        self.text_ids = True  # False if the ids of all tables are stored as integers.
        fold = self.table.head[self.roles["fold"]] if "fold" in self.roles else [""]
        if "repeat" not in self.roles and all(re.search(REPEAT_CELL, cell) for cell in fold):
            self.roles["repeat"] = self.roles["fold"]  # caret writes Fold1.Rep1.

    def member_values(self) -> list[str | None]:
        """What the member column holds, or just None if there is no such column."""
        if "member_column" not in self.roles:
            return [None]
        found: set[str | None] = set()
        column = self.roles["member_column"]
        for chunk in self.table.chunks([column]):
            found.update(encode(self._role(chunk, "member_column", column))[0])
            check_limit(len(found), MAX_MEMBERS, f"or more members in {self.table.name}")
        return sorted(found, key=str)

    def parts(self) -> Iterator[tuple[str | None, Part]]:
        """Yield the rows, each part with its value in the member column, if there is one."""
        wanted = list(self.roles.values())
        for member in self.members:
            wanted += [*member.scores, *([] if member.prediction is None else [member.prediction])]
        for chunk in self.table.chunks(wanted):
            part = self._convert(chunk)
            if "member_column" not in self.roles:
                yield None, part
                continue
            names, codes = encode(part["member_column"])
            for code, name in enumerate(names):
                yield name, part.take(to_arrow(np.flatnonzero(codes == code)))

    def _convert(self, chunk: Chunk) -> Part:
        columns = {"row": to_arrow(chunk.rows)}
        for role, column in self.roles.items():
            columns[role] = self._role(chunk, role, column)
            if columns[role].null_count and role in ("id", "repeat", "member_column"):
                row = chunk.rows[to_numpy(columns[role].is_null()).argmax()]
                raise ClassifuseError(
                    f"{self.table.name}, row {row}: {self.table.title(column)} is empty. "
                    "Fill it in, or remove the row."
                )
        for i, member in enumerate(self.members):
            if member.scores:
                scores = self._scores(chunk, member.scores)
                cell = pa.binary(scores.itemsize * scores.shape[1])
                buffers = [None, pa.py_buffer(scores)]
                columns[f"scores{i}"] = pa.Array.from_buffers(cell, len(scores), buffers)
            if member.prediction is not None:
                columns[f"prediction{i}"] = as_names(chunk.columns[member.prediction])
        return pa.Table.from_arrays(list(columns.values()), list(columns))

    def _role(self, chunk: Chunk, role: str, column: int) -> Column:
        if role == "weight":
            return to_arrow(self.table.numbers(chunk, [column])[:, 0].astype(float))
        names = as_names(chunk.columns[column])
        if role == "repeat" and column == self.roles.get("fold"):
            return pc.struct_field(pc.extract_regex(names, REPEAT_CELL), "repeat")
        if role == "id" and not self.text_ids:
            return names.cast(pa.int64())
        if role in ("id", "repeat", "member_column") and not pa.types.is_string(names.type):
            return as_text(names)
        return names

    def _scores(self, chunk: Chunk, columns: Sequence[int]) -> Floats:
        scores = self.table.numbers(chunk, columns)
        if np.isfinite(scores).all():
            return scores
        # The log of a zero probability is fine, while some class has more.
        wrong = np.isposinf(scores) | np.isneginf(scores).all(axis=1, keepdims=True)
        if wrong.any():
            row, place = np.argwhere(wrong)[0]
            raise ClassifuseError(
                f"{self.table.name}, row {chunk.rows[row]}: {self.table.title(columns[place])} is "
                f"infinite ({scores[row, place]}). Correct it, or leave the cell empty."
            )
        gaps = np.isnan(scores)
        # If the rest sums to one, a gap is a class that the member did not know.
        complete = abs(np.nansum(scores, axis=1) - 1) <= sum_tolerance(len(columns))
        scores[gaps & complete[:, None]] = 0
        scores[gaps.any(axis=1) & ~complete] = np.nan
        return scores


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
                seen.update(count_names(whole(part[column])))
                check_limit(len(seen), MAX_CLASSES, f"or more classes in {self.name}")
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
