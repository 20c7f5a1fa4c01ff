"""Rows as fusers see them: supports checked, missing members marked, ties and votes read."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from classifuse.arrays import Array, Bools, Floats, Ints
from classifuse.errors import ClassifuseError
from classifuse.kernels import batches
from classifuse.parallel import row_blocks

# Small enough that a block stays in cache between checking and fusing.
BLOCK_CELLS = 2**18

_FLOAT32 = np.dtype(np.float32)


class Batch(NamedTuple):
    """Checked rows, as a fuser's hooks see them. Hooks never write to these arrays."""

    values: Floats  # C-contiguous float32 or float64, >= 0. A missing member is NaN throughout.
    present: Bools | None  # (rows, members), or None when no member is missing.
    features: Floats | None

    def take(self, rows: slice | Array) -> "Batch":
        """The batch of some rows."""
        present = None if self.present is None else self.present[rows]
        return Batch(
            self.values[rows],
            None if present is None or present.all() else present,
            None if self.features is None else self.features[rows],
        )


@dataclass(frozen=True)
class Training:
    """Checked training rows. Each has a positive weight and a member that supports some class."""

    batch: Batch
    codes: Ints  # Indices into classes_. A class may have no rows.
    weights: Floats | None  # They count as repeats of a row, and their mean is at least one.
    groups: Array | None


def as_floats(values: Array) -> Floats:
    """C-contiguous float32 or float64, copied only if need be."""
    return np.ascontiguousarray(values, _FLOAT32 if values.dtype == _FLOAT32 else np.float64)


def cache_blocks(values: Array, cells: int = BLOCK_CELLS) -> list[slice]:
    """Cut the rows of profiles into blocks of about so many cells."""
    return row_blocks(len(values), max(1, cells // (values.shape[1] * values.shape[2])))


def make_batch(
    values: Array, features: Floats | None = None, first_row: int = 0
) -> tuple[Batch, Bools | None]:
    """Check supports. Also returns which rows have any support at all, or None if all do."""
    values = as_floats(values)
    if batches.is_plain(values):
        return Batch(values, None, features), None
    present = np.empty(values.shape[:2], dtype=bool)
    informed = np.empty(len(values), dtype=bool)
    partial, out_of_range = batches.find_gaps(values, present, informed)
    if out_of_range:
        raise _range_error(values, first_row)
    if partial:  # Such a member does not know those classes, so it gives them no support.
        values = np.where(np.isnan(values) & present[:, :, None], values.dtype.type(0), values)
    batch = Batch(values, None if present.all() else present, features)
    return batch, None if informed.all() else informed


def _range_error(values: Floats, first_row: int) -> ClassifuseError:
    outside = (values < 0) | (values > batches.LARGEST_SUPPORT)
    row, member, column = np.unravel_index(outside.argmax(), values.shape)
    value = values[row, member, column]
    if np.isinf(value):
        problem, remedy = "is infinite", "Use NaN for a missing member, and finite supports."
    elif value < 0:
        problem = "is negative"
        remedy = (
            "Turn logits, margins or log probabilities into supports first, with "
            "scipy.special.softmax(profiles, axis=2)."
        )
    else:
        problem, remedy = f"is above {batches.LARGEST_SUPPORT:g}", "Scale the supports down."
    return ClassifuseError(
        f"The support {value:g} at row {first_row + row}, member {member} {problem}. {remedy}"
    )


def fill_missing_members(values: Floats) -> Floats:
    """Profiles in which each missing member has the mean of the others."""
    missing = np.isnan(values)
    if not missing.any():
        return values
    return np.where(missing, np.nanmean(values, axis=1, keepdims=True), values)


def top_classes(scores: Floats, values: Floats) -> Ints:
    """The index of each row's highest score.

    Ties go to the highest mean support, then the earliest member's choice, then the first class.
    """
    chosen = np.empty(len(scores), dtype=np.intp)
    batches.top_classes(np.ascontiguousarray(scores, np.float64), values, chosen)
    return chosen


def member_votes(values: Floats, *, settle_ties: bool = True) -> Ints:
    """Each member's top class in a batch's values, (rows, members); -1 where it has no vote.

    A member has no vote where it is missing or all its supports are zero. Its own ties follow
    the tie rule, so that no vote depends on what the classes are called. With
    `settle_ties=False` they go to the first class, as they would if the member stood alone.
    """
    votes = np.empty(values.shape[:2], dtype=np.int16)
    batches.read_votes(values, settle_ties, votes)
    return votes
