"""The accuracy of every fuser, beside scikit-learn's stacking, greedy selection and DESlib.

    python -m benchmarks.accuracy [pools] [real] [stress] [constants] [rules]

DESlib needs an environment of its own: set DESLIB_PYTHON to that environment's interpreter.
"""

import itertools
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
from sklearn.linear_model import LogisticRegression

import classifuse as cf
from benchmarks.harness import DATA, print_table
from benchmarks.pools import Pool, real_pools, saved_pools, stress_cases
from classifuse.arrays import Array, Floats, Ints
from classifuse.fusion import FUSERS
from classifuse.fusion.pooling import fuser, newton
from classifuse.metrics import Predictions, score

# From training profiles, their classes and test profiles to the test rows' probabilities.
Method = Callable[[Floats, Ints, Floats], Array]
STACKING = "scikit-learn stacking"


def ours(name: str, output: str = "predict_proba", **options: Any) -> Method:
    def run(train: Floats, y: Ints, test: Floats) -> Array:
        model = cf.make_fuser(name, random_state=0, **options)
        return getattr(model.fit(train, y, classes=np.arange(train.shape[2])), output)(test)

    return run


def stacking(train: Floats, y: Ints, test: Floats) -> Floats:
    """What StackingClassifier fits. It takes no NaN, so a missing member gets the others' mean."""

    def flat(profiles: Floats) -> Floats:
        mean = np.nansum(profiles, axis=1, keepdims=True)
        mean /= np.maximum(mean.sum(axis=2, keepdims=True), 1)
        return np.where(np.isnan(profiles), mean, profiles).reshape(len(profiles), -1)

    model = LogisticRegression(max_iter=1000).fit(flat(train), y)
    probabilities = np.zeros((len(test), train.shape[2]))
    probabilities[:, model.classes_] = model.predict_proba(flat(test))
    return probabilities


def out_of_fold(method: Method, pool: Pool) -> tuple[Array, Ints]:
    """The method's outputs for the tested rows, and those rows' classes."""
    profiles, y, folds = pool
    tests = [folds == fold for fold in range(folds.max() + 1)]
    outputs = [method(profiles[~test], y[~test], profiles[test]) for test in tests]
    return np.concatenate(outputs), np.concatenate([y[test] for test in tests])


def figures(probabilities: Floats, y: Ints) -> Floats:
    """The error, and the log loss with probabilities clipped at 1e-6."""
    right = np.clip(probabilities[np.arange(len(y)), y], 1e-6, 1)
    return np.array([(probabilities.argmax(axis=1) != y).mean(), -np.log(right).mean()])


def measure(method: Method, pools: Iterable[Pool]) -> Floats:
    return np.array([figures(*out_of_fold(method, pool)) for pool in pools])


def measure_deslib(pools: Iterable[Pool]) -> dict[str, Floats]:
    interpreter = os.environ.get("DESLIB_PYTHON")
    if not interpreter:
        print("\nDESlib was skipped: set DESLIB_PYTHON to a Python that has it.")
        return {}
    found: dict[str, list[Floats]] = {}
    for pool in pools:
        with tempfile.TemporaryDirectory() as folder:
            given, fused = Path(folder, "pool.npz"), Path(folder, "fused.npz")
            np.savez(given, **pool._asdict())
            script = Path(__file__).with_name("deslib_accuracy.py")
            subprocess.run([interpreter, "-Wignore", script, given, fused], check=True)
            with np.load(fused) as outputs:
                for name, probabilities in outputs.items():
                    found.setdefault(name, []).append(figures(probabilities, pool.y))
    return {name: np.array(each) for name, each in found.items()}


def log_ratios(measured: Floats, of_mean: Floats) -> Floats:
    """Errors get 0.001 added, so that one nearly solved pool cannot decide the average."""
    softening = np.array([0.001, 0])
    return np.log((measured + softening) / (of_mean + softening))


def averaged(logs: Floats) -> list[str]:
    return [f"{ratio:.3f}" for ratio in np.exp(logs.mean(axis=0))]


def pools_table() -> None:
    pools = list(saved_pools().values())
    results = {f"`{name}`": measure(ours(name), pools) for name in FUSERS}
    results |= {STACKING: measure(stacking, pools), **measure_deslib(pools)}
    rows = [
        (name, *averaged(log_ratios(each, results["`mean`"]))) for name, each in results.items()
    ]
    header = ("Method", "Error ratio (auto's target 0.885)", "Log-loss ratio (0.58)")
    print_table("The sixteen pools, against the mean", header, sorted(rows, key=lambda row: row[1]))


def real_table() -> None:
    pools = real_pools()
    names = ("auto", "log-linear", "greedy", "mean")
    results = {f"`{name}`": measure(ours(name), pools.values()) for name in names}
    results |= {STACKING: measure(stacking, pools.values()), **measure_deslib(pools.values())}
    rows = [
        (name, *(f"{error:.2%}, {loss:.4f}" for error, loss in each))
        for name, each in results.items()
    ]
    print_table("Practitioners' predictions: error, log loss", ("Method", *pools), rows)


def stress_table() -> None:
    methods = {"`auto`": ours("auto"), "`greedy`": ours("greedy"), STACKING: stacking}
    rows = []
    for case, pools in stress_cases(list(saved_pools().values())):
        of_mean = measure(ours("mean"), pools)
        ratios = [averaged(log_ratios(measure(each, pools), of_mean)) for each in methods.values()]
        rows.append((case, *map(", ".join, ratios)))
    print_table("Harder cases: error ratio, log-loss ratio", ("Case", *methods), rows)


def constants_table() -> None:
    pools = list(saved_pools().values())
    of_mean, logs = measure(ours("mean"), pools), []
    for member, loose, inertia in itertools.product([3, 10, 30], [1, 3, 10], [0.1, 0.5, 2]):
        with (
            patch.multiple(fuser, MEMBER_PRECISION=float(member), LOOSE_PRECISION=float(loose)),
            patch.object(newton, "INERTIA", inertia),
        ):
            logs.append(log_ratios(measure(ours("auto"), pools), of_mean))
    grid = np.array(logs)  # (settings, pools, figures)
    rows = [("as shipped", *averaged(log_ratios(measure(ours("auto"), pools), of_mean)))]
    for figure, name in enumerate(["error", "log loss"]):
        chosen = (grid.sum(axis=1, keepdims=True) - grid)[:, :, figure].argmin(axis=0)
        held_out = grid[chosen, np.arange(len(pools))]
        rows.append((f"chosen by {name} on the other 15 pools", *averaged(held_out)))
    spans = [f"{each.min():.3f} to {each.max():.3f}" for each in np.exp(grid.mean(axis=1)).T]
    rows.append((f"all {len(grid)} settings", *spans))
    print_table("`auto`'s constants", ("Constants", "Error ratio", "Log-loss ratio"), rows)


def rules_table() -> None:
    saved = saved_pools()
    pools = {
        "pc1": saved["pc1"],
        "mallorn-tde": real_pools()["mallorn-tde"],
        "yeast": saved["yeast"],
    }

    def reached(metric: str, pool: Pool, rule: str) -> str:
        predicted, y = out_of_fold(ours("auto", "predict", metric=rule), pool)
        n_classes = pool.profiles.shape[2]
        rows = Predictions(y, predicted, n_classes, positive=1 if n_classes == 2 else None)
        return f"{score(metric, rows):.3f}"

    rows = []
    for metric in ("balanced_accuracy", "f1", "mcc", "kappa"):
        cells = (map(partial(reached, metric, pool), ("error", metric)) for pool in pools.values())
        rows.append((f"`{metric}`", *map(" → ".join, cells)))
    print_table("The most probable class → the metric's own rule", ("Metric", *pools), rows)


def main() -> None:
    if not DATA.is_dir():
        print(f"Skipped: there are no pools in {DATA}.")
        return
    tables = {
        "pools": pools_table,
        "real": real_table,
        "stress": stress_table,
        "constants": constants_table,
        "rules": rules_table,
    }
    for name in sys.argv[1:] or tables:
        tables[name]()


if __name__ == "__main__":
    main()
