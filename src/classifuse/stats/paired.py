"""Do two models differ? Tests on the rows, or the folds, that both have predicted."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from classifuse.arrays import Floats
from classifuse.errors import ClassifuseError
from classifuse.metrics.areas import AUC, influences
from classifuse.metrics.inputs import as_numbers
from classifuse.metrics.named import METRICS, ONE_SIDED, Metric, get_metric
from classifuse.metrics.predictions import Predictions, right
from classifuse.metrics.prepared import prepare
from classifuse.metrics.undefined import Undefined
from classifuse.stats.bootstrap import read_for
from classifuse.stats.delong import independent_moves
from classifuse.stats.intervals import NO_INTERVAL, Interval, freedom_of, normal_quantile
from classifuse.stats.resamples import Resamples, code_groups, make_units, seed_of

_NO_SPREAD = "The difference is the same everywhere, so there is no spread to judge it by."


@dataclass(frozen=True)
class Comparison:
    """A two-sided test.

    Attributes:
        difference: The first model's figure less the second's.
        interval: The interval of that difference, where the test has one.
    """

    method: str
    statistic: float
    p_value: float
    difference: float = np.nan
    interval: Interval = NO_INTERVAL
    standard_error: float = np.nan


def mcnemar(
    y_true: ArrayLike, a: Any, b: Any, *, confidence: float = 0.95, **options: Any
) -> Comparison:
    """The exact test of two models' accuracy on independent rows of equal weight."""
    if options.get("sample_weight") is not None or "groups" in options:
        raise ClassifuseError("McNemar's test takes no weights or groups. Use paired_bootstrap.")
    first, second = map(right, _read_both(METRICS["accuracy"], y_true, a, b, **options))
    only_a, only_b = int((first & ~second).sum()), int((second & ~first).sum())
    return mcnemar_counts(only_a, only_b, len(first), confidence=confidence)


def mcnemar_counts(
    only_a: int, only_b: int, n: int | None = None, *, confidence: float = 0.95
) -> Comparison:
    """McNemar's exact test, from the rows that only one model gets right.

    With all `n` rows, it adds the difference in accuracy and Bonett and Price's (2012) interval.

    >>> mcnemar_counts(6, 0).p_value
    0.03125
    """
    from scipy.special import betainc

    if min(only_a, only_b) < 0 or (n is not None and n < max(1, only_a + only_b)):
        raise ClassifuseError(f"The counts {only_a} and {only_b} are negative or exceed n.")
    fewer, more = sorted([only_a, only_b])
    p_value = 1.0 if more - fewer < 2 else float(2 * betainc(more, fewer + 1, 0.5))
    if n is None:
        return Comparison("exact McNemar", fewer, p_value)
    first, second = (only_a + 1) / (n + 2), (only_b + 1) / (n + 2)
    error = float(np.sqrt((first + second - (first - second) ** 2) / (n + 2)))
    radius = normal_quantile(confidence) * error
    interval = Interval(max(-1.0, first - second - radius), min(1.0, first - second + radius))
    return Comparison("exact McNemar", fewer, p_value, (only_a - only_b) / n, interval, error)


def delong_test(
    y_true: ArrayLike,
    a: Any,
    b: Any,
    positive: Any = None,
    *,
    groups: ArrayLike | None = None,
    confidence: float = 0.95,
    **options: Any,
) -> Comparison:
    """DeLong's paired test of two models' AUC. The options are those of `evaluate`."""
    both = _read_both(METRICS["auc"], y_true, a, b, positive, **options)
    first, second = (influences([AUC], rows)[0] for rows in both)
    if not first.by_class:
        return _undefined("paired DeLong", ONE_SIDED)
    moves = independent_moves(first.rows - second.rows, both[0], code_groups(groups, len(both[0])))
    difference, error = first.estimate - second.estimate, float(np.linalg.norm(moves))
    return _t_test("paired DeLong", difference, error, freedom_of(moves), confidence)


def paired_bootstrap(
    metric: str,
    y_true: ArrayLike,
    a: Any,
    b: Any,
    positive: Any = None,
    n_resamples: int = 1000,
    random_state: int | None = 0,
    *,
    groups: ArrayLike | None = None,
    confidence: float = 0.95,
    **options: Any,
) -> Comparison:
    """Test any named metric: a t-test whose standard error comes from shared resamples."""
    named = get_metric(metric, rates=True)
    both = _read_both(named, y_true, a, b, positive, **options)
    rng = np.random.default_rng(seed_of(random_state))
    units = make_units(len(both[0]), groups, rng)
    first, second = (prepare(named.name, rows, units) for rows in both)

    def differences(weights: Floats) -> Floats:
        return first(weights) - second(weights)

    difference = first.estimate - second.estimate
    values = Resamples(units.count, n_resamples, rng).apply(differences)
    values = values[~np.isnan(values)]
    if np.isnan(difference) or len(values) < 2:
        return _undefined("paired bootstrap", named.why_undefined)
    error = float(values.std(ddof=1) * np.sqrt(units.count / max(1, units.count - 1)))
    left_out = np.nan_to_num(differences(1 - np.eye(units.count)) - difference)
    return _t_test("paired bootstrap", difference, error, freedom_of(left_out), confidence)


def paired_t_test(
    a: ArrayLike,
    b: ArrayLike | None = None,
    *,
    n_folds: int | None = None,
    test_train_ratio: float | None = None,
    corrected: bool = True,
    confidence: float = 0.95,
) -> Comparison:
    """Test two models' figures over the same folds, or their differences if `b` is None.

    Folds share training rows, so the plain test finds differences that are not there. The default
    is Nadeau and Bengio's (2003) correction.

    Args:
        n_folds: The folds in one repeat, if there are several repeats.
        test_train_ratio: Test rows over training rows, if that is not 1 / (n_folds − 1).

    >>> round(paired_t_test([0.01, 0.02, 0.03, 0.04, 0.05]).p_value, 4)
    0.0474
    """
    gaps = paired_differences(a, b)
    method = "corrected paired t" if corrected else "paired t"
    if len(gaps) < 2:
        return _undefined(method, "It needs at least two folds.")
    if test_train_ratio is None:
        folds = len(gaps) if n_folds is None else n_folds
        test_train_ratio = 1 / (folds - 1) if folds > 1 else 0.0
    if corrected and not test_train_ratio > 0:
        raise ClassifuseError("Give n_folds of at least 2, or a positive test_train_ratio.")
    variance = gaps.var(ddof=1) * (1 / len(gaps) + (test_train_ratio if corrected else 0))
    return _t_test(method, float(gaps.mean()), float(np.sqrt(variance)), len(gaps) - 1, confidence)


def holm(p_values: ArrayLike) -> Floats:
    """Holm's (1979) adjusted p-values. An undefined one stays so, and does not count as a test."""
    raw = as_numbers(p_values, "p_values").astype(np.float64)
    if raw.ndim != 1 or (raw < 0).any() or (raw > 1).any():
        raise ClassifuseError("p_values must be a list of numbers from 0 to 1.")
    order = np.argsort(raw)[: np.count_nonzero(~np.isnan(raw))]
    raw[order] = np.minimum(np.maximum.accumulate(raw[order] * np.arange(len(order), 0, -1)), 1)
    return raw


def paired_differences(a: ArrayLike, b: ArrayLike | None) -> Floats:
    """a − b, checked."""
    first = as_numbers(a, "a").astype(np.float64)
    second = np.zeros_like(first) if b is None else as_numbers(b, "b")
    if first.ndim != 1 or first.shape != second.shape:
        raise ClassifuseError(
            f"a and b must be lists of one length, but have shapes {first.shape}, {second.shape}."
        )
    if not (np.isfinite(first).all() and np.isfinite(second).all()):
        raise ClassifuseError(
            "A figure is undefined or infinite. Leave out the pairs that hold one."
        )
    return first - second


def _read_both(
    metric: Metric, y_true: ArrayLike, a: Any, b: Any, positive: Any = None, **options: Any
) -> tuple[Predictions, Predictions]:
    first, second = (read_for(metric, y_true, each, positive, **options) for each in (a, b))
    if metric.one_sided and first.positive != second.positive:
        raise ClassifuseError(
            "The two models differ in their positive class. Name it in `positive`."
        )
    return first, second


def _t_test(
    method: str, difference: float, error: float, freedom: float, confidence: float
) -> Comparison:
    from scipy.special import stdtr, stdtrit

    normal_quantile(confidence)  # Refuses a confidence out of range.
    if error <= 1e-14 and abs(difference) <= 1e-14:
        return Comparison(method, 0.0, 1.0, 0.0, Interval(0.0, 0.0), 0.0)
    if error <= 1e-12 * abs(difference) or freedom < 1:
        return Comparison(method, Undefined(_NO_SPREAD), Undefined(_NO_SPREAD), difference)
    statistic = difference / error
    radius = float(stdtrit(freedom, 0.5 + confidence / 2)) * error
    interval = Interval(difference - radius, difference + radius)
    p_value = float(2 * stdtr(freedom, -abs(statistic)))
    return Comparison(method, statistic, p_value, difference, interval, error)


def _undefined(method: str, reason: str) -> Comparison:
    return Comparison(method, Undefined(reason), Undefined(reason))
