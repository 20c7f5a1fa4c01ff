"""The kernels and the optimiser behind auto, against direct readings of their formulas."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import block_diag
from scipy.optimize import minimize_scalar
from scipy.special import softmax
from scipy.stats import multivariate_normal

from classifuse.fusion.batch import Training, make_batch
from classifuse.fusion.pooling import newton
from classifuse.fusion.pooling.likelihood import Design, SampleLoss, slope_of_all
from classifuse.fusion.pooling.rows import Rows, draw_sample, fit_mixture
from classifuse.kernels import pooling
from classifuse.kernels.derivatives import pick_doubtful, posterior_covariance
from classifuse.kernels.pooling import fast_log
from tests.fusion.generated import pool


def training(values, y, weights=None, groups=None):
    return Training(make_batch(values)[0], y, weights, groups)


def test_fast_log_agrees_with_numpy():
    x = np.r_[np.geomspace(1e-30, 1e30, 500), np.linspace(0.5, 2, 500)].astype(np.float32)
    assert_allclose([fast_log(each) for each in x], np.log(x, dtype=float), rtol=3e-7, atol=1e-7)


@pytest.mark.parametrize(
    ("members", "classes", "tied"), [(1, 2, False), (6, 5, False), (12, 3, True)]
)
def test_derivatives_agree_with_the_dense_formulas(members, classes, tied):
    rng = np.random.default_rng(0)
    values, y = pool(150, members, classes, missing=0.1)
    rows = Rows(values, y, rng.uniform(0.5, 2, 150).astype(np.float32))
    ties = rng.normal(0, 0.3, (3 * members + 3, 5)).astype(np.float32) if tied else None
    class_ties = np.eye(2)[[0, 1, 1]] if tied else np.eye(classes)
    design = Design(np.full(members, 1 / members), np.zeros((0, classes), bool), ties, class_ties)
    biases = np.broadcast_to(class_ties, (150, *class_ties.shape))
    inputs = np.concatenate([design.tie(design.terms(values)), biases], axis=2)
    parameters = rng.normal(0, 0.2, inputs.shape[2])
    q = softmax(inputs @ parameters, axis=1)
    centred = inputs - np.einsum("nc,ncd->nd", q, inputs)[:, None]

    loss = SampleLoss(design, rows)
    for found in (slope_of_all(design, rows, parameters, 2), loss.slope(parameters)):
        assert found.loss == pytest.approx(-rows.weights @ np.log(q[range(150), y]), rel=1e-5)
        assert_allclose(found.gradient, -rows.weights @ centred[range(150), y], atol=1e-3)
    hessian = np.einsum("n,nc,ncd,nce->de", rows.weights, q, centred, centred)
    assert_allclose(loss.curvature()[0], hessian, atol=1e-3)


@pytest.mark.parametrize("heaviest", [1, 1e4])
def test_a_few_rows_stand_for_those_in_little_doubt(heaviest):
    rng = np.random.default_rng(0)
    errors = np.r_[rng.random(8000) ** 20, np.zeros(50)]
    weights = np.geomspace(1, heaviest, len(errors), dtype=np.float32)
    rows, stand_for = np.empty(len(errors), np.intp), np.empty(len(errors))
    count = pick_doubtful(1 - errors, weights, rows, stand_for)
    rows, stand_for = rows[:count], stand_for[:count]
    assert count < len(errors) / 2
    assert set(rows) >= set(np.flatnonzero(errors * weights > 0.1))
    assert stand_for @ errors[rows] == pytest.approx(weights @ errors, abs=0.06)


@pytest.mark.parametrize("classes", [2, 3, 50])
def test_softmax_agrees_with_scipy(classes):
    scores = np.random.default_rng(0).uniform(-39, 39, (500, classes)) + 1e4
    found = scores.copy()
    pooling.softmax(found)
    assert_allclose(found, softmax(scores, axis=1), rtol=5e-7)


def test_posterior_covariance_inverts_each_block():
    rng = np.random.default_rng(0)
    roots, precision = rng.normal(size=(3, 7, 4)), rng.uniform(0.5, 3, 21)
    hessian = roots @ roots.transpose(0, 2, 1)
    expected = np.linalg.inv(block_diag(*hessian) + np.diag(precision))
    assert_allclose(block_diag(*posterior_covariance(hessian, precision)), expected, atol=1e-4)


def test_the_prior_finds_the_evidence_maximum_of_a_ridge_regression(monkeypatch):
    monkeypatch.setattr(newton, "INERTIA", 1e-9)
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60, 12))
    y = X @ rng.normal(0, 0.5, 12) + rng.normal(size=60)

    def log_evidence(precision):
        return multivariate_normal(cov=np.eye(60) + X @ X.T / precision).logpdf(y)

    best = minimize_scalar(lambda p: -log_evidence(p), bounds=(0.01, 100)).x
    zeros = np.zeros(12, dtype=int)
    prior = newton.Prior(np.zeros(12), np.full(12, 30.0), zeros, zeros)
    factors = [prior.log_bayes_factor((X.T @ X)[None], -X.T @ y) for _ in range(5)]
    assert_allclose(prior.precision, best, rtol=1e-3)
    assert factors[-1] == pytest.approx(log_evidence(best) - log_evidence(np.inf), rel=1e-3)


def test_the_mixture_recovers_the_weights_that_drew_the_classes():
    rng = np.random.default_rng(0)
    values = rng.dirichlet(np.full(5, 0.2), (6000, 3))
    y = rng.multinomial(1, [0.6, 0.3, 0.1] @ values).argmax(axis=1)
    assert_allclose(fit_mixture(draw_sample(training(values, y), 6000)), [0.6, 0.3, 0.1], atol=0.03)


def test_a_sample_stands_for_all_the_rows():
    values, y = pool(20_000)
    sample = draw_sample(training(values, y), 1000)
    weights = sample.rows.weights / sample.worth
    assert len(weights) == pytest.approx(1000, abs=2)
    assert weights.sum() == pytest.approx(20_000, rel=0.01)
    assert_allclose(sample.right @ weights, values[range(20_000), :, y].sum(axis=0), rtol=0.03)


@pytest.mark.parametrize("group_size", [1, 4, 400])
def test_groups_of_unrelated_rows_keep_most_of_their_worth(group_size):
    values, y = pool(4000)
    sample = draw_sample(training(values, y, groups=np.arange(4000) // group_size), 4000)
    assert sample.rows.weights.sum() > 2400
