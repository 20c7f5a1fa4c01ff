"""The result of a study of methods × data sets. Rates are fractions; NaN is undefined."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

from classifuse.workflows.result import Result

if TYPE_CHECKING:
    from classifuse.stats import Ranks


@dataclass(frozen=True)
class Score:
    """One method on one data set, or the mean of such scores over the data sets.

    Attributes:
        error: All mistakes over all tested rows, not the mean of the folds' errors.
        sd: The standard deviation of the folds' errors.
        variation: The coefficient of variation of the folds' accuracy, 100 σ/μ. Lower is steadier.
        fold_errors: Each fold's error; empty in a mean.
    """

    error: float
    sd: float
    variation: float
    fold_errors: tuple[float, ...] = ()


@dataclass(frozen=True)
class PairedTest:
    """The reference method against another, fold by fold. All p-values are two-sided.

    Attributes:
        gain: The other's mean fold error less the reference's: positive favours the reference.
        interval: The 95% interval of the gain, from the corrected test.
        p_plain: The paper's paired t-test, which takes the folds to be independent.
        p_corrected: Nadeau and Bengio's test, which allows for their shared training rows.
        p_holm: `p_corrected`, allowing also for the number of methods tested. Decide by this one.
        p_wilcoxon: The signed-rank test on the data sets' errors, with Holm's correction.
            Undefined within one data set.
    """

    gain: float
    interval: tuple[float, float]
    p_plain: float
    p_corrected: float
    p_holm: float
    p_wilcoxon: float


@dataclass(frozen=True)
class Claim:
    """Something that the paper states, and what this run found. None: this run cannot tell."""

    statement: str
    held: bool | None
    evidence: str


@dataclass(frozen=True, kw_only=True)
class DatasetResult:
    """One data set's figures.

    Attributes:
        oracle: The rows on which no member is right.
        members: Each member's own error.
        k, ic, is_: For each fold, the k of `knt` and the figures that chose it; None where `knt`
            was not run or had no features.
        by_members: Each fixed rule's error for each of the study's `member_counts`.
        tests: The reference against each other method, on this data set's folds.
        published: The paper's error for its methods and `oracle`, under its protocol.
    """

    n: int
    n_features: int
    n_classes: int
    fold_sizes: tuple[int, ...]
    methods: Mapping[str, Score]
    oracle: Score
    members: Mapping[str, float]
    k: tuple[int | None, ...]
    ic: tuple[float | None, ...]
    is_: tuple[float | None, ...]
    by_members: Mapping[str, tuple[float, ...]]
    tests: Mapping[str, PairedTest]
    published: Mapping[str, float] | None = None
    published_k: int | None = None
    notes: tuple[str, ...] = ()

    @property
    def best(self) -> tuple[str, ...]:
        """The methods with the lowest error."""
        lowest = min(score.error for score in self.methods.values())
        return tuple(name for name, score in self.methods.items() if score.error == lowest)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Study(Result):
    """How each fusion method did on each data set.

    Attributes:
        mean: Each method's scores, averaged over the data sets, in the order that was asked for.
        oracle: The same for the oracle.
        reference: The method that `tests` set against each of the others.
        tests: Those tests, on the folds of all the data sets.
        ranks: Mean ranks, Friedman's test and Nemenyi's critical difference. None with fewer than
            two data sets or two methods.
        member_counts, by_members: Each fixed rule's mean error with the pool's first n members.
        published: The paper's errors, averaged over the same data sets, under its protocol.
        claims: The paper's claims, under its protocol.
        protocol: How the study was run, in a sentence.
    """

    datasets: Mapping[str, DatasetResult]
    mean: Mapping[str, Score]
    oracle: Score
    reference: str
    tests: Mapping[str, PairedTest]
    ranks: "Ranks | None"
    member_counts: tuple[int, ...]
    by_members: Mapping[str, tuple[float, ...]]
    published: Mapping[str, float] | None
    claims: tuple[Claim, ...]
    protocol: str
    random_state: int | None
    notes: tuple[str, ...] = ()

    @property
    def methods(self) -> tuple[str, ...]:
        return tuple(self.mean)

    @property
    def best(self) -> str:
        """The method with the lowest mean error."""
        return min(self.mean, key=lambda name: self.mean[name].error)

    def _figures(self) -> dict[str, Any]:
        return {
            "protocol": self.protocol,
            "best": self.best,
            "mean": {name: _without_folds(score) for name, score in self.mean.items()},
            "oracle": _without_folds(self.oracle),
            "reference": self.reference,
            "tests": {name: asdict(test) for name, test in self.tests.items()},
            "ranks": self.ranks
            and {
                "mean_ranks": self.ranks.mean_ranks,
                "critical_difference": self.ranks.critical_difference,
                "groups": self.ranks.groups,
                "friedman_p": self.ranks.friedman.p_value,
            },
            "member_counts": self.member_counts,
            "by_members": self.by_members,
            "published": self.published,
            "claims": [asdict(claim) for claim in self.claims],
            "datasets": {
                name: {key.rstrip("_"): value for key, value in asdict(found).items()}
                for name, found in self.datasets.items()
            },
            "random_state": self.random_state,
            "notes": self.notes,
        }

    def _rows(self) -> Mapping[str, Mapping[str, Any]]:
        scores = {
            name: {**found.methods, "oracle": found.oracle} for name, found in self.datasets.items()
        }
        scores["(mean)"] = {**self.mean, "oracle": self.oracle}
        return {
            row: {method: score.error for method, score in cells.items()}
            for row, cells in scores.items()
        }


def _without_folds(score: Score) -> dict[str, float]:
    return {"error": score.error, "sd": score.sd, "variation": score.variation}
