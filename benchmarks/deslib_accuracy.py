"""DESlib's out-of-fold probabilities for benchmarks.accuracy, in the environment that it needs.

    python deslib_accuracy.py POOL.npz OUT.npz

The features are the flattened profiles, from which each member reads its own answer.
"""

import sys

import numpy as np
from deslib.des import KNOP, KNORAU, METADES
from sklearn.base import BaseEstimator, ClassifierMixin

METHODS = {"DESlib KNORA-U": KNORAU, "DESlib META-DES": METADES, "DESlib KNOP": KNOP}


class ColumnsMember(ClassifierMixin, BaseEstimator):
    def __init__(self, position, n_classes):
        self.position, self.n_classes = position, n_classes
        self.classes_ = np.arange(n_classes)

    def fit(self, X, y):
        return self

    def predict_proba(self, X):
        return X[:, self.position * self.n_classes :][:, : self.n_classes]

    def predict(self, X):
        return self.predict_proba(X).argmax(axis=1)


if __name__ == "__main__":
    data = np.load(sys.argv[1])
    profiles, y, folds = data["profiles"].astype(float), data["y"], data["folds"]
    n_rows, n_members, n_classes = profiles.shape
    flat = profiles.reshape(n_rows, -1)
    members = [ColumnsMember(position, n_classes) for position in range(n_members)]
    fused = {name: np.empty((n_rows, n_classes)) for name in METHODS}
    for name, method in METHODS.items():
        for fold in np.unique(folds):
            test = folds == fold
            model = method(members, voting="soft", random_state=0).fit(flat[~test], y[~test])
            fused[name][test] = model.predict_proba(flat[test])
    np.savez(sys.argv[2], **fused)
