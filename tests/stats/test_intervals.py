import numpy as np
import pytest
from scipy import stats as reference
from scipy.special import expit

from benchmarks.coverage import Setting, cover
from classifuse import ClassifuseError, metrics, stats
from classifuse.stats.intervals import t_quantile
from classifuse.stats.resamples import deal_confusion


def model(rows, seed=0):
    rng = np.random.default_rng(seed)
    y = (rng.random(rows) < 0.4).astype(int)
    return y, expit(1.5 * (y - 0.5) + rng.normal(size=rows))


@pytest.mark.parametrize(("successes", "n"), [(0, 5), (3, 10), (7, 7), (812, 1000)])
@pytest.mark.parametrize("confidence", [0.8, 0.95])
def test_wilson_agrees_with_scipy(successes, n, confidence):
    expected = reference.binomtest(successes, n).proportion_ci(confidence, method="wilson")
    np.testing.assert_allclose(stats.wilson_interval(successes, n, confidence), expected, atol=1e-9)


def test_t_quantile_is_within_its_stated_error():
    freedom = np.array([1, 2, 2.5, 3, 8, 30, 1e6])
    np.testing.assert_allclose(
        t_quantile(0.95, freedom), reference.t.ppf(0.975, freedom), rtol=0.01
    )


@pytest.mark.parametrize("rows", [900, 5000])
@pytest.mark.parametrize("name", ["auc", "average_precision", "log_loss", "macro_f1", "error"])
def test_on_many_rows_the_interval_is_that_of_the_plain_bootstrap(name, rows):
    y, scores = model(rows)
    table, rng = np.column_stack([1 - scores, scores]), np.random.default_rng(1)
    whole = metrics.Predictions(y, table.argmax(axis=1), 2, table, positive=1)
    values = [metrics.score(name, whole[rng.integers(rows, size=rows)]) for _ in range(500)]
    expected = np.quantile(values, [0.025, 0.975])
    found = stats.bootstrap_interval(name, y, scores)
    np.testing.assert_allclose(found, expected, atol=0.12 * np.ptp(expected))


@pytest.mark.parametrize("name", ["auc", "log_loss", "macro_f1"])
def test_copies_within_a_group_add_no_evidence(name):
    y, scores = model(300)
    width = np.ptp(stats.bootstrap_interval(name, y, scores))
    copies = y.repeat(16), scores.repeat(16)
    grouped = stats.bootstrap_interval(name, *copies, groups=np.arange(300).repeat(16))
    assert np.ptp(grouped) == pytest.approx(width, rel=0.15)
    assert np.ptp(stats.bootstrap_interval(name, *copies)) == pytest.approx(width / 4, rel=0.2)


@pytest.mark.parametrize("name", sorted(set(metrics.METRICS) - {"cost"}))
def test_a_few_perfect_rows_do_not_prove_perfection(name):
    y = np.arange(20) % 2
    low, high = stats.bootstrap_interval(name, y, y * 1.0)
    assert high - low > 0.08


def test_auc_is_covered_with_a_few_positives_that_rank_well():
    rng, y = np.random.default_rng(0), np.arange(2000) < 15
    intervals = [stats.delong_interval(y, 3 * y + rng.normal(size=2000)) for _ in range(200)]
    truth = reference.norm.cdf(3 / np.sqrt(2))
    assert np.mean([low <= truth <= high for low, high in intervals]) >= 0.93


def test_a_rate_of_the_positive_class_is_close_to_wilson():
    y, scores = model(400)
    expected = stats.wilson_interval(np.sum(scores[y == 1] > 0.5), y.sum())
    np.testing.assert_allclose(stats.bootstrap_interval("recall", y, scores), expected, atol=0.015)


def test_seeds():
    y, scores = model(200)
    first, again, other = (
        stats.bootstrap_interval("auc", y, scores, random_state=seed) for seed in (3, 3, 4)
    )
    assert first == again != other


def test_dealing_keeps_every_count():
    confusion = np.array([[10**9, 3], [0, 1500]])
    rows, _ = deal_confusion(confusion, None, np.random.default_rng(0))
    np.testing.assert_array_equal(rows.confusion, confusion)


def test_macro_f1_of_many_small_classes_is_covered_despite_its_bias():
    rng, covered = np.random.default_rng(0), 0
    for _ in range(20):
        y = rng.integers(150, size=900)
        predicted = np.where(rng.random(900) < 0.7, y, (y + rng.integers(1, 150, 900)) % 150)
        low, high = stats.bootstrap_interval("macro_f1", y, predicted, n_resamples=200)
        covered += low <= 0.7 <= high
    assert covered >= 17


def test_coverage_with_a_rare_class():
    # The full simulation is benchmarks/coverage.py; this catches a gross fault.
    for name, covered in cover(Setting(100, 1 / 11), 0.9, runs=100, seed=0).items():
        assert np.mean(covered) >= 0.88, name


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("auc", {"n_resamples": 0}, "n_resamples"),
        ("auc", {"confidence": 95}, "confidence"),
        ("auc", {"groups": [1, 2]}, "groups"),
        ("auc", {"random_state": -1}, "random_state"),
        ("cost", {}, "cost matrix"),
    ],
)
def test_bad_options_are_named(name, options, cause):
    with pytest.raises(ClassifuseError, match=cause):
        stats.bootstrap_interval(name, *model(30), **options)
