"""Writing the demo's data as the files that a user would have."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from classifuse.errors import ClassifuseError
from classifuse.io.out_of_fold_files import check_folder, write_members
from classifuse.io.output import as_column, write_table
from classifuse.workflows.demo import Example

_NAMES = (
    "oof", "test", "labels.csv", "test-labels.csv", "table.csv", "new.csv", "sample_submission.csv"
)  # fmt: skip


def check_unused(folder: Path) -> None:
    """Refuse a folder in which the examples would replace or join the user's own files."""
    check_folder(folder)
    for name in _NAMES:
        if (folder / name).exists():
            raise ClassifuseError(f"{folder / name} exists already. Give --examples a new folder.")


def write_examples(example: Example, folder: Path) -> None:
    """Predictions, labels and feature tables, for the training and the test rows."""
    parts = (
        (example.out_of_fold, "oof", "labels.csv", "table.csv"),
        (example.test, "test", "test-labels.csv", "new.csv"),
    )
    for profiles, predictions, labels, table in parts:
        write_members(replace(profiles, y=None), folder / predictions)
        rows = np.asarray(profiles.ids)
        ids, truth = {"id": as_column(rows)}, {"digit": as_column(example.digits[rows])}
        pixels = {f"pixel_{i}": as_column(it) for i, it in enumerate(example.pixels[rows].T)}
        write_table([ids | truth], folder / labels)
        write_table([ids | pixels | (truth if profiles.y is not None else {})], folder / table)
    write_table([ids | {"digit": as_column(np.zeros_like(rows))}], folder / "sample_submission.csv")
