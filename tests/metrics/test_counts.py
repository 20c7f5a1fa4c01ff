import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as sk

from classifuse import ClassifuseError, metrics

pytestmark = pytest.mark.filterwarnings("ignore:y_pred contains classes not in y_true")


def draw(seed):
    """Weights on odd seeds. One class is never predicted, and one is never true."""
    rng = np.random.default_rng(seed)
    rows, size = rng.integers(30, 300), rng.integers(3, 9)
    names = (
        np.array([f"c{i}" for i in range(size + 1)]) if seed % 3 else np.arange(size + 1) * 7 - 9
    )
    y = rng.integers(size, size=rows)
    predicted = np.where(rng.random(rows) < 0.6, y, rng.integers(size + 1, size=rows)).clip(1)
    return names[y], names[predicted], rng.random(rows) if seed % 2 else None


@pytest.mark.parametrize("seed", range(12))
def test_figures_agree_with_scikit_learn(seed):
    y, predicted, weights = draw(seed)
    for ours, theirs in [
        (metrics.confusion_matrix, sk.confusion_matrix),
        (metrics.accuracy, sk.accuracy_score),
        (metrics.error, sk.zero_one_loss),
        (metrics.balanced_accuracy, sk.balanced_accuracy_score),
        (metrics.mcc, sk.matthews_corrcoef),
        (metrics.kappa, sk.cohen_kappa_score),
        (metrics.macro_f1, lambda *both, **rest: sk.f1_score(*both, average="macro", **rest)),
    ]:
        found, expected = (f(y, predicted, sample_weight=weights) for f in (ours, theirs))
        np.testing.assert_allclose(found, expected, atol=1e-9, rtol=0)


@pytest.mark.parametrize("seed", range(6))
def test_rates_agree_with_scikit_learn(seed):
    y, predicted, weights = draw(seed)
    table = pd.DataFrame(metrics.class_rates(y, predicted, sample_weight=weights)).T
    averages = metrics.average_rates(y, predicted, sample_weight=weights)
    for average, found in [(None, table), *averages.items()]:
        expected = sk.precision_recall_fscore_support(
            y, predicted, average=average, sample_weight=weights, zero_division=np.nan
        )
        for name, values in zip(("precision", "tpr", "f1"), expected, strict=False):
            np.testing.assert_allclose(found[name], values, atol=1e-9)
    counts = sk.multilabel_confusion_matrix(y, predicted, sample_weight=weights).reshape(-1, 4)
    np.testing.assert_allclose(table[["tn", "fp", "fn", "tp"]], counts, atol=1e-9)
    tn, fp, fn, _ = counts.T
    np.testing.assert_allclose(
        table[["tnr", "fpr", "npv"]].T, [tn / (tn + fp), fp / (tn + fp), tn / (tn + fn)]
    )


@pytest.mark.parametrize(("rows", "size"), [(2_200_000, 3), (30_000, 2_500)])
def test_confusion_of_many_rows_or_classes(rows, size):
    y, predicted = np.random.default_rng(0).integers(size, size=(2, rows))
    expected = np.bincount(y * size + predicted, minlength=size**2).reshape(size, size)
    assert np.array_equal(metrics.confusion_matrix(y, predicted, range(size)), expected)


def test_confusion_names_its_classes():
    matrix = metrics.confusion_matrix([70, 70, -3], ["70", "-3", "-3.0"], classes=[70, 5, -3])
    assert matrix.classes.tolist() == [70, 5, -3]
    assert matrix.tolist() == [[1, 0, 1], [0, 0, 0], [0, 0, 1]]
    assert type(matrix.sum(axis=0)) is np.ndarray


def test_costs_as_array_mapping_or_frame():
    y, predicted = ["ill", "ill", "well", "well"], ["ill", "well", "ill", "well"]
    frame = pd.DataFrame([[0, 1], [9, 0]], index=["well", "ill"], columns=["well", "ill"])
    for costs in ([[0, 9], [1, 0]], {("ill", "well"): 9}, frame):
        assert metrics.expected_cost(y, predicted, costs, sample_weight=[1, 2, 1, 1]) == 19 / 5


def test_undefined_figures_keep_their_reason():
    figure = pickle.loads(pickle.dumps(metrics.mcc([0, 1], [1, 1])))
    assert np.isnan(figure)
    assert "same class" in figure.reason
    assert "never predicted" in metrics.class_rates([0, 1], [1, 1])[0]["precision"].reason


def test_rounding_of_weights_does_not_define_a_rate():
    rng = np.random.default_rng(0)
    for _ in range(20):
        rates = metrics.class_rates(
            rng.integers(5, size=50), [0] * 50, sample_weight=rng.random(50)
        )
        assert np.isnan(rates[0]["npv"])


def test_f1_needs_to_know_the_positive_class():
    assert metrics.f1([0, 1, 1], [1, 1, 1]) == 0.8
    assert np.isnan([metrics.f1([0, 0], [0, 0]), metrics.f1(["a"], ["a"], positive="b")]).all()
    assert metrics.f1(list("abb"), list("bbb"), positive="a") == 0
    with pytest.raises(ClassifuseError, match="positive"):
        metrics.f1(list("abb"), list("bbb"))


@pytest.mark.parametrize(
    ("y", "predicted", "options", "cause"),
    [
        ([], [], {}, "no rows"),
        ([0, 1], [0], {}, "2 rows"),
        ([0, 1], ["cat", "dog"], {}, "same way"),
        (["a", "b"], ["x", "y"], {}, "same way"),
        ([0, 1, 0, 1], [0.1, 0.7, 0.3, 0.8], {}, "continuous"),
        ([0, 1], [0, None], {}, "missing"),
        ([0, 1], [0, 2], {"classes": [0, 1]}, "holds '2'"),
        ([0, 1], [0, 1], {"sample_weight": [1, -1]}, "negative"),
        ([0, 1], [0, 1], {"sample_weight": [1, np.nan]}, "finite"),
        ([0, 1], [0, 1], {"sample_weight": [0, 0]}, "all zero"),
    ],
)
def test_bad_input_is_named(y, predicted, options, cause):
    with pytest.raises(ClassifuseError, match=cause):
        metrics.confusion_matrix(y, predicted, **options)


@pytest.mark.parametrize("gaps", [False, True])
def test_diversity_agrees_with_its_definitions(gaps):
    rng = np.random.default_rng(0)
    correct = rng.random((9000, 1)) + rng.random((9000, 3)) > 0.7
    present = rng.random(correct.shape) > 0.2 * gaps
    found = metrics.pairwise_diversity(correct, present if gaps else None)
    for i, j in [(0, 1), (2, 0)]:
        first, second = correct[present[:, i] & present[:, j]][:, [i, j]].T
        d, c, b, a = sk.confusion_matrix(first, second).ravel()
        assert {name: table[i, j] for name, table in found.items()} == pytest.approx(
            {
                "q": (a * d - b * c) / (a * d + b * c),
                "disagreement": np.mean(first != second),
                "double_fault": np.mean(~first & ~second),
                "kappa": sk.cohen_kappa_score(first, second),
                "correlation": np.corrcoef(first, second)[0, 1],
            },
            abs=1e-9,
        )


def test_diversity_of_a_perfect_member_is_undefined():
    found = metrics.pairwise_diversity([[True, True], [True, False]])
    assert np.isnan([found["q"][0, 1], found["correlation"][0, 1]]).all()
    assert found["disagreement"][0, 1] == 0.5
