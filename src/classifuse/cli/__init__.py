"""The command line: arguments, a call, a print.

Commands import what they need when they run, so that `--help` and small jobs start quickly.
"""

import os
import signal
import sys
from collections.abc import Callable, Sequence

from cyclopts import App, CycloptsError, Parameter

from classifuse import __version__
from classifuse.cli.compare import compare, train
from classifuse.cli.demo import demo
from classifuse.cli.evaluate import evaluate
from classifuse.cli.predict import predict
from classifuse.cli.process import run_in_own_process
from classifuse.cli.showing import COMMAND_LINE, say
from classifuse.cli.study import study
from classifuse.errors import ClassifuseError

app = App(
    name="classifuse",
    help="""Combine several classifiers into a better one, and say honestly how good it is.

For example,

    classifuse compare oof/*.csv --labels labels.csv --save blend.cfz
    classifuse predict test/*.csv --model blend.cfz -o submission.csv
""",
    help_format="markdown",
    version=__version__,
    default_parameter=Parameter(negative=()),
    result_action="return_value",
    suppress_keyboard_interrupt=False,
)
_COMMANDS: list[Callable[..., None]] = [demo, evaluate, compare, train, predict, study]
for position, command in enumerate(_COMMANDS):
    app.command(command, sort_key=position)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit code. Bad input gives 2 and one message."""
    if arguments is None:
        return run_in_own_process(lambda: main(sys.argv[1:]))
    tokens = list(arguments)
    COMMAND_LINE.set(("classifuse", *tokens))
    # As an exception, a polite kill removes partial files on its way out.
    earlier = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        app(tokens, print_error=False, exit_on_error=False)
        sys.stdout.flush()
    except (ClassifuseError, CycloptsError) as error:
        say(f"error: {error}")
        return 2
    except MemoryError:
        say("error: This job needs more memory than is free. Try fewer methods or --jobs 1.")
        return 2
    except KeyboardInterrupt:
        say("Interrupted.")
        return 130
    except OSError as error:
        # Python would flush standard output once more as it exits, and fail again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if isinstance(error, BrokenPipeError):  # The reader, such as `head`, has seen enough.
            return 141
        say(f"error: {error}")
        return 2
    finally:
        signal.signal(signal.SIGTERM, earlier)
    return 0
