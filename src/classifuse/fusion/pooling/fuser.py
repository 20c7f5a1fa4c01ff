"""What `auto` and `log-linear` share: a softmax of weighted terms, and how it is fitted."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from classifuse.arrays import Floats, Ints
from classifuse.fusion.base import Batch, Fuser, Training
from classifuse.fusion.pooling.likelihood import Design, SampleLoss, slope_of_all
from classifuse.fusion.pooling.newton import Prior, minimise
from classifuse.fusion.pooling.rows import Sample, draw_sample, find_blind_spots, fit_mixture
from classifuse.kernels import pooling

# Where the evidence starts from: the precisions of the members' weights, and of the temperature
# and class biases.
MEMBER_PRECISION = 10.0
LOOSE_PRECISION = 3.0

# Past these counts, members or classes share parameters, so that time stays linear in the array.
_MOST_MEMBER_TEAMS = 32
_MOST_CLASS_TEAMS = 128
# With fewer rows than this, what sets a class apart is mostly luck.
FEWEST_ROWS_A_CLASS = 20
# Most steps see only a sample of about this many cells, within these bounds on its rows.
_SAMPLE_ROWS = (512, 8192)
_SAMPLE_CELLS = 2**22
# Members are sorted into teams on this many rows.
_AGREEMENT_ROWS = 256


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


class Fit(NamedTuple):
    """A fitted pool's workings. The Hessian is that of the sample's loss."""

    design: Design
    sample: Sample
    teams: Floats
    parameters: Floats
    hessian: Floats


class PooledFuser(Fuser):
    """A softmax of a weighted sum of the terms in `kernels.pooling`, and a bias for each class.

    Attributes:
        mixture_: Each member's weight in the mixture, which also stands in for missing members.
        blind_spots_: The classes that each member never supported; no rows if there are none.
        coefficients_: The weight of each term: each member's three, then the mixture's.
        biases_: Each class's bias.
        reliance_: Each member's share, scaled so that a usual training row's members sum to one.
        class_coefficients_, confusion_coefficients_: See `own` and `cross` of `Corrections`.
    """

    def _layout(self, teams: Floats) -> Layout:
        """The weights to fit, given each member's part in each team, (members, teams)."""
        raise NotImplementedError

    def _fit_pool(self, training: Training) -> Fit:
        """Fit the pool, with no corrections for each class. `_share_out` must follow."""
        n_classes = len(self.classes_)
        row_cells = self.n_members_ * n_classes
        fewest, most = _SAMPLE_ROWS
        sample = draw_sample(training, max(fewest, min(most, _SAMPLE_CELLS // row_cells)))
        self.mixture_ = fit_mixture(sample)
        self.blind_spots_ = find_blind_spots(training.batch.values)
        class_ties = _class_teams(self.priors_ * sample.rows.weights.sum() / sample.worth)
        design = Design(self.mixture_, self.blind_spots_, None, class_ties)
        teams = _member_teams(design, sample.rows.values)
        layout = self._layout(teams)
        if layout.ties is not None:
            design = replace(design, ties=layout.ties.astype(np.float32))
        prior = _prior(layout, class_ties.shape[1])
        whole = sample.whole and partial(slope_of_all, design, sample.whole, n_jobs=self.n_jobs)
        parameters, hessian = minimise(SampleLoss(design, sample.rows), prior, sample.worth, whole)
        self.coefficients_, self.biases_ = design.split(parameters)
        self.class_coefficients_: Floats = np.zeros((n_classes, 0), np.float32)
        self.confusion_coefficients_: Floats = np.zeros((n_classes, 0), np.float32)
        return Fit(design, sample, teams, parameters, hessian[0])

    def _share_out(self, parts: Floats, training: Training) -> Floats:
        """Turn the members' parts in the scores into shares, and set `reliance_` from those.

        The mixture that stands in for a missing member counts the others' evidence twice. The fit
        allows for as much of that as it saw, so only a greater absence needs tempering.
        """
        parts = np.maximum(parts, 0)
        shares = parts / parts.sum() if parts.any() else self.mixture_
        usual = 1.0
        if training.batch.present is not None:
            presence = np.average(training.batch.present, axis=0, weights=training.weights)
            usual = float(presence @ shares)
        self.reliance_ = shares / usual if usual > 0 else shares
        return shares

    def _probabilities(self, batch: Batch) -> Floats:
        return pooling.pool(
            batch.values,
            self.mixture_,
            self.blind_spots_,
            self.coefficients_,
            self.biases_,
            self.class_coefficients_,
            self.confusion_coefficients_,
            self.reliance_,
        )


def _member_teams(design: Design, values: Floats) -> Floats:
    """(members, teams). A team's term is the sum of its members', scaled to the size of one.

    Members are ranked by their closeness to the mixture. Ranking them by their skill on these same
    rows would pass luck off as evidence.
    """
    n_members = values.shape[1]
    if n_members <= _MOST_MEMBER_TEAMS:
        return np.eye(n_members)
    distances = np.zeros(n_members)
    for profile in values[:: 1 + len(values) // _AGREEMENT_ROWS]:
        plain = design.terms(profile[None])[0, :, pooling.PLAIN :: pooling.TERMS]
        distances += np.square(plain[:, :-1] - plain[:, -1:]).sum(axis=0)
    # Teams grow with the rank, so the closest members stay alone, and equal ones together.
    ranks = np.searchsorted(np.sort(distances), distances)
    teams = _teams(_MOST_MEMBER_TEAMS * np.log1p(ranks) / np.log1p(n_members))
    return np.asarray(teams / np.sqrt(teams.sum(axis=0)))


def _class_teams(counts: Floats) -> Floats:
    """(classes, teams). Among many classes, those of about equal size share a bias."""
    if len(counts) <= _MOST_CLASS_TEAMS:
        return np.eye(len(counts))
    return _teams(np.log2(1 + counts / FEWEST_ROWS_A_CLASS))


def _teams(levels: Floats) -> Floats:
    """(items, teams), of ones and zeros, with a team for each whole level."""
    whole = np.floor(levels)
    return np.asarray(whole[:, None] == np.unique(whole), dtype=np.float64)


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
