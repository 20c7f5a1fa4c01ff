"""Sorting points into leaves with boxes around them, so that a search can skip whole leaves."""

import numpy as np

from classifuse.arrays import Floats, Ints
from classifuse.fusion.batch import BLOCK_CELLS
from classifuse.kernels import leaves
from classifuse.kernels.distances import PANEL
from classifuse.parallel import map_threads, one_native_thread, row_blocks

_AXES = 16
_POINTS_FOR_AXES = 4_096
_SAMPLE = 1_024


class LeafIndex:
    """Runs of points, and the box around each run's outlines.

    A row's outline is the row less the centre, in float32. Where there are many points and
    columns, it is only the row's position along the points' principal axes: boxes fit those far
    more tightly, and outlines are never farther apart than their rows.

    Attributes:
        order: The points, leaf by leaf.
    """

    def __init__(
        self, points: Floats, centre: Floats, *, in_order: bool, n_jobs: int | None
    ) -> None:
        """Build a k-d tree, unless points that are alike are `in_order` already."""
        n_points, n_columns = points.shape
        self._centre, self._axes = centre, None
        if not in_order and n_points >= _POINTS_FOR_AXES and n_columns > _AXES:
            self._axes = _principal_axes(points[:: n_points // _SAMPLE])
        # Boxes and leaves both cost about the root of the number of points.
        self._size = size = PANEL * max(2, round(n_points**0.5 / PANEL))
        width = n_columns if self._axes is None else len(self._axes)
        outlines = np.empty((n_points, width), np.float32)
        blocks = row_blocks(n_points, max(1, BLOCK_CELLS // n_columns))
        map_threads(lambda rows: self._outline(points[rows], outlines[rows]), blocks, n_jobs)
        self.order = np.arange(n_points) if in_order else _tree_order(outlines, size)
        self._lows = np.full((-(-n_points // size), width), np.inf, np.float32)
        self._highs = -self._lows
        leaves.fit_boxes(outlines, self.order, size, self._lows, self._highs)

    def locate(self, queries: Floats) -> leaves.Leaves:
        """The leaves, as the search for these queries needs them."""
        n_leaves, n_columns = self._lows.shape
        outlines = np.empty((len(queries), n_columns), np.float32)
        self._outline(queries, outlines)
        located = leaves.Leaves(
            self._size,
            self._lows,
            self._highs,
            outlines,
            homes=np.empty(len(queries), np.intp),
            rows_by_home=np.arange(len(queries)),
            panel=np.zeros((n_columns + 1, PANEL), np.float32),
            at_home=np.zeros(n_leaves, np.intp),
        )
        leaves.find_homes(located)
        located.rows_by_home[:] = np.argsort(located.homes)
        return located

    def _outline(self, rows: Floats, outlines: Floats) -> None:
        leaves.outline_rows(rows, self._centre, self._axes, outlines)


def _principal_axes(sample: Floats) -> Floats:
    """Orthonormal rows along which a sample varies most, by a few rounds of subspace iteration."""
    sample = sample / (np.float64(np.abs(sample).max()) or 1)
    sample -= sample.mean(axis=0)
    axes = sample[: 2 * _AXES].T
    with one_native_thread():
        for _ in range(2):
            axes = np.linalg.qr(sample.T @ (sample @ axes)).Q
        along = sample @ axes
        turn = np.linalg.eigh(along.T @ along).eigenvectors[:, -_AXES:]
        return np.ascontiguousarray((axes @ turn).T)


def _tree_order(outlines: Floats, leaf_size: int) -> Ints:
    """The order of a k-d tree: halve the points across their widest column, level by level."""
    n_points = len(outlines)
    keys = np.arange(n_points)
    for level in reversed(range((-(-n_points // leaf_size) - 1).bit_length())):
        half = leaf_size << level
        leaves.write_split_keys(outlines, 2 * half, keys)
        full = n_points - n_points % (2 * half)  # Nodes are full but for the last.
        keys[:full].reshape(-1, 2 * half).partition(half, axis=1)
        if n_points - full > half:
            keys[full:].partition(half)
    keys &= leaves.POINT_BITS
    return keys
