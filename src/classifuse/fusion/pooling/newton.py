"""Newton's method under a Gaussian prior whose widths are chosen by the evidence.

The widths follow MacKay's evidence updates on the quadratic model of the loss that each step
builds anyway, so choosing the shrinkage costs no pass over the rows.
"""

from collections.abc import Callable

import numpy as np

from classifuse.arrays import Floats, Ints
from classifuse.fusion.pooling.likelihood import Slope
from classifuse.kernels.derivatives import posterior_covariance

# Each width starts with the backing of this many well-determined parameters.
INERTIA = 0.5
_UPDATES_A_STEP = 2
_MOST_STEPS = 15
_MOST_HALVINGS = 12
# Stop within this squared distance, in posterior standard deviations, of the optimum.
_NEAR_ENOUGH = 0.5
# Another pass over all the rows is not worth a gain of less than half this share of the loss.
_SHARE_OF_LOSS = 1e-3


class Prior:
    """A Gaussian on the parameters.

    A precision is its start times a factor for its family, which is a kind of parameter, and one
    for its owner, which is a member (0 for none). So one member can stray far from the centre while
    the others stay near it.
    """

    def __init__(self, centre: Floats, start: Floats, families: Ints, owners: Ints) -> None:
        self.centre, self.precision = centre, start
        self._start, self._families, self._owners = start, families, owners
        self._by_owner: Floats = np.ones(len(centre))
        self._unowned = owners == 0

    def penalty(self, parameters: Floats) -> float:
        return float(self.precision @ np.square(parameters - self.centre)) / 2

    def adapt(self, hessian: Floats, gradient: Floats, parameters: Floats) -> None:
        """Move the precisions toward those that make the training classes most probable."""
        pull = _times(hessian, parameters - self.centre) - gradient
        for _ in range(_UPDATES_A_STEP):
            covariance = posterior_covariance(hessian, self.precision)
            squares = self._start * np.square(_times(covariance, pull))
            determined = np.maximum(1 - self.precision * covariance.diagonal(0, 1, 2).ravel(), 0)
            by_family = _factors(self._families, determined, squares * self._by_owner)
            self._by_owner = _factors(self._owners, determined, squares * by_family)
            self._by_owner[self._unowned] = 1
            self.precision = self._start * by_family * self._by_owner

    def log_bayes_factor(self, hessian: Floats, gradient: Floats) -> float:
        """Adapt to the derivatives at the centre, and weigh leaving it against staying there."""
        self.adapt(hessian, gradient, self.centre)
        covariance = posterior_covariance(hessian, self.precision)
        occam = np.linalg.slogdet(covariance).logabsdet.sum() + np.log(self.precision).sum()
        return float(gradient @ _times(covariance, gradient) + occam) / 2


def _times(blocks: Floats, vector: Floats) -> Floats:
    """A block-diagonal matrix times a vector."""
    return np.asarray(np.matvec(blocks, vector.reshape(len(blocks), -1)).ravel())


def _factors(sets: Ints, determined: Floats, squares: Floats) -> Floats:
    """For each parameter, its set's number of well-determined parameters over their squares."""
    factors = (np.bincount(sets, determined) + INERTIA) / (np.bincount(sets, squares) + INERTIA)
    return factors[sets]


def minimise(
    slope_at: Callable[[Floats], Slope],
    curvature: Callable[[], Floats],
    prior: Prior,
    start: Floats | None = None,
    share_of_loss: float = 0,
) -> tuple[Floats, Floats]:
    """The most probable parameters, and the last Hessian of the loss.

    Args:
        slope_at: The loss and gradient at given parameters.
        curvature: The Hessian's diagonal blocks, where the slope was last taken.
        prior: It is adapted on the way.
        start: Parameters near the optimum, if any are known.
        share_of_loss: A step that promises less than half this share of the loss is the last.
    """
    parameters = prior.centre if start is None else start
    loss, gradient = slope_at(parameters)
    for done in range(_MOST_STEPS):
        hessian = curvature()
        near = done > 0 or start is not None  # From afar, the quadratic model would mislead.
        if near:
            prior.adapt(hessian, gradient, parameters)
        uphill = gradient + prior.precision * (parameters - prior.centre)
        step = _times(posterior_covariance(hessian, prior.precision), uphill)
        if near and step @ uphill < max(_NEAR_ENOUGH, share_of_loss * loss):
            return parameters - step, hessian
        to_beat = loss + prior.penalty(parameters)
        for _ in range(_MOST_HALVINGS):
            loss, gradient = slope_at(parameters - step)
            if loss + prior.penalty(parameters - step) <= to_beat:
                break
            step = step / 2
        else:
            break
        parameters = parameters - step
    return parameters, hessian


def refine(
    slope_at: Callable[[Floats], Slope], hessian: Floats, prior: Prior, parameters: Floats
) -> Floats:
    """Carry a fit on a sample over to all the rows, keeping the sample's Hessian."""
    return minimise(slope_at, lambda: hessian, prior, parameters, _SHARE_OF_LOSS)[0]
