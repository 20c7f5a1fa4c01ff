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
