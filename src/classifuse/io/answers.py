"""The columns of `predict`'s output: our own, or those of a sample submission."""

from collections.abc import Iterable, Iterator
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from classifuse.arrays import Array, Ints
from classifuse.errors import ClassifuseError, listing
from classifuse.io.conventions import rank
from classifuse.io.output import Block, as_column, label_column
from classifuse.io.submission import Submission
from classifuse.io.tables.arrow import Column, to_numpy
from classifuse.io.tables.cells import number
from classifuse.labels import match_labels
from classifuse.metrics.column_names import match_columns
from classifuse.metrics.inputs import find_positive
from classifuse.workflows.apply import Answered, Decisions

Content = Literal["labels", "probabilities"]

_LABEL = -1  # In a plan, a column holds the predicted label, or else one class's probability.


def own_layout(
    answered: Iterable[Answered], classes: Array, id_name: str | None
) -> Iterator[Block]:
    """The id and the repeat, if the rows came with them, then `prediction` and `prob_<class>`."""
    plan = {"prediction": _LABEL} | {f"prob_{name}": i for i, name in enumerate(classes)}
    for ids, repeats, decisions in answered:
        keys = {id_name or "id": ids, "repeat": repeats}
        known = {name: as_column(values) for name, values in keys.items() if values is not None}
        yield known | _columns(plan, decisions, classes)


def plan_submission(
    sample: Submission, classes: Array, positive: Any, content: Content | None
) -> dict[str, int]:
    """What each of the sample's columns is to hold. Those left out are copied."""
    names = [name for name in sample.columns if name != sample.id_name]
    answers = [name for name in names if rank(name, "prediction") is not None]
    others = [name for name in names if name not in answers or name in classes.tolist()]
    owners = match_columns(others, classes).tolist() if len(others) >= len(classes) else []
    scored = {name: owner for name, owner in zip(others, owners, strict=False) if owner >= 0}
    lone = [*answers, *(name for name in names if rank(name, "target") is not None)] or names
    plan = {}
    if sorted(scored.values()) == list(range(len(classes))):
        plan = dict.fromkeys(answers, _LABEL) | scored
    elif len(lone) == 1:
        plan = {lone[0]: _lone_column(lone[0], sample.columns[lone[0]], classes, positive, content)}
    # A column of numbers would go out with its placeholders still in it.
    if not plan or any(_first_numbers(sample.columns[it]) for it in names if it not in plan):
        raise ClassifuseError(
            f"The sample submission has the columns {listing(sample.columns)}. Beside the id it "
            f"needs one column, or one for each of the classes {listing(classes)}."
        )
    return plan


def describe_plan(plan: dict[str, int], classes: Array) -> str:
    """Say what a submission holds, since a lone column could hold either."""
    if len(plan) > 1:
        return "The submission holds each class's probability."
    ((name, source),) = plan.items()
    if source == _LABEL:
        other = " For probabilities, add --write probabilities." if len(classes) == 2 else ""
        return f"The submission's column {name!r} holds the predicted class.{other}"
    return (
        f"The submission's column {name!r} holds the probability of {str(classes[source])!r}. "
        "For classes, add --write labels."
    )


def submission_layout(
    answered: Iterable[Answered], classes: Array, sample: Submission, plan: dict[str, int]
) -> Iterator[Block]:
    """One block with the sample's columns, in its row order."""
    ids, repeats, parts = zip(*answered, strict=True)
    if repeats[0] is not None and len(np.unique(np.concatenate(repeats))) > 1:
        raise ClassifuseError(
            "These files hold several repeats of each row, but a submission has one answer for "
            "each. Give one repeat's predictions, or leave out --like."
        )
    decisions = Decisions(*map(np.concatenate, zip(*parts, strict=True)))
    n_rows = len(next(iter(sample.columns.values())))
    if ids[0] is not None and sample.id_name is not None:
        order = _find_rows(sample.columns[sample.id_name], np.concatenate(ids))
        decisions = Decisions(decisions.predicted[order], decisions.probabilities[order])
    elif n_rows != len(decisions.predicted):
        raise ClassifuseError(
            f"The sample submission has {n_rows:,} rows, but {len(decisions.predicted):,} were "
            "predicted, and there are no ids in both to pair them by."
        )
    yield sample.columns | _columns(plan, decisions, classes)


def _columns(plan: dict[str, int], decisions: Decisions, classes: Array) -> dict[str, Any]:
    return {
        name: label_column(classes, decisions.predicted)
        if source == _LABEL
        else as_column(decisions.probabilities[:, source])
        for name, source in plan.items()
    }


def _first_numbers(cells: Column) -> list[str]:
    return [cell for cell in cells[:100].to_pylist() if cell and number(cell) is not None]


def _lone_column(
    name: str, placeholders: Column, classes: Array, positive: Any, content: Content | None
) -> int:
    if content is None:
        # 0.0 and 0.5 stand for probabilities; 0, or anything that is no number, for a class.
        numbers = set(_first_numbers(placeholders)) - set(map(str, classes))
        fractions = [it for it in numbers if not it.isdigit() or match_labels([it], classes)[0] < 0]
        says_so = "prob" in name.casefold() or fractions
        content = "probabilities" if says_so and len(classes) == 2 else "labels"
    if content == "labels":
        return _LABEL
    named = int(match_columns([name], classes)[0])
    owner = named if named >= 0 else find_positive(classes, positive)
    if owner is None:
        raise ClassifuseError(
            f"Which class's probability belongs in the column {name!r}? Name one of "
            f"{listing(classes)} with --positive, or add --write labels."
        )
    return owner


def _find_rows(wanted: Any, ids: Array) -> Ints:
    found = as_column(ids).cast(pa.string())
    order = to_numpy(pc.index_in(wanted, value_set=found), -1).astype(np.intp)
    if (order < 0).any():
        absent = wanted.take(np.flatnonzero(order < 0)[:9]).to_pylist()
        raise ClassifuseError(
            f"{(order < 0).sum():,} ids of the sample submission have no prediction: "
            f"{listing(absent)}. Ids must match exactly, and the predictions have ids like "
            f"{str(ids[0])!r}. If those are not the ids, name their column with --id."
        )
    left_out = np.flatnonzero(np.bincount(order, minlength=len(ids)) == 0)
    if len(left_out):
        raise ClassifuseError(
            f"{len(left_out):,} predicted rows are not in the sample submission: "
            f"{listing(ids[left_out])}. Check that both are for the same test set."
        )
    return order
