"""The neighbour search against sorting all float64 distances."""

import os
import platform
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from classifuse.fusion.neighbours import NeighbourSearch
from classifuse.kernels.nearest_list import UNANSWERED


def all_distances(queries, points):
    flat = points.reshape(len(points), -1).astype(float)
    return np.array([np.sqrt(np.nansum((flat - row.ravel()) ** 2, axis=1)) for row in queries])


def check(points, queries, k):
    search = NeighbourSearch(points)
    found, distances = search.nearest(queries, k), all_distances(queries, points)
    assert_array_equal(found, np.argsort(distances, axis=1, kind="stable")[:, :k])
    assert_allclose(search.distances(queries, found), np.take_along_axis(distances, found, 1))
    return search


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


def share_proved_by_sketches(search, queries, k):
    return (search._scan(queries, k, search._sketches)[:, 0] != UNANSWERED).mean()


@pytest.mark.parametrize(("n_points", "n_columns"), [(33_000, 16), (9_001, 61), (700, 803)])
@pytest.mark.parametrize("k", [1, 7, 40])
def test_sketches_answer_most_rows_of_ordinary_data(n_points, n_columns, k):
    rng = np.random.default_rng(k)
    rows = rng.normal(size=(n_points + 70, 12)) @ rng.normal(size=(12, n_columns))
    queries, points = np.split(rows + 0.3 * rng.normal(size=rows.shape), [70])
    assert share_proved_by_sketches(check(points, queries, k), queries, k) > 0.9


@pytest.mark.parametrize(
    "distort",
    [
        pytest.param(lambda x: np.round(x / 2), id="many ties"),
        pytest.param(lambda x: x + 1.7e9, id="far from zero"),
        pytest.param(lambda x: x**5, id="heavy tails"),
        pytest.param(lambda x: np.where(np.abs(x) > 3.4, 40 * x, x), id="clipped outliers"),
        pytest.param(lambda x: np.sign(x[:, :1]) + 1e-4 * x, id="differences below a step"),
        pytest.param(lambda x: x * 0.5 ** np.arange(32), id="unlike ranges"),
        pytest.param(lambda x: x * 1e25, id="squares overflow float32"),
        pytest.param(lambda x: x * 1e60, id="values overflow float32"),
        pytest.param(lambda x: x * 1e-30, id="squares underflow float32"),
        pytest.param(lambda x: x * 0, id="all equal"),
    ],
)
def test_stays_exact_where_sketches_and_axes_are_not(distort):
    rng = np.random.default_rng(0)
    points, queries = rng.normal(size=(17_000, 32)), rng.normal(size=(60, 32))
    queries[:20] = points[:20] + 0.01 * queries[:20]
    queries[20:25] *= 10
    points, queries = distort(points), distort(queries)
    queries[-5:, ::3] = np.nan
    assert check(points, queries, 5)._sketches is not None


def test_float32_points_are_compared_in_float64():
    rng = np.random.default_rng(0)
    rows = (rng.integers(3, size=(17_050, 32)) / 3 + 1e-6 * rng.random((17_050, 32))).astype("f4")
    check(rows[50:], rows[:50], 7)


def test_a_neighbour_that_rounding_pushes_away_is_found():
    # Columns from 0 to 204 give steps of one, with the grid's lines at the halves.
    points = np.random.default_rng(0).normal(102, 70, size=(10_000, 64)).clip(0, 204)
    query = np.full((1, 64), 100.99)
    points[1] = 105.01  # 4.02 away in each column, but 5 in the sketches.
    points[2:12] = 96.89 - 0.01 * np.arange(10)[:, None]  # Farther, but 4 in the sketches.
    search = check(points, query, 3)
    assert search._sketches.sketch(query).step == 1
    assert search._scan(query, 3, search._sketches).tolist() == [[1, 2, 3]]


@pytest.mark.parametrize("n_rows", [1, 3, 33])
def test_few_rows_among_wide_templates(n_rows):
    rng = np.random.default_rng(0)
    codes = np.repeat(np.arange(160), 20)
    rows = np.eye(160)[np.resize(codes, 3_200 + n_rows), None]
    rows += rng.random(rows.shape) / 4
    templates, queries = np.split(rows, [3_200])
    queries[1::2, :, :9] = np.nan
    found = NeighbourSearch(templates, codes).nearest(queries, 25)
    assert_array_equal(found, np.argsort(all_distances(queries, templates), axis=1)[:, :25])


@pytest.mark.skipif(platform.machine() != "x86_64", reason="The byte instruction is of x86.")
def test_sketches_work_without_the_instruction_for_bytes(tmp_path):
    name = test_sketches_answer_most_rows_of_ordinary_data.__name__
    script = f"import runpy; runpy.run_path({__file__!r})[{name!r}](9_001, 61, 7)"
    generic = {"NUMBA_CPU_NAME": "generic", "NUMBA_CACHE_DIR": str(tmp_path)}
    subprocess.run([sys.executable, "-c", script], env=os.environ | generic, check=True)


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
