from dataclasses import replace

import numpy as np
import pytest
from scipy.special import softmax
from sklearn import metrics as sk

from classifuse import ClassifuseError, stats
from classifuse.metrics import METRICS, Predictions, get_metric, prepare, score
from classifuse.metrics.areas import influences


def model(rows, size, weighted=False):
    rng = np.random.default_rng(rows)
    y = rng.integers(size, size=rows)
    table = softmax((rng.normal(size=(rows, size)) + np.eye(size)[y]).round(1), axis=1)
    weights = rng.random(rows) if weighted else None
    positive, costs = 1 if size == 2 else None, rng.random((size, size))
    return Predictions(y, table.argmax(axis=1), size, table, weights, positive, costs)


def reference(name, rows, weights):
    y, predicted, binary = rows.truth, rows.predicted, rows.n_classes == 2
    scores = rows.probabilities[:, 1] if binary else rows.probabilities
    if name == "cost":
        return np.average(rows.costs[y, predicted], weights=weights)
    function, values, options = {
        "accuracy": (sk.accuracy_score, predicted, {}),
        "error": (sk.zero_one_loss, predicted, {}),
        "balanced_accuracy": (sk.balanced_accuracy_score, predicted, {}),
        "f1": (sk.f1_score, predicted, {"average": "binary" if binary else "macro"}),
        "macro_f1": (sk.f1_score, predicted, {"average": "macro"}),
        "mcc": (sk.matthews_corrcoef, predicted, {}),
        "kappa": (sk.cohen_kappa_score, predicted, {}),
        "auc": (sk.roc_auc_score, scores, {"multi_class": "ovr"}),
        "average_precision": (sk.average_precision_score, scores, {}),
        "log_loss": (sk.log_loss, scores, {}),
        "brier": (sk.brier_score_loss, scores, {}),
    }[name]
    return function(y, values, sample_weight=weights, **options)


@pytest.mark.parametrize(("size", "weighted"), [(2, False), (2, True), (3, False), (3, True)])
@pytest.mark.parametrize("name", METRICS)
def test_a_resample_is_the_metric_under_its_weights(name, size, weighted):
    rows, rng = model(150, size, weighted), np.random.default_rng(0)
    units = stats.make_units(150, np.arange(150) // 3, rng)
    draws = stats.draw_resamples(units.count, 2, rng)
    prepared = prepare(name, rows, units)
    expected = pytest.approx(reference(name, rows, rows.weights), abs=1e-9)
    assert prepared.estimate == expected
    assert score(name, rows) == expected
    for weights in (draws, draws == 0):
        expected = [reference(name, rows, rows.weigh(each[units.index] * 1.0)) for each in weights]
        np.testing.assert_allclose(prepared(weights), expected, atol=1e-9)


@pytest.mark.parametrize("size", [2, 3])
@pytest.mark.parametrize("name", ["auc", "average_precision"])
def test_influence_is_the_derivative(name, size):
    rows = model(60, size, weighted=True)
    found = influences([METRICS[name].area], rows)[0].rows
    nudged = [replace(rows, weights=rows.weights * (1 + 1e-6 * one)) for one in np.eye(60)]
    slopes = [(score(name, each) - score(name, rows)) / 1e-6 for each in nudged]
    np.testing.assert_allclose(found, slopes, atol=1e-7)


@pytest.mark.parametrize("size", [2, 3])
@pytest.mark.parametrize("name", ["auc", "average_precision"])
def test_first_order_areas_are_close_to_exact_ones(name, size):
    rows, rng = model(4000, size), np.random.default_rng(0)
    units = stats.make_units(4000, None, rng)
    draws = stats.draw_resamples(units.count, 30, rng)
    for weights in (draws, draws == 0):
        exact = [score(name, replace(rows, weights=each[units.index] * 1.0)) for each in weights]
        assert np.std(prepare(name, rows, units)(weights) - exact) < 0.1 * np.std(exact)


def test_blocks_keep_groups_whole():
    groups = np.arange(30_000) // 3
    units = stats.make_units(len(groups), groups, np.random.default_rng(0))
    assert units.count == 1000
    assert (np.ptp(units.index.reshape(-1, 3), axis=1) == 0).all()


def test_names():
    assert get_metric("Log-Loss") is METRICS["log_loss"]
    with pytest.raises(ClassifuseError, match="Choose from"):
        get_metric("speed")
