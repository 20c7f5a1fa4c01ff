"""Reading saved predictions and tables, against pandas and against bare parsing."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from benchmarks.harness import make_pool, print_table, race
from classifuse.io.features import read_dataset
from classifuse.io.member import count_or_read
from classifuse.io.predictions import read_predictions


def write_pool(folder: Path, rows: int, members: int, classes: int, shuffled: bool) -> list[Path]:
    values, y = make_pool(rows, members, classes)
    rng = np.random.default_rng(0)
    names = np.array([f"c{i}" for i in range(classes)])
    pyarrow.csv.write_csv(pa.table({"id": np.arange(rows), "label": names[y]}), folder / "y.csv")
    paths = [folder / f"m{member}_oof.csv" for member in range(members)]
    for member, path in enumerate(paths):
        order = rng.permutation(rows) if shuffled else np.arange(rows)
        scores = {f"prob_{c}": values[order, member, i].astype(float) for i, c in enumerate(names)}
        pyarrow.csv.write_csv(pa.table({"id": order, **scores}), path)
    return paths


def with_pandas(paths: list[Path], labels: Path) -> object:
    ids = pd.read_csv(labels)["id"]
    frames = [pd.read_csv(path).set_index("id").loc[ids] for path in paths]  # index_col is slower.
    return np.stack([frame.to_numpy() for frame in frames], axis=1)


def against_pandas(folder: Path) -> None:
    table = []

    def compare(work: str, ours: object, theirs: object, paths: list[Path]) -> None:
        def parse() -> None:
            for path in paths:
                pyarrow.csv.read_csv(path)

        best = race({"ours": ours, "pandas": theirs, "floor": parse})
        times = [f"{best[name]:.3f} s" for name in best]
        table.append([work, *times, f"{best['pandas'] / best['ours']:.1f}×"])

    labels = folder / "y.csv"
    for rows, members, classes, shuffled in [
        (1_000, 5, 3, False),
        (100_000, 10, 10, False),
        (100_000, 10, 10, True),
        (1_000_000, 3, 2, True),
        (2_000, 200, 4, True),
        (5_000, 4, 500, False),
    ]:
        paths = write_pool(folder, rows, members, classes, shuffled)
        compare(
            f"{members} CSV files, {rows:,} rows, {classes} classes" + ", shuffled" * shuffled,
            lambda paths=paths: read_predictions(paths, labels),
            lambda paths=paths: with_pandas(paths, labels),
            [*paths, labels],
        )

    rng = np.random.default_rng(0)
    path = folder / "table.csv"
    votes = np.array(["cat", "dog", "fox"])[rng.integers(3, size=(2, 3_000_000))]
    pyarrow.csv.write_csv(pa.table({"truth": votes[0], "prediction": votes[1]}), path)
    compare(
        "Counting 3,000,000 hard labels",
        lambda: count_or_read(path),
        lambda: pd.read_csv(path).value_counts(),
        [path],
    )
    features = {f"x{i}": rng.normal(size=100_000) for i in range(30)}
    pyarrow.csv.write_csv(pa.table(features | {"class": votes[0, :100_000]}), path)
    compare(
        "A table of 100,000 rows, 30 features",
        lambda: read_dataset(path),
        lambda: pd.read_csv(path).drop(columns="class").to_numpy(),
        [path],
    )
    header = ["Work", "classifuse", "pandas", "Arrow's parser alone", "Speed-up (target 2×)"]
    print_table("Reading and aligning", header, table)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        against_pandas(Path(folder))


if __name__ == "__main__":
    main()
