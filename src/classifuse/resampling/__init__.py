"""Splitting rows into training and test parts, and the one out-of-fold loop."""

from classifuse.resampling.loop import OutOfFold, gather, out_of_fold
from classifuse.resampling.splits import (
    CV,
    SCHEMES,
    Resampling,
    Split,
    is_time_ordered,
    make_splits,
)

__all__ = [
    "CV",
    "SCHEMES",
    "OutOfFold",
    "Resampling",
    "Split",
    "gather",
    "is_time_ordered",
    "make_splits",
    "out_of_fold",
]
