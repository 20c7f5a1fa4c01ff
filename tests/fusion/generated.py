"""Seeded profiles for the fusers' tests."""

import numpy as np


def pool(rows=120, members=4, classes=3, seed=0, missing=0.0):
    """Float64 probabilities from members of unequal skill, and a truth that has every class."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.arange(rows) % classes)
    y[rng.random(rows) < 0.1] = 0
    y[:classes] = np.arange(classes)
    logits = rng.standard_normal((rows, members, classes))
    logits[np.arange(rows), :, y] += np.linspace(2, 0.7, members)
    values = np.exp(logits) / np.exp(logits).sum(axis=2, keepdims=True)
    gaps = rng.random((rows, members)) < missing
    gaps[np.arange(rows), rng.integers(members, size=rows)] = False
    values[gaps] = np.nan
    return values, y


def hard_votes(votes, n_classes):
    """Profiles of members that give only labels."""
    return np.eye(n_classes)[np.asarray(votes)]
