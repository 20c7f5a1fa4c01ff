"""Decision rules: from calibrated probabilities to the class that serves a metric best.

Balanced accuracy, F1, kappa and MCC depend only on the confusion matrix's diagonal and margins,
so each is served by the class with the highest `scale * probability + offset`, where scale and
offset are the metric's slopes at its optimum (Narasimhan et al., ICML 2015). They are fixed in
training, so a row's decision never depends on its batch.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from classifuse.arrays import Array, Floats, Ints
from classifuse.errors import ClassifuseError
from classifuse.metrics.inputs import check_costs, find_positive
from classifuse.metrics.named import get_metric

_MOST_ROUNDS = 30
_SETTLED = 1e-3
_TINY = 1e-12


class Goal(NamedTuple):
    """A checked metric, with its costs[true, predicted] and the index of its positive class."""

    metric: str
    costs: Floats | None
    positive: int | None


class Rule(NamedTuple):
    """Choose the class with the highest `probabilities * scale + offset`.

    `scale` is a vector, or a matrix to multiply by. Both are None for the most probable class.
    """

    scale: Floats | None
    offset: Floats | None
    sentence: str


# From the shares of hits, of true rows and of chosen rows by class: the value, scale and offset.
Slopes: TypeAlias = Callable[[Floats, Floats, Floats], tuple[float, Floats, Floats]]


def gains(probabilities: Floats, scale: Floats | None, offset: Floats | None) -> Floats:
    """What choosing each class is worth under a rule."""
    if scale is None or offset is None:
        return probabilities
    if scale.ndim == 1:
        return probabilities * scale + offset
    # einsum adds in one order whatever the number of rows; BLAS does not.
    return np.asarray(np.einsum("nt,tp->np", probabilities, scale) + offset)


def check_goal(metric: str, costs: Any, positive: Any, classes: Array) -> Goal:
    """Check a fuser's options. Costs turn the default metric, error, into cost."""
    name, matrix = get_metric(metric).name, check_costs(costs, classes)
    if matrix is None and name == "cost":
        raise ClassifuseError("The metric 'cost' needs costs[true, predicted].")
    if matrix is not None and name not in ("cost", "error"):
        raise ClassifuseError(f"costs cannot serve the metric {name!r}. Use metric='cost'.")
    return Goal(name if matrix is None else "cost", matrix, find_positive(classes, positive))


def fit_rule(
    goal: Goal,
    classes: Array,
    priors: Floats,
    probabilities: Callable[[], Floats],
    weights: Floats | None = None,
) -> Rule:
    """The rule for a goal. `probabilities` gives the training rows', if the rule needs them."""
    zeros = np.zeros(len(classes))
    if goal.costs is not None:
        return Rule(-goal.costs, zeros, "Choose the class with the least expected cost.")
    if goal.metric == "balanced_accuracy":
        scale = np.divide(1, priors, out=zeros.copy(), where=priors > 0)
        return _described(scale, zeros, classes, goal.positive, "balanced accuracy")
    if goal.metric == "f1" and goal.positive is not None:
        name, slopes = "F1", _f1_slopes(np.arange(len(classes)) == goal.positive)
    elif goal.metric in ("f1", "macro_f1"):
        name, slopes = "macro F1", _f1_slopes(priors > 0)
    elif goal.metric == "kappa":
        name, slopes = "kappa", _kappa_slopes
    elif goal.metric == "mcc":
        name, slopes = "MCC", _mcc_slopes
    else:
        return Rule(None, None, "Choose the most probable class.")
    return _described(*_climb(slopes, probabilities(), weights), classes, goal.positive, name)


def _climb(slopes: Slopes, probabilities: Floats, weights: Floats | None) -> tuple[Floats, Floats]:
    """Frank-Wolfe ascent on the confusion matrix that the probabilities lead one to expect."""
    n_rows, n_classes = probabilities.shape
    shares = np.full(n_rows, 1 / n_rows) if weights is None else weights / weights.sum()
    actual = shares @ probabilities

    def expected(choice: Ints) -> Floats:
        right = probabilities[np.arange(n_rows), choice] * shares
        return np.array([np.bincount(choice, mass, n_classes) for mass in (right, shares)])

    scale: Floats = np.ones(n_classes)
    offset: Floats = np.zeros(n_classes)
    best = (-np.inf, scale, offset)
    # Drawing each class by its probability leaves no class unchosen, so every slope exists.
    running = np.array([shares @ probabilities**2, actual])
    for _ in range(_MOST_ROUNDS):
        hits, chosen = outcome = expected(gains(probabilities, scale, offset).argmax(axis=1))
        value = slopes(hits, actual, chosen)[0]
        if value >= best[0]:
            best = (value, scale, offset)
        if np.abs(running - outcome).sum() < _SETTLED * (1 - actual.max()):
            break
        running = (running + outcome) / 2
        _, scale, offset = slopes(running[0], actual, running[1])
    return best[1], best[2]


def _f1_slopes(counted: Array) -> Slopes:
    def slopes(hits: Floats, actual: Floats, chosen: Floats) -> tuple[float, Floats, Floats]:
        reach = counted / (actual + chosen + _TINY)
        f1 = 2 * hits * reach
        # Among classes that do not count, the tiny scale picks the most probable.
        return float(f1.sum()), 2 * reach + _TINY, -f1 * reach

    return slopes


def _kappa_slopes(hits: Floats, actual: Floats, chosen: Floats) -> tuple[float, Floats, Floats]:
    chance = actual @ chosen
    kappa = (hits.sum() - chance) / (1 - chance + _TINY)
    return float(kappa), np.ones(len(hits)), (kappa - 1) * actual


def _mcc_slopes(hits: Floats, actual: Floats, chosen: Floats) -> tuple[float, Floats, Floats]:
    covariance = hits.sum() - actual @ chosen
    spread = max(1 - float(chosen @ chosen), _TINY)
    offset = covariance / spread * chosen - actual
    return float(covariance / np.sqrt(spread)), np.ones(len(hits)), offset


def _described(
    scale: Floats, offset: Floats, classes: Array, positive: int | None, goal: str
) -> Rule:
    if len(classes) > 2:
        how = "the class whose probability is highest after a scale and an offset for each class"
    else:
        named = 1 if positive is None else positive
        threshold = (scale[1 - named] + offset[1 - named] - offset[named]) / scale.sum()
        how = f"{str(classes[named])!r} when its probability is above {threshold:.3g}"
    return Rule(scale, offset, f"Choose {how}, for the best expected {goal}.")
