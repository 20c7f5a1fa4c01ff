"""What scores mean: probabilities, supports or logits, and the class of each column."""

import math
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from classifuse.arrays import Array, Bools, Floats, Ints
from classifuse.distinct import Slots
from classifuse.errors import ClassifuseError, listing
from classifuse.labels import code_slots
from classifuse.metrics.column_names import classes_of_columns, match_columns
from classifuse.metrics.inputs import (
    as_numbers,
    check_rows,
    column_names,
    find_positive,
    with_other_class,
)
from classifuse.parallel import map_threads, row_blocks

Kind: TypeAlias = Literal["probabilities", "supports", "logits"]

LOG_LOSS_FLOOR = 1e-15
_ROUNDING = 0.005  # Of a probability written with two decimals.
_MOST_ROUNDING = 0.15
_FLOAT_NOISE = 1e-6
_BLOCK_CELLS = 2**16
_SHORT_ROW = 64


class Scores(NamedTuple):
    """Checked scores: one a row, for the class `owner`, or a column for each class in order.

    `codes` holds the class of each slot of the truth.
    """

    values: Floats
    classes: Array
    codes: Ints
    positive: int | None
    owner: int | None = None

    def require_every_class(self) -> None:
        """Refuse a single score where there are not just two classes for it to choose between."""
        if self.values.ndim == 1 and len(self.classes) != 2:
            raise ClassifuseError(
                f"One score a row serves two classes, but there are {len(self.classes)}: "
                f"{listing(self.classes)}. Give a score for each, or name the two in `classes`."
            )

    def for_ranking(self, kind: Kind) -> Floats:
        """Scores in the order of each class's probability; a single one is the positive class's."""
        values, positive = self.values, self.positive
        if values.ndim == 1:
            return values if positive == self.owner else -values
        if kind != "logits":
            return to_probabilities(values, kind)
        if values.shape[1] == 2 and positive is not None:
            own, other = values[:, positive], values[:, 1 - positive]
            odds = np.zeros(len(values))  # Even, also where both are infinite.
            return np.subtract(own, other, out=odds, where=own != other, dtype=np.float64)
        return log_odds(values)

    def probabilities(self, kind: Kind) -> Floats | None:
        """(rows, classes), or None for a single score on a scale of its own."""
        if self.values.ndim == 2:
            return to_probabilities(self.values, kind)
        if kind == "supports":
            return None
        assert self.owner is not None
        both = np.empty((len(self.values), 2), order="F")
        own, other = both[:, self.owner], both[:, 1 - self.owner]
        if kind == "logits":
            with np.errstate(over="ignore"):
                own[:], other[:] = (
                    1 / (1 + np.exp(sign * self.values, dtype=float)) for sign in (-1, 1)
                )
        else:
            own[:] = self.values
            np.subtract(1, own, out=other)
        return both


def check_scores(
    truth: Slots, scores: Any, classes: ArrayLike | None, positive: Any, *, name: str = "scores"
) -> Scores:
    """Find out which class each score belongs to."""
    names = column_names(scores)
    values = as_numbers(scores, name)
    if values.ndim == 2 and values.shape[1] == 1:
        values = values[:, 0]
    if values.ndim not in (1, 2):
        raise ClassifuseError(
            f"{name} must be (rows,) or (rows, classes), but has shape {values.shape}. From "
            "profiles, take one member, as in values[:, 0], or fuse them first."
        )
    check_rows(len(truth.index), len(values), name.lower())
    declared = classes is not None
    seen, codes = code_slots(truth, truth.used(), classes, name="y_true")
    known = seen
    if not declared and math.prod(values.shape[1:]) <= 2 and len(names or ()) < 2:
        known = with_other_class(known, positive)
    if names is not None and not declared and len(names) > len(known):
        known = classes_of_columns(names, known)
    if known is not seen:
        codes = code_slots(truth, codes >= 0, known, name="y_true")[1]
    if values.ndim == 1:
        owner = _owner(known, positive, names)
        shown = owner if positive is None else find_positive(known, positive)
        if len(known) > 2 and shown != owner:
            raise ClassifuseError(f"The score is for {known[owner]}, not for {positive}.")
        return Scores(values, known, codes, shown, owner)
    if values.shape[1] != len(known):
        raise ClassifuseError(
            f"{name} has {values.shape[1]} columns, but there are {len(known)} classes: "
            f"{listing(known)}. Give the class of each column in `classes`."
        )
    if names is not None:
        owners = match_columns(names, known)
        if len(set(owners.tolist()) - {-1}) == len(known):
            in_order = (np.diff(owners) > 0).all()
            values = values if in_order else values[:, np.argsort(owners)]
        elif not declared or (owners >= 0).any():
            raise ClassifuseError(
                f"The columns {listing(names)} do not name the classes {listing(known)}. "
                "Rename them, or pass an array with the class of each column in `classes`."
            )
    return Scores(values, known, codes, find_positive(known, positive))


def unscored_rows(values: Floats) -> Bools | None:
    """The rows that hold a NaN, or None if there are none."""
    if not math.isnan(values.min()):
        return None
    return np.asarray(np.isnan(values).reshape(len(values), -1).any(axis=1))


def sum_tolerance(n_classes: int) -> float:
    """How far from 1 a row of rounded probabilities may sum."""
    return min(_ROUNDING * n_classes, _MOST_ROUNDING) + _FLOAT_NOISE


def infer_kind(values: Floats) -> Kind:
    """One reading for all the scores, which hold no NaN."""
    if values.min() < -_FLOAT_NOISE:
        return "logits"
    if values.max() > 1 + _FLOAT_NOISE:
        return "supports"
    if values.ndim == 1:
        return "probabilities"
    slack = sum_tolerance(values.shape[1])
    gaps = (np.abs(_row_sums(values[rows]) - 1).max() for rows in score_blocks(values))
    return "probabilities" if all(gap <= slack for gap in gaps) else "supports"


def check_kind(values: Floats, kind: str | None) -> Kind:
    """The kind that the user stated, if the scores allow it, or else the inferred one."""
    if kind not in (None, "probabilities", "supports", "logits"):
        raise ClassifuseError(f"kind is {kind!r}; choose probabilities, supports or logits.")
    if values.ndim == 2 and values.max() == np.inf:
        raise ClassifuseError("The scores hold an infinite value.")
    if kind == "logits":
        return "logits"
    found = infer_kind(values)
    if kind is None:
        return _second_look(values, found)
    if kind == found:
        return found
    if found == "logits" or (kind == "probabilities" and values.max() > 1 + _FLOAT_NOISE):
        raise ClassifuseError(
            f"The scores run from {values.min():g} to {values.max():g}, so they are not {kind}."
        )
    return "supports"  # Probabilities that do not sum to one are scaled until they do.


def _second_look(values: Floats, found: Kind) -> Kind:
    """The two cases in which the sign of a user's scores misleads."""
    if values.ndim == 1:
        # Logits of a rare class and log probabilities look alike, but rank alike too.
        return "supports" if found == "logits" and values.max() <= 0 else found
    lacks_zero = (values[rows].min(axis=1).any() for rows in score_blocks(values))
    if found == "supports" and values.max() > 1 + _FLOAT_NOISE and not any(lacks_zero):
        # Logits against a class held at zero. Votes and percentages have a common total instead.
        sums = _row_sums(values)
        voted = sums[sums > 0]
        if np.ptp(voted) > 2 * sum_tolerance(values.shape[1]) * voted.max():
            return "logits"
    return found


def to_probabilities(values: Floats, kind: Kind) -> Floats:
    """(rows, classes) probabilities. Those that are probabilities already are kept as they are."""
    if kind == "probabilities":
        return values
    probabilities = np.empty(values.shape)

    def convert(rows: slice) -> None:
        block = values[rows].astype(np.float64)
        block = np.exp(_below_top(block)) if kind == "logits" else np.maximum(block, 0)
        sums = _row_sums(block)
        empty = sums == 0  # No support for any class favours none.
        block[empty], sums[empty] = 1, block.shape[1]
        np.divide(block, sums[:, None], out=probabilities[rows])

    map_threads(convert, score_blocks(values))
    return probabilities


def log_odds(logits: Floats) -> Floats:
    """Each class's log odds against the rest: the order of the softmax, which rounding can lose."""
    odds = np.empty(logits.shape)

    def convert(rows: slice) -> None:
        block = _below_top(logits[rows].astype(np.float64))
        top = np.arange(len(block)), block.argmax(axis=1)
        weights = np.exp(block)
        rest = _row_sums(weights)[:, None] - weights
        rest[top] = 1  # It may have rounded to zero, so it is worked out apart.
        odds[rows] = block - np.log(rest)
        block[top] = -np.inf
        runner_up = _row_tops(block)
        odds[rows][top] = -runner_up - np.log(_row_sums(np.exp(_below_top(block))))

    map_threads(convert, score_blocks(logits))
    return odds


def score_blocks(values: Floats) -> list[slice]:
    """Blocks of rows that stay in the cache."""
    return row_blocks(len(values), max(1, _BLOCK_CELLS // max(1, math.prod(values.shape[1:]))))


def _row_sums(values: Floats) -> Floats:
    sums: Floats = np.einsum("ij->i", values)  # Much faster than sum on short rows.
    return sums


def _row_tops(values: Floats) -> Floats:
    # NumPy takes long over each row, however short, but is quick down whole columns.
    across = np.asfortranarray(values) if values.shape[1] <= _SHORT_ROW else values
    return np.asarray(across.max(axis=1))


def _below_top(logits: Floats) -> Floats:
    top = _row_tops(logits)
    hopeless = top == -np.inf  # No class has any chance, which favours none.
    shifted = logits - np.where(hopeless, 0, top)[:, None]
    shifted[hopeless] = 0
    return shifted


def _owner(classes: Array, positive: Any, names: list[Any] | None) -> int:
    """The class of a single score: the one its column names, `positive`, or the usual one."""
    named = -1 if names is None else int(match_columns(names, classes)[0])
    owner = named if named >= 0 else find_positive(classes, positive)
    if owner is None:
        remedy = "Give a score for each." if len(classes) > 2 else "Name it in `positive`."
        raise ClassifuseError(f"Which of the classes {listing(classes)} is the score for? {remedy}")
    return owner
