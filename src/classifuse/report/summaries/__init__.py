"""What is said about each kind of result, in plain text that every output then lays out."""

from classifuse.errors import ClassifuseError
from classifuse.report.summaries.evaluation import summarise_evaluation
from classifuse.report.summaries.parts import Summary
from classifuse.workflows.evaluation import Evaluation
from classifuse.workflows.result import Result


def summarise(result: Result, most_rows: int) -> Summary:
    """The answer and its tables, none of which lists more than `most_rows` classes or members."""
    if isinstance(result, Evaluation):
        return summarise_evaluation(result, most_rows)

    # An evaluation is often quick enough for these imports to be felt.
    from classifuse.report.summaries.comparison import summarise_comparison
    from classifuse.report.summaries.study import summarise_study
    from classifuse.workflows.comparison import Comparison
    from classifuse.workflows.study_result import Study

    if isinstance(result, Comparison):
        return summarise_comparison(result, most_rows)
    if isinstance(result, Study):
        return summarise_study(result, most_rows)
    raise ClassifuseError(
        f"A report needs the result of evaluate, compare, train or study, "
        f"not a {type(result).__name__}."
    )
