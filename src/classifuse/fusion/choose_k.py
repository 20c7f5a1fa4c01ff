"""How many templates should vote: the published rule on features, or cross-validation."""

import numpy as np
from scipy.spatial.distance import pdist

from classifuse.arrays import Floats, Ints
from classifuse.fusion.base import Training
from classifuse.fusion.clustering import Clustering, group_means
from classifuse.fusion.neighbours import NeighbourSearch
from classifuse.kernels.kmeans import column_ranges
from classifuse.kernels.neighbour_votes import running_winners
from classifuse.parallel import map_threads, row_blocks
from classifuse.resampling import make_splits

_COMPACT, _SEPARATE = 1.5, 2.0
_FOLDS = 5
_LEAST_ROWS, _ROWS_PER_TEMPLATE = 10_000, 50
_BLOCK_CELLS = 2**18


def compactness_and_separation(
    features: Floats, codes: Ints, weights: Floats
) -> tuple[float, float]:
    """IC and IS of Min and Cho, on features scaled to [−1, 1]. An empty cell adds no distance."""
    features = np.ascontiguousarray(features, np.float64)
    ranges = column_ranges(features)
    varies = ranges > 0
    if not varies.any():
        return 1.0, 0.0
    scales = 2 / ranges[varies]
    rows = np.arange(len(features))
    centre = group_means(features, rows, np.zeros_like(rows), weights, 1)[0, varies]
    centres = group_means(features, rows, codes.astype(np.intp), weights, codes.max() + 1)
    centres = np.nan_to_num((centres[:, varies] - centre) * scales)

    overall = within = 0.0
    for block in row_blocks(len(features), max(1, _BLOCK_CELLS // features.shape[1])):
        scaled = (features[block, varies] - centre) * scales
        overall += _total_norm(scaled, weights[block])
        within += _total_norm(scaled - centres[codes[block]], weights[block])
    separation = pdist(centres[np.bincount(codes) > 0]).max(initial=0)
    # Where each class is a single point, IC is as large as rounding can tell.
    return overall / max(within, overall * 2.0**-52), float(separation)


def _total_norm(vectors: Floats, weights: Floats) -> float:
    return float(np.sqrt(np.nansum(vectors**2, axis=1)) @ weights)


def k_by_rule(compactness: float, separation: float, per_class: int, codes: Ints) -> int:
    """Half the templates of a class where classes are compact and far apart, otherwise 1."""
    if compactness <= _COMPACT or separation <= _SEPARATE:
        return 1
    # A class with m templates could be outvoted at every row if k were above 2m.
    counts = np.bincount(codes)
    return max(1, min(per_class // 2, 2 * int(counts[counts > 0].min()), len(codes)))


def k_by_cross_validation(
    training: Training, clustering: Clustering, per_class: int, most: int
) -> int:
    """The smallest k up to `most` with the least error on held-out rows."""
    values, codes = training.batch.values, training.codes
    n_classes = values.shape[2]
    rows = clustering.sample(max(_LEAST_ROWS, _ROWS_PER_TEMPLATE * per_class * n_classes))
    groups = None if training.groups is None else training.groups[rows]
    if most == 1 or (groups is not None and (groups == groups[0]).all()):
        return 1

    def fold_errors(train: Ints, test: Ints) -> Floats:
        templates = clustering.templates(per_class, np.sort(train))
        search = NeighbourSearch(templates.values, templates.codes, clustering.n_jobs)

        def errors(block: slice) -> Floats:
            found = search.nearest(values[test[block]], most)
            winners = running_winners(found, templates.codes, n_classes)
            wrong = clustering.weights[test[block]] @ (winners != codes[test[block], None])
            return np.pad(wrong, (0, most - len(wrong)), mode="edge")

        blocks = row_blocks(len(test), max(64, _BLOCK_CELLS // values[0].size))
        return sum(map_threads(errors, blocks, clustering.n_jobs), start=np.zeros(most))

    total = np.zeros(most)
    ranks = clustering.class_ranks[codes[rows]]
    stride = max(1, len(rows) // _LEAST_ROWS)  # Clustering needs more rows than scoring.
    for split in make_splits(_FOLDS, ranks, groups=groups, random_state=clustering.seed):
        total += fold_errors(rows[split.train], rows[split.test][::stride])
    return 1 + int(np.argmax(total <= total.min() * (1 + 1e-9)))
