"""Every release must load the files of format 1, and predict from them what the first one did."""

import json

import pytest
from numpy.testing import assert_allclose

import classifuse as cf
from classifuse.fusion import FUSERS
from tests.io.make_samples import FOLDER, TABLE_MODELS, predictions


@pytest.mark.parametrize("name", [*FUSERS, *TABLE_MODELS])
def test_a_sample_file_predicts_as_it_did(name):
    found = predictions(name, cf.load(FOLDER / f"{name}.cfz"))
    expected = json.loads((FOLDER / f"{name}.json").read_text())
    assert found["labels"] == expected["labels"]
    assert_allclose(found["probabilities"], expected["probabilities"], atol=1e-5)
