"""Checking what users hand to a metric: labels, weights, costs and the positive class."""

from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from classifuse.arrays import Array, Bools, Floats, Ints
from classifuse.distinct import Slots, is_masked
from classifuse.errors import ClassifuseError, listing
from classifuse.labels import (
    check_classes,
    check_discrete,
    code_slots,
    conventional_pair,
    conventional_positive,
    match_labels,
    recode,
    refuse_missing,
    sort_slots,
)

_HEAVIEST = 1e50  # Variances take powers of the weights, which must neither overflow nor vanish.


def check_rows(n_rows: int, found: int, name: str) -> None:
    """Refuse an empty truth, or a column of another length."""
    if found != n_rows:
        raise ClassifuseError(f"y_true has {n_rows:,} rows, but {name} has {found:,}.")
    if not n_rows:
        raise ClassifuseError("There are no rows to evaluate.")


def check_column(column: ArrayLike, n_rows: int, name: str) -> Array:
    """One value for each row."""
    values = np.asarray(column)
    if values.shape != (n_rows,):
        raise ClassifuseError(
            f"{name} has shape {values.shape}, but needs one value for each of the {n_rows:,} rows."
        )
    return values


def check_count(value: object, name: str) -> None:
    """Refuse an option that is not a whole number from 1 up."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < 1:
        raise ClassifuseError(f"{name} must be a whole number from 1 up, not {value!r}.")


def as_numbers(values: Any, name: str) -> Floats:
    """Float32 or float64, copied only if it is neither."""
    try:
        if _is_nullable_frame(values):  # NumPy would make an object of every cell.
            values = values.to_numpy(np.float64, na_value=np.nan)
        array = np.asarray(values)
        if is_masked(values):
            array = np.where(values.mask, np.nan, array)
        elif array.dtype == object and hasattr(values, "isna"):
            array = np.where(values.isna(), np.nan, array)
        if array.dtype.kind in "cmM":
            raise TypeError(f"it holds {array.dtype}")
        return array if array.dtype == np.float32 else np.asarray(array, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise ClassifuseError(f"{name} must hold numbers: {error}.") from error


def check_weights(sample_weight: ArrayLike | None, n_rows: int) -> Floats | None:
    """Sample weights as float64: finite, not negative and not all zero."""
    if sample_weight is None:
        return None
    weights = as_numbers(sample_weight, "sample_weight").astype(np.float64, copy=False)
    check_column(weights, n_rows, "sample_weight")
    heaviest = weights.max(initial=0)
    if not (weights.min(initial=0) >= 0 and 0 < heaviest < np.inf):
        raise ClassifuseError("sample_weight must be finite, not negative and not all zero.")
    if not 1 / _HEAVIEST <= heaviest <= _HEAVIEST:
        raise ClassifuseError(
            f"The largest sample_weight is {heaviest:g}, too far from 1 to compute with. "
            "Divide the weights by it."
        )
    return weights


def check_costs(costs: Any, classes: Array) -> Floats | None:
    """A cost matrix as [true class, predicted class].

    It is an array in the order of the classes, a pandas frame with classes as index and columns,
    or a mapping from (true, predicted), in which other mistakes cost 1.
    """
    if costs is None:
        return None
    size = len(classes)
    if isinstance(costs, Mapping):
        if not all(isinstance(pair, tuple) and len(pair) == 2 for pair in costs):
            raise ClassifuseError("The keys of costs must be (true class, predicted class).")
        matrix = 1 - np.eye(size)
        rows, columns = (_find([pair[i] for pair in costs], classes, "costs") for i in (0, 1))
        matrix[rows, columns] = as_numbers(list(costs.values()), "costs")
    else:
        matrix = as_numbers(costs, "costs").astype(np.float64)
        if matrix.shape != (size, size):
            raise ClassifuseError(
                f"costs has shape {matrix.shape}, but needs a row (true) and a column (predicted) "
                f"for each of the {size} classes {listing(classes)}."
            )
        names = column_names(costs)
        if names is not None and hasattr(costs, "index"):
            rows, columns = (_find(list(axis), classes, "costs") for axis in (costs.index, names))
            matrix = matrix[np.ix_(np.argsort(rows), np.argsort(columns))]
    if not np.isfinite(matrix).all():
        raise ClassifuseError("costs must be finite.")
    return matrix


def column_names(table: Any) -> list[Any] | None:
    """The names of a frame's columns or of a series, unless they are only its library's default."""
    if hasattr(table, "columns"):
        names = list(table.columns)
        counter = type(table.columns).__name__ == "RangeIndex" and names == list(range(len(names)))
        return None if counter or names == [f"column_{i}" for i in range(len(names))] else names
    name = getattr(table, "name", None)
    return None if name is None or name == "" else [name]


def columns_by_name(table: Any, names: Sequence[Any] | Array | None) -> Any:
    """A frame's columns in the order that they had in training. Anything else is left as it is."""
    given = column_names(table) if names is not None and hasattr(table, "columns") else None
    if names is None or given is None or given == list(names):
        return table
    if absent := sorted(set(names) - set(given), key=str):
        raise ClassifuseError(
            f"The model was fitted on the columns {listing(absent)}, but the table has only "
            f"{listing(given)}."
        )
    return table[list(names)]


def find_positive(classes: Array, positive: Any = None) -> int | None:
    """The index of the class named, or else of the conventional one. Scores never decide it."""
    if positive is None:
        return conventional_positive(classes)
    return int(_find([positive], classes, "positive")[0])


def with_other_class(seen: Array, positive: Any) -> Array:
    """Where the rows happen to hold one class, add the positive one or its conventional partner."""
    if len(seen) != 1:
        return seen
    if positive is not None and match_labels([positive], seen)[0] < 0:
        return np.sort(check_classes([seen[0], positive]))
    pair = conventional_pair(seen[0])
    return seen if pair is None else pair


def code_both(
    truth: Slots, predicted: Slots, used: tuple[Bools, Bools], classes: ArrayLike | None
) -> tuple[Array, Ints, Ints]:
    """The classes of truth and predictions together, and the code of each slot of either."""
    known, true_codes = code_slots(truth, used[0], classes, name="y_true")
    refuse_missing(predicted, used[1], "The prediction")
    guessed, codes = sort_slots(predicted, used[1], "the prediction")
    if classes is None:
        check_discrete(guessed, len(predicted.index), "The prediction")
        new = guessed[match_labels(guessed, known) < 0]
        if len(new):
            unlike = (known.dtype.kind in "biuf") != (new.dtype.kind in "biuf")
            if unlike or (len(new) == len(guessed) > 1 and len(known) > 1):
                raise ClassifuseError(
                    f"The prediction holds {listing(new)}, but y_true holds {listing(known)}. "
                    "Name the classes the same way in both."
                )
            known, true_codes = code_slots(truth, used[0], np.union1d(known, new), name="y_true")
    return known, true_codes, recode(guessed, codes, known, "The prediction")


def _is_nullable_frame(values: Any) -> bool:
    """Whether this is a pandas frame of numbers, with some in pandas' own types or Arrow's."""
    if not (hasattr(values, "isna") and hasattr(values, "columns")):
        return False
    types = set(values.dtypes)
    numeric = all(dtype.kind in "biuf" for dtype in types)
    return numeric and not all(isinstance(dtype, np.dtype) for dtype in types)


def _find(labels: list[Any], classes: Array, name: str) -> Ints:
    positions = match_labels(labels, classes)
    if (positions < 0).any():
        unknown = (label for label, at in zip(labels, positions, strict=True) if at < 0)
        raise ClassifuseError(
            f"{name} names {listing(unknown)}, but the classes are {listing(classes)}."
        )
    return positions
