"""Loops that every fuser runs: checking supports, normalising, settling ties and reading votes."""

import numpy as np

from classifuse.arrays import Bools, Floats, Ints
from classifuse.kernels.compile import kernel

# Sums of squares of such supports still fit in float32.
LARGEST_SUPPORT = 1e15
# Above any class's index, so that one sum gives both the top class and whether there are several.
_MARK = 2**16
VECTOR_WIDTH = 16  # Fewer classes than this do not fill a vector.


@kernel()
def is_plain(values: Floats) -> bool:
    """Whether every support is a number in range, and every row has a positive one."""
    flat = values.reshape(-1)
    largest = values.dtype.type(LARGEST_SUPPORT)
    in_range = True
    for i in range(len(flat)):
        in_range &= (flat[i] >= 0) & (flat[i] <= largest)
    width = values.shape[1] * values.shape[2]
    for start in range(0, len(flat), width):
        cell = start
        while flat[cell] == 0:
            cell += 1
            if cell == start + width:
                return False
    return in_range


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


@kernel()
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


@kernel()
def top_classes(scores: Floats, values: Floats, out: Ints) -> None:
    """Write the class with each row's highest score, settling ties on the row's profile."""
    for row in range(len(scores)):
        bits = 0
        if scores.shape[1] >= VECTOR_WIDTH:  # The maximum of the bits vectorises, as in read_votes.
            for c in range(scores.shape[1]):
                bits = max(bits, int(np.float64(scores[row, c]).view(np.int64)))
        top, best = float(np.int64(bits).view(np.float64)), -_MARK
        if not top > 0:
            top = -np.inf
            for c in range(scores.shape[1]):
                top = scores[row, c] if scores[row, c] > top else top
        for c in range(scores.shape[1]):
            best += c + _MARK if scores[row, c] == top else 0
        if best >= _MARK:
            best = -1
            for c in range(scores.shape[1]):
                if scores[row, c] == top and (best < 0 or prefers(values[row], c, best)):
                    best = c
        out[row] = max(best, 0)


@kernel()
def read_votes(values: Floats, bits: Ints, settle_ties: bool, out: Ints) -> None:
    """Write each member's top class, or -1 where it is missing or supports no class.

    `bits` is `values` viewed as integers. They are in the same order, and their maximum vectorises.
    """
    n_rows, n_members, n_classes = values.shape
    for row in range(n_rows):
        for member in range(n_members):
            top = bits[row, member, 0]
            for c in range(n_classes):
                top = max(top, bits[row, member, c])
            best = -_MARK
            for c in range(n_classes):
                best += c + _MARK if bits[row, member, c] == top else 0
            best = int(np.int32(best))  # So the sum is made in 32 bits, and a vector holds more.
            if top <= 0 or np.isnan(values[row, member, 0]):
                best = -1
            elif best >= _MARK:
                best = -1
                for c in range(n_classes):
                    if bits[row, member, c] == top and (
                        best < 0 or (settle_ties and prefers(values[row], c, best))
                    ):
                        best = c
            out[row, member] = best
