"""Paths on the command line: wildcards, and outputs that are refused before the work starts."""

import glob
import os
from collections.abc import Iterable
from pathlib import Path

from classifuse.atomic import check_outputs


def expand(arguments: Iterable[str]) -> list[str]:
    """Expand wildcards, which Windows shells leave to the program. A real name stays as it is."""
    return [
        path
        for given in arguments
        for path in ([] if os.path.exists(given) else sorted(glob.glob(given))) or [given]  # noqa: PTH110, PTH207
    ]


def check_paths(outputs: Iterable[Path | None], inputs: Iterable[Path | str | None]) -> None:
    """`inputs` may hold NAME=FILE arguments, and folders whose files are read."""
    wanted = [output for output in outputs if output is not None]
    if not wanted:
        return
    sources: list[Path] = []
    for given in (str(source) for source in inputs if source is not None):
        parts = given.split("=")
        for path in (Path("=".join(parts[i:]) or given) for i in range(len(parts))):
            sources += [path, *path.glob("*")]
    check_outputs(wanted, sources)
