import numpy as np
import pytest
from scipy.special import expit
from sklearn.datasets import load_iris, make_classification
from sklearn.utils.estimator_checks import parametrize_with_checks

from classifuse import BaggedMLP, ClassifuseError
from classifuse.kernels import network
from classifuse.kernels.lanes import padded
from classifuse.members.bagged_mlp import _lay_out

X, y = load_iris(return_X_y=True)


def train_plainly(inputs, codes, order, first, second, rate, momentum, squared_error):
    """Back-propagation with momentum, as the textbooks write it."""
    first_move, second_move = np.zeros_like(first), np.zeros_like(second)
    for row in order:
        hidden = np.append(expit(inputs[row] @ first), 1)
        output = expit(second @ hidden)
        delta = np.eye(len(second))[codes[row]] - output
        if squared_error:
            delta *= output * (1 - output)
        hidden_delta = (delta @ second * hidden * (1 - hidden))[:-1]
        second_move = momentum * second_move + rate * np.outer(delta, hidden)
        first_move = momentum * first_move + rate * np.outer(inputs[row], hidden_delta)
        first, second = first + first_move, second + second_move
    return first, second


@pytest.mark.parametrize(("rate", "squared_error"), [(0.15, True), (0.01, False)])
@pytest.mark.parametrize(
    ("features", "hidden", "classes"), [(1, 1, 2), (4, 5, 3), (36, 15, 6), (7, 16, 17), (3, 40, 2)]
)
def test_the_kernel_matches_plain_numpy(features, hidden, classes, rate, squared_error):
    rng = np.random.default_rng(features)
    inputs = np.column_stack([rng.random((50, features)), np.ones(50)]).astype(np.float32)
    codes, order = rng.integers(classes, size=50), rng.integers(50, size=300)
    start = [rng.uniform(-0.5, 0.5, s) for s in ((features + 1, hidden), (classes, hidden + 1))]
    settings = (rate, 0.9, squared_error)
    expected = train_plainly(inputs, codes, order, *start, *settings)

    first, second, scratch = _lay_out(*start)
    moves = padded(*first.shape), padded(*second.shape)
    for part in np.split(order, [120]):
        network.train(inputs, codes, part, first, second, *moves, scratch, *settings)
    np.testing.assert_allclose(first[:, :hidden], expected[0], atol=1e-4)
    np.testing.assert_allclose(second[:, : hidden + 1], expected[1], atol=1e-4)


def test_momentum_never_decays_into_denormal_numbers():
    inputs, codes = np.array([[0, 1]], np.float32), np.array([0])
    first, second, scratch = _lay_out(np.ones((2, 3)), np.ones((2, 4)))
    moves = padded(*first.shape), padded(*second.shape)
    moves[0][0] = 1
    order = np.zeros(2000, np.intp)
    network.train(inputs, codes, order, first, second, *moves, scratch, 0.15, 0.9, True)
    assert np.finfo(np.float32).tiny < moves[0][0].min() < 1e-20


def test_profiles_are_the_forward_pass_on_inputs_scaled_by_the_training_rows():
    model = BaggedMLP(3, random_state=0).fit(X, y)
    new = X[::10] * 1.5
    scaled = np.column_stack([(new - X.min(0)) / np.ptp(X, axis=0), np.ones(len(new))])
    profiles = model.profiles(new)
    assert profiles.shape == (15, 3, 3)
    for i in range(3):
        hidden = np.column_stack([expit(scaled @ model.hidden_weights_[i]), np.ones(len(new))])
        expected = expit(hidden @ model.output_weights_[i].T)
        np.testing.assert_allclose(profiles.values[:, i], expected, atol=1e-5)


def test_a_seed_fixes_each_network_whatever_the_jobs_the_count_or_the_row_order():
    expected = BaggedMLP(6, n_jobs=1, random_state=3).fit(X, y).profiles(X).values
    assert len(np.unique(expected[0], axis=0)) == 6
    fewer = BaggedMLP(4, n_jobs=3, random_state=3).fit(X[::-1], y[::-1]).profiles(X).values
    np.testing.assert_array_equal(fewer, expected[:, :4])


@pytest.mark.parametrize(
    ("rows", "features", "classes", "hidden", "epochs"),
    [(250, 8, 2, 5, 70), (500, 8, 7, 7, 40), (501, 85, 2, 9, 30)],
)
def test_default_sizes_follow_the_published_rule(rows, features, classes, hidden, epochs):
    table = make_classification(rows, features, n_informative=5, n_classes=classes, random_state=0)
    model = BaggedMLP(1).fit(*table)
    assert (model.hidden_, model.epochs_) == (hidden, epochs)


@pytest.mark.parametrize("scaling", ["range", "standard"])
def test_constant_columns_and_far_inputs_give_probabilities(scaling):
    model = BaggedMLP(2, scaling=scaling, random_state=0).fit(np.insert(X, 0, 0.1, axis=1), y)
    assert model.score(np.insert(X, 0, 7.0, axis=1), y) > 0.9
    assert model.predict_proba(np.full((1, 5), 1e300)).sum() == pytest.approx(1)


@pytest.mark.parametrize(
    ("settings", "table", "cause"),
    [
        ({}, (X, y * 0), "one class"),
        ({}, (X * np.inf, y), "infinity"),
        ({}, (X[:, 0], y), "2D"),
        ({}, (X, y[1:]), "150 rows"),
        ({"hidden": 0}, (X, y), "hidden"),
        ({"momentum": 1}, (X, y), "momentum"),
        ({"n_members": 10**9}, (X, y), "limit"),
    ],
)
def test_bad_input_names_its_cause(settings, table, cause):
    with pytest.raises(ClassifuseError, match=cause):
        BaggedMLP(**settings).fit(*table)


@parametrize_with_checks([BaggedMLP(3)])
def test_scikit_learn_contract(estimator, check):
    check(estimator)
