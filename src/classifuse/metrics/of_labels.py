"""Metrics of predicted labels. All take `classes`, to declare absent ones, and `sample_weight`."""

from typing import Any

from numpy.typing import ArrayLike

from classifuse.arrays import Array
from classifuse.distinct import find_slots
from classifuse.errors import ClassifuseError, listing
from classifuse.metrics import counts
from classifuse.metrics.counts import ConfusionMatrix, Tally, count_pairs
from classifuse.metrics.inputs import (
    check_costs,
    check_rows,
    check_weights,
    code_both,
    find_positive,
    with_other_class,
)
from classifuse.metrics.named import METRICS
from classifuse.metrics.predictions import Predictions
from classifuse.metrics.undefined import or_undefined

_FEW_ROWS = 2**12
_NO_TRUTH, _ALL_TRUTH = "No row belongs to the class.", "Every row belongs to the class."
_WHY_UNDEFINED = {
    "tpr": _NO_TRUTH,
    "fnr": _NO_TRUTH,
    "tnr": _ALL_TRUTH,
    "fpr": _ALL_TRUTH,
    "precision": "The class is never predicted.",
    "npv": "The class is always predicted.",
    "f1": "The class is neither true nor predicted on any row.",
}


def confusion_matrix(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    classes: ArrayLike | None = None,
    *,
    sample_weight: ArrayLike | None = None,
) -> ConfusionMatrix:
    """Rows are true classes and columns predicted ones, in sorted order or that of `classes`.

    >>> confusion_matrix(["a", "b", "b"], ["a", "a", "b"]).tolist()
    [[1, 0], [1, 1]]
    """
    known, rows = _read(y_true, y_pred, classes, sample_weight)
    named = rows.confusion.view(ConfusionMatrix)
    named.classes = known
    return named


def class_rates(
    y_true: ArrayLike, y_pred: ArrayLike, **options: Any
) -> dict[Any, dict[str, float]]:
    """Class -> support, tp, fn, fp, tn, tpr, tnr, fpr, fnr, precision, npv and f1."""
    classes, tally = _tally(y_true, y_pred, **options)
    return dict(zip(classes.tolist(), describe_classes(tally), strict=True))


def average_rates(
    y_true: ArrayLike, y_pred: ArrayLike, **options: Any
) -> dict[str, dict[str, float]]:
    """Macro, micro and weighted -> each rate, over the classes for which it is defined."""
    return counts.average_rates(_tally(y_true, y_pred, **options)[1])


def accuracy(y_true: ArrayLike, y_pred: ArrayLike, **options: Any) -> float:
    """The share of rows that are right."""
    return _named("accuracy", y_true, y_pred, **options)


def error(y_true: ArrayLike, y_pred: ArrayLike, **options: Any) -> float:
    """The share of rows that are wrong."""
    return _named("error", y_true, y_pred, **options)


def balanced_accuracy(y_true: ArrayLike, y_pred: ArrayLike, **options: Any) -> float:
    """The mean TPR of the classes that have rows."""
    return _named("balanced_accuracy", y_true, y_pred, **options)


def macro_f1(y_true: ArrayLike, y_pred: ArrayLike, **options: Any) -> float:
    """The mean F1 of the classes that are true or predicted on some row."""
    return _named("macro_f1", y_true, y_pred, **options)


def mcc(y_true: ArrayLike, y_pred: ArrayLike, **options: Any) -> float:
    """Matthews' correlation coefficient."""
    return _named("mcc", y_true, y_pred, **options)


def kappa(y_true: ArrayLike, y_pred: ArrayLike, **options: Any) -> float:
    """Cohen's kappa."""
    return _named("kappa", y_true, y_pred, **options)


def expected_cost(y_true: ArrayLike, y_pred: ArrayLike, costs: Any, **options: Any) -> float:
    """The mean of costs[true class, predicted class]."""
    return _named("cost", y_true, y_pred, costs=costs, **options)


def f1(y_true: ArrayLike, y_pred: ArrayLike, positive: Any = None, **options: Any) -> float:
    """The F1 of the positive class. With more than two classes and none named, macro F1."""
    classes, tally = _tally(y_true, y_pred, **options)
    if len(classes) == 1 and options.get("classes") is None:
        options["classes"] = with_other_class(classes, positive)
        classes, tally = _tally(y_true, y_pred, **options)
    index = find_positive(classes, positive)
    if index is None and len(classes) == 2:
        raise ClassifuseError(f"Which of {listing(classes)} is positive? Name it in `positive`.")
    return or_undefined(METRICS["f1"].count(tally, index), METRICS["f1"].why_undefined)


def describe_classes(tally: Tally) -> list[dict[str, float]]:
    """The counts and rates of each class."""
    columns = {"support": tally.actual.tolist()}
    columns |= {name: getattr(tally, name).tolist() for name in ("tp", "fn", "fp", "tn")}
    for name in counts.RATES:
        reason = _WHY_UNDEFINED[name]
        columns[name] = [or_undefined(value, reason) for value in counts.rate(name, tally).tolist()]
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _read(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    classes: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    costs: Any = None,
) -> tuple[Array, Predictions]:
    truth, predicted = find_slots(y_true, "y_true"), find_slots(y_pred, "y_pred")
    check_rows(len(truth.index), len(predicted.index), "y_pred")
    weights = check_weights(sample_weight, len(truth.index))
    known, true_codes, codes = code_both(
        truth, predicted, (truth.used(), predicted.used()), classes
    )
    first, second, repeats = truth.index, predicted.index, None
    shape = len(truth.values), len(predicted.values)
    if len(first) > max(_FEW_ROWS, 4 * shape[0] * shape[1]):
        # Counting the pairs of slots first spares coding every row.
        pairs = count_pairs(first, second, shape, weights)
        first, second = pairs.nonzero()
        amounts = pairs[first, second]
        weights, repeats = (None, amounts) if weights is None else (amounts, None)
    return known, Predictions(
        true_codes.take(first),
        codes.take(second),
        len(known),
        weights=weights,
        costs=check_costs(costs, known),
        repeats=repeats,
    )


def _tally(y_true: ArrayLike, y_pred: ArrayLike, **options: Any) -> tuple[Array, Tally]:
    known, rows = _read(y_true, y_pred, **options)
    return known, rows.tally


def _named(name: str, y_true: ArrayLike, y_pred: ArrayLike, **options: Any) -> float:
    metric = METRICS[name]
    value = metric.count(_tally(y_true, y_pred, **options)[1], None)
    return or_undefined(value, metric.why_undefined)
