"""Which figures and tables each kind of page has, in what order, and how to read them."""

import math
from collections.abc import Callable, Mapping
from functools import partial

from matplotlib.axes import Axes

from classifuse.report.figures import comparison, evaluation, study
from classifuse.report.figures.canvas import PALETTE
from classifuse.report.figures.templates import find_templates, plot_templates
from classifuse.report.layout import Card, Picture, Section
from classifuse.report.numbers import interval_title
from classifuse.report.summaries.evaluation import evaluation_tables, has_decisions
from classifuse.report.summaries.parts import Table
from classifuse.report.svg import inline_svg
from classifuse.report.text import shorten
from classifuse.workflows.comparison import Comparison
from classifuse.workflows.evaluation import Evaluation
from classifuse.workflows.result import Result
from classifuse.workflows.study_result import Study

MOST_ROWS = 100


def sections_of(result: Result, tables: Mapping[str, Table]) -> list[Section]:
    """`tables` are those of the result's summary."""
    if isinstance(result, Comparison):
        sections = _comparison(result, tables)
    elif isinstance(result, Study):
        sections = _study(result, tables)
    else:
        assert isinstance(result, Evaluation)
        sections = _evaluation(result, tables, "it")
    return [section for section in sections if section.cards]


def _pictures(source: object, *entries: tuple[object, Callable[..., Axes], str, str]) -> list[Card]:
    """Each entry is: whether there is anything to draw, the plot, its title and its caption."""
    return [
        Picture(title, caption, inline_svg(partial(plot, source), title))
        for wanted, plot, title, caption in entries
        if wanted
    ]


def _some(tables: Mapping[str, Table], *keys: str) -> list[Card]:
    return [tables[key] for key in keys if key in tables]


def _evaluation(result: Evaluation, tables: Mapping[str, Table], model: str) -> list[Section]:
    interval = interval_title(result.confidence)
    decided = has_decisions(result)
    matrix = _pictures(
        result,
        (
            decided,
            evaluation.plot_confusion,
            "Confusion matrix",
            "Each row is a true class, split by what was predicted. Blue is right and orange "
            "wrong; darker is a larger share of the row.",
        ),
    )
    errors = _pictures(
        result,
        (
            decided,
            evaluation.plot_class_rates,
            "Rates by class",
            "TPR is the share of a class that is found, precision the share of its predictions "
            f"that are right, and TNR the share of other rows kept out. Lines are {interval}s.",
        ),
        (
            result.mistakes,
            evaluation.plot_mistakes,
            "The most confident mistakes",
            "Look at these rows first: a confident mistake is often a wrong label.",
        ),
    )
    weakest = " The weakest classes are in colour." if len(result.curves) > len(PALETTE) else ""
    scores = _pictures(
        result,
        (
            result.curves,
            evaluation.plot_roc,
            "ROC",
            "A class against the rest, at every threshold. Top left is perfect and the diagonal "
            f"is guessing. Shading is the {interval}; the dot is where the predictions stand."
            + weakest,
        ),
        (
            result.curves,
            evaluation.plot_precision_recall,
            "Precision and recall",
            "What finding more of a class costs in false alarms. Top right is perfect. AP is the "
            "average precision." + weakest,
        ),
        (
            result.calibration,
            evaluation.plot_calibration,
            "Calibration",
            "Rows grouped by their stated probability. On the diagonal, probabilities mean what "
            "they say; below it, they are too high. Larger dots hold more rows, and "
            f"lines are {interval}s.",
        ),
    )
    return [
        Section(f"How good is {model}?", [*_some(tables, "metrics"), *matrix]),
        Section(f"Where does {model} go wrong?", errors + _some(tables, "confusions", "classes")),
        Section("Can its scores be trusted?", scores),
    ]


def _comparison(result: Comparison, tables: Mapping[str, Table]) -> list[Section]:
    method, interval = shorten(result.selected, 40), interval_title(result.confidence)
    ranking = _pictures(
        result,
        (
            True,
            comparison.plot_ranking,
            "Methods and members, ranked",
            f"Out-of-fold figures with {interval}s. Two that overlap can still differ, since all "
            "are scored on the same rows: judge by the gains.",
        ),
        (
            "gains" in tables,
            comparison.plot_gains,
            f"What {method} gains",
            f"Paired {interval}s, corrected for having picked the winner. A line wholly right of "
            "zero is a real gain; one that reaches zero is inconclusive.",
        ),
        (
            len(result.error_curve) > 1,
            comparison.plot_error_coverage,
            "Error against coverage",
            f"The error if {method} decides only the rows it is surest of. The threshold for "
            "abstaining is set by the dashed bound.",
        ),
    )
    members = _pictures(
        result,
        (
            result.contributions,
            comparison.plot_contributions,
            "Contributions",
            f"Each member's share in {method}. Similar members split a share between them.",
        ),
        (
            result.drop_losses,
            comparison.plot_drop_losses,
            "Without each member",
            f"How much worse {method} gets when one member is withheld. Near zero, the others "
            "cover for it; below zero, it did harm on these rows.",
        ),
        (
            len(result.members) > 1 and result.diversity,
            comparison.plot_diversity,
            "Diversity",
            "The share of rows on which one of a pair is right and the other wrong. Fusion gains "
            "most from good members that differ.",
        ),
    )
    templates = _pictures(
        result,
        (
            find_templates(result) is not None,
            plot_templates,
            "Templates",
            "Each tile is a typical profile of its class: members down, classes across, and "
            "darker for more support. A new row takes the class of the tiles it is nearest to.",
        ),
    )
    return [
        Section("Which method is best?", [*ranking, tables["methods"]]),
        Section("Which members matter?", [*members, tables["members"]]),
        Section(f"How does {method} decide?", templates),
        *_evaluation(result.evaluation, evaluation_tables(result.evaluation, MOST_ROWS), method),
    ]


def _study(result: Study, tables: Mapping[str, Table]) -> list[Section]:
    methods = _pictures(
        result,
        (
            True,
            study.plot_mean_error,
            "Mean error",
            "Each data set counts once. Lines are the spread over folds, not intervals. The "
            "oracle errs only where every member does.",
        ),
        (
            not all(math.isnan(score.variation) for score in result.mean.values()),
            study.plot_stability,
            "Stability",
            "The standard deviation of the folds' accuracy, as a percentage of its mean.",
        ),
        (
            result.ranks,
            study.plot_critical_difference,
            "Critical difference",
            "Methods are ranked on each data set. Those joined by a blue bar are too close for "
            "Nemenyi's test to tell apart.",
        ),
        (
            len(result.member_counts) > 1,
            study.plot_error_by_members,
            "Error against the number of members",
            "The fixed rules on the pool's first members. Where a line flattens, more add little.",
        ),
    )
    return [
        Section("How did each method do?", [tables["errors"]]),
        Section("Which is best overall?", [*methods, tables["methods"]]),
        Section("Are the differences real?", _some(tables, "tests")),
        Section("What were the data?", [tables["datasets"]]),
    ]
