"""classifuse study"""

import hashlib
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from classifuse import report
from classifuse.atomic import atomic_output, check_outputs
from classifuse.cli.options import (
    FOLDS,
    OUTPUT,
    READING,
    Folds,
    Output,
    PoolName,
    Reading,
    Scheduler,
    given,
    method_names,
    workers,
)
from classifuse.cli.paths import check_paths, expand
from classifuse.cli.showing import COMMAND_LINE, progress_bar, say, show
from classifuse.errors import ClassifuseError
from classifuse.io.options import flag, items

if TYPE_CHECKING:
    from classifuse.dataset import Dataset

_FOLDS = 10
_TABLE_FORMATS: dict[str, Any] = {".csv": "csv", ".md": "markdown", ".tex": "latex"}


def study(
    tables: list[Path] | None = None,
    /,
    *,
    paper: bool = False,
    data_dir: Path | None = None,
    datasets: str | None = None,
    pool: PoolName | None = None,
    methods: Annotated[list[str] | None, Parameter(consume_multiple=False)] = None,
    networks: int | None = None,
    export: Annotated[list[Path] | None, Parameter(consume_multiple=False)] = None,
    checkpoint: Path | None = None,
    scheduler: Scheduler = None,
    folds: Folds = FOLDS,
    output: Output = OUTPUT,
    reading: Reading = READING,
) -> None:
    """Compare fusion methods across data sets. An interrupted study resumes when it is rerun.

    For example,

        classifuse study wine.csv iris.csv --target class --export table.tex
        classifuse study --paper --report paper.html

    Args:
        tables: The data sets. Name their column of classes with --target.
        paper: Follow Min and Cho's protocol, and show the published figures beside ours.
        data_dir: A folder with the paper's ten data sets. Without it they come from OpenML.
        datasets: Only these of the paper's data sets, separated by commas.
        pool: The members: default, or paper for bagged networks.
        methods: Method names separated by commas, or all. By default the paper's, and auto.
        networks: The number of bagged networks.
        export: Write the table of errors to this .csv, .md or .tex file. May be repeated.
        checkpoint: A folder that keeps finished folds, even after the study ends.
    """
    exports = export or []
    tables = [Path(table) for table in expand(map(str, tables or []))]
    check_paths([output.report, *exports], [*tables, data_dir])
    for path in exports:
        if path.suffix.lower() not in _TABLE_FORMATS:
            raise ClassifuseError(f"Cannot export to {path}: end its name in .csv, .md or .tex.")
    if not (tables or paper or data_dir):
        raise ClassifuseError("Give the tables to study, or --paper for the published study.")
    if tables and (data_dir or datasets):
        raise ClassifuseError(
            "--data-dir and --datasets choose the paper's data, so give no tables."
        )
    if not tables and (unused := given(reading)):
        option = flag(next(iter(unused)))
        raise ClassifuseError(f"{option} describes your own tables, not the paper's data.")

    with workers(scheduler, output.jobs) as n_jobs, _kept_folds(checkpoint) as folder:
        from classifuse.io.paper_data import load_paper_data
        from classifuse.workflows.study import study

        data = (
            _read(tables, reading) if tables else load_paper_data(data_dir, items(datasets) or None)
        )
        told = [note for table in data.values() for note in table.notes]
        say(*told)
        with progress_bar("Folds") as progress:
            result = study(
                data,
                pool=pool,
                methods=method_names(methods),
                cv=folds.resampling(_FOLDS),
                paper=paper,
                n_members=networks,
                random_state=output.seed,
                n_jobs=n_jobs,
                progress=progress,
                checkpoint=folder,
            )
        for name, found in result.datasets.items():
            say(*(f"{name}: {note}" for note in found.notes if note not in told))
        for path in exports:
            text = report.study_table(result, _TABLE_FORMATS[path.suffix.lower()])
            with atomic_output(path) as partial:
                partial.write_text(text, encoding="utf-8")
        show(result, output)


def _read(tables: list[Path], reading: Reading) -> "dict[str, Dataset]":
    from classifuse.io.features import read_dataset

    names = [Path(table.name.removesuffix(".gz")).stem for table in tables]
    if len(set(names)) < len(names):
        names = [str(table) for table in tables]
    return {
        name: read_dataset(table, **given(reading))
        for name, table in zip(names, tables, strict=True)
    }


@contextmanager
def _kept_folds(chosen: Path | None) -> Iterator[Path | None]:
    """The user's folder; or else one in their cache, which goes once the study has finished."""
    if chosen is not None:
        yield chosen
        return
    command = hashlib.sha256(ascii((Path.cwd(), COMMAND_LINE.get())).encode()).hexdigest()[:16]
    cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111
    folder = Path(cache, "classifuse", f"study-{command}")
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        check_outputs([folder / "fold"])
    except (OSError, ClassifuseError):  # With a read-only home, a study runs but cannot resume.
        yield None
        return
    try:
        yield folder
    except BaseException:
        if not any(folder.iterdir()):
            folder.rmdir()
        raise
    shutil.rmtree(folder, ignore_errors=True)
