"""A table of features, ready for members to learn from."""

from dataclasses import dataclass

from classifuse.arrays import Array, Floats


@dataclass(frozen=True)
class Feature:
    """A feature's name and, if it is text, its categories in the order of their codes."""

    name: str
    categories: tuple[str, ...] | None = None


@dataclass(frozen=True, eq=False)
class Dataset:
    """Features and classes.

    Attributes:
        X: (rows, features). Text is held as the index of its category; NaN marks an empty cell.
        y: Each row's class. None in a table that is only to be predicted.
        features: One for each column of X.
        ids: Each row's id, if the table has ids.
        id_name: The name of the column that the ids came from.
        folds: The user's own fold for each row.
        groups: Rows of one group are never split between training and testing.
        notes: How the table was read, in sentences for the user.
    """

    X: Floats
    y: Array | None
    features: tuple[Feature, ...]
    ids: Array | None = None
    id_name: str | None = None
    folds: Array | None = None
    groups: Array | None = None
    notes: tuple[str, ...] = ()
