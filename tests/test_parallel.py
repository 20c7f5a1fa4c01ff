import os
import subprocess
import sys
import threading

import pytest

from classifuse.parallel import map_threads


def test_outputs_keep_the_order_of_the_items():
    assert map_threads(lambda item: -item, range(1000), 4) == [-item for item in range(1000)]


def test_the_earliest_items_error_is_raised_even_if_it_comes_last():
    second_failed = threading.Event()

    def fail(item):
        if item == 0:
            second_failed.wait(10)
        second_failed.set()
        raise ValueError(f"item {item}")

    with pytest.raises(ValueError, match="item 0"):
        map_threads(fail, range(50), 2)


def test_nested_maps_finish_with_more_jobs_than_threads():
    def inner(item):
        return sum(map_threads(lambda other: item * other, range(30), 30))

    assert map_threads(inner, range(30), 30) == [435 * item for item in range(30)]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_gets_threads_of_its_own():
    code = """
import os, threading
from classifuse.parallel import map_threads

def meet():
    both = threading.Barrier(2, timeout=30)
    map_threads(lambda _: both.wait(), range(2), 2)

meet()
if os.fork():
    raise SystemExit(os.waitstatus_to_exitcode(os.wait()[1]))
meet()
"""
    subprocess.run([sys.executable, "-c", code], check=True)
