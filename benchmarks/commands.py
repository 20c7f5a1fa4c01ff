"""Whole commands, from start-up to exit, beside the scripts that they replace."""

import os
import sys
import tempfile
from pathlib import Path

from benchmarks.harness import make_pool, print_table
from benchmarks.processes import CLASSIFUSE, in_child, measure, race_commands

COMPARE_SCRIPT = """
import glob
import numpy as np, pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict

labels = pd.read_csv("labels.csv", index_col="id")["label"]
files = sorted(glob.glob("m*.csv"))
members = [pd.read_csv(file, index_col="id").loc[labels.index].to_numpy() for file in files]
y = labels.to_numpy()
mean = np.mean(members, axis=0).argmax(axis=1)
stacked = cross_val_predict(LogisticRegression(max_iter=1000), np.hstack(members), y, cv=5)
gain = (stacked == y).astype(float) - (mean == y)
rng = np.random.default_rng(0)
gains = [gain[rng.integers(len(y), size=len(y))].mean() for _ in range(1000)]
print(gain.mean(), np.quantile(gains, [0.025, 0.975]))
"""
EVALUATE_SCRIPT = """
import pandas as pd
from sklearn import metrics

y = pd.read_csv("labels.csv", index_col="id")["label"]
scores = pd.read_csv("m00.csv", index_col="id").loc[y.index].to_numpy()
predicted = scores.argmax(axis=1)
print(metrics.confusion_matrix(y, predicted), metrics.classification_report(y, predicted))
print(metrics.matthews_corrcoef(y, predicted), metrics.cohen_kappa_score(y, predicted))
print(metrics.log_loss(y, scores), metrics.brier_score_loss(y, scores))
scores = scores[:, 1] if scores.shape[1] == 2 else scores
print(metrics.roc_auc_score(y, scores, multi_class="ovr"))
print(metrics.average_precision_score(y, scores))
"""
PREDICT_SCRIPT = """
import glob
import pandas as pd

members = [pd.read_csv(file, index_col="id") for file in sorted(glob.glob("m*.csv"))]
mean = sum(members) / len(members)
mean.assign(prediction=mean.to_numpy().argmax(axis=1)).to_csv("out.csv")
"""


def write_pool(folder: str, rows: int, members: int, classes: int) -> None:
    """A CSV file for each member, as pandas saves it, and their labels."""
    import pandas as pd

    profiles, y = make_pool(rows, members, classes, seed=7)
    pd.DataFrame({"label": y}).to_csv(f"{folder}/labels.csv", index_label="id")
    for member in range(members):
        frame = pd.DataFrame(profiles[:, member]).add_prefix("prob_")
        frame.to_csv(f"{folder}/m{member:02}.csv", index_label="id")


def _race(job: str, shape: tuple[int, int, int], target: str) -> list[str]:
    with tempfile.TemporaryDirectory() as name:
        in_child("benchmarks.commands.write_pool", name, *shape)
        files = sorted(path.name for path in Path(name).glob("m*.csv"))
        script, arguments = {
            "compare": (COMPARE_SCRIPT, ["--labels", "labels.csv"]),
            "evaluate": (EVALUATE_SCRIPT, ["--labels", "labels.csv"]),
            "predict": (PREDICT_SCRIPT, ["--method", "mean", "-o", "out.csv"]),
        }[job]
        commands = {
            "ours": [*CLASSIFUSE, job, *files, *arguments],
            "script": [sys.executable, "-c", script],
            # Threads slow scikit-learn's solver on some machines, so the script gets both ways.
            "serial": ["env", "OMP_NUM_THREADS=1", sys.executable, "-c", script],
        }
        ours, *scripts = race_commands(commands, Path(name)).values()
    theirs = min(scripts)
    return [
        f"`{job}`, " + "{:,} × {} × {}".format(*shape),
        f"{ours.seconds:.2f} s, {ours.megabytes:.0f} MB",
        f"{theirs.seconds:.2f} s, {theirs.megabytes:.0f} MB",
        f"{theirs.seconds / ours.seconds:.2f}×",
        target,
    ]


def _first_runs() -> list[list[str]]:
    with tempfile.TemporaryDirectory() as name:
        cold = ["env", f"NUMBA_CACHE_DIR={name}{os.sep}cache", *CLASSIFUSE]
        rows = []
        for arguments in (["--help"], ["demo", "--report", "page.html"]):
            first, later = (measure([*cold, *arguments], Path(name)) for _ in range(2))
            rows.append([f"`{arguments[0]}`", f"{first.seconds:.2f} s", f"{later.seconds:.2f} s"])
    return rows


def main() -> None:
    jobs = [
        ("evaluate", (1_000, 1, 2), "2×"),
        ("evaluate", (1_000, 1, 10), "2×"),
        ("evaluate", (1_000_000, 1, 4), ""),
        ("compare", (1_000, 5, 3), ""),
        ("compare", (100_000, 10, 10), "2×, in no more memory"),
        ("predict", (100_000, 10, 10), ""),
        ("predict", (1_000_000, 3, 4), ""),
    ]
    header = ["Rows × members × classes", "classifuse", "Script", "Ratio", "Target"]
    print_table("Whole commands", header, [_race(*job) for job in jobs])
    print_table("First run, which compiles kernels", ["Command", "First", "Later"], _first_runs())


if __name__ == "__main__":
    main()
