"""Which columns of a table hold each member's scores or predicted classes."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from classifuse.errors import ClassifuseError, listing
from classifuse.io.conventions import (
    CONFIDENCE_NAMES,
    LOGIT_WORDS,
    NEGATIVE_WORDS,
    PROBABILITY_WORDS,
    SCORE_WORDS,
    is_sure_truth,
    rank,
    words,
)
from classifuse.io.options import ReadOptions, items
from classifuse.io.pool.families import (
    after_score_word,
    find_families,
    splits,
    sums_to_one,
    within_unit_range,
)
from classifuse.io.roles import Roles
from classifuse.io.tables.arrow import encode
from classifuse.io.tables.cells import as_names, is_missing, number
from classifuse.io.tables.table import Block
from classifuse.labels import loose_spelling


@dataclass(frozen=True)
class Columns:
    """Where one member is in a table.

    Attributes:
        name: The text that its columns share.
        scores: A column for each class, one column for one of two classes, or none.
        classes: The class of each score column, if their names give it.
        prediction: The column of its predicted classes.
        is_confidence: Its one score belongs to whichever class it predicted.
    """

    name: str
    scores: tuple[int, ...] = ()
    classes: tuple[Any, ...] | None = None
    prediction: int | None = None
    is_confidence: bool = False


class LayoutFinder:
    """Finds the members among the columns that have no role.

    `classes` are those known so far, loosely spelled, and may be none. With `truth_elsewhere`,
    a column under the target's name may hold predictions.
    """

    def __init__(
        self, roles: Roles, options: ReadOptions, classes: Collection[str], truth_elsewhere: bool
    ) -> None:
        self.roles, self.table, self.options = roles, roles.table, options
        self.classes = classes
        self.truth_elsewhere = truth_elsewhere

    def find(self) -> list[Columns]:
        """The table's members. The columns they use are reserved."""
        self._prediction = self.roles.columns.pop("prediction", None)
        self.roles.reserve([] if self._prediction is None else [self._prediction])
        if self._prediction is None:
            named = self.roles.by_name("prediction")
            self._prediction = next(filter(self._holds_labels, named), None)
            self.roles.reserve([] if self._prediction is None else [self._prediction])
        members = self._by_options() or self._with_a_column_a_class() or self._with_one_column()
        target = self.roles.columns.get("target")
        spare = target is not None and not is_sure_truth(self.table.header[target])
        if not members and spare and self.truth_elsewhere:
            members = [self._single(self.roles.columns.pop("target"))]
        if not members:
            raise self._nothing_found()
        if len(members) == 1 and members[0].scores:
            members = [self._with_prediction(members[0])]
        for member in members:
            self.roles.reserve(member.scores)
            self.roles.reserve([] if member.prediction is None else [member.prediction])
        return members

    def infer_truth(self) -> None:
        """Beside named predictions, the one other column of classes is the truth."""
        found = [c for c in self.roles.free() if self.classes and self._holds_labels(c)]
        found = [column for column in found if self.table.head_numbers(column) is None]
        if self._prediction is not None and len(found) == 1:
            self.roles.columns.setdefault("target", found[0])

    def _by_options(self) -> list[Columns]:
        for option in ("scores", "member_scores"):
            names = items(getattr(self.options, option))
            if all(self.table.find(name) is None for name in names):
                continue
            columns = [self.table.require(name, "--scores") for name in dict.fromkeys(names)]
            if option == "member_scores":
                return [self._single(column) for column in columns]
            found = find_families(self.table, columns, self.classes)
            if len(found) == 1 and len(found[0].columns) == len(columns):
                return [Columns(*found[0])]
            header = tuple(self.table.header[column] for column in columns)
            named = not self.classes and len(columns) > 1 and all(header)
            return [Columns(header[0], tuple(columns), header if named else None)]
        return []

    def _with_a_column_a_class(self) -> list[Columns]:
        if self.options.kind == "labels" and self._prediction is not None:
            return []
        table, free = self.table, self.roles.free()
        fitting = [block for block in table.blocks if len(block.columns) == len(self.classes)]
        # A column that is named like a class but holds classes is not a score.
        numeric = [c for c in free if table.head_numbers(c) or not self._holds_labels(c)]
        families = fitting or list(table.blocks) or find_families(table, numeric, self.classes)
        if not families and not any(table.header):
            fractional = [column for column in free if table.has_fractions(column)]
            # A class whose scores are exactly 0 or 1 in the first rows has no fractions.
            enough = len(fractional) == len(self.classes) > 0
            if not enough and len(free) > 1 and sums_to_one(table, free):
                fractional = free
            if len(fractional) > 1:
                families = [Block("", tuple(fractional))]
        return [Columns(*family) for family in _one_of_each_member(families)]

    def _with_one_column(self) -> list[Columns]:
        table = self.table
        singles = [self._single(column) for column in self.roles.free()]
        scores = [m for m in singles if m.scores and table.head_numbers(m.scores[0]) is not None]
        labels = [m for m in singles if m.prediction is not None]
        hinted = [member for member in scores if self._sounds_like_a_score(member.name)]
        if self._prediction is not None:
            usable = hinted if len(self.classes) <= 2 and self.options.kind != "labels" else []
            return usable or [Columns("", prediction=self._prediction)]
        named = hinted or [member for member in labels if self._sounds_like_a_score(member.name)]
        if len(hinted) == len(labels) == 1 and rank(labels[0].name, "target") is not None:
            self._prediction = labels[0].prediction
        fractional = [member for member in scores if table.has_fractions(member.scores[0])]
        members = named or fractional + labels or (scores if len(scores) == 1 else [])
        lone = [member.scores[0] for member in members if member.scores]
        if lone and len(self.classes) > 2:
            if len(labels) == 1:
                return labels
            if len(lone) == 1 and " ".join(words(members[0].name)) in ("score", *CONFIDENCE_NAMES):
                return []  # The answer may be under the truth's name, as in `label,score`.
            raise self._nothing_found()
        bounded = all(within_unit_range(table, column) for column in lone)
        if len(lone) > 1 and (
            not (self.classes and (bounded or named)) or self._look_like_classes(lone)
        ):
            raise ClassifuseError(
                f"In {table.name}, {table.titles(lone)} could be a column for each class or for "
                "each member. Name the classes with --classes, one member's columns with "
                "--scores (in the order of the classes), or a column for each member with "
                "--member-scores."
            )
        return members

    def _look_like_classes(self, columns: Sequence[int]) -> bool:
        """Whether these are such as `prob_neg` and `prob_pos`, though the labels say 0 and 1."""
        names = [self.table.header[column] for column in columns]
        if len(names) == 2 and any(NEGATIVE_WORDS & set(words(name)[-1:]) for name in names):
            return True
        return all(map(after_score_word, names)) and sums_to_one(self.table, columns)

    def _single(self, column: int) -> Columns:
        name = self.table.header[column]
        if self._holds_labels(column):
            return Columns(name, prediction=column)
        return Columns(name, (column,))

    def _holds_labels(self, column: int) -> bool:
        table, name = self.table, self.table.header[column]
        head = [loose_spelling(cell) for cell in table.head[column] if not is_missing(cell)]
        known = 2 * sum(cell in self.classes for cell in head) > len(head)
        named = rank(name, "prediction") is not None or rank(name, "target") is not None
        if table.head_numbers(column) is None:
            return known or named or (not self.classes and bool(head))
        if self.options.kind is not None:
            return self.options.kind == "labels" and (known or not table.has_fractions(column))
        if (PROBABILITY_WORDS | LOGIT_WORDS) & set(words(name)):
            return False
        if not known and (table.has_fractions(column) or (self.classes and not named)):
            return False
        if len(self.classes) > 2:
            return True
        # A score may be exactly 0 or 1 for many rows, so only the whole column tells.
        others = [c for c in table.distinct(column) if loose_spelling(c) not in self.classes]
        return not any((number(str(cell)) or 0) % 1 for cell in others)

    def _sounds_like_a_score(self, name: str) -> bool:
        if SCORE_WORDS & set(words(name.rstrip("0123456789"))) or rank(name, "target") is not None:
            return True
        return " ".join(words(name)) in CONFIDENCE_NAMES or any(
            split.label == name and number(name) is None for split in splits(name, self.classes)
        )

    def _with_prediction(self, member: Columns) -> Columns:
        member = replace(member, prediction=self._prediction)
        if len(member.scores) == 1 and self._prediction is None:
            self._check_is_truth(member.scores[0])
        if len(member.scores) > 1 or self._prediction is None:
            return member
        return replace(member, is_confidence=self._is_confidence(member))

    def _check_is_truth(self, score: int) -> None:
        """Some tools write their answer as `label`, and their confidence in it as `score`."""
        table, target = self.table, self.roles.columns.get("target")
        if target is None or self.options.target or is_sure_truth(table.header[target]):
            return
        scores = table.head_numbers(score) or []
        sure = len(scores) >= 10 and 0.5 <= min(scores) <= max(scores) <= 1
        if sure and len(set(table.head[target])) > 1:
            raise ClassifuseError(
                f"In {table.name}, {table.title(score)} is never below 0.5, as if it were the "
                f"confidence in {table.title(target)}. Say what that column holds: pass "
                f"--prediction {table.header[target]} or --target {table.header[target]}."
            )

    def _is_confidence(self, member: Columns) -> bool:
        """One class's score parts the predictions at a threshold. A confidence does not."""
        assert member.prediction is not None
        ranges: dict[str, tuple[float, float]] = {}
        for chunk in self.table.chunks([*member.scores, member.prediction]):
            scores = self.table.numbers(chunk, member.scores)[:, 0]
            labels, codes = encode(as_names(chunk.columns[member.prediction]))
            for code, label in enumerate(map(loose_spelling, labels[:10])):
                own = scores[(codes == code) & ~np.isnan(scores)]
                low, high = ranges.get(label, (np.inf, -np.inf))
                ranges[label] = own.min(initial=low), own.max(initial=high)
        spans = sorted(ranges.values())
        if not spans or max(high for _, high in spans) > 1:
            return False
        parted = len(spans) == 1 or spans[0][1] <= spans[1][0]
        if " ".join(words(member.name)) in CONFIDENCE_NAMES:
            return spans[0][0] >= 0.5 or not parted
        named = any(splits(member.name, self.classes))
        return spans[0][0] >= 0.5 and not named and (not parted or len(spans) == 1)

    def _nothing_found(self) -> ClassifuseError:
        table = self.table
        classes = f" for the classes {listing(sorted(self.classes))}" if self.classes else ""
        return ClassifuseError(
            f"Found no scores or predictions{classes} in {table.name}, whose columns are "
            f"{table.titles(range(len(table.header)))}. Name them with --prediction, or with "
            "--scores in the order of the classes."
        )


def _one_of_each_member(families: Sequence[Block]) -> list[Block]:
    """A file may hold a member's logits and its probabilities. The logits keep more digits."""
    kept: dict[tuple[str, ...], Block] = {}
    for family in sorted(families, key=lambda each: not LOGIT_WORDS & set(words(each.name))):
        own = tuple(word for word in words(family.name) if word not in SCORE_WORDS)
        twin = kept.get(own)
        if twin is None:
            kept[own] = family
        elif not LOGIT_WORDS & set(words(twin.name)):
            kept[(*own, family.name)] = family
    return sorted(kept.values(), key=lambda family: family.columns)
