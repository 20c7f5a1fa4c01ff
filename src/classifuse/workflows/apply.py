"""Applying a fitted fuser to blocks of new rows."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from classifuse.arrays import Array, Floats, Ints
from classifuse.fusion.base import Fuser
from classifuse.labels import encode_labels
from classifuse.parallel import map_tasks
from classifuse.profiles import Profiles


class Decisions(NamedTuple):
    """A block's answers. `predicted` indexes the fuser's classes, and is -1 where undecided."""

    predicted: Ints
    probabilities: Floats


def decide(
    fuser: Fuser, profiles: Profiles, features: Floats | None = None, threshold: float = 0.0
) -> Decisions:
    """Each row's class, unless that class's probability is below `threshold`."""
    predicted = encode_labels(fuser.predict(profiles, features=features), fuser.classes_)[1]
    probabilities = fuser.predict_proba(profiles, features=features)
    if threshold:
        sure = probabilities[np.arange(len(predicted)), predicted] >= threshold
        predicted = np.where(sure, predicted, -1)
    return Decisions(predicted, probabilities)


def decide_blocks(
    fuser: Fuser,
    blocks: Iterable[tuple[Profiles, Floats | None]],
    threshold: float = 0.0,
    at_once: int = 1,
) -> Iterator[tuple[Array | None, Decisions]]:
    """Each block's ids and decisions, in order. joblib's backend gets `at_once` at a time."""
    blocks = iter(blocks)
    while some := list(islice(blocks, at_once)):
        tasks = [(fuser, profiles, features, threshold) for profiles, features in some]
        decided = map_tasks(decide, tasks, at_once, prefer="threads")
        yield from zip((profiles.ids for profiles, _ in some), decided, strict=True)
