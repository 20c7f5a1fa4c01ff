"""The exact neighbour search behind the template fusers and dynamic selection."""

from functools import cached_property

import numpy as np

from classifuse.arrays import Floats, Ints
from classifuse.fusion.base import Fuser
from classifuse.kernels.distances import PANEL, TILE, empty_panels
from classifuse.kernels.nearest_list import exact_distances
from classifuse.kernels.neighbours import box_bounds, pack_points, search
from classifuse.kernels.peaked_rows import LARGEST_NORM, search_peaked
from classifuse.parallel import row_blocks

# Bounds pay only from these sizes on. Boxes around templates are looser than a k-d tree's.
_POINTS_FOR_BOXES, _TEMPLATES_FOR_BOXES = 1_024, 3_072
_POINTS_FOR_PEAKS, _COLUMNS_FOR_PEAKS = 768, 128
_BOUNDS_HELD = 2**20
_NO_BOUNDS = np.empty((0, 0), np.float32)
_NO_INDICES = np.empty(0, np.intp)


class NeighbourSearch:
    """Finds the nearest of some points by Euclidean distance, leaving out a query's NaN columns.

    Points that are many lie in leaves, each with a box around it. A leaf is skipped when its box
    is farther away than the k-th nearest point so far. Among many columns, a query that is large
    on only a few skips points by a bound from those few.
    """

    def __init__(self, points: Floats, classes: Ints | None = None) -> None:
        """Index (points, columns), of which equally near ones come in order of position.

        With `classes`, the points are instead templates, (points, members, classes), in order of
        class. Equally near ones then come in the order in which the query prefers their classes.
        """
        self._points = np.ascontiguousarray(points, np.float64).reshape(len(points), -1)
        n_points, n_columns = self._points.shape
        # Centring spares the digits of float32. Any point near the middle will do.
        middle = self._points[:: 1 + n_points // 256].mean(axis=0)
        self._centre = np.clip(middle, -1e30, 1e30).astype(np.float32)
        point_classes = _NO_INDICES if classes is None else classes.astype(np.intp)
        n_classes = 0 if classes is None else points.shape[2]
        # Templates are means, so equal ones can differ in their last digits.
        resolution = 0.0 if classes is None else 1e-13 * float(points.max())

        # Boxes and leaves both cost about the root of the number of points.
        leaf_size = PANEL * max(2, round(n_points**0.5 / PANEL))
        if n_points < (_POINTS_FOR_BOXES if classes is None else _TEMPLATES_FOR_BOXES):
            leaf_size = -(-n_points // PANEL) * PANEL
        self._leaf_panels, self._n_leaves = leaf_size // PANEL, -(-n_points // leaf_size)
        if classes is None:
            order = _sort_into_leaves(self._points, leaf_size)
        else:
            order = np.arange(n_points)
        panels = empty_panels(n_points, n_columns)
        self._boxes = (
            empty_panels(self._n_leaves, n_columns),
            empty_panels(self._n_leaves, n_columns, -np.inf),
        )
        pack_points(self._points, order, self._centre, leaf_size, panels, *self._boxes)
        self._lanes = (self._centre, panels, order)
        self._ties = (point_classes, n_classes, resolution)

        self._peaks = None
        if n_points >= _POINTS_FOR_PEAKS and n_columns >= _COLUMNS_FOR_PEAKS:
            norms = np.einsum("pc,pc->p", self._points, self._points)
            if norms.max() < LARGEST_NORM and _are_peaked(self._points):
                self._peaks = (np.ascontiguousarray(self._points.T, np.float32), norms.astype("f4"))

    def nearest(self, queries: Floats, k: int) -> Ints:
        """Each query's k nearest points, or all if there are fewer, nearest first."""
        queries, k = queries.reshape(len(queries), -1), min(k, len(self._points))
        if self._peaks is None:
            return self._scan(queries, k)
        found, done = np.empty((len(queries), k), np.intp), np.empty(len(queries), bool)
        search_peaked(queries, self._points, *self._ties, *self._peaks, found, done)
        if not done.all():
            found[~done] = self._scan(queries[~done], k)
        return found

    def distances(self, queries: Floats, found: Ints) -> Floats:
        """The distance from each query to each point found for it."""
        return exact_distances(queries.reshape(len(queries), -1), self._points, found)

    def _scan(self, queries: Floats, k: int) -> Ints:
        fixed = (self._points, *self._lanes, *self._ties, k, self._leaf_panels)
        if self._n_leaves == 1:
            return search(queries, *fixed, _NO_BOUNDS, _NO_INDICES, _NO_INDICES)
        width = -(-self._n_leaves // PANEL) * PANEL
        parts = []
        for rows in row_blocks(len(queries), max(1, _BOUNDS_HELD // width)):
            block = queries[rows]
            bounds = np.empty((len(block) + TILE, width), np.float32)
            box_bounds(block, self._centre, *self._boxes, bounds)
            homes = bounds[: len(block)].argmin(axis=1)
            parts.append(search(block, *fixed, bounds, np.argsort(homes), homes))
        return np.concatenate(parts)


class NeighbourFuser(Fuser):
    """A fuser with a search, which is not saved but built again from the fitted arrays."""

    def _make_search(self) -> NeighbourSearch:
        raise NotImplementedError

    @cached_property
    def _search(self) -> NeighbourSearch:
        return self._make_search()

    def _index_points(self) -> None:
        self._search = self._make_search()


def _are_peaked(points: Floats) -> bool:
    """Whether a typical point has nine tenths of its squared norm on a sixteenth of its columns."""
    squares = np.sort(points[:: 1 + len(points) // 32] ** 2, axis=1)
    top = squares[:, -points.shape[1] // 16 :]
    return bool(top.sum() > 0.9 * squares.sum())


def _sort_into_leaves(points: Floats, leaf_size: int) -> Ints:
    """The order of a k-d tree: halve the points across their widest column, level by level."""
    n_points, n_columns = points.shape
    n_levels = (-(-n_points // leaf_size) - 1).bit_length()
    order = np.arange(n_points)
    for level in reversed(range(n_levels)):
        half = leaf_size << level
        # Nodes are full but for the last, whose spare places sort to its end.
        n_nodes = (n_points + half - 1) // (2 * half)
        nodes = np.resize(order, (n_nodes, 2 * half))
        sample = points[nodes[:, :: half // 16]]
        with np.errstate(all="ignore"):  # Any column will do where squares overflow.
            widest = sample.var(axis=1).argmax(axis=1)
        values = points.ravel().take(nodes * n_columns + widest[:, None])
        values.ravel()[n_points:] = np.inf
        moves = np.argpartition(values, half, axis=1) + 2 * half * np.arange(n_nodes)[:, None]
        moves = moves[moves < n_points]
        order[: len(moves)] = order[moves]
    return order
