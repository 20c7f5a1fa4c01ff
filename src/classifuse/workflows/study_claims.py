"""Setting a study beside the published one: its figures, and whether each claim held."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from classifuse.workflows import published
from classifuse.workflows.published import PUBLISHED
from classifuse.workflows.study_result import Claim, Study

# The claims are about the paper's own methods; any others in the run have no part in them.
_CONTENDERS = published.COLUMNS[:-1]
_LEVEL = 0.05
_NEARLY_ALL = 0.8  # The share of the gain that counts as having flattened.


def beside_the_paper(study: Study) -> Study:
    """Add the published figures of the data sets that the paper has, and judge its claims."""
    datasets = {
        name: replace(found, published=PUBLISHED[name].errors, published_k=PUBLISHED[name].k)
        if name in PUBLISHED
        else found
        for name, found in study.datasets.items()
    }
    study = replace(study, datasets=datasets)
    if not set(datasets) <= set(PUBLISHED):
        return study
    means = {
        column: float(np.mean([PUBLISHED[name].errors[column] for name in datasets]))
        for column in published.COLUMNS
    }
    claims = tuple(_claims(study)) if set(_CONTENDERS) <= set(study.mean) else ()
    if len(datasets) < len(PUBLISHED):
        part = f" This run has only {len(datasets)} of the {len(PUBLISHED)} data sets."
        claims = tuple(Claim(c.statement, None, c.evidence + part) for c in claims)
    return replace(study, published=means, claims=claims)


def _claims(study: Study) -> Iterator[Claim]:
    sets = study.datasets.values()
    same_k = sum(set(found.k) == {found.published_k} for found in sets)
    yield Claim(
        "The rule picks the published k.",
        same_k == len(sets),
        f"It does so in every fold of {same_k} of {len(sets)} data sets.",
    )
    yield _lowest(study, "error", "{:.2%}", "knt has the lowest mean error.")
    wins = sum(
        all(found.methods["knt"].error <= found.methods[name].error for name in _CONTENDERS)
        for found in sets
    )
    yield Claim(
        f"knt is best on {published.SETS_WON} of the {len(PUBLISHED)} data sets.",
        wins >= published.SETS_WON,
        f"It is best or tied for best on {wins}.",
    )
    yield _lowest(study, "variation", "{:.2f}", "knt is the most stable.")
    for rival, bound in published.P_BELOW.items() if study.reference == "knt" else ():
        test = study.tests[rival]
        yield Claim(
            f"knt errs less than {rival} (paired t-test, p < {bound}).",
            test.gain > 0 and test.p_plain < _LEVEL,
            f"It errs {100 * abs(test.gain):.2f} points {'less' if test.gain > 0 else 'more'}; "
            f"p = {test.p_plain:.2g} ({test.p_corrected:.2g} corrected), judged at {_LEVEL}.",
        )
    flat_from = published.FLAT_FROM_MEMBERS
    if study.member_counts[-1] > flat_from:
        curve = np.mean(list(study.by_members.values()), axis=0)
        one, some, all_ = curve[0], curve[flat_from - 1], curve[-1]
        yield Claim(
            f"The fixed rules gain little past {flat_from} networks.",
            bool(one - some >= _NEARLY_ALL * (one - all_)),
            f"They err on {one:.2%} with 1, {some:.2%} with {flat_from} and {all_:.2%} with "
            f"{study.member_counts[-1]}; held if {flat_from} give {_NEARLY_ALL:.0%} of the gain.",
        )


def _lowest(study: Study, figure: str, form: str, statement: str) -> Claim:
    values = {name: getattr(study.mean[name], figure) for name in _CONTENDERS}
    ours = values.pop("knt")
    rival = min(values, key=lambda name: values[name])
    evidence = (
        f"knt has {form.format(ours)}; the best other, {rival}, {form.format(values[rival])}."
    )
    return Claim(statement, None if np.isnan(ours) else ours <= values[rival], evidence)
