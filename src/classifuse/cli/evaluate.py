"""classifuse evaluate"""

from pathlib import Path
from typing import Any

from classifuse.cli.options import OUTPUT, READING, Output, Reading, given
from classifuse.cli.paths import check_paths
from classifuse.cli.showing import show


def evaluate(
    file: str,
    /,
    *,
    labels: Path | None = None,
    threshold: float | None = None,
    costs: Path | None = None,
    output: Output = OUTPUT,
    reading: Reading = READING,
) -> None:
    """Score one model's predictions, with intervals.

    For example,

        classifuse evaluate oof/forest.csv --labels labels.csv --report page.html

    Args:
        file: The predictions: probabilities, logits, other scores or labels.
        labels: The true classes, unless the file holds them.
        threshold: Predict the positive class from this score up.
        costs: A table of costs, with a row for each true class and a column for each predicted one.
    """
    from classifuse.io.costs import read_costs
    from classifuse.io.member import count_labels, read_member
    from classifuse.workflows.evaluate import evaluate, evaluate_counts

    check_paths([output.report], [file, labels, costs])
    settings: dict[str, Any] = {"costs": costs and read_costs(costs), "random_state": output.seed}
    counts = None if threshold is not None else count_labels(file, labels, **given(reading))
    if counts:
        result = evaluate_counts(
            counts.triples, counts.classes, reading.positive, notes=counts.notes, **settings
        )
    else:
        member = read_member(file, labels, **given(reading))
        scored = member.scores is not None
        result = evaluate(
            member.y,
            member.scores if scored else member.predicted,
            member.classes,
            member.positive,
            labels=member.predicted if scored and threshold is None else None,
            kind=member.kind if scored else None,
            threshold=threshold,
            sample_weight=member.weights,
            groups=member.groups,
            ids=member.ids,
            notes=member.notes,
            n_jobs=output.jobs,
            **settings,
        )
    show(result, output)
