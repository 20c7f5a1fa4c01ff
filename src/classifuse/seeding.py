"""Copying an estimator so that one seed decides all that it does."""

from typing import Any

from sklearn.base import clone


def seeded_copy(estimator: Any, random_state: int | None) -> Any:
    """An unfitted copy, in which every seed left open is set. A frozen estimator stays as it is."""
    copy = clone(estimator)
    if random_state is None or copy is estimator:
        return copy
    open_seeds = [
        name
        for name, value in copy.get_params().items()
        if name.rpartition("__")[2] == "random_state" and value is None
    ]
    return copy.set_params(**dict.fromkeys(open_seeds, random_state))
