"""How alike two members' mistakes are (Kuncheva and Whitaker, 2003)."""

import numpy as np
from numpy.typing import ArrayLike

from classifuse.arrays import Floats
from classifuse.errors import ClassifuseError
from classifuse.metrics.undefined import ratio
from classifuse.parallel import row_blocks

_BLOCK_ROWS = 2**13  # Counts this small are exact in float32, whose products are twice as fast.


def pairwise_diversity(correct: ArrayLike, present: ArrayLike | None = None) -> dict[str, Floats]:
    """`q`, `disagreement`, `double_fault`, `kappa` and `correlation`, each (members, members).

    Args:
        correct: (rows, members), true where the member is right.
        present: The same shape, false where the member is missing. A pair is compared on the rows
            that both members have.

    Kappa is Cohen's, on right and wrong. A figure that is undefined for a pair is NaN.
    """
    hits = np.asarray(correct, dtype=bool)
    there = None if present is None else np.asarray(present, dtype=bool)
    if hits.ndim != 2 or (there is not None and there.shape != hits.shape):
        raise ClassifuseError("correct and present must both have the shape (rows, members).")
    both, first, shared = np.zeros((3, hits.shape[1], hits.shape[1]))
    for rows in row_blocks(len(hits), _BLOCK_ROWS):
        right = hits[rows].astype(np.float32)
        if there is not None:
            mask = there[rows].astype(np.float32)
            right *= mask
            first += right.T @ mask
            shared += mask.T @ mask
        both += right.T @ right
    if there is None:
        first[:], shared[:] = both.diagonal()[:, None], len(hits)
    second = first.T
    only_first, only_second = first - both, second - both
    neither = shared - first - only_second
    agree, differ = both * neither, only_first * only_second
    first_wrong, second_wrong = shared - first, shared - second
    return {
        "q": ratio(agree - differ, agree + differ),
        "disagreement": ratio(only_first + only_second, shared),
        "double_fault": ratio(neither, shared),
        "kappa": ratio(2 * (agree - differ), first * second_wrong + second * first_wrong),
        "correlation": ratio(agree - differ, np.sqrt(first * first_wrong * second * second_wrong)),
    }
