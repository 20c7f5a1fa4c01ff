"""Figures that have no value: NaN, never 0."""

import math
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from classifuse.arrays import Floats


class Undefined(float):
    """A NaN that says why, in `reason`."""

    reason: str

    def __new__(cls, reason: str) -> Self:
        figure = super().__new__(cls, "nan")
        figure.reason = reason
        return figure

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.reason,)

    def __repr__(self) -> str:
        return f"undefined ({self.reason})"


def or_undefined(value: Any, reason: str) -> float:
    """The value as a float, or the reason where it is NaN."""
    return Undefined(reason) if math.isnan(value) else float(value)


def ratio(numerator: ArrayLike, denominator: ArrayLike) -> Floats:
    """Divide, with NaN where there is nothing to divide by."""
    below = np.asarray(denominator, dtype=np.float64)
    if not below.ndim and float(below) > 0:  # A single figure is spared two slow calls.
        return np.asarray(np.divide(numerator, below))
    return np.asarray(np.divide(numerator, np.where(below > 0, below, np.nan)))


def defined_mean(values: Floats, weights: ArrayLike = 1.0) -> Floats:
    """The mean along the last axis of the values that are defined."""
    defined = ~np.isnan(values)
    total = (np.where(defined, values, 0.0) * weights).sum(axis=-1)
    return ratio(total, (defined * np.asarray(weights)).sum(axis=-1))
