import numpy as np
import pytest
from sklearn import model_selection as sk

from classifuse import ClassifuseError, Resampling
from classifuse.resampling import SCHEMES, is_time_ordered, make_splits, out_of_fold


def random_labels(seed):
    rng = np.random.default_rng(seed)
    return rng.choice(list("abcd"), rng.integers(12, 200), p=[0.6, 0.3, 0.08, 0.02])


def rows_tested(splits):
    return np.sort(np.concatenate([split.test for split in splits]))


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("scheme", ["k-fold", "stratified", "leave-one-out"])
def test_folds_test_each_row_once_in_equal_parts(scheme, seed):
    y = random_labels(seed)
    splits = make_splits(Resampling(scheme, 7), y, random_state=seed)
    assert np.array_equal(rows_tested(splits), np.arange(len(y)))
    assert np.ptp([len(split.test) for split in splits]) <= 1
    for train, test in splits:
        assert np.array_equal(np.setdiff1d(np.arange(len(y)), test), train)


@pytest.mark.parametrize("seed", range(10))
def test_stratified_folds_share_each_class_evenly_under_any_names(seed):
    y = random_labels(seed)
    splits = make_splits(5, y, random_state=seed)
    for label in set(y):
        assert np.ptp([(y[split.test] == label).sum() for split in splits]) <= 1
    renamed = make_splits(5, [-ord(label) for label in y], random_state=seed)
    assert all(np.array_equal(a.test, b.test) for a, b in zip(splits, renamed, strict=True))


def test_hold_out_tests_a_third_of_each_class():
    y = np.repeat(["a", "b"], [60, 30])
    (split,) = make_splits("hold-out", y, random_state=0)
    assert np.unique(y[split.test], return_counts=True)[1].tolist() == [20, 10]
    assert len(split.train) == 60


@pytest.mark.parametrize("fraction", [0.01, 0.5, 0.99])
@pytest.mark.parametrize("groups", [None, [5, 6]])
def test_hold_out_leaves_neither_side_empty(fraction, groups):
    (split,) = make_splits(Resampling("hold-out", test_fraction=fraction), [0, 1], groups=groups)
    assert len(split.train) == len(split.test) == 1


def test_repeats_reshuffle():
    splits = make_splits(Resampling("repeated", 3, 2), random_labels(0), random_state=0)
    assert [(s.repeat, s.fold) for s in splits] == [(r, f) for r in range(2) for f in range(3)]
    assert not np.array_equal(splits[0].test, splits[3].test)


def test_fewer_rows_than_folds_and_a_class_of_one_row():
    splits = make_splits(10, ["a", "a", "b"])
    assert [len(split.test) for split in splits] == [1, 1, 1]


@pytest.mark.parametrize("scheme", SCHEMES)
def test_no_scheme_splits_a_group(scheme):
    y = random_labels(1)
    groups = np.sort(np.random.default_rng(0).integers(15, size=len(y)))
    for train, test in make_splits(scheme, y, groups=groups, random_state=0):
        assert len(train) * len(test) > 0
        assert not set(groups[train]) & set(groups[test])


@pytest.mark.parametrize("n_groups", [60, 5000])
@pytest.mark.parametrize(("cv", "share"), [(5, 1 / 5), ("hold-out", 1 / 3)])
def test_grouped_parts_are_balanced(n_groups, cv, share):
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(n_groups), rng.integers(1, 20, n_groups))
    y = (groups % 3 == 0).astype(int)
    for split in make_splits(cv, y, groups=groups, random_state=0):
        assert np.bincount(y[split.test]) / np.bincount(y) == pytest.approx(share, abs=0.025)


def test_time_order_matches_scikit_learn():
    y = np.arange(60) % 2
    splits = make_splits("time-ordered", y)
    for ours, theirs in zip(splits, sk.TimeSeriesSplit(5).split(y), strict=True):
        assert all(map(np.array_equal, ours, theirs))
    assert is_time_ordered(splits)
    assert not is_time_ordered(make_splits(sk.KFold(3), y))


def test_fold_labels_and_splitters_are_taken_as_given():
    y = [0, 1] * 3
    assert [s.test.tolist() for s in make_splits(list("xyxzzy"), y)] == [[0, 2], [1, 5], [3, 4]]
    repeated = make_splits(sk.RepeatedKFold(n_splits=2, n_repeats=2, random_state=0), y)
    assert [(s.repeat, s.fold) for s in repeated] == [(0, 0), (0, 1), (1, 0), (1, 1)]
    by_group = make_splits(sk.LeaveOneGroupOut(), y, groups=list("aabbcc"))
    assert [s.test.tolist() for s in by_group] == [[0, 1], [2, 3], [4, 5]]


@pytest.mark.parametrize(
    ("cv", "groups", "cause"),
    [
        (1, None, "from 2 up"),
        (2.5, None, "cv must be"),
        ("bootstrap", None, "no scheme"),
        ("grouped", None, "needs each row's group"),
        (2, [1, 1, 1, 1], "one group"),
        (2, [1, 2], "shape"),
        (2, [1, 2, np.nan, 1], "missing"),
        ([0, 0, 0, 0], None, "same fold label"),
        ([0, 1, 0, 1], list("aabb"), "group 'a'"),
        (sk.KFold(2), list("abab"), "group 'a'"),
        ("time-ordered", list("aaaa"), "one group"),
        ([([0, 1], [1, 2])], None, "other rows"),
        ([([0, 1], [9])], None, "two sets"),
    ],
)
def test_bad_requests_name_their_cause(cv, groups, cause):
    with pytest.raises(ClassifuseError, match=cause):
        make_splits(cv, [0, 1, 0, 1], groups=groups)


@pytest.mark.parametrize("cv", [4, "repeated", "hold-out", "time-ordered"])
def test_the_loop_returns_answers_to_their_rows(cv):
    y = random_labels(2)
    splits = make_splits(cv, y, random_state=0)

    def answer(split):
        return np.array([(row, split.fold, split.repeat) for row in split.test])

    found = out_of_fold(answer, splits, n_jobs=2)
    assert np.array_equal(found.values.T, [found.rows, found.folds, found.repeats])
    assert (np.diff(found.repeats * len(y) + found.rows) > 0).all()


def test_the_loop_keeps_long_labels_whole():
    splits = make_splits([0, 1], [0, 1])
    found = out_of_fold(lambda split: np.array(["x" * (1 + 4 * split.fold)]), splits)
    assert found.values.tolist() == ["x", "xxxxx"]
