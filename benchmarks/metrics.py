"""Metrics, intervals and `evaluate` beside their peers, through public functions."""

from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import rapidstats
import scors
from scipy import stats
from sklearn import metrics as sk

import classifuse as cf
from benchmarks.harness import make_pool, print_table, race
from classifuse.metrics import Predictions

HEADER = ["Work", "classifuse", "Peer", "Peer's time", "Ratio", "Target"]


def seconds(time: float) -> str:
    return f"{time:.2f} s" if time >= 1 else f"{time * 1000:.3g} ms"


def row(work, ours, peers, target="2×", rounds=2):
    """A line for the fastest of the peers."""
    times = race({"classifuse": ours, **peers}, rounds)
    own = times.pop("classifuse")
    peer = min(times, key=times.get)
    return [work, seconds(own), peer, seconds(times[peer]), f"{times[peer] / own:.1f}×", target]


def binary(rows: int, dtype=np.float32):
    rng = np.random.default_rng(rows)
    y = rng.integers(2, size=rows)
    return y, (1 / (1 + np.exp(0.5 - y - rng.standard_normal(rows)))).astype(dtype)


def labels(rows: int, classes: int):
    rng = np.random.default_rng(classes)
    y = rng.integers(classes, size=rows)
    return y, np.where(rng.random(rows) < 0.8, y, rng.integers(classes, size=rows))


def targets():
    y, scores = binary(10_000_000)
    ours = partial(cf.metrics.roc_auc, y, scores)
    peer = partial(rapidstats.metrics.roc_auc, y, scores)
    yield row("AUC, 10M float32 scores", ours, {"rapidstats": peer}, "4×")
    peer = partial(scors.roc_auc, y.astype(np.uint8), scores)
    yield row("The same", ours, {"scors": peer}, rounds=1)

    y, scores = binary(100_000)
    bootstrap = rapidstats.Bootstrap(iterations=1000, method="percentile", seed=0)
    found = {}
    yield row(
        "Bootstrap AUC, 100k rows × 1,000",
        lambda: found.update(ours=cf.stats.bootstrap_interval("auc", y, scores)),
        {"rapidstats": lambda: found.update(peer=bootstrap.roc_auc(y, scores)[::2])},
        "8×",
        rounds=1,
    )
    ends = ("{:.4f} to {:.4f}".format(*found[name]) for name in ("ours", "peer"))
    yield ["Its interval", next(ends), "rapidstats", next(ends), "", "the same"]

    for classes in (2, 10):
        both = labels(10_000_000, classes)
        ours, peer = (partial(f, *both) for f in (cf.metrics.confusion_matrix, sk.confusion_matrix))
        yield row(
            f"Confusion matrix, 10M labels, {classes} classes", ours, {"scikit-learn": peer}, "20×"
        )


def label_types():
    for rows, classes in ((100, 3), (500_000, 10), (500_000, 1_000)):
        codes = labels(rows, classes)
        names = np.array([f"class {index}" for index in range(classes)])
        forms = {
            "integers": lambda column: column,
            "strings": names.take,
            "pandas strings": lambda column, names=names: pd.Series(names[column]),
            "polars strings": lambda column, names=names: pl.Series(names[column]),
        }
        for form in forms if classes == 10 else ("integers", "strings"):
            both = [forms[form](column) for column in codes]
            ours, peer = (
                partial(f, *both) for f in (cf.metrics.confusion_matrix, sk.confusion_matrix)
            )
            work = f"{rows:,} {form}, {classes:,} classes"
            yield row(work, ours, {"scikit-learn": peer}, rounds=1 if rows > 1000 else 5)


def every_metric(rows: int):
    ours = cf.metrics
    y, predicted = labels(rows, 10)
    truth, score = binary(rows, np.float64)
    profiles, classes = make_pool(rows // 2, 1, 10)
    table = profiles[:, 0]
    contests = {
        "accuracy": (ours.accuracy, sk.accuracy_score, y, predicted),
        "balanced accuracy": (ours.balanced_accuracy, sk.balanced_accuracy_score, y, predicted),
        "macro F1": (ours.macro_f1, partial(sk.f1_score, average="macro"), y, predicted),
        "MCC": (ours.mcc, sk.matthews_corrcoef, y, predicted),
        "kappa": (ours.kappa, sk.cohen_kappa_score, y, predicted),
        "AUC": (ours.roc_auc, sk.roc_auc_score, truth, score),
        "average precision": (ours.average_precision, sk.average_precision_score, truth, score),
        "ROC curve": (ours.roc_curve, sk.roc_curve, truth, score),
        "Brier score": (ours.brier_score, sk.brier_score_loss, truth, score),
        "log loss": (ours.log_loss, sk.log_loss, classes, table),
        "top-2 accuracy": (ours.top_k_accuracy, sk.top_k_accuracy_score, classes, table),
    }
    flags = truth.astype(np.uint8)
    others = {
        name: {
            "rapidstats": partial(getattr(rapidstats.metrics, function), truth, score),
            "scors": partial(getattr(scors, function), flags, score),
        }
        for name, function in (("AUC", "roc_auc"), ("average precision", "average_precision"))
    }
    others["Brier score"] = {"rapidstats": partial(rapidstats.metrics.brier_loss, truth, score)}
    for kind in ("ovr", "ovo"):
        functions = (partial(f, multi_class=kind) for f in (ours.roc_auc, sk.roc_auc_score))
        contests[f"AUC, {kind}"] = (*functions, classes, table)
    for name, (own, peer, *data) in contests.items():
        work = f"{name}, {len(data[0]):,} rows"
        peers = {"scikit-learn": partial(peer, *data)} | others.get(name, {})
        yield row(work, partial(own, *data), peers, rounds=2 if rows > 1000 else 5)


def awkward_input(rows: int):
    """Weights, ties and labels that are not 0 and 1, beside the compiled peers."""
    y, score = binary(rows, np.float64)
    flags, weights = y.astype(np.uint8), np.random.default_rng(0).random(rows)
    for name, function in (("AUC", "roc_auc"), ("average precision", "average_precision")):
        ours, peer = getattr(cf.metrics, function), getattr(scors, function)
        for form, truth, scores, own in (
            ("weighted", y, score, weights),
            ("101 distinct scores", y, score.round(2), None),
            ("labels −1.0 and 1.0", 2.0 * y - 1, score, None),
        ):
            yield row(
                f"{name}, {form}",
                partial(ours, truth, scores, sample_weight=own),
                {"scors": partial(peer, flags, scores, weights=own)},
                rounds=5,
            )
    for work, own in (("confusion matrix", None), ("confusion matrix, weighted", weights)):
        ours, peer = (
            partial(each.metrics.confusion_matrix, *labels(rows, 2), sample_weight=own)
            for each in (cf, rapidstats)
        )
        yield row(work, ours, {"rapidstats": peer}, rounds=5)


def significance_tests():
    table = np.random.default_rng(0).random((30, 20))
    tied = table[:12, :2].round(1).T
    contests = {
        "paired t, 30 folds": (cf.stats.paired_t_test, stats.ttest_rel, *table.T[:2]),
        "Wilcoxon, 30 data sets": (cf.stats.wilcoxon, stats.wilcoxon, *table.T[:2]),
        "Wilcoxon, 12 with ties": (cf.stats.wilcoxon, stats.wilcoxon, *tied),
        "Friedman, 30 × 20": (cf.stats.friedman, lambda t: stats.friedmanchisquare(*t.T), table),
        "McNemar": (cf.stats.mcnemar_counts, lambda a, b: stats.binomtest(a, a + b), 40, 60),
    }
    for work, (own, peer, *data) in contests.items():
        yield row(work, partial(own, *data), {"SciPy": partial(peer, *data)}, rounds=5)


def point_figures(y, table):
    """Most of what `evaluate` gives, without any interval."""
    predicted = table.argmax(axis=1)
    sk.confusion_matrix(y, predicted)
    sk.precision_recall_fscore_support(y, predicted, zero_division=np.nan)
    sk.matthews_corrcoef(y, predicted)
    sk.cohen_kappa_score(y, predicted)
    sk.log_loss(y, table)
    sk.brier_score_loss(y, table)
    scores = table[:, 1] if table.shape[1] == 2 else table
    sk.roc_auc_score(y, scores, multi_class="ovr")
    sk.average_precision_score(y, scores)


def whole_evaluations():
    for rows, classes in ((1_000, 2), (100_000, 10), (20_000, 1_000), (3_000_000, 2)):
        profiles, y = make_pool(rows, 1, classes)
        ours, peer = (partial(f, y, profiles[:, 0]) for f in (cf.evaluate, point_figures))
        peers = {"scikit-learn, no intervals": peer}
        yield row(f"{rows:,} rows, {classes:,} classes", ours, peers, "", 1 if rows > 1000 else 3)


def shared_resamples():
    """What `compare` does to correct for having picked the winner."""
    profiles, y = make_pool(100_000, 20, 2)
    tables = [np.ascontiguousarray(profiles[:, member]) for member in range(20)]
    candidates = [Predictions(y, table.argmax(axis=1), 2, table, positive=1) for table in tables]

    def resample(metric):
        rng = np.random.default_rng(0)
        units = cf.stats.make_units(len(y), np.arange(len(y)) // 5, rng)
        weights = cf.stats.draw_resamples(units.count, 1000, rng)
        for candidate in candidates:
            prepared = cf.metrics.prepare(metric, candidate, units)
            prepared(weights), prepared(weights == 0)

    times = race({name: partial(resample, name) for name in ("error", "f1", "log_loss", "auc")}, 2)
    return [[name, seconds(time)] for name, time in times.items()]


def main() -> None:
    print_table("Metrics at scale", HEADER, targets())
    print_table("Confusion matrix, by type of label", HEADER, label_types())
    print_table("Every metric", HEADER, [*every_metric(200), *every_metric(1_000_000)])
    print_table("Awkward input, 1,000,000 rows", HEADER, awkward_input(1_000_000))
    print_table("Tests", HEADER, significance_tests())
    print_table("`evaluate`, with all intervals and curves", HEADER, whole_evaluations())
    title = "20 models × 100k grouped rows × 1,000 shared resamples, in and out of the bag"
    print_table(title, ["Metric", "Time"], shared_resamples())


if __name__ == "__main__":
    main()
