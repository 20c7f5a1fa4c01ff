"""Options that several commands share."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeAlias

from cyclopts import Group, Parameter, validators

from classifuse.errors import ClassifuseError
from classifuse.io.options import ReadOptions, items

if TYPE_CHECKING:
    from classifuse.resampling import CV

PoolName: TypeAlias = Literal["default", "paper"]
Scheme: TypeAlias = Literal[
    "stratified", "k-fold", "repeated", "grouped", "time-ordered", "hold-out", "leave-one-out"
]


@dataclass(frozen=True, kw_only=True)
class OutputOptions:
    """How a result is made and shown.

    Attributes:
        json: Print the result as JSON.
        report: Write the result as one offline HTML page.
        seed: The seed of everything random.
        jobs: The number of cores to use; all by default.
    """

    json: bool = False
    report: Path | None = None
    seed: Annotated[int, Parameter(validator=validators.Number(gte=0, lt=2**32))] = 0
    jobs: int | None = None


@dataclass(frozen=True, kw_only=True)
class FoldOptions:
    """How rows are split.

    Attributes:
        cv: The resampling scheme. By default the input's own fold column, or stratified folds.
        folds: The number of folds.
        repeats: How many times to reshuffle and split.
    """

    cv: Scheme | None = None
    folds: int | None = None
    repeats: int | None = None

    def resampling(self, usual_folds: int) -> "CV | None":
        """None when no option was given, so that the input's own folds hold."""
        from classifuse.resampling import Resampling

        if self == FoldOptions():
            return None
        if self.folds is not None and self.cv in ("hold-out", "leave-one-out"):
            raise ClassifuseError(f"--cv {self.cv} sets its own folds, so leave out --folds.")
        folds = usual_folds if self.folds is None else self.folds
        return Resampling(self.cv or "stratified", folds, self.repeats)


@dataclass(frozen=True, kw_only=True)
class FusionOptions:
    """Which methods compete, and for what.

    Attributes:
        methods: Method names separated by commas, or all. By default auto, greedy, majority, min,
            max, mean, bks, dt, mudt and knt.
        metric: What ranks and selects: error (the default), accuracy, balanced_accuracy, f1,
            macro_f1, mcc, kappa, log_loss, brier, auc, average_precision or cost.
        costs: A table of costs, with a row for each true class and a column for each predicted one.
        max_members: Keep at most this many members, so that the model needs only those.
        save: Save the selected method, refitted on all rows, to this file.
    """

    methods: Annotated[list[str] | None, Parameter(consume_multiple=False)] = None
    metric: str | None = None
    costs: Path | None = None
    max_members: int | None = None
    save: Path | None = None

    def keywords(self) -> dict[str, Any]:
        """These options as `compare` and `train` take them."""
        from classifuse.io.costs import read_costs

        return {
            "methods": method_names(self.methods),
            "metric": self.metric,
            "costs": self.costs and read_costs(self.costs),
            "max_members": self.max_members,
        }


Fusion: TypeAlias = Annotated[FusionOptions, Parameter(name="*", group=Group("Fusion", sort_key=1))]
Folds: TypeAlias = Annotated[FoldOptions, Parameter(name="*", group=Group("Folds", sort_key=2))]
Output: TypeAlias = Annotated[OutputOptions, Parameter(name="*", group=Group("Result", sort_key=3))]
Reading: TypeAlias = Annotated[
    ReadOptions,
    Parameter(name="*", group=Group("Reading (inferred unless given)", sort_key=4), negative=None),
]
Scheduler: TypeAlias = Annotated[
    str | None, Parameter(help="The address of a Dask scheduler whose workers do the work.")
]

FUSION, FOLDS, OUTPUT, READING = FusionOptions(), FoldOptions(), OutputOptions(), ReadOptions()


def method_names(given: list[str] | None) -> list[str] | None:
    """The names from every `--methods`, each of which may list several."""
    return given and [name for option in given for name in items(option)]


def given(reading: ReadOptions) -> dict[str, Any]:
    """The reading options that the user set."""
    return {name: value for name, value in vars(reading).items() if value != getattr(READING, name)}


@contextmanager
def workers(scheduler: str | None, jobs: int | None) -> Iterator[int | None]:
    """Yield the `n_jobs` that spreads tasks over the cluster, or else over this machine."""
    from classifuse.cluster import on_cluster
    from classifuse.parallel import count_jobs

    count_jobs(jobs)
    if scheduler is None:
        yield jobs
        return
    with on_cluster(scheduler) as threads:
        yield max(2, threads)  # One job would stay in this process.
