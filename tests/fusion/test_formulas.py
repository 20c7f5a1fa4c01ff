"""The fixed and simple trained fusers, against direct readings of their formulas."""

from collections import Counter

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from scipy.stats import percentileofscore, rankdata, trim_mean
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import classifuse as cf
from classifuse.fusion import fuse, stacking
from tests.fusion.generated import hard_votes, pool

# Each takes the (members, classes) of one row's present members.
RULES = {
    "majority": lambda row: np.bincount(row.argmax(axis=1), minlength=row.shape[1]),
    "min": lambda row: row.min(axis=0),
    "max": lambda row: row.max(axis=0),
    "mean": lambda row: row.mean(axis=0),
    "median": lambda row: np.median(row, axis=0),
    "product": lambda row: softmax(np.log(row).sum(axis=0)),
    "trimmed-mean": lambda row: trim_mean(row, 0.2),
    "borda": lambda row: (rankdata(row, axis=1) - 1).sum(axis=0),
}
TRAIN, Y = pool(150, 4, 3, missing=0.2)
NEW, _ = pool(60, 4, 3, seed=1, missing=0.2)


def shares(supports):
    supports = np.array(supports, dtype=float)
    return supports / supports.sum(axis=-1, keepdims=True)


def present(row):
    return np.flatnonzero(~np.isnan(row[:, 0]))


def votes_of(values):
    return np.where(np.isnan(values[:, :, 0]), -1, values.argmax(axis=2))


def fitted(name, values=TRAIN, y=Y, sample_weight=None, **options):
    return cf.make_fuser(name, **options).fit(values, y, sample_weight=sample_weight)


@pytest.mark.parametrize("name", RULES)
@pytest.mark.parametrize("shape", [(1, 2), (2, 3), (10, 7), (25, 40), (200, 3), (3, 1000)])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_fixed_rules(name, shape, dtype):
    rng = np.random.default_rng(shape)
    values = rng.uniform(0.001, 1, (30, *shape)).astype(dtype)
    values[15:, 1:][rng.random((15, shape[0] - 1)) < 0.3] = np.nan
    expected = [RULES[name](row[present(row)].astype(float)) for row in values]
    assert_allclose(fuse(values, name), shares(expected), atol=1e-12)


def test_median_of_every_count_of_members():
    for members in range(1, 70):
        values = np.random.default_rng(members).integers(1, 20, (20, members, 7))
        assert_allclose(fuse(values, "median"), shares(np.median(values, axis=1)))


@pytest.mark.parametrize("trim", [0, 0.1, 0.35])
def test_trim(trim):
    values, _ = pool(members=11)
    assert_allclose(fuse(values, "trimmed-mean", trim=trim), shares(trim_mean(values, trim, 1)))


def test_borda_shares_points_among_ties():
    values = pool(classes=5)[0].round(1)
    assert_allclose(fuse(values, "borda"), shares([RULES["borda"](row) for row in values]))


@pytest.mark.parametrize("scale", [1e-10, 1e12])
def test_product_neither_underflows_nor_overflows(scale):
    values = np.random.default_rng(0).uniform(0.8, 1, (10, 200, 3))
    assert_allclose(fuse(values * scale, "product"), shares(values.prod(axis=1)))


@pytest.mark.parametrize(
    "name", ["majority", "mean", "borda", "weighted-majority", "weighted-mean"]
)
def test_given_weights_count_as_repeats_of_a_member(name):
    repeated = fuse(NEW[:, [0, 0, 0, 1, 2, 2, 3]], name.removeprefix("weighted-"))
    assert_allclose(fitted(name, weights=[3, 1, 2, 1]).predict_proba(NEW), repeated)


def smoothed_accuracy():
    votes = votes_of(TRAIN)
    return ((votes == Y[:, None]).sum(axis=0) + 1) / ((votes >= 0).sum(axis=0) + 3)


def test_weighted_majority():
    p = smoothed_accuracy()
    weights = np.log(p / (1 - p)) + np.log(3 - 1)
    expected = [[weights[row == c].sum() for c in range(3)] for row in votes_of(NEW)]
    assert_allclose(fitted("weighted-majority").predict_proba(NEW), shares(expected))


def test_a_member_no_better_than_chance_gets_no_vote():
    values = TRAIN.copy()
    values[:, 0], values[:, 1] = hard_votes((Y + 1) % 3, 3), 1 / 3
    assert_array_equal(fitted("weighted-majority", values).weights_ > 0, [False, False, True, True])


def test_weighted_mean():
    expected = np.nansum(NEW / (1 - smoothed_accuracy())[:, None], axis=1)
    assert_allclose(fitted("weighted-mean").predict_proba(NEW), shares(expected))


def test_best_member_falls_back_to_the_next():
    accuracy = smoothed_accuracy()
    expected = [row[max(present(row), key=accuracy.__getitem__)] for row in NEW]
    assert_allclose(fitted("best-member").predict_proba(NEW), expected)


def test_bks():
    cells = Counter((*row, label) for row, label in zip(votes_of(TRAIN), Y, strict=True))
    counts = np.array([[cells[*row, c] for c in range(3)] for row in votes_of(NEW)])
    seen = counts.any(axis=1, keepdims=True)
    assert 0 < seen.mean() < 1
    expected = shares(np.where(seen, counts, fuse(NEW, "majority")))
    assert_allclose(fitted("bks").predict_proba(NEW), expected)


def test_bks_tells_tuples_of_many_members_apart():
    votes = np.r_[np.zeros((1, 200), int), np.eye(200, dtype=int)]
    y = np.arange(201) % 2
    assert_array_equal(fitted("bks", hard_votes(votes, 2), y).predict(hard_votes(votes, 2)), y)


def test_naive_bayes():
    train = votes_of(TRAIN)

    def support(row, c):
        own = train[c == Y]
        chances = [
            ((own[:, m] == vote).sum() + 1 / 3) / ((own[:, m] >= 0).sum() + 1)
            for m, vote in enumerate(row)
            if vote >= 0
        ]
        return np.mean(c == Y) * np.prod(chances)

    expected = [[support(row, c) for c in range(3)] for row in votes_of(NEW)]
    assert_allclose(fitted("naive-bayes").predict_proba(NEW), shares(expected))


def mean_ranks(train, new):
    def rank(m, c, value):
        return percentileofscore(train[:, m, c], value, "mean", nan_policy="omit")

    return shares(
        [[sum(rank(m, c, row[m, c]) for m in present(row)) for c in range(3)] for row in new]
    )


def test_rank_mean_is_exact_on_few_training_values():
    train = TRAIN.round(2)
    assert_allclose(
        fitted("rank-mean", train).predict_proba(train[:15]), mean_ranks(train, train[:15])
    )


def test_rank_mean_interpolates_between_quantiles():
    train, y = pool(5000)
    found = fitted("rank-mean", train, y).predict_proba(NEW[:15])
    assert_allclose(found, mean_ranks(train, NEW[:15]), atol=0.005)


def test_dempster_shafer():
    templates = np.array([np.nanmean(TRAIN[c == Y], axis=0) for c in range(3)])

    def beliefs(member, supports):
        nearness = shares(1 / (1 + ((templates[:, member] - supports) ** 2).sum(axis=1)))
        others = np.array([np.prod(np.delete(1 - nearness, c)) for c in range(3)])
        return nearness * others / (1 - nearness * (1 - others))

    expected = [np.prod([beliefs(m, row[m]) for m in present(row)], axis=0) for row in NEW]
    assert_allclose(fitted("dempster-shafer").predict_proba(NEW), shares(expected))


def filled(values):
    means = np.nanmean(values, axis=1, keepdims=True)
    return np.where(np.isnan(values), means, values).reshape(len(values), -1)


@pytest.mark.parametrize("classes", [2, 4])
def test_default_stacking_is_logistic_regression(classes):
    (train, y), (new, _) = (pool(100, 3, classes, seed, missing=0.2) for seed in (0, 1))
    expected = LogisticRegression().fit(filled(train), y).predict_proba(filled(new))
    assert_allclose(fitted("stacking", train, y).predict_proba(new), expected, atol=1e-9)


def test_stacking_with_shared_coefficients_is_at_its_optimum(monkeypatch):
    monkeypatch.setattr(stacking, "_MOST_COEFFICIENTS", 0)
    values, y = pool(200, 3, 5)
    weights = np.arange(200) % 3 + 1
    fuser = fitted("stacking", values, y, weights)
    probabilities = softmax(np.einsum("rmc,m->rc", values, fuser.coef_) + fuser.intercept_, axis=1)
    assert_allclose(fuser.predict_proba(values), probabilities)
    residuals = weights[:, None] * (np.eye(5)[y] - probabilities)
    assert_allclose(np.einsum("rmc,rc->m", values, residuals), fuser.coef_, atol=0.05)
    assert_allclose(residuals.sum(axis=0), 0, atol=0.05)


def test_stacking_with_any_estimator():
    forest = RandomForestClassifier(5)
    expected = RandomForestClassifier(5, random_state=4).fit(filled(TRAIN), Y)
    fuser = fitted("stacking", estimator=forest, random_state=4)
    assert_allclose(fuser.predict_proba(NEW), expected.predict_proba(filled(NEW)))
    assert not hasattr(forest, "classes_")

    expected = RidgeClassifier().fit(filled(TRAIN), Y).predict(filled(NEW))
    assert_array_equal(fitted("stacking", estimator=RidgeClassifier()).predict(NEW), expected)


def test_stacking_gives_its_estimator_the_labels_and_weights():
    estimator = make_pipeline(StandardScaler(), DummyClassifier())
    fuser = cf.make_fuser("stacking", estimator=estimator)
    fuser.fit(TRAIN[:3], ["p", "p", "q"], classes=["q", "x", "p"], sample_weight=[1, 1, 5])
    assert_allclose(fuser.predict_proba(NEW[:1]), [[5 / 7, 0, 2 / 7]])
    with pytest.raises(cf.ClassifuseError, match="cannot use sample weights"):
        fitted("stacking", sample_weight=np.ones(150), estimator=KNeighborsClassifier())


LEARNED = "weighted-majority weighted-mean best-member bks naive-bayes rank-mean dempster-shafer"


@pytest.mark.parametrize("name", [*LEARNED.split(), "stacking"])
def test_sample_weights_count_as_repeats_of_a_row(name):
    weights = np.random.default_rng(0).integers(0, 4, len(Y))
    repeated = fitted(name, TRAIN.repeat(weights, axis=0), Y.repeat(weights))
    weighted = fitted(name, sample_weight=weights)
    assert_allclose(weighted.predict_proba(NEW), repeated.predict_proba(NEW), atol=1e-9)
    tiny = fitted(name, sample_weight=np.full(len(Y), 2.0**-20))
    assert_allclose(tiny.predict_proba(NEW), fitted(name).predict_proba(NEW), atol=1e-9)


def test_oracle():
    wrong = (votes_of(TRAIN) != Y[:, None]).all(axis=1)
    labels = np.array(["a", "b", "c"])
    assert wrong.any()
    assert cf.fusion.oracle_error(TRAIN, labels[Y]) == wrong.mean()
    named = cf.Profiles(TRAIN, tuple("pqrs"), labels, y=labels[Y], sample_weight=1 + wrong)
    assert cf.fusion.oracle_error(named) == pytest.approx(np.average(wrong, weights=1 + wrong))
