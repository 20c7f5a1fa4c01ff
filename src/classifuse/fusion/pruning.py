"""Choosing the few members that are worth keeping."""

import numpy as np

from classifuse.fusion import make_fuser
from classifuse.labels import encode_labels
from classifuse.metrics import Predictions, score
from classifuse.profiles import Profiles

_MOST_ROWS = 10_000  # Plenty to rank members, and each step fits a pool for every one of them.
_SHORTLIST = 12
_FULL_STEPS = 2  # The first step ranks members alone; only the second shows what each adds.


def choose_members(profiles: Profiles, count: int, random_state: int | None = None) -> list[int]:
    """The positions of `count` members, ascending, by forward selection.

    Each step adds the member that most lowers the log loss of a log-linear pool, so a weaker
    member that errs elsewhere is preferred to a copy of the best.
    """
    if len(profiles) > _MOST_ROWS:
        profiles = profiles[_sample_rows(profiles, random_state)]
    chosen: list[int] = []
    others = list(range(len(profiles.members)))
    while others and len(chosen) < count:
        # What a member adds seldom grows as the pool does, so only the likeliest are tried again.
        n_tried = len(others) if len(chosen) < _FULL_STEPS else _SHORTLIST
        best, *tried = sorted(others[:n_tried], key=lambda i: _pooled_loss(profiles, [*chosen, i]))
        chosen.append(best)
        # The worse half gives way to those that have waited.
        half = _SHORTLIST // 2 if n_tried == _SHORTLIST else len(tried)
        others = tried[:half] + others[n_tried:] + tried[half:]
    return sorted(chosen)


def _sample_rows(profiles: Profiles, random_state: int | None) -> np.ndarray:
    """A random sample, with the first row of every class so that none is lost."""
    rng = np.random.default_rng(random_state)
    firsts = np.unique(np.asarray(profiles.y), return_index=True)[1]
    return np.union1d(rng.choice(len(profiles), _MOST_ROWS, replace=False), firsts)


def _pooled_loss(profiles: Profiles, positions: list[int]) -> float:
    part = profiles.keep_members(positions)
    truth = encode_labels(np.asarray(part.y), part.classes)[1]
    supported = truth[(part.values > 0).any(axis=(1, 2))]
    if len(np.unique(supported)) < 2:  # These members alone leave nothing to learn from.
        return np.inf
    probabilities = make_fuser("log-linear", n_jobs=1).fit(part).predict_proba(part)
    predictions = Predictions(
        truth=truth,
        predicted=probabilities.argmax(axis=1),
        n_classes=len(part.classes),
        probabilities=probabilities,
        weights=part.sample_weight,
    )
    return score("log_loss", predictions)
