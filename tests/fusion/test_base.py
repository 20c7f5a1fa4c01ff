"""Known answers, ties, labels, alignment and refusals: the work that all fusers share."""

import tracemalloc

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV, cross_val_predict

import classifuse as cf
from classifuse.fusion import fuse
from classifuse.fusion.batch import member_votes
from tests.fusion.generated import hard_votes, pool

VALUES, Y = pool()
PETS = np.array(["cat", "dog", "fox"])
NAMED = cf.Profiles(VALUES, tuple("abcd"), PETS, y=PETS[Y])


def decide(name, profile, classes, **options):
    fuser = cf.make_fuser(name, **options).fit([profile], classes=classes)
    return fuser.predict([profile])[0], fuser.predict_proba([profile])[0]


def test_labels_are_never_indices():
    assert decide("majority", hard_votes([1, 1, 0], 2), [-3, 70])[0] == 70


def test_majority_and_mean_may_disagree():
    profile = [[0.45, 0.55], [0.45, 0.55], [0.95, 0.05]]
    label, probabilities = decide("majority", profile, ["a", "b"])
    assert (label, probabilities[1]) == ("b", pytest.approx(2 / 3))
    label, probabilities = decide("mean", profile, ["a", "b"])
    assert (label, probabilities[1]) == ("a", pytest.approx(0.3833, abs=1e-4))


def test_the_top_class_wins_without_a_majority():
    assert decide("mean", [[0.3, 0.4, 0.3], [0.3, 0.3, 0.3]], list("abc"))[0] == "b"


def test_weighted_votes():
    label, probabilities = decide(
        "majority", hard_votes([0, 1, 1], 2), ["a", "b"], weights=[5, 1, 1]
    )
    assert (label, probabilities[0]) == ("a", pytest.approx(5 / 7))


def test_weights_by_member_name():
    by_name = fuse(NAMED, weights={"d": 4, "c": 3, "b": 2, "a": 1})
    assert_array_equal(by_name, fuse(VALUES, weights=[1, 2, 3, 4]))


@pytest.mark.parametrize("name", ["majority", "min", "max", "mean", "median", "product", "borda"])
def test_a_tie_goes_to_the_earliest_member(name):
    assert decide(name, hard_votes([0, 1], 2), ["a", "b"])[0] == "a"
    assert decide(name, hard_votes([1, 0], 2), ["b", "z"])[0] == "z"


def test_the_steps_of_the_tie_rule():
    classes = list("abc")
    assert decide("majority", [[0.5, 0.4, 0.1], [0.1, 0.8, 0.1]], classes)[0] == "b"
    assert decide("majority", hard_votes([0, 2, 1, 1, 2], 3), classes)[0] == "c"
    assert decide("majority", [[np.nan] * 3, [0, 0, 1], [0, 1, 0]], classes)[0] == "c"
    assert decide("mean", [[0.2, 0.4, 0.4]], classes)[0] == "b"
    assert decide("majority", [[0.2, 0.3, 0], [0.1, 0, 0]], classes)[0] == "b"  # 0.2 + 0.1 is 0.3.


@pytest.mark.parametrize("name", ["min", "product"])
def test_a_veto_on_every_class_leaves_the_mean(name):
    label, probabilities = decide(name, hard_votes([0, 1, 1], 2), ["a", "b"])
    assert label == "b"
    assert_allclose(probabilities, [1 / 3, 2 / 3])


def test_votes_of_undecided_members():
    values = np.array([[[0.5, 0.5], [0.1, 0.9], [0, -0.0], [np.nan, np.nan], [-np.nan, -np.nan]]])
    assert_array_equal(member_votes(values), [[1, 1, -1, -1, -1]])
    assert_array_equal(member_votes(values, settle_ties=False), [[0, 1, -1, -1, -1]])


def test_bks_falls_back_on_an_unseen_tuple():
    fuser = cf.make_fuser("bks").fit(hard_votes([[0, 0], [1, 1]], 2), ["a", "b"])
    assert_array_equal(fuser.predict(hard_votes([[0, 1], [1, 0]], 2)), ["a", "b"])


@pytest.mark.parametrize(
    ("classes", "y", "expected"),
    [
        (["0", "1", "2"], [0, 1, 2], [0, 1, 2]),
        (["0", "1", "2"], [[0], [1], [2]], [0, 1, 2]),
        (["cat", "dog"], ["Cat", "dog", "CAT"], ["cat", "dog"]),
        (["1", "10", "2"], [10, 2, 2], [1, 10, 2]),
        (["0", "1", "2"], [0.0, 2.0, 2.0], [0.0, 1.0, 2.0]),
        (["False", "True"], [True, False, True], [False, True]),
        ([0, 1, 2], ["0", "1", "1"], ["0", "1", "2"]),
        (["cat", "dog", "fox"], ["Cat", "Dog", "Dog"], ["Cat", "Dog", "fox"]),
        (["0", "1", "other"], [0, 1, 1], ["0", "1", "other"]),
        (["0", "1", "1.5"], [0, 1, 1], ["0", "1", "1.5"]),
    ],
)
def test_classes_take_the_spelling_of_y(classes, y, expected):
    profiles = cf.Profiles(hard_votes([[0], [1], [1]], len(classes)), ("a",), classes)
    fuser = cf.make_fuser("mean").fit(profiles, y)
    assert repr(fuser.classes_.tolist()) == repr(expected)
    assert fuser.predict(profiles).tolist() == [expected[0], expected[1], expected[1]]


def test_profiles_supply_what_is_not_given():
    weights, kinds = 1.0 + (Y == 2), ("probabilities",) * 4
    profiles = cf.Profiles(
        VALUES, NAMED.members, PETS, y=PETS[Y], sample_weight=weights, kinds=kinds, positive="dog"
    )
    fuser = cf.make_fuser("naive-bayes").fit(profiles)
    assert_allclose(fuser.priors_, np.bincount(Y, weights) / weights.sum())
    assert (fuser.members_, fuser.member_kinds_) == (list("abcd"), list(kinds))
    assert (fuser.n_members_, fuser.positive_) == (4, "dog")


def test_a_fixed_rule_needs_no_labels():
    fuser = cf.make_fuser("mean").fit(cf.Profiles(VALUES, NAMED.members, PETS))
    assert_array_equal(fuser.predict(VALUES), PETS[VALUES.mean(axis=1).argmax(axis=1)])


@pytest.mark.parametrize(
    "convert",
    [
        np.asfortranarray,
        np.ndarray.tolist,
        lambda values: values.astype(np.uint8),
        lambda values: values.astype(np.float16),
        lambda values: values.astype(">f8"),
        lambda values: values.astype(object),
    ],
)
def test_any_array_of_numbers(convert):
    values = (VALUES * 100).round()
    assert_array_equal(fuse(convert(values)), fuse(values))


def test_masked_cells_are_missing():
    gappy, _ = pool(missing=0.3)
    assert_array_equal(fuse(np.ma.array(VALUES, mask=np.isnan(gappy))), fuse(gappy))


def test_large_input_is_not_copied():
    values = np.ones((200_000, 100, 2), np.float16)
    names = [str(member) for member in range(100)]
    fuser = cf.make_fuser("mean", n_jobs=1).fit(cf.Profiles(values[:1], names, ["a", "b"]))
    fuser.predict(values[:1])
    tracemalloc.start()
    fuser.predict(cf.Profiles(values, names[::-1], ["b", "a"]))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < values.nbytes / 2


def test_works_in_scikit_learns_model_selection():
    fuser, grid = cf.make_fuser("mean"), {"weights": [[0, 0, 0, 1], [1, 1, 1, 1]]}
    search = GridSearchCV(fuser, grid, scoring="neg_log_loss", error_score="raise")
    assert search.fit(VALUES, Y).best_params_ == {"weights": [1, 1, 1, 1]}
    assert_array_equal(cross_val_predict(fuser, NAMED, NAMED.y), PETS[fuse(VALUES).argmax(axis=1)])
    with sklearn.config_context(enable_metadata_routing=True):
        assert "profiles" not in fuser.get_metadata_routing().fit.requests


def changed(value):
    values = VALUES.copy()
    values[7, 2, 1] = value
    return values


@pytest.mark.parametrize("name", ["mean", "bks"])
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"profiles": VALUES[:, 0]}, "must be 3-D"),
        ({"profiles": VALUES[:, :0]}, "no member"),
        ({"profiles": VALUES[:, :, :1]}, "at least two classes"),
        ({"profiles": VALUES[:0], "y": Y[:0]}, "no rows"),
        ({"profiles": [[[1, 0]], [[1]]]}, "must hold numbers"),
        ({"profiles": VALUES + 1j}, "must hold numbers"),
        ({"profiles": np.ones((3, 2001, 3)), "y": Y[:3]}, "2,001 members"),
        ({"profiles": changed(np.inf)}, "row 7, member 2 is infinite"),
        ({"profiles": changed(-np.inf)}, "is infinite"),
        ({"profiles": changed(-0.5)}, "is negative.*softmax"),
        ({"profiles": changed(1e200)}, "Scale the supports down"),
        ({"y": np.zeros(120)}, "single class"),
        ({"y": Y[1:]}, "each of the 120 rows"),
        ({"y": np.eye(3)[Y]}, "shape"),
        ({"y": Y % 2}, "y has 2 classes.*3 class columns.*classes="),
        ({"y": np.arange(120) % 4}, "y has 4 classes.*axes"),
        ({"y": VALUES[:, 0, 0]}, "continuous"),
        ({"y": np.where(Y == 2, np.nan, Y)}, "missing"),
        ({"classes": [0, 1]}, "classes has 2 labels"),
        ({"classes": [0, 1, 1]}, "twice"),
        ({"classes": [0, 1, 5]}, "holds '2'"),
        ({"profiles": NAMED, "classes": PETS[::-1]}, "name their own classes"),
        ({"sample_weight": np.ones(5)}, "sample_weight has shape"),
        ({"sample_weight": Y - 1}, "not negative"),
        ({"sample_weight": np.zeros(120)}, "not all zero"),
        ({"groups": [1, 2]}, "groups has shape"),
    ],
)
def test_bad_input_to_fit(name, arguments, message):
    fuser = cf.make_fuser(name).fit(VALUES, Y)
    with pytest.raises(cf.ClassifuseError, match=message):
        fuser.fit(**{"profiles": VALUES, "y": Y, **arguments})
    with pytest.raises(NotFittedError):
        fuser.predict(VALUES)


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("bks", {"y": None}, "needs y"),
        ("bks", {"sample_weight": Y == 1}, "single class, '1'"),
        ("bks", {"profiles": VALUES * np.nan}, "Every member is missing"),
        ("ola", {"features": np.ones((5, 2))}, r"must be \(120, features\)"),
        ("ola", {"features": np.full((120, 2), np.inf)}, "infinite"),
    ],
)
def test_nothing_to_learn_from(name, arguments, message):
    with pytest.raises(cf.ClassifuseError, match=message):
        cf.make_fuser(name).fit(**{"profiles": VALUES, "y": Y, **arguments})


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("min", {"weights": [1, 1, 1, 1]}, "no option 'weights'"),
        ("mean", {"weights": [1, 1]}, "each of the 4 members"),
        ("mean", {"weights": [1, -1, 1, 1]}, "not negative"),
        ("mean", {"weights": {"a": 1, "x": 2}}, "names 'a', 'x', but the members are 'a', 'b'"),
        ("trimmed-mean", {"trim": 20}, "between 0 and 0.5"),
        ("rank-mean", {"n_quantiles": 1}, "n_quantiles"),
        ("stacking", {"estimator": LinearRegression()}, "must be a scikit-learn classifier"),
        ("stacking", {"estimator": "forest"}, "must be a scikit-learn classifier"),
    ],
)
def test_bad_options(name, options, message):
    with pytest.raises(cf.ClassifuseError, match=message):
        cf.make_fuser(name, **options).fit(NAMED)


@pytest.mark.parametrize(
    ("profiles", "message"),
    [
        (VALUES[0], "must be 3-D"),
        (VALUES[:, :3], "fitted on 4 members and 3 classes"),
        (np.r_[np.tile(VALUES, (800, 1, 1)), changed(-1)], "row 96007, member 2 is negative"),
        (NAMED.keep_members([0, 1, 3]), "needs the members 'c'"),
        (cf.Profiles(VALUES[:, :, :2], NAMED.members, PETS[:2]), "the classes 'fox'"),
        (cf.Profiles(np.ones((1, 4, 4)), NAMED.members, [*PETS, "owl"]), "have the classes 'owl'"),
    ],
)
def test_bad_input_to_predict(profiles, message):
    with pytest.raises(cf.ClassifuseError, match=message):
        cf.make_fuser("mean").fit(NAMED).predict(profiles)


@pytest.mark.parametrize("spelling", ["soft_knt", "Soft-kNT", "soft knt"])
def test_a_name_may_be_spelled_as_python_or_the_paper_would(spelling):
    assert type(cf.make_fuser(spelling)) is type(cf.make_fuser("soft-knt"))


def test_a_missing_group_is_refused():
    values, y = pool()
    with pytest.raises(cf.ClassifuseError, match="groups has missing labels"):
        cf.make_fuser("auto").fit(values, y, groups=["a"] * (len(y) - 1) + [None])


@pytest.mark.parametrize("name", ["auto", "log-linear"])
@pytest.mark.parametrize("spread", [4, 8, 20])
def test_weights_of_very_unlike_sizes_are_fitted(name, spread):
    values, y = pool()
    for seed in range(30):
        weights = np.exp(np.random.default_rng(seed).normal(scale=spread, size=len(y)))
        fuser = cf.make_fuser(name).fit(values, y, sample_weight=weights)
        fitted, plain = (
            cf.metrics.log_loss(y, probabilities, sample_weight=weights)
            for probabilities in (fuser.predict_proba(values), fuse(values))
        )
        assert fitted < plain
