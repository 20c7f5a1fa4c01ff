"""The oracle: right if any member is right. It needs the truth, so it is a figure, not a fuser."""

import numpy as np
from numpy.typing import ArrayLike

from classifuse.arrays import Array, Bools, Ints
from classifuse.errors import ClassifuseError
from classifuse.fusion import inputs
from classifuse.fusion.batch import cache_blocks, make_batch, member_votes
from classifuse.profiles import Profiles


def oracle_correct(values: Array, codes: Ints) -> Bools:
    """Whether, on each row, some member's own top class is the one at index `codes`."""
    correct = np.empty(len(values), dtype=bool)
    for rows in cache_blocks(values):
        batch, _ = make_batch(values[rows], None, rows.start)
        votes = member_votes(batch.values, settle_ties=False)
        correct[rows] = (votes == codes[rows, None]).any(axis=1)
    return correct


def oracle_error(
    profiles: ArrayLike | Profiles,
    y: ArrayLike | None = None,
    *,
    classes: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
) -> float:
    """The share of the rows on which every member is wrong. Arguments are as in `Fuser.fit`."""
    given = inputs.check_input(profiles, y, classes=classes, sample_weight=sample_weight)
    if given.codes is None:
        raise ClassifuseError("The oracle needs the true classes, y.")
    return float(np.average(~oracle_correct(given.values, given.codes), weights=given.weights))
