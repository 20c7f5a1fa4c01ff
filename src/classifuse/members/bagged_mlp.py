"""Bagged sigmoid networks, as in Opitz and Maclin (1999) and Min and Cho (2008)."""

from functools import partial
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from classifuse.arrays import Array, Floats, Ints
from classifuse.errors import ClassifuseError
from classifuse.kernels import network
from classifuse.kernels.lanes import padded
from classifuse.limits import MAX_MEMBERS, check_limit
from classifuse.members.checks import as_in_training, check_target, total_weight, validate_table
from classifuse.metrics.inputs import check_count, check_weights
from classifuse.parallel import map_threads, row_blocks
from classifuse.profiles import Profiles

_STEPS_PER_CALL = 2**18  # Bounds the memory that the shuffled orders take.
_ROWS_PER_BLOCK = 2048
_MOST_HIDDEN = 10_000
_FARTHEST_INPUT = 1e6  # Far past saturating any unit, and far from overflowing float32.


class BaggedMLP(ClassifierMixin, BaseEstimator):
    """Networks with one hidden layer, each trained on its own bootstrap sample.

    Every unit is a sigmoid, and weights move after every sample. As a classifier it averages the
    networks; `profiles` keeps them apart, for a fuser.

    Args:
        n_members: The number of networks.
        hidden: Hidden units. By default the largest of 5, the classes and a tenth of the features.
        epochs: Passes over the sample. By default 70 up to 250 rows, 40 up to 500, else 30.
        learning_rate: The size of each step.
        momentum: The share of a weight's last move that carries into its next.
        loss: "squared" error as published, or "log" loss on each output.
        scaling: Inputs are scaled on the training rows: to the "range" [0, 1] as published, or to
            "standard" scores.
        n_jobs: Threads; None is every core. It never changes the result.
        random_state: The seed. The first n networks are the same for any larger `n_members`.
    """

    def __init__(
        self,
        n_members: int = 25,
        hidden: int | None = None,
        epochs: int | None = None,
        *,
        learning_rate: float = 0.15,
        momentum: float = 0.9,
        loss: Literal["squared", "log"] = "squared",
        scaling: Literal["range", "standard"] = "range",
        n_jobs: int | None = None,
        random_state: int | None = None,
    ) -> None:
        self.n_members = n_members
        self.hidden = hidden
        self.epochs = epochs
        self.learning_rate = learning_rate
        self.momentum = momentum
        self.loss = loss
        self.scaling = scaling
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Train the networks. A row of weight 2 counts as two rows."""
        self.check_settings()
        table = validate_table(self, X, reset=True, dtype=np.float64)
        self.classes_, codes = check_target(y, len(table))
        weights = check_weights(sample_weight, len(table))
        if weights is None:
            weights = np.ones(len(table))
        else:
            counted = weights > 0
            table, codes, weights = table[counted], codes[counted], weights[counted]
        bag_size = total_weight(weights)
        self.hidden_ = self.hidden or max(5, len(self.classes_), -(-table.shape[1] // 10))
        self.epochs_ = self.epochs or (70 if bag_size <= 250 else 40 if bag_size <= 500 else 30)
        self._learn_scaling(table, weights)

        inputs = self._scale(table)
        # Bags are drawn in an order that the rows' content sets, so their given order is moot.
        mixture = np.random.default_rng(0).random(inputs.shape[1])
        order = np.lexsort((np.einsum("ij,j->i", inputs, mixture), codes))
        rows = (inputs[order], codes[order].astype(np.intp), np.cumsum(weights[order]))
        seeds = np.random.default_rng(self.random_state).integers(2**63, size=self.n_members)
        layers = map_threads(partial(self._train, *rows, bag_size), seeds.tolist(), self.n_jobs)
        self.hidden_weights_ = np.stack([first for first, _ in layers])
        self.output_weights_ = np.stack([second for _, second in layers])
        return self

    def profiles(self, X: ArrayLike) -> Profiles:
        """Every network's outputs. They are independent sigmoids, and need not sum to one."""
        values = self._by_blocks(X, average=False)
        count = values.shape[1]
        return Profiles(values, network_names(count), self.classes_, kinds=("supports",) * count)

    def predict_proba(self, X: ArrayLike) -> Floats:
        """The networks' mean outputs, scaled to sum to one."""
        supports = self._by_blocks(X, average=True)
        probabilities: Floats = supports / supports.sum(axis=1, keepdims=True)
        return probabilities

    def predict(self, X: ArrayLike) -> Array:
        """The class with the largest mean output."""
        best = self.predict_proba(X).argmax(axis=1)
        labels: Array = self.classes_[best]
        return labels

    def check_settings(self) -> None:
        """Refuse settings that cannot be trained."""
        check_count(self.n_members, "n_members")
        for name in ("hidden", "epochs"):
            if (count := getattr(self, name)) is not None:
                check_count(count, name)
        check_limit(self.n_members, MAX_MEMBERS, "networks")
        check_limit(self.hidden or 0, _MOST_HIDDEN, "hidden units")
        for name, valid, wanted in (
            ("learning_rate", 0 < self.learning_rate <= 100, "above 0 and at most 100"),
            ("momentum", 0 <= self.momentum < 1, "at least 0 and below 1"),
            ("loss", self.loss in ("squared", "log"), "'squared' or 'log'"),
            ("scaling", self.scaling in ("range", "standard"), "'range' or 'standard'"),
        ):
            if not valid:
                raise ClassifuseError(f"{name} must be {wanted}, not {getattr(self, name)!r}.")

    def _learn_scaling(self, table: Floats, weights: Floats) -> None:
        low, span = table.min(axis=0), np.ptp(table, axis=0)
        varies = span > 0
        self.offset_, self.scale_ = low, np.where(varies, span, np.inf)  # Constants become 0.
        if self.scaling == "standard":
            unit = (table - low) / self.scale_
            mean = np.average(unit, axis=0, weights=weights)
            deviation = np.sqrt(np.average((unit - mean) ** 2, axis=0, weights=weights))
            self.offset_ = low + mean * span
            self.scale_ = np.where(varies, deviation * span, np.inf)

    def _scale(self, table: Floats) -> Floats:
        inputs = np.ones((len(table), table.shape[1] + 1), np.float32)
        scaled = (table - self.offset_) / self.scale_
        np.clip(scaled, -_FARTHEST_INPUT, _FARTHEST_INPUT, out=inputs[:, :-1])
        return inputs

    def _train(
        self, inputs: Floats, codes: Ints, running_weight: Floats, bag_size: int, seed: int
    ) -> tuple[Floats, Floats]:
        """One network's (features + 1, hidden) and (classes, hidden + 1) weights, biases last."""
        rng = np.random.default_rng(seed)
        first, second, scratch = _lay_out(
            rng.uniform(-0.5, 0.5, (inputs.shape[1], self.hidden_)),
            rng.uniform(-0.5, 0.5, (len(self.classes_), self.hidden_ + 1)),
        )
        bag = running_weight.searchsorted(np.sort(rng.random(bag_size)) * running_weight[-1])
        state = (first, second, padded(*first.shape), padded(*second.shape), scratch)
        settings = (float(self.learning_rate), float(self.momentum), self.loss == "squared")
        for epochs in row_blocks(self.epochs_, max(1, _STEPS_PER_CALL // bag_size)):
            order = np.tile(bag, (epochs.stop - epochs.start, 1))
            network.train(inputs, codes, rng.permuted(order, axis=1).ravel(), *state, *settings)
        return first[:, : self.hidden_], second[:, : self.hidden_ + 1]

    def _by_blocks(self, X: ArrayLike, *, average: bool) -> Floats:
        check_is_fitted(self)
        X = as_in_training(self, X)
        table = validate_table(self, X, reset=False, dtype=[np.float64, np.float32])

        def respond(rows: slice) -> Any:
            inputs = self._scale(table[rows])
            shape = (len(self.output_weights_), len(inputs), len(self.classes_))
            outputs = np.empty(shape, np.float32)
            layers = zip(self.hidden_weights_, self.output_weights_, outputs, strict=True)
            for first, second, out in layers:
                network.respond(inputs, *_lay_out(first, second), out)
            return outputs.mean(axis=0, dtype=np.float64) if average else outputs.swapaxes(0, 1)

        blocks = map_threads(respond, row_blocks(len(table), _ROWS_PER_BLOCK), self.n_jobs)
        return np.ascontiguousarray(np.concatenate(blocks))


def network_names(count: int) -> tuple[str, ...]:
    """Names that sort in the networks' own order."""
    return tuple(f"network-{i + 1:0{len(str(count))}}" for i in range(count))


def _lay_out(hidden_weights: Floats, output_weights: Floats) -> tuple[Floats, Floats, Floats]:
    """The kernel's two layers and its scratch space, with one unit held at 1 and the spare at 0."""
    (n_inputs, hidden), n_classes = hidden_weights.shape, len(output_weights)
    first, second = padded(n_inputs, hidden + 1), padded(n_classes, hidden + 1)
    first[:, :hidden] = hidden_weights
    first[-1, hidden:] = -network.SATURATED
    first[-1, hidden] = network.SATURATED
    second[:, : hidden + 1] = output_weights
    return first, second, padded(network.SCRATCH_ROWS, max(hidden + 1, n_classes))
