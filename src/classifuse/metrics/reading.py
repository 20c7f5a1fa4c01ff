"""From whatever a user holds (labels, one score, or a score for each class) to `Predictions`."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from classifuse.arrays import Array, Bools, Floats, Ints
from classifuse.distinct import Slots, find_slots
from classifuse.errors import ClassifuseError, listing
from classifuse.labels import code_slots, match_labels, sort_slots
from classifuse.metrics.inputs import (
    check_costs,
    check_rows,
    check_weights,
    code_both,
    find_positive,
    with_other_class,
)
from classifuse.metrics.predictions import Predictions
from classifuse.metrics.scores import Kind, Scores, check_kind, check_scores, unscored_rows


@dataclass(frozen=True, eq=False)
class Reading:
    """All the rows, and which of them lack something. A mask is None where none does.

    Attributes:
        undecided: Rows with no predicted class. Their code in `rows` means nothing.
        unscored: Rows with no scores. Their scores in `rows` mean nothing.
        kind: "labels", or the kind of the scores.
        has_decisions: False for a single score with no natural threshold and none given.
    """

    rows: Predictions
    classes: Array
    kind: str
    undecided: Bools | None
    unscored: Bools | None = None
    has_decisions: bool = True

    def complete(self, *, scores: bool) -> Predictions:
        """The rows, for a figure that has no way to report those without a score or a class."""
        lacking = self.unscored if scores else self.undecided
        if lacking is not None:
            raise ClassifuseError(
                f"{lacking.sum():,} rows have no prediction (NaN or an empty label), the first at "
                f"position {lacking.argmax()}. Leave them out, or use evaluate, which counts them."
            )
        return self.rows


def read(
    y_true: ArrayLike,
    predicted: Any,
    classes: ArrayLike | None = None,
    positive: Any = None,
    *,
    labels: ArrayLike | None = None,
    kind: str | None = None,
    threshold: float | None = None,
    sample_weight: ArrayLike | None = None,
    costs: Any = None,
    expect_scores: bool = False,
) -> Reading:
    """Check and code the arguments of `evaluate`, which describes them."""
    truth = find_slots(y_true, "y_true")
    weights = check_weights(sample_weight, len(truth.index))
    given = None if labels is None else find_slots(labels, "labels")
    if predicted is not None and not expect_scores and kind in (None, "labels") and given is None:
        given = _as_labels(truth, predicted, classes, positive, threshold, kind)
        predicted = predicted if given is None else None
    if predicted is None:
        if given is None or threshold is not None:
            raise ClassifuseError("There are no scores. Pass them, or labels with no threshold.")
        check_rows(len(truth.index), len(given.index), "the prediction")
        used = truth.used(), _decided_slots(given, truth)
        known, true_codes, codes = code_both(truth, given, used, classes)
        if classes is None and len(known) == 1:
            both = with_other_class(known, positive)
            known, true_codes, codes = code_both(truth, given, used, both)
        decisions, undecided = _decisions(given, codes)
        rows = Predictions(
            true_codes.take(truth.index),
            decisions,
            len(known),
            weights=weights,
            positive=find_positive(known, positive),
            costs=check_costs(costs, known),
        )
        return Reading(rows, known, "labels", undecided)
    if given is not None and threshold is not None:
        raise ClassifuseError("Give labels or a threshold, not both: each decides the classes.")
    scores = check_scores(truth, predicted, classes, positive, name="The prediction")
    return _read_scores(truth, scores, given, kind, threshold, weights, costs)


def _read_scores(
    truth: Slots,
    scores: Scores,
    given: Slots | None,
    stated_kind: str | None,
    threshold: float | None,
    weights: Floats | None,
    costs: Any,
) -> Reading:
    known = scores.classes
    scores.require_every_class()
    unscored = unscored_rows(scores.values)
    if unscored is not None:
        if unscored.all():
            raise ClassifuseError("Every row's score is missing (NaN).")
        filled = scores.values.copy()
        filled[unscored] = filled[unscored.argmin()]  # A real row, so that the kind is unchanged.
        scores = scores._replace(values=filled)
    kind = check_kind(scores.values, stated_kind)
    probabilities = scores.probabilities(kind)
    has_decisions = probabilities is not None or given is not None or threshold is not None
    if given is not None:
        check_rows(len(truth.index), len(given.index), "labels")
        codes = code_slots(given, _decided_slots(given, truth), known, name="labels")[1]
        decisions, undecided = _decisions(given, codes)
    elif has_decisions:
        decisions, undecided = _decide(scores, kind, probabilities, threshold), unscored
    else:
        decisions = np.zeros(len(truth.index), dtype=np.intp)
        undecided = np.ones(len(decisions), dtype=bool)
    ranks_itself = scores.values.ndim == 2 and kind != "logits"
    rows = Predictions(
        scores.codes.take(truth.index),
        decisions,
        len(known),
        probabilities,
        weights,
        scores.positive,
        check_costs(costs, known),
        None if ranks_itself else scores.for_ranking(kind),
    )
    return Reading(rows, known, kind, undecided, unscored, has_decisions)


def _decide(
    scores: Scores, kind: Kind, probabilities: Floats | None, threshold: float | None
) -> Ints:
    values = scores.values
    if threshold is not None and (len(scores.classes) != 2 or np.isnan(threshold)):
        raise ClassifuseError("A threshold must be a number, and needs exactly two classes.")
    if values.ndim == 1:
        assert scores.owner is not None
        even = 0.0 if kind == "logits" else 0.5
        called = values > even if threshold is None else values >= threshold
        return np.asarray(called == scores.owner, dtype=np.intp)
    if threshold is None:
        return np.asarray(values.argmax(axis=1))
    if scores.positive is None:
        raise ClassifuseError("A threshold needs a positive class. Name it in `positive`.")
    assert probabilities is not None
    called = probabilities[:, scores.positive] >= threshold
    return np.asarray(called == scores.positive, dtype=np.intp)


def _decisions(given: Slots, codes: Ints) -> tuple[Ints, Bools | None]:
    decisions = codes.take(given.index)
    undecided = decisions < 0
    if not undecided.any():
        return decisions, None
    return np.maximum(decisions, 0), undecided


def _decided_slots(given: Slots, truth: Slots) -> Bools:
    """An empty label is no class, unless the truth has it too."""
    return given.used() & ~given.missing() & (~_blank(given) | _blank(truth).any())


def _blank(slots: Slots) -> Bools:
    if slots.values.dtype.kind not in "OU":
        return np.zeros(len(slots.values), dtype=bool)
    return np.array([isinstance(value, str) and not value.strip() for value in slots.values], bool)


def _as_labels(
    truth: Slots,
    predicted: Any,
    classes: ArrayLike | None,
    positive: Any,
    threshold: float | None,
    kind: str | None,
) -> Slots | None:
    """The predictions as labels, or None if they are scores."""
    if kind == "labels":
        return find_slots(predicted, "The prediction")
    try:
        head = np.asarray(predicted[:1000] if hasattr(predicted, "__getitem__") else predicted)
    except (ValueError, TypeError, LookupError) as error:
        raise ClassifuseError(f"The prediction is not a column or a table: {error}") from error
    if threshold is not None or (head.ndim > 1 and head.shape[1] > 1):
        return None
    known = code_slots(truth, truth.used(), classes, name="y_true")[0]
    if head.dtype.kind == "f" and _fractions_outside(np.array(list(set(head.flat))), known):
        return None  # Settled without indexing millions of distinct scores.
    slots = find_slots(predicted, "The prediction")
    seen = sort_slots(slots, _decided_slots(slots, truth), "The prediction")[0]
    if seen.dtype.kind not in "iuf":
        return slots
    if _fractions_outside(seen, known):
        return None
    unknown = (match_labels(seen[: len(known) + 3], known) < 0).sum()  # Three settle it.
    if len(known) > 2 or not unknown:
        return slots
    # Whole numbers beside two classes are either further classes, or a score such as a rating.
    if seen.dtype.kind == "f" and known.dtype.kind != "f":
        return None
    if unknown <= 2 and known.dtype.kind in "iuf":
        return slots
    if positive is None:
        raise ClassifuseError(
            f"The prediction holds {listing(seen)}, but y_true holds {listing(known)}. If it is a "
            'score, name its class in `positive`; if it holds classes, pass kind="labels".'
        )
    return None


def _fractions_outside(seen: Array, classes: Array) -> bool:
    fractions = seen[np.isinf(seen) | (np.floor(seen) < seen)]
    return len(fractions) > len(classes) or bool((match_labels(fractions, classes) < 0).any())
