"""Class labels: coding them as indices, and matching one spelling to another."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from decimal import MAX_EMAX, MIN_EMIN, Context, Decimal
from functools import lru_cache
from numbers import Number
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from classifuse.arrays import Array, Bools, Ints
from classifuse.distinct import Slots, find_slots
from classifuse.errors import ClassifuseError, listing
from classifuse.limits import MAX_CLASSES, check_limit

_NEGATIVE_AND_POSITIVE = [("0", "1"), ("-1", "1"), ("false", "true"), ("no", "yes")]
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d{1,3})?", re.ASCII)
_MAYBE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")  # 1,000 is one or a thousand.
_MOST_FRACTIONAL_CLASSES = 30  # Half-star ratings are classes; prices are not.


def loose_spelling(label: object) -> str:
    """Spell a label without its case, spaces and number format: ` 1.0` and `1` agree."""
    return _loosen(str(label))


@lru_cache(maxsize=2 * MAX_CLASSES)
def _loosen(spelling: str) -> str:
    text = "".join(unicodedata.normalize("NFKC", spelling).split()).casefold()
    if not _NUMBER.fullmatch(text) or _MAYBE_THOUSANDS.fullmatch(text):
        return text
    every_digit = Context(prec=len(text), Emin=MIN_EMIN, Emax=MAX_EMAX)
    number = Decimal(text.replace(",", ".")).normalize(every_digit)
    return f"{number:f}" if number else "0"


def match_labels(labels: Iterable[Any], classes: Sequence[Any] | Array) -> Ints:
    """Find each label in `classes`: exactly, else loosely where that is unique, else -1."""
    exact = {name: index for index, name in enumerate(classes)}
    wanted = list(labels)
    found = [exact.get(label, -1) for label in wanted]
    positions = np.array(found, dtype=np.intp)
    if -1 not in found:
        return positions
    as_text = {str(name): index for index, name in enumerate(classes)}
    loose: dict[str, int] = {}
    for index, name in enumerate(classes):
        spelling = loose_spelling(name)
        loose[spelling] = -1 if spelling in loose else index
    for at in np.flatnonzero(positions < 0):
        positions[at] = as_text.get(str(wanted[at]), loose.get(loose_spelling(wanted[at]), -1))
    return positions


def encode_labels(
    labels: ArrayLike, classes: ArrayLike | None = None, *, name: str = "y"
) -> tuple[Array, Ints]:
    """Return the classes, sorted unless given, and each label's index among them."""
    slots = find_slots(labels, name)
    known, codes = code_slots(slots, slots.used(), classes, name=name)
    return known, codes.take(slots.index)


def encode_groups(groups: ArrayLike, name: str = "groups") -> tuple[int, Ints]:
    """Return how many distinct values there are, however many, and each row's index among them."""
    slots = find_slots(groups, name)
    used = slots.used()
    refuse_missing(slots, used, name)
    distinct, codes = sort_slots(slots, used, name)
    return len(distinct), codes.take(slots.index)


def code_slots(
    slots: Slots, used: Bools, classes: ArrayLike | None = None, *, name: str = "y"
) -> tuple[Array, Ints]:
    """Return the classes, and the index among them of each slot: -1 for a slot that is not used."""
    refuse_missing(slots, used, name)
    seen, codes = sort_slots(slots, used, name)
    if classes is None:
        check_discrete(seen, len(slots.index), name)
        return seen, codes
    known = check_classes(classes)
    return known, recode(seen, codes, known, name)


def recode(seen: Array, codes: Ints, known: Array, name: str) -> Ints:
    """Turn indices among the values `seen` into indices among the classes `known`. -1 stays."""
    if seen.dtype == known.dtype and len(seen) == len(known) and (seen == known).all():
        return codes
    positions = match_labels(seen[: 2 * MAX_CLASSES], known)
    if (positions < 0).any():
        unknown = seen[np.flatnonzero(positions < 0)]
        raise ClassifuseError(
            f"{name} holds {listing(unknown)}, but the classes are {listing(known)}."
        )
    check_limit(len(seen), 2 * MAX_CLASSES, f"spellings of classes in {name}")
    return np.append(positions, -1)[codes]


def sort_slots(slots: Slots, used: Bools, name: str) -> tuple[Array, Ints]:
    """The sorted distinct values of the used slots, and each slot's index among them or -1."""
    values = _narrow(slots.values[used], name)
    codes = np.full(len(used), -1, dtype=np.intp)
    try:
        if values.dtype.kind in "biufU" and not np.count_nonzero(values[:-1] >= values[1:]):
            seen, codes[used] = values, np.arange(len(values))
        else:
            seen, codes[used] = np.unique(values, return_inverse=True)
    except TypeError as error:
        raise ClassifuseError(f"The labels of {name} have no order: {error}.") from error
    return seen, codes


def check_classes(classes: ArrayLike) -> Array:
    """Classes that the user named, as an array in the user's order."""
    plain = np.asarray(classes, dtype=None if hasattr(classes, "__array__") else object)
    if plain.ndim != 1:
        raise ClassifuseError(f"classes must be a list of labels, not {classes!r}.")
    check_limit(len(plain), MAX_CLASSES, "classes")
    known = _narrow(plain, "classes")
    if len(set(known.tolist())) < len(known):
        raise ClassifuseError(f"A class is given twice in {listing(known)}.")
    return known


def check_discrete(seen: Array, n_rows: int, name: str) -> None:
    """Refuse distinct values that are measurements or ids, rather than classes."""
    if seen.dtype.kind in "fc":
        if np.isinf(seen).any():
            raise ClassifuseError(f"{name} holds an infinite value, which cannot be a class.")
        fractional = seen[seen != seen.round()]
        if len(fractional) and len(seen) > min(_MOST_FRACTIONAL_CLASSES, max(2, n_rows // 2)):
            raise ClassifuseError(
                f"{name} is continuous, with values such as {listing(fractional, 3)}, but must "
                "hold class labels. If these are classes, name them in `classes`."
            )
    check_limit(len(seen), MAX_CLASSES, f"classes in {name}, which may be an id or continuous")


def conventional_positive(classes: Sequence[Any] | Array) -> int | None:
    """The index of the positive class in 0/1, -1/1, false/true or no/yes; otherwise None."""
    if len(classes) != 2:
        return None
    spellings = loose_spelling(classes[0]), loose_spelling(classes[1])
    for pair in _NEGATIVE_AND_POSITIVE:
        if pair in (spellings, spellings[::-1]):
            return spellings.index(pair[1])
    return None


def conventional_pair(label: Any) -> Array | None:
    """Both classes of the convention that a lone label belongs to: 0 or 1 gives 0 and 1."""
    spelling = loose_spelling(label)
    pair = next((pair for pair in _NEGATIVE_AND_POSITIVE if spelling in pair), None)
    if pair is None:
        return None
    if isinstance(label, str):
        return np.array([label if name == spelling else name for name in pair])
    return np.array([-(pair[0] == "-1"), 1]).astype(np.asarray(label).dtype)


def refuse_missing(slots: Slots, used: Bools, name: str) -> None:
    missing = slots.missing() & used
    if np.count_nonzero(missing):
        rows = np.flatnonzero(missing[slots.index])
        raise ClassifuseError(
            f"{name} has missing labels (None or NaN) in {len(rows):,} of its rows, "
            f"the first at position {rows[0]}. Fill them in or leave those rows out."
        )


def _narrow(values: Array, name: str) -> Array:
    """Give Python objects the NumPy type that holds them all as they are."""
    if values.dtype != object:
        return values
    items = values.tolist()
    text = [item for item in items if isinstance(item, str)]
    if 0 < len(text) < len(items):
        other = next(item for item in items if not isinstance(item, str))
        raise ClassifuseError(
            f"{name} mixes text and other values, such as {text[0]!r} and {other!r}. "
            "Give all its labels one type."
        )
    if text or all(isinstance(item, Number | np.bool_) for item in items):
        narrowed = np.array(items)
        if narrowed.tolist() == items:  # Floats would round long whole numbers.
            return narrowed
    return values
