"""What a member's numbers are. One reading holds for the whole file, so all of it is surveyed."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from classifuse.arrays import Floats, Ints
from classifuse.errors import ClassifuseError
from classifuse.io.conventions import LOGIT_WORDS, PROBABILITY_WORDS, words
from classifuse.io.options import Kind
from classifuse.metrics.scores import sum_tolerance
from classifuse.profiles import ScoreKind

_SLACK = 1e-6  # Arithmetic may leave a probability this far outside [0, 1].
_TELLING_ROWS = 20  # Fewer rows than this may look like probabilities by chance.


class Reading(NamedTuple):
    """A member's kind, and what its numbers are divided by to be of that kind."""

    kind: ScoreKind
    total: float = 1.0
    n_unfilled: int = 0  # Rows of zeros among probabilities, as a loop over folds may leave.

    def rescale(self, scores: Floats) -> Floats:
        if self.kind == "logits":
            return scores
        scaled = scores if self.total == 1 else scores / self.total
        if self.n_unfilled:
            scaled = np.where(scaled.any(axis=1, keepdims=True), scaled, np.nan)
        top = 1 if self.kind == "probabilities" else np.inf
        return scaled if 0 <= scaled.min() <= scaled.max() <= top else np.clip(scaled, 0, top)


@dataclass
class ScoreSurvey:
    """A summary of one member's scores, added to chunk by chunk."""

    width: int
    n_rows: int = 0  # Those with scores.
    n_inside: int = 0  # Those within [0, 1].
    n_unit: int = 0  # Those within [0, 1] that sum to one.
    n_zero: int = 0  # Those whose scores sum to zero.
    low: float = np.inf
    high: float = -np.inf
    low_sum: float = np.inf
    high_sum: float = -np.inf
    outside: str = ""  # The first value outside [0, 1], for messages.

    def add(self, scores: Floats, rows: Ints) -> None:
        """Count in a chunk whose missing rows are NaN throughout."""
        present = ~np.isnan(scores[:, 0])
        if not present.all():
            scores, rows = scores[present], rows[present]
        if not len(scores):
            return
        low, high = float(scores.min()), float(scores.max())
        sums = np.einsum("ij->i", scores)
        unit = abs(sums - 1) <= sum_tolerance(self.width)
        inside = np.ones(len(scores), bool)
        if low < -_SLACK or high > 1 + _SLACK:
            outside = (scores < -_SLACK) | (scores > 1 + _SLACK)
            inside[outside.any(axis=1)] = False
            row = inside.argmin()
            self.outside = self.outside or f"row {rows[row]} holds {scores[row][outside[row]][0]:g}"
        self.n_rows += len(scores)
        self.n_inside += int(np.count_nonzero(inside))
        self.n_unit += int(np.count_nonzero(unit & inside))
        self.n_zero += int(np.count_nonzero(sums == 0))
        self.low, self.high = min(self.low, low), max(self.high, high)
        self.low_sum = min(self.low_sum, float(sums.min()))
        self.high_sum = max(self.high_sum, float(sums.max()))

    def settle(
        self, where: str, name: str, asked: Kind | None, fitted: ScoreKind | None
    ) -> Reading:
        """The reading: as the user asks, else as at fitting time, else as the numbers look."""
        if not self.n_rows:
            raise ClassifuseError(f"{where} has no scores: every row is missing.")
        if (asked or fitted) in (None, "probabilities") and self._has_unfilled_rows():
            return Reading("probabilities", n_unfilled=self.n_zero)
        if asked is None and fitted is None:
            return self._infer(where, set(words(name)))
        kind = asked or fitted
        why = f"--kind says {asked}" if asked else f"the model was fitted on its {fitted}"
        if kind == "logits":
            if not asked and self.width > 1 and self.n_unit == self.n_rows >= _TELLING_ROWS:
                raise ClassifuseError(
                    f"{where} holds probabilities, but {why}. Save its logits, or pass "
                    "--kind probabilities or --kind logits."
                )
            return Reading("logits")
        total = 100.0 if kind == "percent" else self._common_total() or 1.0
        unbounded = kind == "supports" and self.width > 1
        if self.low < -_SLACK or (self.high > total * (1 + _SLACK) and not unbounded):
            raise ClassifuseError(
                f"{where}: {self.outside}, but {why}. Correct it, or say what it holds with --kind."
            )
        return Reading("supports") if unbounded else Reading("probabilities", total)

    def _has_unfilled_rows(self) -> bool:
        zeros_or_units = not self.outside and self.n_unit == self.n_rows - self.n_zero
        return (
            self.width > 1 and self.n_zero > 0 and zeros_or_units and self.n_unit >= _TELLING_ROWS
        )

    def _infer(self, where: str, name: set[str]) -> Reading:
        if name & LOGIT_WORDS:
            return Reading("logits")
        if not self.outside:
            sum_to_one = self.width == 1 or self.n_unit == self.n_rows
            return Reading("probabilities" if sum_to_one else "supports")
        if total := self._common_total():
            return Reading("probabilities", total)
        if self.width == 1:
            # Logits have both signs, and are not almost all within [0, 1].
            doubtful = self.n_inside > 0.8 * self.n_rows or not self.low < 0 < self.high
        else:
            doubtful = self.n_unit > 0.5 * self.n_rows
        # Tools call any output `prob`, but then its values are not mostly within [0, 1].
        if doubtful or (name & PROBABILITY_WORDS and self.n_inside > 0.5 * self.n_rows):
            raise ClassifuseError(
                f"{where}: {self.outside}, which is no probability, and the scores do not look "
                "like logits either. Correct it, or pass --kind logits or --kind percent."
            )
        return Reading("logits")

    def _common_total(self) -> float | None:
        """What every row sums to, if the scores are percentages, votes or a sum over folds."""
        if self.width == 1 or self.low < 0 or not 1 + _SLACK < self.high <= self.high_sum < 1e15:
            return None
        middle = (self.low_sum + self.high_sum) / 2
        spread = max(abs(self.low_sum - 100), abs(self.high_sum - 100)) / 100
        if spread <= sum_tolerance(self.width) and self.high <= 100:
            return 100.0
        constant = self.high_sum - self.low_sum <= 1e-3 * middle and self.n_rows > 2
        return float(f"{middle:.6g}") if constant else None
