"""Applying a fitted fuser to blocks of new rows."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from classifuse.arrays import Array, Floats, Ints
from classifuse.fusion.base import Fuser
from classifuse.parallel import map_tasks
from classifuse.profiles import Profiles


class Decisions(NamedTuple):
    """A block's answers. `predicted` indexes the fuser's classes, and is -1 where undecided."""

    predicted: Ints
    probabilities: Floats


class Answered(NamedTuple):
    """A block's decisions, with what tells its rows apart."""

    ids: Array | None
    repeats: Array | None
    decisions: Decisions


def decide(
    fuser: Fuser, profiles: Profiles, features: Floats | None = None, threshold: float = 0.0
) -> Decisions:
    """Each row's class, unless that class's probability is below `threshold`."""
    predicted, probabilities = fuser.decide(profiles, features=features)
    if threshold:
        predicted[probabilities[np.arange(len(predicted)), predicted] < threshold] = -1
    return Decisions(predicted, probabilities)


def decide_blocks(
    fuser: Fuser,
    blocks: Iterable[tuple[Profiles, Floats | None]],
    threshold: float = 0.0,
    at_once: int = 1,
) -> Iterator[Answered]:
    """Each block's decisions, in order. joblib's backend gets `at_once` at a time."""
    blocks = iter(blocks)
    while some := list(islice(blocks, at_once)):
        tasks = [(fuser, profiles, features, threshold) for profiles, features in some]
        decided = map_tasks(decide, tasks, at_once, prefer="threads")
        for (profiles, _), decisions in zip(some, decided, strict=True):
            yield Answered(profiles.ids, profiles.repeats, decisions)
