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
    from classifuse.io.member import LabelCounts, count_or_read, read_member
    from classifuse.workflows.evaluate import evaluate, evaluate_counts

    check_paths([output.report], [file, labels, costs])
    settings: dict[str, Any] = {"costs": costs and read_costs(costs), "random_state": output.seed}
    read = count_or_read if threshold is None else read_member
    found = read(file, labels, **given(reading))
    if isinstance(found, LabelCounts):
        result = evaluate_counts(
            found.triples, found.classes, reading.positive, notes=found.notes, **settings
        )
    else:
        scored = found.scores is not None
        result = evaluate(
            found.y,
            found.scores if scored else found.predicted,
            found.classes,
            found.positive,
            labels=found.predicted if scored and threshold is None else None,
            kind=found.kind if scored else None,
            threshold=threshold,
            sample_weight=found.weights,
            groups=found.groups,
            ids=found.ids,
            notes=found.notes,
            n_jobs=output.jobs,
            **settings,
        )
    show(result, output)
