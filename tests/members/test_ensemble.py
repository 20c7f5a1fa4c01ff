import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.dummy import DummyClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.model_selection import GridSearchCV, KFold, cross_val_predict
from sklearn.multiclass import OutputCodeClassifier
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

from classifuse import BaggedMLP, ClassifuseError, FusionClassifier, make_fuser
from classifuse.fusion.rules import Mean
from classifuse.members.training import fit_members, out_of_fold_profiles
from classifuse.resampling import make_splits

X, codes = load_iris(return_X_y=True)
y = np.array(["setosa", "versicolor", "virginica"])[codes]
PAIR = [("bayes", GaussianNB()), ("tree", DecisionTreeClassifier(max_depth=2, random_state=0))]
NEAREST = KNeighborsClassifier(1)


class Spy(Mean):
    """A mean that remembers what it was trained on."""

    learns = True

    def _fit(self, training):
        self.seen_ = training


def accuracy_seen(model):
    seen = model.fuser_.seen_
    return np.mean(seen.batch.values[:, 0].argmax(axis=1) == seen.codes)


@parametrize_with_checks(
    [
        FusionClassifier([GaussianNB(), DecisionTreeClassifier()], cv=2),
        FusionClassifier([RidgeClassifier(), LogisticRegression()], "mean"),
    ]
)
def test_scikit_learn_contract(estimator, check):
    check(estimator)


def test_the_fuser_trains_on_what_cross_val_predict_gives():
    folds = [tuple(split) for split in make_splits(5, y, random_state=4)]
    seen = FusionClassifier(PAIR, Spy(), random_state=4).fit(X, y).fuser_.seen_
    for position, (_, member) in enumerate(PAIR):
        expected = cross_val_predict(member, X, y, cv=folds, method="predict_proba")
        np.testing.assert_allclose(seen.batch.values[:, position], expected)


@pytest.mark.parametrize("fitted", [False, True])
def test_the_fuser_never_sees_a_member_recite_its_training_rows(fitted):
    line, alternating = np.arange(1.0, 7)[:, None], list("ababab")
    member = clone(NEAREST).fit(line, alternating) if fitted else NEAREST
    model = FusionClassifier([member], Spy(), cv="leave-one-out").fit(line, alternating)
    assert accuracy_seen(model) == 0
    assert accuracy_seen(model.set_params(cv="training").fit(line, alternating)) == 1


def test_inner_folds_keep_groups_apart():
    groups = np.repeat([1, 2, 3, 4], 2)
    model = FusionClassifier([NEAREST], Spy(), cv=4)
    assert accuracy_seen(model.fit(groups[:, None], list("aabbaabb"), groups=groups)) == 0


def test_a_class_missing_from_a_fold_keeps_its_column():
    model = FusionClassifier([DummyClassifier()], Spy(), cv="leave-one-out")
    seen = model.fit(np.zeros((4, 1)), list("abbc")).fuser_.seen_
    assert seen.batch.values[0, 0] == pytest.approx([0, 2 / 3, 1 / 3])


def test_members_see_the_users_labels():
    tree = DecisionTreeClassifier(class_weight={"p": 1, "q": 5})
    model = FusionClassifier([tree], "mean").fit(np.zeros((3, 1)), list("ppq"))
    assert model.predict_proba([[0]])[0, 1] == pytest.approx(5 / 7)


def test_labels_are_never_indices():
    members = [DummyClassifier(strategy="constant", constant=vote) for vote in (70, 70, -3)]
    model = FusionClassifier(members, "majority").fit(np.zeros((2, 1)), [70, -3])
    assert model.predict([[0]]).tolist() == [70]


@pytest.mark.parametrize("wrap", [FrozenEstimator, lambda member: member])
def test_fitted_members_are_kept_and_aligned_through_their_classes(wrap):
    members = [
        wrap(DummyClassifier(strategy="most_frequent").fit(np.zeros((len(seen), 1)), seen))
        for seen in ([1, 1, 2, 3], [0, 1, 1], [1, 1, 3])
    ]
    model = FusionClassifier(members, "mean").fit(np.zeros((4, 1)), [1, 2, 3, 3])
    assert model.classes_.tolist() == [0, 1, 2, 3]
    assert model.predict_proba([[0]]).tolist() == [[0, 1, 0, 0]]


def test_frozen_members_teach_the_fuser_directly():
    frozen = FrozenEstimator(GaussianNB().fit(X[::2], y[::2]))
    seen = FusionClassifier([frozen, NEAREST], Spy()).fit(X[1::2], y[1::2]).fuser_.seen_
    np.testing.assert_allclose(seen.batch.values[:, 0], frozen.predict_proba(X[1::2]))


def test_members_without_probabilities_keep_their_own_decisions():
    members = [RidgeClassifier(), OutputCodeClassifier(RidgeClassifier(), random_state=0)]
    for rows in (slice(None), slice(50, None)):
        model = FusionClassifier(members, "mean").fit(X[rows], y[rows])
        said = model.classes_[model.profiles(X).values.argmax(axis=2)]
        for position, member in enumerate(model.estimators_.values()):
            assert np.array_equal(said[:, position], member.predict(X))


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_each_member_reads_its_own_columns(frame):
    table = frame({"length": X[:, 2], "width": X[:, 3], "note": [f"a {name}" for name in y]})
    words = make_pipeline(CountVectorizer(), MultinomialNB())
    members = {"petal": (GaussianNB(), ["length", "width"]), "words": (words, "note")}
    profiles = FusionClassifier(members, random_state=0).fit(table, y).profiles(table)
    assert profiles.members == ("petal", "words")
    expected = GaussianNB().fit(X[:, 2:], y).predict_proba(X[:, 2:])
    np.testing.assert_allclose(profiles.values[:, 0], expected)


def test_a_weight_counts_as_repeats_also_for_members_that_take_none():
    weights = np.random.default_rng(0).integers(4, size=len(y))
    members = [make_pipeline("passthrough", GaussianNB(var_smoothing=0)), KNeighborsClassifier()]
    weighted = FusionClassifier(members, "mean").fit(X, y, weights)
    repeated = FusionClassifier(members, "mean").fit(X.repeat(weights, 0), y.repeat(weights))
    np.testing.assert_allclose(weighted.predict_proba(X), repeated.predict_proba(X), atol=1e-12)


def test_a_search_reaches_members_and_fuser_through_a_pipeline():
    pipeline = make_pipeline(StandardScaler(), FusionClassifier(PAIR, "knt", 2, random_state=0))
    grid = {"tree__max_depth": [1, 3], "fuser__k": [1], "bayes": [NEAREST]}
    grid = {f"fusionclassifier__{name}": values for name, values in grid.items()}
    search = GridSearchCV(pipeline, grid, cv=2, error_score="raise").fit(X, y)
    best = search.best_estimator_[-1]
    assert best.fuser_.k == 1
    assert isinstance(best.estimators_["bayes"], KNeighborsClassifier)
    assert best.estimators_["tree"].max_depth in (1, 3)
    assert search.best_score_ > 0.85
    assert PAIR[1][1].max_depth == 2


@pytest.mark.parametrize("cv", [3, "repeated", "hold-out", "time-ordered", "training"])
def test_one_seed_gives_one_model_for_any_jobs(cv):
    order = np.random.default_rng(0).permutation(len(y))
    first, second = (
        FusionClassifier(BaggedMLP(3, epochs=20), cv=cv, n_jobs=n_jobs, random_state=1)
        .fit(X[order], y[order])
        .predict_proba(X)
        for n_jobs in (1, 2)
    )
    np.testing.assert_array_equal(first, second)
    assert np.mean(first.argmax(axis=1) == codes) > 0.9


def test_a_model_from_fitted_parts_equals_one_fitted_whole_and_drops_unused_members():
    profiles = out_of_fold_profiles(PAIR, X, y, make_splits(5, y, random_state=0))
    fuser = make_fuser("log-linear", random_state=0).fit(profiles)
    joined = FusionClassifier.from_fitted(fit_members([*PAIR, NEAREST], X, y), fuser)
    whole = FusionClassifier(PAIR, "log-linear", random_state=0).fit(X, y)
    assert list(joined.estimators_) == ["bayes", "tree"]
    np.testing.assert_allclose(joined.predict_proba(X), whole.predict_proba(X))


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (FusionClassifier([("bad", LogisticRegression(C=-1))]), "'bad' failed in training.*'C'"),
        (FusionClassifier([("far", GaussianNB(), [9])]), "'far' failed"),
        (FusionClassifier([GaussianNB]), "must be an instance"),
        (FusionClassifier([Ridge()]), "'ridge' must be an instance of a scikit-learn classifier"),
        (FusionClassifier([]), "list of classifiers"),
        (FusionClassifier(["tree"]), "Member 1 must be"),
        (FusionClassifier([PAIR[0], PAIR[0]]), "Two members are named 'bayes'"),
        (FusionClassifier(PAIR, "best"), "no method 'best'"),
        (FusionClassifier(PAIR, LogisticRegression()), "stacking"),
        (FusionClassifier([GaussianNB().fit(X, codes)]), "was fitted on the classes '0'"),
    ],
)
def test_bad_settings_name_their_cause(model, cause):
    with pytest.raises(ClassifuseError, match=cause):
        model.fit(X, y)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize(
    "model", [FusionClassifier(PAIR, "ola", random_state=0), BaggedMLP(2, random_state=0)]
)
def test_a_frames_columns_are_matched_by_name(model, frame):
    columns = dict(zip("abcd", X.T, strict=True))
    fitted = clone(model).fit(frame(columns), y)
    shuffled = frame({"extra": codes, **dict(reversed(columns.items()))})
    assert (fitted.predict_proba(shuffled) == fitted.predict_proba(frame(columns))).all()
    with pytest.raises(ClassifuseError, match="fitted on the columns 'd'"):
        fitted.predict(frame(columns)[["a", "b", "c"]])


def test_folds_that_hide_each_class_do_not_teach_the_fuser_to_contradict():
    # The rows are sorted by class, so each of these folds holds all of one class.
    by_class = FusionClassifier(PAIR, cv=KFold(3))
    assert by_class.fit(X, y).score(X, y) > 0.9
    with pytest.raises(ClassifuseError, match="lack their class"):
        by_class.set_params(fuser="bks").fit(X, y)
    two_rows = FusionClassifier([NEAREST]).fit([[0], [1]], ["a", "b"])
    assert two_rows.predict([[0], [1]]).tolist() == ["a", "b"]
