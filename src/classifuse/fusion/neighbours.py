"""The exact neighbour search behind the template fusers and dynamic selection."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from classifuse.arrays import Floats, Ints
from classifuse.fusion.base import Fuser
from classifuse.fusion.batch import as_floats
from classifuse.fusion.leaves import LeafIndex
from classifuse.fusion.sketches import SketchIndex
from classifuse.kernels.distances import empty_panels, pack_points
from classifuse.kernels.nearest_list import UNANSWERED, exact_distances
from classifuse.kernels.neighbours import search
from classifuse.kernels.peaked_rows import LARGEST_NORM, search_peaked
from classifuse.kernels.sketches import MOST_COLUMNS

# Shortcuts pay only from these sizes on. Boxes around templates are looser than a k-d tree's.
_POINTS_FOR_BOXES, _TEMPLATES_FOR_BOXES = 1_024, 3_072
_POINTS_FOR_PEAKS, _COLUMNS_FOR_PEAKS = 768, 128
_CELLS_FOR_SKETCHES, _COLUMNS_FOR_SKETCHES = 2**19, 16
_NO_INDICES = np.empty(0, np.intp)


class NeighbourSearch:
    """Finds the nearest of some points by Euclidean distance, leaving out a query's NaN columns.

    Points that are many lie in leaves, each with a box around it. A leaf is skipped when its box
    is farther away than the k-th nearest point so far. Among many columns, two shortcuts come
    before the scan in float32, and answer the rows whose neighbours they can prove: a bound from
    a row's few large columns, and a scan of sketches, which have one byte for each column.
    """

    def __init__(self, points: Floats, classes: Ints | None = None, n_jobs: int | None = 1) -> None:
        """Index (points, columns), of which equally near ones come in order of position.

        With `classes`, the points are instead templates, (points, members, classes), in order of
        class. Equally near ones then come in the order in which the query prefers their classes.
        """
        self._points = as_floats(points).reshape(len(points), -1)
        n_points, n_columns = self._points.shape
        point_classes = _NO_INDICES if classes is None else classes.astype(np.intp)
        n_classes = 0 if classes is None else points.shape[2]
        # Templates are means, so equal ones can differ in their last digits.
        resolution = 0.0 if classes is None else 1e-13 * float(points.max())
        self._problem = (self._points, point_classes, n_classes, resolution)
        # Centring spares the digits of float32. Any point near the middle will do.
        sample = self._points[:: 1 + n_points // 256].astype(np.float64)
        self._centre = np.clip(sample.mean(axis=0), -1e30, 1e30).astype(np.float32)

        self._order: Ints = np.arange(n_points)
        self._leaves = None
        if n_points >= (_POINTS_FOR_BOXES if classes is None else _TEMPLATES_FOR_BOXES):
            in_order = classes is not None
            self._leaves = LeafIndex(self._points, self._centre, in_order=in_order, n_jobs=n_jobs)
            self._order = self._leaves.order

        self._peaks = self._sketches = None
        # Many templates lie about equally far from a row, so sketches seldom tell them apart.
        is_large = classes is None and self._points.size >= _CELLS_FOR_SKETCHES
        if is_large and _COLUMNS_FOR_SKETCHES <= n_columns <= MOST_COLUMNS:
            self._sketches = SketchIndex(self._points, self._order, sample, n_jobs)
        is_wide = n_columns >= _COLUMNS_FOR_PEAKS * (4 if self._sketches else 1)
        if n_points >= _POINTS_FOR_PEAKS and is_wide and _are_peaked(sample):
            norms = np.einsum("pc,pc->p", self._points, self._points, dtype=np.float64)
            if norms.max() < LARGEST_NORM:
                self._peaks = (np.ascontiguousarray(self._points.T, np.float32), norms.astype("f4"))
        if self._peaks is None and self._sketches is None:
            self._panels = self._pack_panels()

    def nearest(self, queries: Floats, k: int) -> Ints:
        """Each query's k nearest points, or all if there are fewer, nearest first."""
        queries, k = queries.reshape(len(queries), -1), min(k, len(self._points))
        if self._peaks is None:
            return self._by_sketches(queries, k)
        found = search_peaked(queries, *self._problem, *self._peaks, k)
        return _complete(found, queries, self._by_sketches)

    def distances(self, queries: Floats, found: Ints) -> Floats:
        """The distance from each query to each point found for it."""
        return exact_distances(queries.reshape(len(queries), -1), self._points, found)

    def _by_sketches(self, queries: Floats, k: int) -> Ints:
        if self._sketches is None:
            return self._scan(queries, k)
        return _complete(self._scan(queries, k, self._sketches), queries, self._scan)

    def _scan(self, queries: Floats, k: int, sketches: SketchIndex | None = None) -> Ints:
        leaves = None
        if self._leaves is not None:  # Sketches leave the rows with gaps unanswered.
            leaves = self._leaves.locate(queries, serve_gaps=sketches is None)
        return search(
            queries,
            *self._problem,
            self._centre,
            self._panels if sketches is None else sketches.panels,
            self._order,
            k,
            leaves,
            None if sketches is None else sketches.sketch(queries),
        )

    @cached_property
    def _panels(self) -> Floats:
        """The points in float32. Where the shortcuts answer every row, they are never made."""
        return self._pack_panels()

    def _pack_panels(self) -> Floats:
        panels = empty_panels(*self._points.shape)
        pack_points(self._points, self._order, self._centre, panels)
        return panels


def _complete(found: Ints, queries: Floats, slower: Callable[[Floats, int], Ints]) -> Ints:
    """Fill in the rows that a shortcut left unanswered."""
    left = found[:, 0] == UNANSWERED
    if left.any():
        found[left] = slower(queries[left], found.shape[1])
    return found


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
