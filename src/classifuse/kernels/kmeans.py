"""Weighted k-means, and the passes over profiles that lead up to it."""

import numpy as np

from classifuse.arrays import Array, Floats, Ints
from classifuse.kernels.compile import REORDER, kernel
from classifuse.kernels.distances import PANEL, TILE, store_tile, tile_distances


@kernel()
def fingerprints(values: Floats, multipliers: Array, keys: Array) -> None:
    """Hash each row to 64 bits, with one odd multiplier for each column."""
    for row in range(len(values)):
        key = np.uint64(0)
        for column in range(values.shape[1]):
            value = np.float64(values[row, column]) + 0.0  # Adding zero turns -0.0 into 0.0.
            bits = np.float64(value if value == value else np.inf).view(np.uint64)
            key += (bits ^ (bits >> np.uint64(32)) ^ np.uint64(1)) * multipliers[column]
        for _ in range(2):
            key = (key ^ (key >> np.uint64(31))) * np.uint64(0xBF58476D1CE4E5B9)
        keys[row] = key


@kernel()
def add_rows(
    values: Floats, rows: Ints, groups: Ints, weights: Floats, sums: Floats, totals: Floats
) -> None:
    """Add each weighted row to its group's sums, and its weight to the totals, except at NaN."""
    for index in range(len(rows)):
        row, group, weight = rows[index], groups[index], weights[index]
        for column in range(values.shape[1]):
            value = values[row, column]
            sums[group, column] += weight * value if value == value else 0.0
            totals[group, column] += weight if value == value else 0.0


@kernel()
def column_ranges(values: Floats) -> Floats:
    """Each column's largest value less its least, leaving out NaN; 0 if there is only NaN."""
    lows, highs = np.empty(values.shape[1]), np.empty(values.shape[1])
    for column in range(values.shape[1]):
        lows[column], highs[column] = np.inf, -np.inf
    for row in range(len(values)):
        for column in range(values.shape[1]):
            value = values[row, column]
            lows[column] = value if value < lows[column] else lows[column]
            highs[column] = value if value > highs[column] else highs[column]
    for column in range(values.shape[1]):
        highs[column] = max(0.0, highs[column] - lows[column])
    return highs


@kernel()
def gather_points(
    values: Floats, rows: Ints, columns: Array, fill: Floats, scale: float, points: Floats
) -> None:
    """Copy rows to scaled points with their columns in the given order, and `fill` for NaN."""
    for index in range(len(rows)):
        row = rows[index]
        for place in range(len(columns)):
            value = values[row, columns[place]]
            points[index, place] = scale * (value if value == value else fill[columns[place]])


@kernel()
def assign(points: Floats, panels: Floats, n_centres: int, labels: Ints, squares: Floats) -> None:
    """Find each point's nearest centre. `points` is padded to whole tiles."""
    tile = np.empty((TILE, PANEL), np.float32)
    for first in range(0, len(labels), TILE):
        for panel in range(-(-n_centres // PANEL)):
            store_tile(tile_distances(points, first, panels, panels, False, panel), tile, 0, 0)
            for index in range(first, min(first + TILE, len(labels))):
                # Distances are not negative, so their bits sort as they do. Taking the least of
                # (bits, lane) needs no branch.
                least = np.int64(2**62)
                for lane in range(min(PANEL, n_centres - panel * PANEL)):
                    bits = np.int64(np.float32(tile[index - first, lane]).view(np.int32))
                    least = min(least, bits * PANEL + lane)
                square = tile[index - first, least % PANEL]
                if panel == 0 or square < squares[index]:
                    labels[index], squares[index] = panel * PANEL + least % PANEL, square


@kernel()
def cluster(
    points: Floats, weights: Floats, draws: Floats, most_rounds: int, panels: Floats, labels: Ints
) -> None:
    """Lloyd's algorithm from greedy k-means++ seeds. No cluster is left empty.

    `draws` holds (centres, TILE) uniform numbers. The centres are written to `panels`.
    """
    n_points, n_columns, n_centres = len(weights), points.shape[1], len(draws)
    squares = np.empty(n_points, np.float32)
    _seed(points, weights, draws, panels, squares)
    previous = np.empty(n_points, np.intp)
    sums = np.zeros((n_centres, n_columns))
    totals = np.zeros(n_centres)
    for turn in range(most_rounds):
        assign(points, panels, n_centres, labels, squares)
        _fill_empty_clusters(labels, squares, n_centres)
        moved = False
        for index in range(n_points):
            new, old, weight = labels[index], previous[index], weights[index]
            if turn and new == old:
                continue
            moved, previous[index] = True, new
            totals[new] += weight
            for column in range(n_columns):
                sums[new, column] += weight * points[index, column]
            if turn:
                totals[old] -= weight
                for column in range(n_columns):
                    sums[old, column] -= weight * points[index, column]
        if not moved:
            break
        for centre in range(n_centres):
            line, share = centre // PANEL * n_columns, 1 / max(totals[centre], 1e-300)
            for column in range(n_columns):
                panels[line + column, centre % PANEL] = sums[centre, column] * share


@kernel(fastmath=REORDER)
def _seed(points: Floats, weights: Floats, draws: Floats, panels: Floats, squares: Floats) -> None:
    """Draw candidates by weight × squared distance, and keep the one that leaves least of that."""
    n_points, n_columns = len(weights), points.shape[1]
    trials = np.empty((TILE, n_points), np.float32)
    tile = np.empty((TILE, PANEL), np.float32)
    candidates = np.empty((TILE, n_columns), np.float32)
    by_column = np.zeros((-(-n_points // PANEL) * n_columns, PANEL), np.float32)
    remaining = 0.0
    for index in range(n_points):
        squares[index] = 1
        remaining += weights[index]
        for column in range(n_columns):
            by_column[index // PANEL * n_columns + column, index % PANEL] = points[index, column]

    for centre in range(len(draws)):
        for trial in range(TILE):
            index, left = 0, draws[centre, trial] * remaining - weights[0] * squares[0]
            while left >= 0 and index < n_points - 1:
                index += 1
                left -= weights[index] * squares[index]
            for column in range(n_columns):
                candidates[trial, column] = points[index, column]
        for first in range(0, n_points, PANEL):
            sums = tile_distances(candidates, 0, by_column, by_column, False, first // PANEL)
            store_tile(sums, tile, 0, 0)
            for trial in range(TILE):
                for lane in range(min(PANEL, n_points - first)):
                    at = np.uint64(first + lane)
                    trials[trial, at] = min(tile[trial, lane], squares[at] if centre else np.inf)
        best, remaining = 0, np.inf
        for trial in range(TILE):
            total = 0.0
            for index in range(n_points):
                total += weights[index] * trials[trial, index]
            if total < remaining:
                best, remaining = trial, total
        for index in range(n_points):
            squares[index] = trials[best, index]
        for column in range(n_columns):
            panels[centre // PANEL * n_columns + column, centre % PANEL] = candidates[best, column]


@kernel()
def _fill_empty_clusters(labels: Ints, squares: Floats, n_centres: int) -> None:
    """Give each empty cluster the point that is farthest from a centre that it shares."""
    sizes = np.zeros(n_centres, np.intp)
    for label in labels:
        sizes[label] += 1
    for centre in range(n_centres):
        if sizes[centre] == 0:
            farthest = -1
            for index in range(len(labels)):
                if sizes[labels[index]] > 1 and (
                    farthest < 0 or squares[index] > squares[farthest]
                ):
                    farthest = index
            sizes[labels[farthest]] -= 1
            labels[farthest], sizes[centre] = centre, 1
