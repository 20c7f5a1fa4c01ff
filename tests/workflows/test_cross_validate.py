import json

import numpy as np
import pytest
from sklearn import metrics
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.datasets import make_classification
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression, Perceptron
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV, cross_val_predict
from sklearn.multiclass import OutputCodeClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

from classifuse import ClassifuseError, FusionClassifier, Resampling, cross_validate

X, y = make_classification(90, 5, flip_y=0.15, random_state=0)
FOLDS = np.arange(90) % 4
PAIRS = [(np.flatnonzero(fold != FOLDS), np.flatnonzero(fold == FOLDS)) for fold in range(4)]
NEAREST = KNeighborsClassifier(1)


class Inspector(ClassifierMixin, BaseEstimator):
    """Fails if it is asked about a row that `allowed(training X, test X)` rules out."""

    def __init__(self, allowed):
        self.allowed = allowed

    def fit(self, X, y):
        self.X_, self.classes_ = X, np.unique(y)
        return self

    def predict(self, X):
        assert self.allowed(self.X_, X)
        return self.classes_[X[:, 0].astype(int) % 2]


def test_predictions_and_pooled_figures_match_scikit_learn():
    result = cross_validate(GaussianNB(), X, y, FOLDS)
    expected = cross_val_predict(GaussianNB(), X, y, cv=PAIRS, method="predict_proba")
    np.testing.assert_allclose(result.probabilities, expected)
    assert np.array_equal(result.folds, FOLDS)
    assert result.accuracy == pytest.approx(np.mean(expected.argmax(axis=1) == y))
    assert result.auc == pytest.approx(metrics.roc_auc_score(y, expected[:, 1]))
    by_fold = [metrics.log_loss(y[test], expected[test]) for _, test in PAIRS]
    assert result.per_fold["log_loss"] == pytest.approx(by_fold)
    assert json.loads(json.dumps(result.to_dict()))["n"] == 90


def test_weights_reach_training_and_the_figures():
    weights = np.random.default_rng(0).uniform(0.1, 3, 90)
    result = cross_validate(GaussianNB(), X, y, FOLDS, sample_weight=weights)
    expected = cross_val_predict(GaussianNB(), X, y, cv=PAIRS, params={"sample_weight": weights})
    assert result.accuracy == pytest.approx(np.average(expected == y, weights=weights))


def test_huge_margins_keep_their_order():
    model = Perceptron(random_state=0)
    margins = cross_val_predict(model, X * 100, y, cv=PAIRS, method="decision_function")
    result = cross_validate(model, X * 100, y, FOLDS)
    assert result.auc == pytest.approx(metrics.roc_auc_score(y, margins))
    by_fold = [metrics.roc_auc_score(y[test], margins[test]) for _, test in PAIRS]
    assert result.per_fold["auc"] == pytest.approx(by_fold)


@pytest.mark.parametrize(
    "model",
    [
        FixedThresholdClassifier(LogisticRegression(), threshold=0.9),
        OutputCodeClassifier(GaussianNB(), code_size=4, random_state=0),
    ],
)
def test_counts_come_from_the_estimators_own_predictions(model):
    expected = cross_val_predict(model, X, y, cv=PAIRS)
    result = cross_validate(model, X, y, FOLDS)
    assert np.array_equal(result.predicted, expected)
    assert np.array_equal(result.confusion, metrics.confusion_matrix(y, expected))


def test_a_class_missing_from_a_fold_keeps_its_column():
    result = cross_validate(DummyClassifier(), np.zeros((4, 1)), list("abbc"), "leave-one-out")
    assert result.probabilities[0] == pytest.approx([0, 2 / 3, 1 / 3])


def test_shuffled_folds_return_each_prediction_to_its_row():
    truth = np.random.default_rng(0).integers(3, size=40)
    assert np.array_equal(cross_validate(NEAREST, truth[:, None], truth).predicted, truth)


def test_leaving_a_group_out_leaves_out_its_twin_rows():
    groups = np.repeat([1, 2, 3, 4], 2)
    table = (groups[:, None], list("aabbaabb"))
    assert cross_validate(NEAREST, *table, "leave-one-out", groups=groups).accuracy == 0


@pytest.mark.parametrize(
    "wrap",
    [
        lambda model: FusionClassifier([model], "bks"),
        lambda model: make_pipeline("passthrough", FusionClassifier([model], "bks")),
        lambda model: GridSearchCV(model, {}, cv=3, error_score="raise"),
    ],
)
def test_inner_folds_keep_groups_and_time_order(wrap):
    time = np.arange(120)
    table = (np.column_stack([time, time // 7]), time % 2)
    apart = Inspector(lambda seen, new: not set(seen[:, 1]) & set(new[:, 1]))
    assert cross_validate(wrap(apart), *table, 3, groups=time // 7, n_jobs=1).accuracy == 1
    earlier = Inspector(lambda seen, new: seen[:, 0].max() < new[:, 0].min())
    result = cross_validate(wrap(earlier), *table, "time-ordered", n_jobs=1)
    assert result.rows.tolist() == list(range(20, 120))
    with pytest.raises(ClassifuseError, match="AssertionError"):
        cross_validate(wrap(earlier), *table)


@pytest.mark.parametrize("truth", [[1, 1, 0, 0], [0, 1, 1] * 20])
def test_a_model_with_no_skill_never_gets_a_pooled_auc_of_zero(truth):
    result = cross_validate(DummyClassifier(), np.zeros((len(truth), 1)), truth, "leave-one-out")
    assert result.to_dict()["auc"] is None
    assert "cannot be ranked together" in result.undefined["auc"]


def test_leave_one_out_keeps_an_auc_that_pooling_hardly_moves():
    assert cross_validate(GaussianNB(), X, y, "leave-one-out").auc > 0.8


def test_a_fold_with_one_class_has_no_auc():
    truth = np.array([0, 1, 0, 1, 1, 1])
    result = cross_validate(NEAREST, truth[:, None], truth, [0, 0, 1, 1, 2, 2])
    assert result.to_dict()["per_fold"]["auc"] == [1, 1, None]
    assert result.auc == 1


def test_repeats_do_not_narrow_the_interval():
    once, often = (cross_validate(GaussianNB(), X, y, Resampling(repeats=n)) for n in (1, 10))
    assert len(often.predicted) == 900
    widths = [np.ptp(tuple(result.intervals["accuracy"])) for result in (once, often)]
    assert widths[1] > 0.75 * widths[0]
