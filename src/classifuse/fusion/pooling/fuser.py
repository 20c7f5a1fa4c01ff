"""What `auto` and `log-linear` share: a softmax of weighted terms, and how it is fitted."""

from functools import partial
from typing import NamedTuple

import numpy as np

from classifuse.arrays import Floats, Ints
from classifuse.fusion.base import Batch, Fuser, Training
from classifuse.fusion.pooling import rows
from classifuse.fusion.pooling.likelihood import Design, SampleLoss, slope_of_all
from classifuse.fusion.pooling.newton import Prior, minimise
from classifuse.kernels import pooling

# Where the evidence starts from: the precisions of the members' weights, and of the temperature
# and class biases.
MEMBER_PRECISION = 10.0
LOOSE_PRECISION = 3.0

# Past these counts, members or classes share parameters, so that time stays linear in the array.
_MOST_MEMBER_TEAMS = 32
_MOST_CLASS_TEAMS = 128
# Most steps see only a sample of about this many cells, within these bounds on its rows.
_SAMPLE_ROWS = (512, 8192)
_SAMPLE_CELLS = 2**22
# A pass over all the rows is not worth a step that gains less than half this share of the loss.
_SHARE_OF_LOSS = 1e-3


class Layout(NamedTuple):
    """A fuser's weights.

    Attributes:
        ties: (terms, weights), or None where each term has its own weight.
        centre: The weights toward which they are shrunk.
        owners: Each weight's team of members, from 1. The temperature alone has 0.
    """

    ties: Floats | None
    centre: Floats
    owners: Ints


def member_teams(mixture: Floats) -> Floats:
    """(members, teams). A team's term is the sum of its members', scaled to the size of one."""
    teams = _teams(mixture, _MOST_MEMBER_TEAMS)
    return np.asarray(teams / np.sqrt(teams.sum(axis=0)))


def _teams(merit: Floats, most: int) -> Floats:
    """(items, teams), of ones and zeros. The best items stay alone, and equal ones together."""
    if len(merit) <= most:
        return np.eye(len(merit))
    ranks = np.searchsorted(np.sort(-merit), -merit)
    bins = (most * np.log1p(ranks) / np.log1p(len(merit))).astype(np.intp)
    return np.asarray(bins[:, None] == np.unique(bins), dtype=np.float64)


class PooledFuser(Fuser):
    """A softmax of a weighted sum of the terms in `kernels.pooling`, and a bias for each class.

    Attributes:
        mixture_: Each member's weight in the mixture, which also stands in for missing members.
        blind_spots_: The classes that each member never supported; no rows if there are none.
        coefficients_: The weight of each term: each member's three, then the mixture's.
        biases_: Each class's bias.
    """

    def _layout(self) -> Layout:
        """The weights to fit. `mixture_` is set."""
        raise NotImplementedError

    def _fit_pool(self, training: Training) -> Floats:
        """Fit, and return how much of the variance of the class scores each weight explains."""
        values, codes = training.batch.values, training.codes.astype(np.intp, copy=False)
        right = rows.true_class_probabilities(values, codes)
        weights = rows.independent_weights(training, right)
        row_cells = min(self.n_members_, _MOST_MEMBER_TEAMS) * len(self.classes_)
        size = int(np.clip(_SAMPLE_CELLS // row_cells, *_SAMPLE_ROWS))
        picked, stand_for = rows.sample_rows(right, weights, size)
        sampled = len(picked) < len(codes)
        # A sample knows less than the rows that it stands for, and is shrunk accordingly.
        worth = min(1.0, stand_for.sum() / np.square(stand_for).sum()) if sampled else 1.0
        sample = rows.Rows(values[picked], codes[picked], (stand_for * worth).astype(np.float32))
        self.mixture_ = rows.fit_mixture(right.take(picked, axis=1), sample.weights)
        self.blind_spots_ = rows.find_blind_spots(values)

        layout, class_ties = self._layout(), _teams(self.priors_, _MOST_CLASS_TEAMS)
        ties = None if layout.ties is None else layout.ties.astype(np.float32)
        design = Design(self.mixture_, self.blind_spots_, ties, class_ties)
        prior = _prior(layout, class_ties.shape[1])
        loss = SampleLoss(design, sample)
        parameters, hessian = minimise(loss.slope, loss.curvature, prior)
        if sampled:
            everything = rows.Rows(values, codes, weights.astype(np.float32))
            slope = partial(slope_of_all, design, everything, n_jobs=self.n_jobs)
            parameters, _ = minimise(
                slope, lambda: hessian / worth, prior, parameters, _SHARE_OF_LOSS
            )
        self.coefficients_, self.biases_ = design.split(parameters)
        fitted = parameters[: design.n_weights]
        return np.asarray(fitted * (hessian[: len(fitted), : len(fitted)] @ fitted))

    def _probabilities(self, batch: Batch) -> Floats:
        out = np.empty((len(batch.values), len(self.biases_)))
        pooling.pool(
            batch.values, self.mixture_, self.blind_spots_, self.coefficients_, self.biases_, out
        )
        return out


def _prior(layout: Layout, n_biases: int) -> Prior:
    """Three families: the temperature, the members' weights and the class biases."""
    owned, zeros = layout.owners > 0, np.zeros(n_biases, dtype=np.intp)
    start = np.where(owned, MEMBER_PRECISION, LOOSE_PRECISION * pooling.LOW_SCALE**2)
    return Prior(
        centre=np.concatenate([layout.centre, zeros]),
        start=np.concatenate([start, zeros + LOOSE_PRECISION]),
        families=np.concatenate([owned, zeros + 2]),
        owners=np.concatenate([layout.owners, zeros]),
    )
