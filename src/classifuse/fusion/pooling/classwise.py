"""Corrections for members that are better at some classes, or that mistake one for another.

Each class's score gains a weight for each member and, if the classes are few, one for the mixture's
opinion of every class. Newton steps treat the classes apart, so no large matrix is inverted.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from classifuse.arrays import Floats
from classifuse.fusion.pooling.fuser import FEWEST_ROWS_A_CLASS
from classifuse.fusion.pooling.likelihood import Design, Slope, term_blocks
from classifuse.fusion.pooling.newton import Prior, minimise
from classifuse.fusion.pooling.rows import Rows, Sample
from classifuse.kernels import pooling
from classifuse.kernels.pooling import COARSE, TERMS
from classifuse.parallel import map_threads

_BLOCK_TERMS = 2**20
_MOST_CROSSED_CLASSES = 32
_PRECISION = 10.0  # Where the evidence starts from.


class Corrections(NamedTuple):
    """What each class adds to its score.

    Attributes:
        own: (classes, members + 1), for the coarse terms of that class.
        cross: (classes, classes), for the mixture's coarse terms; no columns past 32 classes.
        biases: (classes,).
    """

    own: Floats
    cross: Floats
    biases: Floats


class _Loss:
    """The log loss of some rows, as a function of corrections to a fitted pool's scores."""

    def __init__(self, design: Design, fitted: Floats, rows: Rows, n_crossed: int) -> None:
        (n_rows, _, n_classes), n_own = rows.values.shape, design.n_weights // TERMS
        self._rows, self._base = rows, np.empty((n_rows, n_classes))
        self._inputs = np.ones((n_classes, n_own + n_crossed + 1, n_rows), np.float32)
        for block in term_blocks(rows, design, _BLOCK_TERMS):
            terms = design.terms(rows.values[block])
            pooling.write_scores(terms, *design.split(fitted), self._base[block])
            own = design.tie(terms)[:, :, COARSE::TERMS]
            self._inputs[:, :n_own, block] = own.transpose(1, 2, 0)
        self._inputs[:, n_own:-1] = self._inputs[:n_crossed, n_own - 1]

    def slope(self, parameters: Floats) -> Slope:
        _, codes, weights = self._rows
        by_class = parameters.astype(np.float32).reshape(len(self._inputs), 1, -1)
        self._probabilities = np.add(self._base, (by_class @ self._inputs)[:, 0].T, order="C")
        pooling.softmax(self._probabilities)
        truth = codes, np.arange(len(codes))
        residuals = self._probabilities.T.astype(np.float32, order="C")
        loss = -np.sum(weights * np.log(self._probabilities.T[truth]))
        residuals[truth] -= 1
        gradient = self._inputs @ (residuals * weights)[:, :, None]
        return Slope(float(loss), gradient.ravel().astype(np.float64))

    def curvature(self) -> Floats:
        """Each class's block of the Hessian, widened for the other classes' moves."""
        n_classes, shares = len(self._inputs), self._probabilities.T
        doubt = (shares * (1 - shares) * self._rows.weights).astype(np.float32, order="C")
        blocks = [
            (inputs * row) @ inputs.T for inputs, row in zip(self._inputs, doubt, strict=True)
        ]
        return np.array(blocks, dtype=np.float64) * n_classes / (n_classes - 1)


def fit_corrections(
    design: Design, fitted: Floats, sample: Sample, n_jobs: int | None
) -> Corrections | None:
    """Corrections to a fitted pool, or None unless the evidence favours them."""
    n_classes, n_own = len(design.class_ties), design.n_weights // TERMS
    # With two classes, a member's skill at one is its skill at the other.
    if n_classes == 2 or sample.rows.weights.sum() < FEWEST_ROWS_A_CLASS * n_classes:
        return None
    n_crossed = n_classes if n_classes <= _MOST_CROSSED_CLASSES else 0
    families = np.tile(np.repeat([0, 1, 2], [n_own, n_crossed, 1]), n_classes)
    zeros = np.zeros(len(families))
    prior = Prior(zeros, zeros + _PRECISION, families, np.zeros_like(families))
    loss = _Loss(design, fitted, sample.rows, n_crossed)
    gradient = loss.slope(zeros).gradient
    if prior.log_bayes_factor(loss.curvature(), gradient) <= 0:
        return None
    whole = sample.whole and partial(_slope_of_all, design, fitted, sample.whole, n_crossed, n_jobs)
    parameters, _ = minimise(loss, prior, sample.worth, whole)
    own, cross, biases = np.split(parameters.reshape(n_classes, -1), [n_own, -1], axis=1)
    if design.ties is not None:
        own = own @ design.ties[COARSE::TERMS, COARSE::TERMS].T
    return Corrections(
        own.astype(np.float32, order="C"), cross.astype(np.float32, order="C"), biases[:, 0]
    )


def _slope_of_all(
    design: Design, fitted: Floats, rows: Rows, n_crossed: int, n_jobs: int | None, at: Floats
) -> Slope:
    parts = map_threads(
        lambda block: _Loss(design, fitted, rows.take(block), n_crossed).slope(at),
        term_blocks(rows, design, _BLOCK_TERMS),
        n_jobs,
    )
    return Slope(sum(part.loss for part in parts), np.sum([part.gradient for part in parts], 0))
