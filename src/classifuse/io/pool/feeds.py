"""Going through a table once, to note what must be known of the whole of it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from classifuse.arrays import Floats
from classifuse.errors import ClassifuseError
from classifuse.io.pool.ids import IdSurvey
from classifuse.io.pool.kinds import ScoreSurvey
from classifuse.io.pool.sheets import Part, Sheet
from classifuse.io.pool.spill import Piece, Scratch, read_pieces
from classifuse.io.tables.arrow import encode, to_arrow, to_numpy, whole
from classifuse.io.targets import check_target
from classifuse.labels import match_labels
from classifuse.limits import MAX_CLASSES


class Feed:
    """Rows that are aligned as one: a table's, or one member's in a table with a member column.

    In its parts, a label is its index among the keys of `labels`, and -1 where there is none.
    """

    def __init__(self, sheet: Sheet, value: str | None, scratch: Scratch | None) -> None:
        self.sheet, self.value = sheet, value
        self.name = sheet.table.name + ("" if value is None else f" ({value})")
        self.n_rows = self.first_row = self.last_row = 0
        self.ids = IdSurvey()
        self.scores = [ScoreSurvey(len(member.scores)) for member in sheet.members]
        self.labels: dict[str, Counter[Any]] = {}
        self.spacing = 0  # Differs between tables whose empty rows are in different places.
        self.kept: list[Part] | None = []
        self.first: Part = None
        self._scratch = scratch
        self._spilled: list[Piece] = []

    def has(self, role: str) -> bool:
        return role in self.sheet.roles

    def parts(self) -> Iterator[Part]:
        """The rows: from memory, else from the scratch file, else from the table again."""
        if self.kept is not None:
            return iter(self.kept)
        if self._scratch:
            return (read_pieces([piece], self.first.schema) for piece in self._spilled)
        own = (part for value, part in self.sheet.parts() if value == self.value)
        return (self._with_codes(part, count=False) for part in own)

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
        code = match_labels([label], list(self.labels[column]))[0]
        for part in self.parts() if code >= 0 else ():
            if (found := to_numpy(part[column]) == code).any():
                return f"{self.name}, row {part['row'][found.argmax()]}"
        return self.name

    def add(self, part: Part) -> Part:
        """Survey a part, and return it with codes for its labels."""
        part, rows = self._with_codes(part, count=True), to_numpy(part["row"])
        if self.first is None:
            self.first, self.first_row = part.take(to_arrow(np.zeros(1, int))), int(rows[0])
        self.spacing += int(rows.sum()) - self.first_row * len(rows)
        self.n_rows, self.last_row = self.n_rows + len(rows), int(rows[-1])
        if self.has("id"):
            self.ids.add(whole(part["id"]))
        for member, survey in enumerate(self.scores):
            if survey.width:
                survey.add(self.scores_in(part, member), rows)
        return part

    def spill(self, part: Part, piece_bytes: float) -> None:
        """Write a part to the scratch file, if there is one, to be read back in small pieces."""
        if self._scratch:
            size = max(1, int(piece_bytes // self.first.nbytes))
            self._spilled += map(self._scratch.write, part.to_batches(size))

    def _with_codes(self, part: Part, count: bool) -> Part:
        for position, column in enumerate(part.column_names):
            if not column.startswith(("target", "prediction")):
                continue
            labels, codes = encode(part[column])
            seen = self.labels.setdefault(column, Counter())
            if count:
                seen.update(dict(zip(labels, np.bincount(codes + 1)[1:].tolist(), strict=True)))
                if len(seen) > MAX_CLASSES:
                    check_target(seen, self.title(column))
            known = {label: code for code, label in enumerate(seen)}
            recoded = np.array([*(known[label] for label in labels), -1], np.int16).take(codes)
            part = part.set_column(position, column, to_arrow(recoded))
        return part


def scan(
    sheet: Sheet, values: Sequence[str | None], memory: float, scratch: Scratch | None
) -> list[Feed]:
    """Read a whole table. Rows that take more than `memory` bytes go to `scratch`, if anywhere."""
    feeds = {value: Feed(sheet, value, scratch) for value in values}
    piece_bytes = memory / (4 * len(feeds))
    for value, raw in sheet.parts():
        if (feed := feeds.get(value)) is None:
            continue
        part = feed.add(raw)
        if feed.kept is None:
            feed.spill(part, piece_bytes)
            continue
        feed.kept.append(part)
        memory -= part.nbytes
        for each in feeds.values() if memory < 0 else ():
            for kept in each.kept or ():
                each.spill(kept, piece_bytes)
            each.kept = None
    if not all(feed.n_rows for feed in feeds.values()):
        raise ClassifuseError(f"{sheet.table.name} has no rows.")
    return list(feeds.values())
