"""Loops that every fuser runs: checking supports, normalising, settling ties and reading votes."""

import numpy as np

from classifuse.arrays import Bools, Floats, Ints
from classifuse.kernels.compile import kernel, subkernel
from classifuse.kernels.tops import clear_top

# Sums of squares of such supports still fit in float32.
LARGEST_SUPPORT = 1e15


@kernel()
def is_plain(values: Floats) -> bool:
    """Whether every support is a number in range, and every row has a positive one."""
    n_rows, width = len(values), values.shape[1] * values.shape[2]
    flat, largest = values.reshape(-1), values.dtype.type(LARGEST_SUPPORT)
    # This is the first reading of the rows, and memory delivers several streams faster than one.
    part = len(flat) // 4
    a, b, c, d = flat, flat[part:], flat[2 * part :], flat[3 * part :]
    plain = True
    for i in range(len(d)):
        plain &= (a[i] >= 0) & (b[i] >= 0) & (c[i] >= 0) & (d[i] >= 0)
        plain &= (a[i] <= largest) & (b[i] <= largest) & (c[i] <= largest) & (d[i] <= largest)
    for row in range(n_rows):
        cell = np.uintp(row * width)
        while flat[cell] == 0:
            cell += np.uintp(1)
            if cell == (row + 1) * width:
                return False
    return plain


@kernel()
def find_gaps(values: Floats, present: Bools, informed: Bools) -> tuple[bool, bool]:
    """Mark the members that are not all NaN, and the rows that have a positive support.

    Returns whether some member is NaN for only some classes, and whether a value is out of range.
    """
    n_rows, n_members, n_classes = values.shape
    largest = values.dtype.type(LARGEST_SUPPORT)
    partial = out_of_range = False
    for row in range(n_rows):
        positive = False
        for member in range(n_members):
            gaps = 0
            for c in range(n_classes):
                value = values[row, member, c]
                gaps += value != value
                positive |= value > 0
                out_of_range |= (value < 0) | (value > largest)
            present[row, member] = gaps < n_classes
            partial |= 0 < gaps < n_classes
        informed[row] = positive
    return partial, out_of_range


@kernel(fastmath={"reassoc"})
def normalise(support: Floats, out: Floats) -> int:
    """Scale each row to sum to one. Rows of zeros stay so; returns how many there are."""
    n_empty = 0
    for row in range(len(support)):
        total = 0.0
        for c in range(support.shape[1]):
            total += support[row, c]
        if total == 0:
            n_empty += 1
            total = 1.0
        for c in range(support.shape[1]):
            out[row, c] = support[row, c] / total
    return n_empty


@subkernel()
def prefers(profile: Floats, challenger: int, holder: int) -> bool:
    """The tie rule: the higher mean support, then the earliest member that tells the two apart."""
    lead = size = first_lead = 0.0
    for member in range(len(profile)):
        mine, theirs = float(profile[member, challenger]), float(profile[member, holder])
        if mine == mine:
            lead += np.float64(mine) - theirs
            size += mine + theirs
            first_lead = first_lead or mine - theirs
    # Means such as those of 0.1, 0.2 and of 0.3, 0 differ only by rounding.
    return (lead if abs(lead) > size * np.finfo(profile.dtype).eps else first_lead) > 0


@subkernel()
def _settle_top(scores: Floats, profile: Floats, by_tie_rule: bool) -> int:
    """The class with the highest score. Equals go by the tie rule, or else to the first."""
    top, best = -np.inf, -1
    for c in range(len(scores)):
        top = scores[c] if scores[c] > top else top
    for c in range(len(scores)):
        if scores[c] == top and (best < 0 or (by_tie_rule and prefers(profile, c, best))):
            best = c
    return max(best, 0)


@kernel()
def top_classes(scores: Floats, values: Floats, out: Ints) -> None:
    """Write the class with each row's highest score, settling ties on the row's profile."""
    for row in range(len(scores)):
        best = clear_top(scores[row])
        out[row] = best if best >= 0 else _settle_top(scores[row], values[row], True)


@subkernel()
def _vote(profile: Floats, member: int, settle_ties: bool) -> int:
    best = clear_top(profile[member])
    if best >= 0 or np.isnan(profile[member, 0]):
        return best
    best = _settle_top(profile[member], profile, settle_ties)
    return best if profile[member, best] > 0 else -1


@kernel()
def read_votes(values: Floats, settle_ties: bool, out: Ints) -> None:
    """Write each member's top class, or -1 where it is missing or supports no class."""
    for row in range(len(values)):
        for member in range(values.shape[1]):
            out[row, member] = _vote(values[row], member, settle_ties)
