"""The table of metrics that can be asked for by name."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from classifuse.arrays import Array, Floats
from classifuse.errors import ClassifuseError
from classifuse.metrics import counts, predictions
from classifuse.metrics.areas import AUC, AVERAGE_PRECISION, Area, map_rankings
from classifuse.metrics.counts import Tally
from classifuse.metrics.predictions import Predictions
from classifuse.metrics.scores import LOG_LOSS_FLOOR
from classifuse.metrics.undefined import Undefined, or_undefined

NO_SCORES = "It needs scores, and the predictions are labels."
NO_SCALE = "The score's scale is not known; give a threshold, or state its kind."
NO_ROWS = "No row has a prediction."
ONE_SIDED = "It needs rows both in the class and outside it."


@dataclass(frozen=True)
class Metric:
    """A metric comes from counts, or is the mean of a value for each row, or is an area.

    Attributes:
        why_undefined: The one way in which it can be undefined, given what it needs.
        of_class: The metric is this rate of the positive class, where there is one.
    """

    name: str
    title: str
    higher_is_better: bool
    bounds: tuple[float, float] = (0.0, 1.0)
    why_undefined: str = NO_ROWS
    of_counts: Callable[[Tally], Floats] | None = None
    of_class: str | None = None
    of_row: Callable[[Predictions], Array] | None = None
    area: Area | None = None

    @property
    def needs_scores(self) -> bool:
        return self.of_counts is None

    @property
    def one_sided(self) -> bool:
        """Whether, with two classes, it matters which one is positive."""
        return self.of_class is not None or self.area is AVERAGE_PRECISION

    def count(self, tally: Tally, positive: int | None) -> Floats:
        """The value of a metric that needs no scores."""
        assert self.of_counts is not None
        if self.of_class is None or positive is None:
            return self.of_counts(tally)
        return counts.rate(self.of_class, tally)[..., positive]

    def lacks(self, rows: Predictions) -> str | None:
        """Why these predictions cannot give this metric at all, if they cannot."""
        if self.name == "cost" and rows.costs is None:
            return "It needs a cost matrix."
        if not self.needs_scores or rows.probabilities is not None:
            return None
        if rows.scores is None:
            return NO_SCORES
        return None if self.area else "It needs a score that is a probability or a logit."


_TABLE = (
    Metric("accuracy", "accuracy", True, of_counts=counts.accuracy, of_row=predictions.right),
    Metric("error", "error", False, of_counts=counts.error, of_row=predictions.wrong),
    Metric("balanced_accuracy", "balanced accuracy", True, of_counts=partial(counts.macro, "tpr")),
    Metric(
        "f1",
        "F1",
        True,
        why_undefined="The positive class is neither true nor predicted on any row.",
        of_counts=partial(counts.macro, "f1"),
        of_class="f1",
    ),
    Metric("macro_f1", "macro F1", True, of_counts=partial(counts.macro, "f1")),
    Metric(
        "mcc",
        "MCC",
        True,
        bounds=(-1.0, 1.0),
        why_undefined="The truth or the prediction is the same class on every row.",
        of_counts=counts.mcc,
    ),
    Metric(
        "kappa",
        "kappa",
        True,
        bounds=(-1.0, 1.0),
        why_undefined="Truth and prediction are one and the same class on every row.",
        of_counts=counts.kappa,
    ),
    Metric(
        "cost",
        "expected cost",
        False,
        bounds=(-np.inf, np.inf),
        of_counts=counts.cost,
        of_row=predictions.row_cost,
    ),
    Metric("auc", "AUC", True, why_undefined=ONE_SIDED, area=AUC),
    Metric(
        "average_precision",
        "average precision",
        True,
        why_undefined=ONE_SIDED,
        area=AVERAGE_PRECISION,
    ),
    Metric(
        "log_loss",
        "log loss",
        False,
        bounds=(0.0, -float(np.log(LOG_LOSS_FLOOR))),
        of_row=predictions.row_log_loss,
    ),
    Metric("brier", "Brier score", False, bounds=(0.0, 2.0), of_row=predictions.row_brier),
)
METRICS = {metric.name: metric for metric in _TABLE}
# A class's rates can have intervals and tests, but choose no model: a constant answer wins each.
_RATES = {
    name: Metric(
        name,
        name if name == "precision" else name.upper(),
        name not in ("fpr", "fnr"),
        why_undefined="No row counts toward this rate.",
        of_counts=partial(counts.macro, name),
        of_class=name,
    )
    for name in counts.PROPORTIONS
}
_OTHER_NAMES = {
    "recall": "tpr",
    "sensitivity": "tpr",
    "specificity": "tnr",
    "roc_auc": "auc",
    "logloss": "log_loss",
    "brier_score": "brier",
    "f1_macro": "macro_f1",
}


def get_metric(name: str, *, rates: bool = False) -> Metric:
    """The metric behind a name, in any letter case and with hyphens or underscores."""
    key = str(name).strip().lower().replace("-", "_").replace(" ", "_")
    key = _OTHER_NAMES.get(key, key)
    known = METRICS | _RATES if rates else METRICS
    if key not in known:
        raise ClassifuseError(f"There is no metric {name!r}. Choose from: {', '.join(known)}.")
    return known[key]


def title_of(name: str) -> str:
    """How to print the name of a figure."""
    known = METRICS | _RATES
    return known[name].title if name in known else name.replace("top_", "top-").replace("_", " ")


def score(name: str, rows: Predictions) -> float:
    """A named metric on all the rows."""
    metric = get_metric(name)
    if reason := metric.lacks(rows):
        return Undefined(reason)
    if area := metric.area:
        areas = list(map_rankings(lambda _, ranking: float(area.value(ranking)), rows))
        value = sum(areas) / len(areas) if areas else np.nan
    elif metric.of_row:
        value = rows.mean(metric.of_row(rows))
    else:
        value = float(metric.count(rows.tally, rows.positive))
    return or_undefined(value, metric.why_undefined)
