"""Sorting points into leaves with boxes around them, so that a search can skip whole leaves."""

from functools import cached_property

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
        self._points, self._centre, self._axes = points, centre, None
        if not in_order and n_points >= _POINTS_FOR_AXES and n_columns > _AXES:
            self._axes = _principal_axes(points[:: n_points // _SAMPLE])
        # Boxes and leaves both cost about the root of the number of points.
        self._size = PANEL * max(2, round(n_points**0.5 / PANEL))
        outlines = self._outlines(points, self._axes, n_jobs)
        self.order = np.arange(n_points) if in_order else _tree_order(outlines, self._size)
        self._boxes = self._fit_boxes(outlines)

    def locate(self, queries: Floats, *, serve_gaps: bool) -> leaves.Leaves:
        """The leaves, as the search for these queries needs them.

        A row with gaps has no position along the axes, so those boxes skip nothing for it.
        With `serve_gaps`, queries that have any get boxes on the columns themselves.
        """
        axes, (lows, highs) = self._axes, self._boxes
        if serve_gaps and axes is not None and np.isnan(queries).any():
            axes, (lows, highs) = None, self._column_boxes
        located = leaves.Leaves(
            self._size,
            lows,
            highs,
            self._outlines(queries, axes, 1),
            homes=np.empty(len(queries), np.intp),
            rows_by_home=np.arange(len(queries)),
            panel=np.zeros((lows.shape[1] + 1, PANEL), np.float32),
            at_home=np.zeros(len(lows), np.intp),
        )
        leaves.find_homes(located)
        located.rows_by_home[:] = np.argsort(located.homes)
        return located

    @cached_property
    def _column_boxes(self) -> tuple[Floats, Floats]:
        return self._fit_boxes(self._outlines(self._points, None, 1))

    def _fit_boxes(self, outlines: Floats) -> tuple[Floats, Floats]:
        lows = np.full((-(-len(outlines) // self._size), outlines.shape[1]), np.inf, np.float32)
        highs = -lows
        leaves.fit_boxes(outlines, self.order, self._size, lows, highs)
        return lows, highs

    def _outlines(self, values: Floats, axes: Floats | None, n_jobs: int | None) -> Floats:
        n_rows, n_columns = values.shape
        outlines = np.empty((n_rows, n_columns if axes is None else len(axes)), np.float32)
        map_threads(
            lambda rows: leaves.outline_rows(values[rows], self._centre, axes, outlines[rows]),
            row_blocks(n_rows, max(1, BLOCK_CELLS // n_columns)),
            n_jobs,
        )
        return outlines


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
