"""Every figure and curve of a model's scores, each with its interval."""

from dataclasses import dataclass, replace

import numpy as np

from classifuse.arrays import Floats
from classifuse.metrics.areas import AUC, AVERAGE_PRECISION, influences
from classifuse.metrics.calibration import Forecasts
from classifuse.metrics.curves import crossing, trace
from classifuse.metrics.named import METRICS, NO_ROWS, ONE_SIDED
from classifuse.metrics.predictions import in_top_k
from classifuse.metrics.ranking import Ranking
from classifuse.metrics.undefined import Undefined, or_undefined
from classifuse.stats.bootstrap import area_bootstrap, mean_bootstrap, needs_positive
from classifuse.stats.delong import auc_interval
from classifuse.stats.design import Design
from classifuse.stats.figures import NO_POSITIVE, Figures
from classifuse.stats.intervals import Interval, normal_quantile, wilson

_CURVE_POINTS = 400
_MOST_CURVES = 30
_AREAS = ("auc", "average_precision")
_LOSSES = ("log_loss", "brier")


@dataclass(frozen=True, eq=False)
class Curves:
    """One class against the rest, at some hundreds of thresholds from the highest down.

    ROC is `tpr` against `fpr`, and precision-recall is `precision` against `tpr`.

    Attributes:
        tpr_low, tpr_high: The pointwise band around the ROC curve, at each `fpr`.
        prevalence: The share of rows in the class, which is the precision of guessing.
        operating_point: (fpr, tpr) of the predictions that the confusion matrix counts.
    """

    thresholds: Floats
    fpr: Floats
    tpr: Floats
    precision: Floats
    tpr_low: Floats
    tpr_high: Floats
    prevalence: float
    operating_point: tuple[float, float]


def add_score_figures(
    figures: Figures, design: Design, no_ranking: str | None, n_jobs: int | None
) -> None:
    """Add the figures that need scores, or the reasons why there are none."""
    rows = design.rows
    empty = None if rows.tally.total > 0 else NO_ROWS
    if reason := METRICS["auc"].lacks(rows) or empty or no_ranking:
        figures.values |= {name: Undefined(reason) for name in _AREAS}
    else:
        _add_areas(figures, design, n_jobs)
    if reason := METRICS["log_loss"].lacks(rows) or empty:
        figures.values |= {name: Undefined(reason) for name in _LOSSES}
        return
    for name in _LOSSES:
        metric = METRICS[name]
        assert metric.of_row is not None
        losses = metric.of_row(rows)
        mean = or_undefined(rows.mean(losses), metric.why_undefined)
        figures.add(name, mean, mean_bootstrap(metric, losses, design), "studentised bootstrap")
    _add_calibration(figures, design)
    if rows.n_classes > 2:
        k = 5 if rows.n_classes >= 10 else 2
        hits = in_top_k(rows, k)
        size = float(design.share_sizes(hits)[0])
        figures.add_share(f"top_{k}_accuracy", rows.mean(hits), size, design.confidence)


def _add_areas(figures: Figures, design: Design, n_jobs: int | None) -> None:
    rows = design.rows
    drawn = set(np.argsort(-rows.tally.actual, kind="stable")[:_MOST_CURVES].tolist())
    inside, outside = design.side_sizes

    def draw(index: int, ranking: Ranking) -> None:
        sizes = inside[index], outside[index]
        if index in drawn or index == rows.positive:
            figures.curves[index] = _curves(ranking, figures.per_class[index], sizes, design)
        if index == rows.positive or (rows.n_classes == 2 and rows.positive is None and index == 1):
            # Its variance is a blend of FPR's and FNR's, so at most that of the smaller side.
            figures.add_share("equal_error_rate", crossing(ranking), min(sizes), design.confidence)

    auc, precision = influences([AUC, AVERAGE_PRECISION], rows, draw, n_jobs)
    figures.add(
        "auc", or_undefined(auc.estimate, ONE_SIDED), auc_interval(auc, design), "logit DeLong"
    )
    metric = METRICS["average_precision"]
    if needs_positive(metric, rows):
        figures.add(metric.name, Undefined(NO_POSITIVE))
    else:
        value = or_undefined(precision.estimate, ONE_SIDED)
        figures.add(
            metric.name, value, area_bootstrap(metric, precision, design), "logit bootstrap"
        )
    for index in range(rows.n_classes) if rows.positive is None else [rows.positive]:
        for name, influence in zip(_AREAS, (auc, precision), strict=True):
            figures.per_class[index][name] = influence.by_class.get(index, Undefined(ONE_SIDED))


def _curves(
    ranking: Ranking, rates: dict[str, float], sizes: tuple[float, float], design: Design
) -> Curves:
    (fpr, tpr, thresholds), (precision, _, _) = trace(ranking, _CURVE_POINTS)
    tpr_low, tpr_high = wilson(tpr, sizes[0], design.confidence)
    fpr_low, fpr_high = wilson(fpr, sizes[1], design.confidence)
    # Each threshold's two intervals form a box; the band joins the boxes' far corners.
    below = np.interp(fpr, fpr_high, tpr_low, left=0)
    above = np.interp(fpr, fpr_low, tpr_high, right=1)
    positives, negatives = ranking.positives.total, ranking.negatives.total
    return Curves(
        thresholds,
        fpr,
        tpr,
        precision,
        np.minimum(below, tpr_low),
        np.maximum(above, tpr_high),
        prevalence=float(positives / (positives + negatives)),
        operating_point=(rates["fpr"], rates["tpr"]),
    )


def _add_calibration(figures: Figures, design: Design) -> None:
    forecasts = Forecasts.of(design.rows)
    found = forecasts.calibration()
    sizes = design.share_sizes(forecasts.happened, forecasts.bins)
    filled = sizes > 0
    low, high = wilson(found.observed, sizes[filled], design.confidence)
    figures.calibration = replace(found, low=low, high=high)

    # The error is a sum of absolute gaps, so it is off by no more than the sum of their noise.
    z = normal_quantile(design.confidence)
    if_calibrated = np.sqrt(np.abs(found.predicted * (1 - found.predicted)) / sizes[filled])
    noise = np.maximum(if_calibrated, (high - low) / (2 * z)) * found.weight / found.weight.sum()
    radius = z * noise.sum()
    if design.groups is None:  # Bins are then independent: take the mean and spread of that sum.
        spread = np.sqrt((1 - 2 / np.pi) * noise @ noise)
        radius = min(radius, np.sqrt(2 / np.pi) * noise.sum() + z * spread)
    ends = np.clip([found.error - radius, found.error + radius], 0, 1).tolist()
    figures.add("calibration_error", found.error, Interval(*ends), "bound on the bins' noise")
