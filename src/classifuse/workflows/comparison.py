"""The result of comparing fusion methods with each other and with their members."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

from classifuse.arrays import Floats
from classifuse.stats.selection import Outcome
from classifuse.workflows.evaluation import Evaluation
from classifuse.workflows.result import Result


@dataclass(frozen=True)
class Standing:
    """One member's or method's out-of-fold figures. An undefined one is NaN.

    Attributes:
        score: The value of the comparison's metric.
        interval: Its interval, on its own: two that overlap may still differ detectably.
        n_missing: Rows on which a member gave no prediction. Its figures describe the others.
    """

    score: float
    interval: tuple[float, float]
    error: float
    log_loss: float
    n_missing: int = 0


@dataclass(frozen=True)
class Verdict:
    """The selected method against a baseline. A positive gain means that fusion is better.

    Attributes:
        baseline: The best member's name (None if no member has the metric), or "mean".
        baseline_score: The baseline's value of the metric.
        gain: In the metric's units, corrected for having picked the method.
        interval: Its paired interval. An end is infinite where too few rows bound it.
    """

    baseline: str | None
    baseline_score: float
    gain: float
    interval: tuple[float, float]
    outcome: Outcome


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Comparison(Result):
    """Which way of combining the members is best, and whether it really helps.

    Attributes:
        n: The rows scored.
        metric: The name of the metric that ranks and selects.
        members, methods: Name -> figures, best first.
        oracle_error: The share of rows that every member gets wrong.
        selected: The method to use.
        reason: Why it was selected, as a sentence.
        verdict: Under `best_member` and `mean`, the gain over that baseline.
        model: The selected method, refitted on all rows.
        kept_members: The members that `model` needs.
        decision_rule: How `model` turns probabilities into a class, as a sentence.
        evaluation: The selected method's out-of-fold predictions, evaluated.
        contributions: Each kept member's share in `model`; empty if the method has no such shares.
        drop_losses: How much worse `score` and `log_loss` get when a member is withheld from the
            selected method, as member -> those two names -> change. Negative: it does harm.
        diversity: Measure -> (members, members) matrix, in the order of `member_order`.
        member_order: The members' names as they were given.
        error_curve: Rows of (confidence threshold, coverage, error, its upper bound).
        resampling: The folds, in words.
        warnings: What casts doubt on the figures.
        notes: How the input was read and treated.
    """

    n: int
    classes: tuple[str, ...]
    positive: str | None
    metric: str
    members: Mapping[str, Standing]
    methods: Mapping[str, Standing]
    oracle_error: float
    selected: str
    reason: str
    verdict: Mapping[str, Verdict]
    model: Any
    kept_members: tuple[str, ...]
    decision_rule: str
    evaluation: Evaluation
    contributions: Mapping[str, float]
    drop_losses: Mapping[str, Mapping[str, float]]
    diversity: Mapping[str, Floats]
    member_order: tuple[str, ...]
    error_curve: Floats
    resampling: str
    confidence: float
    n_resamples: int
    random_state: int | None
    warnings: tuple[str, ...]
    notes: tuple[str, ...]

    def _figures(self) -> dict[str, Any]:
        return {
            "selected": self.selected,
            "reason": self.reason,
            "metric": self.metric,
            "verdict": {name: asdict(verdict) for name, verdict in self.verdict.items()},
            "n": self.n,
            "classes": self.classes,
            "positive": self.positive,
            "methods": self._table(self.methods),
            "members": self._table(self.members),
            "oracle": {"error": self.oracle_error},
            "kept_members": self.kept_members,
            "decision_rule": self.decision_rule,
            "contributions": self.contributions,
            "drop_losses": self.drop_losses,
            "diversity": {"members": self.member_order, **self.diversity},
            "error_curve": dict(
                zip(("threshold", "coverage", "error", "bound"), self.error_curve.T, strict=True)
            ),
            "evaluation": self.evaluation.to_dict(),
            "resampling": self.resampling,
            "confidence": self.confidence,
            "n_resamples": self.n_resamples,
            "random_state": self.random_state,
            "warnings": self.warnings,
            "notes": self.notes,
        }

    def _table(self, standings: Mapping[str, Standing]) -> dict[str, dict[str, Any]]:
        return {name: {self.metric: it.score, **asdict(it)} for name, it in standings.items()}

    def _rows(self) -> Mapping[str, Mapping[str, Any]]:
        rows = {}
        for kind, standings in (("method", self.methods), ("member", self.members)):
            for name, it in standings.items():
                label = f"{name} (member)" if name in rows else name
                rows[label] = {
                    "kind": kind,
                    self.metric: it.score,
                    "low": it.interval[0],
                    "high": it.interval[1],
                    "error": it.error,
                    "log_loss": it.log_loss,
                }
        return rows
