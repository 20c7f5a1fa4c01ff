"""Selecting a method, and judging it against the best member and the mean."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from classifuse.fusion import DEFAULT_FUSER
from classifuse.stats.selection import HalfScores, best_of, corrected_gain
from classifuse.workflows.comparison import Verdict
from classifuse.workflows.scoring import NAN, Scorer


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
    name = leader(baselines)
    baseline = baselines[name]
    if np.isnan(baseline.overall):
        return Verdict(None, NAN, NAN, (NAN, NAN), "inconclusive")
    winner = selection.field[best_of(selection.field)]
    # A method cannot gain or lose against itself, however it was picked.
    field = [winner] if winner is baseline else selection.field
    gain = corrected_gain(field, list(baselines.values()), scorer.confidence)
    widest = scorer.metric.bounds[1] - scorer.metric.bounds[0]
    low, high = (0.0, 0.0) if winner is baseline else np.clip(gain.interval, -widest, widest)
    score = scorer.sign * baseline.overall
    return Verdict(name, score, gain.gain, (float(low), float(high)), gain.outcome)
