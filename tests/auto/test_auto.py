import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression

import classifuse as cf
from benchmarks import accuracy, pools
from classifuse.fusion.pooling import fuser
from tests.fusion.generated import pool


def fitted(values, y, name="auto", n_jobs=None, **given):
    model = cf.make_fuser(name, n_jobs=n_jobs)
    return model.fit(values, y, classes=np.arange(values.shape[2]), **given)


def loss(model, values, y):
    return accuracy.figures(model.predict_proba(values), y)[1]


def drawn(probabilities, seed=0):
    return np.random.default_rng(seed).multinomial(1, probabilities).argmax(axis=1)


def specialists(rows, members=4, seed=0):
    """Members whose skill differs by class."""
    rng = np.random.default_rng(seed)
    skill = rng.uniform(0, 1.5, (members, 4)) * np.sqrt(4 / members)
    y, logits = rng.integers(4, size=rows), rng.normal(size=(rows, members, 4))
    logits[np.arange(rows), :, y] += skill.T[y]
    return softmax(logits, axis=2), y


@pytest.fixture
def small_samples(monkeypatch):
    monkeypatch.setattr(fuser, "_SAMPLE_ROWS", (1000, 1000))


def test_probabilities_follow_the_documented_formula():
    values, y = specialists(2000)
    model = fitted(values, y)
    p = np.concatenate([values, (model.mixture_ @ values)[:, None]], axis=1)
    fine, coarse = 2 * np.log(p + 1e-6) / np.log(1 + 1e6), 2 * np.log(1 + 100 * p) / np.log(101)
    scores = np.einsum("knlc,lk->nc", [fine, coarse, p], model.coefficients_.reshape(-1, 3))
    scores += np.einsum("nlc,cl->nc", coarse, model.class_coefficients_)
    scores += coarse[:, -1] @ model.confusion_coefficients_.T + model.biases_
    assert_allclose(model.predict_proba(values), softmax(scores, axis=1), atol=1e-5)


def test_recovers_the_truth_from_miscalibrated_members():
    rng = np.random.default_rng(0)
    parts = rng.normal(size=(6000, 2, 3))
    truth = softmax(parts.sum(axis=1), axis=1)
    values = softmax(parts * [[3], [0.5]] + [1, 0, 0], axis=2)
    assert np.abs(values.mean(axis=1) - truth).mean() > 0.1
    assert np.abs(fitted(values, drawn(truth)).predict_proba(values) - truth).mean() < 0.015


def test_log_linear_is_logistic_regression_on_log_odds_when_rows_abound():
    values, y = pool(8000, classes=2)
    model = fitted(values, y, "log-linear")
    logs = np.log(values + 1e-6)
    reference = LogisticRegression(C=np.inf, tol=1e-8).fit(logs[:, :, 1] - logs[:, :, 0], y)
    assert_allclose(model.weights_, reference.coef_[0], atol=0.03)
    expected = softmax(model.weights_ @ logs + model.biases_, axis=1)
    assert_allclose(model.predict_proba(values), expected, atol=1e-5)


@pytest.mark.parametrize("extra", [3, 60])
def test_contributions_go_to_the_members_with_skill(extra):
    values, y = pool(1500, members=2)
    useless = np.random.default_rng(1).dirichlet(np.ones(3), (1500, extra))
    shares = fitted(np.hstack([useless, values]), y).contributions_
    assert shares.sum() == pytest.approx(1)
    assert shares[-1] > shares[:-2].max() >= shares.min() >= 0
    assert shares[-2] > max(shares[-1], 0.6)


def test_a_duplicated_member_shares_its_contribution():
    values, y = pool(1000)
    once, twice = fitted(values, y), fitted(values[:, [0, 0, 1, 2, 3]], y)
    assert_allclose(twice.contributions_[:2], once.contributions_[0] / 2, atol=0.03)


@pytest.mark.parametrize("members", [4, 40])
def test_skill_by_class_is_learned_where_it_exists(members):
    values, y = specialists(6000, members)
    train, test = (values[:3000], y[:3000]), (values[3000:], y[3000:])
    model = fitted(*train)
    assert model.class_coefficients_.shape == (4, members + 1)
    assert loss(model, *test) < 0.97 * loss(fitted(*train, "log-linear"), *test)
    assert fitted(*pool(3000, members)).class_coefficients_.size == 0


@pytest.mark.parametrize("make", [pool, specialists])
def test_fitting_through_a_sample_loses_next_to_nothing(make, request):
    values, y = make(8000)
    exact = loss(fitted(values, y), values, y)
    request.getfixturevalue("small_samples")
    assert loss(fitted(values, y), values, y) == pytest.approx(exact, rel=0.004)


@pytest.mark.usefixtures("small_samples")
@pytest.mark.parametrize("hard_labels", [False, True])
def test_row_order_and_jobs_do_not_change_a_sampled_fit(hard_labels):
    values, y = specialists(5000, members=7)
    values = np.eye(4)[values.argmax(axis=2)] if hard_labels else values
    order = np.random.default_rng(1).permutation(5000)
    expected = fitted(values, y, n_jobs=1).predict_proba(values)
    assert_array_equal(fitted(values, y, n_jobs=2).predict_proba(values), expected)
    assert_allclose(fitted(values[order], y[order]).predict_proba(values), expected, atol=1e-4)


@pytest.mark.usefixtures("small_samples")
def test_renaming_classes_does_not_change_a_sampled_fit():
    values, y = specialists(5000)
    renamed = fitted(values[:, :, ::-1], 3 - y).predict_proba(values[:, :, ::-1])
    assert_allclose(renamed[:, ::-1], fitted(values, y).predict_proba(values), atol=1e-4)


def test_whole_weights_are_repeats_and_their_unit_is_no_evidence():
    values, y = pool(60)
    counts = np.arange(60) % 4
    expected = fitted(values.repeat(counts, axis=0), y.repeat(counts)).predict_proba(values)
    for unit in (1, 1000):
        weighted = fitted(values, y, sample_weight=counts * unit)
        assert_allclose(weighted.predict_proba(values), expected, rtol=1e-7)


def test_repeats_within_groups_are_no_evidence():
    values, y = pool(60)
    rows = np.tile(np.arange(60), 10)
    expected = fitted(values, y).predict_proba(values)
    assert_allclose(
        fitted(values[rows], y[rows], groups=rows).predict_proba(values), expected, atol=1e-4
    )
    assert np.abs(fitted(values[rows], y[rows]).predict_proba(values) - expected).max() > 0.05


def test_the_scale_of_a_members_supports_does_not_matter():
    values, y = pool()
    scaled = values * np.array([100, 1, 0.01, 7])[:, None]
    expected = fitted(values, y).predict_proba(values)
    assert_allclose(fitted(scaled, y).predict_proba(scaled), expected, atol=1e-4)


@pytest.mark.parametrize("name", ["auto", "log-linear"])
@pytest.mark.parametrize("gone", [[0], [3], [0, 1], [0, 1, 2]])
def test_members_that_go_missing_only_after_training_cost_little_more_than_a_refit(name, gone):
    values, y = pool(4000)
    model = fitted(values[:2000], y[:2000], name)
    values[:, gone] = np.nan
    test = values[2000:], y[2000:]
    assert loss(model, *test) < 1.25 * loss(fitted(values[:2000], y[:2000], name), *test)


@pytest.mark.parametrize("name", ["auto", "log-linear"])
@pytest.mark.parametrize(("missing_in_training", "over_ideal"), [(0, 1.1), (0.2, 1.05)])
def test_missing_members_do_not_make_hard_labels_certain(name, missing_in_training, over_ideal):
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=8000)
    values = np.eye(2)[y[:, None] ^ (rng.random((8000, 3)) > 0.7)]
    values[rng.random((8000, 3)) < np.repeat([missing_in_training, 0.2], 4000)[:, None]] = np.nan
    posterior = softmax(np.log(0.7 / 0.3) * np.nansum(values[4000:], axis=1), axis=1)
    model = fitted(values[:4000], y[:4000], name)
    ideal = accuracy.figures(posterior, y[4000:])[1]
    assert loss(model, values[4000:], y[4000:]) < over_ideal * ideal


def test_a_member_does_not_veto_a_class_that_it_never_knew():
    values, y = pool(2000)
    values[:, 0, 2] = 0
    model = fitted(values, y)
    assert_array_equal(np.argwhere(model.blind_spots_), [[0, 2]])
    assert model.predict_proba([[[0.9, 0.1, 0], *[[0.05, 0.05, 0.9]] * 3]])[0, 2] > 0.9


@pytest.mark.parametrize("classes", [40, 400])
def test_classes_that_happen_to_have_no_rows_are_not_ruled_out(classes):
    rng = np.random.default_rng(0)
    truth = softmax(2 * rng.normal(size=(classes // 2 + 500, classes)), axis=1)
    values, y = truth[:, None], drawn(truth)
    ideal = accuracy.figures(truth[:500], y[:500])[1]
    assert loss(fitted(values[500:], y[500:]), values[:500], y[:500]) < 1.1 * ideal


def test_luck_among_many_equal_members_is_not_taken_for_skill():
    rng = np.random.default_rng(0)
    truth = rng.dirichlet(np.full(3, 0.5), 2000)
    values, y = rng.gamma(10 * truth[:, None] + 0.01, size=(2000, 100, 3)), drawn(truth)
    losses = [
        loss(fitted(values[i : i + 100], y[i : i + 100]), values[500:], y[500:])
        for i in range(0, 500, 100)
    ]
    assert np.mean(losses) < 1.1 * accuracy.figures(truth[500:], y[500:])[1]


@pytest.mark.usefixtures("shared_data")
def test_targets_on_the_sixteen_pools():
    saved = list(pools.saved_pools().values())
    auto, mean = (accuracy.measure(accuracy.ours(name), saved) for name in ("auto", "mean"))
    assert (np.exp(accuracy.log_ratios(auto, mean).mean(axis=0)) <= [0.885, 0.58]).all()


@pytest.mark.usefixtures("shared_data")
def test_targets_on_practitioners_predictions():
    real = pools.real_pools()
    auto, greedy = (
        accuracy.measure(accuracy.ours(name), real.values()) for name in ("auto", "greedy")
    )
    assert (auto[:, 1] < greedy[:, 1]).all()
    assert auto[list(real).index("cifar100"), 0] <= 0.203


@pytest.mark.parametrize("name", ["auto", "log-linear"])
@pytest.mark.parametrize(
    ("members", "classes", "accuracy"),
    [(1, 2, 0.7), (2, 2, 0.55), (1, 3, 0.5), (2, 10, 0.6), (3, 10, 0.15), (2, 100, 0.3)],
)
def test_members_that_are_sure_but_often_wrong_are_calibrated(name, members, classes, accuracy):
    rng = np.random.default_rng(0)
    y = rng.integers(classes, size=6000)
    wrong = rng.random((6000, members)) > accuracy
    votes = (y[:, None] + wrong * rng.integers(1, classes, size=wrong.shape)) % classes
    values = np.eye(classes, dtype=np.float32)[votes]
    odds = accuracy / (1 - accuracy) * (classes - 1)
    ideal = softmax(np.log(odds) * values[3000:].sum(axis=1), axis=1)
    found = cf.make_fuser(name).fit(values[:3000], y[:3000]).predict_proba(values[3000:])
    truth = np.arange(3000), y[3000:]
    assert np.mean(np.log(ideal[truth] / found[truth])) < 0.03
