"""Intervals, paired tests, and ranks over many data sets."""

from classifuse.stats.bootstrap import bootstrap_interval
from classifuse.stats.delong import delong_interval
from classifuse.stats.intervals import Interval, wilson_interval
from classifuse.stats.paired import (
    Comparison,
    delong_test,
    holm,
    mcnemar,
    mcnemar_counts,
    paired_bootstrap,
    paired_t_test,
)
from classifuse.stats.ranks import Ranks, friedman, nemenyi, wilcoxon
from classifuse.stats.resamples import draw_resamples, make_units

__all__ = [
    "Comparison",
    "Interval",
    "Ranks",
    "bootstrap_interval",
    "delong_interval",
    "delong_test",
    "draw_resamples",
    "friedman",
    "holm",
    "make_units",
    "mcnemar",
    "mcnemar_counts",
    "nemenyi",
    "paired_bootstrap",
    "paired_t_test",
    "wilcoxon",
    "wilson_interval",
]
