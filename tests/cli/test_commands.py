import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import classifuse as cf

COMPARE = "compare oof/*.csv --labels labels.csv --methods auto,mean"


def test_compare_predict_evaluate(run):
    compared = run(f"{COMPARE} --save blend.cfz --json").json
    assert compared["verdict"]["best_member"]["outcome"] == "better"
    assert run("predict test/*.csv --model blend.cfz -o out.csv").code == 0
    out, truth = pd.read_csv("out.csv"), pd.read_csv("test-labels.csv")
    assert list(out) == ["id", "prediction", *(f"prob_{i}" for i in range(10))]
    in_python = cf.load("blend.cfz").predict_proba(
        cf.read_predictions(list(Path("test").iterdir()))
    )
    np.testing.assert_allclose(out.iloc[:, 2:], in_python, atol=1e-12)
    scored = run("evaluate out.csv --labels test-labels.csv --json").json
    assert scored["accuracy"] == pytest.approx((out.prediction == truth.digit).mean())
    assert scored["accuracy"] > 0.94


@pytest.mark.parametrize("name", ["out.tsv", "out.parquet", "out.csv.gz"])
def test_a_fixed_rule_needs_no_model(run, name):
    assert run(f"predict test/*.csv --method mean -o {name}").code == 0
    read = pd.read_parquet if "parquet" in name else pd.read_table if "tsv" in name else pd.read_csv
    members = [pd.read_csv(path, index_col="id") for path in Path("test").iterdir()]
    np.testing.assert_allclose(read(name).iloc[:, 2:], sum(members) / 5, atol=1e-6)


def test_a_pruned_model_needs_only_its_files_and_can_abstain(run):
    kept = run(f"{COMPARE} --max-members 2 --save blend.cfz --json").json["kept_members"]
    files = " ".join(f"test/{name}.csv" for name in kept)
    assert len(kept) == 2
    assert run(f"predict {files} --model blend.cfz --max-error 0.01 -o out.csv").code == 0
    undecided = pd.read_csv("out.csv").prediction.isna().sum()
    scored = run("evaluate out.csv --labels test-labels.csv --json").json
    assert scored["n_undecided"] == undecided > 0
    lacking = run(f"predict test/{kept[0]}.csv --model blend.cfz")
    assert lacking.code == 2
    assert kept[1] in lacking.err


def test_train_saves_a_model_and_predictions_that_compare_alike(run):
    rng = np.random.default_rng(0)
    size, colour = rng.normal(size=150), rng.choice(["red", "blue"], 150)
    kind = np.where((size > 0) & (colour == "red"), "rare", "usual")
    table = pd.DataFrame({"id": range(150), "size": size, "colour": colour, "kind": kind})
    table.loc[::17, "size"] = np.nan
    table.to_csv("things.csv", index=False)
    options = "--methods auto,mean --json"
    trained = run(f"train things.csv --target kind --save m.cfz --save-predictions own {options}")
    compared = run(f"compare own/*.csv {options}").json
    for name, figures in trained.json["members"].items():
        assert compared["members"][name]["error"] == figures["error"]
    table[["colour", "size", "id"]][::-1].to_csv("again.csv", index=False)
    assert run("predict again.csv --model m.cfz -o out.csv").code == 0
    out = pd.read_csv("out.csv")
    assert out.id.tolist() == list(range(150))[::-1]
    assert (out.prediction == kind[::-1]).mean() > 0.95
    assert cf.load("m.cfz").predict(table).tolist() == out.prediction[::-1].tolist()


@pytest.mark.parametrize(
    ("sample", "option", "expected"),
    [
        ("key,y\nb,0\na,0\n", "", "key,y\nb,0\na,1\n"),
        ("key,y\nb,0.5\na,0.5\n", "", "key,y\nb,0.25\na,0.75\n"),
        ("key,y\nb,0.0\na,0.0\n", "", "key,y\nb,0.25\na,0.75\n"),
        ("key,y\nb,0\na,0\n", "--write probabilities", "key,y\nb,0.25\na,0.75\n"),
        (
            "key,Class_1,Class_0\nb,0,1\na,0,1\n",
            "",
            "key,Class_1,Class_0\nb,0.25,0.75\na,0.75,0.25\n",
        ),
    ],
)
def test_like_takes_the_samples_columns_and_order(run, sample, option, expected):
    Path("m.csv").write_text("id,prob_0,prob_1\na,0.25,0.75\nb,0.75,0.25\n")
    Path("sample.csv").write_text(sample)
    assert run(f"predict m.csv --method mean --like sample.csv {option}").out == expected


def test_formulas_stay_text_and_are_read_back(run):
    Path("m.csv").write_text('id,prob_=a,prob_-\n@x,0.9,0.1\n-5,0.2,0.8\n"q,""r",0.6,0.4\n')
    Path("truth.csv").write_text('id,label\n@x,=a\n-5,-\n"q,""r",=a\n')
    assert run("predict m.csv --method mean -o out.csv").code == 0
    out = pd.read_csv("out.csv")
    assert out.id.tolist() == ["'@x", "-5", 'q,"r']
    assert out.prediction.tolist() == ["'=a", "-", "'=a"]
    scored = run("evaluate out.csv --labels truth.csv --json").json
    assert (scored["accuracy"], sorted(scored["classes"])) == (1, ["-", "=a"])


def test_costs_are_matched_by_name(run):
    Path("m.csv").write_text("id,prediction,label\n1,ill,well\n2,well,ill\n3,well,ill\n4,ill,ill\n")
    Path("costs.csv").write_text("true,well,ill\nill,10,0\nwell,0,1\n")
    assert run("evaluate m.csv --costs costs.csv --json").json["cost"] == 21 / 4


def test_study_exports_its_table(run):
    pd.read_csv("table.csv")[:200].to_csv("small.csv", index=False)
    line = "study small.csv --target digit --pool paper --networks 3 --folds 2 --methods mean,knt"
    found = run(f"{line} --export t.md --export t.tex --json").json
    assert len(found["datasets"]["small"]["k"]) == 2
    assert f"{100 * found['mean']['knt']['error']:.2f}" in Path("t.md").read_text()
    assert "tabular" in Path("t.tex").read_text()
    assert not list(Path("cache/classifuse").iterdir())


def test_demo_writes_a_report(run):
    finished = run("demo --report page.html --examples fresh")
    assert finished.out.startswith("Use auto")
    assert "page.html" in finished.err
    assert "classifuse demo --report page.html" in Path("page.html").read_text()
    assert run("demo --examples fresh").code == 2


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("compare", "FILES"),
        ("compare nowhere.csv", "nowhere.csv"),
        ("compare oof/*.csv", "--labels"),
        (f"{COMPARE} --metric nope", "nope"),
        (f"{COMPARE} --jobs 0", "jobs"),
        (f"{COMPARE} --seed -1", "seed"),
        (f"{COMPARE} --folds 1", "folds"),
        (f"{COMPARE} --save labels.csv", "also an input"),
        (f"{COMPARE} --save same --report same", "two outputs"),
        (f"{COMPARE} --save no/such/folder.cfz", "does not exist"),
        ("train table.csv --target id", "id"),
        ("train table.csv --target digit --methods nope", "nope"),
        ("predict test/*.csv", "--model"),
        ("predict test/*.csv --method knt", "learns"),
        ("predict test/*.csv --model labels.csv", "labels.csv"),
        ("predict test/*.csv --method mean --max-error 0.1", "compare"),
        ("predict test/*.csv --method mean -o out.xlsx", ".parquet"),
        ("predict a=test/forest-top.csv --method mean -o test/forest-top.csv", "also an input"),
        ("predict test/*.csv --method mean --like labels.csv", "no prediction"),
        ("predict test/*.csv --method mean -o test/forest-top.csv", "also an input"),
        ("train table.csv --target digit --kind logits", "saved predictions"),
        ("study", "--paper"),
    ],
)
def test_bad_input_exits_with_2_and_one_message(run, line, cause):
    finished = run(line)
    assert (finished.code, finished.out) == (2, "")
    assert finished.err.count("error: ") == 1
    assert cause in finished.err.partition("error: ")[2]


@pytest.mark.parametrize(
    "command", ["", "demo", "evaluate", "compare", "train", "predict", "study"]
)
def test_help_has_an_example(run, command):
    text = run(f"{command} --help").out
    assert f"classifuse {command}" in text.partition("For example")[2]
    assert "\x1b" not in text


@pytest.mark.parametrize("line", ["--help", "evaluate oof/forest-top.csv --labels labels.csv"])
def test_light_commands_import_nothing_heavy(example_files, line):
    command = [sys.executable, "-X", "importtime", "-m", "classifuse", *line.split()]
    finished = subprocess.run(
        command, cwd=example_files, capture_output=True, text=True, check=True
    )
    imported = {row.rpartition("|")[2].strip() for row in finished.stderr.splitlines()}
    assert "cyclopts" in imported
    assert not imported & {"sklearn", "numba", "matplotlib", "pandas"}


def test_predictions_of_repeated_folds_keep_their_repeat(run):
    rows = [(1, "a", 0.9), (1, "b", 0.2), (2, "a", 0.4), (2, "b", 0.1)]
    lines = [f"{repeat},{key},{1 - p:.1f},{p}\n" for repeat, key, p in rows]
    Path("again.csv").write_text("repeat,id,prob_no,prob_yes\n" + "".join(lines))
    Path("truth.csv").write_text("id,label\na,yes\nb,no\n")
    assert run("predict again.csv --method mean -o fused.csv").code == 0
    assert Path("fused.csv").read_text().startswith("id,repeat,prediction,prob_no,prob_yes\na,1,")
    assert run("evaluate fused.csv --labels truth.csv --json").json["accuracy"] == 0.75
    assert "several repeats" in run("predict again.csv --method mean --like truth.csv").err


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("compare oof/*.csv --labels labels.csv --cv hold-out --folds 3", "leave out --folds"),
        ("study --paper --data-dir oof --target digit", "--target describes your own tables"),
    ],
)
def test_an_option_that_would_do_nothing_is_refused(run, line, cause):
    finished = run(line)
    assert finished.code == 2
    assert cause in finished.err


def test_a_study_says_how_it_read_a_table_and_that_rows_are_copies(run):
    rows = [f"{x:.4f},{'ab'[i % 2]}\n" for i, x in enumerate(np.random.default_rng(0).random(40))]
    Path("twice.csv").write_text("x,class\n" + "".join(rows * 2))
    told = run("study twice.csv --target class --pool paper --networks 2 --methods mean").err
    assert "80 rows" in told
    assert "twice: Over a tenth of the rows are copies" in told


def test_jobs_do_not_change_what_is_predicted_for_a_table(run, monkeypatch):
    run("train table.csv --target digit --pool paper --folds 2 --methods mean --save m.cfz")
    whole = run("predict new.csv --model m.cfz --jobs 1").out
    assert len(whole.splitlines()) == 360
    monkeypatch.setattr("classifuse.io.new_rows._TABLE_ROWS_AT_ONCE", 50)
    assert run("predict new.csv --model m.cfz --jobs 3").out == whole
