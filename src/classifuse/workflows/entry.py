"""Readying the input of a comparison: labelled profiles, settings and folds."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from classifuse.arrays import Array, Floats, Ints
from classifuse.errors import ClassifuseError
from classifuse.fusion import DEFAULT_FUSER, PAPER_FUSERS
from classifuse.fusion.base import Fuser
from classifuse.fusion.batch import as_floats
from classifuse.fusion.inputs import check_input
from classifuse.labels import encode_labels
from classifuse.metrics import get_metric
from classifuse.metrics.inputs import check_costs, find_positive
from classifuse.profiles import Profiles
from classifuse.resampling import CV, Resampling, Split, make_splits
from classifuse.workflows.methods import Methods, named_fusers

DEFAULT_METHODS = (DEFAULT_FUSER, "greedy", *PAPER_FUSERS)
_FOLDS = 5
_MOST_FOLDS = 20  # Leave-one-out folds would cost a fit a row, and bias pooled AUC.


class Settings(NamedTuple):
    """The fusers to try, the metric's own name, the positive class's index, and the costs."""

    fusers: dict[str, Fuser]
    metric: str
    positive: int | None
    costs: Floats | None


def split_off_truth(
    profiles: ArrayLike | Profiles,
    y: ArrayLike | None,
    classes: ArrayLike | None,
    sample_weight: ArrayLike | None,
    groups: ArrayLike | None,
) -> tuple[Profiles, Ints]:
    """Profiles that carry the weights and groups, and each row's true class as an index.

    Labels stay coded from here on: as text they can take more room and time than the supports.
    """
    given = check_input(profiles, y, classes=classes, sample_weight=sample_weight, groups=groups)
    if given.codes is None:
        raise ClassifuseError(
            "compare needs the true classes. Give them as y or with --labels FILE, or name their "
            "column with --target COLUMN."
        )
    if (given.codes == given.codes[0]).all():
        only = str(given.classes[given.codes[0]])
        raise ClassifuseError(f"The rows have a single class, {only!r}; at least two are needed.")
    if not isinstance(profiles, Profiles):
        count = given.values.shape[1]
        names = tuple(f"member{i + 1:0{len(str(count))}}" for i in range(count))
        profiles = Profiles(given.values, names, given.classes)
    checked = replace(
        profiles,
        values=as_floats(given.values),
        classes=given.classes,
        y=None,
        sample_weight=given.weights,
        groups=given.groups,
    )
    return checked, given.codes


def check_settings(
    classes: Array,
    methods: Methods | None,
    metric: str | None,
    positive: Any,
    costs: Any,
    max_members: int | None,
) -> Settings:
    """Refuse any setting that does not suit these classes."""
    if max_members is not None and max_members < 1:
        raise ClassifuseError(f"--max-members must be at least 1, but is {max_members}.")
    focus, matrix = find_positive(classes, positive), check_costs(costs, classes)
    name = get_metric(metric or ("error" if matrix is None else "cost")).name
    if name == "cost" and matrix is None:
        raise ClassifuseError("The metric cost needs a cost matrix: give --costs.")
    goal = {
        "metric": name,
        "positive": None if focus is None else classes.tolist()[focus],
        "costs": matrix if name == "cost" else None,
    }
    fusers = named_fusers(DEFAULT_METHODS if methods is None else methods, {DEFAULT_FUSER: goal})
    return Settings(fusers, name, focus, matrix)


def shared_splits(
    profiles: Profiles, y: ArrayLike, cv: CV | None, random_state: int | None
) -> tuple[list[Split], str]:
    """The folds that every method is scored on, and a description of them."""
    groups, folds = profiles.groups, profiles.folds
    origin = ""
    # Each repeat has folds of its own, which would put one sample on both sides of a split.
    if cv is None and folds is not None and profiles.repeats is None:
        n_folds = len(np.unique(folds))
        if 1 < n_folds <= _MOST_FOLDS:
            cv, origin = folds, "given "
        elif n_folds > 1 and groups is None:
            groups, origin = folds, "merged "
    cv = _FOLDS if cv is None else cv
    splits = make_splits(cv, y, groups=groups, random_state=random_state)
    return splits, describe_splits(splits, origin or kind_of_folds(cv, groups))


def kind_of_folds(cv: CV, groups: Array | None) -> str:
    """The word that describes these folds, with a space after it; or nothing."""
    if not isinstance(cv, int | np.integer | str | Resampling):
        return "given "
    scheme = getattr(cv, "scheme", cv if isinstance(cv, str) else "stratified")
    if scheme == "time-ordered":
        return "time-ordered "
    if groups is not None:
        return "grouped "
    return "stratified " if scheme in ("stratified", "repeated") else ""


def describe_splits(splits: list[Split], kind: str) -> str:
    repeats = splits[-1].repeat + 1
    count = len(splits) // repeats
    words = f"{count} {kind}folds" if count > 1 else "a hold-out split"
    return words + (f", repeated {repeats} times" if repeats > 1 else "")


def require_two_classes(splits: list[Split], y: ArrayLike) -> None:
    """Refuse folds that leave a single class to learn from."""
    classes, codes = encode_labels(y)
    for split in splits:
        seen = codes[split.train]
        if (seen == seen[0]).all():
            raise ClassifuseError(
                f"Fold {split.fold + 1} would train on a single class, {str(classes[seen[0]])!r}: "
                f"the other classes have {np.count_nonzero(codes != seen[0]):,} of the "
                f"{len(codes):,} rows, and none among its training rows. Give more rows of those "
                "classes, or other folds."
            )


def why_no_ranking(splits: list[Split], metric: str) -> str | None:
    """Why AUC cannot be pooled over these folds, if it cannot. Refuses to select by it then."""
    if any(len(split.test) > 1 for split in splits):
        return None
    reason = "Leaving out one row tilts each fit against that row's class, which biases ranking."
    if get_metric(metric).area:
        raise ClassifuseError(f"{reason} Use larger folds for {metric}, or another metric.")
    return reason
