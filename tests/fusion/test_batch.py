"""Top classes and votes, on rows both shorter and longer than a vector."""

import numpy as np
import pytest

from classifuse.errors import ClassifuseError
from classifuse.fusion.batch import make_batch, member_votes, top_classes
from classifuse.limits import MAX_CLASSES

WIDTHS = [2, 15, 16, 17, 100, MAX_CLASSES]


@pytest.mark.parametrize("n_classes", WIDTHS)
@pytest.mark.parametrize("shift", [-10, -2, 0])
def test_the_top_class_has_the_highest_score_and_then_the_most_support(n_classes, shift):
    rng = np.random.default_rng(n_classes)
    scores = rng.integers(3, size=(60, n_classes)) + float(shift)
    scores[:30] += rng.random((30, n_classes))
    scores[::3, 0], scores[1::3, 1], scores[-1] = -np.inf, np.nan, -np.inf
    values = rng.random((60, 2, n_classes))
    at_top = scores == np.nanmax(scores, axis=1, keepdims=True)
    expected = (values.sum(axis=1) * at_top).argmax(axis=1)
    np.testing.assert_array_equal(top_classes(scores, values), expected)


@pytest.mark.parametrize("n_classes", WIDTHS)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_member_on_its_own_votes_for_its_first_top_class(n_classes, dtype):
    values = np.random.default_rng(n_classes).random((20, 3, n_classes)).astype(dtype)
    values[:, 1] = 1 + values[:, 1].round()
    values[:, 2] = 1
    np.testing.assert_array_equal(member_votes(values, settle_ties=False), values.argmax(axis=2))


@pytest.mark.parametrize("n_classes", [2, 17, 40])
@pytest.mark.parametrize("scale", [1e-200, 1.0, 1e200])
def test_differences_that_float32_cannot_hold_still_decide(n_classes, scale):
    values = scale * (1 + 1e-12 * np.random.default_rng(0).random((30, 3, n_classes)))
    np.testing.assert_array_equal(member_votes(values), values.argmax(axis=2))
    np.testing.assert_array_equal(top_classes(-values[:, 0], values), values[:, 0].argmin(axis=1))


@pytest.mark.parametrize("shape", [(1, 1, 2), (1, 1, 3), (5, 3, 3), (7, 5, 10)])
@pytest.mark.parametrize("bad", [-1e-30, 1e16, np.inf])
def test_a_bad_support_is_found_in_every_cell(shape, bad):
    for cell in np.ndindex(shape):
        values = np.ones(shape, np.float32)
        values[cell] = bad
        with pytest.raises(ClassifuseError, match=f"row {cell[0]}, member {cell[1]} "):
            make_batch(values)
