"""Gains with intervals that allow for having picked the winner.

The idea is bootstrap bias-corrected cross-validation (Tsamardinos, Greasidou and Borboudakis,
2018): repeat the choice on one part of the out-of-fold predictions, and score it on the rest.
The parts here are random halves. When nothing is chosen, the interval is then Hartigan's (1969)
subsample interval, which agrees with the exact sign test even when few rows differ.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from classifuse.arrays import Floats

Outcome = Literal["better", "worse", "inconclusive"]

_ROUNDING = 1e-9  # Two routes to the same predictions may differ by this much.


@dataclass(frozen=True, eq=False)
class HalfScores:
    """A candidate's score on all rows and on each half from `draw_halves`. Higher is better."""

    overall: float
    halves: Floats


@dataclass(frozen=True)
class Gain:
    """How much better one side is. NaN where the metric is undefined."""

    gain: float
    interval: tuple[float, float]

    @property
    def outcome(self) -> Outcome:
        low, high = self.interval
        return "better" if low > _ROUNDING else "worse" if high < -_ROUNDING else "inconclusive"


def draw_halves(n_units: int, n_resamples: int, rng: np.random.Generator) -> Floats:
    """0/1 weights, (resamples, units). Reversing the rows gives each half's complement."""
    first = rng.integers(2, size=((n_resamples + 1) // 2, n_units)).astype(np.float64)
    return np.concatenate([first, 1 - first[::-1]])


def best_of(candidates: Sequence[HalfScores]) -> int:
    """The position of the best overall score; the first on a tie."""
    return int(np.nan_to_num([each.overall for each in candidates], nan=-np.inf).argmax())


def corrected_gain(
    candidates: Sequence[HalfScores], baselines: Sequence[HalfScores], confidence: float = 0.95
) -> Gain:
    """The gain of the best candidate over the best baseline, less the luck in picking the former.

    Luck in picking the baseline works against the candidate, so it only widens the interval.
    """
    winner, baseline = candidates[best_of(candidates)], baselines[best_of(baselines)]
    observed = winner.overall - baseline.overall
    if np.isnan(observed):
        return Gain(np.nan, (np.nan, np.nan))
    repicked = _picked_elsewhere(candidates)
    luck = winner.halves - repicked
    luck = luck[~np.isnan(luck)]
    gain = observed - (max(0.0, float(luck.mean())) if len(luck) else 0.0)

    gains = np.array([repicked - baseline.halves, repicked - _picked_elsewhere(baselines)])
    tail = (1 - confidence) / 2
    # A half with no rows to score says nothing, so it counts against either claim.
    unknown = np.isnan(gains)
    low = np.quantile(np.where(unknown, -np.inf, gains), tail, axis=1, method="lower").min()
    high = np.quantile(np.where(unknown, np.inf, gains), 1 - tail, axis=1, method="higher").max()
    return Gain(gain, (min(float(low), gain), max(float(high), gain)))


def _picked_elsewhere(candidates: Sequence[HalfScores]) -> Floats:
    """On each half, the score of the candidate that does best on the other half."""
    scores = np.array([each.halves for each in candidates])
    picks = np.nan_to_num(scores[:, ::-1], nan=-np.inf).argmax(axis=0)
    return np.take_along_axis(scores, picks[None], axis=0).ravel()
