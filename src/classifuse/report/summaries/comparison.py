"""A comparison of fusion methods, in words and tables."""

import math
from collections.abc import Iterator, Mapping

from classifuse.metrics import get_metric
from classifuse.report.numbers import Scale, interval_title, percent, span
from classifuse.report.summaries.parts import KeyFigure, Row, Summary, Table, left_out, sentences
from classifuse.report.text import (
    capitalised,
    counted,
    join_names,
    printable,
    short_names,
    shorten,
)
from classifuse.workflows.comparison import Comparison, Standing, Verdict

_BASELINES = {"best_member": "best member", "mean": "plain mean"}
_VERBS = {"better": "beats", "worse": "is worse than", "inconclusive": "cannot be told from"}


def summarise_comparison(result: Comparison, most_rows: int) -> Summary:
    sizes = f"{counted(len(result.members), 'member')}, {counted(result.n, 'row')}"
    tables = {
        "gains": _gains(result),
        "methods": _methods(result),
        "members": _members(result, most_rows),
    }
    return Summary(
        subject=f"Comparison of {counted(len(result.methods), 'fusion method')}: {sizes}, "
        + counted(len(result.classes), "class"),
        answer=_answer(result),
        tone=result.verdict["best_member"].outcome,
        details=sentences(_details(result)),
        key_figures=list(_key_figures(result)),
        tables={key: table for key, table in tables.items() if table.rows},
        seed=result.random_state,
        settings={
            "Folds": printable(result.resampling),
            "Intervals": f"{counted(result.n_resamples, 'resample')} of the out-of-fold rows.",
        },
        warnings=sentences(result.warnings),
        notes=sentences(result.notes),
    )


def direction(metric: str) -> str:
    return "higher is better" if get_metric(metric).higher_is_better else "lower is better"


def share(contribution: float) -> str:
    return f"{contribution:z.1%}"


def _answer(result: Comparison) -> str:
    verdict, method = result.verdict["best_member"], shorten(result.selected, 40)
    if verdict.baseline is None or math.isnan(verdict.gain):
        return (
            f"Inconclusive: {method} is selected, but no member has a defined "
            f"{Scale(result.metric).title} to set it against."
        )
    member, figures = shorten(verdict.baseline, 40), _difference(result, verdict)
    finding = f"{_VERBS[verdict.outcome]} the best member, {member}. {figures}"
    if verdict.outcome == "worse":
        return f"Use {member} alone: the selected fusion, {method}, is worse. {figures}"
    if result.verdict["mean"].outcome == "worse":
        return f"Use the plain mean: it beats {method}, which {finding}"
    if verdict.outcome == "better":
        return f"Use {method}: it {finding}"
    return f"Inconclusive: {method} {finding}"


def _difference(result: Comparison, verdict: Verdict) -> str:
    """Both scores, as a gain alone would leave a reader guessing which way it is."""
    scale = Scale(result.metric)
    before, after = verdict.baseline_score, result.methods[result.selected].score
    way = "falls" if after < before else "rises"
    change = f"{way} from {scale.value(before)} to {scale.value(after)}"
    if scale.value(before) == scale.value(after):
        change = f"stays at {scale.value(after)}"
    seen = after - before if get_metric(result.metric).higher_is_better else before - after
    is_corrected = scale.change(seen) != scale.change(verdict.gain)
    return (
        f"{capitalised(scale.title)} {change}, a {'corrected ' * is_corrected}gain of "
        f"{scale.change(verdict.gain)}{scale.unit} "
        f"({interval_title(result.confidence)}: {_gain_interval(verdict, scale)})."
    )


def _gain_interval(verdict: Verdict, scale: Scale) -> str:
    unbounded = any(map(math.isinf, verdict.interval))
    return "unbounded" if unbounded else span(verdict.interval, scale.change)


def gains(result: Comparison) -> dict[str, Verdict]:
    """The verdicts that say something: not the mean's against itself, nor an undefined one."""
    return {
        key: verdict
        for key, verdict in result.verdict.items()
        if not math.isnan(verdict.gain) and (key, result.selected) != ("mean", "mean")
    }


def _details(result: Comparison) -> Iterator[str]:
    method = shorten(result.selected, 40)
    if result.verdict["best_member"].outcome == "inconclusive":
        choice = "the plain mean" if result.verdict["mean"].outcome == "worse" else method
        yield f"These rows do not show that fusion helps; if you fuse, use {choice}."
    if mean := gains(result).get("mean"):
        yield f"{method} {_VERBS[mean.outcome]} the plain mean. {_difference(result, mean)}"
    yield result.reason
    if len(result.kept_members) < len(result.members):
        kept = f"{len(result.kept_members):,} of the {counted(len(result.members), 'member')}"
        yield f"The model needs only {kept}: {join_names(result.kept_members)}."
    if result.positive is not None:
        yield f"The positive class is {shorten(result.positive, 40)}."


def _key_figures(result: Comparison) -> Iterator[KeyFigure]:
    scale, selected = Scale(result.metric), result.methods[result.selected]
    yield KeyFigure(
        f"{capitalised(scale.title)} of {shorten(result.selected, 24)}",
        scale.value(selected.score),
        span(selected.interval, scale.value),
    )
    for key, verdict in gains(result).items():
        yield KeyFigure(
            f"Gain over the {_BASELINES[key]}",
            scale.change(verdict.gain) + scale.unit,
            f"{_gain_interval(verdict, scale)}, {verdict.outcome}",
        )


def _gains(result: Comparison) -> Table:
    scale = Scale(result.metric)
    rows = [
        Row(
            capitalised(_BASELINES[key]),
            [scale.change(it.gain), _gain_interval(it, scale), it.outcome],
        )
        for key, it in gains(result).items()
    ]
    title = f"Gain of {shorten(result.selected, 40)} in {scale.change_title}"
    note = "Positive is better. Gains are corrected for having picked the winner."
    return Table(
        title, "Over", ["Gain", interval_title(result.confidence), "Verdict"], rows, [note]
    )


def _standings(
    result: Comparison, standings: Mapping[str, Standing]
) -> tuple[list[str], list[list[str]]]:
    """The columns and the cells that methods and members have in common."""
    scale = Scale(result.metric)
    others = [Scale(name) for name in ("error", "log_loss") if name != result.metric]
    columns = [capitalised(scale.title), interval_title(result.confidence)]
    cells = [
        [scale.value(it.score), span(it.interval, scale.value)]
        + [other.value(getattr(it, other.metric)) for other in others]
        for it in standings.values()
    ]
    return columns + [capitalised(other.title) for other in others], cells


def _methods(result: Comparison) -> Table:
    columns, cells = _standings(result, result.methods)
    rows = [
        Row(f"{short} (selected)", row, style="strong")
        if name == result.selected
        else Row(short, row)
        for name, short, row in zip(result.methods, short_names(result.methods), cells, strict=True)
    ]
    title = f"Methods by {Scale(result.metric).title} ({direction(result.metric)})"
    notes = [
        f"Methods are scored on rows they were not fitted on ({result.resampling.rstrip('.')}).",
        f"The selected method's rule: {result.decision_rule[:1].lower()}{result.decision_rule[1:]}",
    ]
    return Table(title, "Method", columns, rows, list(map(printable, notes)))


def _members(result: Comparison, most_rows: int) -> Table:
    shown = dict(list(result.members.items())[:most_rows])
    columns, cells = _standings(result, shown)
    notes = [f"Oracle: every member is wrong on {percent(result.oracle_error)} of the rows."]
    if result.contributions:
        columns.append("Share")
        notes.append(f"Share is the member's part in {shorten(result.selected, 40)}.")
        for name, row in zip(shown, cells, strict=True):
            part = result.contributions.get(name)
            row.append("dropped" if part is None else share(part))
    if any(it.n_missing for it in shown.values()):
        columns.append("Missing")
        notes.append("A member's figures leave out the rows on which it is missing.")
        for it, row in zip(shown.values(), cells, strict=True):
            row.append(f"{it.n_missing:,}")
    rows = [Row(name, row) for name, row in zip(short_names(shown), cells, strict=True)]
    notes += left_out(len(shown), len(result.members), "best members")
    return Table("Members", "Member", columns, rows, notes)
