import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from classifuse.distinct import Slots
from classifuse.errors import ClassifuseError
from classifuse.labels import (
    conventional_positive,
    encode_groups,
    encode_labels,
    loose_spelling,
    match_labels,
)

ALPHABETS = {
    "small": np.array([5, 0, 2]),
    "negative": np.array([70, -3, 0]),
    "int8": np.array([-128, 127, -1], dtype=np.int8),
    "uint8": np.array([255, 3, 0], dtype=np.uint8),
    "uint64": np.array([3, 1, 2], dtype=np.uint64),
    "big-endian": np.array([3, 1, 2], dtype=">i4"),
    "long": np.array([2**62, 2**62 + 1, -(2**62)]),
    "floats": np.array([1.0, -0.0, 0.0, 7.0]),
    "whole floats": np.array([-2, 2050, 2048], dtype=np.float16),
    "halves": np.array([1.0, 1.5, 2.0]),
    "bools": np.array([True, False]),
    "text": np.array(["żółw", "NA", "고양이", "a", "a ", ""]),
    "bytes": np.array([b"abc", b"b"]),
    "objects": np.array(["x", "y"], dtype=object),
    "dates": np.array(["2020-01-02", "2019-05-06"], dtype="datetime64[D]"),
    "many": np.array([f"class {i}" for i in range(3000)]),
}


@pytest.mark.parametrize("rows", [50, 70_000])
@pytest.mark.parametrize("name", ALPHABETS)
def test_codes_are_those_of_a_sort(name, rows):
    labels = np.random.default_rng(rows).choice(ALPHABETS[name], 2 * rows)[::2]
    classes, codes = encode_labels(labels)
    expected = np.unique(labels, return_inverse=True)
    np.testing.assert_array_equal(classes, expected[0])
    np.testing.assert_array_equal(codes, expected[1])
    assert not np.shares_memory(codes, labels)


@pytest.mark.parametrize(("common", "rare"), [("usual", "rare"), (0, 3), (-1, 10**9)])
def test_a_label_on_one_late_row_is_found(common, rare):
    labels = np.array([common] * 100_000 + [rare, common])
    classes, codes = encode_labels(labels)
    np.testing.assert_array_equal(classes[codes], labels)


@pytest.mark.parametrize("distinct", [40_000, 10**7])
@pytest.mark.parametrize("spell", [np.int32, np.float64, lambda ids: ids * 10**9, "U9"])
def test_many_groups_are_coded_as_by_a_sort(spell, distinct):
    ids = np.random.default_rng(0).integers(-5, distinct, size=200_000)
    groups = spell(ids) if callable(spell) else ids.astype(spell)
    count, codes = encode_groups(groups)
    values, expected = np.unique(groups, return_inverse=True)
    assert count == len(values)
    np.testing.assert_array_equal(codes, expected)


def test_slots_stand_for_their_column():
    slots = Slots(np.array(["dog", "unused", "cat"]), np.array([0, 2, 0]))
    classes, codes = encode_labels(slots)
    assert (classes.tolist(), codes.tolist()) == (["cat", "dog"], [1, 0, 1])
    assert np.asarray(slots).tolist() == ["dog", "cat", "dog"]


CONTAINERS = [
    list,
    tuple,
    pd.Series,
    lambda values: pd.Series(values, dtype=object),
    lambda values: pd.Categorical(values, categories=["unused", "dog", "cat"]),
    lambda values: pd.DataFrame({"y": values}),
    lambda values: pl.DataFrame({"y": values}),
    pl.Series,
    lambda values: pl.Series(values, dtype=pl.Categorical),
    lambda values: pl.Series(values, dtype=pl.Enum(["unused", "dog", "cat"])),
    lambda values: pl.DataFrame({"y": values}),
    pa.array,
    lambda values: pa.chunked_array([values[:1], values[1:]]),
    lambda values: np.array(values, dtype=np.dtypes.StringDType(na_object=None)),
]


@pytest.mark.parametrize("container", CONTAINERS)
def test_every_container_gives_the_same(container):
    classes, codes = encode_labels(container(["dog", "cat", "dog"]))
    assert (classes.tolist(), codes.tolist()) == (["cat", "dog"], [1, 0, 1])
    with pytest.raises(ClassifuseError, match=r"missing labels.*position 1"):
        encode_labels(container(["dog", None, "dog"]))


@pytest.mark.parametrize(
    "column", [pd.Series([3, 1], dtype="Int64"), pl.Series([3, 1]), np.array([3, 1], dtype=object)]
)
def test_whole_numbers_stay_whole(column):
    assert encode_labels(column)[0].dtype.kind == "i"


@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        ([1, "1", "a"], "mixes text"),
        ([1.0, np.nan], "missing"),
        (["a", float("nan")], "missing"),
        (["a", pd.NA], "missing"),
        (np.ma.array([1, 2], mask=[False, True]), "missing"),
        ([1.0, np.inf], "infinite"),
        (np.linspace(0, 1, 9), "continuous"),
        (np.arange(6000), "an id"),
        (np.eye(3), "one label a row"),
        ([[1], [2, 3]], "one label a row"),
        ("abc", "one label a row"),
    ],
)
def test_bad_labels_are_named(labels, cause):
    with pytest.raises(ClassifuseError, match=cause):
        encode_labels(labels)


def test_a_few_fractions_are_classes():
    assert encode_labels([0.5, 1.5, 2.5] * 5)[0].tolist() == [0.5, 1.5, 2.5]


def test_declared_classes_keep_their_order():
    classes, codes = encode_labels([1.0, 2.0], ["2", "3", "1"])
    assert (classes.tolist(), codes.tolist()) == (["2", "3", "1"], [2, 0])
    with pytest.raises(ClassifuseError, match="holds 'c'"):
        encode_labels(["a", "c"], ["a", "b"])
    with pytest.raises(ClassifuseError, match="twice"):
        encode_labels(["a"], ["a", "a"])


def test_groups_have_no_limit():
    assert encode_groups(np.arange(20_000) // 2)[0] == 10_000


@pytest.mark.parametrize(
    "pair",
    [
        ("1", " 1.0"),
        ("1,5", "1.50"),
        ("100", "1e2"),
        ("-0", "0.0"),
        ("Big Cat", "bigcat"),
        ("caf\u00e9", "cafe\u0301"),
    ],
)
def test_spellings_that_agree(pair):
    assert loose_spelling(pair[0]) == loose_spelling(pair[1])


@pytest.mark.parametrize(
    "pair",
    [("1" * 40, "1" * 39 + "2"), ("0." + "3" * 40, "0." + "3" * 41), ("1,000", "1"), ("1_0", "10")],
)
def test_spellings_that_differ(pair):
    assert loose_spelling(pair[0]) != loose_spelling(pair[1])


def test_exact_matches_come_first_and_loose_ones_must_be_unique():
    assert match_labels(["a", "A", " a", "B"], ["A", "a", "b"]).tolist() == [1, 0, -1, 2]


def test_conventional_positive():
    pairs = [0, 1], [1.0, -1.0], [False, True], ["Yes", "No"], ["ill", "well"], [1, 2], [0, 1, 2]
    assert [conventional_positive(pair) for pair in pairs] == [1, 0, 1, 0, None, None, None]
