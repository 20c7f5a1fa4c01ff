"""The pools on which fusers' accuracy is measured: saved ones, and harder ones made from them."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedKFold

from benchmarks.harness import DATA, make_pool
from classifuse.arrays import Floats, Ints


class Pool(NamedTuple):
    """Each fold from 0 is predicted by a fuser fitted on the other rows; fold -1 only trains."""

    profiles: Floats
    y: Ints
    folds: Ints


def saved_pools() -> dict[str, Pool]:
    files = {path.stem: np.load(path) for path in sorted((DATA / "pools").glob("*.npz"))}
    return {
        name: Pool(file["profiles"], file["y"].astype(int), file["fold"])
        for name, file in files.items()
    }


def stratified(profiles: Floats, y: Ints, seed: int = 0) -> Pool:
    folds = np.empty(len(y), dtype=int)
    splits = StratifiedKFold(5, shuffle=True, random_state=seed).split(y, y)
    for fold, (_, test) in enumerate(splits):
        folds[test] = fold
    return Pool(profiles, y, folds)


def real_pools() -> dict[str, Pool]:
    """Practitioners' own predictions, whose rows line up by position."""
    real = DATA / "real"
    images = [np.load(path) for path in sorted((real / "cifar100").glob("*.npz"))]
    texts = [pd.read_csv(path) for path in sorted((real / "covid-fake-news").glob("*.csv"))]
    flares = [pd.read_csv(path) for path in sorted((real / "mallorn-tde").glob("*.csv"))]
    by_class = np.hstack([table.filter(regex="_[Cc]lass[01]$") for table in texts])
    positive = np.hstack([table.filter(like="_prob") for table in flares])
    return {
        "cifar100": stratified(
            np.stack([file["predictions"] for file in images], axis=1), images[0]["ground_truth"]
        ),
        "covid-fake-news": stratified(by_class.reshape(-1, 6, 2), texts[0]["Label"].to_numpy()),
        "mallorn-tde": stratified(
            np.stack([1 - positive, positive], axis=2), flares[0]["target"].to_numpy()
        ),
    }


def stress_cases(pools: list[Pool]) -> Iterator[tuple[str, list[Pool]]]:
    rng = np.random.default_rng(0)

    def trained_on(count: int, profiles: Floats, y: Ints) -> Pool:
        return Pool(profiles, y, np.where(rng.permutation(len(y)) < count, -1, 0))

    def changed(change: Callable[[Floats], Floats]) -> list[Pool]:
        return [Pool(change(p), y, np.where(folds < 3, -1, 0)) for p, y, folds in pools]

    def with_useless(count: int) -> Callable[[Floats], Floats]:
        return lambda p: np.hstack([p, rng.dirichlet(np.ones(p.shape[2]), (len(p), count))])

    def generated(rows: int, members: int, classes: int) -> list[Pool]:
        made = (make_pool(rows + 3000, members, classes, seed) for seed in range(5))
        return [trained_on(rows, *each) for each in made]

    def good_at_some_classes() -> Pool:
        y, logits = rng.integers(6, size=5000), rng.normal(size=(5000, 6, 6))
        logits[np.arange(5000), :, y] += rng.uniform(0, 2, (6, 6))[y]
        return trained_on(2000, np.exp(logits) / np.exp(logits).sum(axis=2, keepdims=True), y)

    def noisy_truth(rows: int, members: int) -> Pool:
        truth = rng.dirichlet(np.full(3, 0.5), rows + 3000)
        supports = rng.gamma(10 * truth[:, None] + 0.01, size=(len(truth), members, 3))
        y = rng.multinomial(1, truth).argmax(axis=1)
        return trained_on(rows, supports / supports.sum(axis=2, keepdims=True), y)

    def with_gaps(profiles: Floats) -> Floats:
        return np.where(rng.random((*profiles.shape[:2], 1)) < 0.3, np.nan, profiles)

    yield "100 training rows", [trained_on(100, p, y) for p, y, _ in pools for _ in range(5)]
    yield "10 useless members added", changed(with_useless(10))
    yield "100 members, 93 of them useless", changed(with_useless(93))
    yield "10 copies of one member added", changed(lambda p: np.hstack([p, *[p[:, [1]]] * 10]))
    yield "30% of predictions missing", changed(with_gaps)
    yield "hard labels", changed(lambda p: np.eye(p.shape[2])[p.argmax(axis=2)])
    yield "generated: 100 members, 100 rows", generated(100, 100, 3)
    yield "generated: 100 classes, 100 rows", generated(100, 5, 100)
    yield "generated: 100 classes, 2,000 rows", generated(2000, 5, 100)
    yield "generated: skill differs by class", [good_at_some_classes() for _ in range(5)]
    for rows, members in [(100, 7), (100, 100), (1000, 100)]:
        name = f"generated: the mean is ideal, {members} members, {rows:,} rows"
        yield name, [noisy_truth(rows, members) for _ in range(10)]
