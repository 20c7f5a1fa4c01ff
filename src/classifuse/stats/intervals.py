"""Intervals in closed form. None needs SciPy, which takes longer to load than a small job."""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from classifuse.arrays import Array, Floats
from classifuse.errors import ClassifuseError
from classifuse.metrics.undefined import ratio


class Interval(NamedTuple):
    """Both ends are NaN where the figure is undefined."""

    low: float
    high: float


NO_INTERVAL = Interval(np.nan, np.nan)


def normal_quantile(confidence: float) -> float:
    """The z that leaves `confidence` between −z and z."""
    if not 0 < confidence < 1:
        raise ClassifuseError(
            f"confidence must lie between 0 and 1, as 0.95 does; not {confidence}."
        )
    return NormalDist().inv_cdf(0.5 + confidence / 2)


def t_quantile(confidence: float, freedom: ArrayLike) -> Floats:
    """The same for Student's t, by Fisher's series: at 95%, within 1% from 2 degrees upward."""
    z = normal_quantile(confidence)
    terms = [
        z,
        (z**3 + z) / 4,
        (5 * z**5 + 16 * z**3 + 3 * z) / 96,
        (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384,
        (79 * z**9 + 776 * z**7 + 1482 * z**5 - 1920 * z**3 - 945 * z) / 92160,
    ]
    degrees = np.maximum(freedom, 1.0)
    series = np.polyval(terms[::-1], 1 / degrees)
    return np.where(degrees == 1, np.tan(np.pi * confidence / 2), series)


def wilson(share: ArrayLike, size: ArrayLike, confidence: float) -> tuple[Floats, Floats]:
    """Wilson's (1927) score interval of shares, each of `size` independent rows."""
    share = np.clip(share, 0, 1)
    prior = ratio(normal_quantile(confidence) ** 2, size)
    centre = share + prior / 2
    radius = np.sqrt(prior * (share * (1 - share) + prior / 4))
    low, high = (centre - radius) / (1 + prior), (centre + radius) / (1 + prior)
    return np.clip(low, 0, share), np.clip(high, share, 1)


def wilson_interval(successes: float, n: float, confidence: float = 0.95) -> Interval:
    """The interval of a proportion.

    >>> [round(end, 3) for end in wilson_interval(8, 10)]
    [0.49, 0.943]
    """
    if not 0 <= successes <= n:
        raise ClassifuseError(f"There cannot be {successes} successes in {n} trials.")
    return Interval(*map(float, wilson(ratio(successes, n), n, confidence)))


def kish_size(total: ArrayLike, total_of_squares: ArrayLike) -> Floats:
    """How many equal rows are worth as much as rows of unequal weight (Kish, 1965)."""
    return ratio(np.square(total, dtype=np.float64), total_of_squares)


def effective_size(parts: Floats, wholes: Floats, confidence: float, grouped: bool) -> Floats:
    """The independent rows that would give a share its observed variance (Korn and Graubard, 1998).

    `parts` and `wholes` hold each unit's numerator and denominator along the first axis. Where the
    data show no variance, a group counts as one row.
    """
    total = wholes.sum(axis=0)
    share = ratio(parts.sum(axis=0), total)
    n_units = kish_size(total, (wholes**2).sum(axis=0))
    variance = ratio(
        ((parts - share * wholes) ** 2).sum(axis=0), total**2 * (1 - ratio(1, n_units))
    )
    few_units = (normal_quantile(confidence) / t_quantile(confidence, n_units - 1)) ** 2
    size = ratio(share * (1 - share), np.where(variance > 1e-24, variance, 0)) * few_units
    return np.where(np.isnan(size), n_units if grouped else np.inf, np.maximum(size, 1))


def freedom_of(moves: Array) -> float:
    """Satterthwaite's (1946) degrees of freedom for a variance that is the sum of `moves`².

    They are few when a few rows or groups carry most of the variance, as a rare class does.
    """
    squares = np.square(moves)
    total = squares.sum()
    excess = (np.square(squares / total).sum() - 1 / len(moves)) if total > 0 else 0.0
    return float(min(2 / excess if excess > 0 else np.inf, len(moves) - 1))


def logit_interval(
    estimate: float, standard_error: float, freedom: float, size: float, confidence: float
) -> Interval:
    """An interval for an area, symmetric on the logit scale.

    Where the data show no variance, as with perfect ranking, it is Wilson's on the `size` rows
    of the smaller side. An AUC's variance is never more than that (Birnbaum and Klose, 1957).
    """
    if np.isnan(estimate):
        return NO_INTERVAL
    widest = Interval(*map(float, wilson(estimate, size, confidence)))
    if not (1e-12 < estimate < 1 - 1e-12 and standard_error > 1e-12 and size >= 2):
        return widest
    centre = np.log(estimate / (1 - estimate))
    radius = t_quantile(confidence, freedom) * standard_error / (estimate * (1 - estimate))
    low, high = (0.5 + np.tanh((centre + side * radius) / 2) / 2 for side in (-1, 1))
    return Interval(float(low), float(high))
