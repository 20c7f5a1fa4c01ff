"""The result of evaluating one model: every figure and curve, in a size that rows do not change."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

from classifuse.arrays import Array
from classifuse.metrics.calibration import Calibration
from classifuse.stats.intervals import Interval
from classifuse.stats.score_figures import Curves
from classifuse.workflows.result import Result


@dataclass(frozen=True)
class Mistake:
    """A wrong prediction, with the probability given to it. `row` counts from 0."""

    row: int
    id: str | None
    truth: str
    predicted: str
    confidence: float


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Evaluation(Result):
    """How good one model's predictions are. Each of `metrics` is also an attribute.

    An undefined figure is NaN here and None in `to_dict`.

    Attributes:
        n: All rows, with or without a prediction.
        n_undecided: Rows with no predicted class. Counts and rates describe the other rows.
        n_unscored: Rows with no scores, where others have them. Score figures describe the others.
        classes: The class names, in the order of `confusion`.
        positive: The class that `f1`, `auc` and `average_precision` describe. With None and more
            than two classes, they are means over classes.
        kind: How the predictions were read: labels, probabilities, supports or logits.
        confusion: Rows are true classes and columns predicted ones.
        metrics: The headline figures by name; `metrics.title_of` gives the name to print.
        intervals: The interval of each headline figure that has one.
        interval_methods: How each of those intervals was made.
        undefined: Why a figure is undefined, under its name or `per_class.<class>.<name>`.
        per_class: Class -> support, tp, fn, fp, tn, tpr, tnr, fpr, fnr, precision, npv, f1,
            and with scores auc and average_precision.
        class_intervals: Class -> the intervals of tpr, tnr, fpr, fnr, precision and npv.
        averages: macro, micro and weighted -> each rate's average over classes.
        absent: Classes that are neither true nor predicted on any row. No average counts them.
        curves: For the positive class; without one, for the most frequent classes.
        calibration: Of the positive class's probability; without one, of the top probability.
        mistakes: The most confident wrong predictions.
        notes: How the input was read, in sentences for the user.
    """

    n: int
    n_undecided: int
    n_unscored: int = 0
    classes: tuple[str, ...]
    positive: str | None
    kind: str
    confusion: Array
    metrics: Mapping[str, float]
    intervals: Mapping[str, Interval]
    interval_methods: Mapping[str, str]
    undefined: Mapping[str, str]
    per_class: Mapping[str, Mapping[str, float]]
    class_intervals: Mapping[str, Mapping[str, Interval]]
    averages: Mapping[str, Mapping[str, float]]
    absent: tuple[str, ...]
    curves: Mapping[str, Curves] = field(default_factory=dict)
    calibration: Calibration | None = None
    mistakes: tuple[Mistake, ...] = ()
    confidence: float
    n_resamples: int
    random_state: int | None
    notes: tuple[str, ...] = ()

    def __getattr__(self, name: str) -> float:
        metrics: Mapping[str, float] = self.__dict__.get("metrics", {})
        if name not in metrics:
            raise AttributeError(f"{type(self).__name__} has no attribute {name!r}")
        return metrics[name]

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self.metrics]

    @property
    def display_order(self) -> list[int]:
        """The positions of the classes as they are shown: the positive one first."""
        return sorted(range(len(self.classes)), key=lambda i: self.classes[i] != self.positive)

    def _figures(self) -> dict[str, Any]:
        return {
            "n": self.n,
            "n_undecided": self.n_undecided,
            "n_unscored": self.n_unscored,
            "classes": self.classes,
            "positive": self.positive,
            "kind": self.kind,
            **self.metrics,
            "intervals": {name: self.intervals.get(name) for name in self.metrics},
            "interval_methods": self.interval_methods,
            "confidence": self.confidence,
            "undefined": self.undefined,
            "confusion": self.confusion,
            "per_class": {
                name: {**figures, "intervals": self.class_intervals[name]}
                for name, figures in self.per_class.items()
            },
            "averages": self.averages,
            "absent": self.absent,
            "calibration": self.calibration and asdict(self.calibration),
            "mistakes": [asdict(mistake) for mistake in self.mistakes],
            "n_resamples": self.n_resamples,
            "random_state": self.random_state,
            "notes": self.notes,
        }

    def _rows(self) -> Mapping[str, Mapping[str, Any]]:
        unknown = (float("nan"), float("nan"))
        return {
            name: dict(
                zip(
                    ("value", "low", "high"),
                    (float(value), *self.intervals.get(name, unknown)),
                    strict=True,
                )
            )
            for name, value in self.metrics.items()
        }
