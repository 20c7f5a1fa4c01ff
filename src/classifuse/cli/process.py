"""Settings for a process that is ours alone. A library call must leave these to its caller."""

import atexit
import ctypes
import gc
import os
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from importlib.abc import MetaPathFinder

_M_ARENA_MAX = -8  # From glibc's malloc.h.


class _WithoutPandas(MetaPathFinder):
    """scikit-learn and Arrow load pandas wherever it is installed, and no command needs it."""

    def find_spec(self, fullname: str, path: object, target: object = None) -> None:
        if fullname == "pandas":
            raise ModuleNotFoundError("The command line does not load pandas.", name=fullname)


def run_in_own_process(command: Callable[[], int]) -> int:
    """Run a command, and return its exit code. Call this before NumPy or Arrow is imported."""
    code = 0

    def skip_teardown() -> None:
        """A failure leaves joblib's threads at work, and they crash if libraries unload."""
        if code and threading.active_count() > 1:
            with suppress(OSError):
                sys.stdout.flush()
            os._exit(code)

    atexit.register(skip_teardown)  # First, so that the libraries' own handlers run before it.
    _tune_process()
    code = command()
    return code


def _tune_process() -> None:
    # Our own threads fill the cores, and idle BLAS threads spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Arrow's allocator would reserve 1 GB of address space, which counts against `ulimit -v`.
    os.environ.setdefault("MIMALLOC_ARENA_RESERVE", "65536")
    os.environ.setdefault("MIMALLOC_ALLOW_THP", "0")  # Its huge pages stay resident once freed.
    # Imports make millions of objects and no garbage, so frequent collections only cost time.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    if not any(it.startswith("--scheduler") for it in sys.argv):  # Dask compares installations.
        sys.meta_path.insert(0, _WithoutPandas())
    if sys.platform == "linux" and hasattr(libc := ctypes.CDLL(None), "mallopt"):
        libc.mallopt(_M_ARENA_MAX, 1)  # Each thread's arena would keep its freed arrays.
