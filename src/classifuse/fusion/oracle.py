"""The oracle: right if any member is right. It needs the truth, so it is a figure, not a fuser."""

import numpy as np
from numpy.typing import ArrayLike

from classifuse.arrays import Array, Ints
from classifuse.errors import ClassifuseError
from classifuse.fusion import inputs
from classifuse.fusion.batch import cache_blocks, make_batch, member_votes
from classifuse.profiles import Profiles


def own_votes(values: Array) -> Ints:
    """Each member's own top class, or -1 where it has none. Bad supports are refused here."""
    batches = (make_batch(values[rows], None, rows.start)[0] for rows in cache_blocks(values))
    return np.concatenate([member_votes(batch.values, settle_ties=False) for batch in batches])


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
    all_wrong = (own_votes(given.values) != given.codes[:, None]).all(axis=1)
    return float(np.average(all_wrong, weights=given.weights))
