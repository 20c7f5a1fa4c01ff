"""Evaluate one model's predictions: every figure, with its interval or why it is undefined."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from classifuse.arrays import Bools
from classifuse.errors import ClassifuseError
from classifuse.metrics.counts import average_rates
from classifuse.metrics.inputs import check_rows
from classifuse.metrics.named import NO_ROWS, NO_SCALE
from classifuse.metrics.predictions import Predictions
from classifuse.metrics.prepared import Units
from classifuse.metrics.reading import Reading, read
from classifuse.metrics.undefined import Undefined
from classifuse.stats.design import Design
from classifuse.stats.figures import Figures, count_figures
from classifuse.stats.intervals import normal_quantile
from classifuse.stats.resamples import check_resamples, code_groups, seed_of
from classifuse.stats.score_figures import add_score_figures
from classifuse.workflows.evaluation import Evaluation, Mistake

_MOST_MISTAKES = 20
_READ_AS = {
    "probabilities": "The scores were read as probabilities.",
    "supports": "The scores were read as supports, and each row was scaled to sum to 1.",
    "logits": "The scores were read as logits, and turned into probabilities by a softmax.",
}


def evaluate(
    y_true: ArrayLike,
    predicted: Any,
    classes: ArrayLike | None = None,
    positive: Any = None,
    *,
    labels: ArrayLike | None = None,
    kind: str | None = None,
    threshold: float | None = None,
    sample_weight: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    costs: Any = None,
    ids: ArrayLike | None = None,
    notes: Sequence[str] = (),
    no_ranking: str | None = None,
    confidence: float = 0.95,
    n_resamples: int = 1000,
    random_state: int | None = 0,
    n_jobs: int | None = None,
) -> Evaluation:
    """Score predictions against the truth.

    Args:
        predicted: Labels, one score a row, or a score for each class. None, NaN or an empty label
            marks a row without a prediction.
        classes: The classes, in the order of an array's columns. By default, sorted.
        positive: The class of a single score, unless its column names one, and the class that F1,
            AUC and average precision describe. By default 1, true or yes.
        labels: The model's own decisions, to count in place of the top-scoring classes.
        kind: "labels", "probabilities", "supports" or "logits". By default, inferred.
        threshold: With two classes, call a row positive when its score is at least this.
        sample_weight: Each row's importance. Only ratios matter: a weight of 2 is not two rows.
        groups: Rows of one group, such as a patient, are not taken as independent.
        costs: The cost of predicting each class (columns) for each true class (rows).
        ids: Each row's id, to name the most confident mistakes.
        notes: Sentences to keep with the result, such as how a file was read.
        no_ranking: Why scores cannot be compared across rows, if they cannot. AUC and the like
            are then undefined, with this reason.

    >>> evaluate([1, 1, 0, 0], [0.9, 0.4, 0.6, 0.1]).auc
    0.75
    """
    reading = read(
        y_true,
        predicted,
        classes,
        positive,
        labels=labels,
        kind=kind,
        threshold=threshold,
        sample_weight=sample_weight,
        costs=costs,
    )
    mistakes = _mistakes(reading, ids)
    notes = [*notes, *_how_read(reading, kind, labels is not None, threshold)]
    coded = code_groups(groups, len(reading.rows))
    if coded is not None:
        notes.append(
            f"Intervals take each of the {coded.count:,} groups as a whole."
            if coded.count > 1
            else "All rows are in one group, which shows nothing of how groups vary."
        )
    result = _evaluate(reading, coded, confidence, n_resamples, random_state, no_ranking, n_jobs)
    return replace(result, mistakes=mistakes, notes=(*notes, *result.notes))


def evaluate_counts(
    counts: Iterable[tuple[Any, Any, int]],
    classes: ArrayLike | None = None,
    positive: Any = None,
    *,
    costs: Any = None,
    notes: Sequence[str] = (),
    confidence: float = 0.95,
    n_resamples: int = 1000,
    random_state: int | None = 0,
) -> Evaluation:
    """What `evaluate` gives for labels, from (true label, predicted label, rows) triples.

    A pair may come many times, so the triples can be streamed from data larger than memory.
    """
    totals: dict[tuple[Any, Any], int] = {}
    for truth, guess, count in counts:
        if not (count >= 0 and float(count).is_integer()):
            raise ClassifuseError(f"A count of rows must be whole and not negative, not {count}.")
        if count:
            pair = truth, (None if isinstance(guess, float) and np.isnan(guess) else guess)
            totals[pair] = totals.get(pair, 0) + int(count)
    truths, guesses = ([pair[side] for pair in totals] for side in (0, 1))
    reading = read(truths, guesses, classes, positive, kind="labels", costs=costs)
    rows = replace(reading.rows, repeats=np.array(list(totals.values())))
    result = _evaluate(replace(reading, rows=rows), None, confidence, n_resamples, random_state)
    return replace(result, notes=(*notes, *result.notes))


def _evaluate(
    reading: Reading,
    groups: Units | None,
    confidence: float,
    n_resamples: int,
    random_state: int | None,
    no_ranking: str | None = None,
    n_jobs: int | None = None,
) -> Evaluation:
    normal_quantile(confidence)  # Refuses a confidence out of range.
    check_resamples(n_resamples)
    rows = reading.rows
    whole = Design(rows, groups, confidence, n_resamples, seed_of(random_state))
    decided = whole.without(reading.undecided)
    scored = decided if reading.unscored is reading.undecided else whole.without(reading.unscored)
    figures = count_figures(decided, NO_ROWS if reading.has_decisions else NO_SCALE)
    add_score_figures(figures, scored, no_ranking, n_jobs)

    names = tuple(map(str, reading.classes.tolist()))
    n = _count(rows, np.ones(len(rows), dtype=bool))
    n_unscored = _count(rows, reading.unscored)
    n_undecided = _count(rows, reading.undecided) if reading.has_decisions else n_unscored
    occurs = (rows.tally.actual > 0) | (decided.rows.tally.predicted > 0)
    absent = tuple(name for name, there in zip(names, occurs, strict=True) if not there)
    notes = []
    for count, lack, kept in (
        (n_undecided, "are undecided", "Counts and rates"),
        (n_unscored, "have no scores", "Figures of scores"),
    ):
        if count:
            notes.append(
                f"{count:,} of {n:,} rows {lack}. {kept} describe the other {n - count:,}."
            )
    return Evaluation(
        n=n,
        n_undecided=n_undecided,
        n_unscored=n_unscored,
        classes=names,
        positive=None if rows.positive is None else names[rows.positive],
        kind=reading.kind,
        confusion=decided.rows.confusion,
        metrics=figures.in_order(),
        intervals=figures.intervals,
        interval_methods=figures.methods,
        undefined=_reasons(figures, names),
        per_class=dict(zip(names, figures.per_class, strict=True)),
        class_intervals=dict(zip(names, figures.class_intervals, strict=True)),
        averages=average_rates(decided.rows.tally),
        absent=absent,
        curves={names[index]: curves for index, curves in sorted(figures.curves.items())},
        calibration=figures.calibration,
        confidence=confidence,
        n_resamples=n_resamples,
        random_state=random_state,
        notes=tuple(notes),
    )


def _count(rows: Predictions, chosen: Bools | None) -> int:
    if chosen is None:
        return 0
    return int(np.count_nonzero(chosen) if rows.repeats is None else rows.repeats[chosen].sum())


def _reasons(figures: Figures, names: tuple[str, ...]) -> dict[str, str]:
    values = figures.in_order()
    for name, own in zip(names, figures.per_class, strict=True):
        values |= {f"per_class.{name}.{key}": value for key, value in own.items()}
    return {key: value.reason for key, value in values.items() if isinstance(value, Undefined)}


def _how_read(
    reading: Reading, stated: str | None, own_labels: bool, threshold: float | None
) -> list[str]:
    if reading.kind == "labels":
        return []
    notes = []
    if reading.rows.probabilities is None:
        notes.append(
            "The score is no probability, and may be no logit either, so it only ranks the rows."
        )
    elif reading.kind != stated:
        notes.append(_READ_AS[reading.kind])
    if own_labels:
        notes.append(
            "Counts and rates come from the model's own predictions, curves from its scores."
        )
    if threshold is not None:
        notes.append(f"Counts and rates use the threshold {threshold:g}.")
    return notes


def _mistakes(reading: Reading, ids: ArrayLike | None) -> tuple[Mistake, ...]:
    rows = reading.rows
    known_ids = None if ids is None else np.asarray(ids).reshape(-1)
    if known_ids is not None:
        check_rows(len(rows), len(known_ids), "ids")
    if rows.probabilities is None:
        return ()
    chosen = rows.truth != rows.predicted
    for lacking in (reading.undecided, reading.unscored):
        if lacking is not None:
            chosen &= ~lacking
    wrong = np.flatnonzero(chosen if rows.weights is None else chosen & (rows.weights > 0))
    sureness = rows.probabilities[wrong, rows.predicted[wrong]]
    if len(wrong) > _MOST_MISTAKES:
        surest = sureness >= np.partition(sureness, -_MOST_MISTAKES)[-_MOST_MISTAKES]
        wrong, sureness = wrong[surest], sureness[surest]
    order = np.argsort(-sureness, kind="stable")[:_MOST_MISTAKES]
    return tuple(
        Mistake(
            row=row,
            id=None if known_ids is None else str(known_ids[row]),
            truth=str(reading.classes[rows.truth[row]]),
            predicted=str(reading.classes[rows.predicted[row]]),
            confidence=sure,
        )
        for row, sure in zip(wrong[order].tolist(), sureness[order].tolist(), strict=True)
    )
