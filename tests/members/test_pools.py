import numpy as np
import pytest
from sklearn.datasets import load_wine
from sklearn.preprocessing import scale

from classifuse import ClassifuseError, Dataset, FusionClassifier
from classifuse.dataset import Feature
from classifuse.limits import MAX_UNPACKED_BYTES
from classifuse.members.checks import numeric_dataset
from classifuse.members.pools import POOLS, make_pool
from classifuse.members.svm import CoupledSVM
from classifuse.members.training import fit_members, member_profiles, out_of_fold_profiles
from classifuse.resampling import Resampling, make_splits


def mixed_table(n_rows=120):
    """The class is whether the colour is green or missing, which no order of the codes shows."""
    rng = np.random.default_rng(0)
    colour = rng.choice([0, 1, 2, np.nan], n_rows)
    size = np.where(rng.random(n_rows) < 0.2, np.nan, rng.normal(size=n_rows))
    features = (Feature("colour", ("blue", "green", "red", "pink")), Feature("size"), Feature("no"))
    X = np.column_stack([colour, size, np.full(n_rows, np.nan)])
    return Dataset(X, np.where(np.isin(colour, [0, 2]), "plain", "odd"), features)


@pytest.mark.parametrize("name", POOLS)
def test_every_member_learns_from_categories_and_empty_cells(name):
    data = mixed_table()
    fitted = fit_members(make_pool(name, data, 0), data.X, data.y)
    new = np.array([[0, 0, 0], [1, np.nan, 0], [2, 0, 0], [np.nan, 0, 0], [3, 0, 0]])
    profiles = member_profiles(fitted, new, np.array(["odd", "plain"]))
    assert len(profiles.members) == {"default": 6, "paper": 25}[name]
    assert (profiles.values[:4].argmax(axis=2).T == [1, 0, 1, 0]).all()
    assert np.isfinite(profiles.values).all()


@pytest.mark.parametrize("name", POOLS)
def test_a_test_row_cannot_change_what_is_said_of_the_others(name):
    data = mixed_table(60)
    (split,) = splits = make_splits("hold-out", data.y, random_state=0)
    spoiled = data.X.copy()
    spoiled[split.test[0], 1:] = 1e6
    before, after = (
        out_of_fold_profiles(make_pool(name, data, 0), X, data.y, splits, n_jobs=n_jobs)
        for X, n_jobs in ((data.X, 1), (spoiled, 2))
    )
    assert np.array_equal(before.ids, split.test)
    np.testing.assert_array_equal(before.values[1:], after.values[1:])


@pytest.mark.parametrize("name", POOLS)
def test_a_fold_that_keeps_one_class_predicts_it(name):
    data = numeric_dataset([[0], [1], [5]], ["a", "a", "b"])
    splits = make_splits(5, data.y)
    profiles = out_of_fold_profiles(make_pool(name, data, 0), data.X, data.y, splits)
    assert (profiles.values[2] == [1, 0]).all()
    assert np.isfinite(profiles.values).all()


def test_repeats_of_a_row_share_a_group():
    data = mixed_table(20)
    splits = make_splits(Resampling("repeated", 2, 2), data.y, random_state=0)
    profiles = out_of_fold_profiles(make_pool("default", data)[:1], data.X, data.y, splits)
    assert profiles.groups.tolist() == profiles.ids.tolist() == [*range(20)] * 2
    assert profiles.repeats.tolist() == [0] * 20 + [1] * 20


def test_members_that_take_quadratic_time_sit_out_large_tables():
    data = numeric_dataset(np.zeros((200_000, 1)), np.arange(200_000) % 2)
    names = [name for name, _ in make_pool("default", data)]
    assert names == ["linear", "extra-trees", "boosting", "networks"]


def test_the_paper_pool_stands_as_a_whole_pool_or_as_one_member():
    data = mixed_table(30)
    pool = make_pool("paper", data, 0, n_members=3)
    whole = FusionClassifier(pool, "mean").fit(data.X, data.y)
    assert whole.profiles(data.X).members == ("network-1", "network-2", "network-3")
    one = FusionClassifier([("bag", pool)], "mean").fit(data.X, data.y)
    np.testing.assert_allclose(one.predict_proba(data.X), whole.predict_proba(data.X), atol=1e-6)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_coupled_probabilities_side_with_the_machine(n_classes):
    X, y = load_wine(return_X_y=True)
    X, y = scale(X[y < n_classes]), y[y < n_classes]
    model = CoupledSVM().fit(X[::2], y[::2])
    assert np.array_equal(model.predict(X), model.machine_.predict(X))
    assert model.predict_proba(X).sum(axis=1) == pytest.approx(1)


def test_an_unknown_pool_is_refused():
    with pytest.raises(ClassifuseError, match="default, paper"):
        make_pool("large", mixed_table())


@pytest.mark.parametrize("n_classes", [2, 10, 1000])
@pytest.mark.parametrize("n_rows", [55_000, 99_000, 499_000, 3_000_000])
def test_the_largest_possible_forest_fits_in_a_model_file(n_rows, n_classes):
    data = Dataset(np.zeros((n_rows, 1)), np.arange(n_rows) % n_classes, (Feature("x"),))
    forest = dict(make_pool("default", data))["extra-trees"][-1]
    nodes = forest.n_estimators * 2 * n_rows / forest.min_samples_leaf
    assert nodes * (64 + 8 * n_classes) < 0.6 * MAX_UNPACKED_BYTES
