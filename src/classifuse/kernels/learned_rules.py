"""Loops of the simple trained fusers: accuracy, sparse tables, ranks, scores and beliefs."""

import numpy as np

from classifuse.arrays import Floats, Ints
from classifuse.kernels.compile import REORDER, kernel


@kernel()
def count_correct(
    values: Floats, codes: Ints, weights: Floats, correct: Floats, seen: Floats
) -> None:
    """Add up the weight of the rows on which each member is present, and of those it gets right."""
    n_rows, n_members, n_classes = values.shape
    for row in range(n_rows):
        for member in range(n_members):
            for_truth = values[row, member, codes[row]]
            if np.isnan(for_truth):
                continue
            n_above = n_equal = 0
            for c in range(n_classes):
                n_above += values[row, member, c] > for_truth
                n_equal += values[row, member, c] == for_truth
            seen[member] += weights[row]
            correct[member] += weights[row] * (n_above == 0) / n_equal


@kernel()
def add_table_rows(keys: Ints, starts: Ints, classes: Ints, amounts: Floats, out: Floats) -> None:
    """Add to each row of `out` the rows of a sparse table that its keys name; -1 names none."""
    for row in range(len(keys)):
        for column in range(keys.shape[1]):
            key = keys[row, column]
            if key >= 0:
                for entry in range(starts[key], starts[key + 1]):
                    out[row, classes[entry]] += amounts[entry]


@kernel()
def add_ranks(values: Floats, starts: Ints, knots: Floats, ranks: Floats, out: Floats) -> None:
    """Add each support's rank, interpolated between the knots of its member and class."""
    n_rows, n_members, n_classes = values.shape
    column, below = np.empty(n_rows), np.empty(n_rows, np.uint64)
    for member in range(n_members):
        for c in range(n_classes):
            first, end = starts[member * n_classes + c], starts[member * n_classes + c + 1]
            if first == end:
                continue
            for row in range(n_rows):
                column[row], below[row] = values[row, member, c], first
            span = end - first
            while span > 1:  # All rows take each step of the binary search together.
                half = np.uint64(span // 2)
                for row in range(n_rows):
                    below[row] += half * np.uint64(knots[below[row] + half] <= column[row])
                span -= span // 2
            for row in range(n_rows):
                value, low = column[row], np.int64(below[row])
                rank = ranks[low] if value == value else 0.0
                if low + 1 < end and value > knots[low]:
                    way = (value - knots[low]) / (knots[low + 1] - knots[low])
                    rank += way * (ranks[low + 1] - rank)
                out[row, c] += rank


@kernel(fastmath=REORDER)
def linear_scores(inputs: Floats, coefficients: Floats, out: Floats) -> None:
    """`inputs @ coefficients.T`, without the threads of BLAS, which would fight the blocks' own."""
    for row in range(len(inputs)):
        for k in range(len(coefficients)):
            total = 0.0
            for column in range(inputs.shape[1]):
                total += inputs[row, column] * coefficients[k, column]
            out[row, k] = total


@kernel()
def multiply_beliefs(supports: Floats, products: Floats, norms: Floats, out: Floats) -> None:
    """Multiply `out` by each member's Dempster-Shafer beliefs, up to a factor for each row.

    `supports` is (members, rows, classes), and `products` holds their dot products with the
    templates, whose squared lengths are `norms`.
    """
    n_members, n_rows, n_templates = products.shape
    proximity = np.empty(n_templates)
    for member in range(n_members):
        for row in range(n_rows):
            length = total = top = 0.0
            for c in range(supports.shape[2]):
                length += supports[member, row, c] ** 2
            if np.isnan(length):
                continue
            for t in range(n_templates):
                distance = length - 2 * products[member, row, t] + norms[member, t]
                proximity[t] = 1 / (1 + max(distance, 0.0))
                total += proximity[t]
            doubt = 1.0  # The product of 1 − proximity, which must not reach zero.
            for t in range(n_templates):
                proximity[t] = min(proximity[t] / total, 1 - 1e-15)
                doubt *= 1 - proximity[t]
            for t in range(n_templates):
                mass = proximity[t] * doubt
                out[row, t] *= mass / ((1 - proximity[t]) ** 2 + mass)
                top = max(top, out[row, t])
            if top < 1e-100:
                for t in range(n_templates):
                    out[row, t] /= top
