"""The published study, and the default pool in nested cross-validation, over three seeds.

An argument, `paper` or `default`, runs one half.
"""

import sys

import numpy as np

from benchmarks.harness import DATA, print_table
from classifuse import study
from classifuse.io.paper_data import load_paper_data
from classifuse.workflows.published import COLUMNS

SEEDS = (0, 1, 2)


def percent(errors) -> str:
    return f"{100 * np.mean(errors):.2f}"


def error_table(title: str, runs) -> None:
    """Errors in percent, averaged over the runs."""
    names = [*runs[0].methods, "oracle"]
    errors = np.mean([run.to_frame()[names] for run in runs], axis=0)
    labels = [*runs[0].datasets, "**mean**"]
    rows = [[label, *map(percent, row)] for label, row in zip(labels, errors, strict=True)]
    if published := runs[0].published:
        rows.append(
            ["published", *(percent(published[n]) if n in published else "" for n in names)]
        )
        variation = [np.mean([run.mean[n].variation for run in runs]) for n in names[:-1]]
        rows.append(["variation", *(f"{value:.2f}" for value in variation), ""])
    print_table(title, ["Data set", *names], rows)


def paper(datasets) -> list[list[object]]:
    runs = [study(datasets, paper=True, random_state=seed) for seed in SEEDS]
    error_table(f"The published protocol: error in percent, mean of seeds {SEEDS}", runs)
    rows = [
        [claims[0].statement, sum(claim.held for claim in claims), claims[0].evidence]
        for claims in zip(*(run.claims for run in runs), strict=True)
    ]
    print_table("The paper's claims", ["Claim", "Seeds on which it held", "On seed 0"], rows)

    error = {name: np.mean([run.mean[name].error for run in runs]) for name in runs[0].methods}
    right_k = sum(
        all(set(run.datasets[name].k) == {run.datasets[name].published_k} for run in runs)
        for name in datasets
    )
    gap = error["knt"] - runs[0].published["knt"]
    targets = [
        ["The published k on all ten sets", right_k, right_k == 10],
        ["knt within 0.5 points of 8.46%", percent(error["knt"]), abs(gap) <= 0.005],
    ]
    for method, rivals in (("knt", ("majority", "mean", "dt")), ("auto", COLUMNS[:-1])):
        best = min(error[name] for name in rivals)
        found = f"{percent(error[method])} against {percent(best)}"
        targets.append([f"{method} below {', '.join(rivals)}", found, error[method] < best])
    return targets


def default(datasets) -> list[list[object]]:
    runs = [study(datasets, random_state=seed) for seed in SEEDS]
    error_table(f"The default pool, nested: error in percent, mean of seeds {SEEDS}", runs)
    errors = [run.mean["auto"].error for run in runs]
    found = f"{percent(errors)} (by seed: {', '.join(map(percent, errors))})"
    return [["The default pool with auto at 5.2% or less", found, np.mean(errors) <= 0.052]]


def main(parts=("paper", "default")) -> None:
    datasets = load_paper_data(DATA / "paper")
    halves = {"paper": paper, "default": default}
    targets = [target for part in parts for target in halves[part](datasets)]
    rows = [[target, found, "met" if met else "NOT met"] for target, found, met in targets]
    print_table("Targets", ["Target", "Found", "Outcome"], rows)


if __name__ == "__main__":
    main(sys.argv[1:] or ("paper", "default"))
