"""Settings for a process that is ours alone. A library call must leave these to its caller."""

import atexit
import ctypes
import gc
import os
import sys

_M_ARENA_MAX = -8  # From glibc's malloc.h.


def tune_process() -> None:
    """Call this before NumPy or Arrow is imported."""
    # Our own threads fill the cores, and idle BLAS threads spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Arrow's allocator would reserve 1 GB of address space, which counts against `ulimit -v`.
    os.environ.setdefault("MIMALLOC_ARENA_RESERVE", "65536")
    os.environ.setdefault("MIMALLOC_ALLOW_THP", "0")  # Its huge pages stay resident once freed.
    # Imports make millions of objects and no garbage, so frequent collections only cost time.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    if sys.platform == "linux" and hasattr(libc := ctypes.CDLL(None), "mallopt"):
        libc.mallopt(_M_ARENA_MAX, 1)  # Each thread's arena would keep its freed arrays.
