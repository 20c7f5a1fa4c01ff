"""Log-linear pooling: a softmax of the members' weighted log probabilities."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from classifuse.arrays import Floats
from classifuse.fusion.base import Batch, Fuser, Training


def _logs(values: Floats) -> Floats:
    return np.asarray(np.nan_to_num(np.log(values + 1e-3)))


class LogLinearPool(Fuser):
    """A weight for each member and a bias for each class, shrunk toward equal weights."""

    def _fit(self, training: Training) -> None:
        logs, members = _logs(training.batch.values), self.n_members_
        rows = np.arange(len(logs))
        weights = np.ones(len(logs)) if training.weights is None else training.weights
        start = np.r_[np.full(members, 1 / members), np.zeros(len(self.classes_))]

        def objective(theta: Floats) -> tuple[float, Floats]:
            residual = softmax(theta[:members] @ logs + theta[members:], axis=1)
            loss = -weights @ np.log(residual[rows, training.codes] + 1e-300)
            residual[rows, training.codes] -= 1
            residual *= weights[:, None]
            slope = np.r_[np.einsum("nlm,nm->l", logs, residual), residual.sum(axis=0)]
            return loss + 5 * ((theta - start) ** 2).sum(), slope + 10 * (theta - start)

        theta = minimize(objective, start, jac=True, method="L-BFGS-B", options={"maxiter": 30}).x
        self.weights_, self.biases_ = theta[:members], theta[members:]

    def _support(self, batch: Batch) -> Floats:
        return np.asarray(softmax(self.weights_ @ _logs(batch.values) + self.biases_, axis=1))
