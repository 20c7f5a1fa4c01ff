"""Inputs on which a verdict or a warning could mislead."""

import numpy as np
import pytest
from sklearn.metrics import balanced_accuracy_score, log_loss
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier

import classifuse as cf
from benchmarks.verdicts import with_independent_errors
from classifuse.dataset import Dataset, Feature
from classifuse.fusion import pruning
from classifuse.workflows import contest


@pytest.fixture
def pool():
    return with_independent_errors(0, 3, 1.0)


def trained(X, y, **options):
    table = Dataset(X, y, tuple(Feature(f"x{i}") for i in range(X.shape[1])))
    members = {"nearest": KNeighborsClassifier(1), "tree": DecisionTreeClassifier()}
    return cf.train(table, pool=members, methods=["mean"], refit=False, **options)


@pytest.mark.parametrize("n_rows", [0, 3])
def test_an_all_but_absent_member_is_not_the_best(pool, n_rows):
    values, y = pool
    values[:, 0] = np.nan
    values[:n_rows, 0] = np.eye(3)[y[:n_rows]]
    verdict = cf.compare(values, y, ["mean"]).verdict["best_member"]
    errors = np.mean(values[:, 1:].argmax(axis=2) != y[:, None], axis=0)
    assert (verdict.baseline_score, verdict.outcome) == (pytest.approx(errors.min()), "better")


def test_a_baselines_gaps_are_filled_by_a_member_and_not_by_fusion(pool):
    values, y = pool
    values[:, 0] = 0.05 + 0.85 * np.eye(3)[np.where(np.arange(400) % 10, y, (y + 1) % 3)]
    runner_up = 1 + np.argmin([log_loss(y, values[:, i]) for i in range(1, 5)])
    expected = log_loss(y, np.concatenate([values[:100, runner_up], values[100:, 0]]))
    values[:100, 0] = np.nan
    verdict = cf.compare(values, y, ["mean"], metric="log_loss").verdict["best_member"]
    assert (verdict.baseline, verdict.baseline_score) == ("member1", pytest.approx(expected))


def test_agreeing_on_a_few_rows_does_not_prove_a_gain_of_zero(pool):
    values, y = pool
    verdict = cf.compare(values[:30, [0, 0]], y[:30], ["mean"]).verdict["best_member"]
    exact_bound = 0.1157  # Clopper and Pearson's, for 0 of 30.
    assert verdict.interval == pytest.approx((-exact_bound, exact_bound), abs=1e-4)


def test_the_order_of_members_changes_no_verdict(pool):
    profiles = cf.Profiles(pool[0], "abcde", [0, 1, 2], y=pool[1])[:60]
    one, other = (
        cf.compare(it, methods=["mean"]).verdict
        for it in (profiles, profiles.keep_members([4, 3, 2, 1, 0]))
    )
    assert one == other


def test_weighted_figures_agree_with_scikit_learn(pool):
    values, y = pool
    weights = np.random.default_rng(0).exponential(size=400)
    result = cf.compare(values, y, "mean,max", metric="balanced_accuracy", sample_weight=weights)
    for name, supports in (("mean", values.mean(axis=1)), ("max", values.max(axis=1))):
        expected = balanced_accuracy_score(y, supports.argmax(axis=1), sample_weight=weights)
        assert result.methods[name].score == pytest.approx(expected)


def test_notes_say_what_the_verdict_cannot(pool):
    values, y = pool
    assert cf.compare(values, y, ["mean"], groups=np.arange(400) % 6).notes == ()
    (few,) = cf.compare(values, y, ["mean"], groups=np.arange(400) % 5).notes
    assert "5 groups are too few" in few
    (constant,) = cf.compare(values, np.r_[[0] * 380, [1, 2] * 10], ["mean"]).notes
    assert "commonest class errs on 5.00%" in constant
    (rule,) = cf.compare(values, y, ["auto"], costs=[[0, 1, 1], [5, 0, 5], [1, 1, 0]]).notes
    assert "may be the rule's" in rule


def test_a_second_class_with_one_row_is_named_as_the_cause():
    values, _ = with_independent_errors(0, 2, 1.0)
    y = np.array(["rare"] + ["usual"] * 399)
    for job in (lambda: cf.compare(values, y), lambda: trained(values[:, :, 0], y)):
        with pytest.raises(cf.ClassifuseError, match=r"single class, 'usual'.* 1 of the 400 rows"):
            job()


def test_no_honest_pool_looks_in_sample(shared_data):
    paths = sorted((shared_data / "pools").glob("*.npz"))
    assert paths
    for path in paths:
        with np.load(path) as saved:
            assert cf.compare(saved["profiles"], saved["y"], ["mean"]).warnings == (), path.name


def test_two_leaked_members_that_still_err_do_not_hide_each_other():
    parts = [with_independent_errors(seed, 3, 1.0) for seed in range(5)]
    values, y = map(np.concatenate, zip(*parts, strict=True))
    values[40:, :2] = (values[40:, :2] + 2 * np.eye(3)[y[40:], None]) / 3
    (warning,) = cf.compare(values, y, ["mean"]).warnings
    assert "'member1', 'member2' look in-sample" in warning


def test_copied_rows_do_not_leak_into_training():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(100, 3)), rng.integers(2, size=100)
    result = trained(np.tile(X, (3, 1)), np.tile(y, 3))
    assert result.methods["mean"].error > 0.35
    assert result.resampling == "5 grouped folds"


def test_rows_that_match_by_chance_stay_apart_and_a_giveaway_is_named():
    X = np.random.default_rng(0).integers(2, size=(300, 2)).astype(float)
    result = trained(X, (X[:, 0] != X[:, 1]).astype(int))
    assert (result.methods["mean"].error, result.resampling) == (0, "5 stratified folds")
    assert "a feature gives the class away" in result.warnings[0]


def test_train_describes_both_stages_when_their_folds_differ(pool):
    result = trained(pool[0][:, :, 0], pool[1], cv="hold-out")
    assert result.resampling == "a hold-out split; then 5 stratified folds for fusion"


def test_fitting_methods_one_by_one_changes_nothing(pool, monkeypatch):
    together = cf.compare(*pool, ["dt", "product", "bks"]).to_dict()
    monkeypatch.setattr(contest, "_MANY_CLASSES", 2)
    assert cf.compare(*pool, ["dt", "product", "bks"]).to_dict() == together


def test_the_useful_few_are_found_among_many_members(pool):
    values = np.random.default_rng(0).dirichlet([1] * 3, (400, 40))
    values[:, 3::8] = pool[0]
    profiles = cf.Profiles(values, range(40), [0, 1, 2], y=pool[1])
    assert pruning.choose_members(profiles, 5) == [3, 11, 19, 27, 35]
