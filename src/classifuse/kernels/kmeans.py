"""Weighted k-means, and the passes over profiles that lead up to it."""

import numpy as np

from classifuse.arrays import Array, Floats, Ints
from classifuse.kernels.compile import REORDER, kernel
from classifuse.kernels.distances import PANEL, TILE, store_line, tile_distances


@kernel()
def fingerprints(values: Floats, multipliers: Array, keys: Array) -> None:
    """Hash each row to 64 bits, with one odd multiplier for each column.

    The upper half depends only on the row rounded to float32, so that rows sort alike in either
    precision.
    """
    for row in range(len(values)):
        coarse = fine = np.uint64(0)
        for column in range(values.shape[1]):
            value = values[row, column]
            # Adding zero turns -0.0 into 0.0.
            value = value + values.dtype.type(0) if value == value else values.dtype.type(np.inf)
            rounded = np.float32(value)
            lost = np.float64(value).view(np.uint64) ^ np.float64(rounded).view(np.uint64)
            coarse += np.uint64(np.float32(rounded).view(np.uint32)) * multipliers[column]
            fine += (lost ^ lost >> np.uint64(32)) * multipliers[column]
        keys[row] = _scramble(coarse) ^ _scramble(fine) >> np.uint64(32)


@kernel()
def _scramble(key: np.uint64) -> np.uint64:
    for _ in range(3):
        key = (key ^ key >> np.uint64(31)) * np.uint64(0xBF58476D1CE4E5B9)
    return key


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
            rows = (first, first + 1, first + 2, first + 3)
            sums = tile_distances(points, rows, panels, panel, False)
            for row in range(TILE):
                store_line(tile, row, 0, sums[row])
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
    points: Floats, weights: Floats, seeds: Ints, most_rounds: int, panels: Floats, labels: Ints
) -> None:
    """Lloyd's algorithm from the points at `seeds`. No cluster is left empty.

    The centres are written to `panels`.
    """
    n_points, n_columns, n_centres = len(weights), points.shape[1], len(seeds)
    squares = np.empty(n_points, np.float32)
    for centre in range(n_centres):
        for column in range(n_columns):
            panels[centre // PANEL * n_columns + column, centre % PANEL] = points[
                seeds[centre], column
            ]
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
def spread_seeds(points: Floats, weights: Floats, draws: Floats) -> Ints:
    """Greedy k-means++ (Arthur and Vassilvitskii 2007), from (seeds, trials) uniform numbers.

    Candidates are drawn by weight × squared distance; the one that leaves least of that is kept.
    """
    n_points = len(weights)
    seeds = np.zeros(len(draws), np.intp)
    squares, trial, best = np.ones(n_points), np.empty(n_points), np.empty(n_points)
    remaining = 0.0
    for weight in weights:
        remaining += weight
    for seed in range(len(draws)):
        least = np.inf
        for draw in draws[seed]:
            candidate, left = 0, draw * remaining - weights[0] * squares[0]
            while left >= 0 and candidate < n_points - 1:
                candidate += 1
                left -= weights[candidate] * squares[candidate]
            total = 0.0
            for index in range(n_points):
                square = np.float32(0)
                for column in range(points.shape[1]):
                    gap = points[index, column] - points[candidate, column]
                    square += gap * gap
                trial[index] = min(square, squares[index]) if seed else square
                total += weights[index] * trial[index]
            if total < least:
                seeds[seed], least, best, trial = candidate, total, trial, best
        remaining, squares, best = least, best, squares
    return seeds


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
