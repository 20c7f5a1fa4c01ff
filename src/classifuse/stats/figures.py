"""Every figure of a model's decisions, each with its interval."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from classifuse.metrics.calibration import Calibration
from classifuse.metrics.counts import PROPORTIONS, rate
from classifuse.metrics.named import METRICS
from classifuse.metrics.of_labels import describe_classes
from classifuse.metrics.undefined import Undefined, or_undefined
from classifuse.stats.bootstrap import count_bootstrap, needs_positive
from classifuse.stats.design import Design
from classifuse.stats.intervals import NO_INTERVAL, Interval, wilson

if TYPE_CHECKING:
    from classifuse.stats.score_figures import Curves

NO_POSITIVE = "It needs a positive class; name one."
_CLASS_HEADLINES = ("tpr", "tnr", "precision")


@dataclass
class Figures:
    """What an evaluation gathers, with classes still as indices."""

    per_class: list[dict[str, float]]
    class_intervals: list[dict[str, Interval]]
    values: dict[str, float] = field(default_factory=dict)
    intervals: dict[str, Interval] = field(default_factory=dict)
    methods: dict[str, str] = field(default_factory=dict)
    curves: dict[int, "Curves"] = field(default_factory=dict)
    calibration: Calibration | None = None

    def add(
        self, name: str, value: float, interval: Interval = NO_INTERVAL, method: str = ""
    ) -> None:
        self.values[name] = value
        if not np.isnan([value, *interval]).any():
            self.intervals[name], self.methods[name] = interval, method

    def add_share(self, name: str, value: float, size: float, confidence: float) -> None:
        self.add(name, value, Interval(*map(float, wilson(value, size, confidence))), "Wilson")

    def in_order(self) -> dict[str, float]:
        """The headline figures in the order in which they are shown."""
        first = ("accuracy", "error", *_CLASS_HEADLINES, *METRICS)
        return {name: self.values[name] for name in (*first, *self.values) if name in self.values}


def count_figures(design: Design, why_no_rows: str) -> Figures:
    """The figures that come from the confusion matrix."""
    rows, confidence = design.rows, design.confidence
    tally = rows.tally
    figures = Figures(describe_classes(tally), [{} for _ in range(rows.n_classes)])
    metrics = [m for m in METRICS.values() if not m.needs_scores and not m.lacks(rows)]
    if rows.positive is None and rows.n_classes != 2:
        metrics.remove(METRICS["f1"])  # It would repeat macro F1.
    if not tally.total > 0:
        figures.values = {metric.name: Undefined(why_no_rows) for metric in metrics}
        for own in figures.per_class:
            own.update({name: Undefined(why_no_rows) for name in own if np.isnan(own[name])})
        return figures

    for name in PROPORTIONS:
        lows, highs = wilson(rate(name, tally), design.rate_sizes(name), confidence)
        for found, low, high in zip(
            figures.class_intervals, lows.tolist(), highs.tolist(), strict=True
        ):
            if not np.isnan(low):
                found[name] = Interval(low, high)
    if rows.positive is not None:
        for name in _CLASS_HEADLINES:
            interval = figures.class_intervals[rows.positive].get(name, NO_INTERVAL)
            figures.add(name, figures.per_class[rows.positive][name], interval, "Wilson")

    shares, others = metrics[:2], metrics[2:]
    for metric in shares:
        value = float(metric.count(tally, None))
        figures.add_share(metric.name, value, design.accuracy_size, confidence)
    for metric, interval in zip(others, count_bootstrap(others, design), strict=True):
        value = or_undefined(metric.count(tally, rows.positive), metric.why_undefined)
        value = Undefined(NO_POSITIVE) if needs_positive(metric, rows) else value
        figures.add(metric.name, value, interval, "smoothed bootstrap")
    return figures
