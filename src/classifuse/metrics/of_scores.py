"""Metrics of one score a row, or of a score for each class."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from classifuse.arrays import Array, Floats
from classifuse.distinct import Slots, find_slots
from classifuse.errors import ClassifuseError, listing
from classifuse.metrics.areas import map_rankings, rankable_classes
from classifuse.metrics.calibration import N_BINS, Calibration, Forecasts
from classifuse.metrics.inputs import check_count, check_weights
from classifuse.metrics.named import METRICS, ONE_SIDED
from classifuse.metrics.predictions import Predictions, in_top_k, row_brier, row_log_loss
from classifuse.metrics.ranking import Ranking
from classifuse.metrics.reading import read
from classifuse.metrics.scores import (
    Scores,
    check_kind,
    check_scores,
    score_blocks,
    to_probabilities,
    unscored_rows,
)
from classifuse.metrics.undefined import Undefined, or_undefined, ratio
from classifuse.parallel import map_threads

_NO_PROBABILITY = (
    'The score is no probability, and its scale is not known. For a logit, pass kind="logits"; '
    "for a log probability, pass its numpy.exp."
)


def roc_auc(
    y_true: ArrayLike,
    scores: Any,
    positive: Any = None,
    *,
    classes: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    multi_class: str = "ovr",
    average: str = "macro",
) -> float:
    """The area under the ROC curve: the positive class's, or else the mean over the classes.

    Args:
        multi_class: "ovr" sets each class against the rest; "ovo" against each other class in
            turn (Hand and Till, 2001).
        average: "macro" counts classes alike; "weighted" counts them by their rows.

    >>> roc_auc(["ill", "ill", "well", "well"], [0.9, 0.4, 0.6, 0.1], positive="ill")
    0.75
    """
    if multi_class not in ("ovr", "ovo") or (multi_class, average) == ("ovo", "weighted"):
        raise ClassifuseError('multi_class must be "ovr", or "ovo" with the macro average.')
    return _area("auc", y_true, scores, positive, classes, sample_weight, average, multi_class)


def average_precision(
    y_true: ArrayLike,
    scores: Any,
    positive: Any = None,
    *,
    classes: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    average: str = "macro",
) -> float:
    """The area under the precision-recall steps, with the options of `roc_auc`."""
    return _area("average_precision", y_true, scores, positive, classes, sample_weight, average)


def log_loss(y_true: ArrayLike, scores: Any, positive: Any = None, **options: Any) -> float:
    """The mean of −ln P(true class), with that probability raised to at least 1e-15.

    Options here and below are `classes`, `kind` and `sample_weight`, as in `evaluate`.
    """
    return _mean_of_rows(row_log_loss, y_true, scores, positive, **options)


def brier_score(y_true: ArrayLike, scores: Any, positive: Any = None, **options: Any) -> float:
    """The mean of (p − y)² for two classes; for more, of its sum over the classes."""
    return _mean_of_rows(row_brier, y_true, scores, positive, **options)


def top_k_accuracy(y_true: ArrayLike, scores: Any, k: int = 2, **options: Any) -> float:
    """The share of rows whose class is among the k with the highest scores."""
    check_count(k, "k")
    return _mean_of_rows(partial(in_top_k, k=k), y_true, scores, **options)


def calibration_curve(
    y_true: ArrayLike, scores: Any, positive: Any = None, *, n_bins: int = N_BINS, **options: Any
) -> Calibration:
    """Probability against frequency: of the positive class, or else of the likeliest class."""
    reading = read(y_true, scores, positive=positive, expect_scores=True, **options)
    if reading.rows.probabilities is None:
        raise ClassifuseError(_NO_PROBABILITY)
    return Forecasts.of(reading.complete(scores=True), n_bins).calibration()


def calibration_error(
    y_true: ArrayLike, scores: Any, positive: Any = None, **options: Any
) -> float:
    """The mean gap between probability and frequency on the `calibration_curve`."""
    return calibration_curve(y_true, scores, positive, **options).error


def rank_positive(
    y_true: ArrayLike,
    scores: Any,
    positive: Any = None,
    *,
    classes: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    by_probability: bool = False,
) -> tuple[Scores, Ranking]:
    """Sort the positive class against the rest. By default, logits rank by their log odds."""
    truth = find_slots(y_true, "y_true")
    checked = check_scores(truth, scores, classes, positive)
    if by_probability and checked.values.ndim == 2 and unscored_rows(checked.values) is None:
        table = to_probabilities(checked.values, check_kind(checked.values, None))
        checked = checked._replace(values=table)
    return checked, _rank(truth, checked, sample_weight)


def _rank(truth: Slots, checked: Scores, sample_weight: ArrayLike | None) -> Ranking:
    if checked.positive is None:
        raise ClassifuseError(
            f"Which of {listing(checked.classes)} is positive? Name it in `positive`."
        )
    values = _ranking_scores(checked)
    own = (checked.codes == checked.positive).nonzero()[0]
    is_positive = truth.index == int(own[0]) if len(own) == 1 else np.isin(truth.index, own)
    column = values if values.ndim == 1 else values[:, checked.positive]
    return Ranking.sort(column, is_positive, check_weights(sample_weight, len(column)))


def _refuse_unscored(checked: Scores) -> None:
    unscored = unscored_rows(checked.values)
    if unscored is not None:
        raise ClassifuseError(
            f"The scores hold NaN, first at position {unscored.argmax()}. Leave those rows out, "
            "or use evaluate, which counts them."
        )


def _ranking_scores(checked: Scores) -> Floats:
    _refuse_unscored(checked)
    # A single score ranks the same whatever its kind.
    kind = "supports" if checked.values.ndim == 1 else check_kind(checked.values, None)
    return checked.for_ranking(kind)


def _area(
    name: str,
    y_true: ArrayLike,
    scores: Any,
    positive: Any,
    classes: ArrayLike | None,
    sample_weight: ArrayLike | None,
    average: str,
    multi_class: str = "ovr",
) -> float:
    if average not in ("macro", "weighted"):
        raise ClassifuseError(f'average must be "macro" or "weighted", not {average!r}.')
    area = METRICS[name].area
    assert area is not None
    truth = find_slots(y_true, "y_true")
    checked = check_scores(truth, scores, classes, positive)
    size = len(checked.classes)
    one_class = checked.positive is not None and (size == 2 or multi_class == "ovr")
    if one_class or (size == 2 and name != "auc"):
        return or_undefined(area.value(_rank(truth, checked, sample_weight)), ONE_SIDED)
    codes = checked.codes.take(truth.index)
    weights = check_weights(sample_weight, len(codes))
    values = _ranking_scores(checked)
    rows = Predictions(codes, codes, size, None, weights, checked.positive, scores=values)
    sizes = rows.tally.actual
    if multi_class == "ovo":
        # Against the rest, with every class weighing the same, is the mean over the pairs.
        rows = replace(rows, weights=rows.weigh(np.nan_to_num(ratio(1, sizes))[codes]))
    areas = list(map_rankings(lambda _, ranking: float(area.value(ranking)), rows))
    if not areas:
        return Undefined(ONE_SIDED)
    shares = sizes[rankable_classes(rows)] if average == "weighted" else None
    return float(np.average(areas, weights=shares))


def _mean_of_rows(
    of_row: Callable[[Predictions], Array],
    y_true: ArrayLike,
    scores: Any,
    positive: Any = None,
    *,
    classes: ArrayLike | None = None,
    kind: str | None = None,
    sample_weight: ArrayLike | None = None,
) -> float:
    """Block by block, so that the probabilities of all the rows are never held at once."""
    truth = find_slots(y_true, "y_true")
    checked = check_scores(truth, scores, classes, positive)
    checked.require_every_class()
    _refuse_unscored(checked)
    found = check_kind(checked.values, kind)
    weights = check_weights(sample_weight, len(truth.index))

    def total(block: slice) -> float:
        part = checked._replace(values=checked.values[block])
        probabilities = part.probabilities(found)
        if probabilities is None:
            raise ClassifuseError(_NO_PROBABILITY)
        codes = checked.codes.take(truth.index[block])
        own = None if weights is None else weights[block]
        rows = Predictions(codes, codes, len(part.classes), probabilities, own, scores=part.values)
        return float(rows.weigh(of_row(rows)).sum())

    totals = map_threads(total, score_blocks(checked.values))
    return sum(totals) / (len(truth.index) if weights is None else float(weights.sum()))
