"""Do the 95% intervals cover the truth, and do the tests hold their 5% level?

A model's score is normal with unit variance in each class, so its true figures are known. It
calls a row positive halfway between the class means, where TPR, TNR and accuracy are all equal.
Each interval is the one that `evaluate` gives by default.
"""

import argparse
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, ndtr, ndtri
from sklearn.model_selection import KFold

import classifuse as cf
from benchmarks.harness import print_table
from classifuse.parallel import map_tasks

LEVELS = np.linspace(0.6, 0.95, 8)
METRICS = (
    *("accuracy", "tpr", "tnr", "macro_f1", "auc", "log_loss"),
    *("mcc", "average_precision", "brier", "calibration_error"),
)
OF_SCORES = ("auc", "log_loss", "average_precision", "brier", "calibration_error")
LEAST_COVERAGE, MOST_REJECTIONS = 0.93, 0.07


@dataclass(frozen=True)
class Setting:
    """Rows of a group share their class and half of their noise."""

    rows: int
    prevalence: float
    group_size: int = 1

    def __str__(self) -> str:
        balance = "balanced" if self.prevalence == 0.5 else "10:1"
        groups = f", groups of {self.group_size}" if self.group_size > 1 else ""
        return f"{self.rows:,}, {balance}{groups}"

    def draw(self, rng: np.random.Generator, n_noises: int):
        """The truth, the groups or None, and some columns of standard normal noise."""
        groups = np.arange(self.rows) // self.group_size
        y = (rng.random(groups[-1] + 1) < self.prevalence)[groups].astype(int)
        noise = rng.standard_normal((n_noises, self.rows))
        if self.group_size == 1:
            return y, None, noise
        shared = rng.standard_normal((n_noises, groups[-1] + 1))[:, groups]
        return y, groups, (noise + shared) / np.sqrt(2)


SETTINGS = (
    *(Setting(rows, prevalence) for rows in (100, 2_000) for prevalence in (0.5, 1 / 11)),
    Setting(20_000, 1 / 11),  # Far more rows than blocks, and areas to first order.
    Setting(300, 0.5, group_size=10),
)


def probability(score, gap, prevalence):
    """The true posterior, for class means at ±gap/2."""
    return expit(gap * score + np.log(prevalence / (1 - prevalence)))


def true_figures(gap: float, prevalence: float) -> dict[str, float]:
    """By formula, or by integration over fine quantiles of the noise."""
    right = ndtr(gap / 2)
    tp, fn, tn, fp = np.outer([prevalence, 1 - prevalence], [right, 1 - right]).ravel()
    noise = ndtri((np.arange(200_000) + 0.5) / 200_000)
    if_positive = probability(noise + gap / 2, gap, prevalence)
    if_negative = 1 - probability(noise - gap / 2, gap, prevalence)
    hits, alarms = prevalence * ndtr(-noise), (1 - prevalence) * ndtr(-noise - gap)

    def mean(loss):
        return prevalence * loss(if_positive).mean() + (1 - prevalence) * loss(if_negative).mean()

    return dict.fromkeys(("accuracy", "tpr", "tnr"), right) | {
        "macro_f1": tp / (2 * tp + fn + fp) + tn / (2 * tn + fn + fp),
        "mcc": (tp * tn - fp * fn) / np.sqrt((tp + fp) * (tp + fn) * (tn + fp) * (tn + fn)),
        "auc": ndtr(gap / np.sqrt(2)),
        "average_precision": (hits / (hits + alarms)).mean(),
        "calibration_error": 0.0,
        "log_loss": mean(lambda p: -np.log(p)),
        "brier": mean(lambda p: (1 - p) ** 2),
    }


def cover(setting: Setting, level: float, runs: int, seed: int) -> dict[str, list[bool]]:
    """Whether each interval covered, where `level` is the true accuracy, or the true AUC."""
    rng = np.random.default_rng(
        [seed, setting.rows, round(1 / setting.prevalence), int(level * 100)]
    )
    covered = defaultdict(list)
    for by_auc, gap in ((False, 2 * ndtri(level)), (True, np.sqrt(2) * ndtri(level))):
        truth = true_figures(gap, setting.prevalence)
        for run in range(runs):
            y, groups, (noise,) = setting.draw(rng, 1)
            score = gap * (y - 0.5) + noise
            predicted = probability(score, gap, setting.prevalence) if by_auc else (score > 0) * 1
            result = cf.evaluate(y, predicted, [0, 1], groups=groups, random_state=run, n_jobs=1)
            for name, (low, high) in result.intervals.items():
                if name in METRICS and (name in OF_SCORES) == by_auc:
                    covered[name].append(low <= truth[name] <= high)
    return covered


def reject(setting: Setting, level: float, runs: int, seed: int) -> dict[str, list[bool]]:
    """Whether each test told apart two equally good models that share half their noise."""
    rng = np.random.default_rng(
        [seed + 1, setting.rows, round(1 / setting.prevalence), int(level * 100)]
    )
    gap = np.sqrt(2) * ndtri(level)
    rejected = defaultdict(list)
    for run in range(runs):
        y, groups, noise = setting.draw(rng, 3)
        scores = gap * (y - 0.5) + (noise[0] + noise[1:]) / np.sqrt(2)
        chances, labels = probability(scores, gap, setting.prevalence), (scores > 0) * 1
        options = {"groups": groups, "classes": [0, 1]}
        tests = {"DeLong": cf.stats.delong_test(y, *chances, **options)}
        if groups is None:
            tests["McNemar"] = cf.stats.mcnemar(y, *labels)
        for name, both in (("macro_f1", labels), ("auc", chances), ("log_loss", chances)):
            tests[name] = cf.stats.paired_bootstrap(name, y, *both, random_state=run, **options)
        for name, test in tests.items():
            rejected[name].append(test.p_value < 0.05)
    return rejected


def reject_by_folds(setting: Setting, level: float, runs: int, seed: int) -> dict[str, list[bool]]:
    """The same for two learners in 10-fold cross-validation, each on equally good features."""
    rng = np.random.default_rng(
        [seed + 2, setting.rows, round(1 / setting.prevalence), int(level * 100)]
    )
    rejected = defaultdict(list)
    for _ in range(runs):
        y, _, noise = setting.draw(rng, 10)
        X = noise.T + 2 * ndtri(level) / np.sqrt(5) * y[:, None]
        gaps = []
        for train, test in KFold(10).split(X):
            errors = [
                np.mean(nearest_mean(half[train], y[train], half[test]) != y[test])
                for half in (X[:, :5], X[:, 5:])
            ]
            gaps.append(errors[0] - errors[1])
        for name, corrected in (("corrected t", True), ("plain t", False)):
            rejected[name].append(cf.stats.paired_t_test(gaps, corrected=corrected).p_value < 0.05)
    return rejected


def nearest_mean(X, y, X_test):
    """A learner quick enough to cross-validate thousands of times."""
    means = np.array([X[y == label].sum(axis=0) / max(1, (y == label).sum()) for label in (0, 1)])
    return ((X_test[:, None] - means) ** 2).sum(axis=2).argmin(axis=1)


def rates(simulations, setting: Setting, arguments) -> dict[str, float]:
    """Each outcome's rate, averaged over the levels."""
    tasks = [(setting, level, arguments.runs, arguments.seed) for level in LEVELS]
    by_level = defaultdict(list)
    for simulate in simulations:
        for outcomes in map_tasks(simulate, tasks, arguments.jobs):
            for name, outcome in outcomes.items():
                by_level[name].append(np.mean(outcome))
    return {name: float(np.mean(found)) for name, found in by_level.items()}


def main(argv=()) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=125, help="for each setting and level")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int)
    arguments = parser.parse_args(argv)
    runs = f"{arguments.runs * len(LEVELS):,} runs a cell"

    def coverage_row(setting):
        found = rates([cover], setting, arguments)
        return [setting, *(f"{found[name]:.1%}" for name in METRICS)]

    print_table(
        f"Coverage of 95% intervals (target: at least {LEAST_COVERAGE:.0%}; {runs})",
        ["Rows", *map(cf.metrics.title_of, METRICS)],
        map(coverage_row, SETTINGS),
    )
    tests = ("McNemar", "DeLong", "macro_f1", "auc", "log_loss", "corrected t", "plain t")

    def rejection_row(setting):
        by_folds = [reject_by_folds] if setting.group_size == 1 else []
        found = rates([reject, *by_folds], setting, arguments)
        return [setting, *(f"{found[name]:.1%}" if name in found else "" for name in tests)]

    print_table(
        f"Rejections of a true null at 5% (target: at most {MOST_REJECTIONS:.0%}; {runs})",
        ["Rows", *(f"bootstrap {cf.metrics.title_of(t)}" if t in METRICS else t for t in tests)],
        map(rejection_row, SETTINGS),
    )


if __name__ == "__main__":
    main(None)
