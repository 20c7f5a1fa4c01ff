"""Noticing predictions that cannot be what they seem to be.

A weak member is unsure, and is right about as often as it claims. A member whose rows are in
another order is as sure as ever, yet does no better than chance.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from classifuse.arrays import Array, Floats, Ints
from classifuse.errors import ClassifuseError, listing
from classifuse.io.conventions import rank
from classifuse.io.options import ReadOptions
from classifuse.io.pool.classes import Entry
from classifuse.io.pool.families import class_of_lone_score
from classifuse.io.pool.feeds import Feed
from classifuse.io.pool.rows import Rows
from classifuse.labels import conventional_positive, loose_spelling
from classifuse.parallel import map_threads, row_blocks

_MOST_ROWS = 20_000
_TELLING_ROWS = 30
_PIECE_CELLS = 2**17


class Skill(NamedTuple):
    """Support for the true class above chance, on a scale where certainty is 1."""

    claimed: float  # What it would be if the supports were true probabilities.
    shown: float
    margin: float  # Three standard errors of `shown`.


def check_members(
    values: Floats, entries: Sequence[Entry], rows: Rows, truth: Ints | None, options: ReadOptions
) -> None:
    """Hold the members' supports against the truth, wherever their meaning had to be assumed."""
    if options.trust_rows:
        return
    _check_lone_scores(values, entries, rows, truth)
    if truth is not None and options.classes is None:
        unnamed = [i for i, entry in enumerate(entries) if entry.width > 1 and not entry.names]
        map_threads(
            lambda i: _check_column_order(values[:, i], entries[i], rows.classes, truth), unnamed
        )
    if rows.alignment.is_unverified():
        _check_paired(values, [entry.name for entry in entries], truth)


def _check_paired(values: Floats, members: Sequence[str], truth: Ints | None) -> None:
    """Refuse a member that is sure of its answers, though they have nothing to do with the rows.

    Without the truth, members are held against the first one's answers instead.
    """
    step = -(-len(values) // _MOST_ROWS)
    values = values[::step]
    answers = _answers(values[:, 0]) if truth is None else truth[::step]
    skills = map_threads(lambda member: _skill(values[:, member], answers), range(len(members)))
    if truth is None and (skills[0].claimed < 0.8 or _is_hard(values[:, 0])):
        return
    learnable = truth is not None and max(skill.shown - skill.margin for skill in skills) > 0.3
    for member, (name, skill) in enumerate(zip(members, skills, strict=True)):
        at_chance = abs(skill.shown) < max(skill.margin, 0.05) and skill.margin < skill.claimed / 2
        if not at_chance:
            continue
        # Where no member shows skill, there may be none to be had, and trees are sure regardless.
        least = 0.55 if learnable else np.inf if _is_hard(values[:, member]) else 0.8
        if skill.claimed > least:
            other = f"the answers of {members[0]}" if truth is None else "the labels"
            raise ClassifuseError(
                f"The rows of {name} are not aligned with {other}: it is confident, yet agrees "
                "with them no more than chance would. Its rows, paired by position, must be in "
                "another order. Save the predictions with ids. If it is really that bad, pass "
                "--trust-rows."
            )


def _check_lone_scores(
    values: Floats, entries: Sequence[Entry], rows: Rows, truth: Ints | None
) -> None:
    """Refuse a score that is plainly the other class's: `pred_0` may be the first model's P(1).

    Without the truth, it is held against the answers of a member whose class is not in doubt.
    """
    positive, classes = conventional_positive(rows.classes), rows.classes.tolist()
    doubted = [
        member
        for member, entry in enumerate(entries)
        if entry.width == 1
        and rows.column_codes[entry.name][0] != positive
        and class_of_lone_score(entry.feed.sheet.table, entry.columns.scores[0], classes)
    ]
    others = [member for member in range(len(entries)) if member not in doubted]
    if not doubted or len(values) < _TELLING_ROWS or (truth is None and not others):
        return
    answers = _answers(values[:, others[0]]) if truth is None else truth
    for member in doubted:
        skill, entry = _skill(values[:, member], answers), entries[member]
        if skill.shown < -skill.margin:
            code = rows.column_codes[entry.name][0]
            named, other = str(classes[code]), str(classes[1 - code])
            raise ClassifuseError(
                f"In {entry.feed.name}, the column {entry.columns.name!r} seems to name the class "
                f"{named!r}, but its scores are higher on rows of {other!r}. If it scores that "
                f"class, rename it 'prob_{other}'. If it is really that bad, pass --trust-rows."
            )


def _check_column_order(supports: Floats, entry: Entry, classes: Array, truth: Ints) -> None:
    """Refuse unnamed columns that plainly fit the classes in another order than the sorted one."""
    step = -(-len(truth) // _MOST_ROWS)
    answers, truth = _answers(supports[::step]), truth[::step]
    answers, truth = answers[answers >= 0], truth[answers >= 0]
    counts = np.zeros((len(classes), len(classes)), np.float32)
    np.add.at(counts, (answers, truth), 1)
    # Shares of each true class, so that a common one does not claim every column.
    fits = (counts / np.maximum(counts.sum(axis=0), 1)).argmax(axis=1)
    gained = np.count_nonzero((fits[answers] == truth) & (answers != truth))
    lost = np.count_nonzero((fits[answers] != truth) & (answers == truth))
    is_clear = gained - lost > 3 * (gained + lost) ** 0.5 and gained > 3 * lost
    if is_clear and len(set(fits.tolist())) == len(classes) and len(truth) >= _TELLING_ROWS:
        raise ClassifuseError(
            f"The scores of {entry.name} do not name their classes, and fit the labels far better "
            f"in the order {listing(classes[fits], 20)} than in sorted order. Name the columns, or "
            "give their order with --classes. If it is really that bad, pass --trust-rows."
        )


def check_not_truth(entry: Entry, labels: Feed, options: ReadOptions) -> None:
    """Refuse a copy of the truth as predictions, where the real ones may have been overlooked."""
    if entry.columns.scores or entry.columns.prediction is None or options.prediction:
        return
    own, known = entry.feed.sheet, labels.sheet
    column, target = entry.columns.prediction, known.roles["target"]
    name = own.table.header[column]
    same_name = loose_spelling(name) == loose_spelling(known.table.header[target])
    if (
        (same_name or rank(name, "target") is not None)
        and (own.unused or any(map(known.table.has_fractions, known.unused)))
        and labels.n_rows >= _TELLING_ROWS
        and all(
            a == b for a, b in zip(own.table.head[column], known.table.head[target], strict=False)
        )
        and entry.feed.labels[entry.votes] == labels.labels["target"]
    ):
        raise ClassifuseError(
            f"{own.table.title(column)} in {own.table.name} seems to be a copy of the true classes "
            f"in {labels.name}, and no other column holds predictions. Check that the files are "
            "not swapped, or name the predictions with --prediction or --scores."
        )


def _answers(supports: Floats) -> Ints:
    # NumPy copies a member's supports to search them, so it gets a few rows at a time.
    pieces = row_blocks(len(supports), _PIECE_CELLS // supports.shape[1])
    best = np.concatenate([supports[rows].argmax(axis=1) for rows in pieces])
    return np.where(np.isnan(supports[:, 0]), -1, best)


def _is_hard(supports: Floats) -> bool:
    return not ((supports > 0) & (supports < 1)).any()


def _skill(supports: Floats, answers: Ints) -> Skill:
    # A row's shares are its supports over their total. They are never formed, to spare memory.
    totals = np.einsum("ij->i", supports, dtype=float)
    usable = (totals > 1e-150) & (answers >= 0)  # Smaller totals have no square.
    if not usable.all():
        supports, totals, answers = supports[usable], totals[usable], answers[usable]
    if len(answers) < 2:
        return Skill(0, 0, np.inf)
    usual = np.einsum("ij,i->j", supports, 1 / totals) / len(answers)
    room = 1 - usual @ usual
    if room < 1e-9:
        return Skill(0, 0, np.inf)
    priors = np.bincount(answers, minlength=len(usual)) / len(answers)
    own = supports[np.arange(len(answers)), answers] - np.einsum("ij,j->i", supports, priors)
    gains = own / totals - (usual[answers] - usual @ priors)
    squares = np.einsum("ij,ij->i", supports, supports, dtype=float) / totals / totals
    claimed = squares.mean() - usual @ usual
    return Skill(claimed / room, gains.mean() / room, 3 * gains.std() / len(gains) ** 0.5 / room)
