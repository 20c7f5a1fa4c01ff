"""Reading the columns that matter from a table, as parts of one common form."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, Literal, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from classifuse.arrays import Floats
from classifuse.errors import ClassifuseError
from classifuse.io.conventions import REPEAT_CELL
from classifuse.io.pool.layout import Columns
from classifuse.io.roles import Roles
from classifuse.io.tables.arrow import Column, encode, regroup, split_rows, to_arrow, to_numpy
from classifuse.io.tables.cells import as_names, as_text
from classifuse.io.tables.table import CHUNK_CELLS, Chunk
from classifuse.limits import MAX_MEMBERS, check_limit
from classifuse.metrics.scores import sum_tolerance

# An Arrow table with the column `row`, one for each role, and `scores0`, `prediction0` and so on
# for each member. A row's scores are one binary cell, which moves faster than many small ones.
Part: TypeAlias = Any

# What becomes of whole-number ids that were saved in one array with the scores.
_FLOAT_ID = r"[0-9]{1,15}[.,]0+|[0-9]\.[0-9]+[eE]\+(0[0-9]|1[0-4])"


class Sheet:
    """A table with the columns that are to be read from it."""

    def __init__(self, roles: Roles, members: list[Columns]) -> None:
        self.table, self.members = roles.table, members
        self.roles, self.unused = dict(roles.columns), roles.free()
        self.id_form: Literal["text", "integers", "floats"] = "text"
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
        parts = map(self._convert, self.table.chunks(wanted))
        if "member_column" not in self.roles:
            yield from ((None, part) for part in parts)
            return
        for part in regroup(parts, max(1024, CHUNK_CELLS // len(wanted))):
            names, codes = encode(part["member_column"])
            for code, batch in split_rows(part.drop_columns("member_column"), codes).items():
                yield names[code], pa.Table.from_batches([batch])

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
        if role == "id" and self.id_form == "integers":
            return names.cast(pa.int64())
        if role == "id" and self.id_form == "floats":
            values = self.table.numbers(chunk, [column])[:, 0]
            exact = (abs(values) < 2**53) & (values == np.floor(values))
            integers = to_arrow(np.where(exact, values, 0).astype(np.int64))
            return pc.if_else(to_arrow(exact), integers.cast(pa.string()), as_text(names))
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
        scores = np.where(gaps & complete[:, None], 0, scores)
        scores[gaps.any(axis=1) & ~complete] = np.nan
        return scores


def agree_on_ids(sheets: Sequence[Sheet]) -> None:
    """Choose a form in which all tables' ids can be compared."""
    keyed = {sheet: sheet.table.head[sheet.roles["id"]] for sheet in sheets if "id" in sheet.roles}
    plain = [sheet for sheet, head in keyed.items() if all(map(str.isdecimal, head))]
    all_integers = all(sheet.roles["id"] in sheet.table.integers for sheet in keyed)
    for sheet, head in keyed.items():
        if all_integers:
            sheet.id_form = "integers"
        elif plain and all(re.fullmatch(_FLOAT_ID, cell) for cell in head):
            sheet.id_form = "floats"
            sheet.table.notes.append(f"ids such as {head[0]} taken as whole numbers")
