"""Leaving undecided the rows that cannot be decided at a given error rate."""

import numpy as np

from classifuse.arrays import Bools, Floats
from classifuse.errors import ClassifuseError
from classifuse.stats.intervals import wilson

_POINTS = 500
_CONFIDENCE = 0.8  # One-sided 90%: a threshold that was only lucky would not hold on new rows.


def error_curve(
    confidence: Floats, wrong: Bools, weights: Floats | None = None, n_samples: int | None = None
) -> Floats:
    """Rows of (threshold, coverage, error, upper bound on the error), highest threshold first.

    Args:
        confidence: The out-of-fold probability of each row's predicted class.
        wrong: Whether that class is wrong.
        weights: The rows' weights.
        n_samples: The number of independent samples, if rows repeat them.
    """
    weights = np.ones(len(wrong)) if weights is None else weights
    order = np.argsort(-confidence)
    order = order[weights[order] > 0]
    confidence, wrong, weights = confidence[order], wrong[order], weights[order]
    # A threshold cannot part rows of equal confidence.
    ends = np.flatnonzero(np.append(confidence[1:] < confidence[:-1], True))
    wanted = np.linspace(0, len(order) - 1, _POINTS + 1)[1:]
    ends = np.unique(ends[np.searchsorted(ends, wanted)])
    decided = np.cumsum(weights)[ends]
    error = np.cumsum(weights * wrong)[ends] / decided
    n = decided**2 / np.cumsum(weights**2)[ends] * min(1, (n_samples or len(order)) / len(order))
    bound = wilson(error, n, _CONFIDENCE)[1]
    thresholds = confidence[ends]
    thresholds[-1] = 0  # Deciding every row includes later ones that are less sure still.
    return np.column_stack([thresholds, decided / decided[-1], error, bound])


def confidence_threshold(fuser: object, max_error: float) -> float:
    """The least confidence at which a fuser from `compare` errs on at most `max_error` of rows.

    Infinite if the out-of-fold predictions support no such threshold.
    """
    if not 0 < max_error < 1:
        raise ClassifuseError(f"--max-error is a fraction, such as 0.05, but is {max_error:g}.")
    curve: Floats | None = getattr(fuser, "error_curve_", None)
    if curve is None:
        raise ClassifuseError(
            "--max-error needs a model saved by compare or train, which sets the threshold on "
            "out-of-fold predictions."
        )
    return float(curve[curve[:, 3] <= max_error, 0].min(initial=np.inf))
