import numpy as np
import pytest
from scipy.stats import binomtest

from classifuse.stats.selection import HalfScores, corrected_gain, draw_halves


def candidates(correct, rng, n_resamples=1000):
    halves = draw_halves(correct.shape[1], n_resamples, rng)
    with np.errstate(invalid="ignore"):
        return [HalfScores(row.mean(), halves @ row / halves.sum(axis=1)) for row in correct]


def test_reversed_halves_are_complements():
    halves = draw_halves(30, 100, np.random.default_rng(0))
    assert (halves + halves[::-1] == 1).all()


@pytest.mark.parametrize(("wins", "losses"), [(0, 0), (4, 0), (5, 0), (6, 0), (9, 3), (16, 3)])
def test_one_candidate_agrees_with_the_exact_sign_test(wins, losses):
    correct = np.ones((2, 200))
    correct[1, :wins] = correct[0, wins : wins + losses] = 0
    ours, baseline = candidates(correct, np.random.default_rng(0), 20_000)
    gain = corrected_gain([ours], [baseline])
    significant = wins > 0 and binomtest(wins, wins + losses).pvalue < 0.05
    assert gain.gain == pytest.approx((wins - losses) / 200)
    assert gain.outcome == ("better" if significant else "inconclusive")
    mirrored = corrected_gain([baseline], [ours])
    assert mirrored.outcome == ("worse" if significant else "inconclusive")


def test_the_best_of_many_equal_candidates_is_not_called_better():
    rng = np.random.default_rng(1)
    corrected, naive = [], []
    for _ in range(150):
        baseline, *field = candidates((rng.random((31, 300)) < 0.8).astype(float), rng, 400)
        corrected.append(corrected_gain(field, [baseline]))
        naive.append(corrected_gain([max(field, key=lambda it: it.overall)], [baseline]))
    assert np.mean([it.outcome == "better" for it in naive]) > 0.15
    assert np.mean([it.outcome == "better" for it in corrected]) <= 0.025
    assert np.mean([it.gain for it in corrected]) < 0.5 * np.mean([it.gain for it in naive])


def test_three_groups_prove_nothing():
    ours, baseline = candidates(np.array([[1.0] * 3, [0.0] * 3]), np.random.default_rng(0))
    assert corrected_gain([ours], [baseline]).outcome == "inconclusive"
