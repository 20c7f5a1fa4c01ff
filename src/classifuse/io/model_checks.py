"""Whether a loaded model's arrays fit together. Kernels index them without checking."""

from numbers import Integral, Real
from typing import Any

import numpy as np

from classifuse.arrays import Array
from classifuse.kernels.pooling import TERMS

# The length of an axis: a number, any of several, or a name that stands for one length throughout.
_Length = int | tuple[int, ...] | str


class _State:
    """A model's attributes. Each method raises ValueError if one is not as described."""

    def __init__(self, model: Any) -> None:
        self._model = model
        self._lengths: dict[str, int] = {}

    def array(self, name: str, *shape: _Length, types: str = "fd") -> Array:
        """`types` holds NumPy's letters for the types allowed; by default, float32 and float64."""
        found: Array = getattr(self._model, name)
        _require(isinstance(found, np.ndarray) and found.ndim == len(shape), name)
        _require(found.dtype.char in types and found.dtype.isnative, name)
        for length, wanted in zip(found.shape, shape, strict=True):
            allowed = self._lengths.setdefault(wanted, length) if type(wanted) is str else wanted
            _require(np.isin(length, allowed), name)
        return found

    def finite(self, name: str, *shape: _Length, types: str = "fd") -> Array:
        found = self.array(name, *shape, types=types)
        _require(np.isfinite(found).all(), name)
        return found

    def indices(self, name: str, length: _Length, *, below: int) -> Array:
        found = self.array(name, length, types="ilq")
        _require(((found >= 0) & (found < below)).all(), name)
        return found

    def starts(self, name: str, n_runs: int, *, total: int) -> None:
        """Where each run of a flat array begins, and where the last one ends."""
        found = self.indices(name, n_runs + 1, below=total + 1)
        _require((np.diff(found) >= 0).all(), name)

    def number(self, name: str, low: float, high: float = np.inf, kind: type = Integral) -> Any:
        found: Any = getattr(self._model, name)
        _require(isinstance(found, kind), name)
        _require(low <= found <= high, name)
        return found


def check_state(name: str, model: Any) -> None:
    """Raise ValueError unless a fitted fuser or BaggedMLP is one that fitting could have made."""
    state = _State(model)
    _require(isinstance(model.classes_, np.ndarray) and model.classes_.ndim == 1, "classes_")
    classes = len(model.classes_)
    _require(classes >= 2, "classes_")
    if name == "BaggedMLP":
        _check_networks(state, classes)
        return
    members = state.number("n_members_", 1)
    state.finite("priors_", classes)
    match name:
        case "majority" | "mean" | "borda" | "weighted-majority" | "weighted-mean" | "greedy":
            state.finite("weights_", members)
        case "trimmed-mean":
            state.number("trim_", 0, 0.5, Real)
        case "best-member":
            state.indices("ranking_", members, below=members)
        case "bks" | "naive-bayes":
            _check_vote_table(state, name, members, classes)
        case "rank-mean":
            state.finite("ranks_", "knots")
            state.starts("starts_", members * classes, total=len(state.finite("knots_", "knots")))
        case "dempster-shafer":
            _require(len(state.indices("trained_classes_", "trained", below=classes)), "templates_")
            state.finite("templates_", members, "trained", classes)
            state.finite("template_norms_", members, "trained")
        case "stacking":
            _require(len(state.indices("trained_classes_", "trained", below=classes)), "coef_")
            if model.estimator_ is None:
                shared = np.ndim(model.coef_) == 1
                state.finite("coef_", *([members] if shared else ["trained", members * classes]))
                state.finite("intercept_", "trained")
        case "auto" | "log-linear":
            _check_pool(state, members, classes)
            for rule in ("decision_scale_", "decision_offset_") if name == "auto" else ():
                if (found := getattr(model, rule)) is not None:
                    state.array(rule, *[classes] * np.ndim(found))
        case "dt" | "mudt" | "knt" | "soft-knt":
            state.number("k_", 1, len(state.finite("templates_", "templates", members, classes)))
            state.indices("template_codes_", "templates", below=classes)
            state.finite("template_weights_", "templates")
            if name == "soft-knt":
                state.finite("member_weights_", members)
                state.number("width_", np.finfo(float).tiny, kind=Real)
                state.number("trust_", 0, 1, Real)
        case "ola" | "knora-e" | "knora-u":
            state.number("k", 1)
            width = members * classes
            if model.feature_scales_ is not None:
                width = len(state.finite("feature_scales_", "features"))
            _require(state.finite("points_", "points", width).size, "points_")
            state.array("counts_", "points", types="ilq")
            state.finite("hits_", "points", members, types="Bfd")
            state.finite("totals_", "points")


def _check_vote_table(state: _State, name: str, members: int, classes: int) -> None:
    if name == "bks":
        state.array("multipliers_", members, types="LQ")
        n_keys = len(state.array("tuples_", "tuples", types="LQ"))
        _require(n_keys, "tuples_")
    else:
        state.finite("log_totals_", members, classes)
        n_keys = members * classes
    state.indices("table_classes_", "cells", below=classes)
    state.starts("table_starts_", n_keys, total=len(state.finite("table_amounts_", "cells")))


def _check_pool(state: _State, members: int, classes: int) -> None:
    _require((state.finite("mixture_", members) > 0).all(), "mixture_")
    state.finite("reliance_", members)
    state.array("blind_spots_", (0, members), classes, types="?")
    state.finite("coefficients_", (members + 1) * TERMS)
    state.finite("biases_", classes)
    state.finite("class_coefficients_", classes, (0, members + 1))
    state.finite("confusion_coefficients_", classes, (0, classes))


def _check_networks(state: _State, classes: int) -> None:
    features, hidden = state.number("n_features_in_", 1), state.number("hidden_", 1)
    state.finite("offset_", features)
    _require((state.array("scale_", features) > 0).all(), "scale_")
    state.finite("hidden_weights_", "networks", features + 1, hidden)
    _require(len(state.finite("output_weights_", "networks", classes, hidden + 1)), "networks")


def _require(holds: Any, name: str) -> None:
    if not holds:
        raise ValueError(f"its {name} does not fit the rest of the model")
