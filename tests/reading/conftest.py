from pathlib import Path

import pytest


@pytest.fixture
def layouts():
    return Path(__file__).parent / "layouts"


@pytest.fixture
def write(tmp_path):
    """Write a file. In text, ` / ` stands for a line end."""

    def write_file(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, str):
            content = (content.replace(" / ", "\n") + "\n").encode()
        path.write_bytes(content)
        return path

    return write_file
