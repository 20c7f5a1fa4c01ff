"""A model as JSON and arrays, and back. Only the classes named here are ever constructed.

JSON's own values stand for themselves. Anything else is an object with a key that gives its kind.
"""

import io
import math
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from importlib import import_module
from typing import Any

import numpy as np

from classifuse.errors import ClassifuseError
from classifuse.fusion import FUSERS
from classifuse.io.model_checks import check_state
from classifuse.io.model_members import dump_estimator, load_estimator

# Name in the file -> place in this package. Classes may move; these names may not change.
_MODELS = {name: f"fusion.{place}" for name, place in FUSERS.items()} | {
    "BaggedMLP": "members.bagged_mlp.BaggedMLP",
    "FusionClassifier": "ensemble.FusionClassifier",
    "TableModel": "io.table_model.TableModel",
}
_CLASSES = _MODELS | {
    "Feature": "dataset.Feature",
    "Resampling": "resampling.splits.Resampling",
    "Split": "resampling.splits.Split",
}
_NAMES = {f"classifuse.{place}": name for name, place in _CLASSES.items()}


def is_fitted_model(value: Any) -> bool:
    """Whether this is something that a model file may hold as its model."""
    fitted = hasattr(getattr(value, "classifier", value), "classes_")
    return fitted and _name_of(value) in _MODELS


class Encoder:
    """Turns values into JSON, and gathers the files that the JSON refers to in `entries`."""

    def __init__(self) -> None:
        self.entries: dict[str, bytes] = {}
        self._estimators: dict[int, dict[str, Any]] = {}

    def encode(self, value: Any) -> Any:
        if isinstance(value, np.ndarray | np.generic):
            return self._encode_array(value)
        if value is None or type(value) in (bool, int, str):
            return value
        if type(value) is float:
            return value if math.isfinite(value) else {"float": str(value)}
        if isinstance(value, list | range):
            return [self.encode(item) for item in value]
        if isinstance(value, tuple):
            return {"tuple": self.encode(list(value))}
        if isinstance(value, slice):
            return {"slice": self.encode([value.start, value.stop, value.step])}
        if isinstance(value, Mapping):
            return {"dict": [self.encode(list(pair)) for pair in value.items()]}
        if type(value).__module__.partition(".")[0] == "pandas":
            return self.encode(_without_pandas(value))
        if name := _name_of(value):
            return self._encode_object(name, value)
        if id(value) not in self._estimators:  # A fitted member may also be in the parameters.
            content, version = dump_estimator(value)
            entry = self._add("skops", content)
            self._estimators[id(value)] = {"estimator": entry, "scikit-learn": version}
        return self._estimators[id(value)]

    def _encode_array(self, value: Any) -> dict[str, Any]:
        if value.dtype.hasobject:
            return {"objects": self.encode(value.ravel().tolist()), "shape": list(value.shape)}
        buffer = io.BytesIO()
        np.save(buffer, value, allow_pickle=False)
        kind = "scalar" if isinstance(value, np.generic) else "array"
        return {kind: self._add("npy", buffer.getvalue())}

    def _encode_object(self, name: str, value: Any) -> dict[str, Any]:
        if is_dataclass(value):
            parameters = {field.name: getattr(value, field.name) for field in fields(value)}
        else:
            parameters = value.get_params(deep=False)
        fitted = {key: item for key, item in vars(value).items() if _is_fitted_name(key)}
        return {
            "class": name,
            "parameters": {key: self.encode(item) for key, item in parameters.items()},
            "fitted": {key: self.encode(item) for key, item in fitted.items()},
        }

    def _add(self, extension: str, content: bytes) -> str:
        name = f"{len(self.entries)}.{extension}"
        self.entries[name] = content
        return name


class Decoder:
    """Turns what `Encoder` made back into values."""

    def __init__(self, entries: Mapping[str, bytes]) -> None:
        self._entries = entries
        self._loaded: dict[str, Any] = {}

    def decode(self, node: Any) -> Any:
        match node:
            case None | bool() | int() | float() | str():
                return node
            case list():
                return [self.decode(item) for item in node]
            case {"float": str(text)}:
                return float(text)
            case {"tuple": list(items)}:
                return tuple(self.decode(items))
            case {"slice": list(items)}:
                return slice(*self.decode(items))
            case {"dict": list(pairs)}:
                return dict(self.decode(pairs))
            case {"objects": list(items), "shape": list(shape)}:
                return np.fromiter(self.decode(items), object).reshape(shape)
            case {"array": str(entry)}:
                return self._array(entry)
            case {"scalar": str(entry)}:
                return self._array(entry)[()]
            case {"estimator": str(entry), "scikit-learn": str(version)}:
                if entry not in self._loaded:
                    self._loaded[entry] = load_estimator(self._entries[entry], version)
                return self._loaded[entry]
            case {"class": str(name), "parameters": dict(parameters), "fitted": dict(fitted)}:
                return self._construct(name, parameters, fitted)
        raise ValueError("it holds a value of no known kind")

    def _array(self, entry: str) -> Any:
        if entry not in self._loaded:
            content = io.BytesIO(self._entries[entry])
            self._loaded[entry] = np.lib.format.read_array(content, allow_pickle=False)
        return self._loaded[entry]

    def _construct(self, name: str, parameters: dict[str, Any], fitted: dict[str, Any]) -> Any:
        if name not in _CLASSES:
            raise ClassifuseError(
                f"The model file holds a {name[:80]!r}, which this classifuse does not know. "
                "If a newer one wrote it, upgrade with pip install -U classifuse."
            )
        if not all(map(_is_fitted_name, fitted)):
            raise ValueError(f"it gives {name} an attribute that fitting would not")
        module, _, class_name = _CLASSES[name].rpartition(".")
        cls = getattr(import_module(f"classifuse.{module}"), class_name)
        made = cls(**{key: self.decode(item) for key, item in parameters.items()})
        vars(made).update({key: self.decode(item) for key, item in fitted.items()})
        if fitted and (name in FUSERS or name == "BaggedMLP"):
            check_state(name, made)
        return made


def _name_of(value: Any) -> str | None:
    return _NAMES.get(f"{type(value).__module__}.{type(value).__qualname__}")


def _is_fitted_name(name: str) -> bool:
    return name.endswith("_") and not name.endswith("__")


def _without_pandas(value: Any) -> Any:
    """Options may come as a frame of costs, a series of weights or folds, or an index of names."""
    if hasattr(value, "columns"):
        return value.stack().to_dict()
    named = hasattr(value, "keys") and list(value.keys()) != list(range(len(value)))
    return value.to_dict() if named else np.asarray(value)
