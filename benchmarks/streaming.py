"""`predict` and hard-label `evaluate` on Parquet files larger than the memory that they may use."""

import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.harness import make_pool, print_table
from benchmarks.processes import CLASSIFUSE, in_child, measure

MEMBERS, CLASSES = 5, 4
BLOCK = 1_000_000
CAP = 2 * 10**9
FILES = [f"m{member}.parquet" for member in range(MEMBERS)]


def _columns(values: np.ndarray) -> dict[str, np.ndarray]:
    return {f"prob_{i}": values[:, i] for i in range(CLASSES)}


def write_files(folder: str, n_rows: int) -> None:
    """Members whose rows are each in another order, labels, and a fitted `auto`."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    import classifuse as cf

    values, y = make_pool(BLOCK + 3, MEMBERS, CLASSES)  # Row `id` holds profile `id % len(y)`.
    named = cf.Profiles(values, [Path(file).stem for file in FILES], np.arange(CLASSES), y=y)
    cf.save(cf.make_fuser(random_state=0).fit(named[:20_000]), f"{folder}/model.cfz")

    def write(name, seed, columns_of):
        ids = np.random.default_rng(seed).permutation(n_rows)
        tables = (
            pa.table({"id": some, **columns_of(some % len(y))})
            for some in np.split(ids, range(BLOCK, n_rows, BLOCK))
        )
        first = next(tables)
        with pq.ParquetWriter(f"{folder}/{name}", first.schema, use_dictionary=False) as writer:
            writer.write_table(first)
            for table in tables:
                writer.write_table(table)

    for member, file in enumerate(FILES):
        write(file, member, lambda rows, member=member: _columns(values[rows, member]))
    write("labels.parquet", MEMBERS, lambda rows: {"label": y[rows]})
    write("hard.parquet", 0, lambda rows: {"prediction": values[rows, 0].argmax(axis=1)})


def check_output(folder: str, n_rows: int) -> None:
    """Every streamed row must equal the answer given in memory, in the first file's order."""
    import pyarrow.parquet as pq

    import classifuse as cf

    values, _ = make_pool(BLOCK + 3, MEMBERS, CLASSES)
    model = cf.load(f"{folder}/model.cfz")
    probabilities, predicted = model.predict_proba(values), model.predict(values)
    order, done = np.random.default_rng(0).permutation(n_rows), 0
    for batch in pq.ParquetFile(f"{folder}/out.parquet").iter_batches(BLOCK):
        ids = batch["id"].to_numpy()
        np.testing.assert_array_equal(ids, order[done : done + len(ids)])
        np.testing.assert_array_equal(batch["prediction"], predicted[ids % len(values)])
        for name, expected in _columns(probabilities[ids % len(values)]).items():
            np.testing.assert_array_equal(batch[name], expected)
        done += len(ids)
    assert done == n_rows


def main(sizes: tuple[int, ...] = (5_000_000, 50_000_000)) -> None:
    commands = {
        "predict": [*FILES, "--model", "model.cfz", "-o", "out.parquet"],
        "evaluate": ["hard.parquet", "--labels", "labels.parquet"],
    }
    rows = []
    for n_rows in sizes:
        with tempfile.TemporaryDirectory() as name:
            in_child("benchmarks.streaming.write_files", name, n_rows)
            for job, arguments in commands.items():
                seconds, megabytes = measure([*CLASSIFUSE, job, *arguments], Path(name), CAP)
                rows.append([f"`{job}`", f"{n_rows:,}", f"{seconds:.1f} s", f"{megabytes:.0f} MB"])
            in_child("benchmarks.streaming.check_output", name, n_rows)
    print_table("Streaming under a 2 GB cap", ["Command", "Rows", "Time", "Peak memory"], rows)


if __name__ == "__main__":
    main(*([tuple(map(int, sys.argv[1:]))] if sys.argv[1:] else []))
