"""Score columns that belong together, such as `prob_cat` and `prob_dog`.

A name is split into a class and the text around it. Columns with the same text around different
classes are one member's, so no list of prefixes is needed.
"""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from functools import lru_cache
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from classifuse.errors import ClassifuseError
from classifuse.io.conventions import (
    LOGIT_WORDS,
    NEGATIVE_WORDS,
    PROBABILITY_WORDS,
    SCORE_WORDS,
    rank,
    words,
)
from classifuse.io.tables.cells import number
from classifuse.io.tables.table import Block, Table
from classifuse.labels import conventional_positive, loose_spelling
from classifuse.metrics.scores import sum_tolerance

# Where a class may start or end within a name.
_EDGE = re.compile(r"^|$|(?=[\W_])|(?<=[\W_])|(?<=[^\W\d])(?=\d)|(?<=[a-z])(?=[A-Z])")
_PREFIX = re.compile(
    rf"(?i)(?:.*?[\W_])??(?:(?:{'|'.join(sorted(SCORE_WORDS))})(?:[\s_.:=(\[]|-(?!\d)|(?=\d)))+"
)
_JOINT = re.compile(r"(?<=[^\W_])[_./-](?=[^\W\d_])|(?<=[^\W\d_])[_./-](?=\d)")
_MAX_EDGES = 24


class Split(NamedTuple):
    """A name as a class and the text around it."""

    before: str
    label: str
    after: str


def find_families(table: Table, columns: Sequence[int], classes: Collection[str]) -> list[Block]:
    """The members that have a column for each class. `classes` are loosely spelled."""
    frames = _frames(tuple((c, table.header[c]) for c in columns), frozenset(classes))
    free = set(columns)
    families = []

    def take(family: Block) -> None:
        if free.issuperset(family.columns) and _is_one_member(table, family, len(classes)):
            families.append(family)
            free.difference_update(family.columns)

    def by_class_names(least: int) -> None:
        for found in frames:
            named = {column: split for column, split in found.items() if column in free}
            if len({split.label.strip() for split in named.values()}) >= max(least, 2):
                take(_with_other_classes(table, named, sorted(free - named.keys())))

    by_class_names(len(classes))
    for family in _numbered(table, sorted(free), len(classes)):
        take(family)
    by_class_names(2)  # Members that know only some of the classes.
    return sorted(families, key=lambda family: family.columns)


def splits(name: str, classes: Collection[str]) -> list[Split]:
    """Every way to see one of the classes in a name, the longest class first."""
    edges = [edge.start() for edge in _EDGE.finditer(name)]
    edges = edges if len(edges) <= _MAX_EDGES else edges[: _MAX_EDGES - 4] + edges[-4:]
    joined = _by_joined_words(frozenset(classes))
    found = []
    for start, end in combinations(edges, 2):
        label, spelling = name[start:end], loose_spelling(name[start:end])
        if name[start] != " " and (spelling in classes or _JOINT.sub("", spelling) in joined):
            label = label if spelling in classes else joined[_JOINT.sub("", spelling)]
            found.append(Split(name[:start], label, name[end:]))
    return sorted(found, key=lambda split: -len(split.label))


def class_of_lone_score(table: Table, column: int, classes: Sequence[Any]) -> str | None:
    """The class that a lone score column names: `prob_ill` and `p0` do, `model0` and `0` do not."""
    for split in splits(table.header[column], {loose_spelling(label) for label in classes}):
        last = set(words(split.before)[-1:])
        if last & NEGATIVE_WORDS:
            return None
        numbered = re.compile(f"{re.escape(split.before)}[0-9]+{re.escape(split.after)}")
        one_of_a_series = sum(numbered.fullmatch(name) is not None for name in table.header) > 1
        if number(split.label) is None or (last & SCORE_WORDS - {"oof"} and not one_of_a_series):
            return split.label
    return None


def after_score_word(name: str) -> str:
    """What follows a prefix such as `prob_` or `model1_class`, if the name has one."""
    prefix = _PREFIX.match(name)
    return name[prefix.end() :].strip(")] ") if prefix else ""


def classes_in_header(table: Table, columns: Sequence[int], confirmed: bool) -> list[str]:
    """The classes that a header names by itself, when there are no labels to go by.

    `confirmed` says that other files have the same columns, which are then hardly members.
    """
    numeric = [c for c in columns if table.header[c] and table.head_numbers(c) is not None]
    numeric = [column for column in numeric if rank(table.header[column], "prediction") is None]
    by_prefix: dict[str, dict[int, str]] = {}
    for column in numeric:
        name = table.header[column]
        if label := after_score_word(name):
            by_prefix.setdefault(name[: name.rindex(label)].casefold(), {})[column] = label
    fractional = [column for column in numeric if table.has_fractions(column)]
    bare = [{column: table.header[column] for column in group} for group in (fractional, numeric)]
    for group in [*by_prefix.values(), *bare]:
        labels = list(group.values())
        if len(labels) < 2:
            continue
        usual = conventional_positive(labels) is not None or all(map(str.isdecimal, labels))
        evidence = group not in bare or confirmed or usual
        cells = _head(table, list(group))
        unbounded = bool(((cells < 0) | (cells > 1)).any())
        if sums_to_one(table, list(group)) and (evidence or len(labels) > 2):
            return labels
        if usual or (evidence and (unbounded or len(labels) > 2)):
            return labels
    return []


def sums_to_one(table: Table, columns: Sequence[int]) -> bool:
    """Whether most of the first rows sum to 1, or to 100."""
    cells = _head(table, columns)
    sums = np.nansum(cells[~np.isnan(cells).all(axis=1)], axis=1)
    tolerance = sum_tolerance(len(columns))
    return any(2 * (abs(sums / total - 1) <= tolerance).sum() > len(sums) for total in (1, 100))


def within_unit_range(table: Table, column: int) -> bool:
    """Whether nearly all of a column's first numbers lie in [0, 1]."""
    numbers = table.head_numbers(column) or []
    return sum(0 <= value <= 1 for value in numbers) > 0.8 * len(numbers)


@lru_cache(maxsize=4)
def _by_joined_words(classes: frozenset[str]) -> dict[str, str]:
    """In a column's name, the class `not spam` becomes `not_spam` or `not.spam`."""
    keys = {name: _JOINT.sub("", name) for name in classes}
    counts = Counter(keys.values())
    return {key: name for name, key in keys.items() if counts[key] == 1}


def _head(table: Table, columns: Sequence[int]) -> Any:
    cells = [table.head_numbers(column) or [] for column in columns]
    if any(len(numbers) < len(table.head[0]) for numbers in cells):
        cells = [
            [np.nan if (n := number(c)) is None else n for c in table.head[i]] for i in columns
        ]
    return np.array(cells, float).T.clip(-1e100, 1e100)


@lru_cache(maxsize=4)  # The files of a pool mostly share their header.
def _frames(names: tuple[tuple[int, str], ...], classes: frozenset[str]) -> list[dict[int, Split]]:
    """The columns that have the same text around a class, the likeliest members first."""
    frames: dict[tuple[str, str], dict[int, Split]] = {}
    for column, name in names:
        for split in splits(name, classes):
            frames.setdefault(_frame(split), {}).setdefault(column, split)
    return sorted(frames.values(), key=_merit, reverse=True)


def _frame(split: Split) -> tuple[str, str]:
    return loose_spelling(f"<{split.before}"), loose_spelling(f">{split.after}")


def _merit(found: dict[int, Split]) -> tuple[int, int]:
    """Most classes first. In `model1_class0`, the class is rather the last number."""
    return len(found), -len(next(iter(found.values())).after)


def _with_other_classes(table: Table, named: dict[int, Split], others: Sequence[int]) -> Block:
    """Add the columns of classes that the labels lack, which would otherwise go unnoticed."""
    before, _, after = next(iter(named.values()))
    labels = {column: split.label for column, split in named.items()}
    alike = {
        column: name[len(before) : len(name) - len(after)]
        for column in others
        if (name := table.header[column]).casefold().startswith(before.casefold())
        and name.casefold().endswith(after.casefold())
        and len(name) > len(before + after)
        and table.head_numbers(column) is not None
        and rank(name, "prediction") is None
    }
    if all(map(str.isdecimal, labels.values())):
        labels |= {column: label for column, label in alike.items() if label.isdecimal()}
    alike = {column: label for column, label in alike.items() if column not in labels}
    if alike:
        unit = {c: label for c, label in alike.items() if within_unit_range(table, c)}
        fractional = [column for column in alike if table.has_fractions(column)]
        if sums_to_one(table, list(labels)):
            # Classes so rare that they hardly change the sum, but not a column of plain zeros.
            rare = {
                c: name for c, name in unit.items() if before or after or {*table.head[c]} != {"0"}
            }
            labels |= rare if sums_to_one(table, [*labels, *rare]) else {}
        elif before or after:
            labels |= alike
        elif unit and sums_to_one(table, [*labels, *unit]):
            labels |= unit
        elif fractional:
            raise ClassifuseError(
                f"In {table.name}, {table.titles(fractional)} may be scores, but the labels have "
                "no such class. List the score columns with --scores, or the others with --ignore."
            )
    columns = sorted(labels)
    name = f"{before} {after}".strip(" _.-:=()[]")
    return Block(name, tuple(columns), tuple(labels[column].strip() for column in columns))


def _numbered(table: Table, columns: Sequence[int], n_classes: int) -> list[Block]:
    """Columns such as p0, p1, p2 or V1, V2, V3, which follow the order of the classes."""
    groups: dict[str, dict[int, int]] = {}
    for column in columns:
        found = re.fullmatch(r"(.*?)([0-9]{1,9})(\D*)", table.header[column])
        if found and set(words(found[3])) <= PROBABILITY_WORDS:
            groups.setdefault(found[1], {})[int(found[2])] = column
    return [
        Block(prefix.strip(" _.-(["), tuple(group[index] for index in sorted(group)))
        for prefix, group in groups.items()
        if n_classes > 1
        and sorted(group) in (list(range(n_classes)), list(range(1, n_classes + 1)))
        and (any(map(table.has_fractions, group.values())) or sums_to_one(table, [*group.values()]))
    ]


def _is_one_member(table: Table, family: Block, n_classes: int) -> bool:
    """Whether numbered columns are classes. In `model0, model1` the numbers are members."""
    if family.classes and not all(map(str.isdecimal, family.classes)):
        return True
    name = words(family.name)
    if name and rank(name[-1], "member_column") is not None:
        return False
    if "class" in name or LOGIT_WORDS & set(name) or sums_to_one(table, family.columns):
        return True
    if not any(map(table.has_fractions, family.columns)):
        return not name  # Several members' hard labels, unless named by class alone.
    if n_classes > 2:
        return True
    # Two classes' scores move against each other, and two members' scores together.
    cells = _head(table, family.columns)
    cells = cells[np.isfinite(cells).all(axis=1)]
    if len(family.columns) > 2 and all(within_unit_range(table, c) for c in family.columns):
        return False
    bounded = bool(len(cells)) and cells.min() >= 0 and cells.max() <= 1
    return not bounded or np.prod(cells - cells.mean(axis=0), axis=1).sum() <= 0
