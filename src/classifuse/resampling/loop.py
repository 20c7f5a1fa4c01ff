"""The one out-of-fold loop."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from classifuse.arrays import Array, Ints
from classifuse.parallel import Progress, map_tasks
from classifuse.resampling.splits import Split


class OutOfFold(NamedTuple):
    """An entry for each time a row was tested, ordered by repeat and then by row.

    After one round of k folds, `rows` is 0, 1, 2, ..., so `values` lines up with the input.
    """

    values: Array
    rows: Ints
    folds: Ints
    repeats: Ints


def out_of_fold(
    fit_predict: Callable[[Split], Array],
    splits: Sequence[Split],
    *,
    n_jobs: int | None = 1,
    prefer: str = "threads",
    progress: Progress | None = None,
) -> OutOfFold:
    """Run `fit_predict`, which learns from `split.train` and answers for `split.test`."""
    tasks = [(split,) for split in splits]
    return gather(map_tasks(fit_predict, tasks, n_jobs, prefer=prefer, progress=progress), splits)


def gather(outputs: Iterable[Array], splits: Sequence[Split]) -> OutOfFold:
    """Put each split's answers, whose first axis follows `split.test`, back in row order."""
    sizes = [len(split.test) for split in splits]
    rows = np.concatenate([split.test for split in splits])
    folds = np.repeat([split.fold for split in splits], sizes)
    repeats = np.repeat([split.repeat for split in splits], sizes)
    order = np.argsort(repeats * splits[0].n_rows + rows, kind="stable")
    places = np.empty_like(order)
    places[order] = np.arange(len(order))

    values = np.empty(0)
    for output, place in zip(outputs, np.split(places, np.cumsum(sizes)[:-1]), strict=True):
        if not len(values):
            values = np.empty((len(rows), *output.shape[1:]), output.dtype)
        # Text labels from a later fold may be longer than any so far.
        values = values.astype(np.result_type(values, output), copy=False)
        values[place] = output
    return OutOfFold(values, rows[order], folds[order], repeats[order])
