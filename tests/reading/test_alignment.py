"""Rows by id, classes by name, members by name."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from benchmarks.harness import make_pool
from classifuse.errors import ClassifuseError
from classifuse.io.pool.sources import name_sources
from classifuse.io.predictions import read_predictions

SCORES = "id,p / u,.9 / v,.1"


def test_rows_pair_by_id(write):
    paths = [write("b.csv", "id,p / v,.3 / u,.7"), write("a.csv", SCORES)]
    profiles = read_predictions(paths)
    assert (profiles.members, profiles.ids.tolist()) == (("a", "b"), ["u", "v"])
    assert_allclose(profiles.values[:, :, 1].mean(axis=1), [0.8, 0.2])


@pytest.mark.parametrize("seed", range(5))
def test_order_of_rows_columns_and_files_changes_nothing(tmp_path, seed):
    rng = np.random.default_rng(seed)
    values, y = make_pool(60, 3, 4, seed)
    ids, classes = np.array([f"{i:03}" for i in range(60)]), np.array(["a", "b b", "é", "한"])
    paths = []
    for member, ending in enumerate(["csv", "parquet", "xlsx"]):
        frame = pd.DataFrame(values[:, member].astype(float), columns=classes).assign(key=ids)
        frame = frame.iloc[rng.permutation(60), rng.permutation(5)]
        paths.append(tmp_path / f"m{member}.{ending}")
        getattr(frame, f"to_{ending}".replace("xlsx", "excel"))(paths[-1], index=False)
    labels = pd.DataFrame({"key": ids, "animal": classes[y]}).iloc[rng.permutation(60)]
    profiles = read_predictions([paths[i] for i in rng.permutation(3)], labels)
    order = np.argsort(profiles.ids)
    assert_allclose(profiles.values[order], values, rtol=1e-13)
    assert_array_equal(profiles.y[order], classes[y])


def test_no_row_is_dropped(write):
    paths = [write("a.csv", "id,p / 7,.9 / 007,.1"), write("b.csv", "id,p / 8,.3 / 007,?  / 7,.5")]
    profiles = read_predictions(paths)
    assert profiles.ids.tolist() == ["7", "007", "8"]
    assert_allclose(profiles.values[:, :, 1], [[0.9, 0.5], [0.1, np.nan], [np.nan, 0.3]])
    assert "a is missing on 1 of 3 rows." in profiles.notes


def test_labels_without_predictions_are_reported(write):
    profiles = read_predictions(write("a.csv", SCORES), write("y.csv", "id,y / w,0 / v,0 / u,1"))
    assert profiles.y.tolist() == [1, 0]
    assert "1 rows of" in profiles.notes[-1]


def test_the_labels_file_is_never_a_member(write):
    labels = write("labels.csv", "id,y / v,0 / u,1")
    paths = [write("a_oof.csv", SCORES), write("b_oof.csv", SCORES), labels]
    assert read_predictions(paths, labels).members == ("a", "b")


def test_ids_saved_as_floats(write):
    path = write("a.csv", "id,p / 2.0,.9 / 1.0,.1")
    assert read_predictions(path, write("y.csv", "id,y / 1,0 / 2,1")).y.tolist() == [1, 0]


def test_a_single_fold_is_no_split(write):
    assert read_predictions(write("a.csv", "y,fold,p / 0,1,.2 / 1,1,.7")).folds is None


def test_an_id_under_any_name_is_found(write):
    path = write("a.csv", "Probe,p / 12,.9 / 11,.1 / 10,.2")
    labels = write("y.csv", "Nummer,Art / 10,0 / 11,0 / 12,1")
    assert read_predictions(path, labels).y.tolist() == [1, 0, 0]


def test_position_is_stated(write):
    profiles = read_predictions([write("a.csv", SCORES), write("b.csv", ",p / 0,.3 / 1,.4")])
    assert_allclose(profiles.values[:, 1, 1], [0.3, 0.4])
    assert "Rows were paired by position, not by id." in profiles.notes


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (
            [SCORES, "id,p / u,.1 / v,.2 / u,.3"],
            r"1\.csv, row 4: the id 'u' is repeated from row 2",
        ),
        (["id,p / 0,.1 / 1,.2 / 2,.3", "id,p / 1,.1 / 2,.2 / 3,.3"], "from 0.*from 1.*--by-pos"),
        ([",p / 0,.1 / 1,.2 / 2,.3", "id,p / 3,.1 / 1,.2 / 2,.3"], "counts its rows"),
        (["id,p / 007,.1 / 008,.2", "id,p / 7,.1 / 8,.2"], "shares no id"),
        ([SCORES, "p / .1 / .2 / .3"], "by position.*has 2 rows.*has 3"),
        ([SCORES, "id,p / v,.1 / u,.2", "p / .1 / .2"], "different ids or orders"),
        (["p / .1 /  / .2 / .3", "p / .1 / .2 /  / .3"], "empty rows in different places"),
        ([SCORES, "id,p / u,.1 / ,.2"], "row 3: 'id' is empty"),
        ([SCORES, "id,repeat,p / u,1,.1 / u,2,.2"], "no repeat column"),
    ],
)
def test_doubtful_pairings_are_refused(write, files, message):
    with pytest.raises(ClassifuseError, match=message):
        read_predictions([write(f"{i}.csv", content) for i, content in enumerate(files)])


def test_position_can_be_asked_for(write):
    paths = [write("a.csv", "id,p / 0,.1 / 1,.2"), write("b.csv", "id,p / 1,.3 / 2,.4")]
    values = read_predictions(paths, by_position=True).values
    assert_allclose(values[:, :, 1], [[0.1, 0.3], [0.2, 0.4]])


def test_a_row_without_a_label_is_refused(write):
    with pytest.raises(ClassifuseError, match=r"a\.csv, row 3: the id 'v' is not in"):
        read_predictions(write("a.csv", SCORES), write("y.csv", "id,y / u,1 / w,0"))


def test_a_shuffled_index_is_an_id():
    frame = pd.DataFrame({"p": [0.1, 0.2, 0.3]})
    values = read_predictions([frame, frame.iloc[[2, 0, 1]]], pd.Series([0, 1, 1])).values
    assert_array_equal(values[:, 0], values[:, 1])


@pytest.mark.parametrize("name", [None, "class_id", "group"])
def test_a_series_of_labels_pairs_by_position(write, name):
    labels = pd.Series([1, 0], name=name)
    assert read_predictions(write("a.csv", SCORES), labels).y.tolist() == [1, 0]


def test_test_labels_keep_their_place_beside_a_fresh_frame():
    y = pd.Series([1, 0, 0], index=[40, 7, 12])
    assert read_predictions(pd.DataFrame({"p": [0.9, 0.2, 0.3]}), y).y.tolist() == [1, 0, 0]


@pytest.mark.parametrize(
    "content",
    [
        "id,repeat,p / u,1,.9 / v,1,.1 / v,2,.2 / u,2,.8",
        "rowIndex,Resample,p / u,Fold1.Rep1,.9 / v,Fold2.Rep1,.1 / v,Fold1.Rep2,.2 / "
        "u,Fold2.Rep2,.8",
        "id,id2,.row,p / Repeat1,Fold1,u,.9 / Repeat1,Fold2,v,.1 / Repeat2,Fold1,v,.2 / "
        "Repeat2,Fold2,u,.8",
    ],
)
def test_repeated_cross_validation(write, content):
    header, *rows = content.split(" / ")
    paths = [write("a.csv", content), write("b.csv", " / ".join([header, *rows[::-1]]))]
    profiles = read_predictions(paths, write("y.csv", "id,y / v,0 / u,1"))
    assert_allclose(profiles.values[:, :, 1].T, [[0.9, 0.1, 0.2, 0.8]] * 2)
    assert profiles.y.tolist() == [1, 0, 0, 1]
    assert profiles.groups.tolist() == ["u", "v", "v", "u"]
    assert np.unique(profiles.repeats, return_inverse=True)[1].tolist() == [0, 0, 1, 1]


def test_shuffled_rows_are_refused_but_weak_members_are_not():
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=500)
    good = 4 * np.eye(3)[y] + rng.normal(size=(500, 3))
    weak = {
        "noise": rng.dirichlet([1, 1, 1], 500),
        "constant": np.tile([0.9, 0.05, 0.05], (500, 1)),
    }
    assert read_predictions({"good": good, **weak}, y).shape == (500, 3, 3)
    shuffled = {"good": good, "moved": rng.permutation(good)}
    with pytest.raises(ClassifuseError, match="rows of moved are not aligned"):
        read_predictions(shuffled, y)
    assert read_predictions(shuffled, y, trust_rows=True).shape == (500, 2, 3)


@pytest.mark.parametrize(
    ("paths", "names"),
    [
        (["lgbm_oof.csv", "xgb_oof.csv.gz"], ["lgbm", "xgb"]),
        (["oof-net-1.csv", "oof-net-12.csv"], ["1", "12"]),
        (["oof_lr0.1.csv", "oof_lr0.01.csv"], ["lr0.01", "lr0.1"]),
        (["net.csv", "net_v2.csv"], ["net", "net_v2"]),
        (["runs/svm/oof.csv", "runs/knn/oof.csv"], ["knn", "svm"]),
        (["only_oof.csv"], ["only_oof"]),
    ],
)
def test_members_are_named_by_what_differs(paths, names):
    assert [source.name for source in name_sources(paths)] == names


def test_names_can_be_given(write):
    paths = [f"best={write('x_oof.csv', SCORES)}", str(write("lr=1_oof.csv", SCORES))]
    assert read_predictions(paths).members == ("best", "lr=1")
    with pytest.raises(ClassifuseError, match="Two members"):
        read_predictions([paths[1], paths[1]])


@pytest.mark.parametrize(
    ("given", "found"),
    [
        (["xgb_test", "lgbm_test", "lgbm_v2_test"], {"xgb": 0, "lgbm": 1, "lgbm_v2": 2}),
        (["lgbm_v2_test"], {"lgbm_v2": 0}),
        (["lgbm_v2_test", "lgbm_test"], {"lgbm": 1, "lgbm_v2": 0}),
        (["t_xgb", "t_lgbm", "t_lgbm_v2", "t_lgbm_v3"], {"xgb": 0, "lgbm": 1, "lgbm_v2": 2}),
        (["xgb/test"], {"xgb": 0}),
    ],
)
def test_files_pair_with_a_models_members(write, given, found):
    paths = [write(f"{name}.csv", f"id,p / u,0.{i}5") for i, name in enumerate(given)]
    profiles = read_predictions(paths, members=["xgb", "lgbm", "lgbm_v2"], classes=[0, 1])
    assert profiles.members == tuple(found)
    assert_allclose(profiles.values[0, :, 1], [i / 10 + 0.05 for i in found.values()])


def test_another_version_is_not_taken_for_a_member(write):
    paths = [write("xgb_test.csv", SCORES), write("lgbm_v3_test.csv", SCORES)]
    with pytest.raises(ClassifuseError, match=r"needs 'lgbm'.*NAME=FILE"):
        read_predictions(paths, members=["xgb", "lgbm"], classes=[0, 1])


def test_columns_pair_with_a_models_members(write):
    path = write("test.csv", "id,target,fold,xgb_test,svm_test / u,?,?,.2,.3")
    profiles = read_predictions(path, members=["xgb"], classes=[False, True])
    assert (profiles.y, profiles.classes.dtype) == (None, bool)
    assert_allclose(profiles.values, [[[0.8, 0.2]]])


def test_test_files_are_read_as_the_training_files_were(write):
    labels = write("y.csv", "id,y / u,ill / v,well")
    trained = read_predictions(write("a.csv", "id,s / u,2.5 / v,-1"), labels, positive="ill")
    model = {name: getattr(trained, name) for name in ("members", "kinds", "classes", "positive")}
    profiles = read_predictions(write("test/a.csv", "id,s / w,0 / x,1"), **model)
    assert_allclose(profiles.values[:, 0, 0], [0.5, 1 / (1 + np.exp(-1))])
    with pytest.raises(ClassifuseError, match="fitted on its probabilities"):
        read_predictions(write("a.csv", "id,s / w,-3"), **model | {"kinds": ["probabilities"]})
