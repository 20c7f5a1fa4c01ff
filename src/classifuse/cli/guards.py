"""Refusing, before the work starts, outputs that cannot be written or that would replace input."""

from collections.abc import Iterable
from pathlib import Path

from classifuse.atomic import check_outputs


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
