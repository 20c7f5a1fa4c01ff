"""BaggedMLP against scikit-learn's bagged networks of the same shape, on two cores."""

import warnings
from functools import partial

from sklearn.datasets import make_classification
from sklearn.ensemble import BaggingClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import minmax_scale

from benchmarks.harness import DATA, print_table, race
from classifuse import BaggedMLP
from classifuse.io.paper_data import load_paper_data

NETWORKS, EPOCHS, CORES = 25, 30, 2
# Data set, hidden units, and the ratio to reach.
CASES = [("satellite", 15, 6), ("texture", 20, 4), ("sonar", 10, 4), ("clouds", 5, 4)]


class QuietMLP(MLPClassifier):
    """Stopping after a set number of epochs is the plan, so it needs no warning."""

    def fit(self, X, y, sample_weight=None):
        with warnings.catch_warnings(action="ignore"):
            return super().fit(X, y, sample_weight)


def peer(hidden: int) -> BaggingClassifier:
    """Its default mini-batches of 200 make a two-hundredth of our weight updates."""
    network = QuietMLP(
        (hidden,),
        activation="logistic",
        solver="sgd",
        learning_rate_init=0.15,
        max_iter=EPOCHS,
        n_iter_no_change=EPOCHS,
    )
    return BaggingClassifier(network, NETWORKS, n_jobs=CORES, random_state=0)


def main() -> None:
    generated = make_classification(3000, 64, n_informative=20, n_classes=10, random_state=0)
    cases = [("generated", *generated, 20, 4)]
    if DATA.is_dir():
        sets = load_paper_data(DATA / "paper", [name for name, *_ in CASES])
        cases[:0] = [(name, sets[name].X, sets[name].y, *rest) for name, *rest in CASES]

    rows = []
    for name, X, y, hidden, target in cases:
        X = minmax_scale(X)
        ours, theirs = BaggedMLP(NETWORKS, hidden, EPOCHS, n_jobs=CORES), peer(hidden)
        if not rows:  # Compile our kernel and start the peer's processes.
            ours.fit(X[::20], y[::20])
            theirs.fit(X[::5], y[::5])
        seconds = race({"ours": partial(ours.fit, X, y), "peer": partial(theirs.fit, X, y)}, 2)
        shape = f"{len(X):,} × {X.shape[1]}, {hidden} hidden"
        times = (f"{seconds[who]:.3f} s" for who in ("ours", "peer"))
        rows.append(
            [name, shape, *times, f"{seconds['peer'] / seconds['ours']:.1f}×", f"{target}×"]
        )
    header = ["Data", "Shape", "BaggedMLP", "scikit-learn", "Ratio", "Target"]
    print_table(f"Training {NETWORKS} networks for {EPOCHS} epochs", header, rows)


if __name__ == "__main__":
    main()
