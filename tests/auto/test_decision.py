from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.special import softmax
from sklearn import metrics

import classifuse as cf
from classifuse.metrics import METRICS

REFERENCES = {
    "balanced_accuracy": metrics.balanced_accuracy_score,
    "f1": metrics.f1_score,
    "macro_f1": partial(metrics.f1_score, average="macro"),
    "kappa": metrics.cohen_kappa_score,
    "mcc": metrics.matthews_corrcoef,
}


def imbalanced(classes, rows=8000):
    """One member that gives the true posterior, and classes drawn from it."""
    rng = np.random.default_rng(0)
    truth = softmax(rng.normal(size=(rows, classes)) - np.linspace(0, 3, classes), axis=1)
    return truth[:, None], rng.multinomial(1, truth).argmax(axis=1)


@pytest.mark.parametrize("metric", REFERENCES)
def test_two_classes_get_nearly_the_best_threshold(metric):
    values, y = imbalanced(2)
    model = cf.make_fuser("auto", metric=metric).fit(values, y)
    predicted, chances = model.predict(values), values[:, 0]

    def score(choice):
        # Each row counts as both classes, by their true chances, so that luck picks no threshold.
        both = np.tile([0, 1], len(y))
        return REFERENCES[metric](both, choice.repeat(2), sample_weight=chances.ravel())

    best = max(score(chances[:, 1] > cut) for cut in np.linspace(0.04, 0.5, 24))
    assert score(predicted) > best - 0.002 > score(chances[:, 1] > 0.5)
    stated = float(model.decision_rule_.split("above ")[1].split(",")[0])
    assert np.mean(predicted == (model.predict_proba(values)[:, 1] > stated)) > 0.998


@pytest.mark.parametrize("metric", ["balanced_accuracy", "macro_f1", "kappa", "mcc"])
def test_more_classes_do_as_well_as_any_power_of_the_priors(metric):
    values, y = imbalanced(4)
    model = cf.make_fuser("auto", metric=metric).fit(values, y)
    score = partial(REFERENCES[metric], y)
    rivals = [score((values[:, 0] / model.priors_**k).argmax(axis=1)) for k in np.linspace(0, 1, 6)]
    assert score(model.predict(values)) > max(rivals) - 0.008


def test_f1_serves_the_class_named_positive():
    values, y = imbalanced(3)
    names = np.array(["a", "b", "c"])[y]
    predicted = {
        positive: cf.make_fuser("auto", metric="f1", positive=positive)
        .fit(values, names)
        .predict(values)
        for positive in "ac"
    }
    for mine, other in ("ac", "ca"):
        own, rival = (metrics.f1_score(names == mine, predicted[p] == mine) for p in (mine, other))
        assert own > rival


def test_costs_give_the_class_of_least_expected_cost_also_without_members():
    values, y = imbalanced(3, 500)
    costs = np.array([[0, 1, 1], [2, 0, 1], [40, 30, 0]])
    model = cf.make_fuser("auto", costs=costs).fit(values, y)
    values[0] = np.nan
    assert_array_equal(model.predict(values), (model.predict_proba(values) @ costs).argmin(axis=1))
    assert model.predict(values)[0] == 2


@pytest.mark.parametrize("metric", METRICS)
def test_a_metric_changes_no_probability_and_a_batch_no_decision(metric):
    values, y = imbalanced(3, 200)
    costs = [[0, 1, 1], [3, 0, 1], [9, 1, 0]] if metric == "cost" else None
    model = cf.make_fuser("auto", metric=metric, costs=costs).fit(values, y)
    plain = cf.make_fuser("auto").fit(values, y)
    assert_array_equal(model.predict_proba(values), plain.predict_proba(values))
    assert_array_equal(model.predict(values), [model.predict(row[None])[0] for row in values])


@pytest.mark.parametrize("metric", REFERENCES)
def test_rules_survive_perfect_members_and_a_class_with_no_rows(metric):
    y = np.array([0, 0, 0, 0, 1] * 4)
    values = np.eye(3)[y][:, None]
    model = cf.make_fuser("auto", metric=metric).fit(values, y, classes=[0, 1, 2])
    assert_array_equal(model.predict(values), y)


@pytest.mark.parametrize("name", ["auto", "greedy"])
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metric": "luck"}, "no metric 'luck'"),
        ({"metric": "cost"}, "needs costs"),
        ({"metric": "f1", "costs": 1 - np.eye(2)}, "cannot serve"),
        ({"metric": "cost", "costs": np.eye(3)}, "shape"),
        ({"metric": "f1", "positive": "owl"}, "'owl'"),
    ],
)
def test_bad_options_are_named(name, options, message):
    with pytest.raises(cf.ClassifuseError, match=message):
        cf.make_fuser(name, **options).fit(*imbalanced(2, 100))


@pytest.mark.parametrize(
    ("name", "options"), [("mean", {}), ("auto", {}), ("auto", {"metric": "f1"})]
)
def test_a_fuser_says_whether_it_passes_over_the_most_probable_class(name, options):
    values, y = imbalanced(2)
    model = cf.make_fuser(name, **options).fit(values, y)
    passed_over = model.predict(values) != model.predict_proba(values).argmax(axis=1)
    assert model.has_decision_rule() == passed_over.any() == bool(options)
    assert_array_equal(model.decide(values)[0], model.predict(values))
