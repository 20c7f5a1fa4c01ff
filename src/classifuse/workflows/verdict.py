"""Selecting a method, and judging it against the best member and the mean."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from classifuse.fusion import DEFAULT_FUSER
from classifuse.fusion.base import Fuser
from classifuse.stats.selection import Gain, HalfScores, best_of, corrected_gain
from classifuse.workflows.comparison import Standing, Verdict
from classifuse.workflows.scoring import NAN, Scorer

_ROUNDING = 1e-12


@dataclass(frozen=True)
class Selection:
    """The method to use, why, and the scores of all that it was picked from."""

    name: str
    reason: str
    field: list[HalfScores]


def leader(scores: Mapping[str, HalfScores]) -> str:
    """The name with the best score; the first on a tie."""
    return list(scores)[best_of(list(scores.values()))]


def select(methods: Mapping[str, HalfScores], confidence: float) -> Selection:
    """Keep the default unless another method is detectably better."""
    best, field = leader(methods), list(methods.values())
    if len(methods) == 1:
        return Selection(best, f"{best} is the only method tried.", field)
    if DEFAULT_FUSER not in methods:
        return Selection(best, f"{best} has the best score of the methods tried.", field)
    default = [methods[DEFAULT_FUSER]]
    rivals = [scores for name, scores in methods.items() if name != DEFAULT_FUSER]
    if corrected_gain(rivals, default, confidence).outcome == "better":
        return Selection(best, f"{best} is detectably better than {DEFAULT_FUSER}.", field)
    if best == DEFAULT_FUSER:
        return Selection(best, f"{best} is the default, and no method scores better.", default)
    reason = f"{DEFAULT_FUSER} is the default, and {best} is not detectably better."
    return Selection(DEFAULT_FUSER, reason, default)


def judge(selection: Selection, baselines: Mapping[str, HalfScores], scorer: Scorer) -> Verdict:
    """The selected method's gain over the best of these baselines."""
    baselines = dict(sorted(baselines.items()))  # Ties must not depend on the order of the files.
    name = leader(baselines)
    baseline = baselines[name]
    if np.isnan(baseline.overall):
        return Verdict(None, NAN, NAN, (NAN, NAN), "inconclusive")
    winner = selection.field[best_of(selection.field)]
    # A method cannot gain or lose against itself, however it was picked.
    field = [winner] if winner is baseline else selection.field
    gain = corrected_gain(field, list(baselines.values()), scorer.confidence)
    interval = (0.0, 0.0) if winner is baseline else _plausible(gain, scorer)
    return Verdict(name, scorer.sign * baseline.overall, gain.gain, interval, gain.outcome)


def _plausible(gain: Gain, scorer: Scorer) -> tuple[float, float]:
    """The gain's interval, no wider than the metric allows and no narrower than the rows do."""
    low, high = gain.interval
    widest = scorer.metric.bounds[1] - scorer.metric.bounds[0]
    if gain.outcome == "inconclusive" and not scorer.metric.needs_scores and np.isfinite(widest):
        # Two sides that agree on all these rows may still differ on this share of new ones.
        unseen = 1 - ((1 - scorer.confidence) / 2) ** (1 / len(scorer.truth.truth))
        low, high = min(low, gain.gain - unseen), max(high, gain.gain + unseen)
    return float(max(low, -widest)), float(min(high, widest))


def caveats(selected: Standing, model: Fuser, scorer: Scorer) -> list[str]:
    """What a reader could miss in the verdict."""
    notes = []
    shares = np.bincount(scorer.truth.truth, scorer.truth.weights)
    constant_error = 1 - shares.max() / shares.sum()
    if scorer.metric.name in ("error", "accuracy") and selected.error >= constant_error - _ROUNDING:
        notes.append(
            f"Always answering the commonest class errs on {constant_error:.2%} of the rows, and "
            "the selected method does no better. If rarer classes matter, choose another --metric, "
            "such as balanced_accuracy or auc."
        )
    if model.has_decision_rule():
        notes.append(
            "The selected method has a decision rule for this metric, while members and the mean "
            "give their most probable class. Part of any gain may be the rule's, not fusion's."
        )
    # With few groups, one half is too often empty for an interval to have ends.
    if scorer.groups is not None and 0.5**scorer.units.count > (1 - scorer.confidence) / 2:
        notes.append(
            f"Each group is one piece of evidence, and {scorer.units.count} groups are too few to "
            "show any gain."
        )
    return notes
