"""Checks on what an estimator is given, in the words that scikit-learn's contract expects."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import assert_all_finite, column_or_1d, validate_data

from classifuse.arrays import Array, Floats, Ints
from classifuse.dataset import Dataset, Feature
from classifuse.errors import ClassifuseError
from classifuse.labels import encode_labels
from classifuse.metrics.inputs import columns_by_name


@contextmanager
def _as_our_error() -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ClassifuseError(str(error)) from error


def as_in_training(estimator: Any, X: Any) -> Any:
    """X with the columns that the estimator was fitted on, if both have names."""
    return columns_by_name(X, getattr(estimator, "feature_names_in_", None))


def validate_table(estimator: Any, X: Any, **options: Any) -> Any:
    """scikit-learn's `validate_data`, raising our error."""
    with _as_our_error():
        return validate_data(estimator, X, **options)


def check_target(y: ArrayLike | None, n_rows: int) -> tuple[Array, Ints]:
    """The sorted classes, at least two, and each row's index among them."""
    if y is None:
        raise ClassifuseError("Training requires y to be passed, but the target y is None.")
    with _as_our_error():
        labels = column_or_1d(y, warn=True)
        if labels.dtype.kind == "f":
            assert_all_finite(labels, input_name="y")
            if type_of_target(labels) == "continuous":
                raise ValueError("y is continuous, but a classifier needs classes.")
    if len(labels) != n_rows:
        raise ClassifuseError(f"X has {n_rows} rows, but y has {len(labels)}.")
    if not n_rows:
        raise ClassifuseError("There are no rows to train on.")
    classes, codes = encode_labels(labels)
    if len(classes) < 2:
        raise ClassifuseError(f"y has only one class, {str(classes[0])!r}; at least 2 are needed.")
    return classes, codes


def total_weight(weights: Floats) -> int:
    """How many rows the weights stand for: their sum, kept within 1 to 10 times the rows."""
    n_rows = np.count_nonzero(weights)
    return round(float(np.clip(weights.sum(), n_rows, 10 * n_rows)))


def numeric_dataset(X: ArrayLike, y: ArrayLike, notes: tuple[str, ...] = ()) -> Dataset:
    """A `Dataset` whose features are all numbers."""
    try:
        table = np.asarray(X, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise ClassifuseError(
            "X must hold numbers; read_dataset takes tables with text."
        ) from error
    if table.ndim != 2 or not table.size:
        raise ClassifuseError(f"X must be (rows, features), but has shape {table.shape}.")
    features = tuple(Feature(f"x{column + 1}") for column in range(table.shape[1]))
    return Dataset(table, np.asarray(y), features, notes=notes)
