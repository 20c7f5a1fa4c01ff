"""Confusion counts, and every figure that follows from them."""

from typing import Any, NamedTuple

import numpy as np

from classifuse.arrays import Array, Floats, Ints
from classifuse.metrics.undefined import defined_mean, ratio
from classifuse.parallel import map_threads, row_blocks

_CACHED_ROWS = 2**16
_TASK_ROWS = 2**19
_FEW_CELLS = 4  # Up to here, seeking each cell among bytes is faster than `bincount`.


class ConfusionMatrix(np.ndarray[Any, np.dtype[Any]]):
    """An array whose rows are the true `classes` and whose columns are the predicted ones."""

    classes: Array | None = None  # Arrays derived from this one may have other axes.

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return array[()] if return_scalar else np.asarray(array)

    def __repr__(self) -> str:
        names = "" if self.classes is None else f"\nclasses: {self.classes.tolist()}"
        return f"{np.asarray(self)!r}{names}"


def count_pairs(
    first: Array, second: Array, shape: tuple[int, int], weights: Floats | None = None
) -> Array:
    """The number, or total weight, of rows with each pair of codes."""
    size = shape[0] * shape[1]
    block_rows = max(_CACHED_ROWS, 2 * size)

    def count(task: slice) -> Array:
        blocks = range(task.start, task.stop, block_rows)
        total, *others = (count_block(slice(start, start + block_rows)) for start in blocks)
        return sum(others, total)

    def count_block(rows: slice) -> Array:
        cells: Ints = first[rows].astype(np.intp if size > _FEW_CELLS else np.uint8)
        cells *= shape[1]
        cells += second[rows].astype(cells.dtype, copy=False)
        own = None if weights is None else weights[rows]
        if size > _FEW_CELLS:
            return np.bincount(cells, own, size)
        masks = (cells == cell for cell in range(size))
        if own is None:
            return np.array([np.count_nonzero(mask) for mask in masks])
        return np.array([np.einsum("i,i", mask, own) for mask in masks])

    if not len(first):
        return np.zeros(shape, dtype=np.int64 if weights is None else np.float64)
    tasks = row_blocks(len(first), block_rows * max(1, _TASK_ROWS // block_rows))
    total, *others = map_threads(count, tasks)
    return sum(others, total).reshape(shape)


class Tally(NamedTuple):
    """All that count figures need. Leading axes, if any, are resamples or units.

    Attributes:
        tp, fn, fp: (..., classes).
        cost: (..., 1), the total cost.
    """

    tp: Array
    fn: Array
    fp: Array
    cost: Array

    @classmethod
    def of_confusion(cls, confusion: Array, costs: Floats | None = None) -> "Tally":
        mistakes = confusion.copy()
        np.fill_diagonal(mistakes, 0)
        cost = np.full(1, np.nan if costs is None else np.vdot(confusion, costs))
        return cls(confusion.diagonal(), mistakes.sum(axis=1), mistakes.sum(axis=0), cost)

    @classmethod
    def of_rows(cls, truth: Ints, predicted: Ints, size: int, weights: Floats | None) -> "Tally":
        """Without the confusion matrix, for when its cells outnumber the rows."""
        missed = truth != predicted
        tp, fn = count_pairs(missed, truth, (2, size), weights)
        fp = count_pairs(missed, predicted, (2, size), weights)[1]
        return cls(tp, fn, fp, np.full(1, np.nan))

    @classmethod
    def of_table(cls, table: Array) -> "Tally":
        """From the four fields side by side, a form that a matrix product can resample."""
        size = table.shape[-1] // 3
        return cls(*np.split(table, [size, 2 * size, 3 * size], axis=-1))

    @property
    def actual(self) -> Array:
        return np.asarray(self.tp + self.fn)

    @property
    def predicted(self) -> Array:
        return np.asarray(self.tp + self.fp)

    @property
    def total(self) -> Array:
        return np.asarray(self.actual.sum(axis=-1))

    @property
    def tn(self) -> Array:
        actual = self.actual
        total = actual.sum(axis=-1, keepdims=True)
        rest = total - actual - self.fp
        return np.where(rest > 1e-13 * total, rest, 0)  # Weights leave crumbs where none are due.


# Each rate of a class is its first count over the sum of its two counts.
PROPORTIONS = {
    "tpr": ("tp", "fn"),
    "tnr": ("tn", "fp"),
    "fpr": ("fp", "tn"),
    "fnr": ("fn", "tp"),
    "precision": ("tp", "fp"),
    "npv": ("tn", "fn"),
}
RATES = (*PROPORTIONS, "f1")


def rate_parts(name: str, tally: Tally) -> tuple[Array, Array]:
    """The numerator and the denominator of a rate, for each class."""
    if name == "f1":
        return 2 * tally.tp, tally.actual + tally.predicted
    part, rest = (getattr(tally, count) for count in PROPORTIONS[name])
    return part, part + rest


def rate(name: str, tally: Tally) -> Floats:
    """A rate for each class."""
    return ratio(*rate_parts(name, tally))


def average_rates(tally: Tally) -> dict[str, dict[str, float]]:
    """Each rate's macro, micro and weighted average over the classes that occur."""
    occurs = tally.actual + tally.predicted > 0
    averages: dict[str, dict[str, float]] = {"macro": {}, "micro": {}, "weighted": {}}
    for name in RATES:
        part, whole = (counts[occurs] for counts in rate_parts(name, tally))
        averages["macro"][name] = float(macro(name, tally))
        averages["micro"][name] = float(ratio(part.sum(), whole.sum()))
        averages["weighted"][name] = float(defined_mean(ratio(part, whole), tally.actual[occurs]))
    return averages


def accuracy(tally: Tally) -> Floats:
    return ratio(tally.tp.sum(axis=-1), tally.total)


def error(tally: Tally) -> Floats:
    return ratio(tally.fn.sum(axis=-1), tally.total)


def cost(tally: Tally) -> Floats:
    return ratio(tally.cost[..., 0], tally.total)


def macro(name: str, tally: Tally) -> Floats:
    """A rate's mean over the classes that occur and for which it is defined."""
    return defined_mean(rate(name, tally), tally.actual + tally.predicted > 0)


def mcc(tally: Tally) -> Floats:
    """Matthews' correlation, in Gorodkin's (2004) form for any number of classes."""
    actual, predicted = _shares(tally.actual), _shares(tally.predicted)
    spread = (1 - (actual**2).sum(axis=-1)) * (1 - (predicted**2).sum(axis=-1))
    beyond_chance = accuracy(tally) - (actual * predicted).sum(axis=-1)
    return np.clip(ratio(beyond_chance, np.sqrt(np.maximum(spread, 0))), -1, 1)


def kappa(tally: Tally) -> Floats:
    """Cohen's (1960) agreement beyond chance."""
    chance = (_shares(tally.actual) * _shares(tally.predicted)).sum(axis=-1)
    return ratio(accuracy(tally) - chance, 1 - chance)


def _shares(counts: Array) -> Floats:
    return ratio(counts, counts.sum(axis=-1, keepdims=True))
