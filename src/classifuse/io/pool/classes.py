"""The pool's classes, and which of them each label and each score column stands for."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from classifuse.arrays import Array, Ints
from classifuse.errors import ClassifuseError, listing
from classifuse.io.options import ReadOptions, items
from classifuse.io.pool.families import after_score_word, class_of_lone_score
from classifuse.io.pool.feeds import Feed
from classifuse.io.pool.kinds import Reading
from classifuse.io.pool.layout import Columns
from classifuse.io.tables.cells import is_missing, number
from classifuse.io.targets import (
    check_target,
    complete_pair,
    merge_spellings,
    sort_classes,
    without_strays,
)
from classifuse.labels import conventional_positive, loose_spelling, match_labels
from classifuse.limits import MAX_CLASSES, check_limit


@dataclass(frozen=True)
class Entry:
    """A member that has been read."""

    name: str
    feed: Feed
    position: int  # Among the members of its feed.
    columns: Columns
    reading: Reading

    @property
    def width(self) -> int:
        """The number of its score columns."""
        return 0 if self.reading.kind == "labels" else len(self.columns.scores)

    @property
    def votes(self) -> str:
        """The name of its predicted classes within a part."""
        return f"prediction{self.position}"

    @property
    def names(self) -> tuple[Any, ...]:
        """The classes that its score columns name."""
        return (self.columns.classes or ()) if self.width else ()


def settle_classes(
    entries: Sequence[Entry], labelled: Sequence[Feed], options: ReadOptions
) -> Array:
    """The classes as declared, or else as the truth spells them, or else as the members do."""
    classes = items(options.classes)
    if options.classes is None:
        for feed in labelled:
            check_target(feed.labels["target"], feed.title("target"), max(e.width for e in entries))
        truth = sum((feed.labels["target"] for feed in labelled), Counter[Any]())
        classes = sort_classes(_infer_classes(entries, without_strays(truth)))
        if truth and all(entry.names for entry in entries):
            _check_covered(classes, entries, labelled)
    check_limit(len(classes), MAX_CLASSES, "classes")
    if not classes:
        raise ClassifuseError("Found no classes: every label is empty.")
    if len(set(map(str, classes))) < len(classes):
        raise ClassifuseError(f"--classes names a class twice: {listing(classes)}.")
    if len({type(label) for label in classes}) > 1:
        return np.array(classes, dtype=object)
    return np.array(classes)


def code_labels(feed: Feed, column: str, classes: Array) -> Ints:
    """The class of each label in a column, or -1 where a label marks a missing one."""
    labels = list(feed.labels[column])
    codes = match_labels(labels, classes.tolist())
    for label, code in zip(labels, codes, strict=True):
        if code < 0 and not is_missing(str(label)):
            raise ClassifuseError(
                f"{feed.locate(column, label)}: {str(label)!r} is not one of the classes "
                f"{listing(classes)}. Correct it, list every class with --classes, or leave out "
                f"{feed.title(column)} with --ignore."
            )
    return codes


def code_columns(entry: Entry, classes: Array, positive: int | None) -> Ints:
    """The class of each of a member's score columns."""
    table = entry.feed.sheet.table
    if entry.width == 1:
        return np.array([_lone_class(entry, classes, positive)])
    if not entry.names:
        if entry.width != len(classes):
            raise ClassifuseError(
                f"{table.name} has {entry.width} unnamed score columns, but there are "
                f"{len(classes)} classes: {listing(classes)}. List each column's class with "
                "--classes, or the columns with --scores."
            )
        return np.arange(len(classes))
    codes = match_labels(entry.names, classes.tolist())
    for name, column, code in zip(entry.names, entry.columns.scores, codes, strict=True):
        if code < 0:
            raise ClassifuseError(
                f"In {table.name}, {table.title(column)} scores {str(name)!r}, which is not one of "
                f"the classes {listing(classes)}. Rename it, or list every class with --classes."
            )
    if len(set(codes.tolist())) < len(codes):
        twice = listing([classes[np.bincount(codes).argmax()]])
        raise ClassifuseError(f"{table.name} has two columns for the class {twice}. Remove one.")
    return codes


def _lone_class(entry: Entry, classes: Array, positive: int | None) -> int:
    table = entry.feed.sheet.table
    column = entry.columns.scores[0]
    where = f"{table.name} has one score, in {table.title(column)}"
    if len(classes) != 2:
        raise ClassifuseError(
            f"{where}, which fits two classes, but the classes are {listing(classes)}. "
            "Name a column for each with --scores, or list both classes with --classes."
        )
    named = class_of_lone_score(table, column, classes.tolist())
    if named is not None and (code := int(match_labels([named], classes.tolist())[0])) >= 0:
        return code
    code_or_none = conventional_positive(classes) if positive is None else positive
    if code_or_none is None and not entry.columns.is_confidence:
        raise ClassifuseError(
            f"{where}. Which of {listing(classes)} does it belong to? Say so with --positive CLASS."
        )
    return 1 if code_or_none is None else code_or_none


def _infer_classes(entries: Sequence[Entry], truth: Counter[Any]) -> list[Any]:
    named = [entry.names for entry in entries if entry.names]
    votes = [without_strays(entry.feed.labels.get(entry.votes, Counter())) for entry in entries]
    two_ways = [each for each in votes if len(set(map(loose_spelling, each))) < len(each)]
    if truth:
        classes = merge_spellings(truth, named or two_ways)
    elif named:
        classes = merge_spellings(Counter(name for names in named for name in names), named)
    else:
        classes = merge_spellings(sum(votes, Counter[Any]()), two_ways)
    for names in named:  # A member with a column for every class may know more than the truth.
        codes = match_labels(names, classes)
        if len(set(codes.tolist()) - {-1}) == len(classes):
            extra = [name for name, code in zip(names, codes, strict=True) if code < 0]
            classes += [_typed_like(classes[0], name) for name in extra]
    widest = max(entry.width for entry in entries if not entry.names or entry is entries[0])
    if not classes and widest:
        _check_same_class(entries)
        return [str(label) for label in range(max(widest, 2))]
    numbers = {number(str(label)) for label in classes}
    if not named and widest > len(classes):  # Classes that number the columns may leave some out.
        first = 0 if 0 in numbers or widest not in numbers else 1
        if numbers & {0, widest} and numbers <= set(range(first, first + widest)):
            absent = sorted(set(range(first, first + widest)) - numbers)
            classes += [_typed_like(classes[0], str(label)) for label in absent]
    return complete_pair(classes) if not named else classes


def _check_same_class(entries: Sequence[Entry]) -> None:
    """With no classes to go by, `prob_ill` and `prob_well` must not both be taken for class 1."""
    titles = {}
    for entry in entries:
        label = after_score_word(entry.columns.name) if entry.width == 1 else ""
        if label and label not in ("0", "1") and label.casefold() not in entry.name.casefold():
            titles[loose_spelling(label)] = entry.columns.name
    if len(titles) > 1:
        raise ClassifuseError(
            f"The columns {listing(titles.values())} may score different classes. "
            "Name the two classes with --classes."
        )


def _typed_like(example: Any, label: Any) -> Any:
    numeric = type(example) in (int, float) and str(label).removeprefix("-").isdecimal()
    return type(example)(label) if numeric else label


def _check_covered(classes: list[Any], entries: Sequence[Entry], labelled: Sequence[Feed]) -> None:
    """A true class that no member scores is more likely a slip than a class."""
    codes = {int(code) for entry in entries for code in match_labels(entry.names, classes)}
    if -1 in codes:
        return  # The column with the unknown class is reported instead.
    for code, label in enumerate(classes):
        feed = next((each for each in labelled if label in each.labels["target"]), labelled[0])
        if code not in codes:
            raise ClassifuseError(
                f"{feed.locate('target', label)}: no member has a score for the class "
                f"{str(label)!r}. Correct it, or list every class with --classes."
            )
