"""Tables of features."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from classifuse.dataset import Feature
from classifuse.errors import ClassifuseError
from classifuse.io.features import read_dataset

TABLE = (
    "id,size,city,kind / 7,1.5,Oslo,a1 / 8,?,Rome,b1 / 9,2000,,a1 / 10,4, oslo,A1 / 11,5,Oslo,b1"
)
X = [[1.5, 0], [np.nan, 1], [2000, np.nan], [4, 0], [5, 0]]
FEATURES = (Feature("size"), Feature("city", ("Oslo", "Rome")))
FRAME = {
    "id": [7, 8, 9, 10, 11],
    "size": [1.5, None, 2000.0, 4.0, 5.0],
    "city": ["Oslo", "Rome", None, "Oslo", "Oslo"],
    "kind": ["a1", "b1", "a1", "a1", "b1"],
}


def check(dataset):
    assert dataset.features == FEATURES
    assert_array_equal(dataset.X, X)
    assert dataset.y.tolist() == FRAME["kind"]
    assert list(map(int, dataset.ids)) == FRAME["id"]


def test_text_missing_cells_and_ids(write):
    check(read_dataset(write("t.csv", TABLE), "kind"))
    german = TABLE.replace(",", ";").replace("1.5", "1,5").replace("2000", "2.000")
    check(read_dataset(write("t.csv", f"Titel;;; / {german}"), "KIND"))
    check(read_dataset(write("t.csv", TABLE.replace("2000", '"$2,000"')), "last"))


def test_frames_and_other_formats(tmp_path, write):
    frame = pd.DataFrame(FRAME)
    frame.to_parquet(tmp_path / "t.parquet")
    frame.to_excel(tmp_path / "t.xlsx")
    for source in (frame, pl.DataFrame(FRAME), tmp_path / "t.parquet", tmp_path / "t.xlsx"):
        check(read_dataset(source, "kind"))
    header = "@relation r / @attribute id integer / @attribute size real / "
    header += "@attribute city {Rome,Oslo} / @attribute kind {a1,b1} / @data / "
    rows = frame.to_csv(index=False, header=False, na_rep="?")
    check(read_dataset(write("t.arff", header + rows)))


def test_a_file_without_a_header_loses_no_row(write):
    dataset = read_dataset(write("iris.data", "5,3,setosa / 4.9,3.5,setosa / 6.1,2.8,other"))
    assert_array_equal(dataset.X[:, 0], [5, 4.9, 6.1])
    words = write("cars.data", "low,big,good / low,small,bad / high,big,good")
    assert read_dataset(words, 3).y.tolist() == ["good", "bad", "good"]
    with pytest.raises(ClassifuseError, match="--target"):
        read_dataset(words)


def test_a_table_to_predict_is_coded_as_in_training(write):
    dataset = read_dataset(
        write("t.csv", "City,id,x,size / Rome,a,0,1 / Bern,b,0,"), features=FEATURES
    )
    assert_array_equal(dataset.X, [[1, 1], [np.nan, np.nan]])
    assert (dataset.y, dataset.ids.tolist()) == (None, ["a", "b"])
    assert "'Bern'" in dataset.notes[1]
    with pytest.raises(ClassifuseError, match="lacks 'city'"):
        read_dataset(write("t.csv", "size / 1"), features=FEATURES)
    with pytest.raises(ClassifuseError, match="row 2: 'size' holds 'big'"):
        read_dataset(write("t.csv", "size,city / big,Rome"), features=FEATURES)


@pytest.fixture
def large():
    rng = np.random.default_rng(0)
    columns = {"no": range(500), "name": [f"n{i}" for i in range(500)], "x": rng.normal(size=500)}
    return pd.DataFrame(columns).assign(price=rng.integers(900, size=500), y=np.arange(500) % 2)


def test_ids_are_no_features(large):
    dataset = read_dataset(
        large.assign(patient_id=np.arange(500) // 5, kfold=np.arange(500) // 250)
    )
    assert [feature.name for feature in dataset.features] == ["x", "price"]
    assert (len(set(dataset.groups)), len(set(dataset.folds))) == (100, 2)
    assert "left out as ids: 'name'" in dataset.notes[0]


@pytest.mark.parametrize(
    ("target", "what"), [("no", "an id"), ("name", "an id"), ("x", "a cont"), ("price", "a cont")]
)
def test_a_target_that_is_no_class_is_named(large, target, what):
    with pytest.raises(ClassifuseError, match=f"'{target}' in the table looks like {what}"):
        read_dataset(large, target)


@pytest.mark.parametrize("cell", ["12 kg", "(1.5)", "#DIV/0!"])
def test_a_slip_does_not_turn_numbers_into_categories(large, tmp_path, cell):
    large.astype(str).replace({"x": {str(large.x[400]): cell}}).to_csv(tmp_path / "t.csv")
    with pytest.raises(ClassifuseError, match=r"row 402: 'x' holds.*--categorical"):
        read_dataset(tmp_path / "t.csv")
    assert read_dataset(tmp_path / "t.csv", ignore="x").X.shape == (500, 1)


def test_a_comma_that_could_be_either_mark_needs_the_option(write):
    path = write("t.csv", "x;y / 1,234;a / 5,678;b")
    with pytest.raises(ClassifuseError, match=r"'1,234'.*--decimal"):
        read_dataset(path)
    assert [read_dataset(path, decimal=mark).X[0, 0] for mark in ",."] == [1.234, 1234]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("x,y / 1,a / 2,", "row 3: the class is missing"),
        ("x,y / 1,? / 2,?", "no true classes: every cell of 'y' is missing"),
        ("x,y / 1,a / inf,b", "row 3: 'x' is infinite"),
        ("x,x,y / 1,1,a / 2,2,b", "two columns named 'x'"),
        ("id,y / 1,a / 2,b", "no features"),
    ],
)
def test_refusals(write, content, message):
    with pytest.raises(ClassifuseError, match=message):
        read_dataset(write("t.csv", content))


@pytest.mark.parametrize(
    "form", ["%Y-%m-%d %H:%M:%S", "%d.%m.%Y %H:%M", "%m/%d/%Y %I:%M %p", "%d %b %Y %H:%M", None]
)
def test_dates_are_numbers_however_they_are_saved(large, form):
    minutes = np.random.default_rng(0).integers(10**6, size=500)
    moments = pd.Series(pd.Timestamp("2020-01-01") + pd.to_timedelta(minutes, "min"))
    moments[7] = pd.NaT
    days = (moments - pd.Timestamp("1899-12-30")) / pd.Timedelta(days=1)
    table = large.assign(when=moments.dt.strftime(form) if form else moments)
    dataset = read_dataset(table)
    assert_allclose(dataset.X[:, -1], days, rtol=1e-12)
    assert_array_equal(read_dataset(table, features=dataset.features).X, dataset.X)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1/2/2024", "3/4/2024", "5/6/2024"], "row 1.*the day or the month"),
        (["2024-01-01", "2024-02-30", "2024-03-01"], "row 2.*not a date"),
        (["2024-01-01", "2024-02-03", "soon"], "row 3.*not a date"),
    ],
)
def test_doubtful_dates_are_refused(cells, message):
    table = pd.DataFrame({"when": cells, "y": [0, 1, 0]})
    with pytest.raises(ClassifuseError, match=message):
        read_dataset(table)
    assert len(read_dataset(table, categorical="when").features[0].categories) == 3


def test_free_text_and_dates_in_row_order_are_left_out(large):
    table = large.assign(
        person=[f"p{i % 490}" for i in range(500)], day=pd.date_range("2020-01-01", periods=500)
    )
    dataset = read_dataset(table)
    assert [feature.name for feature in dataset.features] == ["x", "price"]
    assert "'person'" in dataset.notes[1]
    assert "'day'" in dataset.notes[2]
    assert len(read_dataset(table, categorical="person").features) == 3


def test_a_flag_may_be_saved_as_a_number_later(write):
    features = [Feature("wet", ("False", "True"))]
    assert read_dataset(write("t.csv", "wet / 1 / 0"), features=features).X.tolist() == [[1], [0]]


def test_a_full_stop_does_not_make_a_class(write):
    path = write("t.csv", "x,y / 1,setosa / 2,setosa. / 3,etc.")
    with pytest.raises(ClassifuseError, match=r"row 3: the class 'setosa\.' looks like a slip"):
        read_dataset(path)
    assert read_dataset(path, classes="setosa,setosa.,etc.").y[1] == "setosa."


def test_arff_dates_and_ranges(write):
    header = "@relation r / @attribute 'a date' date 'yyyy-MM-dd' / @attribute n integer [0,5] / "
    path = write("t.arff", header + "@attribute c {a,b} / @data / 1900-01-01,2,a / ?,3,b")
    assert_array_equal(read_dataset(path).X, [[2, 2], [np.nan, 3]])


def test_one_odd_cell_does_not_make_a_header(write):
    rows = "PC 1,male,yes / 12,male,no / 13,female,yes / 14,male,no"
    assert len(read_dataset(write("t.data", rows), 3).y) == 4
