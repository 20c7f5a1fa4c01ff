"""Log-linear pooling: a weighted product of the members' probabilities."""

import numpy as np

from classifuse.arrays import Floats
from classifuse.fusion.base import Training
from classifuse.fusion.pooling.fuser import Layout, PooledFuser
from classifuse.kernels.pooling import FINE, LOW_SCALE, TERMS


class LogLinearPool(PooledFuser):
    """`softmax(weights_ @ log(probabilities + 1e-6) + biases_)`, shrunk toward equal weights.

    The strength of the shrinkage is chosen from the data, by the evidence.

    Attributes:
        weights_: Each member's exponent. They may be negative, and need not sum to one.
        biases_: Each class's bias.
    """

    def _layout(self, teams: Floats) -> Layout:
        # The first weight is common to all members, and the others are departures from it.
        common = np.full(self.n_members_, 1 / self.n_members_)
        by_member = np.column_stack([common, teams])
        n_weights = by_member.shape[1]
        ties = np.zeros(((self.n_members_ + 1) * TERMS, n_weights))
        ties[FINE:-TERMS:TERMS] = by_member
        return Layout(ties, np.eye(n_weights)[0] / LOW_SCALE, np.arange(n_weights))

    def _fit(self, training: Training) -> None:
        self._fit_pool(training)
        self.weights_ = self.coefficients_[FINE:-TERMS:TERMS].astype(np.float64) * LOW_SCALE
        self._share_out(self.weights_, training)
