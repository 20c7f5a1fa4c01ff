import numpy as np
import pytest
from scipy import stats as reference

from classifuse import ClassifuseError, stats


def two_models(seed, rows=120):
    rng = np.random.default_rng(seed)
    y = (rng.random(rows) < 0.3).astype(int)
    shared = rng.normal(size=rows)
    return y, *((skill * y + shared + rng.normal(size=rows)).round(1) for skill in (2, 1))


def placements(y, scores):
    wins = (np.sign(scores[y == 1, None] - scores[y == 0]) + 1) / 2
    return wins.mean(axis=1), wins.mean(axis=0)


@pytest.mark.parametrize("seed", range(5))
def test_delong_agrees_with_all_pairs(seed):
    y, a, b = two_models(seed)
    sides = list(zip(placements(y, a), placements(y, b), strict=True))
    covariance = sum(np.cov(side) / len(side[0]) for side in sides)
    found = stats.delong_test(y, a, b)
    assert found.difference == pytest.approx(sides[0][0].mean() - sides[0][1].mean(), abs=1e-12)
    assert found.standard_error**2 == pytest.approx([1, -1] @ covariance @ [1, -1], abs=1e-12)
    against_a_coin = stats.delong_test(y, a, np.zeros(len(y)))
    assert against_a_coin.standard_error**2 == pytest.approx(covariance[0, 0], abs=1e-12)


def test_delong_interval_is_the_logit_one():
    y, scores, _ = two_models(0, rows=2000)
    sides = placements(y, scores)
    auc, error = sides[0].mean(), np.sqrt(sum(side.var(ddof=1) / len(side) for side in sides))
    ends = np.log(auc / (1 - auc)) + np.array([-1.96, 1.96]) * error / (auc * (1 - auc))
    np.testing.assert_allclose(stats.delong_interval(y, scores), 1 / (1 + np.exp(-ends)), atol=2e-4)


def test_paired_bootstrap_agrees_with_delong_and_sees_a_real_difference():
    y, a, b = two_models(0, rows=600)
    found, expected = stats.paired_bootstrap("auc", y, a, b), stats.delong_test(y, a, b)
    assert found.difference == pytest.approx(expected.difference)
    assert found.standard_error == pytest.approx(expected.standard_error, rel=0.1)
    assert found.p_value < 0.001
    assert found.interval.low > 0


def test_a_model_does_not_differ_from_itself():
    y, a, _ = two_models(0)
    tests = (
        stats.mcnemar(y, a, a),
        stats.delong_test(y, a, a),
        stats.paired_bootstrap("f1", y, a, a),
    )
    assert [test.p_value for test in tests] == [1, 1, 1]
    assert stats.paired_t_test(a, a).p_value == stats.wilcoxon(a, a).p_value == 1


@pytest.mark.parametrize(("only_a", "only_b", "p"), [(0, 0, 1), (2, 2, 1), (6, 0, 0.03125)])
def test_mcnemar_known_answers(only_a, only_b, p):
    a = [1] * only_a + [0] * only_b + [1, 0]
    b = [0] * only_a + [1] * only_b + [1, 0]
    found = stats.mcnemar([1] * len(a), a, b)
    assert found.p_value == pytest.approx(p, abs=1e-12)
    assert found.difference == (only_a - only_b) / len(a)


def test_mcnemar_agrees_with_scipy():
    for only_a, only_b in np.random.default_rng(0).integers(1, 60, size=(30, 2)):
        expected = reference.binomtest(only_a, only_a + only_b).pvalue
        assert stats.mcnemar_counts(only_a, only_b).p_value == pytest.approx(expected, abs=1e-9)


def test_t_tests():
    gaps = [0.01, 0.02, 0.03, 0.04, 0.05]
    corrected, plain = stats.paired_t_test(gaps), stats.paired_t_test(gaps, corrected=False)
    assert (round(corrected.statistic, 3), round(corrected.p_value, 4)) == (2.828, 0.0474)
    assert round(plain.p_value, 4) == 0.0132
    expected = reference.ttest_1samp(gaps, 0)
    np.testing.assert_allclose(plain.interval, expected.confidence_interval(), atol=1e-9)
    repeated = stats.paired_t_test(gaps * 2, n_folds=5)
    assert repeated.statistic == pytest.approx(0.03 / np.sqrt(np.var(gaps * 2, ddof=1) * 0.35))
    assert "spread" in stats.paired_t_test([0.1] * 5).p_value.reason
    with pytest.raises(ClassifuseError, match="undefined"):
        stats.paired_t_test([0.1, np.nan])


def test_holm():
    found = stats.holm([0.01, 0.04, np.nan, 0.03, 0.005])
    np.testing.assert_allclose(found, [0.03, 0.06, np.nan, 0.06, 0.02])
    assert stats.holm([0.6, 0.9]).tolist() == [1, 1]


@pytest.mark.parametrize("seed", range(4))
def test_rank_tests_agree_with_scipy(seed):
    table = np.random.default_rng(seed).integers(12, size=(20, 4)) / 8
    for found, expected in [
        (stats.friedman(table), reference.friedmanchisquare(*table.T)),
        (stats.wilcoxon(*table.T[:2]), reference.wilcoxon(*table.T[:2])),
    ]:
        np.testing.assert_allclose([found.statistic, found.p_value], expected[:2], atol=1e-9)


def test_nemenyi_joins_only_those_that_do_not_differ():
    errors = np.array([[0.1, 0.2, 0.3], [0.1, 0.3, 0.2]] * 5)
    found = stats.nemenyi(errors, ["A", "B", "C"])
    assert found.mean_ranks == {"A": 1, "B": 2.5, "C": 2.5}
    assert round(found.critical_difference, 3) == 1.048
    assert found.groups == (("B", "C"),)
    mirrored = stats.nemenyi(1 - errors, ["A", "B", "C"], higher_is_better=True)
    assert repr(mirrored) == repr(found)  # They hold NaN, which does not equal itself.
    assert stats.nemenyi([[1, 2, 3]] * 6, list("ABC")).groups == (("A", "B"), ("B", "C"))
    assert stats.nemenyi(np.ones((4, 3)), list("ABC")).groups == (("A", "B", "C"),)


@pytest.mark.parametrize("decimals", [1, 9])
@pytest.mark.parametrize("pairs", [3, 8, 13, 14, 50, 51, 400])
def test_wilcoxon_agrees_with_scipy_with_and_without_ties(pairs, decimals):
    gaps = np.random.default_rng(pairs).normal(0.1, 0.3, pairs).round(decimals)
    for each in (gaps, -np.abs(gaps), np.append(gaps[1:], 0)):
        found = stats.wilcoxon(each)
        assert (found.statistic, found.p_value) == pytest.approx(reference.wilcoxon(each), 1e-9, 0)
