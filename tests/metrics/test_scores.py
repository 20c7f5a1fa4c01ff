import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.special import softmax
from sklearn import metrics as sk
from sklearn.calibration import calibration_curve

from classifuse import ClassifuseError, evaluate, metrics


def close(found, expected):
    np.testing.assert_allclose(found, expected, atol=1e-9, rtol=0)


def binary(seed, rows=200):
    """Ties on most seeds, and weights, some of them zero, on odd ones."""
    rng = np.random.default_rng(seed)
    y = (rng.random(rows) < rng.uniform(0.1, 0.9)).astype(int)
    scores = (0.01 + 0.2 * y + 0.78 * rng.random(rows)).round([2, 1, 12][seed % 3]).clip(0.01, 0.99)
    return y, scores, rng.random(rows) * (rng.random(rows) > 0.1) if seed % 2 else None


def several(seed):
    rng = np.random.default_rng(seed)
    y = rng.integers(4, size=200)
    logits = rng.normal(size=(200, 4)) + np.eye(4)[y]
    logits[100:] = logits[:100]
    return y, logits, rng.random(200) if seed % 2 else None


@pytest.mark.parametrize("seed", range(12))
def test_binary_figures_agree_with_scikit_learn(seed):
    y, scores, weights = binary(seed)
    for ours, theirs in [
        (metrics.roc_auc, sk.roc_auc_score),
        (metrics.average_precision, sk.average_precision_score),
        (metrics.log_loss, sk.log_loss),
        (metrics.brier_score, sk.brier_score_loss),
    ]:
        expected = theirs(y, scores, sample_weight=weights)
        close(ours(y, scores, sample_weight=weights), expected)
        close(ours(y, np.column_stack([1 - scores, scores]), sample_weight=weights), expected)
    fpr, tpr, thresholds = sk.roc_curve(y, scores, sample_weight=weights, drop_intermediate=False)
    close(metrics.roc_curve(y, scores, sample_weight=weights), [fpr, tpr, thresholds])
    precision, recall, _ = sk.precision_recall_curve(y, scores, sample_weight=weights)
    found = metrics.precision_recall_curve(y, scores, sample_weight=weights)
    close(found[:2], [precision[::-1], recall[::-1]])
    close(metrics.equal_error_rate(y, scores, sample_weight=weights), np.interp(1, fpr + tpr, fpr))


def test_auc_across_blocks_and_threads():
    y, scores, _ = binary(2, rows=700_000)
    scores = scores.round(5).astype(np.float32)
    close(metrics.roc_auc(y, scores), sk.roc_auc_score(y, scores))


@pytest.mark.parametrize("seed", range(6))
def test_multiclass_figures_agree_with_scikit_learn(seed):
    y, logits, weights = several(seed)
    table, options = softmax(logits, axis=1), {"sample_weight": weights}
    for scores in (table, logits, 3 * table):
        for average in ("macro", "weighted"):
            expected = sk.roc_auc_score(y, table, multi_class="ovr", average=average, **options)
            close(metrics.roc_auc(y, scores, average=average, **options), expected)
            expected = sk.average_precision_score(y, table, average=average, **options)
            close(metrics.average_precision(y, scores, average=average, **options), expected)
        expected = sk.roc_auc_score(y, table, multi_class="ovo")
        close(metrics.roc_auc(y, scores, multi_class="ovo"), expected)
        close(metrics.roc_auc(y, scores, positive=2), sk.roc_auc_score(y == 2, table[:, 2]))
        close(metrics.log_loss(y, scores, **options), sk.log_loss(y, table, **options))
        close(metrics.brier_score(y, scores, **options), sk.brier_score_loss(y, table, **options))
    tied = table.round(1)
    close(
        metrics.top_k_accuracy(y, tied, 2, **options), sk.top_k_accuracy_score(y, tied, **options)
    )


def test_an_absent_class_is_left_out_of_the_mean():
    y, logits, _ = several(0)
    y, table = y.clip(0, 2), softmax(logits, axis=1)
    expected = np.mean([sk.roc_auc_score(y == k, table[:, k]) for k in range(3)])
    close(metrics.roc_auc(y, table, classes=range(4)), expected)
    close(metrics.roc_auc(y, pd.DataFrame(table).add_prefix("prob_").iloc[:, ::-1]), expected)
    close(metrics.log_loss(y, table, classes=range(4)), sk.log_loss(y, table, labels=range(4)))
    with pytest.raises(ClassifuseError, match="4 columns"):
        metrics.roc_auc(y, table)


@pytest.mark.parametrize("seed", [0, 2])
def test_calibration_agrees_with_scikit_learn(seed):
    y, scores, _ = binary(seed)
    found = metrics.calibration_curve(y, scores)
    observed, predicted = calibration_curve(y, scores, n_bins=10)
    close([found.observed, found.predicted], [observed, predicted])
    close(metrics.calibration_error(y, scores), found.weight @ abs(observed - predicted) / len(y))


@pytest.mark.parametrize("seed", range(6))
def test_thresholds_are_the_best_of_all(seed):
    y, scores, _ = binary(seed)
    called = scores >= np.append(scores, np.inf)[:, None]
    tpr, tnr = called[:, y == 1].mean(axis=1), (~called[:, y == 0]).mean(axis=1)
    point = metrics.find_threshold(y, scores, sensitivity=0.8)
    assert point.sensitivity == np.mean(scores[y == 1] >= point.threshold) >= 0.8
    close(point.specificity, tnr[tpr >= 0.8].max())
    close(metrics.find_threshold(y, scores, specificity=0.7).sensitivity, tpr[tnr >= 0.7].max())
    costs = np.array([[0, 1], [4, 0]])
    chosen = scores >= metrics.find_threshold(y, scores, costs=costs).threshold
    assert costs[y, chosen * 1].sum() == costs[y, called * 1].sum(axis=1).min()


def test_a_threshold_means_the_same_to_evaluate():
    y, p, _ = binary(2)
    odds = np.log(p / (1 - p))
    for scores in (p, p.astype(np.float32), odds, np.column_stack([-odds, odds])):
        point = metrics.find_threshold(y, scores, sensitivity=0.9)
        result = evaluate(y, scores, threshold=point.threshold)
        close([result.tpr, result.tnr], point[1:])


@pytest.mark.parametrize(("ill", "well"), [("ill", "well"), ("z", "a"), (0, 1), (7, -2)])
def test_auc_survives_any_renaming(ill, well):
    y, scores = [ill, ill, well, well], np.array([0.9, 0.4, 0.6, 0.1])
    assert metrics.roc_auc(y, scores, positive=ill) == 0.75
    assert metrics.roc_auc(y, pd.Series(scores, name=ill)) == 0.75
    assert metrics.roc_auc(y, pd.Series(scores, name=ill), positive=well) == 0.75
    assert metrics.roc_auc(y, pl.Series(f"prob_{ill}", scores)) == 0.75
    assert metrics.roc_auc(y, pd.DataFrame({well: 1 - scores, ill: scores})) == 0.75
    assert metrics.roc_auc(y, pl.DataFrame({str(ill): scores, str(well): 1 - scores})) == 0.75
    assert metrics.roc_auc(y, np.column_stack([scores, 1 - scores]), classes=[ill, well]) == 0.75


def test_the_positive_class_is_never_guessed():
    assert metrics.roc_auc([1, 0], [0.1, 0.9]) == 0
    assert metrics.roc_auc([1, 0], pd.Series([0.1, 0.9], name="model_0")) == 0
    with pytest.raises(ClassifuseError, match="positive"):
        metrics.roc_auc(["ill", "well"], [0.9, 0.1])


def test_huge_logits_keep_their_order():
    margins = np.array([900.0, 800, 850, 700])
    for others in (1, 2):
        logits = np.column_stack([margins, *[np.full(4, -1.0)] * others])
        assert (softmax(logits, axis=1)[:, 0] == 1).all()
        assert metrics.roc_auc([0, 0, 1, 1], logits, 0, classes=range(others + 1)) == 0.75


def test_one_class_has_no_auc():
    assert metrics.roc_auc([0, 1], [0.2, 0.8]) == 1
    for y, positive in (([1, 1], None), ([0, 0], None), (["a", "a"], "b"), (["a", "a"], "a")):
        assert "both" in metrics.roc_auc(y, [0.2, 0.8], positive).reason


def test_certain_mistakes_have_a_finite_loss():
    close(metrics.log_loss([0, 1], [1.0, 1.0]), -np.log(1e-15) / 2)


@pytest.mark.parametrize(
    ("scores", "cause"),
    [
        ([0.1, np.nan], "NaN"),
        (["high", "low"], "numbers"),
        ([0.1], "2 rows"),
        (np.ones((2, 2, 2)), "shape"),
        ([[0, np.inf], [1, 0]], "infinite"),
        (pd.DataFrame({"a": [1, 0], "b": [0, 1]}), "do not name"),
    ],
)
def test_bad_scores_are_named(scores, cause):
    for metric in (metrics.roc_auc, metrics.log_loss):
        with pytest.raises(ClassifuseError, match=cause):
            metric([0, 1], scores)
