"""Points rounded to a byte for each column, for a scan that is quicker than one in float32."""

import numpy as np

from classifuse.arrays import Floats, Ints
from classifuse.fusion.batch import BLOCK_CELLS
from classifuse.kernels.distances import PANEL
from classifuse.kernels.lanes import padded
from classifuse.kernels.sketches import FAR, Sketches, sketch_rows
from classifuse.parallel import map_threads, row_blocks


class SketchIndex:
    """The points' sketches, on a grid that spans a sample of them. Outliers are clipped to it.

    Clipping brings rows no farther apart, so a distance between sketches, less what rounding can
    add, is a lower bound.

    Attributes:
        panels: The sketches, laid out as `empty_panels` describes.
    """

    def __init__(self, points: Floats, order: Ints, sample: Floats, n_jobs: int | None) -> None:
        n_points, n_columns = points.shape
        low, high = sample.min(axis=0), sample.max(axis=0)
        # The limits keep squared steps within float32.
        self._step = float(np.clip(1.25 * (high - low).max() / 255, 1e-12, 1e12))
        self._lows = (low + high - 255 * self._step) / 2
        self._n_words = 1 + -(-n_columns // 4)
        self.panels = padded(-(-n_points // PANEL) * self._n_words, PANEL).view(np.int32)

        def write(lanes: slice) -> float:
            rows = order[lanes]
            words = np.zeros((-(-len(rows) // PANEL), PANEL, self._n_words), np.int32)
            words[-1, :, 0] = FAR  # Spare lanes are never the nearest.
            moved = sketch_rows(
                points, rows, self._lows, self._step, False, words.reshape(-1, self._n_words)
            )
            panels = self.panels.reshape(-1, self._n_words, PANEL)
            panels[lanes.start // PANEL :][: len(words)] = words.transpose(0, 2, 1)
            return float(moved.max())

        blocks = row_blocks(n_points, PANEL * max(1, BLOCK_CELLS // (PANEL * n_columns)))
        self._most_moved = max(map_threads(write, blocks, n_jobs))

    def sketch(self, queries: Floats) -> Sketches:
        """The queries on the points' grid."""
        words = np.zeros((len(queries), self._n_words), np.int32)
        moved = sketch_rows(queries, np.arange(len(queries)), self._lows, self._step, True, words)
        # The margin covers the rounding of these figures themselves.
        return Sketches(words, 1.01 * (moved + self._most_moved) + 0.01, self._step)
