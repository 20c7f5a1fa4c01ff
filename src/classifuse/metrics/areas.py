"""Areas under curves for the classes of a model, and how much each row moves them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import numpy as np

from classifuse.arrays import Floats
from classifuse.metrics.predictions import Predictions
from classifuse.metrics.ranking import Ranking
from classifuse.parallel import count_jobs, map_threads

Output = TypeVar("Output")

_THREADED_ROWS = 2**14


class Area(NamedTuple):
    """A figure of a ranking, and from it the derivatives by the two sides' weights."""

    value: Callable[[Ranking], Floats]
    slopes: Callable[[Ranking, float], tuple[Floats, Floats]]


AUC = Area(Ranking.auc, Ranking.auc_slopes)
AVERAGE_PRECISION = Area(Ranking.average_precision, Ranking.average_precision_slopes)


@dataclass(frozen=True)
class Influence:
    """An area, averaged over classes, and each row's share of its sampling error.

    Attributes:
        by_class: The area of each class that was ranked, by the class's index.
        rows: Each row's weight times the derivative of `estimate` by that weight.
    """

    estimate: float
    by_class: dict[int, float]
    rows: Floats


def rankable_classes(rows: Predictions) -> list[int]:
    """The positive class or else all, less those with no rows, or with no other rows to outrank."""
    present = np.flatnonzero(rows.tally.actual > 0).tolist()
    if len(present) < 2:
        return []
    return [index for index in present if rows.positive in (None, index)]


def map_rankings(
    function: Callable[[int, Ranking], Output],
    rows: Predictions,
    *,
    keep_rows: bool = False,
    n_jobs: int | None = None,
) -> Iterator[Output]:
    """Yield `function(class, its ranking)`, holding only one ranking a thread at a time."""
    scores = rows.probabilities if rows.scores is None else rows.scores
    assert scores is not None
    classes = rankable_classes(rows)
    inner_jobs = n_jobs if len(classes) == 1 else 1

    def work(index: int) -> Output:
        column = np.ascontiguousarray(scores if scores.ndim == 1 else scores[:, index])
        ranking = Ranking.sort(
            column, rows.truth == index, rows.weights, keep_rows=keep_rows, n_jobs=inner_jobs
        )
        return function(index, ranking)

    n_threads = count_jobs(n_jobs) if len(rows) >= _THREADED_ROWS else 1
    batch = n_threads * max(1, 2**20 // len(rows))
    for start in range(0, len(classes), batch):
        yield from map_threads(work, classes[start : start + batch], n_threads)


def influences(
    areas: Sequence[Area],
    rows: Predictions,
    visit: Callable[[int, Ranking], None] | None = None,
    n_jobs: int | None = None,
) -> list[Influence]:
    """The influence of each area from one sort a class, which `visit` may use as well."""

    def measure(index: int, ranking: Ranking) -> tuple[int, list[float], Floats]:
        if visit:
            visit(index, ranking)
        own = [float(area.value(ranking)) for area in areas]
        moves = np.zeros((len(areas), len(rows)))
        for area, value, row_moves in zip(areas, own, moves, strict=True):
            sides = ranking.positives, ranking.negatives
            for side, slopes in zip(sides, area.slopes(ranking, value), strict=True):
                row_moves[side.rows] = side.weigh(slopes)
        return index, own, moves

    values: dict[int, list[float]] = {}
    total: Floats = np.zeros((len(areas), len(rows)))
    for index, own, moves in map_rankings(measure, rows, keep_rows=True, n_jobs=n_jobs):
        total = np.add(total, moves, out=total) if values else moves
        values[index] = own
    total /= max(1, len(values))
    found = []
    for at, moves in enumerate(total):
        by_class = {index: own[at] for index, own in values.items()}
        estimate = sum(by_class.values()) / len(values) if values else np.nan
        found.append(Influence(estimate, by_class, moves))
    return found
