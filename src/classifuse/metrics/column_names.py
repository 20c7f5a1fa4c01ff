"""Which class a column of scores is named after, as in `cat`, `prob_cat` or `P(cat)`."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from classifuse.arrays import Array, Ints
from classifuse.labels import match_labels

# A lone name must say that it is a score: `model_0` or `fold1` names no class.
_PROBABILITY = r"prob(?:as?|s|abilit(?:y|ies))?"
_WORD = rf"(?:{_PROBABILITY}|p|class|score|pred|predict|predicted)"
_LONE_FORMS = [
    re.compile(form, re.IGNORECASE)
    for form in (
        rf"(?:y_|[._])?{_WORD}(?:[._: ]|(?=\d))(.+)",
        rf"(?:y_|[._])?(?:{_WORD}(?:[-._: ]|(?=\d)))+(.+)",
        rf"{_WORD} ?[(\[](?:\w+ ?= ?)?(.+)[)\]]",
        rf"(.+)[-._ ]{_PROBABILITY}",
    )
]


def match_columns(names: list[Any], classes: Array) -> Ints:
    """The index of each column's class, or -1."""
    return _best_reading(names, classes)[1]


def classes_of_columns(names: list[Any], seen: Array) -> Array:
    """Columns may name classes that no row belongs to. They are spelled like those that do."""
    reading, owners = _best_reading(names, seen)
    if (owners >= 0).sum() < len(seen):
        return seen
    others = np.array([str(name) for name in reading])[owners < 0]
    try:
        return np.union1d(seen, others if seen.dtype.kind == "U" else others.astype(seen.dtype))
    except ValueError:
        return seen


def _best_reading(names: list[Any], classes: Array) -> tuple[list[Any], Ints]:
    """The first way of reading the names that matches most classes, and those matches."""
    best, owners = names, match_labels(names, classes)
    for reading in _shorter_names([str(name).strip() for name in names]):
        if (owners >= 0).sum() >= min(len(names), len(classes)):
            break
        matches = match_labels(reading, classes)
        if (matches >= 0).sum() > (owners >= 0).sum():
            best, owners = reading, matches
    return best, owners


def _shorter_names(texts: list[str]) -> Iterator[list[str]]:
    """The names without the words that say what they hold."""
    if len(texts) == 1:
        yield from ([found[1]] for form in _LONE_FORMS if (found := form.fullmatch(texts[0])))
        return
    for end in _shared_words([text[::-1] for text in texts]):
        stems = [text[: len(text) - end] for text in texts]
        for start in _shared_words(stems):
            yield [stem[start:] for stem in stems]


def _shared_words(texts: list[str]) -> Iterator[int]:
    """The lengths of the runs of whole words that all the texts start with, from 0."""
    yield 0
    for cut in range(1, min(map(len, texts))):
        if len({text[:cut] for text in texts}) > 1:
            return
        last, following = texts[0][cut - 1], texts[0][cut]
        if not last.isalnum() or (last.isalpha() and following.isdigit()):
            yield cut
