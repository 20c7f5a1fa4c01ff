"""What the command line shows: results on standard output; notes and progress on standard error."""

import json
import shlex
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING

from classifuse import report

if TYPE_CHECKING:
    from classifuse.cli.options import OutputOptions
    from classifuse.parallel import Progress
    from classifuse.workflows.result import Result

COMMAND_LINE: ContextVar[tuple[str, ...]] = ContextVar("command_line")

_SECONDS_BETWEEN_LOG_LINES = 10


def say(*messages: str) -> None:
    """Tell the user, on standard error."""
    for message in messages:
        print(report.printable(message), file=sys.stderr)


def show(result: "Result", output: "OutputOptions", told: Iterable[str] = ()) -> None:
    """Print a result and write its page. Notes that were `told` earlier are not repeated."""
    said = set(told)
    say(*(note for note in getattr(result, "notes", ()) if note not in said))
    say(*(f"warning: {warning}" for warning in getattr(result, "warnings", ())))
    if output.json:
        print(json.dumps(result.to_dict(), indent=2, allow_nan=False))
    else:
        report.print_result(result)
    if output.report:
        sys.stdout.flush()
        report.write_page(result, output.report, command=shlex.join(COMMAND_LINE.get()))
        say(f"Report: {output.report.resolve()}")


@contextmanager
def progress_bar(title: str) -> Iterator["Progress"]:
    """A bar on a terminal. A log gets a plain line now and then, and only on long work."""
    if not sys.stderr.isatty():
        last = time.monotonic()

        def log(done: int, total: int) -> None:
            nonlocal last
            if time.monotonic() - last > _SECONDS_BETWEEN_LOG_LINES:
                last = time.monotonic()
                say(f"{title}: {done} of {total}")

        yield log
        return
    from rich import progress
    from rich.console import Console

    columns = (*progress.Progress.get_default_columns(), progress.MofNCompleteColumn())
    with progress.Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(title, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
