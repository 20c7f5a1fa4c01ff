import csv
import html
import io
from dataclasses import replace

import pytest
from markdown_it import MarkdownIt

import classifuse as cf
from classifuse.report import study_table
from tests.report import results
from tests.report.results import FOREIGN, MARKUP


def test_csv_holds_the_exact_errors():
    study = results.study()
    rows = {row["dataset"]: row for row in csv.DictReader(io.StringIO(study_table(study, "csv")))}
    for name, found in study.datasets.items():
        for method, score in found.methods.items():
            assert float(rows[name][method]) == score.error
    assert float(rows["(mean)"]["oracle"]) == study.oracle.error


def test_csv_has_the_published_rows_and_no_formula():
    study = results.paper_study()
    study = replace(study, datasets={"=1+1": study.datasets["iris"]})
    rows = {row["dataset"]: row for row in csv.DictReader(io.StringIO(study_table(study, "csv")))}
    assert rows["'=1+1 (published)"]["dt"] == "0.0267"
    assert not any(name.startswith("=") for name in rows)


def test_markdown_renders_names_as_text_and_the_best_in_bold():
    study = results.study()
    rendered = MarkdownIt().enable("table").render(study_table(study, "markdown"))
    for name in MARKUP + FOREIGN:
        assert f"<td>{html.escape(name)}</td>" in rendered
    for found, row in zip(study.datasets.values(), rendered.split("<tr>")[2:], strict=False):
        lowest = f"<strong>{100 * found.methods[found.best[0]].error:.2f}</strong>"
        assert row.count("<strong>") == row.count(lowest) == len(found.best)


def test_latex_escapes_every_special_character():
    study = results.study()
    study = replace(study, datasets={**study.datasets, r"*\&%#~^": study.datasets["_x"]})
    lines = study_table(study, "latex").splitlines()
    assert {
        r"\textless{}b\textgreater{}x\textless{}/b\textgreater{}",
        r"\$a\_\{\$",
        r"{[}red{]}x",
        r"\_x",
        r"a\textbar{}b",
        r"{*}\textbackslash{}\&\%\#\textasciitilde{}\textasciicircum{}",
    } <= {line.split(" & ")[0] for line in lines}
    assert lines[0] == r"\begin{tabular}{lrrrrrr}"
    assert {line.count(" & ") for line in lines if line.endswith(r"\\")} == {6}
    assert rf"\textbf{{{100 * study.mean[study.best].error:.2f}}}" in lines[-3]


def test_bad_requests_are_refused():
    with pytest.raises(cf.ClassifuseError, match="csv, markdown or latex"):
        study_table(results.study(), "rtf")
    with pytest.raises(cf.ClassifuseError, match="needs a Study"):
        study_table(results.evaluation(2))
