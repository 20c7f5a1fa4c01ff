"""Times DESlib for benchmarks.templates, in the environment that DESlib needs.

    python deslib_timing.py POOL.npz TRAINING_ROWS METHOD...

Members answer from stored profiles, so the time is that of the selection alone.
"""

import json
import sys
import time

import numpy as np
from deslib.dcs import OLA
from deslib.des import KNOP, KNORAE, KNORAU
from sklearn.base import BaseEstimator, ClassifierMixin

METHODS = {"OLA": OLA, "KNORA-E": KNORAE, "KNORA-U": KNORAU, "KNOP": KNOP}


class StoredMember(ClassifierMixin, BaseEstimator):
    """Tells the training rows from the test rows by their number."""

    def __init__(self, training, test):
        self.training, self.test = training, test
        self.classes_ = np.arange(training.shape[1])

    def fit(self, X, y):
        return self

    def predict_proba(self, X):
        return self.training if len(X) == len(self.training) else self.test

    def predict(self, X):
        return self.predict_proba(X).argmax(axis=1)


def main() -> None:
    data, cut = np.load(sys.argv[1]), int(sys.argv[2])
    profiles, features, y = data["profiles"], data["features"], data["y"]
    by_member = np.ascontiguousarray(profiles.transpose(1, 0, 2))
    members = [StoredMember(each[:cut], each[cut:]) for each in by_member]
    results = {}
    for name in sys.argv[3:]:
        times = []
        while len(times) < 3 and sum(times) < 1.5:
            start = time.perf_counter()
            model = METHODS[name](members, k=7, n_jobs=-1).fit(features[:cut], y[:cut])
            predicted = model.predict(features[cut:])
            times.append(time.perf_counter() - start)
        results[name] = (min(times), float((predicted != y[cut:]).mean()))
    print(json.dumps(results))


if __name__ == "__main__":
    main()
