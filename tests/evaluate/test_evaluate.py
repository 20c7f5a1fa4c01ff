import json
import pickle
import subprocess
import sys
from collections import Counter

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.special import expit, softmax
from sklearn import metrics as sk

import classifuse as cf
from classifuse.metrics.scores import to_probabilities
from classifuse.workflows.evaluate import evaluate_counts


def model(rows, size, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.integers(size, size=rows)
    return y, softmax(rng.normal(size=(rows, size)) + 1.5 * np.eye(size)[y], axis=1)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("size", [2, 4])
def test_figures_agree_with_scikit_learn(size, weighted):
    y, table = model(400, size)
    options = {"sample_weight": np.random.default_rng(1).random(400) if weighted else None}
    result = cf.evaluate(y, table, **options)
    predicted, scores = table.argmax(axis=1), table[:, 1] if size == 2 else table
    expected = {
        "accuracy": sk.accuracy_score(y, predicted, **options),
        "mcc": sk.matthews_corrcoef(y, predicted, **options),
        "macro_f1": sk.f1_score(y, predicted, average="macro", **options),
        "auc": sk.roc_auc_score(y, scores, multi_class="ovr", **options),
        "average_precision": sk.average_precision_score(y, scores, **options),
        "log_loss": sk.log_loss(y, table, **options),
        "brier": sk.brier_score_loss(y, scores, **options),
    }
    found = json.loads(json.dumps(result.to_dict(), allow_nan=False))
    assert {name: found[name] for name in expected} == pytest.approx(expected, abs=1e-9)
    np.testing.assert_allclose(found["confusion"], sk.confusion_matrix(y, predicted, **options))
    for name, value in result.metrics.items():
        low, high = found["intervals"][name]
        assert low <= value < high, name
    assert result.to_frame().loc["auc", "value"] == result.auc
    assert pickle.loads(pickle.dumps(result)).to_dict() == result.to_dict()


def test_the_positive_class_is_shown_first():
    result = cf.evaluate(["well", "well", "ill", "ill"], [0.9, 0.4, 0.6, 0.1], positive="well")
    assert (result.positive, result.display_order, result.auc) == ("well", [1, 0], 0.75)
    assert result.curves["well"].operating_point == (0.5, 0.5)


def test_two_columns_need_no_positive_class_for_symmetric_figures():
    y, table = model(50, 2)
    result = cf.evaluate(np.array(["a", "b"])[y], table)
    assert result.positive is None
    assert result.auc == pytest.approx(sk.roc_auc_score(y, table[:, 1]))
    assert {"f1", "average_precision"} == set(result.undefined)


def test_an_absent_class_is_listed_and_not_averaged():
    result = cf.evaluate(["a", "b"], ["a", "b"], classes=["a", "b", "c"])
    assert (result.macro_f1, result.absent) == (1, ("c",))
    assert result.to_dict()["per_class"]["c"]["tpr"] is None
    assert "No row" in result.undefined["per_class.c.tpr"]
    assert "needs scores" in result.undefined["auc"]


def test_rows_of_only_negatives_still_know_the_positive_class():
    for result in (cf.evaluate([0, 0], [0, 0]), cf.evaluate(["0"], ["0"], positive="1")):
        assert (result.positive, result.tnr) == ("1", 1)
        assert {"tpr", "f1"} <= set(result.undefined)


def test_rounded_probabilities_are_probabilities():
    result = cf.evaluate([0, 2], [[0.33, 0.33, 0.33], [0.17, 0.17, 0.67]], classes=[0, 1, 2])
    assert result.kind == "probabilities"
    assert result.log_loss == pytest.approx(-np.log([1 / 3, 2 / 3]).mean(), abs=0.005)


def test_logits_are_read_one_way_throughout():
    y, table = model(3000, 3)
    logits = table.copy()
    logits[-1] = [-2, 5, 1]
    result = cf.evaluate(y, logits)
    assert "logits" in result.notes[0]
    assert result.log_loss == pytest.approx(sk.log_loss(y, softmax(logits, axis=1)))
    single = np.log(table[:, 1]) + 1
    assert cf.evaluate(y == 1, single).log_loss == pytest.approx(sk.log_loss(y == 1, expit(single)))


@pytest.mark.parametrize("columns", [1, 2])
def test_huge_logits_keep_their_order(columns):
    margins = np.array([900.0, 800, 850, 700])
    logits = margins if columns == 1 else np.column_stack([-margins, margins])
    result = cf.evaluate([1, 1, 0, 0], logits, kind="logits")
    assert result.auc == 0.75
    assert result.curves["1"].tpr.tolist() == [0, 0.5, 0.5, 1, 1]


def test_a_score_on_its_own_scale_only_ranks_until_it_has_a_threshold():
    y, ratings = [1, 1, 0, 0], [5, 3, 4, 2]
    result = cf.evaluate(y, ratings, positive=1)
    assert (result.auc, result.n_undecided) == (0.75, 0)
    assert "threshold" in result.undefined["accuracy"]
    assert cf.evaluate(y, ratings, threshold=3).accuracy == 0.75
    with pytest.raises(cf.ClassifuseError, match="If it is a score"):
        cf.evaluate(y, ratings)


def test_own_labels_give_the_counts_and_scores_the_curves():
    result = cf.evaluate([1, 1, 0, 0], [0.9, 0.4, 0.3, 0.1], labels=["1", "1", "0", ""])
    assert (result.accuracy, result.auc, result.n_undecided, result.n_unscored) == (1, 1, 1, 0)


@pytest.mark.parametrize(
    "predicted",
    [
        [0, None, 1, 0],
        ["0", "", "1", "0"],
        np.array([0, np.nan, 1, 0]),
        pd.Series([0, None, 1, 0], dtype="Int64"),
        pl.Series([0, None, 1, 0]),
        [0.2, np.nan, 0.8, 0.3],
        [0.2, None, 0.8, 0.3],
        pd.DataFrame([[0.8, 0.2], [None, None], [0.2, 0.8], [0.7, 0.3]], dtype="Float64"),
        [[0.8, 0.2], [np.nan, np.nan], [0.2, 0.8], [0.7, 0.3]],
    ],
)
def test_rows_without_a_prediction_are_counted(predicted):
    result = cf.evaluate([0, 1, 1, 1], predicted, groups=list("abcd"))
    assert (result.n, result.n_undecided, result.classes) == (4, 1, ("0", "1"))
    assert result.confusion.tolist() == [[1, 0], [1, 1]]
    assert any("1 of 4 rows are undecided" in note for note in result.notes)


def test_ranking_figures_can_be_withheld():
    result = cf.evaluate([1, 1, 0, 0], [1 / 3, 1 / 3, 2 / 3, 2 / 3], no_ranking="Pooled folds.")
    assert result.undefined == dict.fromkeys(["auc", "average_precision"], "Pooled folds.")
    assert not result.curves
    assert result.accuracy == 0


@pytest.mark.parametrize("rows", [40, 20_000])
def test_streamed_counts_give_the_same_result(rows):
    y, table = model(rows, 3)
    pairs = list(zip(y.tolist(), [None, *table.argmax(axis=1).tolist()[1:]], strict=True))
    triples = ((*pair, n) for part in (pairs[9:], pairs[:9]) for pair, n in Counter(part).items())
    costs = {(0, 1): 5}
    expected = cf.evaluate(*zip(*pairs, strict=True), costs=costs)
    assert evaluate_counts(triples, costs=costs).to_dict() == expected.to_dict()


def test_the_most_confident_mistakes():
    result = cf.evaluate([0, 0, 1, 1], [0.7, 0.1, 0.01, 0.9], ids=["w", "x", "y", "z"])
    found = [(m.id, m.truth, m.predicted, m.confidence) for m in result.mistakes]
    assert found == [("y", "1", "0", 0.99), ("w", "0", "1", 0.7)]


def test_the_result_is_small_and_does_not_depend_on_the_jobs():
    y, table = model(40_000, 3)
    result = cf.evaluate(y, table, n_jobs=1)
    assert result.to_dict() == cf.evaluate(y, table, n_jobs=2).to_dict()
    assert len(pickle.dumps(result)) < 100_000
    curves = result.curves["1"]
    assert np.trapezoid(curves.tpr, curves.fpr) == pytest.approx(
        result.per_class["1"]["auc"], abs=1e-3
    )
    assert (curves.tpr_low <= curves.tpr).all()
    assert (curves.tpr <= curves.tpr_high).all()


def test_intervals_ignore_the_scale_of_weights_and_copies_within_groups():
    y, table = model(300, 2)
    plain = cf.evaluate(y, table)
    heavy = cf.evaluate(y, table, sample_weight=np.full(300, 1000))
    copied = cf.evaluate(y.repeat(9), table.repeat(9, axis=0), groups=np.arange(300).repeat(9))
    for name in set(plain.intervals) - {"calibration_error"}:  # That one is a bound under groups.
        interval = plain.intervals[name]
        for other in (heavy, copied):
            np.testing.assert_allclose(
                other.intervals[name], interval, atol=0.15 * np.ptp(interval)
            )


@pytest.mark.parametrize("seed", range(150))
def test_tiny_and_degenerate_input_has_a_value_or_a_reason(seed):
    rng = np.random.default_rng(seed)
    rows, size = rng.integers(1, 7), rng.integers(2, 4)
    y = rng.integers(size, size=rows)
    table = rng.choice(
        [[0.0, 1], [0.5], [-np.inf, -800, 900], [0, 0.2, np.nan]][seed % 4], (rows, size)
    )
    table[0] = np.nan_to_num(table[0], neginf=-np.inf)
    predicted = [table, table, rng.choice([0, 1, None], rows), table[:, 0]][seed % (6 - size) % 4]
    options = {}
    if rng.random() < 0.5:
        options["sample_weight"] = np.append(rng.choice([0, 0.1, 3], rows - 1), 1)
    if rng.random() < 0.5:
        options["groups"] = rng.integers(3, size=rows)
    for array in (y, predicted, *options.values()):
        array.flags.writeable = False
    result = cf.evaluate(y, predicted, range(size), n_resamples=50, **options)
    json.dumps(result.to_dict(), allow_nan=False)
    for name, value in result.metrics.items():
        assert np.isnan(value) == (name in result.undefined), name
    for name, (low, high) in result.intervals.items():
        assert low - 1e-9 <= result.metrics[name] <= high + 1e-9, name


def test_evaluating_loads_no_slow_library():
    script = (
        "import sys, classifuse as cf; cf.evaluate([0, 1, 1], [.2, .6, .4]).to_dict();"
        "print(sorted({'sklearn', 'scipy', 'pandas', 'numba', 'numpy.ma'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"


def test_a_lone_score_that_is_never_positive_only_ranks():
    y, logs = [1, 1, 0, 0], np.log([0.9, 0.4, 0.6, 0.1])
    result = cf.evaluate(y, logs)
    assert result.auc == 0.75
    assert {"accuracy", "log_loss"} <= set(result.undefined)
    assert cf.evaluate(y, logs, threshold=np.log(0.3)).accuracy == 0.75
    assert cf.evaluate(y, logs, kind="logits").log_loss == pytest.approx(
        sk.log_loss(y, expit(logs))
    )
    with pytest.raises(cf.ClassifuseError, match="log probability"):
        cf.metrics.log_loss(y, logs)


def test_logits_against_a_class_at_zero_are_not_votes():
    y, logits = [1, 1, 0, 0], [[0, 900], [0, 400], [0, 600], [100, 0]]
    assert cf.evaluate(y, logits).kind == "logits"
    assert cf.evaluate(y, logits).auc == cf.metrics.roc_auc(y, logits) == 0.75
    votes = [[0, 2, 3], [5, 0, 0], [0, 0, 0], [1, 4, 0]]
    assert cf.evaluate([2, 0, 1, 1], votes).kind == "supports"


@pytest.mark.parametrize("unit", [1e-49, 1e49])
def test_weights_in_any_unit_give_the_same_intervals_or_are_refused(unit):
    y, p, weights = [1, 1, 0, 0] * 5, [0.9, 0.4, 0.6, 0.1] * 5, np.linspace(1, 3, 20)
    plain, scaled = (cf.evaluate(y, p, sample_weight=weights * u).intervals for u in (1, unit))
    for name, interval in plain.items():
        assert tuple(scaled[name]) == pytest.approx(tuple(interval)), name
    with pytest.raises(cf.ClassifuseError, match="too far from 1"):
        cf.evaluate(y, p, sample_weight=weights * unit**4)


@pytest.mark.parametrize(
    "form", ["{}", "prob_{}", ".pred_{}", "P({})", "P(y={})", "{}_prob", "predict_proba_{}"]
)
@pytest.mark.parametrize("names", [["ill", "well", "dead"], [1, -1, 2], [1, 0, 2]])
def test_a_column_belongs_to_the_class_that_its_name_holds(form, names):
    sick, well, absent = names
    y, p_well = [sick, sick, well, well], np.array([0.1, 0.6, 0.4, 0.9])
    lone = pd.Series(p_well, name=form.format(well))
    assert cf.metrics.roc_auc(y, lone, positive=sick) == 0.75
    columns = {well: p_well, absent: 0 * p_well, sick: 1 - p_well}
    frame = pd.DataFrame({form.format(name): column for name, column in columns.items()})
    for classes in (None, names):
        result = cf.evaluate(y, frame, classes, positive=sick)
        assert (result.auc, result.absent) == (0.75, (str(absent),))


def test_a_row_of_missing_logits_stays_missing():
    probabilities = to_probabilities(np.array([[np.nan, np.nan], [-np.inf, -np.inf]]), "logits")
    assert np.isnan(probabilities[0]).all()
    assert probabilities[1].tolist() == [0.5, 0.5]
