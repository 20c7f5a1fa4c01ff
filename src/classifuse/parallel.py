"""Threads for array work, and joblib tasks for work that may leave this machine."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any, TypeAlias, TypeVar

from classifuse.errors import ClassifuseError

Item = TypeVar("Item")
Output = TypeVar("Output")

# Called with the steps done and the steps in all.
Progress: TypeAlias = Callable[[int, int], None]

_CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
_MOST_THREADS = 256


def count_jobs(n_jobs: int | None) -> int:
    """Resolve `n_jobs`: None and -1 mean every core, -2 all but one."""
    if n_jobs == 0:
        raise ClassifuseError("The number of jobs cannot be 0; use -1 for every core.")
    if n_jobs is None:
        return _CORES
    return n_jobs if n_jobs > 0 else max(1, _CORES + 1 + n_jobs)


def row_blocks(n_rows: int, size: int) -> list[slice]:
    """Cut rows into blocks. The cuts do not depend on the jobs, so neither do results."""
    return [slice(start, min(start + size, n_rows)) for start in range(0, n_rows, size)]


def map_threads(
    function: Callable[[Item], Output], items: Sequence[Item], n_jobs: int | None = None
) -> list[Output]:
    """Map work that releases the GIL over threads of this process, in order.

    joblib polls every 10 ms, which is longer than many whole kernels take.
    """
    n_threads = min(count_jobs(n_jobs), len(items))
    if n_threads <= 1:
        return [function(item) for item in items]
    waiting = enumerate(items)
    outputs: dict[int, Output] = {}
    errors: dict[int, BaseException] = {}

    def work() -> None:
        while not errors and (taken := next(waiting, None)):
            position, item = taken
            try:
                outputs[position] = function(item)
            except BaseException as error:
                errors[position] = error

    helpers = [_threads().submit(work) for _ in range(n_threads - 1)]
    work()  # The caller works too, rather than being woken for every result.
    for helper in helpers:
        if not helper.cancel():
            helper.result()
    if errors:
        raise errors[min(errors)]  # The one that a single thread would have met.
    return [outputs[position] for position in range(len(items))]


@cache
def _threads() -> ThreadPoolExecutor:
    """Threads start only when none is idle, and are kept: starting one outlasts a small kernel."""
    return ThreadPoolExecutor(max(_MOST_THREADS, _CORES), thread_name_prefix="classifuse")


def forget_threads() -> None:
    """Let the kept threads end once they are idle. Later maps start new ones."""
    _threads.cache_clear()


if hasattr(os, "register_at_fork"):  # A forked child has none of its parent's threads.
    os.register_at_fork(after_in_child=forget_threads)


def map_tasks(
    function: Callable[..., Output],
    arguments: Sequence[tuple[object, ...]],
    n_jobs: int | None = None,
    *,
    prefer: str = "processes",
    progress: Progress | None = None,
) -> Iterator[Output]:
    """Yield `function(*each)` in order, from joblib's active backend, which may be Dask."""
    outputs: Iterable[Output]
    if n_jobs == 1:  # Dask ignores n_jobs, and would send a task's inner work out again.
        outputs = (function(*each) for each in arguments)
    else:
        from joblib import Parallel, delayed

        jobs = -1 if n_jobs is None else count_jobs(n_jobs)
        run = Parallel(n_jobs=jobs, prefer=prefer, return_as="generator")
        # Dask would scatter bare arguments, and scattered data dies with its worker.
        outputs = run(delayed(_call)(function, each) for each in arguments)
    for done, output in enumerate(outputs, start=1):
        if progress:
            progress(done, len(arguments))
        yield output


def _call(function: Callable[..., Output], arguments: tuple[object, ...]) -> Output:
    return function(*arguments)


def one_native_thread() -> Any:
    """Hold BLAS and OpenMP to one thread. Our tasks fill the cores, and sums keep one order."""
    return _native_threads().limit(limits=1)


@cache
def _native_threads() -> Any:
    """Finding the loaded libraries takes milliseconds, so it is done once."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
