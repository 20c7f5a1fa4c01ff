"""How often `compare` says "better" when it is, and when it is not."""

from collections import Counter

import numpy as np
from scipy.special import softmax

import classifuse as cf
from benchmarks.harness import print_table
from classifuse.arrays import Floats, Ints
from classifuse.parallel import map_tasks

ROWS, RUNS = 400, 200


def with_true_posterior(seed: int, n_classes: int, noise: float) -> tuple[Floats, Ints]:
    """The first of five members is the true posterior, which no fusion can beat."""
    rng = np.random.default_rng(seed)
    logits = 1.5 * rng.standard_normal((ROWS, 1, n_classes))
    y = (logits[:, 0] + rng.gumbel(size=(ROWS, n_classes))).argmax(axis=1)
    errors = noise * rng.standard_normal((ROWS, 5, n_classes))
    errors[:, 0] = 0
    return softmax(logits + errors, axis=2), y


def with_independent_errors(seed: int, n_classes: int, signal: float) -> tuple[Floats, Ints]:
    """Five equally good members, each of which sees the class through noise of its own."""
    rng = np.random.default_rng(seed)
    y = rng.integers(n_classes, size=ROWS)
    seen = rng.standard_normal((ROWS, 5, n_classes))
    seen[np.arange(ROWS), :, y] += signal
    return softmax(signal * seen, axis=2), y


def outcome(make, seed: int, n_classes: int, size: float, metric: str) -> str:
    result = cf.compare(*make(seed, n_classes, size), metric=metric, random_state=seed, n_jobs=1)
    return result.verdict["best_member"].outcome


def main() -> None:
    cases = [
        ("True posterior among near copies", with_true_posterior, 2, 0.3, "error", "≤ 5%"),
        ("True posterior among noisy copies", with_true_posterior, 3, 1.0, "error", "≤ 5%"),
        ("True posterior among near copies", with_true_posterior, 3, 0.3, "log_loss", "≤ 5%"),
        ("Independent errors, 24% each", with_independent_errors, 2, 1.0, "error", "≥ 95%"),
        ("Independent errors, 37% each", with_independent_errors, 3, 1.0, "error", "≥ 95%"),
        ("Independent errors, 10% each", with_independent_errors, 2, 1.8, "error", "≥ 95%"),
    ]
    rows = []
    for title, make, n_classes, size, metric, target in cases:
        runs = [(make, seed, n_classes, size, metric) for seed in range(RUNS)]
        found = Counter(map_tasks(outcome, runs))
        shares = [f"{found[name] / RUNS:.1%}" for name in ("better", "inconclusive", "worse")]
        rows.append([title, n_classes, metric, *shares, target])
    header = ["Five members", "Classes", "Metric", "Better", "Inconclusive", "Worse", "Target"]
    print_table(f"Verdicts against the best member: {RUNS} runs of {ROWS} rows", header, rows)


if __name__ == "__main__":
    main()
