"""The log loss of pooled probabilities as a function of the parameters, with its derivatives."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from classifuse.arrays import Bools, Floats, Ints
from classifuse.fusion.pooling.rows import Rows
from classifuse.kernels import derivatives, pooling
from classifuse.kernels.lanes import padded
from classifuse.parallel import map_threads, row_blocks

_BLOCK_TERMS = 2**20


@dataclass(frozen=True)
class Design:
    """How parameters become a coefficient for each term, then a bias for each class.

    Attributes:
        mixture: Each member's weight in the mixture.
        blind: The classes that each member never supports.
        ties: (terms, parameters), or None where each term has a parameter of its own.
        class_ties: (classes, parameters), for the parameters that follow the terms' weights.
    """

    mixture: Floats
    blind: Bools
    ties: Floats | None
    class_ties: Floats

    @property
    def n_terms(self) -> int:
        return (len(self.mixture) + 1) * pooling.TERMS

    @property
    def n_weights(self) -> int:
        return self.n_terms if self.ties is None else self.ties.shape[1]

    def split(self, parameters: Floats) -> tuple[Floats, Floats]:
        """The float32 coefficients of the terms, and the classes' biases."""
        weights = parameters[: self.n_weights]
        coefficients = weights if self.ties is None else self.ties @ weights
        return coefficients.astype(np.float32), self.class_ties @ parameters[self.n_weights :]

    def terms(self, values: Floats) -> Floats:
        """(rows, classes, terms) of some profiles."""
        terms = np.empty((len(values), values.shape[2], self.n_terms), np.float32)
        pooling.write_terms(values, self.mixture, self.blind, terms)
        return terms

    def tie(self, by_term: Floats) -> Floats:
        """Turn a last axis of terms into one of parameters."""
        if self.ties is None:
            return by_term
        tied = by_term.reshape(-1, self.n_terms) @ self.ties
        return tied.reshape(*by_term.shape[:-1], -1)


class Slope(NamedTuple):
    """The summed log loss at some parameters, and its gradient."""

    loss: float
    gradient: Floats


def _block_slope(
    terms: Floats, coefficients: Floats, biases: Floats, codes: Ints, weights: Floats
) -> tuple[float, Floats, Floats, Floats]:
    probabilities = np.empty(terms.shape[:2])
    pooling.write_scores(terms, coefficients, biases, probabilities)
    pooling.softmax(probabilities)
    by_term, by_class = np.zeros(terms.shape[2]), np.zeros(terms.shape[1])
    loss = derivatives.add_slopes(terms, probabilities, codes, weights, by_term, by_class)
    return loss, by_term, by_class, probabilities


def term_blocks(rows: Rows, design: Design) -> list[slice]:
    """Blocks of rows whose terms take a few megabytes."""
    row_terms = rows.values.shape[2] * design.n_terms
    return row_blocks(len(rows.codes), max(1, _BLOCK_TERMS // row_terms))


def slope_of_all(design: Design, rows: Rows, parameters: Floats, n_jobs: int | None) -> Slope:
    """The slope on rows too many to keep the terms of."""
    coefficients, biases = design.split(parameters)

    def measure(block: slice) -> tuple[float, Floats, Floats]:
        terms = design.terms(rows.values[block])
        return _block_slope(terms, coefficients, biases, rows.codes[block], rows.weights[block])[:3]

    parts = map_threads(measure, term_blocks(rows, design), n_jobs)
    loss, by_term, by_class = (np.sum(part, axis=0) for part in zip(*parts, strict=True))
    return Slope(float(loss), np.concatenate([design.tie(by_term), by_class @ design.class_ties]))


class SampleLoss:
    """The log loss on rows few enough to keep the terms of."""

    def __init__(self, design: Design, rows: Rows) -> None:
        self._design, self._rows = design, rows
        if design.ties is None:
            self._terms = design.terms(rows.values)
        else:
            blocks = term_blocks(rows, design)
            self._terms = np.concatenate([design.tie(design.terms(rows.values[b])) for b in blocks])
        self._contrasts = padded(derivatives.GATHERED, design.n_weights)
        self._below_diagonal = np.tri(design.n_weights + design.class_ties.shape[1], dtype=bool)

    def slope(self, parameters: Floats) -> Slope:
        design, rows = self._design, self._rows
        weights = parameters[: design.n_weights].astype(np.float32)
        biases = design.class_ties @ parameters[design.n_weights :]
        loss, by_term, by_class, self._probabilities = _block_slope(
            self._terms, weights, biases, rows.codes, rows.weights
        )
        return Slope(loss, np.concatenate([by_term, by_class @ design.class_ties]))

    def curvature(self) -> Floats:
        """The Hessian where the slope was last taken, as a single block."""
        class_ties, weights, split = (
            self._design.class_ties,
            self._rows.weights,
            self._design.n_weights,
        )
        by_term = np.zeros((self._contrasts.shape[1],) * 2, np.float32)
        by_class = np.zeros(self._terms.shape[1:], np.float32)
        derivatives.add_curvature(
            self._terms, self._probabilities, weights, self._contrasts, by_term, by_class
        )
        hessian = np.empty((split + class_ties.shape[1],) * 2)
        hessian[:split, :split] = by_term[:split, :split]
        hessian[:split, split:] = by_class.T @ class_ties
        shares = class_ties.T @ self._probabilities.T
        rivalry = (shares * weights) @ shares.T
        hessian[split:, split:] = np.diag(rivalry.sum(axis=0)) - rivalry
        return np.where(self._below_diagonal, hessian.T, hessian)[None]
