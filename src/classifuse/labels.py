"""Class labels: coding them as indices, and matching one spelling to another."""

from collections.abc import Iterable, Sequence
from decimal import Decimal, InvalidOperation
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from classifuse.arrays import Array, Ints
from classifuse.errors import ClassifuseError, listing
from classifuse.limits import MAX_CLASSES, check_limit

_NEGATIVE_AND_POSITIVE = [("0", "1"), ("-1", "1"), ("false", "true"), ("no", "yes")]


def loose_spelling(label: object) -> str:
    """Spell a label without its case, spaces and number format: ` 1.0` and `1` agree."""
    text = "".join(str(label).split()).casefold()
    try:
        number = Decimal(text.replace(",", "."))
        return str(number.normalize() + 0) if number.is_finite() and "_" not in text else text
    except (InvalidOperation, ArithmeticError):
        return text


def match_labels(labels: Iterable[Any], classes: Sequence[Any] | Array) -> Ints:
    """Find each label in `classes`: exactly, else loosely where that is unique, else -1."""
    exact = {name: index for index, name in enumerate(classes)}
    as_text = {str(name): index for index, name in enumerate(classes)}
    loose: dict[str, int] = {}
    for index, name in enumerate(classes):
        spelling = loose_spelling(name)
        loose[spelling] = -1 if spelling in loose else index

    def find(label: Any) -> int:
        if label in exact:
            return exact[label]
        return as_text.get(str(label), loose.get(loose_spelling(label), -1))

    return np.array([find(label) for label in labels], dtype=np.intp)


def encode_labels(
    labels: ArrayLike, classes: ArrayLike | None = None, *, name: str = "y"
) -> tuple[Array, Ints]:
    """Return the classes, sorted unless given, and each label's index among them."""
    values = np.asarray(labels)
    if values.ndim != 1:
        raise ClassifuseError(f"{name} must hold one label a row, but has shape {values.shape}.")
    try:
        seen, codes = np.unique(values, return_inverse=True)
    except TypeError as error:
        raise ClassifuseError(f"{name} has missing labels, or mixes text and numbers.") from error
    if any(label is None or label != label for label in seen):
        raise ClassifuseError(f"{name} has missing labels.")
    check_limit(len(seen), MAX_CLASSES, f"classes in {name}")
    if classes is None:
        return seen, codes
    known = np.asarray(classes)
    positions = match_labels(seen, known)
    if (positions < 0).any():
        raise ClassifuseError(
            f"{name} holds {listing(seen[positions < 0])}, but the classes are {listing(known)}."
        )
    return known, positions[codes]


def conventional_positive(classes: Sequence[Any] | Array) -> int | None:
    """The index of the positive class in 0/1, -1/1, false/true or no/yes; otherwise None."""
    spellings = [loose_spelling(name) for name in classes]
    for negative, positive in _NEGATIVE_AND_POSITIVE:
        if sorted(spellings) == sorted([negative, positive]):
            return spellings.index(positive)
    return None
