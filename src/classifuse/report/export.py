"""A study's table of errors, for spreadsheets, Markdown and LaTeX."""

import csv
import re
from collections.abc import Callable
from io import StringIO
from typing import Literal

from classifuse.errors import ClassifuseError
from classifuse.io.spreadsheet import guard_text
from classifuse.report.summaries.parts import Table
from classifuse.report.summaries.study import error_table
from classifuse.report.text import one_line
from classifuse.workflows.study_result import Study

_MARKDOWN_MARKUP = re.compile(r"[\\`*_\[\]<>|$&~]")
_LATEX_ESCAPES = str.maketrans(
    {special: f"\\{special}" for special in "&%$#_{}"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        # At the start of a row, LaTeX would take these for options of the line break before it.
        "[": "{[}",
        "]": "{]}",
        "*": "{*}",
    }
)


def study_table(study: Study, form: Literal["csv", "markdown", "latex"] = "markdown") -> str:
    """Each method's error on each data set.

    CSV holds unrounded fractions. Markdown and LaTeX hold percentages, with the best in bold.
    """
    if not isinstance(study, Study):
        raise ClassifuseError(f"study_table needs a Study, not a {type(study).__name__}.")
    if form == "csv":
        return _csv(study)
    if form not in ("markdown", "latex"):
        raise ClassifuseError(f"There is no table form {form!r}. Choose csv, markdown or latex.")
    table = error_table(study, len(study.datasets), oracle=True)
    return _markdown(table) if form == "markdown" else _latex(table)


def _csv(study: Study) -> str:
    text = StringIO()
    writer = csv.writer(text, lineterminator="\n")

    def names(*given: str) -> list[str]:
        return [guard_text(one_line(name)) for name in given]

    writer.writerow(names("dataset", *study.methods, "oracle"))
    rows = [(name, it.methods, it.oracle, it.published) for name, it in study.datasets.items()]
    rows.append(("(mean)", study.mean, study.oracle, study.published))
    for name, scores, oracle, _ in rows:
        writer.writerow([*names(name), *(scores[m].error for m in study.methods), oracle.error])
    for name, _, _, published in rows:
        if published:
            figures = [published.get(method) for method in (*study.methods, "oracle")]
            cells = ["" if figure is None else f"{figure:.6g}" for figure in figures]
            writer.writerow([*names(f"{name} (published)"), *cells])
    return text.getvalue()


def _grid(table: Table, escape: Callable[[str], str], bold: str, aside: str) -> list[list[str]]:
    """The header and the rows. `bold` and `aside` are %-formats."""
    grid = [[escape(title) for title in (table.corner, *table.columns)]]
    for row in table.rows:
        name = aside % escape(row.name) if row.style == "aside" else escape(row.name)
        grid.append([name, *(bold % c if i in row.best else c for i, c in enumerate(row.cells))])
    return grid


def _markdown(table: Table) -> str:
    grid = _grid(table, lambda text: _MARKDOWN_MARKUP.sub(r"\\\g<0>", text), "**%s**", "*%s*")
    grid.insert(1, ["---"] + ["---:"] * len(table.columns))
    return "".join(f"| {' | '.join(cells)} |\n" for cells in grid)


def _latex(table: Table) -> str:
    grid = _grid(table, lambda t: t.translate(_LATEX_ESCAPES), r"\textbf{%s}", r"\quad\textit{%s}")
    header, *rows = (" & ".join(cells) + r" \\" for cells in grid)
    lines = [rf"\begin{{tabular}}{{l{'r' * len(table.columns)}}}", r"\hline", header, r"\hline"]
    for row, text in zip(table.rows, rows, strict=True):
        lines += [r"\hline", text] if row.style == "strong" else [text]
    return "\n".join([*lines, r"\hline", r"\end{tabular}", ""])
