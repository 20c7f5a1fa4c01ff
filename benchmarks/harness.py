"""What the benchmarks share: side-by-side timing, generated pools and Markdown tables."""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np

from classifuse.arrays import Floats, Ints

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


def race(contenders: Mapping[str, Callable[[], object]], rounds: int = 3) -> dict[str, float]:
    """Each contender's best time in seconds. They take turns, so noise falls on all alike."""
    best = dict.fromkeys(contenders, float("inf"))
    for _ in range(rounds):
        for name, work in contenders.items():
            start = time.perf_counter()
            work()
            best[name] = min(best[name], time.perf_counter() - start)
    return best


def make_pool(rows: int, members: int, classes: int, seed: int = 0) -> tuple[Floats, Ints]:
    """Float32 profiles and their truth, from members of unequal skill with partly shared errors."""
    rng = np.random.default_rng(seed)
    y = rng.integers(classes, size=rows)
    logits = rng.standard_normal((rows, members, classes), dtype=np.float32)
    logits += rng.standard_normal((rows, 1, classes), dtype=np.float32)
    logits[np.arange(rows), :, y] += rng.uniform(1.5, 3.0, members).astype(np.float32)
    np.exp(logits, out=logits)
    logits /= logits.sum(axis=2, keepdims=True)
    return logits, y


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a table as the docs hold it."""
    print(f"\n### {title}\n")
    for row in [header, ["---"] * len(header), *rows]:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
