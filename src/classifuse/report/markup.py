"""Filling the HTML templates. Every value is escaped unless it is marked as markup."""

from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from classifuse.report.summaries import summarise
from classifuse.report.terminal import MOST_ROWS
from classifuse.workflows.result import Result


def as_notebook_html(result: Result) -> str:
    """The verdict and its tables, with no style sheet, so that the notebook's own applies."""
    return fill("notebook.html", summary=summarise(result, MOST_ROWS))


def fill(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(values)


@cache
def _environment() -> Environment:
    return Environment(
        loader=PackageLoader("classifuse.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
