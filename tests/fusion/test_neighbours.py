"""The neighbour search against sorting all float64 distances."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from classifuse.fusion.neighbours import NeighbourSearch


def all_distances(queries, points):
    flat = points.reshape(len(points), -1)
    return np.array([np.sqrt(np.nansum((flat - row.ravel()) ** 2, axis=1)) for row in queries])


def check(points, queries, k):
    search = NeighbourSearch(points)
    found, distances = search.nearest(queries, k), all_distances(queries, points)
    assert_array_equal(found, np.argsort(distances, axis=1, kind="stable")[:, :k])
    assert_allclose(search.distances(queries, found), np.take_along_axis(distances, found, 1))


@pytest.mark.parametrize("n_points", [1, 31, 33, 500, 1_025, 9_000])
@pytest.mark.parametrize("n_columns", [1, 3, 40])
@pytest.mark.parametrize("k", [1, 7, 150])
def test_agrees_with_sorting(n_points, n_columns, k):
    rng = np.random.default_rng(n_points + n_columns)
    check(rng.normal(size=(n_points, n_columns)), rng.normal(size=(37, n_columns)), k)


@pytest.mark.parametrize("n_points", [200, 3_000])
@pytest.mark.parametrize(
    "distort",
    [
        pytest.param(lambda x: np.round(2 * x), id="many ties"),
        pytest.param(lambda x: x + 1.7e9, id="far from zero"),
        pytest.param(lambda x: np.sign(x) + 1e-9 * x, id="differences below float32"),
        pytest.param(lambda x: x * 1e25, id="squares overflow float32"),
        pytest.param(lambda x: x * 1e60, id="values overflow float32"),
        pytest.param(lambda x: x * 1e-30, id="squares underflow float32"),
    ],
)
@pytest.mark.parametrize("gaps", [0, 0.3])
def test_stays_exact_where_float32_is_not(n_points, distort, gaps):
    rng = np.random.default_rng(0)
    points, queries = distort(rng.normal(size=(n_points, 3))), distort(rng.normal(size=(70, 3)))
    queries[rng.random(queries.shape) < gaps] = np.nan
    check(points, queries, 5)


@pytest.mark.parametrize("n_classes", [3, 40, 160])
def test_equally_near_templates_come_in_the_order_that_the_row_prefers(n_classes):
    rng = np.random.default_rng(0)
    codes = np.repeat(np.arange(n_classes), 20)
    templates = np.eye(n_classes)[rng.integers(n_classes, size=(len(codes), 4))]
    queries = np.eye(n_classes)[rng.integers(n_classes, size=(50, 4))]
    found = NeighbourSearch(templates, codes).nearest(queries, 9)
    for row, distances, ours in zip(queries, all_distances(queries, templates), found, strict=True):
        keys = [
            (distance, -row[:, code].sum(), tuple(-row[:, code]))
            for distance, code in zip(distances, codes, strict=True)
        ]
        assert ours.tolist() == sorted(range(len(keys)), key=keys.__getitem__)[:9]


@pytest.mark.parametrize("k", [1, 10, 40])
@pytest.mark.parametrize("scale", [1e-25, 1, 1e12, 1e30])
def test_peaked_profiles_of_many_classes(k, scale):
    rng = np.random.default_rng(0)
    logits = rng.normal(size=(1_300, 2, 80)) + rng.normal(size=(1_300, 1, 80))
    peaked = np.exp(logits * rng.uniform(0, 12, (1_300, 1, 1)))
    points, queries = np.split(
        (scale * peaked / peaked.sum(2, keepdims=True)).reshape(-1, 160), [1_200]
    )
    queries[::9, :80] = np.nan
    search = NeighbourSearch(points)
    found, distances = search.nearest(queries, k), all_distances(queries, points)
    # Saturated profiles are equally far to the last digits, so distances are compared, not points.
    assert_allclose(np.take_along_axis(distances, found, 1), np.sort(distances)[:, :k], rtol=1e-12)
    assert all(len(set(row)) == k for row in found)


def test_holds_no_matrix_of_all_queries_and_points():
    rng = np.random.default_rng(0)
    search, queries = NeighbourSearch(rng.random((50_000, 2))), rng.random((50_000, 2))
    search.nearest(queries[:1], 3)
    tracemalloc.start()
    search.nearest(queries, 3)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6
