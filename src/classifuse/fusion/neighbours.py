"""The exact neighbour search behind the template fusers and dynamic selection."""

from functools import cached_property
from numbers import Integral

import numpy as np

from classifuse.arrays import Floats, Ints
from classifuse.errors import ClassifuseError
from classifuse.fusion.base import Fuser
from classifuse.kernels.distances import PANEL, TILE, make_panels
from classifuse.kernels.neighbours import box_bounds, exact_distances, search
from classifuse.parallel import row_blocks

_LEAVES_WORTH_BOUNDING = 16
_BOUNDS_HELD = 2**20
_NO_BOUNDS = np.empty((0, 0), np.float32)
_NO_INDICES = np.empty(0, np.intp)


class NeighbourSearch:
    """Finds the nearest of some points by Euclidean distance, leaving out a query's NaN columns.

    Points that are many lie in leaves, each with a box around it. A leaf is skipped when its box
    is farther away than the k-th nearest point so far.
    """

    def __init__(self, points: Floats, classes: Ints | None = None) -> None:
        """Index (points, columns), of which equally near ones come in order of position.

        With `classes`, the points are instead templates, (points, members, classes), in order of
        class. Equally near ones then come in the order in which the query prefers their classes.
        """
        self._points = np.ascontiguousarray(points, np.float64).reshape(len(points), -1)
        self._centre = self._points.mean(axis=0)
        with np.errstate(over="ignore"):  # What float32 cannot hold is compared in float64.
            rough = (self._points - self._centre).astype(np.float32)
        self._leaf_panels = max(1, round(len(points) ** 0.5 / PANEL))
        leaf_size = self._leaf_panels * PANEL
        bounded = len(points) >= _LEAVES_WORTH_BOUNDING * leaf_size
        if not bounded:
            self._leaf_panels = -(-len(points) // PANEL)

        self._classes = _NO_INDICES if classes is None else classes.astype(np.intp)
        self._n_classes = 0 if classes is None else points.shape[2]
        # Templates are means, so equal ones can differ in their last digits.
        self._resolution = 0.0 if classes is None else 1e-13 * float(points.max())
        self._order = np.arange(len(points))
        if bounded and classes is None:
            _sort_into_leaves(self._points, self._order, leaf_size)
            rough = rough[self._order]
        self._panels = make_panels(rough)
        self._boxes = None
        if bounded:
            leaves = [rough[rows] for rows in row_blocks(len(rough), leaf_size)]
            self._n_leaves = len(leaves)
            self._boxes = (
                make_panels(np.array([leaf.min(axis=0) for leaf in leaves])),
                make_panels(np.array([leaf.max(axis=0) for leaf in leaves])),
            )

    def nearest(self, queries: Floats, k: int) -> Ints:
        """Each query's k nearest points, or all if there are fewer, nearest first."""
        queries = queries.reshape(len(queries), -1)
        if self._boxes is None:
            return self._search(queries, k, _NO_BOUNDS, _NO_INDICES, _NO_INDICES)
        width = -(-self._n_leaves // PANEL) * PANEL
        parts = []
        for rows in row_blocks(len(queries), max(1, _BOUNDS_HELD // width)):
            block = queries[rows]
            bounds = np.empty((len(block) + TILE, width), np.float32)
            box_bounds(block, self._centre, *self._boxes, bounds)
            bounds[:, self._n_leaves :] = np.inf
            homes = bounds[: len(block)].argmin(axis=1)
            parts.append(self._search(block, k, bounds, np.argsort(homes), homes))
        return np.concatenate(parts)

    def distances(self, queries: Floats, found: Ints) -> Floats:
        """The distance from each query to each point found for it."""
        return exact_distances(queries.reshape(len(queries), -1), self._points, found)

    def _search(self, queries: Floats, k: int, bounds: Floats, order: Ints, homes: Ints) -> Ints:
        return search(
            queries,
            min(k, len(self._points)),
            self._points,
            self._centre,
            self._panels,
            self._order,
            self._classes,
            self._n_classes,
            self._resolution,
            self._leaf_panels,
            bounds,
            order,
            homes,
        )


class NeighbourFuser(Fuser):
    """A fuser with a search, which is not saved but built again from the fitted arrays."""

    def _make_search(self) -> NeighbourSearch:
        raise NotImplementedError

    @cached_property
    def _search(self) -> NeighbourSearch:
        return self._make_search()

    def _index_points(self) -> None:
        self._search = self._make_search()


def check_count(value: object, name: str) -> None:
    """Refuse an option that is not a whole number from 1 up."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < 1:
        raise ClassifuseError(f"{name} must be a whole number from 1 up, not {value!r}.")


def _sort_into_leaves(points: Floats, order: Ints, leaf_size: int) -> None:
    """Rearrange `order` as a k-d tree does: halve it across its widest column, again and again."""
    n_leaves = -(-len(order) // leaf_size)
    if n_leaves > 1:
        sample = points[order[:: max(1, len(order) // 64)]]
        column = np.abs(sample - sample.mean(axis=0)).sum(axis=0).argmax()
        half = n_leaves // 2 * leaf_size
        order[:] = order[np.argpartition(points[order, column], half)]
        _sort_into_leaves(points, order[:half], leaf_size)
        _sort_into_leaves(points, order[half:], leaf_size)
