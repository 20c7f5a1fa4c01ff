"""Blocks add up to what is read in memory."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from benchmarks.harness import make_pool
from classifuse.errors import ClassifuseError
from classifuse.io.member import count_or_read
from classifuse.io.predictions import read_predictions, stream_predictions

ROWS = 3000


@pytest.fixture(autouse=True)
def little_memory(monkeypatch):
    monkeypatch.setattr("classifuse.io.pool.pool.STREAM_BYTES", 30_000)
    monkeypatch.setattr("classifuse.io.tables.columnar.CHUNK_CELLS", 1)


def frames(ids):
    values, _ = make_pool(ROWS, 3, 3)
    return [pd.DataFrame(values[:, i], columns=list("abc")).assign(id=ids) for i in range(3)]


def check_stream(sources):
    whole, blocks = read_predictions(sources), list(stream_predictions(sources))
    assert len(blocks) > 2
    assert_array_equal(np.concatenate([block.values for block in blocks]), whole.values)
    if whole.ids is not None:
        assert_array_equal(np.concatenate([block.ids for block in blocks]), whole.ids)
    assert {(block.kinds, block.notes) for block in blocks} == {(whole.kinds, whole.notes)}
    return whole


@pytest.mark.parametrize("ids", [np.arange(ROWS), [f"{'é' * (i % 150)}{i}" for i in range(ROWS)]])
@pytest.mark.parametrize("share", [None, 1, 0.9])
def test_joined_by_id(tmp_path, ids, share):
    paths = [tmp_path / name for name in ("a.parquet", "b.parquet", "c.parquet")]
    for seed, (frame, path) in enumerate(zip(frames(ids), paths, strict=True)):
        rows = frame if share is None else frame.sample(frac=share, random_state=seed)
        rows.to_parquet(path, index=False)
    check_stream(paths)


def test_joined_by_position():
    check_stream([frame[list("abc")].to_numpy() for frame in frames(0)])


def test_a_long_file_beside_other_formats(tmp_path):
    first, second, third = frames(np.arange(ROWS))
    long = pd.concat([first.assign(model="x"), second.assign(model="y")])
    long.sample(frac=1, random_state=0).to_csv(tmp_path / "long.csv", index=False)
    assert check_stream({"long": tmp_path / "long.csv", "z": third}).members == ("x", "y", "z")


def test_one_reading_holds_for_the_whole_file():
    logits = np.random.default_rng(0).uniform(size=(ROWS, 2))
    logits[-1] = -5, 3
    whole = check_stream([logits])
    assert_allclose(whole.values[:, 0], np.exp(logits) / np.exp(logits).sum(1, keepdims=True))


@pytest.mark.parametrize("shuffled", [False, True])
def test_a_distant_repeated_id_is_refused_before_any_block(shuffled):
    first, second, _ = frames([*range(ROWS - 1), 5])
    with pytest.raises(ClassifuseError, match="row 3000: the id '5' is repeated from row 6"):
        next(stream_predictions([first, second[::-1] if shuffled else second]))


def test_hard_labels_are_counted_in_blocks():
    truth, said = np.random.default_rng(0).choice(["a", "b", "c"], (2, ROWS)).tolist()
    said[7] = None
    labels = pd.DataFrame({"id": range(ROWS), "y": truth}).sample(frac=1, random_state=0)
    counts = count_or_read(pd.DataFrame({"id": range(ROWS), "prediction": said}), labels)
    assert {(y, p): n for y, p, n in counts.triples} == Counter(zip(truth, said, strict=True))


def test_many_files_are_read_by_way_of_disk(tmp_path):
    tables = frames(np.arange(ROWS)) * 5
    paths = [tmp_path / f"m{i:02}.csv" for i in range(len(tables))]
    for table, path in zip(tables, paths, strict=True):
        table.to_csv(path, index=False)
    assert check_stream(paths).shape == (ROWS, 15, 3)


def test_text_is_parsed_once(tmp_path):
    paths = [tmp_path / f"{name}.csv" for name in "abc"]
    for table, path in zip(frames(np.arange(ROWS)), paths, strict=True):
        table.to_csv(path, index=False)
    whole, blocks = read_predictions(paths), stream_predictions(paths)
    for path in paths:
        path.unlink()
    assert_array_equal(np.concatenate([block.values for block in blocks]), whole.values)


ID_FORMS = {
    "close": lambda n: n - 50,
    "far apart": lambda n: n * 10**14,
    "at the limit": lambda n: 2**63 - 1 - n,
    "digits": str,
    "with leading zeros": lambda n: "0" * (n % 2) + str(n // 2),
    "text": lambda n: f"row{n}",
}


@pytest.mark.parametrize("spell", ID_FORMS.values(), ids=ID_FORMS)
@pytest.mark.parametrize("repeats", [1, 2])
def test_the_join_is_an_outer_join_in_order_of_appearance(spell, repeats):
    rng = np.random.default_rng(0)
    keys = pd.DataFrame([(spell(n), r) for n in range(ROWS) for r in range(repeats)])
    keys = keys.set_axis(["id", "repeat"], axis=1).iloc[:, :repeats]
    tables = [keys.sample(frac=0.6, random_state=seed) for seed in range(3)]
    tables = [table.assign(prob_1=rng.random(len(table))) for table in tables]
    labels = pd.DataFrame({"id": map(spell, range(ROWS)), "y": rng.integers(2, size=ROWS)})
    expected = pd.concat(tables).drop(columns="prob_1").drop_duplicates()
    scores = [expected.merge(table, how="left")["prob_1"] for table in tables]

    whole = read_predictions(tables, labels.sample(frac=1, random_state=3))
    assert_array_equal(whole.ids, expected["id"])
    assert_array_equal(whole.values[:, :, 1].T, scores)
    assert_array_equal(whole.y, expected.merge(labels, how="left")["y"])
    assert_array_equal(check_stream(tables).values, whole.values)


@pytest.mark.parametrize("read", [read_predictions, lambda it: next(stream_predictions(it))])
def test_an_id_that_only_a_later_member_has_may_not_repeat(read):
    first, second = frames(np.arange(ROWS))[0], frames([-7, *range(ROWS - 2), -7])[1]
    with pytest.raises(ClassifuseError, match="row 3000: the id '-7' is repeated from row 1"):
        read([first, second])


def test_a_full_temporary_folder_is_named(monkeypatch):
    def full(**_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("tempfile.TemporaryFile", full)
    first, second, _ = frames(np.arange(ROWS))
    with pytest.raises(ClassifuseError, match=r"No space left on device\. Set TMPDIR"):
        next(stream_predictions([first, second[::-1]]))
