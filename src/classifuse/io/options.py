"""The options that override what the readers infer."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, Literal, Self, get_args

from classifuse.errors import ClassifuseError

Kind = Literal["probabilities", "percent", "supports", "logits", "labels"]


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """Overrides for reading files. A column is given by its name, or by its number from 1.

    Attributes:
        id: The column that identifies each row. If files name it differently, list the names.
        target: The column of true classes.
        member: Use only this member of a file that holds several.
        member_column: The column that says which member made each row.
        fold: The column of cross-validation folds.
        repeat: The column that numbers the repeats of cross-validation.
        group: The column of groups, whose rows are never split between training and testing.
        weight: The column of row weights.
        scores: The columns that hold one member's scores, separated by commas.
        member_scores: Columns that each hold another member's one score, separated by commas.
        prediction: The column of predicted classes.
        kind: What the files hold.
        classes: All the classes, separated by commas, in the order of any unnamed score columns.
        positive: The positive class, which a lone score column belongs to.
        by_position: Pair rows by their position, whatever their ids.
        trust_rows: Accept a member whose predictions look as if its rows or classes were mixed up.
        ignore: Columns to leave out, separated by commas.
        categorical: Feature columns to read as categories, separated by commas.
        separator: The character between cells, or `tab` or `space`.
        decimal: The decimal mark.
        encoding: The text encoding, such as utf-8 or cp1252.
        skip_rows: The number of lines above the table.
        header: Whether the table's first row names its columns.
        sheet: The name of the sheet to read from a workbook.
    """

    id: str | None = None
    target: str | None = None
    member: str | None = None
    member_column: str | None = None
    fold: str | None = None
    repeat: str | None = None
    group: str | None = None
    weight: str | None = None
    scores: str | None = None
    member_scores: str | None = None
    prediction: str | None = None
    kind: Kind | None = None
    classes: str | None = None
    positive: str | None = None
    by_position: bool = False
    trust_rows: bool = False
    ignore: str | None = None
    categorical: str | None = None
    separator: str | None = None
    decimal: Literal[".", ","] | None = None
    encoding: str | None = None
    skip_rows: int | None = None
    header: bool | None = None
    sheet: str | None = None

    def __post_init__(self) -> None:
        if self.kind not in (None, *get_args(Kind)):
            raise ClassifuseError(f"--kind must be one of: {', '.join(get_args(Kind))}.")
        if self.decimal not in (None, ".", ","):
            raise ClassifuseError("--decimal must be '.' or ','.")
        if self.skip_rows is not None and self.skip_rows < 0:
            raise ClassifuseError("--skip-rows cannot be negative.")

    @classmethod
    def of(cls, options: dict[str, Any]) -> Self:
        """Check a call's keywords. There, a list may stand for text with commas."""
        known = [field.name for field in fields(cls)]
        for name in options:
            if name not in known:
                raise ClassifuseError(f"There is no option {name!r}. Use: {', '.join(known)}.")
        return cls(**options)


def items(option: str | int | Sequence[Any] | None) -> list[Any]:
    """The entries of an option that may list several."""
    if option is None:
        return []
    if isinstance(option, str):
        return [entry.strip() for entry in option.split(",")]
    return [option] if isinstance(option, int) else list(option)


def flag(option: str) -> str:
    """An option as the command line spells it."""
    return "--" + option.replace("_", "-")
