"""Which columns say something about a row: its id, truth, fold, repeat, group and weight."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence

from classifuse.errors import ClassifuseError
from classifuse.io.conventions import (
    FOLD_CELL,
    REPEAT_CELL,
    is_conventional,
    is_sure_truth,
    rank,
    words,
)
from classifuse.io.options import ReadOptions, flag, items
from classifuse.io.tables.table import Table
from classifuse.labels import loose_spelling

_ROW_ROLES = ("target", "id", "fold", "repeat", "group", "weight")


class Roles:
    """A table's columns, as they are given roles. Options come first, then usual names."""

    def __init__(self, table: Table, options: ReadOptions, extra: Sequence[str] = ()) -> None:
        self.table = table
        self.columns: dict[str, int] = {}
        self.ignored = {table.find(name) for name in items(options.ignore)} - {None}
        self._reserved = {column for block in table.blocks for column in block.columns}
        # Such as a separator at the end of every line leaves.
        self.reserve(c for c, name in enumerate(table.header) if not (name or any(table.head[c])))
        for role in (*_ROW_ROLES, *extra):
            column = _named_by_option(table, getattr(options, role))
            if column is not None:
                self.columns[role] = column

    def reserve(self, columns: Iterable[int]) -> None:
        """Keep these columns from being given a role."""
        self._reserved.update(columns)

    def free(self) -> list[int]:
        """The columns that have no role yet."""
        taken = {*self.columns.values(), *self.ignored, *self._reserved}
        return [column for column in range(len(self.table.header)) if column not in taken]

    def by_name(self, role: str) -> list[int]:
        """The free columns with a usual name for this role, the surest first."""
        header = self.table.header
        ranked = [(rank(header[c], role), c) for c in self.free() if is_conventional(header[c])]
        return [column for _, column in sorted(pair for pair in ranked if pair[0] is not None)]

    def infer(self, *roles: str) -> None:
        """Give each role to the surest column, if no option has."""
        for role in roles:
            found = [*self._by_cells(role), *self.by_name(role)]
            found = [c for c in found if role == "weight" or not self.table.has_fractions(c)]
            if role not in self.columns and found and any(self.table.head[found[0]]):
                self.columns[role] = found[0]

    def infer_target(self, names: Collection[str] = ()) -> None:
        """Find the truth under one of `names`, or else under a usual name."""
        table = self.table
        known = [column for column in self.free() if loose_spelling(table.header[column]) in names]
        usual = self.by_name("target")
        sure = [column for column in usual if is_sure_truth(table.header[column])]
        # Fractions are scores, as under the class `true`, unless they are as few as classes are.
        labels = {c for c in (*known, *usual) if not table.has_fractions(c)}
        labels |= {
            c
            for c in sure
            if 5 * len(set(table.head[c])) < len(table.head[c])
            and words(table.header[c]) != ("true",)
        }
        for candidates in ([c for c in sure if c in labels][:1], known, usual):
            found = [column for column in candidates if column in labels]
            if "target" in self.columns or not found:
                continue
            if len(found) > 1:
                raise ClassifuseError(
                    f"In {table.name}, any of {table.titles(found)} could hold the true classes. "
                    "Choose with --target COLUMN."
                )
            self.columns["target"] = found[0]

    def infer_id(self, shared: Collection[str], classes: Collection[str] = ()) -> None:
        """Find the id. `shared` are the names that all tables have; `classes` are never ids."""
        if "id" in self.columns:
            return
        table = self.table
        several_rows_an_id = bool({"member_column", "repeat"} & self.columns.keys())

        def could_be_id(column: int) -> bool:
            head = table.head[column]
            if table.has_fractions(column) or loose_spelling(table.header[column]) in classes:
                return False
            if is_conventional(table.header[column]):
                return False
            if len(head) <= len(classes) and all(loose_spelling(c) in classes for c in head):
                return False
            return len(set(head)) > 2 if several_rows_an_id else table.is_unique(column)

        def is_shared(column: int) -> bool:
            return loose_spelling(table.header[column]) in shared

        named = [c for c in self.by_name("id") if any(table.head[c])]
        named = [
            c for c in named if not table.has_fractions(c) or words(table.header[c])[-1] == "id"
        ]
        named.sort(key=lambda c: (not is_shared(c), not table.is_unique(c)))
        free = self.free()
        # The last free column is needed for the labels or the scores themselves.
        spare = len(free) > 1 or self._reserved or "prediction" in self.columns
        index = [0] if 0 in free and any(table.header) and not table.header[0] else []
        others = list(filter(could_be_id, free[:50] if spare else index))
        titled = [column for column in others if table.header[column]]
        first = next((column for column in free if table.header[column]), None)
        found = [
            *named,
            *filter(is_shared, titled),
            *(c for c in titled if c == first or table.head_numbers(c) is None),
            *(column for column in others if column == 0),
        ]
        if found:
            self.columns["id"] = found[0]
        if found and found[0] != 0:
            self.reserve(index)  # The index that pandas or R wrote beside the real id.

    def _by_cells(self, role: str) -> list[int]:
        """tidymodels calls its folds and repeats `id` and `id2`."""
        pattern = {"fold": FOLD_CELL, "repeat": REPEAT_CELL}.get(role)
        if pattern is None:
            return []
        matches = re.compile(pattern).match
        return [column for column in self.free() if all(map(matches, self.table.head[column]))]


def describe_roles(table: Table, columns: Mapping[str, int]) -> list[str]:
    """Phrases for the note on how a table was read."""
    names = {"target": "truth", "member_column": "members"}
    return [f"{names.get(role, role)} in {table.title(column)}" for role, column in columns.items()]


def check_named_columns(tables: Sequence[Table], options: ReadOptions) -> None:
    """Refuse an option that names a column which no table has."""
    lists = ("scores", "member_scores", "ignore", "categorical")
    for option in (*_ROW_ROLES, "member_column", "prediction", *lists):
        value = getattr(options, option)
        for wanted in items(value) if option in lists else [] if value is None else [value]:
            if all(_named_by_option(table, wanted) is None for table in tables):
                tables[0].require(wanted, flag(option))


def _named_by_option(table: Table, option: str | None) -> int | None:
    """The column of this name or, if it lists names, the first of them that the table has."""
    names = [] if option is None else [option, *items(option)]
    return next((column for column in map(table.find, names) if column is not None), None)
