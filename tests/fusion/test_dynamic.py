"""OLA, KNORA-E and KNORA-U against direct readings of their papers."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial import KDTree

import classifuse as cf
from classifuse import ClassifuseError
from tests.fusion.generated import hard_votes, pool

NAMES = ["ola", "knora-e", "knora-u"]
VALUES, Y = pool(1_500, 5)
FEATURES, NEW_FEATURES = np.split(np.random.default_rng(0).normal(size=(1_650, 3)), [1_500])
NEW = pool(150, 5, seed=1)[0]


def competences(name, right, weights):
    """From whether each member is right on each neighbour, nearest first."""
    if name == "knora-e":
        for k in range(min(len(right), 100), 0, -1):  # No member here is right 100 times running.
            if right[:k].all(axis=0).any():
                return right[:k].all(axis=0)
        return np.zeros(right.shape[1])
    hits = weights @ right
    return hits if name == "knora-u" else np.isclose(hits, hits.max())


def reference(name, new, points, queries, k=7, voting="hard", weights=None):
    right = VALUES.argmax(axis=2) == Y[:, None]
    weights = np.ones(len(Y)) if weights is None else weights
    supports = []
    for profile, query in zip(new, queries, strict=True):
        near = np.argsort(np.nansum((points - query).reshape(len(Y), -1) ** 2, axis=1))[:k]
        present = np.isfinite(profile[:, 0])
        trust = competences(name, right[near][:, present], weights[near])
        opinions = profile[present]
        opinions = opinions if voting == "soft" else np.eye(3)[opinions.argmax(axis=1)]
        supports.append(trust @ opinions if trust.any() else opinions.sum(axis=0))
    return supports / np.sum(supports, axis=1, keepdims=True)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("k", [1, 7, 2_000])
@pytest.mark.parametrize("voting", ["hard", "soft"])
def test_among_features(name, k, voting):
    fuser = cf.make_fuser(name, k=k, voting=voting).fit(VALUES, Y, features=FEATURES)
    expected = reference(name, NEW, FEATURES, NEW_FEATURES, k, voting)
    assert_allclose(fuser.predict_proba(NEW, features=NEW_FEATURES), expected)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("voting", ["hard", "soft"])
@pytest.mark.parametrize("missing", [0, 0.3])
def test_among_profiles_with_weights(name, voting, missing):
    new, weights = pool(150, 5, seed=1, missing=missing)[0], 0.5 + np.abs(FEATURES[:, 0])
    fuser = cf.make_fuser(name, voting=voting).fit(VALUES, Y, sample_weight=weights)
    assert_allclose(fuser.predict_proba(new), reference(name, new, VALUES, new, 7, voting, weights))


@pytest.mark.parametrize(
    ("stretch", "option", "scaled"),
    [(1_000, None, True), (3, None, False), (1_000, False, False), (3, True, True)],
)
def test_features_in_unlike_units_are_scaled(stretch, option, scaled):
    old, new = FEATURES * [stretch, 1, 1], NEW_FEATURES * [stretch, 1, 1]
    fuser = cf.make_fuser("knora-u", scale_features=option).fit(VALUES, Y, features=old)
    ranges = np.ptp(old, axis=0) if scaled else 1
    expected = reference("knora-u", NEW, old / ranges, new / ranges)
    assert_allclose(fuser.predict_proba(NEW, features=new), expected)


def test_empty_cells_and_useless_features():
    old, new = FEATURES.copy(), NEW_FEATURES.copy()
    old[::5, 0] = new[::3, 1] = np.nan
    fuser = cf.make_fuser("knora-u")
    fuser.fit(VALUES, Y, features=np.hstack([old, np.tile([4, np.nan], (1_500, 1))]))
    filled = np.where(np.isnan(old), np.nanmean(old, axis=0), old)
    ours = fuser.predict_proba(NEW, features=np.hstack([new, 1e6 * NEW_FEATURES[:, :2]]))
    assert_allclose(ours, reference("knora-u", NEW, filled, new))


@pytest.mark.parametrize("name", NAMES)
def test_finds_the_member_that_is_expert_in_each_region(name):
    features = np.linspace(-1, 1, 200)[:, None]
    y = np.arange(200) % 2
    left = features[:, 0] < 0
    values = hard_votes(np.column_stack([y ^ ~left, y ^ left]), 2)
    fuser = cf.make_fuser(name, k=3).fit(values, y, features=features)
    assert_array_equal(fuser.predict(values, features=features), y)


@pytest.mark.parametrize("tenth", [10, 25, 100])  # The last has more hits than a byte holds.
def test_rows_at_one_point_all_count(tenth):
    values, y = hard_votes([[0, 1]] * 10 * tenth, 2), np.repeat([0, 1], [3 * tenth, 7 * tenth])
    assert_allclose(cf.make_fuser("knora-u").fit(values, y).predict_proba(values[:1]), [[0.3, 0.7]])


def test_a_large_pool_among_profiles_with_every_shortcut(tmp_path):
    values, y = pool(36_000, 5, seed=2)
    values = np.hstack([values, values[:, :1] ** 2]).astype(np.float32)
    cf.save(cf.make_fuser("knora-u").fit(values[2_500:], y[2_500:]), tmp_path / "knop.cfz")
    ours = cf.load(tmp_path / "knop.cfz").predict_proba(values[:2_500])

    flat, votes = values.reshape(len(y), -1).astype(float), values.argmax(axis=2)
    near = KDTree(flat[2_500:]).query(flat[:2_500], 7)[1]
    trust = (votes == y[:, None])[2_500:][near].sum(axis=1)
    trust[~trust.any(axis=1)] = 1
    expected = np.einsum("rm,rmc->rc", trust, np.eye(3)[votes[:2_500]])
    assert_allclose(ours, expected / expected.sum(axis=1, keepdims=True))


@pytest.mark.parametrize("with_features", [False, True])
def test_row_order_and_class_names_do_not_choose_among_equally_near_rows(with_features):
    values, new = (hard_votes(each.argmax(axis=2), 3) for each in (VALUES[:150], NEW))
    rows, columns = np.random.default_rng(0).permutation(150), np.array([2, 0, 1])
    old_x, new_x = (FEATURES[:150].round(), NEW_FEATURES.round()) if with_features else (None, None)
    one = cf.make_fuser("knora-u").fit(values, Y[:150], features=old_x)
    other = cf.make_fuser("knora-u").fit(
        values[rows][:, :, columns],
        np.argsort(columns)[Y[rows]],
        features=old_x[rows] if with_features else None,
    )
    assert_allclose(
        one.predict_proba(new, features=new_x)[:, columns],
        other.predict_proba(new[:, :, columns], features=new_x),
    )


@pytest.mark.parametrize(("features", "given"), [(None, "none"), (NEW_FEATURES[:, :2], "2")])
def test_features_from_training_are_needed_again(features, given):
    fuser = cf.make_fuser("ola").fit(VALUES, Y, features=FEATURES)
    with pytest.raises(ClassifuseError, match=f"among 3 features, but got {given}"):
        fuser.predict(NEW, features=features)


@pytest.mark.parametrize("options", [{"k": 0}, {"voting": "both"}])
def test_bad_options_are_named(options):
    with pytest.raises(ClassifuseError, match=f"{next(iter(options))} must be"):
        cf.make_fuser("ola", **options).fit(VALUES, Y)


def test_named_features_are_matched_by_name(tmp_path):
    values, y = pool()
    features = pd.DataFrame(np.random.default_rng(0).random((len(y), 2)) * [1, 5], columns=[*"ab"])
    fuser = cf.make_fuser("ola").fit(values, y, features=features)
    expected = fuser.predict_proba(values, features=features.to_numpy())
    cf.save(fuser, tmp_path / "ola.cfz")
    loaded = cf.load(tmp_path / "ola.cfz")
    assert_array_equal(loaded.predict_proba(values, features=features[["b", "a"]]), expected)
    with pytest.raises(ClassifuseError, match="fitted on the columns 'b'"):
        loaded.predict(values, features=features.rename(columns={"b": "c"}))
    right = fuser.predict(values, features=features) == y
    assert loaded.score(values, y, features=features) == right.mean()
    assert fuser.fit(values, y).feature_names_ is None
