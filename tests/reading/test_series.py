"""pandas saves a series without a name under the heading 0."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from classifuse.errors import ClassifuseError
from classifuse.io.member import read_member

ROWS = 60


@pytest.fixture
def saved(tmp_path):
    def save(classes, index=None, **options):
        truth = np.random.default_rng(0).choice(classes, ROWS)
        truth[0] = classes[0]
        said = np.where(np.arange(ROWS) % 7 == 6, classes[1], truth)
        paths = tmp_path / "said.csv", tmp_path / "truth.csv"
        for values, path in zip((said, truth), paths, strict=True):
            pd.Series(values, index).to_csv(path, index=index is not None, **options)
        return paths, said, truth

    return save


def check(paths, said, truth, **options):
    member = read_member(*paths, **options)
    assert_array_equal(member.y, truth)
    assert_array_equal(member.predicted, said)


@pytest.mark.parametrize("classes", [[0, 1], [1, 2, 3], ["cat", "dog"]])
@pytest.mark.parametrize(
    "index",
    [
        range(ROWS),
        np.random.default_rng(0).permutation(900)[:ROWS],
        [f"img{i}" for i in range(ROWS)],
        pd.Index(range(ROWS), name="case"),
        pd.Index([f"img{i}" for i in range(ROWS)], name="picture"),
    ],
)
def test_the_index_shows_the_heading(saved, classes, index):
    check(*saved(classes, index))


@pytest.mark.parametrize("classes", [[1, 2, 3], [-1, 1], [0.0, 1.0], ["cat", "dog"]])
def test_the_classes_show_the_heading(saved, classes):
    check(*saved(classes))


@pytest.mark.parametrize("header", [True, False])
def test_a_zero_that_may_be_a_class_is_asked_about(saved, header):
    paths, said, truth = saved([0, 1], header=header)
    with pytest.raises(ClassifuseError, match=r"lone 0.*pandas.*--header.*--no-header"):
        read_member(*paths)
    check(paths, said, truth, header=header)


def test_plain_text_starts_with_its_first_row(write):
    member = read_member(write("said.txt", "0 / 1 / 0"), write("truth.txt", "0 / 1 / 1"))
    assert member.y.tolist() == [0, 1, 1]


def test_one_file_without_the_zero_shows_that_there_is_no_heading(write):
    member = read_member(write("said.csv", "0 / 1 / 0"), write("truth.csv", "1 / 1 / 0"))
    assert member.y.tolist() == [1, 1, 0]
