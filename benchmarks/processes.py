"""Timing whole processes, with their peak memory."""

import os
import resource
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

CLASSIFUSE = [sys.executable, "-m", "classifuse"]


class Usage(NamedTuple):
    seconds: float
    megabytes: float


def measure(command: Sequence[object], folder: Path, cap: int | None = None) -> Usage:
    """Run a command that must succeed. `cap` limits the bytes that it may allocate."""

    def limit() -> None:
        # A function here also makes the child fork, so that it does not inherit our peak memory.
        if cap:
            resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))

    # An installed package comes with its bytecode, as the peers do. A checkout must write its own.
    settings = {**os.environ, "PYTHONDONTWRITEBYTECODE": ""}
    start = time.perf_counter()
    with (folder / "log.txt").open("w") as log:
        child = subprocess.Popen(
            list(map(str, command)),
            cwd=folder,
            env=settings,
            stdout=log,
            stderr=log,
            preexec_fn=limit,
        )
        _, status, usage = os.wait4(child.pid, 0)
    child.returncode = status
    if status:
        raise RuntimeError((folder / "log.txt").read_text())
    return Usage(time.perf_counter() - start, usage.ru_maxrss / 1024)


def race_commands(
    commands: Mapping[str, Sequence[object]], folder: Path, rounds: int = 3
) -> dict[str, Usage]:
    """Each command's fastest run. They take turns, so noise falls on all alike."""
    runs = [{name: measure(it, folder) for name, it in commands.items()} for _ in range(rounds)]
    return {name: min(run[name] for run in runs) for name in commands}


def in_child(function: str, *arguments: object) -> None:
    """Call `module.function` in another process, to keep this one, and so its forks, small."""
    module = function.rpartition(".")[0]
    code = f"import {module}; {function}(*{arguments!r})"
    subprocess.run([sys.executable, "-c", code], check=True, cwd=Path(__file__).parents[1])
