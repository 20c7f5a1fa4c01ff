"""The log loss of pooled probabilities as a function of the parameters, with its derivatives."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from classifuse.arrays import Bools, Floats
from classifuse.fusion.pooling.rows import Rows
from classifuse.kernels import derivatives, pooling
from classifuse.kernels.lanes import padded
from classifuse.parallel import map_threads, row_blocks

_TERMS_IN_CACHE, _TERMS_A_TASK = 2**17, 2**19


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


def term_blocks(rows: Rows, design: Design, n_terms: int) -> list[slice]:
    """Blocks of rows that have about so many terms."""
    row_terms = rows.values.shape[2] * design.n_terms
    return row_blocks(len(rows.codes), max(1, n_terms // row_terms))


def _padded_row(numbers: Floats) -> Floats:
    row = padded(1, len(numbers))
    row[0, : len(numbers)] = numbers
    return row


def _log_loss(right: Floats, weights: Floats) -> float:
    return -float((np.log(right) * weights).sum())


def slope_of_all(design: Design, rows: Rows, parameters: Floats, n_jobs: int | None) -> Slope:
    """The slope on rows too many to keep the terms of."""
    coefficients, biases = design.split(parameters)
    coefficients, mixing = _padded_row(coefficients), (design.mixture, design.blind)

    def measure(block: slice) -> tuple[float, Floats, Floats]:
        values, codes, weights = rows.take(block)
        by_term, by_class = np.zeros(coefficients.shape, np.float32), np.zeros(len(biases))
        right = np.empty(len(codes))
        derivatives.add_slopes_of_profiles(
            values, *mixing, codes, weights, coefficients, biases, right, by_term, by_class
        )
        return _log_loss(right, weights), by_term[0, : design.n_terms].astype(float), by_class

    parts = map_threads(measure, term_blocks(rows, design, _TERMS_A_TASK), n_jobs)
    loss, by_term, by_class = (np.sum(part, axis=0) for part in zip(*parts, strict=True))
    return Slope(float(loss), np.concatenate([design.tie(by_term), by_class @ design.class_ties]))


class SampleLoss:
    """The log loss on rows few enough to keep the terms of."""

    def __init__(self, design: Design, rows: Rows) -> None:
        self._design, self._rows = design, rows
        n_rows, _, n_classes = rows.values.shape
        self._probabilities, self._right = np.empty((n_rows, n_classes)), np.empty(n_rows)
        self._margins = padded(n_rows * (n_classes - 1), design.n_weights)
        for block in term_blocks(rows, design, _TERMS_IN_CACHE):
            terms = design.tie(design.terms(rows.values[block]))
            margins = self._margins[block.start * (n_classes - 1) :]
            derivatives.write_margins(terms, rows.codes[block], margins)
        self._scratch = padded(derivatives.GATHERED + 1, design.n_weights)
        self._below_diagonal = np.tri(design.n_weights + design.class_ties.shape[1], dtype=bool)

    def slope(self, parameters: Floats) -> Slope:
        class_ties, split = self._design.class_ties, self._design.n_weights
        _, codes, weights = self._rows
        coefficients, biases = _padded_row(parameters[:split]), class_ties @ parameters[split:]
        by_term, by_class = np.zeros(coefficients.shape, np.float32), np.zeros(len(biases))
        derivatives.add_slopes(
            self._margins,
            codes,
            weights,
            coefficients,
            biases,
            self._probabilities,
            self._right,
            by_term,
            by_class,
        )
        gradient = np.concatenate([by_term[0, :split], by_class @ class_ties])
        return Slope(_log_loss(self._right, weights), gradient)

    def curvature(self) -> Floats:
        """The Hessian where the slope was last taken, as a single block."""
        class_ties, split = self._design.class_ties, self._design.n_weights
        probabilities, codes = self._probabilities, self._rows.codes
        rows, weights = np.empty(len(codes), np.intp), np.empty(len(codes))
        count = derivatives.pick_doubtful(self._right, self._rows.weights, rows, weights)
        rows, weights = rows[:count], weights[:count]
        by_term, by_class = padded(self._margins.shape[1], split), padded(len(class_ties), split)
        derivatives.add_curvature(
            self._margins,
            probabilities,
            codes,
            rows,
            weights,
            split,
            self._scratch,
            by_term,
            by_class,
        )
        hessian = np.empty((split + class_ties.shape[1],) * 2)
        hessian[:split, :split] = by_term[:split, :split]
        hessian[:split, split:] = by_class[:, :split].T @ class_ties
        shares = class_ties.T @ probabilities.take(rows, axis=0).T
        rivalry = (shares * weights) @ shares.T
        hessian[split:, split:] = np.diag(rivalry.sum(axis=0)) - rivalry
        return np.where(self._below_diagonal, hessian.T, hessian)[None]
