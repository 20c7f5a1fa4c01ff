"""Scoring members and methods on the same rows, and on the same random halves of those rows."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from classifuse.arrays import Array, Bools, Floats, Ints
from classifuse.metrics import Predictions, get_metric, prepare, score
from classifuse.stats.design import Design
from classifuse.stats.intervals import normal_quantile, wilson
from classifuse.stats.resamples import code_groups
from classifuse.stats.selection import HalfScores, draw_halves
from classifuse.workflows.comparison import Standing

NAN = float("nan")


class Answers(NamedTuple):
    """Class indices (-1 where a member is missing), with probabilities if there are any."""

    predicted: Ints
    probabilities: Floats | None


class Scored(NamedTuple):
    """The figures to show, and the scores on which choices are made."""

    standing: Standing
    scores: HalfScores


class Scorer:
    """Scores any number of candidates against one truth, so that all their differences pair up."""

    def __init__(
        self,
        metric: str,
        truth: Predictions,
        groups: Array | None,
        confidence: float,
        n_resamples: int,
        random_state: int | None,
    ) -> None:
        """`truth` holds all but the answers: true classes, weights, positive class and costs."""
        normal_quantile(confidence)  # Refuses a bad level before any work is done.
        seed = np.random.SeedSequence(random_state)
        self.design = Design(truth, code_groups(groups), confidence, n_resamples, seed)
        self.metric = get_metric(metric)
        self.sign = 1 if self.metric.higher_is_better else -1
        self.truth = truth
        self.groups = groups
        self.confidence = confidence
        self.units = self.design.units

    @cached_property
    def halves(self) -> Floats:
        return draw_halves(self.units.count, self.design.n_resamples, self.design.rng(1))

    def __call__(self, answers: Answers, present: Bools | None = None) -> Scored:
        """Score the answers, on the `present` rows only if those are given."""
        weights = self.truth.weights
        if present is not None:
            weights = present * (1.0 if weights is None else weights)
            answers = answers._replace(predicted=np.maximum(answers.predicted, 0))
        predictions = replace(self.truth, weights=weights, **answers._asdict())
        has_scores = answers.probabilities is not None
        value, halves = NAN, np.full(len(self.halves), NAN)
        if has_scores or not self.metric.needs_scores:
            prepared = prepare(self.metric.name, predictions, self.units)
            value, halves = float(prepared.estimate), prepared(self.halves)
        standing = Standing(
            score=value,
            interval=self._interval(predictions, value, halves),
            error=float(score("error", predictions)),
            log_loss=float(score("log_loss", predictions)) if has_scores else NAN,
            n_missing=0 if present is None else int((~present).sum()),
        )
        return Scored(standing, HalfScores(self.sign * value, self.sign * halves))

    def ranked(self, standings: Mapping[str, Standing]) -> dict[str, Standing]:
        """The best first, and those without a score last."""

        def badness(name: str) -> float:
            return float(np.nan_to_num(-self.sign * standings[name].score, nan=np.inf))

        return {name: standings[name] for name in sorted(standings, key=badness)}

    def _interval(
        self, predictions: Predictions, value: float, halves: Floats
    ) -> tuple[float, float]:
        if np.isnan(value) or np.isnan(halves).all():
            return NAN, NAN
        if self.metric.name in ("error", "accuracy"):  # Resampling fails where errors are few.
            size = replace(self.design, rows=predictions).accuracy_size
            low, high = wilson(value, size, self.confidence)
        else:
            tail = (1 - self.confidence) / 2
            low, high = np.nanquantile(halves, [tail, 1 - tail])
        return float(low), float(high)
