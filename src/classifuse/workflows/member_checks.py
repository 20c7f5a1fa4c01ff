"""Signs that the members' predictions are leaked, or copies of each other."""

from itertools import combinations

import numpy as np

from classifuse.arrays import Bools, Floats
from classifuse.errors import listing
from classifuse.parallel import row_blocks
from classifuse.profiles import Profiles

LOOK_IN_SAMPLE = (
    "look in-sample: they are almost never wrong. If they were made on training rows, fusion will "
    "trust them too much and every figure here is too good. Use out-of-fold or held-out "
    "predictions."
)
_SURPRISING_ERRORS = 10  # So many expected errors do not go missing by chance.
_SURPRISING_FACTOR = 5
_ROWS_TOO_MANY_TO_ACE = 200
_SAME = 1e-6
_FEWEST_SAMPLED_ROWS, _SAMPLED_CELLS = 64, 2**20
_CELLS_COMPARED_AT_ONCE = 2**13


def in_sample_warnings(
    members: tuple[str, ...], correct: Bools, present: Bools, expected: Floats
) -> list[str]:
    """Name members that err far less than the other members, and their own doubts, suggest."""
    n_rows = present.sum(axis=0)
    errors = n_rows - correct.sum(axis=0)
    rates = errors / np.maximum(n_rows, 1)
    surprising = _SURPRISING_ERRORS + _SURPRISING_FACTOR * errors
    # Forests doubt themselves even out of fold, so a member must also outdo every credible one.
    credible = (expected < surprising) & (errors >= _SURPRISING_ERRORS)
    best_credible = rates[credible].min() if credible.any() else 0

    def is_suspect(i: int) -> bool:
        if errors[i]:
            return bool(min(n_rows[i] * best_credible, expected[i]) >= surprising[i])
        usual = n_rows[i] * np.median(np.delete(rates, i)) if len(members) > 1 else 0
        return bool(max(usual, expected[i]) >= surprising[i] or n_rows[i] >= _ROWS_TOO_MANY_TO_ACE)

    suspects = [name for i, name in enumerate(members) if is_suspect(i)]
    return [f"The predictions of {listing(suspects)} {LOOK_IN_SAMPLE}"] if suspects else []


def duplicate_warnings(profiles: Profiles) -> list[str]:
    """Name members whose supports are the same on every row."""
    values = profiles.values
    step = max(1, min(len(values) // _FEWEST_SAMPLED_ROWS, values.size // _SAMPLED_CELLS))
    sample = np.nan_to_num(values[::step], nan=-1)
    fingerprints = np.einsum(
        "rmc,rc->m", sample, np.random.default_rng(0).random(sample[:, 0].shape)
    )
    copies: dict[int, list[int]] = {}
    taken: set[int] = set()
    for a, b in combinations(range(values.shape[1]), 2):
        alike = abs(fingerprints[a] - fingerprints[b]) <= _SAME * sample[:, 0].size
        if not alike or {a, b} & taken:
            continue
        if _are_same(values[:, a], values[:, b]):
            copies.setdefault(a, [a]).append(b)
            taken.add(b)
    return [
        f"The members {listing(profiles.members[i] for i in same)} are duplicates: they give the "
        "same predictions, so the fixed rules count that opinion more than once."
        for same in copies.values()
    ]


def _are_same(first: Floats, second: Floats) -> bool:
    """Stops at the first difference: good members' labels often agree on a whole sample."""
    blocks = row_blocks(len(first), max(1, _CELLS_COMPARED_AT_ONCE // first.shape[1]))
    return all(np.allclose(first[it], second[it], 0, _SAME, equal_nan=True) for it in blocks)
