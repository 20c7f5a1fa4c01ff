"""From the labels that a column holds to its classes."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from typing import Any

import numpy as np

from classifuse.arrays import Array
from classifuse.errors import ClassifuseError, listing
from classifuse.io.tables.cells import number
from classifuse.labels import conventional_pair, loose_spelling
from classifuse.limits import MAX_CLASSES

_FEW_ROWS = 200
_INTEGER = "0|-?[1-9][0-9]{0,17}"
_STOPS = (".", ",", ";")
_NOT_A_NUMBER = ("na", "nan", "n/a", "#n/a", "<na>", "null")


def check_target(counts: Counter[Any], where: str, expected: int = 0) -> None:
    """Refuse ids or measurements as classes. Up to `expected` classes are known to be real."""
    n_rows, n_labels = counts.total(), len(counts)
    if n_labels <= MAX_CLASSES and (n_rows <= _FEW_ROWS or n_labels <= max(expected, 20)):
        return
    numbers = [number(str(label)) for label in counts]
    fractions = sum(value is not None and value % 1 != 0 for value in numbers)
    once = sum(count == 1 for count in counts.values())
    whole = [value for value in numbers if value is not None]
    # Classes are numbered without many gaps, and few of them have a single row.
    scattered = len(whole) == n_labels and max(whole) - min(whole) > 2 * n_labels
    if 2 * fractions > n_labels:
        what = "a continuous quantity"
    elif n_labels > 0.9 * n_rows:
        what = "an id"
    elif scattered and n_labels > 50 and 4 * once > n_labels:
        what = "a continuous quantity"
    elif n_labels > MAX_CLASSES:
        what = f"an id or a continuous quantity (the limit is {MAX_CLASSES:,} classes)"
    else:
        return
    raise ClassifuseError(
        f"{where} looks like {what}, not classes: it has {n_labels:,} different values in "
        f"{n_rows:,} rows, such as {listing(counts, 3)}. Name the classes' column with --target."
    )


def merge_spellings(counts: Counter[Any], apart: Iterable[Collection[Any]] = ()) -> list[Any]:
    """One label for each class: the commonest of those that differ in case, spaces or format.

    Spellings stay different classes if one collection in `apart` has several of them. With no
    collection to go by, so do single letters.
    """
    groups: dict[str, list[Any]] = {}
    for label, _ in sorted(counts.items(), key=lambda pair: (-pair[1], str(pair[0]))):
        if not any(str(label) == str(other) for other in groups.get(loose_spelling(label), ())):
            groups.setdefault(loose_spelling(label), []).append(label)
    witnesses = [set(map(str, names)) for names in apart]
    classes = []
    for spelling, labels in groups.items():
        texts = set(map(str, labels))
        distinguished = any(len(texts & names) > 1 for names in witnesses)
        letters = not witnesses and len(spelling) == 1 and spelling.isalpha()
        one_number = len({text.removesuffix(".0") for text in texts}) == 1
        classes += labels if (distinguished or letters) and not one_number else labels[:1]
    return classes


def without_strays(counts: Counter[Any]) -> Counter[Any]:
    """Leave out the labels that are slips rather than classes, so that they get reported.

    Such are `setosa.` beside `setosa` and, among numbers, NA or a lone word.
    """
    text = {label for label in counts if number(str(label)) is None}
    spellings = set(map(loose_spelling, counts))
    stopped = {
        it for it in text if str(it).endswith(_STOPS) and loose_spelling(it)[:-1] in spellings
    }
    counts = Counter({label: n for label, n in counts.items() if label not in stopped})
    text -= stopped
    if len(counts) - len(text) < 2:
        return counts
    gaps = {label for label in text if str(label).casefold() in _NOT_A_NUMBER}
    slips = {label for label in text if counts[label] == 1 and counts.total() > 5 * len(counts)}
    strays = text if text == gaps | slips else set()
    return Counter({label: n for label, n in counts.items() if label not in strays})


def sort_classes(classes: Sequence[Any]) -> list[Any]:
    """Classes of one type, in the order that NumPy and scikit-learn would give them.

    Text that spells plain numbers becomes those numbers, or 10 would sort before 2.
    """
    if len({type(label) for label in classes}) == 1 and not isinstance(classes[0], str):
        return sorted(classes)
    texts = [str(label) for label in classes]
    if all(re.fullmatch(_INTEGER, text) for text in texts):
        return sorted(map(int, texts))
    if all(str(number(text)) == text and "." in text for text in texts):
        return sorted(map(float, texts))
    return sorted(texts)


def complete_pair(labels: list[Any]) -> list[Any]:
    """Where all labels are 0, yes or the like, add the other of the conventional pair."""
    pair = conventional_pair(labels[0]) if len(labels) == 1 else None
    return labels if pair is None else pair.tolist()


def as_codes_or_names(names: Sequence[Any]) -> Array:
    """The names of folds or groups, as integers if they are all written as such."""
    if all(re.fullmatch(_INTEGER, str(name)) for name in names):
        return np.array([int(name) for name in names])
    return np.array([str(name) for name in names], dtype=object)


def describe_spellings(labels: Sequence[Any], classes: Array) -> list[str]:
    """A note on labels that differ only in case, spaces or format, if there are such."""
    spelled = Counter(map(loose_spelling, labels))
    alike = [label for label in labels if spelled[loose_spelling(label)] > 1]
    if not alike:
        return []
    merged = [label for label in alike if str(label) not in set(map(str, classes))]
    if not merged:
        return [f"{listing(alike)} are taken as different classes."]
    return [f"{listing(merged)}: taken as other spellings of a class (--classes keeps them apart)."]
