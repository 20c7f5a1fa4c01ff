"""classifuse compare and classifuse train"""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from classifuse.cli.options import (
    FOLDS,
    FUSION,
    OUTPUT,
    READING,
    Folds,
    Fusion,
    Output,
    PoolName,
    Reading,
    Scheduler,
    given,
    workers,
)
from classifuse.cli.paths import check_paths, expand
from classifuse.cli.showing import progress_bar, say, show

if TYPE_CHECKING:
    from classifuse.dataset import Dataset
    from classifuse.workflows.comparison import Comparison

_FOLDS = 5
_LARGE = 2**22


def compare(
    files: list[str],
    /,
    *,
    labels: Path | None = None,
    scheduler: Scheduler = None,
    fusion: Fusion = FUSION,
    folds: Folds = FOLDS,
    output: Output = OUTPUT,
    reading: Reading = READING,
) -> None:
    """Find the best way to combine saved predictions, and whether the gain is real.

    For example,

        classifuse compare oof/*.csv --labels labels.csv --save blend.cfz

    Args:
        files: Each member's out-of-fold or held-out predictions, as FILE or NAME=FILE.
        labels: The true classes, unless the files hold them.
    """
    files = expand(files)
    check_paths([fusion.save, output.report], [*files, labels, fusion.costs])
    with workers(scheduler, output.jobs) as n_jobs:
        from classifuse.io.predictions import read_predictions

        profiles = read_predictions(files, labels, **given(reading))
        say(*profiles.notes)
        # Single precision halves the memory. Only ranking could tell, among scores next to 1.
        if profiles.values.size > _LARGE and not (fusion.metric and _ranks(fusion.metric)):
            profiles = replace(profiles, values=profiles.values.astype("float32"))
        with progress_bar("Comparing") as progress:
            from classifuse.workflows.compare import compare

            result = compare(
                profiles,
                cv=folds.resampling(_FOLDS),
                positive=reading.positive,
                random_state=output.seed,
                n_jobs=n_jobs,
                progress=progress,
                **fusion.keywords(),
            )
    _finish(result, fusion.save, output, profiles.notes)


def train(
    table: Path,
    /,
    *,
    pool: PoolName = "default",
    save_predictions: Path | None = None,
    scheduler: Scheduler = None,
    fusion: Fusion = FUSION,
    folds: Folds = FOLDS,
    output: Output = OUTPUT,
    reading: Reading = READING,
) -> None:
    """Train a pool of models on a table, then find the best way to combine them.

    For example,

        classifuse train table.csv --target digit --save model.cfz

    Args:
        table: Features and classes, as CSV, Parquet, xlsx or ARFF. Name the classes with --target.
        pool: Six unlike models, or the paper's 25 bagged networks.
        save_predictions: A folder for each member's out-of-fold predictions.
    """
    check_paths([fusion.save, output.report], [table, fusion.costs])
    told: list[str] = []

    def tell(dataset: "Dataset") -> None:
        told.extend(dataset.notes)
        say(*dataset.notes)

    with workers(scheduler, output.jobs) as n_jobs, progress_bar("Training") as progress:
        from classifuse.io.table_model import train

        result = train(
            table,
            pool=pool,
            cv=folds.resampling(_FOLDS),
            refit=fusion.save is not None,
            save_predictions=save_predictions,
            on_read=tell,
            random_state=output.seed,
            n_jobs=n_jobs,
            progress=progress,
            **fusion.keywords(),
            **given(reading),
        )
    if save_predictions:
        say(f"Wrote the members' out-of-fold predictions to {save_predictions}.")
    _finish(result, fusion.save, output, told)


def _ranks(metric: str) -> bool:
    from classifuse.metrics import get_metric

    return get_metric(metric).area is not None


def _finish(result: "Comparison", path: Path | None, output: Output, told: Iterable[str]) -> None:
    if path is not None:  # First, so that a closed pipe or a failed page cannot lose the model.
        from classifuse.io.model_file import save

        save(result.model, path)
    show(result, output, told)
    if path is not None:
        say(f"Saved {result.selected} to {path}.")
