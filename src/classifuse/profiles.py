"""The (samples, members, classes) array, with its names and what is known about its rows."""

from dataclasses import dataclass, replace
from typing import Any, Literal, Self, TypeAlias

import numpy as np

from classifuse.arrays import Array, Floats
from classifuse.errors import ClassifuseError

# What a member's file held. "supports" are non-negative and need not sum to one;
# "logits" stands for any unbounded score, which a softmax turns into supports.
ScoreKind: TypeAlias = Literal["probabilities", "supports", "logits", "labels"]

_ROW_FIELDS = ("ids", "y", "folds", "groups", "repeats", "sample_weight")


@dataclass(frozen=True, eq=False, repr=False)
class Profiles:
    """Every member's support for every class, on every row.

    Attributes:
        values: Non-negative supports, (samples, members, classes). NaN marks a missing member.
        members: The names along the second axis.
        classes: The labels along the third axis.
        ids: Each row's id, if the rows have ids.
        id_name: The name of the column that the ids came from.
        y: Each row's true class, if known.
        folds: The fold in which the members predicted each row.
        groups: Rows of one group are never split between training and testing.
        repeats: Each row's repeat of cross-validation. A sample then has a row for each repeat,
            and those rows share a group.
        sample_weight: Each row's weight.
        kinds: What each member's file held, so that later files are read the same way.
        positive: The class that a lone column of scores stood for, if a file had one.
        notes: How each input was read, in sentences for the user.
    """

    values: Floats
    members: tuple[str, ...]
    classes: Array
    ids: Array | None = None
    id_name: str | None = None
    y: Array | None = None
    folds: Array | None = None
    groups: Array | None = None
    repeats: Array | None = None
    sample_weight: Floats | None = None
    kinds: tuple[ScoreKind, ...] | None = None
    positive: Any = None
    notes: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "values", np.asarray(self.values))
        object.__setattr__(self, "members", tuple(map(str, self.members)))
        object.__setattr__(self, "classes", np.asarray(self.classes))
        if self.shape[1:] != (len(self.members), len(self.classes)):
            raise ClassifuseError(
                f"{len(self.members)} members and {len(self.classes)} classes do not fit an array "
                f"of shape {self.shape}, which must be (samples, members, classes)."
            )
        for axis, names in (("member", self.members), ("class", self.classes.tolist())):
            if len(set(names)) < len(names):
                raise ClassifuseError(f"A {axis} name is given twice.")
        for name, column in self._row_columns().items():
            if column.shape != (len(self),):
                raise ClassifuseError(f"{name} has shape {column.shape} for {len(self)} rows.")
            object.__setattr__(self, name, column)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape

    def __len__(self) -> int:
        return len(self.values)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.values, dtype=dtype, copy=copy)

    def __getitem__(self, rows: slice | Array) -> Self:
        """The profiles of some rows."""
        arrays = {"values": self.values, **self._row_columns()}
        taken: dict[str, Any] = {name: _take(old, rows) for name, old in arrays.items()}
        return replace(self, **taken)

    def keep_members(self, positions: list[int]) -> Self:
        """The profiles of the members at these positions."""
        return replace(
            self,
            values=np.ascontiguousarray(self.values[:, positions]),
            members=tuple(self.members[i] for i in positions),
            kinds=self.kinds and tuple(self.kinds[i] for i in positions),
        )

    def __repr__(self) -> str:
        size = "Profiles({:,} samples × {} members × {} classes)".format(*self.shape)
        return "\n".join([size, *self.notes])

    def _row_columns(self) -> dict[str, Array]:
        columns = {name: getattr(self, name) for name in _ROW_FIELDS}
        return {name: np.asarray(column) for name, column in columns.items() if column is not None}


def _take(array: Array, rows: slice | Array) -> Array:
    """`take` copies short rows several times faster than indexing, if they are contiguous."""
    if isinstance(rows, np.ndarray) and rows.dtype.kind == "i" and array.flags.c_contiguous:
        return array.take(rows, axis=0)
    return array[rows]
