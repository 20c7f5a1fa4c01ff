"""Curves of one class against the rest, and the thresholds that they suggest."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from classifuse.arrays import Floats
from classifuse.errors import ClassifuseError
from classifuse.metrics.inputs import check_costs
from classifuse.metrics.named import ONE_SIDED
from classifuse.metrics.of_scores import rank_positive
from classifuse.metrics.ranking import Ranking
from classifuse.metrics.undefined import Undefined, ratio


class RocCurve(NamedTuple):
    """Scores at or above a threshold are called positive. The first threshold is infinite."""

    fpr: Floats
    tpr: Floats
    thresholds: Floats


class PrecisionRecallCurve(NamedTuple):
    """At the same thresholds as the ROC curve. Where nothing is called, precision is drawn at 1."""

    precision: Floats
    recall: Floats
    thresholds: Floats


class OperatingPoint(NamedTuple):
    """Calling scores at or above `threshold` positive gives these rates, on the rows given."""

    threshold: float
    sensitivity: float
    specificity: float


def trace(ranking: Ranking, most: int | None = None) -> tuple[RocCurve, PrecisionRecallCurve]:
    """Both curves, at every threshold or at about `most` of them."""
    thresholds = ranking.thresholds(most)
    tp, fp = ranking.counts_at(thresholds)
    tp[0] = fp[0] = 0  # Even an infinite score is not called at the start of a curve.
    tpr, fpr = ratio(tp, ranking.positives.total), ratio(fp, ranking.negatives.total)
    precision = np.concatenate([[1.0], ratio(tp[1:], tp[1:] + fp[1:])])
    return RocCurve(fpr, tpr, thresholds), PrecisionRecallCurve(precision, tpr, thresholds)


def crossing(ranking: Ranking) -> float:
    """Where FPR equals FNR, on the ROC curve with its points joined by straight lines."""
    if not ranking.defined:
        return Undefined(ONE_SIDED)
    positives, negatives = ranking.positives, ranking.negatives
    # The curve bends only just before and at each positive's score, so those points suffice.
    low, high = 0, len(positives.scores)
    while low < high:
        middle = (low + high) // 2
        tp, fp = ranking.counts_at(positives.scores[[middle]])
        past = tp[0] / positives.total + fp[0] / negatives.total >= 1
        low, high = (middle + 1, high) if past else (low, middle)
    near = sorted(set(positives.scores[max(0, low - 1) : low + 1]), reverse=True)
    corners = [(0.0, 0.0)]
    for score in near:
        for side in ("right", "left"):
            tp, fp = (
                each.weight_from(each.scores.searchsorted(score, side)) / each.total
                for each in (positives, negatives)
            )
            corners.append((float(fp), float(tp)))
    fpr, tpr = np.array([*corners, (1.0, 1.0)]).T
    return float(np.interp(1, fpr + tpr, fpr))


def roc_curve(y_true: ArrayLike, scores: Any, positive: Any = None, **options: Any) -> RocCurve:
    """The ROC curve at every distinct score. Options are `classes` and `sample_weight`."""
    return trace(rank_positive(y_true, scores, positive, **options)[1])[0]


def precision_recall_curve(
    y_true: ArrayLike, scores: Any, positive: Any = None, **options: Any
) -> PrecisionRecallCurve:
    """The precision-recall curve at every distinct score."""
    return trace(rank_positive(y_true, scores, positive, **options)[1])[1]


def equal_error_rate(y_true: ArrayLike, scores: Any, positive: Any = None, **options: Any) -> float:
    """The error rate at which false alarms and misses are equally likely."""
    return crossing(rank_positive(y_true, scores, positive, **options)[1])


def find_threshold(
    y_true: ArrayLike,
    scores: Any,
    positive: Any = None,
    *,
    sensitivity: float | None = None,
    specificity: float | None = None,
    costs: Any = None,
    **options: Any,
) -> OperatingPoint:
    """The best threshold with at least this `sensitivity` or `specificity`, or of least `costs`.

    As in `evaluate`, it applies to a single score as given, and otherwise to the positive class's
    probability. The rates are those of the rows that chose it, so check them on other rows.
    """
    if sum(goal is not None for goal in (sensitivity, specificity, costs)) != 1:
        raise ClassifuseError("Give exactly one of sensitivity, specificity and costs.")
    checked, ranking = rank_positive(y_true, scores, positive, by_probability=True, **options)
    if not ranking.defined:
        raise ClassifuseError(f"There is no threshold to find. {ONE_SIDED}")
    if checked.values.ndim == 1 and checked.owner != checked.positive:
        raise ClassifuseError("A threshold needs the score of the positive class, not the other's.")
    fpr, tpr, thresholds = trace(ranking)[0]
    matrix = check_costs(costs, checked.classes)
    if matrix is not None:
        if len(matrix) != 2:
            raise ClassifuseError("A threshold of least cost needs exactly two classes.")
        assert checked.positive is not None
        own, other = checked.positive, 1 - checked.positive
        saved = (matrix[own, other] - matrix[own, own]) * ranking.positives.total * tpr
        spent = (matrix[other, own] - matrix[other, other]) * ranking.negatives.total * fpr
        best = np.argmax(saved - spent)
    elif sensitivity is not None:
        first = np.argmax(tpr >= _least(sensitivity, "sensitivity"))
        best = np.flatnonzero(fpr == fpr[first])[-1]  # More positives at no more false alarms.
    else:
        last = np.flatnonzero(1 - fpr >= _least(specificity, "specificity"))[-1]
        best = np.argmax(tpr == tpr[last])
    return OperatingPoint(float(thresholds[best]), float(tpr[best]), float(1 - fpr[best]))


def _least(rate: float | None, name: str) -> float:
    if rate is None or not 0 <= rate <= 1:
        raise ClassifuseError(f"{name} must lie between 0 and 1, not {rate}.")
    return rate - 1e-12  # 1 − 3/10 falls just short of 0.7.
