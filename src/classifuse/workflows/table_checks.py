"""What a table of features allows: distances between rows, and folds that ignore copies."""

import numpy as np

from classifuse.arrays import Ints
from classifuse.dataset import Dataset

_TOLERATED_COPIES = 0.1  # Of the rows.
_FEWEST_VALUES = 20  # In a feature that makes a chance match unlikely.


def is_measurable(dataset: Dataset) -> bool:
    """Whether rows have distances. Those between category codes, or empty cells, mean nothing."""
    return not any(it.categories for it in dataset.features) and bool(np.isfinite(dataset.X).all())


def copied_rows(dataset: Dataset) -> Ints | None:
    """Each row's original, if many rows are copies, as oversampling or a careless join makes.

    A member would be tested on rows that it has seen. Rows that merely happen to match, as with
    a few categories, match new rows just as often, and are left alone.
    """
    X = np.nan_to_num(dataset.X, nan=np.inf)
    _, firsts, originals = np.unique(X, axis=0, return_index=True, return_inverse=True)
    n_copies = len(X) - len(firsts)
    if n_copies <= _TOLERATED_COPIES * len(X):
        return None
    most_values = max(len(np.unique(column)) for column in X[firsts].T)
    varied = most_values >= max(_FEWEST_VALUES, len(firsts) / 20)
    y = np.asarray(dataset.y)
    agreeing = np.count_nonzero(y != y[firsts][originals]) <= n_copies / 100
    return originals if varied and agreeing else None
