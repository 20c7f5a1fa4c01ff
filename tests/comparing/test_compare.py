import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.model_selection import PredefinedSplit, cross_val_predict

import classifuse as cf
from benchmarks.harness import make_pool
from benchmarks.verdicts import with_independent_errors, with_true_posterior
from classifuse.fusion import FUSERS
from classifuse.fusion.abstention import confidence_threshold
from classifuse.workflows.apply import decide


def named(values, y, **rows):
    return cf.Profiles(values, "abcdefgh"[: values.shape[1]], np.unique(y), y=y, **rows)


@pytest.fixture
def pool():
    values, y = make_pool(400, 4, 3)
    values = values.astype(float)
    return named(values / values.sum(axis=2, keepdims=True), y, folds=np.arange(400) % 4)


def test_figures_agree_with_scikit_learn_on_the_users_folds(pool):
    result = cf.compare(pool, methods=["mean", "dt"])
    found = json.loads(json.dumps(result.to_dict(), allow_nan=False))
    folds = PredefinedSplit(pool.folds)
    templates = cross_val_predict(cf.make_fuser("dt"), pool.values, pool.y, cv=folds)
    assert found["methods"]["dt"]["error"] == pytest.approx(np.mean(templates != pool.y))
    assert found["methods"]["mean"]["log_loss"] == pytest.approx(
        metrics.log_loss(pool.y, pool.values.mean(axis=1), labels=[0, 1, 2]), abs=1e-6
    )
    wrong = pool.values.argmax(axis=2) != pool.y[:, None]
    assert [found["members"][name]["error"] for name in "abcd"] == pytest.approx(wrong.mean(axis=0))
    assert found["oracle"]["error"] == pytest.approx(wrong.all(axis=1).mean())
    assert found["evaluation"]["error"] == pytest.approx(result.methods[result.selected].error)
    assert result.resampling == "4 given folds"


def test_the_gain_of_the_default_is_the_difference_in_the_table(pool):
    result = cf.compare(pool, methods=["auto", "mean"])
    best = min(it.error for it in result.members.values())
    assert result.selected == "auto"
    assert result.verdict["best_member"].gain == pytest.approx(best - result.methods["auto"].error)


def test_verdicts():
    real = cf.compare(*with_independent_errors(0, 3, 1.0))
    assert real.verdict["best_member"].outcome == "better"
    assert real.warnings == ()
    none = cf.compare(*with_true_posterior(0, 3, 1.0))
    assert none.verdict["best_member"].outcome != "better"


def test_the_default_gives_way_only_to_a_detectably_better_method(pool):
    weak = cf.make_fuser("mean", weights=[1, 0, 0, 0])
    values, y = with_independent_errors(0, 3, 1.0)
    rivals = {"auto": weak, "product": cf.make_fuser("product")}
    assert cf.compare(values[:, :4], y, rivals).selected == "product"
    rivals = {"auto": cf.make_fuser("median"), "mean": cf.make_fuser("mean")}
    assert cf.compare(pool, methods=rivals).selected == "auto"


def test_mean_against_itself_is_a_tie(pool):
    verdict = cf.compare(pool, methods=["mean"]).verdict["mean"]
    assert (verdict.gain, verdict.interval, verdict.outcome) == (0, (0, 0), "inconclusive")


def test_every_method_runs_and_jobs_change_nothing(pool):
    before = pool.values.copy()
    one, two = (cf.compare(pool[:120], methods="all", n_jobs=jobs).to_dict() for jobs in (1, 2))
    assert one == two
    assert set(one["methods"]) == set(FUSERS)
    np.testing.assert_array_equal(pool.values, before)


@pytest.mark.parametrize("metric", list(cf.metrics.METRICS))
def test_each_metric_ranks_and_matches_the_evaluation(metric):
    values, y = make_pool(300, 3, 2)
    costs = [[0, 1], [5, 0]] if metric == "cost" else None
    result = cf.compare(values, y, ["auto", "mean", "min"], metric=metric, costs=costs)
    scores = [it.score for it in result.methods.values()]
    assert scores == sorted(scores, reverse=cf.metrics.get_metric(metric).higher_is_better)
    assert result.methods[result.selected].score == pytest.approx(result.evaluation.metrics[metric])


def test_repeated_rows_are_not_more_evidence(pool):
    def width(profiles, **options):
        low, high = (
            cf.compare(profiles, methods=["mean"], **options).verdict["best_member"].interval
        )
        return high - low

    rows = np.tile(np.arange(400), 9)
    repeated = replace(pool[rows], groups=rows, repeats=np.arange(3600) // 400)
    assert width(repeated) == pytest.approx(width(pool), rel=0.25)
    assert width(pool, cv=cf.Resampling("repeated")) == pytest.approx(width(pool), rel=0.25)


def test_groups_never_leak_into_the_fuser():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(60), 5)
    values, y = rng.dirichlet([1, 1], (60, 6))[groups], rng.integers(2, size=60)[groups]
    memoriser = {"nearest": cf.make_fuser("mudt", templates_per_class=300)}
    assert cf.compare(values, y, memoriser).methods["nearest"].error < 0.05
    assert cf.compare(values, y, memoriser, groups=groups).methods["nearest"].error > 0.3


def test_in_sample_and_duplicate_members_are_named(pool):
    pool.values[:, 1] = 0.1 + 0.7 * np.eye(3)[pool.y]
    pool.values[:, 3] = pool.values[:, 2]
    leak, copies = cf.compare(pool, methods=["mean"]).warnings
    assert "'b' look in-sample" in leak
    assert "'c', 'd' are duplicates" in copies


def test_members_that_differ_only_on_the_last_row_are_not_duplicates():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=400_000)
    values = np.eye(2, dtype=np.float32)[y ^ (rng.random(len(y)) < 0.1)][:, None].repeat(3, axis=1)
    values[-1, 1] = 0.5
    (copies,) = cf.compare(values, y, ["mean"]).warnings
    assert "'member1', 'member3' are duplicates" in copies


def test_a_member_with_gaps_is_scored_on_its_own_rows(pool):
    wrong = pool.values[100:, 0].argmax(axis=1) != pool.y[100:]
    pool.values[:100, 0] = np.nan
    pool.values[0] = np.nan
    result = cf.compare(pool)
    assert result.n == 400
    assert (result.members["a"].n_missing, result.members["a"].error) == (100, wrong.mean())


def test_hard_labels_have_no_log_loss(pool):
    hard = replace(pool, values=np.eye(3)[pool.values.argmax(axis=2)], kinds=("labels",) * 4)
    found = cf.compare(hard, methods=["auto"], metric="log_loss").to_dict()
    assert found["members"]["a"]["log_loss"] is None
    assert found["verdict"]["best_member"]["gain"] is None


def test_max_members_prefers_another_opinion_to_a_copy():
    values, y = with_independent_errors(0, 3, 1.5)
    values[:, 1] = values[:, 0]
    values[:, 3:] = np.random.default_rng(0).dirichlet([1] * 3, (400, 2))
    result = cf.compare(named(values, y), methods=["auto"], max_members=2)
    assert result.kept_members in (("a", "c"), ("b", "c"))
    assert result.model.members_ == list(result.kept_members)
    plain = np.mean(values.mean(axis=1).argmax(axis=1) != y)
    assert result.verdict["mean"].baseline_score == pytest.approx(plain)


def test_drop_losses_equal_the_mean_of_the_others(pool):
    losses = cf.compare(pool, methods=["mean"]).drop_losses

    def error(values):
        return np.mean(values.mean(axis=1).argmax(axis=1) != pool.y)

    assert losses["a"]["score"] == pytest.approx(error(pool.values[:, 1:]) - error(pool.values))


def test_abstaining_keeps_new_rows_under_the_wanted_error():
    values, y = make_pool(24_000, 3, 4)
    model = cf.compare(values[:4000], y[:4000], ["auto"]).model
    new = named(values[4000:], y[4000:])
    assert np.mean(model.predict(new) != new.y) > 0.1
    predicted = decide(model, new, threshold=confidence_threshold(model, 0.05)).predicted
    decided = predicted >= 0
    assert 0.03 < np.mean(predicted[decided] != new.y[decided]) < 0.055
    assert confidence_threshold(model, 0.5) == 0
    assert confidence_threshold(model, 1e-6) == np.inf


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"methods": ["nope"]}, "no method 'nope'"),
        ({"metric": "nope"}, "nope"),
        ({"metric": "cost"}, "cost matrix"),
        ({"max_members": 0}, "at least 1"),
        ({"y": np.zeros(400, int)}, "single class"),
        ({"y": [0, 1]}, "400"),
        ({"confidence": 95}, "confidence"),
    ],
)
def test_bad_input_names_its_cause(pool, options, cause):
    with pytest.raises(cf.ClassifuseError, match=cause):
        cf.compare(pool, **options)


@pytest.mark.parametrize("y", [[0, 0, 1, 1], [0, 0, 0, 1, 1, 1, 2], [0, 0, 1, 1, 2, 2]])
def test_a_handful_of_rows_is_inconclusive(y):
    values = np.random.default_rng(0).dirichlet([1] * len(set(y)), (len(y), 3))
    result = cf.compare(values, y)
    assert result.verdict["best_member"].outcome == "inconclusive"
    assert np.isfinite(result.model.predict_proba(values)).all()


@pytest.mark.parametrize("name", [*FUSERS, "auto for F1"])
def test_one_pass_gives_the_fusers_own_classes(name):
    values, y = make_pool(300, 4, 3)
    profiles = named(values.round(1), y)  # Rounding makes ties.
    profiles.values[:3] = np.nan
    fuser = cf.make_fuser(name) if name in FUSERS else cf.make_fuser("auto", metric="f1")
    fuser.fit(profiles)
    np.testing.assert_array_equal(decide(fuser, profiles).predicted, fuser.predict(profiles))


def test_leave_one_out_gives_no_pooled_auc(pool):
    result = cf.compare(pool[:30], methods=["bks"], cv="leave-one-out")
    assert result.to_dict()["evaluation"]["auc"] is None
    with pytest.raises(cf.ClassifuseError, match="larger folds"):
        cf.compare(pool[:30], cv="leave-one-out", metric="auc")


def test_the_model_matches_features_by_name(pool):
    features = pd.DataFrame(np.random.default_rng(0).normal(size=(400, 3)), columns=list("xyz"))
    model = cf.compare(pool, methods=["ola"], features=features).model
    np.testing.assert_array_equal(
        model.predict(pool, features=features[list("zyx")]), model.predict(pool, features=features)
    )


def test_the_spelling_of_a_method_changes_nothing(pool):
    usual, other = (
        cf.compare(pool, methods=names, metric="macro_f1").to_dict()
        for names in (["auto", "soft-knt"], ["Auto", "soft_knt"])
    )
    assert other == usual
