"""dt, mudt, knt and soft-knt against direct readings of their definitions."""

from collections import Counter
from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize
from sklearn.cluster import KMeans
from sklearn.datasets import load_iris
from sklearn.metrics import log_loss

import classifuse as cf
from classifuse import ClassifuseError
from classifuse.fusion.clustering import Clustering
from tests.fusion.generated import hard_votes, pool

VALUES, Y = pool(400)
NEW = pool(150, seed=1)[0]
NEW_GAPPY = pool(150, seed=2, missing=0.3)[0]


def fitted(name, values=VALUES, y=Y, options=None, **arguments):
    return cf.make_fuser(name, **(options or {})).fit(values, y, **arguments)


def distances(values, templates):
    return np.sqrt(np.nansum((values[:, None] - templates) ** 2, axis=(2, 3)))


def vote(labels):
    """The most frequent label; Counter keeps the first seen, here the nearest, among equals."""
    return Counter(labels).most_common(1)[0][0]


def in_order(templates):
    return templates[np.lexsort(templates.reshape(len(templates), -1).round(9).T)]


def test_dt_takes_the_nearest_class_mean():
    means = np.array([VALUES[c == Y].mean(axis=0) for c in range(3)])
    dt = fitted("dt")
    assert_allclose(dt.templates_, means)
    assert_array_equal(dt.predict(NEW), distances(NEW, means).argmin(axis=1))


@pytest.mark.parametrize("k", [1, 2, 4, 10, 60])
@pytest.mark.parametrize("new", [NEW, NEW_GAPPY, NEW.astype(np.float32)])
def test_knt_takes_the_most_frequent_class_then_the_nearest(k, new):
    names = np.array(["x", "y", "z"])
    knt = fitted("knt", y=names[Y], options={"k": k})
    apart = distances(new, knt.templates_)
    nearest = np.argsort(apart, axis=1)[:, :k]
    labels = knt.template_classes_[nearest]
    assert knt.predict(new).tolist() == [vote(row) for row in labels]
    assert_allclose(knt.predict_proba(new), (labels[:, :, None] == names).mean(axis=1))
    shown = knt.nearest_templates(new)
    assert_array_equal(shown.indices, nearest)
    assert_array_equal(shown.classes, labels)
    assert_allclose(shown.distances, np.sort(apart, axis=1)[:, :k])


def test_mudt_and_dt_are_special_cases_of_knt():
    for name, options in {"mudt": {"k": 1}, "dt": {"k": 1, "templates_per_class": 1}}.items():
        assert_array_equal(fitted(name).predict(NEW), fitted("knt", options=options).predict(NEW))


@pytest.mark.parametrize("count", [3, 20, 45])
def test_each_template_is_the_mean_of_the_rows_nearest_to_it(count):
    mudt = fitted("mudt", options={"templates_per_class": count})
    assert_array_equal(mudt.template_classes_, np.repeat(range(3), count))
    for c in range(3):
        rows, own = VALUES[c == Y], mudt.template_classes_ == c
        labels = distances(rows, mudt.templates_[own]).argmin(axis=1)
        assert_allclose(mudt.templates_[own], [rows[labels == t].mean(0) for t in range(count)])
        assert_array_equal(mudt.template_weights_[own], np.bincount(labels))


@pytest.mark.parametrize("rows", [600, 12_000])
@pytest.mark.parametrize(("name", "seeds"), [("mudt", "random"), ("soft-knt", "k-means++")])
def test_clusters_are_as_tight_as_scikit_learns(rows, name, seeds):
    values, y = pool(rows, classes=2)
    mudt, own = fitted(name, values, y), values[y == 0]
    ours = (distances(own, mudt.templates_[:20]).min(axis=1) ** 2).sum()
    assert (
        ours
        < 1.08
        * KMeans(20, init=seeds, n_init=1, random_state=0).fit(own.reshape(len(own), -1)).inertia_
    )
    assert_allclose(mudt.template_weights_[:20] @ mudt.templates_[:20, 0], own[:, 0].sum(axis=0))


def test_a_class_with_few_distinct_profiles_gets_a_template_for_each():
    few = np.concatenate([np.repeat(VALUES[:3], [1, 30, 5], axis=0), VALUES[3:4], VALUES[4:]])
    knt = fitted("knt", few, np.repeat([0, 1, 2], [36, 1, 396]))
    assert np.bincount(knt.template_classes_).tolist() == [3, 1, 20]
    assert_allclose(in_order(knt.templates_[:3]), in_order(VALUES[:3]))


@pytest.mark.parametrize("scale", [1e-30, 1e-6, 100, 1e14])
@pytest.mark.parametrize("name", ["knt", "soft-knt"])
def test_the_unit_of_the_supports_does_not_matter(name, scale):
    scale = 2.0 ** round(np.log2(scale))
    few, y = VALUES[:45], Y[:45]  # Each row is a template, so no seed is involved.
    options = {"k": 5, "templates_per_class": 45}
    ours = fitted(name, few * scale, y, options).predict_proba(NEW * scale)
    assert_allclose(ours, fitted(name, few, y, options).predict_proba(NEW))


def test_profiles_that_float32_cannot_tell_apart_still_give_every_template():
    values = hard_votes(np.column_stack([Y, Y]), 3) + 1e-12 * VALUES[:, :2] + 0.5
    mudt = fitted("mudt", values)
    assert np.bincount(mudt.template_classes_).tolist() == [20, 20, 20]
    assert_array_equal(mudt.predict(values), Y)


@pytest.mark.parametrize("name", ["knt", "soft-knt"])
@pytest.mark.parametrize("kind", ["sampled", "hard votes", "gaps", "groups and weights"])
def test_row_order_and_class_names_change_nothing(name, kind):
    rng = np.random.default_rng(0)
    values, y = pool(12_000 if kind == "sampled" else 900, 5, missing=0.2 * (kind == "gaps"))
    new, extra = pool(300, 5, seed=1)[0], {}
    if kind in ("hard votes", "groups and weights"):
        values, new = (hard_votes(each.argmax(axis=2), 3) for each in (values, new))
    if kind == "groups and weights":
        extra = {"groups": rng.integers(30, size=900), "sample_weight": rng.random(900)}
    rows, columns = rng.permutation(len(y)), np.array([2, 0, 1])
    one = fitted(name, values, y, **extra)
    extra = {key: column[rows] for key, column in extra.items()}
    other = fitted(name, values[rows][:, :, columns], np.argsort(columns)[y[rows]], **extra)
    assert one.k_ == other.k_
    assert_allclose(in_order(one.templates_[:, :, columns]), in_order(other.templates_), atol=1e-12)
    # With hard votes, the classes that no member chose are tied to the last step.
    settled = (new.sum(axis=1) == 0).sum(axis=1) < 2
    assert_array_equal(
        one.predict(new)[settled], columns[other.predict(new[:, :, columns])][settled]
    )


@pytest.mark.parametrize("rows", [300, 9_000])
def test_whole_weights_act_as_repeated_rows(rows):
    values, y = pool(rows)
    times = np.random.default_rng(0).integers(4, size=rows)
    repeated = fitted("mudt", values.repeat(times, axis=0), y.repeat(times))
    assert_allclose(fitted("mudt", values, y, sample_weight=times).templates_, repeated.templates_)


def test_equally_near_templates_follow_the_rule_for_ties():
    dt = fitted("dt", hard_votes([[0, 0], [1, 1]], 2), ["a", "b"])
    assert dt.predict(hard_votes([[0, 1], [1, 0]], 2)).tolist() == ["a", "b"]
    same = np.tile([0.1, 0.9], (10, 1, 1))  # Means of 3 and of 7 copies round differently.
    dt = fitted("dt", same, np.repeat(["a", "b"], [3, 7]))
    assert dt.predict([[[0.1, 0.9]], [[0.6, 0.4]]]).tolist() == ["b", "a"]


def test_templates_leave_out_missing_members():
    values, y = pool(400, missing=0.3)
    means = [np.nanmean(values[y == c], axis=0) for c in range(3)]
    assert_allclose(fitted("dt", values, y).templates_, means)
    values[:, 3] = values[y == 0, 2] = np.nan
    assert np.isfinite(fitted("knt", values, y).templates_).all()


def test_a_row_without_members_has_no_nearest_template():
    shown = fitted("knt", options={"k": 2}).nearest_templates([NEW[0], NEW[0] * np.nan])
    assert shown.indices[1].tolist() == [-1, -1]
    assert shown.classes[1].tolist() == [None, None]
    assert np.isnan(shown.distances).tolist() == [[False, False], [True, True]]


@pytest.mark.parametrize("name", ["knt", "soft-knt"])
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k": 61}, "k is 61, but there are only 60 templates"),
        ({"k": 0}, "k must be a whole number"),
        ({"k": 2.5}, "k must be a whole number"),
        ({"templates_per_class": 0}, "templates_per_class must be a whole number"),
    ],
)
def test_bad_options_are_named(name, options, message):
    with pytest.raises(ClassifuseError, match=message):
        fitted(name, options=options)


def test_ic_and_is_follow_their_formulas():
    features = np.random.default_rng(0).normal(size=(400, 3)) * [1, 50, 0.01] + Y[:, None]
    x = 2 * (features - features.min(axis=0)) / np.ptp(features, axis=0) - 1
    means = np.array([x[c == Y].mean(axis=0) for c in range(3)])
    norm = np.linalg.norm
    useless = np.tile([7, np.nan], (400, 1))
    knt = fitted("knt", features=np.hstack([features, useless]))
    assert knt.ic_ == pytest.approx(
        norm(x - x.mean(0), axis=1).sum() / norm(x - means[Y], axis=1).sum()
    )
    assert knt.is_ == pytest.approx(max(norm(a - b) for a, b in combinations(means, 2)))
    assert (fitted("knt").ic_, fitted("knt").is_) == (None, None)


def test_the_rule_on_iris_and_on_degenerate_features():
    features, y = load_iris(return_X_y=True)
    knt = fitted("knt", VALUES[:150], y, features=features)
    assert (knt.ic_, knt.is_, knt.k_) == pytest.approx((2.406, 2.245, 10), abs=0.01)
    assert fitted("knt", VALUES[:150], y, {"k": 3}, features=features).k_ == 3
    features[::7, 1] = features[y == 0, 0] = np.nan
    assert fitted("knt", VALUES[:150], y, features=features).ic_ > 1.5
    assert fitted("knt", features=np.ones((400, 2))).k_ == 1
    assert fitted("knt", features=np.eye(3)[Y]).k_ == 10
    assert fitted("knt", features=Y[:, None]).k_ == 1  # Compact, but IS is not above 2.


def test_the_rule_leaves_a_class_with_one_template_able_to_win():
    values = np.where((Y == 0)[:, None, None], np.eye(3)[0], VALUES)
    knt = fitted("knt", values, features=np.eye(3)[Y])
    assert knt.k_ == 2
    assert (knt.predict(values[Y == 0]) == 0).all()


@pytest.mark.parametrize(
    ("name", "compactness", "separation", "k"),
    [
        ("breast-cancer", 1.700, 2.969, 10),
        ("ionosphere", 1.040, 1.489, 1),
        ("iris", 2.406, 2.245, 10),
        ("satellite", 1.827, 5.216, 10),
        ("segmentation", 1.931, 4.228, 10),
        ("sonar", 1.020, 1.229, 1),
        ("phoneme", 1.052, 0.438, 1),
        ("texture", 2.368, 5.432, 10),
        ("clouds", 1.098, 0.378, 1),
        ("concentric", 1.000, 0.007, 1),
    ],
)
def test_the_rule_gives_the_published_k(shared_data, name, compactness, separation, k):
    table = np.loadtxt(shared_data / "paper" / f"{name}.csv", str, delimiter=",", skiprows=1)
    values = pool(len(table), 2, len(set(table[:, -1])))[0]
    knt = fitted("knt", values, table[:, -1], features=table[:, :-1].astype(float))
    assert (knt.ic_, knt.is_, knt.k_) == pytest.approx((compactness, separation, k), abs=6e-4)


@pytest.mark.parametrize("groups", [None, np.arange(400) // 10])
def test_cross_validation_takes_the_k_with_least_held_out_error(groups, monkeypatch):
    folds, cluster = [], Clustering.templates

    def record(self, per_class, rows=None, spread=False):
        folds.append((rows, cluster(self, per_class, rows)))
        return folds[-1][1]

    monkeypatch.setattr(Clustering, "templates", record)
    knt, errors = fitted("knt", groups=groups), np.zeros(20)
    assert len(folds) == 6
    for train, templates in folds[1:]:
        test = np.setdiff1d(range(400), train)
        assert groups is None or not set(groups[train]) & set(groups[test])
        assert templates.weights.sum() == len(train)
        labels = templates.codes[np.argsort(distances(VALUES[test], templates.values), axis=1)]
        errors += [(Y[test] != [vote(row[:k]) for row in labels]).sum() for k in range(1, 21)]
    assert knt.k_ == errors.argmin() + 1 > 1


@pytest.mark.parametrize("new", [NEW, NEW_GAPPY])
def test_soft_knt_follows_its_formula(new):
    soft = fitted("soft-knt")
    squares = distances(new, soft.templates_) ** 2 / np.isfinite(new).mean(axis=(1, 2))[:, None]
    votes = soft.template_weights_ * np.exp(-squares / soft.width_)
    votes[squares > np.sort(squares, axis=1)[:, [31]]] = 0
    local = votes @ np.eye(3)[soft.template_classes_]
    mean = np.nansum(new * soft.member_weights_[:, None], axis=1)
    local, mean = (each / each.sum(axis=1, keepdims=True) + 1e-4 for each in (local, mean))
    pooled = local**soft.trust_ * mean ** (1 - soft.trust_)
    assert_allclose(soft.predict_proba(new), pooled / pooled.sum(axis=1, keepdims=True))


def test_soft_knt_weighs_members_for_the_least_brier_score():
    def brier(weights):
        return ((np.einsum("rmc,m->rc", VALUES, weights) - np.eye(3)[Y]) ** 2).sum()

    ridge = 10 / 400 * np.mean([brier(single) for single in np.eye(4)])
    best = minimize(
        lambda weights: (brier(weights) + ridge * weights @ weights) / 400,
        np.full(4, 0.25),
        bounds=[(0, 1)] * 4,
        constraints={"type": "eq", "fun": lambda weights: weights.sum() - 1},
        tol=1e-12,
    )
    assert_allclose(fitted("soft-knt").member_weights_, best.x, atol=1e-4)


def test_soft_knt_keeps_priors_and_is_not_fooled_by_a_rows_own_template():
    rng = np.random.default_rng(0)
    noise, y = rng.dirichlet([1, 1], size=(1_200, 3)), rng.random(1_200) < 0.1
    soft = fitted("soft-knt", noise[:200], y[:200])
    assert soft.predict(noise[200:]).mean() < 0.02
    prior_loss = log_loss(y[200:], np.full(1_000, y[:200].mean()))
    assert log_loss(y[200:], soft.predict_proba(noise[200:])) < 1.15 * prior_loss


@pytest.mark.parametrize("name", ["pc1", "titanic"])
def test_soft_knt_is_not_worse_than_the_mean_on_imbalanced_pools(shared_data, name):
    with np.load(shared_data / "pools" / f"{name}.npz") as data:
        values, y, folds = data["profiles"].astype(float), data["y"], data["fold"]
    wrong = 0
    for fold in range(5):
        test = folds == fold
        wrong += (
            fitted("soft-knt", values[~test], y[~test]).predict(values[test]) != y[test]
        ).sum()
    assert wrong <= 1.05 * (values.mean(axis=1).argmax(axis=1) != y).sum()
