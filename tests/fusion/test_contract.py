"""What every fuser in the table promises."""

import pickle
from inspect import signature

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import cross_val_score

import classifuse as cf
from classifuse.fusion import FUSERS, fuser_class
from tests.fusion.generated import hard_votes, pool

pytestmark = pytest.mark.parametrize("name", FUSERS)

VALUES, Y = pool()
NEW, NEW_Y = pool(rows=90, seed=1)
GAPPY, _ = pool(missing=0.25)
NEW_GAPPY, _ = pool(rows=90, seed=1, missing=0.25)


def fit(name, values=VALUES, y=Y, **arguments):
    return cf.make_fuser(name, random_state=0).fit(values, y, **arguments)


def assert_sound(fuser, values, **arguments):
    probabilities = fuser.predict_proba(values, **arguments)
    assert probabilities.shape == (len(values), len(fuser.classes_))
    assert probabilities.dtype == np.float64
    assert (probabilities >= 0).all()
    assert_allclose(probabilities.sum(axis=1), 1, atol=1e-9)
    chosen = fuser.predict(values, **arguments)[:, None] == fuser.classes_
    assert_array_equal(probabilities[chosen], probabilities.max(axis=1))


def assert_same(one, other, values=NEW, atol=1e-9):
    assert_allclose(one.predict_proba(values), other.predict_proba(values), rtol=0, atol=atol)
    assert_array_equal(one.predict(values), other.predict(values))


@pytest.mark.parametrize("shape", [(3, 2), (1, 3), (5, 18)])
def test_probabilities_are_sound_and_predict_agrees(name, shape):
    values, y = pool(100, *shape, seed=shape[0])
    assert_sound(fit(name, values, y), pool(40, *shape, seed=9)[0])


def test_beats_chance_clearly_with_and_without_gaps(name):
    assert fit(name).score(NEW, NEW_Y) > 0.7
    fuser = fit(name, GAPPY)
    assert_sound(fuser, NEW_GAPPY)
    assert fuser.score(NEW_GAPPY, NEW_Y) > 0.6
    assert fit(name).score(NEW_GAPPY, NEW_Y) > 0.6


def test_float32_gives_nearly_the_same(name):
    single = fit(name, VALUES.astype(np.float32))
    assert_sound(single, NEW.astype(np.float32))
    assert np.mean(single.predict(NEW.astype(np.float32)) == fit(name).predict(NEW)) > 0.95


def test_chunks_and_jobs_change_nothing(name, monkeypatch):
    values = np.concatenate([NEW[:25], NEW_GAPPY[25:50], np.full((1, 4, 3), np.nan)])
    fuser = cf.make_fuser(name, random_state=0, n_jobs=1).fit(GAPPY, Y)
    probabilities, labels = fuser.predict_proba(values), fuser.predict(values)
    rows = [values[row : row + 1] for row in range(len(values))]
    assert_allclose(np.vstack([*map(fuser.predict_proba, rows)]), probabilities, atol=1e-12)
    assert_array_equal(np.hstack([*map(fuser.predict, rows)]), labels)

    threaded = cf.make_fuser(name, random_state=0, n_jobs=3).fit(GAPPY, Y)
    monkeypatch.setattr(type(fuser), "_block_cells", 7 * 12)
    assert_array_equal(threaded.predict_proba(values), fuser.predict_proba(values))
    assert_allclose(threaded.predict_proba(values), probabilities, atol=1e-12)
    assert_array_equal(threaded.predict(values), labels)


@pytest.mark.parametrize("rows", [slice(-1), slice(None)])
def test_decide_gives_the_classes_and_the_probabilities_at_once(name, rows):
    tied = hard_votes(np.random.default_rng(0).integers(3, size=(60, 4)), 3)
    values = np.concatenate([NEW_GAPPY, tied, np.full((1, 4, 3), np.nan)])[rows]
    fuser = fit(name)
    chosen, probabilities = fuser.decide(values)
    assert_array_equal(fuser.classes_[chosen], fuser.predict(values))
    assert_array_equal(probabilities, fuser.predict_proba(values))


def test_inputs_are_not_modified_or_kept(name):
    values, y, weights = GAPPY.copy(), Y.copy(), np.linspace(0.001, 0.01, len(Y))
    values[3, :, 1] = np.nan
    features, classes = np.nan_to_num(values[:, 0]), np.arange(3)
    given = (values, y, weights, features, classes)
    before = [array.copy() for array in given]
    fuser = fit(name, values, y, sample_weight=weights, features=features, classes=classes)
    expected = (
        fuser.predict_proba(values, features=features),
        fuser.predict(NEW, features=NEW[:, 0]),
    )
    for array, original in zip(given, before, strict=True):
        assert_array_equal(array, original)
        array[:] = 0
    assert_array_equal(fuser.predict_proba(before[0], features=before[3]), expected[0])
    assert_array_equal(fuser.predict(NEW, features=NEW[:, 0]), expected[1])


@pytest.mark.parametrize(
    "labels", [[-3, 5, 70], ["a", "b", "c"], np.array(["NA", "b", "ż"], object), [0.5, 1.5, 2.0]]
)
def test_labels_of_any_type(name, labels):
    labels = np.asarray(labels)
    assert_array_equal(fit(name, y=labels[Y]).predict(NEW), labels[fit(name).predict(NEW)])


@pytest.mark.parametrize("decimals", [12, 1])
def test_renaming_classes_changes_no_prediction(name, decimals):
    values, new = VALUES.round(decimals), NEW.round(decimals)
    labels = np.array(["z", "a", "m"])
    order = np.argsort(labels)
    renamed = fit(name, values[:, :, order], labels[Y])
    assert_array_equal(renamed.predict(new[:, :, order]), labels[fit(name, values).predict(new)])


def test_the_order_of_rows_changes_no_prediction(name):
    order = np.random.default_rng(0).permutation(len(Y))
    assert_same(fit(name), fit(name, VALUES[order], Y[order]), atol=1e-5)


def test_named_profiles_are_aligned_by_name(name):
    classes = np.array(["cat", "dog", "fox"])
    fuser = fit(name, cf.Profiles(VALUES, tuple("abcd"), classes, y=classes[Y]), None)
    shuffled = NEW[:, [2, 0, 0, 3, 1]][:, :, [1, 2, 0]]
    named = cf.Profiles(shuffled, ("c", "extra", "a", "d", "b"), classes[[1, 2, 0]])
    assert_array_equal(fuser.predict_proba(named), fuser.predict_proba(NEW))
    assert_array_equal(fuser.predict(named), fuser.predict(NEW))


def test_rows_of_zero_weight_are_left_out(name):
    junk, junk_y = pool(rows=30, seed=5)
    weights = np.r_[np.ones(len(Y)), np.zeros(30)]
    padded = fit(name, np.r_[VALUES, junk], np.r_[Y, 2 - junk_y], sample_weight=weights)
    assert_same(padded, fit(name), atol=1e-6)


def test_heavy_rows_outweigh_wrong_ones(name):
    wrong, wrong_y = pool(rows=240, seed=5)
    values, y = np.r_[VALUES, wrong], np.r_[Y, (wrong_y + 1) % 3]
    fuser = fit(name, values, y, sample_weight=np.r_[np.ones(len(Y)), np.full(240, 1e-4)])
    assert_sound(fuser, NEW)
    assert_allclose(fuser.priors_, np.bincount(Y) / len(Y), atol=1e-3)
    assert fuser.score(NEW, NEW_Y) > 0.6


def test_rows_without_support_get_the_priors(name):
    values = np.stack([np.full((4, 3), np.nan), NEW[0], np.zeros((4, 3))])
    fuser = fit(name, np.r_[values, VALUES], np.r_[[0, 1, 0], Y])
    priors = np.bincount(np.r_[[0, 1, 0], Y]) / (len(Y) + 3)
    assert_allclose(fuser.predict_proba(values)[[0, 2]], [priors, priors])
    assert_sound(fuser, values)


def test_nan_for_some_classes_is_no_support_for_them(name):
    zeros, nans = VALUES.copy(), VALUES.copy()
    zeros[:, 1, 0], nans[:, 1, 0] = 0, np.nan
    assert_array_equal(fit(name, nans).predict_proba(nans), fit(name, zeros).predict_proba(zeros))


def _with_member(member):
    values = VALUES.copy()
    values[:, 1] = member
    return values, Y


def _only_for_one_class():
    values = VALUES.copy()
    values[Y != 0, 1] = np.nan
    return values, Y


DEGENERATE = {
    "a class with one row": (VALUES, np.where(np.arange(len(Y)) == 2, 2, Y % 2)),
    "one row of each class": (VALUES[:3], Y[:3]),
    "a constant member": _with_member([0.2, 0.5, 0.3]),
    "a member that is all zero": _with_member(0),
    "a member that is always missing": _with_member(np.nan),
    "a member seen with one class": _only_for_one_class(),
    "identical members": (VALUES[:, [0, 0, 0, 0]], Y),
    "only constant members": (np.full_like(VALUES, 1 / 3), Y),
    "exact 0 and 1": (hard_votes(VALUES.argmax(axis=2), 3), Y),
    "perfect members": (hard_votes(np.tile(Y, (4, 1)).T, 3), Y),
    "members that are always wrong": (hard_votes(np.tile((Y + 1) % 3, (4, 1)).T, 3), Y),
    "huge supports": (VALUES * 1e14, Y),
    "tiny supports": (VALUES * 1e-300, Y),
}


@pytest.mark.parametrize("case", DEGENERATE)
def test_degenerate_data(name, case):
    values, y = DEGENERATE[case]
    others = [DEGENERATE[other][0][:10] for other in ("exact 0 and 1", "huge supports")]
    assert_sound(fit(name, values, y), np.concatenate([values[:20], NEW_GAPPY[:20], *others]))


def test_a_declared_class_with_no_rows(name):
    fuser = fit(name, VALUES[Y != 1], Y[Y != 1], classes=[0, 1, 2])
    assert_sound(fuser, NEW)
    assert fuser.score(NEW[NEW_Y != 1], NEW_Y[NEW_Y != 1]) > 0.6


def test_no_rows_to_predict(name):
    fuser = fit(name)
    assert fuser.predict_proba(NEW[:0]).shape == (0, 3)
    assert fuser.predict(NEW[:0]).shape == (0,)


def test_fitting_again_forgets_the_first_fit(name):
    fuser = fit(name, *pool(50, 2, 5, seed=3))
    fuser.predict(pool(5, 2, 5)[0])
    assert_same(fuser.fit(VALUES, Y), fit(name))


@pytest.mark.parametrize("with_features", [False, True])
def test_predicts_the_same_after_save_and_load(name, with_features, tmp_path):
    classes = np.array(["cat", "dog", "fox"])
    profiles = cf.Profiles(GAPPY, tuple("abcd"), classes, y=classes[Y])
    fuser = fit(name, profiles, None, features=VALUES[:, 0] if with_features else None)
    cf.save(fuser, tmp_path / "fuser.cfz")
    features = NEW[:, 0] if with_features else None
    for copy in (cf.load(tmp_path / "fuser.cfz"), pickle.loads(pickle.dumps(fuser))):
        assert copy.get_params() == fuser.get_params()
        for method in ("predict", "predict_proba"):
            expected = getattr(fuser, method)(NEW_GAPPY, features=features)
            assert_array_equal(getattr(copy, method)(NEW_GAPPY, features=features), expected)
    assert b".skops" not in (tmp_path / "fuser.cfz").read_bytes()


def test_is_a_scikit_learn_classifier(name):
    fuser = cf.make_fuser(name, random_state=3, n_jobs=1)
    assert is_classifier(fuser)
    assert vars(fuser).keys() == signature(fuser_class(name)).parameters.keys()
    assert clone(fuser).get_params() == fuser.get_params()
    with pytest.raises(NotFittedError):
        fuser.predict(NEW)
    assert cross_val_score(fuser, VALUES, Y, cv=2, error_score="raise").mean() > 0.65
