"""One model's evaluation, in words and tables."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping

import numpy as np

from classifuse.report.numbers import Scale, amount, decimal, interval_title, percent, span
from classifuse.report.summaries.parts import KeyFigure, Row, Summary, Table, left_out, sentences
from classifuse.report.text import capitalised, counted, join_names, short_names, shorten
from classifuse.workflows.evaluation import Evaluation

_LARGEST_MATRIX = 10
_MOST_CONFUSIONS = 10
_RATES = {"tpr": "TPR", "tnr": "TNR", "fpr": "FPR", "precision": "Precision"}
_KEY_METRICS = ("accuracy", "cost", "auc", "log_loss", "balanced_accuracy", "mcc", "macro_f1")


def summarise_evaluation(result: Evaluation, most_rows: int) -> Summary:
    defined = [name for name in _KEY_METRICS if not math.isnan(result.metrics.get(name, math.nan))]
    return Summary(
        subject=f"Evaluation of {counted(result.n, 'row')} in "
        + counted(len(result.classes), "class"),
        answer=_answer(result),
        tone="neutral",
        details=list(_details(result)),
        key_figures=[_key_figure(result, name) for name in defined[:4]],
        tables=evaluation_tables(result, most_rows),
        seed=result.random_state,
        settings={
            "Intervals": _interval_methods(result),
        },
        notes=sentences(result.notes),
    )


def evaluation_tables(result: Evaluation, most_rows: int) -> dict[str, Table]:
    small = len(result.classes) <= _LARGEST_MATRIX
    tables = {"metrics": _metrics(result)}
    if has_decisions(result):
        tables |= {"matrix": _matrix(result)} if small else {"confusions": _confusions(result)}
        tables["classes"] = _classes(result, most_rows)
    return {key: table for key, table in tables.items() if table.rows}


def has_decisions(result: Evaluation) -> bool:
    """False where no row has a predicted class, as when a score only ranks the rows."""
    return not math.isnan(result.metrics["accuracy"])


def classes_to_show(result: Evaluation, most: int) -> list[int]:
    """Positions in display order; of too many classes, those most involved in mistakes."""
    order = result.display_order
    if len(order) <= most:
        return order
    matrix = result.confusion
    mistakes = matrix.sum(axis=0) + matrix.sum(axis=1) - 2 * matrix.diagonal()
    ranked = sorted(order, key=lambda i: (result.classes[i] != result.positive, -mistakes[i]))
    chosen = set(ranked[:most])
    return [i for i in order if i in chosen]


def _answer(result: Evaluation) -> str:
    if not has_decisions(result):
        if math.isnan(result.metrics.get("auc", math.nan)):
            return f"None of the {counted(result.n, 'row')} has a predicted class to score."
        rows = counted(result.n - result.n_unscored, "row")
        return f"AUC is {decimal(result.metrics['auc'])} on {rows}{_aside(result, 'auc')}."
    rows = counted(result.n - result.n_undecided, "decided row" if result.n_undecided else "row")
    return (
        f"Accuracy is {percent(result.metrics['accuracy'])} on {rows}{_aside(result, 'accuracy')}."
    )


def _details(result: Evaluation) -> Iterator[str]:
    if result.n_undecided:
        yield (
            f"There is no predicted class on {result.n_undecided:,} of {counted(result.n, 'row')} "
            f"({percent(result.n_undecided / result.n)}). Counts and rates leave those out."
        )
    if result.n_unscored:
        yield f"Figures from scores leave out {counted(result.n_unscored, 'row')} with none."
    totals, decided = result.confusion.sum(axis=1), has_decisions(result)
    if decided:
        commonest = shorten(result.classes[totals.argmax()], 40)
        yield f"Always answering {commonest} would score {percent(totals.max() / totals.sum())}."
    if result.positive is not None:
        yield f"The positive class is {shorten(result.positive, 40)}."
    if decided and not math.isnan(result.metrics.get("auc", math.nan)):
        mean = result.positive is None and len(result.classes) > 2
        subject = "AUC, as a mean over classes," if mean else "AUC"
        yield f"{subject} is {decimal(result.metrics['auc'])}{_aside(result, 'auc')}."


def _interval(result: Evaluation, metric: str) -> str:
    interval = result.intervals.get(metric)
    return "" if interval is None else span(interval, Scale(metric).value)


def _aside(result: Evaluation, metric: str) -> str:
    interval = _interval(result, metric)
    return interval and f" ({interval_title(result.confidence)} {interval})"


def _key_figure(result: Evaluation, metric: str) -> KeyFigure:
    scale = Scale(metric)
    value = scale.value(result.metrics[metric])
    return KeyFigure(capitalised(scale.title), value, _interval(result, metric))


def _metrics(result: Evaluation) -> Table:
    rows = [
        Row(figure.title, [figure.value, figure.detail])
        for name, value in result.metrics.items()
        if not math.isnan(value)
        for figure in [_key_figure(result, name)]
    ]
    notes = [
        f"Undefined: {join_names(titles, 20)}. {capitalised(reason).rstrip('.')}."
        for reason, titles in _metrics_by(result.undefined, result).items()
    ]
    columns = ["Value", interval_title(result.confidence)]
    return Table("Figures", "Metric", columns, rows, sentences(notes))


def _interval_methods(result: Evaluation) -> str:
    methods = _metrics_by(result.interval_methods, result)
    each = [f"{capitalised(how)}: {join_names(titles, 20)}." for how, titles in methods.items()]
    return " ".join([*each, f"A bootstrap draws {counted(result.n_resamples, 'resample')}."])


def _metrics_by(remarks: Mapping[str, str], result: Evaluation) -> dict[str, list[str]]:
    """Each remark, with the titles of the headline figures that it is about."""
    titles = defaultdict(list)
    for name in result.metrics:
        if name in remarks:
            titles[remarks[name]].append(Scale(name).title)
    return titles


def _matrix(result: Evaluation) -> Table:
    order = result.display_order
    names = [result.classes[i] for i in order]
    rows = [
        Row(name, [amount(count) for count in result.confusion[i, order]])
        for i, name in zip(order, short_names(names), strict=True)
    ]
    return Table("Confusion matrix", "True \\ predicted", short_names(names, 16), rows)


def _confusions(result: Evaluation) -> Table:
    true, predicted = np.nonzero(result.confusion)
    wrong = true != predicted
    true, predicted = true[wrong], predicted[wrong]
    counts = result.confusion[true, predicted]
    top = np.argsort(-counts.astype(float), kind="stable")[:_MOST_CONFUSIONS]
    names, totals = short_names(result.classes, 40), result.confusion.sum(axis=1)
    rows = [
        Row(f"{names[i]} taken for {names[j]}", [amount(count), percent(count / totals[i])])
        for i, j, count in zip(true[top], predicted[top], counts[top], strict=True)
    ]
    return Table("Commonest mistakes", "Mistake", ["Rows", "Of the class"], rows)


def _classes(result: Evaluation, most_rows: int) -> Table:
    shown = [result.classes[i] for i in classes_to_show(result, most_rows)]
    has_auc = all("auc" in result.per_class[name] for name in shown)
    scores = {"f1": "F1"} | ({"auc": "AUC"} if has_auc else {})
    rows = []
    for name, short in zip(shown, short_names(shown), strict=True):
        figures = result.per_class[name]
        cells = [percent(figures[rate]) for rate in _RATES] + [decimal(figures[s]) for s in scores]
        rows.append(Row(short, [amount(figures["support"]), *cells]))
    notes = ["TPR is sensitivity or recall; TNR is specificity."]
    if result.absent:
        notes.append(f"Neither true nor predicted, so in no average: {join_names(result.absent)}.")
    notes += left_out(len(shown), len(result.classes), "classes with the most mistakes")
    return Table("By class", "Class", ["Rows", *_RATES.values(), *scores.values()], rows, notes)
