"""The speed of `auto` beside scikit-learn's logistic stacking, and how it grows with the array."""

import timeit
import warnings
from collections.abc import Iterator
from functools import partial

from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

import classifuse as cf
from benchmarks.harness import make_pool, print_table, race
from benchmarks.pools import saved_pools
from classifuse.arrays import Floats, Ints

SHAPES = [
    (100, 3, 2),
    (1_000, 5, 3),
    (6_000, 7, 2),
    (5_000, 25, 2),
    (20_000, 10, 2),
    (100_000, 25, 2),
    (5_000, 7, 10),
    (5_000, 100, 3),
    (5_000, 3, 100),
    (1_000_000, 5, 2),
    (100_000, 25, 10),
]
START = (20_000, 10, 10)
GROWN = [(2_000_000, 10, 10), (20_000, 100, 10), (20_000, 10, 100), (20_000, 10, 1_000)]


def named(shape: tuple[int, ...]) -> str:
    return " × ".join(f"{size:,}" for size in shape)


def timed_pools() -> Iterator[tuple[str, Floats, Ints]]:
    """Generated pools, then the public two-class pools of thousands of rows, if they are there."""
    for shape in SHAPES:
        yield named(shape), *make_pool(*shape)
    for name, pool in saved_pools().items():
        if len(pool.y) >= 2_000 and pool.profiles.shape[2] == 2:
            yield f"{name}, {named(pool.profiles.shape)}", pool.profiles, pool.y


def fit_times() -> None:
    rows = []
    for name, profiles, y in timed_pools():
        contenders = {
            "auto": partial(cf.make_fuser("auto").fit, profiles, y),
            "stacking": partial(LogisticRegression().fit, profiles.reshape(len(y), -1), y),
        }
        auto, stacking = race(contenders, rounds=3 if profiles.size > 1e5 else 15).values()
        times = (f"{seconds * 1e3:,.1f} ms" for seconds in (auto, stacking))
        rows.append((name, *times, f"{stacking / auto:.1f}×", "1×"))
    header = ("Rows × members × classes", "`auto`", "Logistic stacking", "Speed-up", "Target")
    print_table("Fitting", header, rows)


def growth() -> None:
    def seconds(shape: tuple[int, int, int]) -> tuple[float, int]:
        profiles, y = make_pool(*shape)
        fit = partial(cf.make_fuser("auto").fit, profiles, y)
        return race({"auto": fit}, rounds=2)["auto"], profiles.size

    first, cells = seconds(START)
    rows = [
        (named(shape), f"{taken:.2f} s", f"{size / cells:.0f}×", f"{taken / first:.1f}×")
        for shape, (taken, size) in zip(GROWN, map(seconds, GROWN), strict=True)
    ]
    header = ("Rows × members × classes", "Fit", "Array", "Time (target: no more)")
    print_table(f"Growth from {named(START)}", header, rows)


def other_work() -> None:
    profiles, y = make_pool(100_000, 25, 10)
    flat = profiles.reshape(len(y), -1)
    auto = cf.make_fuser("auto").fit(profiles[:5000], y[:5000])
    stacking = LogisticRegression().fit(flat[:5000], y[:5000])
    one_row = [
        min(timeit.repeat(partial(model.predict_proba, rows[:1]), number=500, repeat=5)) / 500
        for model, rows in [(auto, profiles), (stacking, flat)]
    ]
    narrow = profiles[:80_000, :10].copy()
    times = race(
        {
            "`auto` predicts 100,000 × 25 × 10": partial(auto.predict_proba, profiles),
            **{
                f"`{name}` fits 80,000 × 10 × 10": partial(
                    cf.make_fuser(name).fit, narrow, y[:80_000]
                )
                for name in ("auto", "greedy", "log-linear")
            },
        }
    )
    share = f"{one_row[0] * 1e6:.1f} µs, {one_row[0] / one_row[1]:.2f} of stacking's (target 0.1)"
    rows = [(name, f"{seconds * 1e3:.0f} ms") for name, seconds in times.items()]
    print_table("Other work", ("Work", "Time"), [("`auto` predicts one row", share), *rows])


def main() -> None:
    # Stacking keeps its default of 100 iterations, even where it would need more.
    warnings.simplefilter("ignore", ConvergenceWarning)
    fit_times()
    growth()
    other_work()


if __name__ == "__main__":
    main()
