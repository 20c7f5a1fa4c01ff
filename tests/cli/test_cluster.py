"""A real scheduler and two worker processes, on loopback only."""

import os
import signal
import socket
import threading
from pathlib import Path

import pandas as pd
import pytest

distributed = pytest.importorskip("distributed")

STUDY = "study small.csv --target digit --pool paper --networks 3 --methods auto,knt --json"


@pytest.fixture(scope="module")
def client():
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            worker_dashboard_address="127.0.0.1:0",
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as connected,
    ):
        yield connected


@pytest.fixture
def small(run):
    pd.read_csv("table.csv").query("digit < 3")[:150].to_csv("small.csv", index=False)


def tasks_done(client):
    return sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())


@pytest.mark.usefixtures("small")
@pytest.mark.parametrize(
    "line",
    [
        "compare oof/*.csv --labels labels.csv --methods auto,knt --json",
        "train small.csv --target digit --pool paper --methods mean --json",
        "predict test/*.csv --method mean",
        f"{STUDY} --folds 3",
    ],
)
def test_a_cluster_gives_the_local_result(run, client, line):
    before = tasks_done(client)
    remote = run(f"{line} --scheduler {client.scheduler.address}")
    assert remote.code == 0, remote.err
    assert tasks_done(client) > before
    assert remote.out == run(line).out


@pytest.mark.usefixtures("small")
def test_a_killed_worker_changes_nothing(run, client):
    line, done_at_kill = f"{STUDY} --folds 40", []
    victim = next(iter(client.run(os.getpid).values()))

    finished = threading.Event()

    def kill_midway():
        while not finished.wait(0.002):
            if done := list(Path("kept").glob("*.json")):
                os.kill(victim, signal.SIGKILL)
                done_at_kill.append(len(done))
                return

    killer = threading.Thread(target=kill_midway)
    killer.start()
    try:
        remote = run(f"{line} --checkpoint kept --scheduler {client.scheduler.address}")
    finally:
        finished.set()
        killer.join()
    assert 0 < done_at_kill[0] < 40
    assert remote.json == run(line).json


def test_an_unreachable_scheduler_is_named(run):
    with socket.socket() as unused:  # Bound but not listening, so nothing else can have the port.
        unused.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unused.getsockname()[1]}"
        finished = run(f"compare oof/*.csv --labels labels.csv --scheduler {address}")
    assert finished.code == 2
    assert f"Cannot reach a Dask scheduler at {address}" in finished.err
