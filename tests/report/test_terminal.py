import io
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from rich.cells import cell_len

import classifuse as cf
from classifuse import report
from classifuse.report.numbers import decimal, percent
from classifuse.report.text import short_names
from classifuse.workflows.comparison import Verdict
from tests.report import results
from tests.report.results import EXAMPLES, FOREIGN, MARKUP


def flowing(result):
    return " ".join(report.as_text(result).split())


@pytest.mark.parametrize("name", EXAMPLES)
def test_a_pipe_gets_80_plain_columns(name, capsys, monkeypatch):
    monkeypatch.delenv("FORCE_COLOR", raising=False)
    report.print_result(EXAMPLES[name]())
    out, err = capsys.readouterr()
    assert max(map(cell_len, out.splitlines())) <= 80
    assert "\x1b" not in out
    assert not err


def test_a_thousand_classes_fit_and_the_cut_is_stated():
    truth = np.arange(3000) % 1000
    guesses = np.where(truth == 777, 5, truth)
    text = report.as_text(cf.evaluate(truth, guesses, n_resamples=100))
    assert max(map(cell_len, text.splitlines())) <= 80
    assert len(text.splitlines()) < 100
    assert "777 taken for 5" in text
    assert "\n777 " in text.partition("By class")[2]
    assert "of 1,000" in text


def test_a_wide_table_comes_in_parts_with_every_number_whole():
    counts = np.arange(100).reshape(10, 10) + 123_456_700
    result = replace(results.evaluation(10), confusion=counts)
    text = report.as_text(result)
    assert max(map(cell_len, text.splitlines())) <= 80
    assert {f"{count:,}" for count in counts.flat} <= set(text.split())


@pytest.mark.parametrize("name", ["26 classes", "50 members", "study"])
def test_names_stay_text(name):
    lines = report.as_text(EXAMPLES[name]()).splitlines()
    for odd in MARKUP + FOREIGN:
        assert any(line.startswith(f"{odd} ") for line in lines)


def test_control_characters_are_spelled_out():
    labels = ["a\x1b[2J", "b\nc", "d\u202e"]
    text = report.as_text(cf.evaluate(labels, labels, notes=["e\x07"]))
    assert not set(text) & set("\x1b\x07\u202e")
    assert all(part in text for part in (r"a\x1b[2J", r"b\nc", r"d\u202e", r"e\x07"))
    assert report.printable("żółć\n가\r\x9b\udcff") == "żółć\n가\\r\\x9b\\udcff"


def test_an_output_that_cannot_encode_a_name_gets_it_spelled_out(monkeypatch):
    stream = io.TextIOWrapper(io.BytesIO(), "cp1252")
    monkeypatch.setattr(sys, "stdout", stream)
    report.print_result(results.evaluation(26))
    stream.flush()
    assert rb"\ub2e4" in stream.buffer.getvalue()


def test_notes_and_warnings_are_only_in_the_text(capsys):
    result = replace(results.comparison(3, 2), warnings=("Looks in-sample.",))
    report.print_result(result)
    printed = capsys.readouterr().out
    for remark in ("Looks in-sample.", "read as probabilities"):
        assert remark in repr(result)
        assert remark not in printed


@pytest.mark.parametrize(
    ("metric", "score", "gain", "interval", "outcome", "opening", "figures"),
    [
        ("error", 0.188, 0.012, (0.004, 0.02), "better", "Use greedy: it beats the best member",
         "falls from 20.00% to 18.80%, a gain of +1.20 points (95% interval: +0.40 to +2.00)"),
        ("error", 0.212, -0.012, (-0.02, -0.004), "worse", "Use svm alone",
         "rises from 20.00% to 21.20%, a gain of -1.20 points (95% interval: -2.00 to -0.40)"),
        ("error", 0.19, 0.002, (-0.01, 0.02), "inconclusive", "Inconclusive",
         "Error falls from 20.00% to 19.00%, a corrected gain of +0.20 points"),
        ("auc", 0.212, 0.012, (0.004, 0.02), "better", "Use greedy",
         "AUC rises from 0.2000 to 0.2120, a gain of +0.0120"),
        ("cost", 0.2, 0, (-np.inf, np.inf), "inconclusive", "Inconclusive",
         "Expected cost stays at 0.2000, a gain of 0.0000 (95% interval: unbounded)"),
    ],
)  # fmt: skip
def test_the_verdict_comes_first(metric, score, gain, interval, outcome, opening, figures):
    verdict = {
        "best_member": Verdict("svm", 0.2, gain, interval, outcome),
        "mean": Verdict("mean", 0.2, 0.0, (-0.1, 0.1), "inconclusive"),
    }
    result = results.comparison(3, 2)
    methods = {"greedy": replace(result.methods[result.selected], score=score)}
    result = replace(result, selected="greedy", metric=metric, verdict=verdict, methods=methods)
    assert flowing(result).startswith(opening)
    assert figures in flowing(result)[:200]


def test_a_method_that_loses_to_the_mean_is_not_recommended():
    verdict = {
        "best_member": Verdict("svm", 0.2, 0.02, (0.01, 0.03), "better"),
        "mean": Verdict("mean", 0.2, -0.02, (-0.03, -0.01), "worse"),
    }
    result = replace(results.comparison(3, 2), selected="greedy", verdict=verdict)
    assert flowing(result).startswith("Use the plain mean")


@pytest.mark.parametrize(("p_holm", "ending"), [(0.01, "more than chance"), (0.2, "inconclusive")])
def test_a_study_whose_best_is_not_the_reference_turns_the_test_around(p_holm, ending):
    study = results.study()
    test = replace(study.tests["dt"], gain=-0.02, interval=(-0.03, -0.005), p_holm=p_holm)
    mean = {**study.mean, "dt": replace(study.mean["dt"], error=0.001)}
    text = flowing(replace(study, mean=mean, tests={**study.tests, "dt": test}))
    assert text.startswith("dt has the lowest mean error, 0.10%")
    assert f"over mean, +2.00 points (95% interval +0.50 to +3.00), is {ending}." in text


def test_the_paper_stands_beside_the_study():
    text = flowing(results.paper_study())
    assert "published 2.67* 2.67*" in text  # Iris: of these methods, the paper has mean and dt.
    assert "iris 60 2 1 to 10 10 " in text
    assert "Held: A wins. By far. Not held: B wins. It lost." in text


def test_undefined_figures_give_their_reason_and_undecided_rows_are_counted():
    result = cf.evaluate(["a", "b", "a", "b"], ["a", "b", "b", None], positive="b")
    text = flowing(result)
    assert text.startswith("Accuracy is 66.67% on 3 decided rows")
    assert "no predicted class on 1 of 4 rows" in text
    assert "The positive class is b." in text
    assert result.undefined["auc"] in text


def test_rounding_never_claims_perfection():
    assert [percent(x) for x in (0, 1e-6, 0.5, 1 - 1e-6, 1)] == [
        "0.00%", "0.0001%", "50.00%", "99.9999%", "100.00%",
    ]  # fmt: skip
    assert decimal(-1e-17, signed=True) == "0.0000"
    assert decimal(np.nan) == "n/a"


def test_shortened_names_stay_distinct_and_within_their_width():
    names = [f"{'가' * 30}{i}{'x' * 30}" for i in range(12)]
    short = short_names(names, 16)
    assert len(set(short)) == 12
    assert max(map(cell_len, short)) <= 16


def test_printing_an_evaluation_loads_nothing_heavy():
    code = (
        "import sys, classifuse as cf\n"
        "cf.report.print_result(cf.evaluate([0, 1, 1], [0.2, 0.7, 0.4]))\n"
        "heavy = {'matplotlib', 'jinja2', 'sklearn', 'numba', 'classifuse.workflows.comparison'}\n"
        "sys.exit(str(heavy & set(sys.modules)) if heavy & set(sys.modules) else 0)"
    )
    run = subprocess.run([sys.executable, "-c", code], capture_output=True)
    assert run.returncode == 0, run.stderr


def test_something_else_is_refused():
    with pytest.raises(cf.ClassifuseError, match="not a dict"):
        report.as_text({})
