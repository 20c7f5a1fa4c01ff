"""A row's scores in one cell, or in one row of a matrix."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from classifuse.errors import ClassifuseError
from classifuse.io.features import read_dataset
from classifuse.io.predictions import read_predictions

SCORES = np.random.default_rng(0).dirichlet(np.ones(3), 150)


@pytest.fixture(params=["csv", "parquet"])
def save(request, tmp_path):
    def save_lists(lists):
        frame = pd.DataFrame({"scores": lists, "id": range(len(lists))})
        path = tmp_path / f"m.{request.param}"
        getattr(frame, f"to_{request.param}")(path, index=False)
        return path

    return save_lists


@pytest.mark.parametrize("row", [3, 140])
def test_a_row_without_a_list_is_missing(save, row):
    lists, expected = SCORES.tolist(), SCORES.copy()
    lists[row], expected[row] = None, np.nan
    assert_array_equal(read_predictions(save(lists)).values[:, 0], expected)


def test_a_list_of_another_length_is_refused(save):
    with pytest.raises(ClassifuseError, match=r"row 15[12]: 'scores' does not hold 3 numbers"):
        read_predictions(save([*SCORES.tolist(), [0.5, 0.5]]))


def test_each_entry_is_a_feature():
    frame = pd.DataFrame({"embedding": SCORES.tolist(), "class": ["a", "b"] * 75})
    assert_array_equal(read_dataset(frame).X, SCORES)


@pytest.mark.parametrize("order", "CF")
def test_a_matrix_with_gaps_is_left_as_it_was(order):
    scores = np.array(SCORES, order=order)
    scores[5], scores[6] = [0.5, np.nan, 0.5], [0.1, np.nan, 0.1]
    before = scores.copy()
    values = read_predictions(scores).values[:, 0]
    assert_array_equal(values[5:7], [[0.5, 0, 0.5], [np.nan] * 3])
    assert_array_equal(scores, before)
    assert not np.shares_memory(values, scores)
