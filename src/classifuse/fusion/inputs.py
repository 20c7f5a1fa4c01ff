"""Checking what a caller gives a fuser, and matching its members and classes by name."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from classifuse.arrays import Array, Floats, Ints
from classifuse.distinct import find_slots
from classifuse.errors import ClassifuseError, listing
from classifuse.fusion.batch import as_floats
from classifuse.labels import check_classes, code_slots, encode_groups, match_labels
from classifuse.limits import MAX_CLASSES, MAX_MEMBERS, check_limit
from classifuse.metrics.inputs import as_numbers, check_column, check_weights
from classifuse.profiles import Profiles


class Input(NamedTuple):
    """What `fit` was given, with shapes checked and labels coded."""

    values: Array
    classes: Array
    codes: Ints | None = None
    weights: Floats | None = None
    groups: Array | None = None


def check_input(
    profiles: ArrayLike | Profiles,
    y: ArrayLike | None,
    *,
    classes: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    groups: ArrayLike | None = None,
) -> Input:
    """Check the arguments of `fit`, taking those left out from `Profiles`."""
    values = check_values(profiles)
    n_rows, _, n_classes = values.shape
    if isinstance(profiles, Profiles):
        if classes is not None and np.asarray(classes).tolist() != profiles.classes.tolist():
            raise ClassifuseError("Profiles name their own classes; leave out classes=.")
        classes = profiles.classes
        y = profiles.y if y is None else y
        groups = profiles.groups if groups is None else groups
        sample_weight = profiles.sample_weight if sample_weight is None else sample_weight
    names = None if classes is None else check_classes(classes).copy()
    if names is not None and len(names) != n_classes:
        raise ClassifuseError(
            f"classes has {len(names)} labels, but the profiles have {n_classes} class columns."
        )
    if y is None:
        return Input(values, np.arange(n_classes) if names is None else names)
    if n_rows == 0:
        raise ClassifuseError("The profiles have no rows.")
    names, codes = _check_labels(y, names, values.shape)
    weights = check_weights(sample_weight, n_rows)
    if weights is not None:
        # Weights that sum to one must not look like a single row beside a fuser's smoothing.
        weights = weights / min(1.0, weights[weights > 0].mean())
    coded = None if groups is None else check_column(encode_groups(groups)[1], n_rows, "groups")
    return Input(values, names, codes, weights, coded)


def check_values(profiles: ArrayLike | Profiles) -> Array:
    """The (samples, members, classes) array, not copied. Its values are checked in blocks later."""
    values = _numbers(profiles, "The profiles")
    if values.ndim != 3:
        raise ClassifuseError(
            f"The profiles have shape {values.shape}, but must be 3-D: (samples, members, "
            "classes). Join the members' probabilities with numpy.stack(..., axis=1)."
        )
    _, n_members, n_classes = values.shape
    if n_members == 0:
        raise ClassifuseError(f"The profiles have shape {values.shape}, so they hold no member.")
    if n_classes < 2:
        raise ClassifuseError(
            f"The profiles have shape {values.shape}, but need a column for each of at least two "
            "classes. Give a single probability p as the two columns 1 − p and p."
        )
    check_limit(n_members, MAX_MEMBERS, "members")
    check_limit(n_classes, MAX_CLASSES, "classes")
    return values


def check_features(features: ArrayLike, n_rows: int) -> Floats:
    """The (samples, features) array. NaN is left for the fuser to judge."""
    table = _numbers(features, "The features")
    if table.ndim != 2 or len(table) != n_rows or table.shape[1] == 0:
        raise ClassifuseError(
            f"The features have shape {table.shape}, but must be ({n_rows}, features): "
            "one row for each row of the profiles."
        )
    if np.isinf(table).any():
        raise ClassifuseError("The features hold infinite values. Use NaN for an empty cell.")
    return as_floats(table)


def _check_labels(
    y: ArrayLike, classes: Array | None, shape: tuple[int, ...]
) -> tuple[Array, Ints]:
    """The classes along the class axis, spelled as in `y`, and each row's index among them."""
    n_rows, _, n_classes = shape
    slots = find_slots(y, "y")
    used = slots.used()
    seen, slot_codes = code_slots(slots, used, classes)
    codes = check_column(slot_codes.take(slots.index), n_rows, "y")
    if classes is not None:
        return _respell(classes, slots.values[used], slot_codes[used]), codes
    if len(seen) == 1:
        raise single_class_error(seen[0])
    if len(seen) != n_classes:
        remedy = "Name the columns with classes=[...]."
        if len(seen) > n_classes:
            remedy = "Check that the axes are (samples, members, classes)."
        raise ClassifuseError(
            f"y has {len(seen)} classes ({listing(seen)}), but the profiles have {n_classes} "
            f"class columns. {remedy}"
        )
    return seen, codes


def single_class_error(label: object) -> ClassifuseError:
    """The refusal to learn from rows that all have one class."""
    return ClassifuseError(
        f"The training rows have a single class, {str(label)!r}. Fusion cannot be learned from "
        "one class: give rows of at least two."
    )


def member_positions(given: Sequence[str], needed: Sequence[str]) -> list[int]:
    """Where each needed member stands among those given."""
    positions = {name: index for index, name in enumerate(given)}
    if absent := [name for name in needed if name not in positions]:
        raise ClassifuseError(
            f"The fuser needs the members {listing(absent)}, but the profiles hold only "
            f"{listing(given)}. Add those members, under the names that they had in training."
        )
    return [positions[name] for name in needed]


def class_positions(given: Array, needed: Array) -> list[int]:
    """Where each needed class stands among those given, which must be the same classes."""
    if given.tolist() == needed.tolist():
        return list(range(len(needed)))
    matches = match_labels(given, needed)
    if absent := [name for index, name in enumerate(needed) if index not in matches]:
        raise ClassifuseError(
            f"The fuser needs supports for the classes {listing(absent)}, but the profiles "
            f"have the classes {listing(given)}."
        )
    if len(given) > len(needed):
        extra = given[matches < 0] if (matches < 0).any() else given
        raise ClassifuseError(
            f"The profiles have the classes {listing(extra)}, but the fuser knows only "
            f"{listing(needed)}. Fit it again with every class."
        )
    return [int(position) for position in np.argsort(matches)]


def _numbers(data: ArrayLike | Profiles, name: str) -> Array:
    values = data.values if isinstance(data, Profiles) else data
    if type(values) in (np.ndarray, np.memmap) and np.asarray(values).dtype.kind in "fiub":
        return np.asarray(values)  # Other types of number become floats a block at a time.
    return as_numbers(values, name)


def _respell(classes: Array, labels: Array, codes: Ints) -> Array:
    """Files give classes as text; predictions should compare equal to the caller's own labels."""
    places = np.full(len(classes), -1)
    places[codes] = np.arange(len(codes))
    in_y = places >= 0
    examples = labels[places[in_y]].tolist()
    names = classes.astype(object)
    names[in_y] = examples
    if not isinstance(examples[0], str):
        try:
            names[~in_y] = [type(examples[0])(float(name)) for name in names[~in_y]]
        except (TypeError, ValueError, OverflowError):
            return classes
    respelled = np.array(names.tolist())
    if respelled.tolist() == classes.tolist():
        return classes
    same_classes = (match_labels(respelled, classes) == np.arange(len(classes))).all()
    return respelled if same_classes and (respelled[codes] == labels).all() else classes
