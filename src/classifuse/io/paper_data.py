"""The ten data sets of the published study: from a folder, or from OpenML and two generators."""

from collections.abc import Iterable
from http.client import HTTPException
from os import PathLike
from pathlib import Path

import numpy as np
from sklearn.datasets import fetch_openml

from classifuse.arrays import Array, Floats
from classifuse.dataset import Dataset
from classifuse.errors import ClassifuseError, listing
from classifuse.io.features import read_dataset
from classifuse.members.checks import numeric_dataset
from classifuse.workflows.published import PUBLISHED

OPENML_IDS = {
    "breast-cancer": 15,
    "ionosphere": 59,
    "iris": 61,
    "satellite": 182,
    "segmentation": 36,
    "sonar": 40,
    "phoneme": 1489,
    "texture": 40499,
}


def load_paper_data(
    folder: str | PathLike[str] | None = None, names: Iterable[str] | None = None
) -> dict[str, Dataset]:
    """The data sets by name, in the paper's order.

    Args:
        folder: Holds `<name>.csv` for each set, with the classes in a column `class`. Without it,
            eight sets are downloaded from OpenML, and clouds and concentric are generated.
        names: Only these sets.
    """
    wanted = list(PUBLISHED if names is None else names)
    if unknown := [name for name in wanted if name not in PUBLISHED]:
        raise ClassifuseError(f"The paper has no {listing(unknown)}: only {', '.join(PUBLISHED)}.")
    if folder is None:
        return {name: _fetch_or_generate(name) for name in wanted}
    files = {name: Path(folder, f"{name}.csv") for name in wanted}
    if absent := [file.name for file in files.values() if not file.is_file()]:
        raise ClassifuseError(f"The folder {folder} lacks {listing(absent, len(PUBLISHED))}.")
    return {name: read_dataset(file, "class") for name, file in files.items()}


def make_clouds(n_rows: int = 5000, random_state: int | None = 0) -> tuple[Floats, Array]:
    """ELENA's clouds: three Gaussians against one standard normal. The Bayes error is 9.66%."""
    rng = np.random.default_rng(random_state)
    means = np.array([(0, 0), (0, 2), (2, 1), (0, 0)])
    deviations = np.array([(0.2, 0.2), (0.2, 0.2), (0.2, 1), (1, 1)])
    y = rng.permutation(np.arange(n_rows) % 2)
    cloud = np.where(y == 1, 3, rng.choice(3, n_rows, p=[0.25, 0.25, 0.5]))
    return rng.normal(means[cloud], deviations[cloud]), y


def make_concentric(n_rows: int = 2500, random_state: int | None = 0) -> tuple[Floats, Array]:
    """ELENA's concentric: a uniform disc of radius 0.3, inside a ring that reaches to 0.5."""
    rng = np.random.default_rng(random_state)
    radius, angle = 0.5 * np.sqrt(rng.random(n_rows)), rng.uniform(0, 2 * np.pi, n_rows)
    X = 0.5 + radius[:, None] * np.column_stack([np.cos(angle), np.sin(angle)])
    return X, (radius > 0.3).astype(int)


def _fetch_or_generate(name: str) -> Dataset:
    if name not in OPENML_IDS:
        X, y = make_clouds() if name == "clouds" else make_concentric()
        return numeric_dataset(X, y, notes=(f"{name}: generated from ELENA's distribution.",))
    data_id = OPENML_IDS[name]
    try:
        X, y = fetch_openml(
            data_id=data_id, return_X_y=True, as_frame=False, parser="liac-arff", n_retries=1
        )
    except (OSError, HTTPException, ValueError) as error:
        raise ClassifuseError(
            f"Cannot download {name} from OpenML ({error}). "
            "Use --data-dir with a folder that holds the data sets as CSV files."
        ) from error
    complete = ~np.isnan(X).any(axis=1)
    note = f"{name}: the {complete.sum():,} complete rows of OpenML data set {data_id}."
    return numeric_dataset(X[complete], y[complete], notes=(note,))
