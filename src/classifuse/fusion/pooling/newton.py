"""Newton's method under a Gaussian prior whose widths are chosen by the evidence.

The widths follow MacKay's evidence updates on the quadratic model of the loss that each step
builds anyway, so choosing the shrinkage costs no pass over the rows.
"""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from classifuse.arrays import Floats, Ints
from classifuse.fusion.pooling.likelihood import Slope
from classifuse.kernels.derivatives import posterior_covariance

# Each width starts with the backing of this many well-determined parameters.
INERTIA = 0.5
_UPDATES_A_STEP = 2
_MOST_STEPS = 15
_MOST_PASSES = 4
_MOST_HALVINGS = 12
# Stop within this squared distance, in posterior standard deviations, of the optimum.
_NEAR_ENOUGH = 0.5
# Another pass over all the rows is not worth a gain of less than half this share of the loss.
_SHARE_OF_LOSS = 1e-3


class Loss(Protocol):
    def slope(self, parameters: Floats) -> Slope:
        """The loss and its gradient."""

    def curvature(self) -> Floats:
        """The Hessian's diagonal blocks, where the slope was last taken."""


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
            covariance = _covariance(hessian, self.precision)
            squares = self._start * np.square(_times(covariance, pull))
            determined = np.maximum(1 - self.precision * covariance.diagonal(0, 1, 2).ravel(), 0)
            by_family = _factors(self._families, determined, squares * self._by_owner)
            self._by_owner = _factors(self._owners, determined, squares * by_family)
            self._by_owner[self._unowned] = 1
            self.precision = self._start * by_family * self._by_owner

    def log_bayes_factor(self, hessian: Floats, gradient: Floats) -> float:
        """Adapt to the derivatives at the centre, and weigh leaving it against staying there."""
        self.adapt(hessian, gradient, self.centre)
        covariance = _covariance(hessian, self.precision)
        occam = np.linalg.slogdet(covariance).logabsdet.sum() + np.log(self.precision).sum()
        return float(gradient @ _times(covariance, gradient) + occam) / 2


def _covariance(hessian: Floats, precision: Floats) -> Floats:
    """The posterior's. It can be far wider than the prior's only if rounding bent the Hessian."""
    covariance = posterior_covariance(hessian, precision)
    if (precision * covariance.diagonal(0, 1, 2).ravel()).max() <= 2:
        return covariance
    sizes, axes = np.linalg.eigh(hessian)
    return posterior_covariance((axes * np.abs(sizes)[:, None]) @ axes.swapaxes(1, 2), precision)


def _times(blocks: Floats, vector: Floats) -> Floats:
    """A block-diagonal matrix times a vector."""
    return np.asarray(np.matvec(blocks, vector.reshape(len(blocks), -1)).ravel())


def _factors(sets: Ints, determined: Floats, squares: Floats) -> Floats:
    """For each parameter, its set's number of well-determined parameters over their squares."""
    factors = (np.bincount(sets, determined) + INERTIA) / (np.bincount(sets, squares) + INERTIA)
    return factors[sets]


def minimise(
    loss: Loss, prior: Prior, worth: float, slope_of_all: Callable[[Floats], Slope] | None
) -> tuple[Floats, Floats]:
    """The most probable parameters, and the sample's last Hessian. The prior adapts on the way.

    Args:
        loss: The loss of a sample of the rows.
        worth: The sample's share of the information in all the rows.
        slope_of_all: The slope on all the rows, unless the sample holds them all. It takes the
            last few steps, for which the sample still gives the curvature.
    """

    def sample_curvature(parameters: Floats) -> Floats:
        loss.slope(parameters)
        return loss.curvature() / worth

    parameters, hessian = _descend(loss.slope, lambda _: loss.curvature(), prior, None)
    if slope_of_all is not None:
        parameters, _ = _descend(slope_of_all, sample_curvature, prior, parameters)
    return parameters, hessian


def _descend(
    slope_at: Callable[[Floats], Slope],
    curvature_at: Callable[[Floats], Floats],
    prior: Prior,
    start: Floats | None,
) -> tuple[Floats, Floats]:
    """Newton steps: from the prior's centre, or a few from a good start."""
    parameters, most_steps, share_of_loss = prior.centre, _MOST_STEPS, 0.0
    if start is not None:
        parameters, most_steps, share_of_loss = start, _MOST_PASSES, _SHARE_OF_LOSS
    loss, gradient = slope_at(parameters)
    # Where overconfident members are wrong, the loss has no curvature to guide a step. It then
    # grows in proportion to the parameters, so they are halved until it no longer does.
    while start is None and gradient @ parameters > loss / 2:
        parameters = parameters / 2
        loss, gradient = slope_at(parameters)
    for done in range(most_steps):
        hessian = curvature_at(parameters)
        near = done > 0 or start is not None  # From afar, the quadratic model would mislead.
        if near:
            prior.adapt(hessian, gradient, parameters)
        uphill = gradient + prior.precision * (parameters - prior.centre)
        step = _times(_covariance(hessian, prior.precision), uphill)
        if near and step @ uphill < max(_NEAR_ENOUGH, share_of_loss * loss):
            return parameters - step, hessian
        to_beat = loss + prior.penalty(parameters)
        # From a good start, any gain will do: a trial then costs a pass over all the rows.
        enough = float(step @ uphill) / 4 if start is None else 0.0
        found = _search_line(slope_at, prior, parameters, step, to_beat, enough)
        if found is None:
            break
        parameters, (loss, gradient) = found
    return parameters, hessian


def _search_line(
    slope_at: Callable[[Floats], Slope],
    prior: Prior,
    start: Floats,
    step: Floats,
    to_beat: float,
    enough: float,
) -> tuple[Floats, Slope] | None:
    """The step, halved until it gains `enough`, or until halving it no longer helps.

    A step may gain a little and yet land far past the best, where the loss has no curvature to
    lead back. Returns None if nothing gains.
    """
    best, lowest = None, to_beat
    for halvings in range(_MOST_HALVINGS):
        parameters = start - step / 2**halvings
        slope = slope_at(parameters)
        reached = slope.loss + prior.penalty(parameters)
        if reached <= lowest:
            if reached <= to_beat - enough:
                return parameters, slope
            best, lowest = parameters, reached
        elif best is not None:
            break
    # Again, since the curvature is taken where the slope last was.
    return None if best is None else (best, slope_at(best))
