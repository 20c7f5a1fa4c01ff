"""Comparing methods over many data sets, as Demšar (2006) recommends."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from classifuse.arrays import Floats
from classifuse.errors import ClassifuseError
from classifuse.metrics.inputs import as_numbers
from classifuse.stats.paired import Comparison, paired_differences

_DECIMALS = 12  # Errors such as 3/150 must tie however they were summed.
# Up to these many pairs a p-value is exact, as in SciPy. Past them it is the normal curve's.
_MOST_EXACT_PAIRS, _MOST_EXACT_TIED_PAIRS = 50, 13


@dataclass(frozen=True)
class Ranks:
    """What a critical-difference diagram shows.

    Attributes:
        mean_ranks: Method -> its mean rank, the best (lowest) first.
        critical_difference: Mean ranks that are further apart than this differ detectably.
        groups: The longest runs of two or more methods that do not differ. When Friedman's test
            finds no difference at all, that is one group of every method.
    """

    mean_ranks: dict[str, float]
    critical_difference: float
    groups: tuple[tuple[str, ...], ...]
    friedman: Comparison
    alpha: float


def wilcoxon(a: ArrayLike, b: ArrayLike | None = None) -> Comparison:
    """The signed-rank test of two methods' figures, one for each data set, or of differences."""
    gaps = paired_differences(a, b).round(_DECIMALS)
    if not len(gaps):
        raise ClassifuseError("Wilcoxon's test needs at least one pair of figures.")
    if np.count_nonzero(gaps) < 2:
        return Comparison("Wilcoxon signed-rank", 0.0, 1.0, float(gaps.mean()))
    signed = gaps[gaps != 0]
    ranks = _shared_ranks(np.abs(signed))
    statistic = float(min(ranks[signed > 0].sum(), ranks[signed < 0].sum()))
    tied = len(set(ranks.tolist())) < len(gaps)
    if len(gaps) <= (_MOST_EXACT_TIED_PAIRS if tied else _MOST_EXACT_PAIRS):
        p_value = min(1.0, 2 * _chance_of_at_most(statistic, ranks))
    else:
        p_value = math.erfc((ranks.sum() / 2 - statistic) / math.sqrt(ranks @ ranks / 2))
    return Comparison("Wilcoxon signed-rank", statistic, p_value, float(gaps.mean()))


def friedman(table: ArrayLike) -> Comparison:
    """Friedman's test that all methods rank alike, from (data sets, methods) figures."""
    from scipy.special import chdtrc

    centred = _ranks(table)
    centred -= centred.mean()
    spread, freedom = (centred**2).sum(), centred.shape[1] - 1
    statistic = freedom * (centred.sum(axis=0) ** 2).sum() / spread if spread else 0.0
    return Comparison("Friedman", float(statistic), float(chdtrc(freedom, statistic)))


def nemenyi(
    table: ArrayLike,
    names: Sequence[str] | None = None,
    higher_is_better: bool = False,
    alpha: float = 0.05,
) -> Ranks:
    """Mean ranks of (data sets, methods) figures, and which methods cannot be told apart."""
    from scipy.stats import studentized_range

    ranks = _ranks(table)
    n_sets, n_methods = ranks.shape
    if names is None:
        names = [str(name) for name in getattr(table, "columns", range(n_methods))]
    if len(names) != n_methods or len(set(names)) != n_methods:
        raise ClassifuseError(f"The {n_methods} methods need {n_methods} different names.")
    if not 0 < alpha < 1:
        raise ClassifuseError(f"alpha must lie between 0 and 1, not {alpha}.")
    means = (n_methods + 1 - ranks if higher_is_better else ranks).mean(axis=0)
    order = np.argsort(means, kind="stable")
    means, ordered = means[order], [names[at] for at in order]
    spread = np.sqrt(n_methods * (n_methods + 1) / (12 * n_sets))
    critical = float(studentized_range.ppf(1 - alpha, n_methods, np.inf) * spread)
    overall = friedman(table)
    ends = means.searchsorted(means + (critical if overall.p_value < alpha else np.inf), "right")
    groups = tuple(
        tuple(ordered[start:end])
        for start, end in enumerate(ends)
        if end - start > 1 and (start == 0 or end > ends[start - 1])
    )
    return Ranks(dict(zip(ordered, means.tolist(), strict=True)), critical, groups, overall, alpha)


def _shared_ranks(values: Floats) -> Floats:
    """Ranks from 1 for the lowest value. Ties share their ranks."""
    rising = np.sort(values)
    return (rising.searchsorted(values) + rising.searchsorted(values, "right") + 1) / 2


def _chance_of_at_most(total: float, ranks: Floats) -> float:
    """That the ranks sum to no more than `total`, when a coin decides whether each counts."""
    ways = np.zeros(int(2 * total) + 1)  # In halves, which tied ranks need.
    ways[0] = 1
    for halves in (2 * ranks).astype(int).tolist():
        ways[halves:] += ways[:-halves]
    return float(ways.sum() / 2 ** len(ranks))


def _ranks(table: ArrayLike) -> Floats:
    """Each data set's ranks, from 1 for the lowest figure. Ties share their ranks."""
    figures = as_numbers(table, "table").astype(np.float64)
    if figures.ndim != 2 or figures.shape[1] < 2 or not len(figures):
        raise ClassifuseError(
            f"The table must be (data sets, two or more methods), but has shape {figures.shape}."
        )
    if np.isnan(figures).any():
        raise ClassifuseError("A figure is undefined. Leave out the data sets that hold one.")
    return np.array([_shared_ranks(row) for row in figures.round(_DECIMALS)])
