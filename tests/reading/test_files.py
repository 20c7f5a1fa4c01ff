"""Files as people save them give the same result as a clean file."""

import gzip
import subprocess
import sys
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from classifuse.errors import ClassifuseError
from classifuse.io.member import read_member
from classifuse.io.predictions import read_predictions
from classifuse.io.spreadsheet import guard_text, unguard_text
from classifuse.io.submission import read_submission

CLEAN = "id,truth,żółw,kość\n1,żółw,0.25,0.75\n2,kość,0.5,0.5\n3,kość,0.125,0.875\n"
VALUES = [[0.75, 0.25], [0.5, 0.5], [0.875, 0.125]]
SAVED = {
    "windows": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "old mac": CLEAN.replace("\n", "\r").encode(),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "cp1250": CLEAN.replace(",", ";").replace(".", ",").encode("cp1250"),
    "pipes": CLEAN.replace(",", " | ").encode(),
    "aligned": CLEAN.replace(",", "   ").encode(),
    "title": f"Results, final\n\nsep=,\n{CLEAN}".encode(),
    "comments": f"# made, by, a, tool\n# today\n{CLEAN}".encode(),
    "savetxt": f"# {CLEAN}".encode(),
    "empty rows": CLEAN.replace("\n2", "\n\n  \n,,,\n2").encode() + b",\n\n",
    "end separators": CLEAN.replace("\n", ",\n").encode(),
    "row names": CLEAN.removeprefix("id,").encode(),
    "quoted commas": CLEAN.replace("0.25,0.75", '"0,25","0,75"').encode(),
    "capitals": CLEAN.replace("id,truth,żółw", "ID ,Truth, ŻÓŁW").encode(),
    "no last line end": CLEAN.strip().encode(),
}


def check(profiles):
    assert profiles.y.tolist() == ["żółw", "kość", "kość"]
    assert_array_equal(profiles.values[:, 0], VALUES)


@pytest.mark.parametrize("content", SAVED.values(), ids=SAVED)
def test_text_as_it_is_saved(write, content):
    check(read_predictions(write("m.txt", content)))


@pytest.mark.parametrize("name", ["a [1]*?.csv", "it's; é 한.CSV", "m.csv.gz"])
def test_odd_paths(write, name):
    write("a 1xy.csv", "id,p / 1,.5")
    content = gzip.compress(CLEAN.encode()) if name.endswith("gz") else CLEAN.encode()
    check(read_predictions(write(name, content)))


def test_options_override_how_text_is_read(write):
    content = "a:b:c:d\n" + CLEAN.partition("\n")[2].replace(",", ":")
    path = write("m.csv", content.encode("mac_latin2"))
    options = {"separator": ":", "encoding": "mac_latin2", "skip_rows": 1, "header": False}
    check(read_predictions(path, target=2, scores="4,3", **options))


def test_one_column_with_decimal_commas(write):
    assert read_member(write("m.csv", "p / 0,25 / 0,5 / 0,75"), [0, 1, 1]).scores[0] == 0.25


@pytest.mark.parametrize("header", ["", "0,1 / ", "# cat,dog / "])
def test_a_bare_matrix_loses_no_row(write, header):
    path = write("m.csv", f"{header}0.8,0.2 / 0.3,0.7 / 0.4,0.6")
    assert_allclose(read_member(path, ["cat", "dog", "dog"]).scores[:, 0], [0.8, 0.3, 0.4])


def test_rows_are_numbered_as_in_a_spreadsheet(write):
    rows = [f"{i},1,0.5" for i in range(150_000)]
    rows[5], rows[9], rows[-2] = "", " ", "x,1,oops"
    with pytest.raises(ClassifuseError, match=r"row 150002: 'p' holds 'oops'"):
        read_member(write("m.csv", " / ".join(["Title", "", "id,y,p", *rows])))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("m.csv", "id,p / 1,.5 / 2,.5,9 / 3,.5,9 / 4,.5,9", "row 3.*has 3 cells"),
        ("m.csv", "id,y,p / 1,0,.5 / 2,1 / 3,1,.5", "row 3.*has 2 cells"),
        ("m.csv", "run,1,2 / 0,.5,.5,1 / 1,.4,.6,1 / 1,.4,.6,1 / x", "row 5"),
        ("m.csv", 'id,y,p,note / 1,0,.5,a / 2,1,.5,"b / 3,1,.5,c', "row 3: a quote"),
        ("m.csv", "y;logit / 0;-1.250 / 1;980", "'-1.250'.*--decimal"),
        ("m.csv", b"", "no rows"),
        ("m.csv", "id,p", "no rows"),
        ("m.csv", bytes(range(256)) * 4, "not text"),
        ("m.csv", b"y,pred\n" + b"a,a\n" * 300_000 + b"\xe9,a\n", "--encoding"),
        ("m.csv", ",".join(["x"] * 30_000), "limit is 20,000"),
        ("m.csv", " / ".join(["y,p", *(f"{i},.5" for i in range(900))]), "looks like an id"),
        ("m.parquet", "id,p", "Cannot read"),
        ("m.xlsx", "id,p", "Cannot read"),
        ("m.npy", "id,p", "Cannot read"),
        ("m.csv.gz", "id,p", "Cannot read"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_files_are_refused(write, name, content, message):
    with pytest.raises(ClassifuseError, match=message):
        read_predictions(write(name, content))


def test_only_local_files_are_read(tmp_path):
    with pytest.raises(ClassifuseError, match="is a URL"):
        read_predictions(f"file://{tmp_path}/m.csv")
    with pytest.raises(ClassifuseError, match="no file"):
        read_predictions(tmp_path / "m.csv")


def test_pickles_are_not_loaded(tmp_path):
    np.savez(tmp_path / "m.npz", scores=np.array([{}, {}]))
    with pytest.raises(ClassifuseError, match="pickled objects"):
        read_predictions(tmp_path / "m.npz")


def test_a_workbook_keeps_every_digit_and_late_text(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["A cover"])
    sheet = book.create_sheet("data")
    for row in [["Title"], [], ["id", "y", "p"], *([i, 1, 1 / 3] for i in range(1500))]:
        sheet.append(row)
    sheet.append(["007", 0, 1.5e-12])
    sheet.append(["1.10", 0, "?"])
    book.save(tmp_path / "m.xlsx")
    member = read_member(tmp_path / "m.xlsx")
    assert member.ids[-3:].tolist() == ["1499", "007", "1.10"]
    assert_allclose(member.scores[-3:], [1 / 3, 1.5e-12, np.nan], rtol=1e-15)
    sheet.append(["z", 0, "oops"])
    book.copy_worksheet(sheet)
    book.save(tmp_path / "m.xlsx")
    with pytest.raises(ClassifuseError, match="--sheet"):
        read_member(tmp_path / "m.xlsx")
    with pytest.raises(ClassifuseError, match="row 1506"):
        read_member(tmp_path / "m.xlsx", sheet="data")


def test_sizes_past_the_limits_are_refused_unread(tmp_path, monkeypatch):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1000000"] = "id", "stray"
    book.save(tmp_path / "m.xlsx")
    with pytest.raises(ClassifuseError, match="cells in a sheet"):
        read_predictions(tmp_path / "m.xlsx")
    monkeypatch.setattr("classifuse.io.tables.archives.MAX_UNPACKED_BYTES", 1000)
    with zipfile.ZipFile(tmp_path / "m.npz", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("scores.npy", bytes(2000))
    with pytest.raises(ClassifuseError, match="once unpacked"):
        read_predictions(tmp_path / "m.npz")


def test_frames_arrays_and_archives_mix(tmp_path):
    values, classes = np.array(VALUES), ["kość", "żółw"]
    np.save(tmp_path / "e.npy", np.asfortranarray(np.log(values)))
    np.savez(tmp_path / "f.npz", p=values[:, ::-1], classes=classes[::-1], y=[0, 1, 1])
    sources = {
        "a": pd.DataFrame(values, columns=classes),
        "b": pl.DataFrame({"żółw": values[:, 1], "kość": values[:, 0]}),
        "c": values.astype(">f4"),
        "d": pl.DataFrame({"probability": VALUES}),
        "e": tmp_path / "e.npy",
        "f": tmp_path / "f.npz",
    }
    profiles = read_predictions(sources, pd.Series(["żółw", "kość", "kość"], dtype="category"))
    assert_allclose(profiles.values, np.stack([values] * 6, axis=1))
    assert_array_equal(values, VALUES)


def test_typed_labels_keep_their_type_and_declared_classes_their_order():
    profiles = read_predictions(np.array(VALUES), pl.Series([70, -3, -3]), classes=[70, -3])
    assert (profiles.classes.tolist(), profiles.y.tolist()) == ([70, -3], [70, -3, -3])
    assert_array_equal(profiles.values[:, 0], VALUES)
    assert read_predictions([np.array([70, 70, -3])], [70, -3, -3]).values[:, 0, 1].sum() == 2


def test_nan_in_a_list_of_text_is_missing():
    with pytest.raises(ClassifuseError, match="row 2: the true class is missing"):
        read_predictions([["a", "b", "a"]], ["a", np.nan, "b"])


@pytest.mark.parametrize("text", ["=1+1", "+a", "-2+3", "@x", "\tx", "'=x", "''@", "-inf"])
def test_formulas_are_guarded_and_read_back(write, text):
    guarded = guard_text(text)
    assert (guarded, unguard_text(guarded)) == (f"'{text}", text)
    content = f"id,prediction,prob_{text},prob_b / {guarded},{guarded},.6,.4 / v,,.5,.5"
    member = read_member(
        write("m.csv", content), write("y.csv", f"id,y / v,b / {guarded},{guarded}")
    )
    assert (member.ids.tolist(), member.predicted.tolist()) == ([text, "v"], [text, None])


@pytest.mark.parametrize("text", ["+", "-", "-1", "+2.5e-3", "a=b", "'quoted'", "'", ""])
def test_harmless_text_is_unchanged(text):
    assert guard_text(text) == unguard_text(text) == text


def test_a_sample_submission_stays_as_typed(write):
    submission = read_submission(write("s.csv", "ImageId,0,1 / 007,0.50,0.5 / 7,0.5,0.5"))
    assert submission.id_name == "ImageId"
    assert {name: cells.to_pylist() for name, cells in submission.columns.items()} == {
        "ImageId": ["007", "7"],
        "0": ["0.50", "0.5"],
        "1": ["0.5", "0.5"],
    }


def test_evaluating_a_file_imports_nothing_slow(layouts):
    code = (
        "import sys; from classifuse.io.member import *; plain, german, hard, y = sys.argv[1:];"
        "read_member(plain, y); read_member(german, y); count_or_read(hard, y);"
        "print({'pandas', 'sklearn', 'scipy', 'numba'} & set(sys.modules))"
    )
    files = [layouts / f"{name}.csv" for name in ("plain", "excel-german", "hard-labels", "labels")]
    assert subprocess.check_output([sys.executable, "-c", code, *files]).strip() == b"set()"
