"""Speed of every fuser: against NumPy, on one row, across shapes, and at ten times the rows.

python -m benchmarks.fusers [rules] [row] [shapes] [growth] [METHOD...]
"""

import sys
import timeit
import tracemalloc
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from sklearn.linear_model import LogisticRegression

import classifuse as cf
from benchmarks.harness import make_pool, print_table, race
from classifuse.arrays import Array, Floats
from classifuse.fusion import FUSERS

SHAPES = [(100, 3, 2), (20_000, 25, 10), (200_000, 2, 2), (2_000, 200, 4), (2_000, 3, 1_000)]
RULE_SHAPES = [
    (100_000, 25, 10),
    (1_000_000, 3, 2),
    (10_000, 200, 4),
    (20_000, 10, 100),
    (2_000, 10, 1_000),
]
ONE_ROW_TARGETS = ("auto", "dt", "mudt", "knt", "soft-knt")


def _votes(values: Floats) -> Array:
    n_rows, _, n_classes = values.shape
    cells = values.argmax(axis=2) + n_classes * np.arange(n_rows)[:, None]
    return np.bincount(cells.ravel(), minlength=n_rows * n_classes).reshape(n_rows, n_classes)


def _trimmed(values: Floats) -> Array:
    cut = values.shape[1] // 5
    return np.sort(values, axis=1)[:, cut : values.shape[1] - cut].mean(axis=1)


# These check nothing, and know neither missing members nor ties.
PLAIN_NUMPY: dict[str, Callable[[Floats], Array]] = {
    "majority": _votes,
    "min": lambda values: values.min(axis=1),
    "max": lambda values: values.max(axis=1),
    "mean": lambda values: values.mean(axis=1),
    "median": lambda values: np.median(values, axis=1),
    "product": lambda values: np.log(values).sum(axis=1),
    "trimmed-mean": _trimmed,
    "borda": lambda values: values.argsort(axis=2).argsort(axis=2).sum(axis=1),
}


def _title(shape: Sequence[int]) -> str:
    return " × ".join(f"{length:,}" for length in shape)


def _plain_predict(name: str, values: Floats) -> Array:
    return PLAIN_NUMPY[name](values).argmax(axis=1)


def rules(names: Sequence[str]) -> None:
    table = {name: [name] for name in names if name in PLAIN_NUMPY}
    for shape in RULE_SHAPES:
        values, _ = make_pool(*shape)
        for name, row in table.items():
            fuser = cf.make_fuser(name).fit(values[:1])
            fuser.predict(values[:1])
            contenders = {
                "ours": partial(fuser.predict, values),
                "numpy": partial(_plain_predict, name, values),
            }
            best = race(contenders)
            row.append(f"{best['ours'] * 1e3:.1f} ms, {best['numpy'] / best['ours']:.1f}×")
    print_table(
        "Fixed rules: time of predict, and speed against the plain NumPy expression (target 2×)",
        ["Rule", *map(_title, RULE_SHAPES)],
        table.values(),
    )


def row(names: Sequence[str]) -> None:
    values, y = make_pool(3_000, 25, 10)
    flat = values.reshape(len(values), -1)
    peer = LogisticRegression(tol=0.01).fit(flat, y)
    table = []
    for name in names:
        fuser = cf.make_fuser(name, random_state=0).fit(values, y)
        calls = {
            "predict_proba": partial(fuser.predict_proba, values[:1]),
            "predict": partial(fuser.predict, values[:1]),
            "peer": partial(peer.predict_proba, flat[:1]),
        }
        best = race(
            {key: partial(timeit.timeit, call, number=100) for key, call in calls.items()}, 7
        )
        peer_time = best.pop("peer")
        cells = [f"{seconds * 1e4:.1f} µs, {seconds / peer_time:.3f}" for seconds in best.values()]
        target = "0.1" if name in ONE_ROW_TARGETS or not fuser.learns else ""
        table.append([name, *cells, f"{peer_time * 1e4:.1f} µs", target])
    print_table(
        "One row of 25 members × 10 classes: time, and its ratio to LogisticRegression's",
        ["Method", "predict_proba", "predict", "LogisticRegression.predict_proba", "Target"],
        table,
    )


def _seconds(name: str, values: Floats, y: Array) -> tuple[float, float]:
    fuser = cf.make_fuser(name, random_state=0)
    best = race(
        {"fit": partial(fuser.fit, values, y), "predict": partial(fuser.predict, values)}, 1
    )
    return best["fit"], best["predict"]


def _pool(rows: int, members: int, classes: int) -> tuple[Floats, Array]:
    """A pool in which every class has a row."""
    values, y = make_pool(rows, members, classes)
    y[:classes] = np.arange(classes)
    return values, y


def _compile(names: Sequence[str]) -> None:
    """The neighbour search has other kernels for few, many and wide rows."""
    for shape in [(100, 5, 4), (3_000, 5, 4), (30_000, 5, 4), (3_200, 1, 1_000)]:
        for name in names:
            _seconds(name, *_pool(*shape))


def shapes(names: Sequence[str]) -> None:
    _compile(names)
    pools = {_title(shape): _pool(*shape) for shape in SHAPES}
    values, y = pools[_title(SHAPES[2])]
    pools[f"{_title(SHAPES[2])}, text labels"] = values, np.array(["negative", "positive"])[y]

    def cell(name: str, values: Floats, y: Array) -> str:
        return " / ".join(f"{seconds * 1e3:,.1f}" for seconds in _seconds(name, values, y))

    print_table(
        "Milliseconds to fit / to predict as many rows",
        ["Method", *pools],
        ([name, *(cell(name, *pool) for pool in pools.values())] for name in names),
    )


def _peak_bytes(name: str, values: Floats, y: Array) -> int:
    tracemalloc.start()
    _seconds(name, values, y)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return peak


def growth(names: Sequence[str]) -> None:
    _compile(names)
    small, large = _pool(10_000, 10, 5), _pool(100_000, 10, 5)

    def figures(name: str) -> list[str]:
        before, after = ([*_seconds(name, *p), _peak_bytes(name, *p)] for p in (small, large))
        ratios = [f"{new / old:.1f}×" for old, new in zip(before, after, strict=True)]
        return [name, *ratios, f"{after[2] / large[0].nbytes:.2f}"]

    print_table(
        "Growth from 10,000 to 100,000 rows of 10 members × 5 classes, to fit and to predict",
        ["Method", "Fit time", "Predict time", "Peak memory", "Peak ÷ the input's size"],
        map(figures, names),
    )


def main() -> None:
    words = sys.argv[1:]
    names = [name for name in FUSERS if name in words] or list(FUSERS)
    parts = (rules, row, shapes, growth)
    for part in [part for part in parts if part.__name__ in words] or parts:
        part(names)


if __name__ == "__main__":
    main()
