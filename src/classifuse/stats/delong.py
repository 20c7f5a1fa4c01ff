"""The variance of AUC, after DeLong et al. (1988) and, for groups, Obuchowski (1997)."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from classifuse.arrays import Floats
from classifuse.metrics.areas import AUC, Area, Influence, influences
from classifuse.metrics.predictions import Predictions
from classifuse.metrics.prepared import Units
from classifuse.metrics.reading import read
from classifuse.stats.design import Design
from classifuse.stats.intervals import NO_INTERVAL, Interval, freedom_of, logit_interval
from classifuse.stats.resamples import code_groups


def delong_interval(
    y_true: ArrayLike,
    scores: Any,
    positive: Any = None,
    *,
    groups: ArrayLike | None = None,
    confidence: float = 0.95,
    **options: Any,
) -> Interval:
    """The interval of AUC, on the logit scale. The options are those of `evaluate`."""
    reading = read(y_true, scores, positive=positive, expect_scores=True, **options)
    rows = reading.complete(scores=True)
    design = Design(rows, code_groups(groups, len(rows)), confidence, 0, np.random.SeedSequence(0))
    return auc_interval(influences([AUC], rows)[0], design)


def auc_interval(influence: Influence, design: Design) -> Interval:
    moves = independent_moves(influence.rows, design.rows, design.groups)
    return area_interval(AUC, influence, float(np.linalg.norm(moves)), freedom_of(moves), design)


def area_interval(
    area: Area, influence: Influence, error: float, freedom: float, design: Design
) -> Interval:
    """The interval of an area with this standard error."""
    if not influence.by_class or design.units.count < 2:
        return NO_INTERVAL
    sides = np.minimum(*design.side_sizes)[list(influence.by_class)]
    # A mean over classes is worth their rows together, but both AUCs of two classes are the same.
    size = max(1, len(sides) - 1) * len(sides) / (1 / sides).sum()
    estimate = influence.estimate
    low, high = logit_interval(estimate, error, freedom, float(size), design.confidence)
    if area is not AUC:
        return Interval(low, high)
    # A few rows that all rank well hide the rare one that does not. Allow for one ranked by chance.
    unseen = (estimate - 0.5) / (size + 1)
    low = estimate - np.hypot(estimate - low, max(unseen, 0))
    high = estimate + np.hypot(high - estimate, min(unseen, 0))
    return Interval(max(0.0, float(low)), min(1.0, float(high)))


def independent_moves(moves: Floats, rows: Predictions, groups: Units | None) -> Floats:
    """Rows' influences as independent terms whose squares sum to the unbiased variance."""
    if groups is not None:
        return groups.sums(moves) * float(np.sqrt(groups.count / max(1, groups.count - 1)))
    sides = rows.truth if rows.positive is None else (rows.truth == rows.positive).view(np.uint8)
    sizes = np.bincount(sides, None if rows.weights is None else rows.weights > 0)
    return np.asarray(moves * np.sqrt(sizes / np.maximum(1, sizes - 1)).take(sides))
