"""Long columns are sorted, merged and counted in blocks, which short ones never reach."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import rankdata
from sklearn import metrics as sk
from sklearn.calibration import calibration_curve

from classifuse import evaluate, metrics
from classifuse.metrics import Predictions
from classifuse.metrics.areas import AUC, AVERAGE_PRECISION, influences
from classifuse.metrics.sorting import places, sorted_rows

ROWS = 150_001
SHAPES = {
    "both signs": lambda normal: normal,
    "float32": lambda normal: normal.astype(np.float32),
    "ties and both zeros": lambda normal: normal.round(1),
    "two values": lambda normal: (normal > 0) * 1.0,
    "apart in the last bits": lambda normal: np.sign(normal) + normal * 1e-13,
    "tiny": lambda normal: normal * 1e-320,
}


def draw(shape, share=0.5):
    rng = np.random.default_rng(0)
    y = rng.random(ROWS) < share
    return y, SHAPES[shape](rng.normal(size=ROWS) + y), rng.integers(3, size=ROWS) / 3


@pytest.mark.parametrize("share", [0, 1e-5, 0.5, 1])
@pytest.mark.parametrize("shape", SHAPES)
def test_rows_come_in_the_order_of_their_scores(shape, share):
    chosen, scores, _ = draw(shape, share)
    scores[:20] = [np.inf, -np.inf] * 10
    rising, rows = sorted_rows(scores, chosen)
    np.testing.assert_array_equal(rising, np.sort(scores[chosen]))
    np.testing.assert_array_equal(scores[rows], rising)
    np.testing.assert_array_equal(np.sort(rows), np.flatnonzero(chosen))


@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize("share", [0.02, 0.5, 0.99, 1])
@pytest.mark.parametrize("shape", SHAPES)
def test_places_are_those_of_a_search(shape, share, side):
    chosen, scores, _ = draw(shape, share)
    queries, among = np.sort(scores[chosen]), np.sort(scores[~chosen])
    np.testing.assert_array_equal(places(queries, among, side), among.searchsorted(queries, side))


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("shape", SHAPES)
def test_areas_agree_with_scikit_learn(shape, weighted):
    y, scores, weights = draw(shape)
    weights = weights if weighted else None
    rows = Predictions(y * 1, y * 1, 2, weights=weights, positive=1, scores=scores)
    for own, reference, influence in zip(
        (metrics.roc_auc, metrics.average_precision),
        (sk.roc_auc_score, sk.average_precision_score),
        influences([AUC, AVERAGE_PRECISION], rows),
        strict=True,
    ):
        expected = pytest.approx(reference(y, scores, sample_weight=weights), abs=1e-11)
        assert own(y, scores, sample_weight=weights) == expected
        assert influence.estimate == expected


@pytest.mark.parametrize("shape", SHAPES)
def test_influences_are_delongs_placements(shape):
    y, scores, _ = draw(shape)
    found = influences([AUC], Predictions(y * 1, y * 1, 2, positive=1, scores=scores))[0]
    for side, sign in ((y, 1), (~y, -1)):
        beaten = (rankdata(scores)[side] - rankdata(scores[side])) / (~side).sum()
        expected = sign * (beaten - beaten.mean())
        np.testing.assert_allclose(found.rows[side] * side.sum(), expected, atol=1e-11)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("names", [[False, True], [-1, 1], [1.0, 2.0, 4.0], range(1, 1200)])
def test_counts_agree_with_scikit_learn(names, weighted):
    rng = np.random.default_rng(0)
    y, guessed = rng.choice(list(names), (2, 600_000))
    predicted = np.where(rng.random(len(y)) < 0.5, y, guessed)
    options = {"sample_weight": rng.random(len(y)) * (y != names[0]) if weighted else None}
    found = metrics.confusion_matrix(y, predicted, **options)
    assert found.classes.tolist() == list(names)
    np.testing.assert_allclose(found, sk.confusion_matrix(y, predicted, **options))
    expected = sk.f1_score(y, predicted, average="macro", **options)
    assert metrics.macro_f1(y, predicted, **options) == pytest.approx(expected)


@pytest.mark.parametrize("n_bins", [1, 100, 101, 300])
def test_calibration_agrees_with_scikit_learn(n_bins):
    y, scores, _ = draw("both signs")
    probability = (1 / (1 + np.exp(-scores))).round(3)
    found = metrics.calibration_curve(y, probability, n_bins=n_bins)
    expected = calibration_curve(y, probability, n_bins=n_bins)
    np.testing.assert_allclose([found.observed, found.predicted], expected)


def test_one_late_row_settles_what_the_scores_are():
    y, scores, _ = draw("both signs")
    table = np.column_stack([scores <= 0, scores > 0]) * 1.0
    table[-1] = 0.2
    assert evaluate(y, table).kind == "supports"
    table *= np.abs(scores)[:, None]
    assert evaluate(y[:-1], table[:-1]).kind == "logits"
    assert evaluate(y, table).kind == "supports"


@pytest.mark.parametrize("dtype", ["Float64", "float64[pyarrow]"])
def test_a_frame_of_nullable_numbers_keeps_its_gaps(dtype):
    frame = pd.DataFrame({"b": [0.9, None, 0.2, 0.6], "a": [0.1, None, 0.8, 0.4]}, dtype=dtype)
    result = evaluate(["b", "a", "a", "a"], frame)
    assert (result.n_unscored, result.confusion.tolist()) == (1, [[1, 1], [0, 1]])
