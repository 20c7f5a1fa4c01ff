"""A study of methods × data sets, in words and tables."""

import math
from collections.abc import Iterator, Mapping
from functools import partial
from statistics import fmean

from classifuse.report.numbers import UNDEFINED, decimal, p_value, percent, points, span
from classifuse.report.summaries.parts import (
    Finding,
    KeyFigure,
    Row,
    Summary,
    Table,
    Tone,
    left_out,
    sentences,
)
from classifuse.report.text import counted, join_names, printable, short_names, shorten
from classifuse.workflows.study_result import DatasetResult, PairedTest, Score, Study

_LEVEL = 0.05
_change = partial(points, signed=True)


def summarise_study(study: Study, most_rows: int) -> Summary:
    answer, tone = _answer(study)
    tables = {
        "errors": error_table(study, most_rows),
        "methods": _methods(study),
        "tests": _tests(study),
        "datasets": _datasets(study, most_rows),
    }
    return Summary(
        subject=f"Study of {counted(len(study.methods), 'fusion method')} "
        f"on {counted(len(study.datasets), 'data set')}",
        answer=answer,
        tone=tone,
        details=sentences(_details(study)),
        key_figures=list(_key_figures(study)),
        tables={key: table for key, table in tables.items() if table.rows},
        findings=[
            Finding(
                "not judged" if claim.held is None else "held" if claim.held else "not held",
                claim.statement,
                claim.evidence,
            )
            for claim in study.claims
        ],
        seed=study.random_state,
        settings={"Protocol": printable(study.protocol)},
        notes=sentences(
            [*study.notes]
            + [f"{shorten(name)}: {n}" for name, it in study.datasets.items() for n in it.notes]
        ),
    )


def error_table(study: Study, most_rows: int, *, oracle: bool = False) -> Table:
    """Each method's error on each data set, with any published figures underneath."""
    columns = [*study.methods, "oracle"] if oracle else [*study.methods]

    def rows(
        name: str, scores: Mapping[str, Score], bound: Score, published: Mapping[str, float] | None
    ) -> Iterator[Row]:
        errors = {method: score.error for method, score in scores.items()}
        cells = [points((errors | {"oracle": bound.error})[column]) for column in columns]
        yield Row(name, cells, _lowest(errors, study.methods))
        if published:
            cells = [points(published[c]) if c in published else "" for c in columns]
            yield Row("published", cells, _lowest(published, study.methods), "aside")

    shown = list(study.datasets.items())[:most_rows]
    names = short_names(name for name, _ in shown)
    body = [
        row
        for name, (_, found) in zip(names, shown, strict=True)
        for row in rows(name, found.methods, found.oracle, found.published)
    ]
    if len(study.datasets) > 1:
        mean, *published = rows("Mean", study.mean, study.oracle, study.published)
        body += [Row(mean.name, mean.cells, mean.best, "strong"), *published]
    notes = left_out(len(shown), len(study.datasets), "first data sets")
    return Table("Error (%)", "Data set", short_names(columns, 24), body, notes)


def _lowest(errors: Mapping[str, float], methods: tuple[str, ...]) -> frozenset[int]:
    known = {i: errors[name] for i, name in enumerate(methods) if name in errors}
    return frozenset(i for i, error in known.items() if math.isclose(error, min(known.values())))


def _outcome(test: PairedTest) -> Tone:
    if not test.p_holm < _LEVEL:
        return "inconclusive"
    return "better" if test.gain > 0 else "worse"


def _answer(study: Study) -> tuple[str, Tone]:
    best, sets = shorten(study.best, 40), study.datasets
    where = f"over {len(sets):,} data sets" if len(sets) > 1 else f"on {join_names(list(sets))}"
    error = f"{percent(study.mean[study.best].error)} {where}"
    if not study.tests:
        return f"The error of {best} is {error}.", "neutral"
    # Only the reference was tested against the others, so one side has to be the reference.
    leads = study.best == study.reference
    rival = min(study.tests, key=lambda n: study.mean[n].error) if leads else study.reference
    test, sign = (study.tests[rival], 1) if leads else (study.tests[study.best], -1)
    interval = span(sorted(sign * end for end in test.interval), _change)
    real = _outcome(test) == ("better" if leads else "worse")
    lead = f"its lead over {shorten(rival, 40)}, {_change(sign * test.gain)} points"
    if interval != UNDEFINED:
        lead += f" (95% interval {interval})"
    lowest = f"{best} has the lowest {'mean ' * (len(sets) > 1)}error, {error}"
    if real:
        return f"{lowest}, and {lead}, is more than chance.", "better"
    return f"{lowest}, but {lead}, is inconclusive.", "inconclusive"


def _details(study: Study) -> Iterator[str]:
    phrases = {
        "better": "better than",
        "worse": "worse than",
        "inconclusive": "not detectably different from",
    }
    standing = [
        f"{phrase} {join_names(names)}"
        for outcome, phrase in phrases.items()
        if (names := [name for name, test in study.tests.items() if _outcome(test) == outcome])
    ]
    if len(study.tests) > 1:
        yield f"By corrected tests, {shorten(study.reference, 40)} is {'; '.join(standing)}."
    if tested := [claim.held for claim in study.claims if claim.held is not None]:
        yield f"Of the paper's {counted(len(tested), 'claim')}, {sum(tested)} held in this run."
    yield study.protocol


def _key_figures(study: Study) -> Iterator[KeyFigure]:
    for name in dict.fromkeys([study.best, study.reference, "mean"]):
        if name in study.mean:
            score, published = study.mean[name], (study.published or {}).get(name)
            detail = f"SD over folds {points(score.sd)}"
            if published is not None:
                detail = f"published {percent(published)}"
            yield KeyFigure(f"Error of {shorten(name, 24)}", percent(score.error), detail)
    yield KeyFigure("Oracle", percent(study.oracle.error), "no member is right")


def _methods(study: Study) -> Table:
    ranked = sorted(study.methods, key=lambda name: study.mean[name].error)
    rows = []
    for name, short in zip(ranked, short_names(ranked), strict=True):
        score = study.mean[name]
        cells = [percent(score.error), points(score.sd), decimal(score.variation, 2)]
        if study.ranks:
            wins = sum(name in found.best for found in study.datasets.values())
            cells += [decimal(study.ranks.mean_ranks[name], 2), f"{wins:,}"]
        rows.append(Row(short, cells, style="strong" if name == study.best else ""))
    columns = ["Error", "SD", "Variation"]
    notes = ["SD is over folds. Variation is 100 SD / mean of fold accuracy: lower is steadier."]
    if study.ranks:
        columns += ["Mean rank", "Sets won"]
        joined = [join_names(group, len(group)) for group in study.ranks.groups if len(group) > 1]
        notes.append(
            f"Friedman's p is {p_value(study.ranks.friedman.p_value)}, and Nemenyi's critical "
            f"difference {decimal(study.ranks.critical_difference, 3)} ranks. "
            + (f"It joins {'; '.join(joined)}." if joined else "It parts every pair.")
        )
    return Table("Methods, as means over the data sets", "Method", columns, rows, notes)


def _tests(study: Study) -> Table:
    fields = {"p_plain": "Plain", "p_corrected": "Corrected", "p_holm": "Holm"}
    reference = shorten(study.reference, 40)
    notes = [
        f"A positive gain, in points of error, favours {reference}. The p-values are from the "
        "plain paired t-test, the one corrected for shared training rows, and that one after "
        "Holm's correction for testing several methods. Decide by Holm."
    ]
    if len(study.datasets) > 1:
        fields["p_wilcoxon"] = "Wilcoxon"
        notes[0] += " Wilcoxon's test pairs data sets, not folds."
    rows = [
        Row(
            name,
            [_change(test.gain), span(test.interval, _change)]
            + [p_value(getattr(test, field)) for field in fields],
        )
        for name, test in zip(short_names(study.tests), study.tests.values(), strict=True)
    ]
    columns = ["Gain", "95% interval", *fields.values()]
    return Table(f"Paired tests of {reference}", "Against", columns, rows, notes)


def _datasets(study: Study, most_rows: int) -> Table:
    shown = dict(list(study.datasets.items())[:most_rows])
    facts = [_facts(found) for found in shown.values()]
    columns = [column for column in facts[0] if any(each[column] for each in facts)]
    rows = [
        Row(name, [each[column] for column in columns])
        for name, each in zip(short_names(shown), facts, strict=True)
    ]
    notes = ["The oracle errs only where every member does."]
    if "k" in columns:
        notes[0] += " k is how many templates vote in knt, over the folds."
    if "IC" in columns:
        notes[0] += " It follows from the features' compactness (IC) and separation (IS)."
    if "Paper's k" in columns:
        notes[0] += " Published figures are in brackets."
    return Table("Data sets", "Data set", columns, rows, notes)


def _facts(found: DatasetResult) -> dict[str, str]:
    def over_folds(values: tuple[float | None, ...]) -> str:
        known = [value for value in values if value is not None]
        return decimal(fmean(known), 2) if known else ""

    ks = sorted({k for k in found.k if k is not None})
    published = f" ({points(found.published['oracle'])})" if found.published else ""
    return {
        "Rows": f"{found.n:,}",
        "Classes": f"{found.n_classes:,}",
        "IC": over_folds(found.ic),
        "IS": over_folds(found.is_),
        "k": " to ".join(map(str, ks[:1] + ks[1:][-1:])),
        "Paper's k": "" if found.published_k is None else str(found.published_k),
        "Oracle (%)": points(found.oracle.error) + published,
    }
