import json
import shutil
from contextlib import chdir
from typing import NamedTuple

import pytest

from classifuse.cli import main
from classifuse.io.examples import write_examples
from classifuse.workflows.demo import make_example


class Finished(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.code == 0, self.err
        return json.loads(self.out)


@pytest.fixture(scope="session")
def example_files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("examples")
    write_examples(make_example(0, 1), folder)
    return folder


@pytest.fixture
def run(example_files, tmp_path, capfd, monkeypatch):
    """Run a command line in a folder of the demo's files."""
    shutil.copytree(example_files, tmp_path, dirs_exist_ok=True)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))

    def run_line(line):
        code = main(line.split() if isinstance(line, str) else line)
        return Finished(code, *capfd.readouterr())

    with chdir(tmp_path):
        yield run_line
