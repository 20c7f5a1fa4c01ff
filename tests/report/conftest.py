from functools import cache

import pytest

from classifuse import report
from tests.report.results import EXAMPLES


@pytest.fixture(scope="session")
def page_of(tmp_path_factory):
    """The path of an example's page, which is written once."""

    @cache
    def write(name):
        path = tmp_path_factory.mktemp("pages") / "report.html"
        report.write_page(EXAMPLES[name](), path, command=["classifuse", "run", "<b>x</b>.csv"])
        return path

    return write
