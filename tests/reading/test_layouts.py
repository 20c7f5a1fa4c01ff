"""Which columns hold what."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import confusion_matrix, log_loss, roc_auc_score

from classifuse.errors import ClassifuseError
from classifuse.io.member import Member, count_or_read, read_member
from classifuse.io.predictions import read_predictions

CONFUSION = [[2, 0, 1], [1, 2, 0], [0, 1, 2]]
SCORED = ["plain", "pandas-index", "r-write-csv", "caret", "mlr3", "tidymodels", "logits"]
PETS = "id,pet / 1,cat / 2,dog / 3,dog"
BINARY = "id,target / 1,0 / 2,1 / 3,1"


@pytest.mark.parametrize("name", [*SCORED, "excel-german", "long", "hard-labels"])
def test_three_class_layouts(layouts, name):
    profiles = read_predictions(layouts / f"{name}.csv", layouts / "labels.csv")
    first = profiles.values[:, 0]
    assert profiles.classes.tolist() == ["cat", "dog", "fox"]
    assert confusion_matrix(profiles.y, profiles.classes[first.argmax(1)]).tolist() == CONFUSION
    if name != "hard-labels":
        assert log_loss(profiles.y, first) == pytest.approx(0.7261, abs=5e-5)


@pytest.mark.parametrize("name", ["caret", "mlr3", "tidymodels"])
def test_files_with_their_own_truth_need_no_labels(layouts, name):
    member = read_member(layouts / f"{name}.csv")
    assert confusion_matrix(member.y, member.predicted.astype(str)).tolist() == CONFUSION
    assert member.ids[:3].tolist() == ["5", "1", "8"]


@pytest.mark.parametrize("name", ["one-column", "h2o", "pycaret", "column-per-model"])
def test_binary_layouts(layouts, name):
    profiles = read_predictions(layouts / f"binary-{name}.csv", layouts / "binary-labels.csv")
    assert roc_auc_score(profiles.y, profiles.values[:, -1, 1]) == pytest.approx(8 / 9)
    assert log_loss(profiles.y, profiles.values[:, -1]) == pytest.approx(0.4176, abs=5e-5)


def test_own_predictions_are_kept_beside_the_scores(layouts):
    member = read_member(layouts / "binary-h2o.csv", layouts / "binary-labels.csv")
    assert member.predicted.tolist() == [1, 1, 0, 1, 1, 0]
    assert_allclose(member.scores[:, 1], [0.6, 0.9, 0.1, 0.45, 0.7, 0.2])


def test_one_member_is_picked_from_several(layouts):
    with pytest.raises(ClassifuseError, match=r"'a', 'b'.*--member"):
        read_member(layouts / "long.csv", layouts / "labels.csv")
    member = read_member(layouts / "long.csv", layouts / "labels.csv", member="b")
    assert_allclose(member.scores[0], [0.6, 0.1, 0.3])


def test_two_bare_columns_need_the_classes(layouts):
    path = layouts / "binary-column-per-model.csv"
    with pytest.raises(ClassifuseError, match=r"--classes.*--member-scores"):
        read_predictions(path)
    assert read_predictions(path, classes="0,1").members == ("boosting", "forest")
    assert read_predictions(path, member_scores="forest,boosting").shape == (6, 2, 2)
    assert read_predictions(path, scores="forest,boosting").shape == (6, 1, 2)


def test_folds_come_from_the_file(layouts):
    folds = read_predictions(layouts / "tidymodels.csv").folds
    assert folds.tolist() == ["Fold1"] * 3 + ["Fold2"] * 3 + ["Fold3"] * 3


@pytest.mark.parametrize(
    "header", ["zz_{}", "{}_zz", "P({})", "Wahrscheinlichkeit {}", "m.{}.mean", "prob{}", " {} "]
)
def test_any_text_around_the_classes_works(write, header):
    names = ",".join(header.format(name) for name in ("Dog", "Cat"))
    path = write("m.csv", f"id,{names} / 1,.2,.8 / 2,.7,.3 / 3,.6,.4")
    assert_allclose(read_predictions(path, write("y.csv", PETS)).values[:, 0, 0], [0.8, 0.3, 0.4])


@pytest.mark.parametrize("header", ["0,1", "p0,p1", "V1,V2", "class_0,class_1"])
def test_numbered_columns_follow_the_sorted_classes(write, header):
    path = write("m.csv", f"id,{header} / 1,.8,.2 / 2,.3,.7 / 3,.4,.6")
    profiles = read_predictions(path, write("y.csv", PETS))
    assert_allclose(profiles.values[:, 0, 0], [0.8, 0.3, 0.4])
    assert "in the order 'cat', 'dog'" in profiles.notes[0]


def test_columns_from_zero_are_not_classes_from_one(write):
    path = write("m.csv", "y,0,1,2 / 1,.8,.1,.1 / 2,.1,.8,.1 / 3,.1,.1,.8")
    profiles = read_predictions(path)
    assert profiles.classes[profiles.values[:, 0].argmax(1)].tolist() == [1, 2, 3]


@pytest.mark.parametrize("header", ["model0,model1", "pred_0,pred_1", "oof_1,oof_2"])
def test_numbered_members_are_not_classes(write, header):
    path = write("m.csv", f"id,{header} / 1,.1,.2 / 2,.9,.7 / 3,.8,.6")
    profiles = read_predictions(path, write("y.csv", BINARY))
    assert_allclose(profiles.values[:, :, 1], [[0.1, 0.2], [0.9, 0.7], [0.8, 0.6]])


@pytest.mark.parametrize(
    ("header", "labels", "options", "owner"),
    [
        ("prob_cat", PETS, {}, 0),
        ("prob_cat", PETS, {"positive": "dog"}, 0),
        ("score", PETS, {"positive": "cat"}, 0),
        ("p0", BINARY, {}, 0),
        ("0", BINARY, {}, 1),
        ("model0", BINARY, {}, 1),
        ("score", BINARY, {"positive": 0}, 0),
        ("score", "id,y / 1,yes / 2,no / 3,no", {}, 1),
    ],
)
def test_the_class_of_a_lone_score(write, header, labels, options, owner):
    path = write("m.csv", f"id,{header} / 1,.1 / 2,.9 / 3,.8")
    profiles = read_predictions(path, write("y.csv", labels), **options)
    assert_allclose(profiles.values[:, 0, owner], [0.1, 0.9, 0.8])


def test_a_lone_score_is_turned_to_the_positive_class(write):
    path = write("m.csv", "id,prob_cat / 1,.1 / 2,.9 / 3,.8")
    member = read_member(path, write("y.csv", PETS), positive="dog")
    assert member.positive == "dog"
    assert_allclose(member.scores, [0.9, 0.1, 0.2])


def test_a_late_fraction_makes_scores_of_zeros_and_ones(write):
    rows = [f"{i},{i % 2},{i % 2}" for i in range(3000)] + ["3000,1,0.7"]
    member = read_member(write("m.csv", " / ".join(["id,truth,pred", *rows])))
    assert (member.kind, member.scores[-1]) == ("probabilities", 0.7)


def test_a_class_without_rows_is_kept(write):
    path = write("m.csv", "id,cat,dog,fox / 1,.5,.2,.3 / 2,.1,.7,.2 / 3,.1,.6,.3")
    assert read_predictions(path, write("y.csv", PETS)).classes.tolist() == ["cat", "dog", "fox"]


def test_a_member_may_know_only_some_classes(write):
    whole = write("a.csv", "y,p_a,p_b,p_c / a,.5,.2,.3 / b,.1,.7,.2 / c,.1,.3,.6")
    partial = write("b.csv", "p_c,p_a / .3,.7 / .5,.5 / .9,.1")
    assert_allclose(read_predictions([whole, partial]).values[0, 1], [0.7, 0, 0.3])


def test_labels_stay_as_typed(write):
    path = write("m.csv", "truth,pred / NA,NA / EU,eu / NA,EU / a,A / A,a / EU,")
    counts = count_or_read(path, classes="NA,EU,a,A")
    assert set(counts.triples) == {
        ("NA", "NA", 1), ("EU", "EU", 1), ("NA", "EU", 1), ("a", "A", 1), ("A", "a", 1),
        ("EU", None, 1),
    }  # fmt: skip
    assert count_or_read(path).classes.tolist() == ["A", "EU", "NA", "a"]


def test_classes_that_differ_only_in_case(write):
    profiles = read_predictions(write("m.csv", "y,prob_a,prob_A / a,.8,.2 / A,.3,.7"))
    assert profiles.classes[profiles.values[:, 0].argmax(1)].tolist() == ["a", "A"]


def test_spellings_of_a_class_are_one_class(write):
    path = write(
        "m.csv", "y,p1,p2,p10 / 1,.5,.2,.3 / 2.0,.1,.7,.2 / 2,.1,.3,.6 / 2,0,0,1 / 10,0,0,1"
    )
    assert read_predictions(path).y.tolist() == [1, 2, 2, 2, 10]
    assert read_predictions(path).classes.tolist() == [1, 2, 10]


def test_counts_are_declined_where_they_would_lose_something(layouts, write):
    assert isinstance(count_or_read(layouts / "plain.csv", layouts / "labels.csv"), Member)
    assert isinstance(count_or_read(write("m.csv", "truth,pred,group / a,a,1 / b,a,2")), Member)


@pytest.mark.parametrize(
    ("rows", "kind", "first"),
    [
        ("0.33,0.66 / 0.5,0.51 / 1,0", "probabilities", [0.33, 0.66]),
        ("30%,70% / 50 %,50 % / 100%,0%", "probabilities", [0.3, 0.7]),
        ("30,70 / 50,50 / 99.5,0.5", "probabilities", [0.3, 0.7]),
        ("3,7 / 5,5 / 10,0", "probabilities", [0.3, 0.7]),
        ("0.9,0.8 / 0.1,0.2 / 0.5,0.1", "supports", [0.9, 0.8]),
        ("0.5,0.5 / -1,2.5 / 3,-inf", "logits", [0.5, 0.5]),
    ],
)
def test_kinds_of_scores(write, rows, kind, first):
    profiles = read_predictions(write("m.csv", f"cat,dog / {rows}"), ["cat", "dog", "dog"])
    assert profiles.kinds == (kind,)
    assert_allclose(profiles.values[0, 0], first)


def test_large_logits_keep_their_order(write):
    member = read_member(write("m.csv", "y,logit_0,logit_1 / 0,0,800 / 1,0,900"))
    assert member.scores.tolist() == [[0, 800], [0, 900]]


@pytest.mark.parametrize(
    ("content", "labels", "message"),
    [
        ("id,cat,dog / 1,.5,.5 / 2,oops,.5 / 3,.5,.5", PETS, r"m\.csv, row 3: 'cat' holds 'oops'"),
        ("id,cat,dog / 1,.5,.5 / 2,inf,.5 / 3,.5,.5", PETS, "row 3.*infinite"),
        ("id,cat,dog / 1,.5,.5 / 2,.4,.6 / 3,7,.3", PETS, "row 4 holds 7.*--kind"),
        ("id,pred / 1,cat / 2,dgo / 3,dog", PETS, "row 3: 'dgo' is not one of.*--classes"),
        ("id,score / 1,.1 / 2,.9 / 3,.8", PETS, "--positive"),
        ("id,score / 1,10 / 2,90.5 / 3,80", BINARY, "--kind percent"),
        ("id,cat,dog,dog / 1,.5,.2,.3 / 2,.5,.2,.3 / 3,.5,.2,.3", PETS, "two columns"),
        ("id,p_a,p_b,p_x / 1,.5,.2,.3", "id,y / 1,a / 2,b / 3,c", "'p_x' scores 'x'"),
        ("id,cat,dog / 1,.5,.5", "id,y / 1,cat / 2,dog / 3,dgo", r"y\.csv, row 4.*'dgo'"),
        ("id,p1 / 1,.5 / 2,.4 / 3,.1", "id,y / 1,0 / 2,1 / 3,NA", "row 4.*true class is missing"),
        ("id,truth,cat,dog / 1,cat,1,0 / 2,cat,0,1", PETS, r"disagree.*row 3 \(id 2\) has 'cat'"),
        ("id,prob_neg,prob_pos / 1,.8,.2 / 2,.1,.9 / 3,.3,.7", BINARY, "--scores"),
        ("id,note / 1,x / 2,y / 3,z", PETS, "no scores.*--scores"),
        ("id,p / 1,.5", "id,target,label / 1,0,1 / 2,1,1", "--target"),
        ("label,score" + " / 0,.9 / 1,.8" * 6, None, "--prediction label"),
    ],
)
def test_refusals_name_the_cause(write, content, labels, message):
    with pytest.raises(ClassifuseError, match=message):
        read_predictions(write("m.csv", content), labels and write("y.csv", labels))


def test_lone_scores_of_different_classes_are_not_averaged_blindly(write):
    paths = [write("a.csv", "id,prob_ill / u,.9"), write("b.csv", "id,prob_well / u,.3")]
    with pytest.raises(ClassifuseError, match="--classes"):
        read_predictions(paths)
    assert_allclose(read_predictions(paths, classes="ill,well").values[0, :, 0], [0.9, 0.7])


def test_options_name_columns(write):
    path = write("m.csv", "k,t,a,b,f,g,w / x,no,.2,.8,1,u,2 / z,yes,.6,.4,2,v,.5")
    options = {"id": "k", "target": "t", "fold": "f", "group": "g", "weight": "w"}
    profiles = read_predictions(path, scores=["b", "a"], **options)
    assert_allclose(profiles.values[:, 0], [[0.8, 0.2], [0.4, 0.6]])
    assert (profiles.folds.tolist(), profiles.groups.tolist()) == ([1, 2], ["u", "v"])
    assert np.array_equal(profiles.sample_weight, [2, 0.5])
    with pytest.raises(ClassifuseError, match="no column 'nope' for --fold"):
        read_predictions(path, fold="nope")
    with pytest.raises(ClassifuseError, match="no option 'colour'"):
        read_predictions(path, colour="red")
