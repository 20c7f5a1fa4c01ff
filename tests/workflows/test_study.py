import json
from dataclasses import replace

import joblib
import numpy as np
import pytest
from scipy import stats
from sklearn.datasets import load_iris, make_classification
from sklearn.model_selection import cross_val_predict
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier

from classifuse import ClassifuseError, FusionClassifier, study
from classifuse.members.checks import numeric_dataset
from classifuse.resampling import make_splits
from classifuse.workflows import study_fold
from classifuse.workflows.published import PUBLISHED
from classifuse.workflows.study_claims import beside_the_paper
from classifuse.workflows.study_result import Score

SETS = {
    f"set {seed}": make_classification(62, 6, flip_y=0.2, random_state=seed) for seed in range(3)
}
POOL = [("bayes", GaussianNB()), ("tree", DecisionTreeClassifier()), KNeighborsClassifier(3)]
METHODS = ["mean", "majority", "dt"]
SETTINGS = {"pool": POOL, "methods": METHODS, "cv": 4, "inner_folds": 3}


@pytest.fixture(scope="module")
def result():
    return study(SETS, **SETTINGS)


@pytest.fixture(scope="module")
def iris_study():
    return study({"iris": load_iris(return_X_y=True)}, paper=True, n_members=11, cv=3)


def mistakes_of(model, X, y):
    folds = [tuple(split) for split in make_splits(4, y, random_state=0)]
    return cross_val_predict(model, X, y, cv=folds) != y, folds


@pytest.mark.parametrize("method", METHODS)
def test_scores_are_those_of_a_nested_fusion_classifier(result, method):
    wrong, folds = mistakes_of(FusionClassifier(POOL, method, 3, random_state=0), *SETS["set 1"])
    errors = np.array([wrong[test].mean() for _, test in folds])
    score = result.datasets["set 1"].methods[method]
    assert score.error == pytest.approx(wrong.mean())
    assert score.fold_errors == pytest.approx(errors)
    assert score.sd == pytest.approx(errors.std(ddof=1))
    assert score.variation == pytest.approx(100 * stats.variation(1 - errors, ddof=1))


def test_members_oracle_and_the_curve_over_members(result):
    models = (GaussianNB(), DecisionTreeClassifier(random_state=0), KNeighborsClassifier(3))
    wrong = np.array([mistakes_of(model, *SETS["set 0"])[0] for model in models])
    found = result.datasets["set 0"]
    assert list(found.members.values()) == pytest.approx(wrong.mean(axis=1))
    assert found.oracle.error == pytest.approx(wrong.all(axis=0).mean())
    assert result.member_counts == (1, 2, 3)
    assert found.by_members["max"][0] == found.members["bayes"]
    assert result.by_members["mean"][-1] == pytest.approx(result.mean["mean"].error)


def test_the_tests_pair_the_folds(result):
    mean, dt = (
        np.array([found.methods[name].fold_errors for found in result.datasets.values()])
        for name in ("mean", "dt")
    )
    test = result.tests["dt"]
    assert test.gain == pytest.approx((dt - mean).mean())
    assert test.p_plain == pytest.approx(stats.ttest_rel(dt.ravel(), mean.ravel()).pvalue)
    # The mean of three independent means, each with the variance (1/4 + 1/3) s².
    t = test.gain / np.sqrt((1 / 4 + 1 / 3) * (dt - mean).var(ddof=1) / 3)
    assert test.p_corrected == pytest.approx(2 * stats.t.sf(abs(t), 11), rel=1e-3)
    assert test.p_holm >= test.p_corrected
    assert sum(result.ranks.mean_ranks.values()) == pytest.approx(6)


def test_members_train_once_a_fold_for_all_methods():
    sizes = []

    class Counted(GaussianNB):
        def fit(self, X, y):
            sizes.append(len(X))
            return super().fit(X, y)

    table = make_classification(48, random_state=0)
    study({"one": table}, pool=[Counted()], methods=["dt", "bks"], cv=4, inner_folds=3, n_jobs=1)
    assert sizes == [36, 24, 24, 24] * 4


def test_a_data_sets_own_groups_and_folds_are_used():
    groups = np.repeat(np.arange(12), 2)
    twins = numeric_dataset(groups[:, None], groups % 2)
    for table in (replace(twins, groups=groups), replace(twins, folds=groups)):
        found = study({"twins": table}, pool=[KNeighborsClassifier(1)], methods=["mean", "bks"])
        assert found.mean["mean"].error > 0.9
        assert found.mean["bks"].error < 0.1  # It has learnt that the member is always wrong.


def test_an_interrupted_study_resumes_and_changed_settings_do_not(result, tmp_path, monkeypatch):
    def interrupt(done, total):
        if done == 5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        study(SETS, **SETTINGS, checkpoint=tmp_path, progress=interrupt, n_jobs=1)
    next(tmp_path.iterdir()).write_text('{"n": 1')
    steps = []
    resumed = study(SETS, **SETTINGS, checkpoint=tmp_path, progress=lambda *s: steps.append(s))
    assert steps == [(done, 12) for done in range(4, 13)]
    assert resumed.to_dict() == result.to_dict()

    def stop(self):
        raise ClassifuseError("a fold ran")

    monkeypatch.setattr(study_fold.Fold, "run", stop)
    study(SETS, **SETTINGS, checkpoint=tmp_path)
    X, y = SETS["set 0"]
    for change in ({"random_state": 1}, {"pool": POOL[:2]}, {"datasets": {"set 0": (X + 1, y)}}):
        with pytest.raises(ClassifuseError, match="a fold ran"):
            study(**{"datasets": SETS, **SETTINGS, **change}, checkpoint=tmp_path, n_jobs=1)


def test_separate_processes_give_the_same_result(result):
    with joblib.parallel_config("loky"):
        spread = study(SETS, **{**SETTINGS, "methods": METHODS[:2]}, n_jobs=2)
    for name, found in spread.datasets.items():
        assert found.methods["mean"] == result.datasets[name].methods["mean"]
        assert found.by_members == result.datasets[name].by_members


def test_the_paper_protocol_reports_k_and_the_published_row(iris_study):
    figures = json.loads(json.dumps(iris_study.to_dict(), allow_nan=False))
    iris = figures["datasets"]["iris"]
    assert iris["k"] == [10] * 3
    assert iris["ic"] == pytest.approx([2.406] * 3, abs=0.2)
    assert iris["is"] == pytest.approx([2.245] * 3, abs=0.2)
    assert iris["published"]["knt"] == 0.0333
    assert figures["mean"]["knt"]["error"] == iris["methods"]["knt"]["error"] < 0.1
    assert {claim["held"] for claim in figures["claims"]} == {None}
    assert iris_study.to_frame().loc["iris", "knt"] == iris["methods"]["knt"]["error"]


@pytest.mark.parametrize(("handicap", "held"), [(0, True), (0.01, False)])
def test_the_published_table_bears_out_its_own_claims(iris_study, handicap, held):
    def scores(errors):
        errors = {**errors, "knt": errors["knt"] + handicap}
        return {name: Score(error, 0, error) for name, error in errors.items()}

    iris = iris_study.datasets["iris"]
    sets = {n: replace(iris, methods=scores(p.errors), k=(p.k,)) for n, p in PUBLISHED.items()}
    means = beside_the_paper(replace(iris_study, datasets=sets)).published
    assert means["knt"] == pytest.approx(0.0846, abs=5e-5)
    claims = beside_the_paper(replace(iris_study, datasets=sets, mean=scores(means))).claims
    assert [claim.held for claim in claims[:4]] == [True, held, held, held]


def test_one_split_has_an_error_but_no_spread_or_tests():
    figures = study({"one": SETS["set 0"]}, pool=POOL, methods=METHODS, cv="hold-out").to_dict()
    assert 0 < figures["mean"]["dt"]["error"] < 0.6
    assert figures["mean"]["dt"]["sd"] is figures["tests"]["dt"]["p_holm"] is None


@pytest.mark.parametrize(
    ("datasets", "options", "cause"),
    [
        ({}, {}, "at least one name"),
        ({"a": (np.ones((9, 2)), [1] * 9)}, {}, "In a: y has only one class"),
        ({"a": ([[np.inf], [0]], [0, 1])}, {}, "infinite"),
        ({"a": ([["x"], ["y"]], [0, 1])}, {}, "must hold numbers"),
        ({"a": (np.eye(4), list("xxxy"))}, {}, "would train on a single class, 'x'"),
        (SETS, {"paper": True, "n_members": 10**9}, "limit"),
        (SETS, {"methods": ["best"]}, "no method"),
        (SETS, {"reference": "median"}, "not among"),
        (SETS, {"paper": True, "pool": "default"}, "its own pool"),
        (SETS, {"pool": [KNeighborsClassifier(0)], "n_jobs": 1}, "set 0, fold 1: Member 'kneigh"),
    ],
)
def test_bad_input_names_its_cause(datasets, options, cause):
    with pytest.raises(ClassifuseError, match=cause):
        study(datasets, **options)
