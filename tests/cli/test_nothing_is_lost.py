import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from classifuse import ClassifuseError
from classifuse.atomic import atomic_output, check_outputs

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and limits")

# Stops the command after the first block has been written, and before the file is complete.
INTERRUPTED = """
import os, sys
from classifuse.cli import main
from classifuse.io import answers

whole = answers.own_layout
def interrupted(*arguments):
    yield from whole(*arguments)
    os.kill(os.getpid(), {signal})
answers.own_layout = interrupted
sys.exit(main(sys.argv[1:]))
"""


def predict_over_old_file(start, example_files, folder, **options):
    (folder / "out.csv").write_text("earlier")
    line = ["predict", example_files / "oof/forest-top.csv", "--method", "mean", "-o", "out.csv"]
    finished = subprocess.run(
        [sys.executable, *start, *line], cwd=folder, capture_output=True, text=True, **options
    )
    assert (folder / "out.csv").read_text() == "earlier"
    assert "Traceback" not in finished.stderr
    return finished


@posix
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGKILL"])
def test_a_signal_leaves_the_earlier_file_whole(example_files, tmp_path, name):
    code = INTERRUPTED.format(signal=int(getattr(signal, name)))
    finished = predict_over_old_file(
        ["-c", code],
        example_files,
        tmp_path,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    )
    assert finished.returncode == (-9 if name == "SIGKILL" else 130)
    assert [path.name for path in tmp_path.iterdir()] == ["out.csv"]


# One fit ends the command while another is at work, as Numba may be in compiling it.
ABANDONED = """
import itertools, os, signal, sys, threading
from classifuse import ClassifuseError
from classifuse.cli import main
from classifuse.workflows import contest

class Library:
    def __del__(self, crash=os._exit):
        crash(70)

os.library, calls = Library(), itertools.count()
def fit(*arguments):
    if next(calls) == 1:
        {failure}
    threading.Event().wait()
contest._fit_fold = fit
signal.signal(signal.SIGINT, signal.default_int_handler)
sys.exit(main())
"""


@posix
@pytest.mark.parametrize(
    ("failure", "code"),
    [("os.kill(os.getpid(), signal.SIGINT)", 130), ("raise ClassifuseError('No fit.')", 2)],
)
def test_nothing_is_unloaded_under_fits_that_still_run(example_files, failure, code):
    line = ["compare", *example_files.glob("oof/*.csv"), "--labels", example_files / "labels.csv"]
    start = [sys.executable, "-c", ABANDONED.format(failure=failure)]
    finished = subprocess.run([*start, *line, "--jobs", "2"], capture_output=True, timeout=120)
    assert finished.returncode == code


@posix
def test_a_full_disk_leaves_the_earlier_file_whole(example_files, tmp_path):
    limited = (
        "import resource, sys; from classifuse.cli import main;"
        "main([*sys.argv[1:-1], 'warm.csv']);"  # Kernels are cached before the cap.
        "resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096)); sys.exit(main(sys.argv[1:]))"
    )
    finished = predict_over_old_file(["-c", limited], example_files, tmp_path)
    assert finished.returncode == 2
    assert "Cannot write out.csv" in finished.stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == ["out.csv", "warm.csv"]


@posix
def test_links_and_permissions_are_kept(tmp_path):
    real, link = tmp_path / "real", tmp_path / "link"
    real.touch(0o600)
    link.symlink_to(real)
    with atomic_output(link) as partial:
        partial.write_text("new")
    assert (link.is_symlink(), real.read_text(), real.stat().st_mode & 0o777) == (
        True,
        "new",
        0o600,
    )
    with pytest.raises(ClassifuseError, match="also an input"):
        check_outputs([link], [real])


@pytest.fixture
def interrupted_training(monkeypatch):
    def interrupt(*arguments, **options):
        raise KeyboardInterrupt

    monkeypatch.setattr("classifuse.io.table_model.train_pool", interrupt)
    monkeypatch.setattr("classifuse.workflows.demo.make_example", interrupt)


@pytest.mark.usefixtures("interrupted_training")
@pytest.mark.parametrize(("pool", "table"), [("default", "svm.csv"), ("paper", "network-07.csv")])
def test_predictions_that_would_replace_the_table_are_refused_before_training(run, pool, table):
    Path("table.csv").rename(table)
    finished = run(f"train {table} --target digit --pool {pool} --save-predictions .")
    assert finished.code == 2
    assert f"{table} is also an input" in finished.err


@pytest.mark.usefixtures("interrupted_training")
@pytest.mark.parametrize(
    "line", ["train table.csv --target digit --save-predictions", "demo --examples"]
)
def test_a_folder_is_checked_first_and_made_last(run, line):
    assert run(f"{line} fresh/inner").code == 130
    assert not Path("fresh").exists()
    for blocked in ("labels.csv", "labels.csv/inner"):
        finished = run(f"{line} {blocked}")
        assert finished.code == 2
        assert f"Cannot make the folder {blocked}" in finished.err
