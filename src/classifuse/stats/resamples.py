"""Bootstrap resamples as counts of units, so that their cost does not grow with the rows."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from classifuse.arrays import Array, Floats, Ints
from classifuse.errors import ClassifuseError
from classifuse.labels import encode_groups
from classifuse.metrics.inputs import check_rows
from classifuse.metrics.predictions import Predictions
from classifuse.metrics.prepared import Units
from classifuse.parallel import row_blocks

# Random blocks of independent rows are independent too. With this many, the standard error is
# itself known to about 2%, which is the noise of drawing 1,000 resamples.
MAX_UNITS = 1_000
FEWEST_RESAMPLES, MOST_RESAMPLES = 20, 100_000


def code_groups(groups: ArrayLike | None, n_rows: int | None = None) -> Units | None:
    """Each group as a unit, however many there are."""
    if groups is None:
        return None
    count, index = encode_groups(groups)
    if n_rows is not None:
        check_rows(n_rows, len(index), "groups")
    return Units(index, count)


def make_units(n_rows: int, groups: ArrayLike | Units | None, rng: np.random.Generator) -> Units:
    """The groups, or else the rows. If there are too many, they are dealt at random into blocks."""
    coded = groups if isinstance(groups, Units) else code_groups(groups, n_rows)
    count = n_rows if coded is None else coded.count
    if count <= MAX_UNITS:
        return coded or Units(np.arange(n_rows), n_rows)
    blocks = _deal(count, rng)
    return Units(blocks if coded is None else blocks.take(coded.index), MAX_UNITS)


def deal_confusion(
    confusion: Ints, costs: Floats | None, rng: np.random.Generator
) -> tuple[Predictions, Units]:
    """Units for the rows behind a confusion matrix. A block's equal rows are one weighted row."""
    cells = np.flatnonzero(confusion)
    counts = confusion.ravel()[cells]
    large = counts > MAX_UNITS
    single = np.repeat(cells[~large], counts[~large])
    units = make_units(len(single), None, rng)
    weights = None
    if large.any():
        dealt = rng.multinomial(counts[large], np.full(MAX_UNITS, 1 / MAX_UNITS))
        index = np.concatenate([_deal(len(single), rng), np.tile(np.arange(MAX_UNITS), len(dealt))])
        units = Units(index, MAX_UNITS)
        weights = np.concatenate([np.ones(len(single)), dealt.ravel()], dtype=np.float64)
    truth, predicted = np.divmod(np.append(single, cells[large].repeat(MAX_UNITS)), len(confusion))
    return Predictions(truth, predicted, len(confusion), weights=weights, costs=costs), units


def draw_resamples(n_units: int, n_resamples: int, rng: np.random.Generator) -> Floats:
    """(resamples, units): how often each resample draws each unit."""
    counts = np.empty((n_resamples, n_units))
    for rows in row_blocks(n_resamples, max(1, 2**15 // n_units)):
        size = rows.stop - rows.start
        draws = rng.integers(n_units, size=(size, n_units))
        draws += n_units * np.arange(size)[:, None]
        counts[rows] = np.bincount(draws.ravel(), minlength=draws.size).reshape(draws.shape)
    return counts


class Resamples:
    """Resamples drawn once and kept as bytes, for any number of statistics to share."""

    def __init__(self, n_units: int, n_resamples: int, rng: np.random.Generator) -> None:
        check_resamples(n_resamples)
        sizes = [rows.stop - rows.start for rows in row_blocks(n_resamples, 250)]
        self._blocks = [draw_resamples(n_units, size, rng).astype(np.uint8) for size in sizes]

    def apply(self, statistic: Callable[[Floats], Array]) -> Floats:
        """The statistic of each resample, along the first axis."""
        return np.concatenate([statistic(block.astype(np.float64)) for block in self._blocks])


def seed_of(random_state: int | None) -> np.random.SeedSequence:
    try:
        return np.random.SeedSequence(random_state)
    except (TypeError, ValueError) as error:
        raise ClassifuseError(
            f"random_state must be None or a whole number from 0 up, not {random_state!r}."
        ) from error


def check_resamples(n_resamples: int) -> None:
    if not FEWEST_RESAMPLES <= n_resamples <= MOST_RESAMPLES:
        raise ClassifuseError(
            f"n_resamples must be from {FEWEST_RESAMPLES} to {MOST_RESAMPLES:,}, not {n_resamples}."
        )


def _deal(count: int, rng: np.random.Generator) -> Ints:
    return rng.integers(MAX_UNITS, size=count)
