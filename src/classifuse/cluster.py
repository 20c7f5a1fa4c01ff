"""Sending joblib's tasks to a Dask cluster."""

from collections.abc import Iterator
from contextlib import contextmanager

from classifuse.errors import ClassifuseError

_SECONDS_TO_CONNECT = 3
_SECONDS_FOR_A_WORKER = 20


@contextmanager
def on_cluster(address: str) -> Iterator[int]:
    """Run the block's tasks on the workers of a running scheduler. Yields their thread count."""
    try:
        from distributed import Client
    except ImportError as error:
        raise ClassifuseError("--scheduler needs Dask: install classifuse's dask extra.") from error
    from joblib import parallel_config

    try:
        client = Client(address, timeout=_SECONDS_TO_CONNECT)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise ClassifuseError(
            f"Cannot reach a Dask scheduler at {address}. Start one with `dask scheduler`, and "
            "give the address that it prints."
        ) from error
    with client:
        try:
            client.wait_for_workers(1, timeout=_SECONDS_FOR_A_WORKER)
        except TimeoutError as error:
            raise ClassifuseError(
                f"The scheduler at {address} has no workers. Start one: dask worker {address}"
            ) from error
        with parallel_config(backend="dask"):
            yield sum(client.nthreads().values())
