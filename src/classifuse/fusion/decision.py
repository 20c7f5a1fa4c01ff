"""Decision rules: from calibrated probabilities to the class that serves a metric best.

Balanced accuracy, F1, kappa and MCC depend only on the confusion matrix's diagonal and margins,
so each is served by the class with the highest `scale * probability + offset`, where scale and
offset are the metric's slopes at its optimum (Narasimhan et al., ICML 2015). They are fixed in
training, so a row's decision never depends on its batch.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from classifuse.arrays import Array, Floats, Ints
from classifuse.errors import ClassifuseError, listing
from classifuse.labels import conventional_positive, match_labels

_MOST_PROBABLE = ("error", "accuracy", "log_loss", "brier", "auc", "average_precision")
_ROUNDS = 20
_TINY = 1e-12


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
    if scale is None:
        return probabilities
    # einsum adds in one order whatever the number of rows; BLAS does not.
    scaled = (
        np.einsum("nt,tp->np", probabilities, scale) if scale.ndim == 2 else probabilities * scale
    )
    return np.asarray(scaled + offset)


def fit_rule(
    metric: str,
    classes: Array,
    priors: Floats,
    probabilities: Callable[[], Floats],
    *,
    weights: Floats | None = None,
    costs: ArrayLike | None = None,
    positive: Any = None,
) -> Rule:
    """The rule for a metric. `probabilities` gives the training rows', if the rule needs them."""
    if costs is not None or metric == "cost":
        matrix = _checked_costs(metric, costs, len(classes))
        return Rule(-matrix, np.zeros(len(classes)), "Choose the class of least expected cost.")
    if metric in _MOST_PROBABLE:
        return Rule(None, None, "Choose the most probable class.")
    if metric == "balanced_accuracy":
        scale = np.divide(1, priors, out=np.zeros(len(priors)), where=priors > 0)
        return _described(scale, np.zeros(len(priors)), classes, 1, "balanced accuracy")
    if metric not in ("f1", "kappa", "mcc"):
        known = [*_MOST_PROBABLE, "balanced_accuracy", "f1", "kappa", "mcc", "cost"]
        raise ClassifuseError(f"There is no metric {metric!r}. Choose from: {', '.join(known)}.")
    focus = _positive_index(classes, positive, needed=metric == "f1")
    counted = priors > 0 if focus is None else np.arange(len(classes)) == focus
    name, slopes = {
        "f1": ("macro F1" if focus is None else "F1", _f1_slopes(counted)),
        "kappa": ("kappa", _kappa_slopes),
        "mcc": ("MCC", _mcc_slopes),
    }[metric]
    scale, offset = _climb(slopes, probabilities(), weights)
    return _described(scale, offset, classes, 1 if focus is None else focus, name)


def _checked_costs(metric: str, costs: ArrayLike | None, n_classes: int) -> Floats:
    if costs is None:
        raise ClassifuseError("The metric 'cost' needs costs[true, predicted].")
    if metric not in ("cost", "error"):
        raise ClassifuseError(f"costs cannot serve the metric {metric!r}; use metric='cost'.")
    matrix = np.array(costs, dtype=np.float64)
    if matrix.shape != (n_classes, n_classes) or not np.isfinite(matrix).all():
        raise ClassifuseError(f"costs must be {n_classes} × {n_classes} finite numbers.")
    return matrix


def _positive_index(classes: Array, positive: Any, needed: bool) -> int | None:
    if positive is not None:
        index = int(match_labels([positive], classes)[0])
        if index < 0:
            raise ClassifuseError(f"positive is {positive!r}; the classes are {listing(classes)}.")
        return index
    return conventional_positive(classes)


def _climb(slopes: Slopes, probabilities: Floats, weights: Floats | None) -> tuple[Floats, Floats]:
    """Frank-Wolfe ascent on the confusion matrix that the probabilities lead one to expect."""
    n_rows, n_classes = probabilities.shape
    shares = np.full(n_rows, 1 / n_rows) if weights is None else weights / weights.sum()
    actual = shares @ probabilities

    def expected(choice: Ints) -> Floats:
        right = probabilities[np.arange(n_rows), choice] * shares
        return np.array([np.bincount(choice, mass, n_classes) for mass in (right, shares)])

    scale, offset = np.ones(n_classes), np.zeros(n_classes)
    best = (-np.inf, scale, offset)
    # Drawing each class by its probability leaves no class unchosen, so every slope exists.
    running = np.array([shares @ probabilities**2, actual])
    for _ in range(_ROUNDS):
        hits, chosen = outcome = expected(gains(probabilities, scale, offset).argmax(axis=1))
        value = slopes(hits, actual, chosen)[0]
        if value >= best[0]:
            best = (value, scale, offset)
        running = (running + outcome) / 2
        _, scale, offset = slopes(running[0], actual, running[1])
    return best[1], best[2]


def _f1_slopes(counted: Array) -> Slopes:
    def slopes(hits: Floats, actual: Floats, chosen: Floats) -> tuple[float, Floats, Floats]:
        reach = counted / (actual + chosen + _TINY)
        f1 = 2 * hits * reach
        return float(f1.sum()), 2 * reach, -f1 * reach

    return slopes


def _kappa_slopes(hits: Floats, actual: Floats, chosen: Floats) -> tuple[float, Floats, Floats]:
    chance = actual @ chosen
    kappa = (hits.sum() - chance) / (1 - chance + _TINY)
    return float(kappa), np.ones(len(hits)), (kappa - 1) * actual


def _mcc_slopes(hits: Floats, actual: Floats, chosen: Floats) -> tuple[float, Floats, Floats]:
    covariance = hits.sum() - actual @ chosen
    spread = max(1 - chosen @ chosen, _TINY)
    offset = covariance / spread * chosen - actual
    return float(covariance / np.sqrt(spread)), np.ones(len(hits)), offset


def _described(scale: Floats, offset: Floats, classes: Array, focus: int, goal: str) -> Rule:
    if len(classes) > 2:
        how = "the class whose probability is highest once it is rescaled for each class"
    else:
        other = 1 - focus
        threshold = (scale[other] + offset[other] - offset[focus]) / scale.sum()
        how = f"{str(classes[focus])!r} when its probability is above {threshold:.3g}"
    return Rule(scale, offset, f"Choose {how}, for the best expected {goal}.")
