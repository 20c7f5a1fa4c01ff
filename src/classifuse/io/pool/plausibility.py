"""Noticing rows that were paired by position but are not the same samples.

A weak member is unsure, and is right about as often as it claims. A member whose rows are in
another order is as sure as ever, yet does no better than chance.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from classifuse.arrays import Floats, Ints
from classifuse.errors import ClassifuseError

_MOST_ROWS = 20_000


class Skill(NamedTuple):
    """Support for the true class above chance, on a scale where certainty is 1."""

    claimed: float  # What it would be if the supports were true probabilities.
    shown: float
    margin: float  # Three standard errors of `shown`.


def check_paired(values: Floats, members: Sequence[str], truth: Ints | None) -> None:
    """Refuse a member that is sure of its answers, though they have nothing to do with the rows.

    Without the truth, members are held against the first one's answers instead.
    """
    step = -(-len(values) // _MOST_ROWS)
    values = values[::step]
    if truth is None:
        answers = np.where(np.isnan(values[:, 0, 0]), -1, values[:, 0].argmax(axis=1))
    else:
        answers = truth[::step]
    skills = [_skill(values[:, member], answers) for member in range(len(members))]
    if truth is None and (skills[0].claimed < 0.8 or _is_hard(values[:, 0])):
        return
    learnable = truth is not None and max(skill.shown - skill.margin for skill in skills) > 0.3
    for member, (name, skill) in enumerate(zip(members, skills, strict=True)):
        # Where no member shows skill, there may be none to be had, and trees are sure regardless.
        least = 0.55 if learnable else np.inf if _is_hard(values[:, member]) else 0.8
        at_chance = abs(skill.shown) < max(skill.margin, 0.05)
        if skill.claimed > least and at_chance and skill.margin < skill.claimed / 2:
            other = f"the answers of {members[0]}" if truth is None else "the labels"
            raise ClassifuseError(
                f"The rows of {name} are not aligned with {other}: it is confident, yet agrees "
                "with them no more than chance would. Its rows, paired by position, must be in "
                "another order. Save the predictions with ids. If it is really that bad, pass "
                "--trust-rows."
            )


def _is_hard(supports: Floats) -> bool:
    return not ((supports > 0) & (supports < 1)).any()


def _skill(supports: Floats, answers: Ints) -> Skill:
    totals = supports.sum(axis=1, dtype=float)
    usable = (totals > 0) & (answers >= 0)
    shares, answers = supports[usable] / totals[usable, None], answers[usable]
    if len(shares) < 2:
        return Skill(0, 0, np.inf)
    usual = shares.mean(axis=0)
    room = 1 - usual @ usual
    if room < 1e-9:
        return Skill(0, 0, np.inf)
    shares -= usual
    priors = np.bincount(answers, minlength=len(usual)) / len(answers)
    gains = shares[np.arange(len(answers)), answers] - np.einsum("ij,j->i", shares, priors)
    claimed = np.einsum("ij,ij->", shares, shares) / len(shares)
    return Skill(claimed / room, gains.mean() / room, 3 * gains.std() / len(gains) ** 0.5 / room)
