"""Bootstrap intervals. Each kind of metric gets the form that keeps its coverage on few rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from classifuse.arrays import Floats
from classifuse.errors import ClassifuseError, listing
from classifuse.metrics.areas import Influence, influences
from classifuse.metrics.counts import Tally
from classifuse.metrics.named import NO_SCALE, Metric, get_metric
from classifuse.metrics.predictions import Predictions
from classifuse.metrics.prepared import PreparedMean, prepare_area
from classifuse.metrics.reading import read
from classifuse.metrics.undefined import ratio
from classifuse.stats.delong import area_interval, independent_moves
from classifuse.stats.design import Design
from classifuse.stats.intervals import (
    NO_INTERVAL,
    Interval,
    freedom_of,
    kish_size,
    normal_quantile,
    t_quantile,
    wilson,
)
from classifuse.stats.resamples import code_groups, seed_of


def bootstrap_interval(
    metric: str,
    y_true: ArrayLike,
    predicted: Any,
    positive: Any = None,
    n_resamples: int = 1000,
    random_state: int | None = 0,
    *,
    groups: ArrayLike | None = None,
    confidence: float = 0.95,
    **options: Any,
) -> Interval:
    """The interval of a named metric, resampling groups if there are any, or else rows.

    `predicted` and the options (`classes`, `kind`, `sample_weight`, `costs`, ...) are those of
    `evaluate`. Both ends are NaN where the metric is undefined.
    """
    named = get_metric(metric, rates=True)
    rows = read_for(named, y_true, predicted, positive, **options)
    seed = seed_of(random_state)
    design = Design(rows, code_groups(groups, len(rows)), confidence, n_resamples, seed)
    if named.area:
        return area_bootstrap(named, influences([named.area], rows)[0], design)
    if named.needs_scores:
        assert named.of_row is not None
        return mean_bootstrap(named, named.of_row(rows), design)
    return count_bootstrap([named], design)[0]


def read_for(
    metric: Metric, y_true: ArrayLike, predicted: Any, positive: Any, **options: Any
) -> Predictions:
    """Read predictions, and refuse those that cannot give the metric."""
    reading = read(
        y_true, predicted, positive=positive, expect_scores=metric.needs_scores, **options
    )
    reason = metric.lacks(reading.rows)
    if not (metric.needs_scores or reading.has_decisions):
        reason = NO_SCALE
    if needs_positive(metric, reading.rows):
        reason = f"Which of {listing(reading.classes)} is positive? Name it in `positive`."
    if reason:
        raise ClassifuseError(f"There is no {metric.title} here. {reason}")
    return reading.complete(scores=metric.needs_scores)


def needs_positive(metric: Metric, rows: Predictions) -> bool:
    """With two classes, some names mean the positive class's figure, never a mean of both."""
    return metric.one_sided and rows.n_classes == 2 and rows.positive is None


def count_bootstrap(metrics: Sequence[Metric], design: Design) -> list[Interval]:
    """Percentile intervals of metrics of counts, from shared resamples with a weak prior.

    A plain resample can hold no mistake that the data lack, so with a rare class it promises too
    much. Each resample therefore gains two rows' worth of weight, half right and half wrong.
    """
    rows, table = design.rows, design.table
    if len(table) < 2 or rows.n_classes < 2:
        return [NO_INTERVAL] * len(metrics)
    rng = design.rng(1)

    def both_ways(weights: Floats) -> Floats:
        tallies = Tally.of_table(weights @ table)
        plain = [metric.count(tallies, rows.positive) for metric in metrics]
        _add_prior(tallies, rows, design.row_weight, rng)
        smoothed = [metric.count(tallies, rows.positive) for metric in metrics]
        return np.array([plain, smoothed]).T

    values = design.resamples.apply(both_ways)
    stretch = _few_units(Tally.of_table(table).total, design.confidence)
    intervals = []
    for at, metric in enumerate(metrics):
        estimate = float(metric.count(rows.tally, rows.positive))
        plain, smoothed = (column[~np.isnan(column)] for column in values[:, at].T)
        if np.isnan(estimate) or not len(plain):
            intervals.append(NO_INTERVAL)
            continue
        # Resampling repeats the estimate's own bias, which is large with many small classes.
        bias = plain.mean() - estimate
        low, high = _tails(smoothed, design.confidence) - bias - estimate
        ends = estimate + low * stretch - max(bias, 0), estimate + high * stretch - min(bias, 0)
        bounds = metric.bounds
        if metric.name == "cost" and rows.costs is not None:
            bounds = rows.costs.min(), rows.costs.max()
        intervals.append(_around(estimate, *ends, bounds))
    return intervals


def mean_bootstrap(metric: Metric, losses: Floats, design: Design) -> Interval:
    """The studentised bootstrap, which follows a loss's long tail; never narrower than t's."""
    prepared = PreparedMean(losses, design.rows, design.units)
    estimate, sizes = prepared.estimate, prepared.sizes / prepared.sizes.sum()
    if np.count_nonzero(sizes) < 2:
        return NO_INTERVAL
    moves = prepared.sums / prepared.sizes.sum() - estimate * sizes
    error = np.sqrt(moves @ moves)
    if error < 1e-12:
        if estimate > 1e-12:  # The same loss on every row, as from a coin.
            return Interval(estimate, estimate)
        # Certain and right so far: the next row may be certain and wrong.
        unseen = wilson(0, design.accuracy_size, design.confidence)[1]
        return _around(estimate, 0, float(unseen) * metric.bounds[1], metric.bounds)
    table = np.column_stack([moves, sizes, moves**2, moves * sizes, sizes**2])
    moved, size, squares, cross, size_squares = design.resamples.apply(
        lambda weights: weights @ table
    ).T
    shift = ratio(moved, size)
    errors = ratio(
        np.sqrt(np.maximum(squares - 2 * shift * cross + shift**2 * size_squares, 0)), size
    )
    # A resample that misses the one large loss has next to no spread, and its t is boundless.
    low, high = _tails(shift / np.maximum(errors, error / 4), design.confidence)
    least = normal_quantile(design.confidence) * _few_units(sizes, design.confidence)
    ends = estimate - max(high, least) * error, estimate - min(low, -least) * error
    return _around(estimate, *ends, metric.bounds)


def area_bootstrap(metric: Metric, influence: Influence, design: Design) -> Interval:
    """The bootstrap's standard error, on the logit scale."""
    assert metric.area is not None
    if np.isnan(influence.estimate):
        return NO_INTERVAL
    prepared = prepare_area(metric.area, design.rows, design.units, influence)
    values = design.resamples.apply(prepared)
    values = values[~np.isnan(values)]
    error = float(values.std(ddof=1)) if len(values) > 1 else 0.0
    freedom = freedom_of(independent_moves(influence.rows, design.rows, design.groups))
    return area_interval(metric.area, influence, error, freedom, design)


def _add_prior(tallies: Tally, rows: Predictions, weight: float, rng: np.random.Generator) -> None:
    """Add four rows of mean weight ½. With two classes, that is Jeffreys' prior on each cell."""
    true_classes = np.flatnonzero(rows.tally.actual > 0)
    classes = np.flatnonzero(rows.tally.actual + rows.tally.predicted > 0)
    classes = classes if len(classes) > 1 else np.arange(rows.n_classes)
    resamples = np.arange(len(tallies.tp))
    first = rng.integers(len(true_classes), size=len(resamples))
    for step in (0, 1):
        truth = true_classes[(first + step) % len(true_classes)]
        onward = rng.integers(1, len(classes), size=len(resamples))
        other = classes[(classes.searchsorted(truth) + onward) % len(classes)]
        right, wrong = weight * rng.gamma(0.5, size=(2, len(resamples)))
        tallies.tp[resamples, truth] += right
        tallies.fn[resamples, truth] += wrong
        tallies.fp[resamples, other] += wrong
        if rows.costs is not None:
            tallies.cost[:, 0] += (
                right * rows.costs[truth, truth] + wrong * rows.costs[truth, other]
            )


def _few_units(sizes: Floats, confidence: float) -> float:
    """How much too narrow the bootstrap is with few units (Hesterberg, 2015)."""
    count = max(2.0, float(kish_size(sizes.sum(), sizes @ sizes)))
    widening = t_quantile(confidence, count - 1) / normal_quantile(confidence)
    return float(widening * np.sqrt(count / (count - 1)))


def _tails(values: Floats, confidence: float) -> Floats:
    rising = np.sort(values[~np.isnan(values)])
    places = (len(rising) + 1) * np.array([1 - confidence, 1 + confidence]) / 2
    return np.asarray(np.interp(places, np.arange(1, len(rising) + 1), rising))


def _around(estimate: float, low: float, high: float, bounds: tuple[float, float]) -> Interval:
    return Interval(
        float(min(max(low, bounds[0]), estimate)), float(max(min(high, bounds[1]), estimate))
    )
