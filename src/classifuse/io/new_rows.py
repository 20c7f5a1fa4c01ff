"""Reading the rows that a saved model, or a fixed rule, is to predict."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from os import PathLike
from typing import Any, NamedTuple

from classifuse.arrays import Floats
from classifuse.errors import ClassifuseError, listing
from classifuse.fusion import make_fuser
from classifuse.fusion.base import Fuser
from classifuse.io.model_file import load
from classifuse.io.predictions import stream_predictions
from classifuse.parallel import count_jobs, map_threads, one_native_thread, row_blocks
from classifuse.profiles import Profiles

_TABLE_ROWS_AT_ONCE = 10_000


class NewRows(NamedTuple):
    """A fitted fuser, and blocks of profiles for it, each with its features or None."""

    fuser: Fuser
    blocks: Iterator[tuple[Profiles, Floats | None]]
    id_name: str | None
    notes: tuple[str, ...]


def rows_for_rule(method: str, sources: Sequence[str], **options: Any) -> NewRows:
    """Prediction files, for a rule that learns nothing."""
    fuser = make_fuser(method)
    if fuser.learns:
        raise ClassifuseError(
            f"{method} learns from labelled predictions. Fit it with `classifuse compare "
            f"--methods {method} --save FILE`, then give that file with --model."
        )
    blocks = stream_predictions(sources, **options)
    first = next(blocks)
    return _streamed(fuser.fit(first), first, blocks)


def rows_for_model(
    path: str | PathLike[str], sources: Sequence[str], n_jobs: int | None, **options: Any
) -> NewRows:
    """Prediction files or a table, whichever the saved model takes, read as in training."""
    model = load(path)
    if not isinstance(model, Fuser):
        return _from_table(model, sources, n_jobs, options)
    settings = {"classes": model.classes_} | options  # New unnamed columns may be in a new order.
    # A lone score means what it meant in training, whichever class a submission calls positive.
    if model.positive_ is not None:
        settings["positive"] = model.positive_
    blocks = stream_predictions(
        sources, members=model.members_, kinds=model.member_kinds_, **settings
    )
    first = next(blocks)
    if absent := [name for name in model.members_ or () if name not in first.members]:
        raise ClassifuseError(
            f"The model needs predictions from {listing(absent)} too. Add those files, as "
            "NAME=FILE if they are named otherwise."
        )
    if model.members_ is None:
        order = "The model has no member names, so it takes them in this order: "
        first = replace(first, notes=(*first.notes, order + ", ".join(first.members) + "."))
    return _streamed(model, first, blocks)


def _streamed(fuser: Fuser, first: Profiles, rest: Iterator[Profiles]) -> NewRows:
    blocks = ((profiles, None) for profiles in chain([first], rest))
    return NewRows(fuser, blocks, first.id_name, first.notes)


def _from_table(
    model: Any, sources: Sequence[str], n_jobs: int | None, options: dict[str, Any]
) -> NewRows:
    from classifuse.io.table_model import TableModel  # It brings in every kind of member.

    if not isinstance(model, TableModel):
        raise ClassifuseError(
            f"This {type(model).__name__} does not know its table's columns. Apply it in Python, "
            "with classifuse.load(path).predict(X), or make a model with `classifuse train`."
        )
    if len(sources) != 1:
        raise ClassifuseError(
            f"A model from train takes one table of features, but got {len(sources)} files."
        )
    dataset, classifier = model.read(sources[0], **options), model.classifier

    def block(rows: slice) -> tuple[Profiles, Floats | None]:
        X, ids = dataset.X[rows], None if dataset.ids is None else dataset.ids[rows]
        with one_native_thread():
            return replace(classifier.profiles(X), ids=ids), classifier.fuser_features(X)

    def blocks() -> Iterator[tuple[Profiles, Floats | None]]:
        cuts = row_blocks(len(dataset.X), _TABLE_ROWS_AT_ONCE)
        for some in row_blocks(len(cuts), count_jobs(n_jobs)):
            with one_native_thread():
                made = map_threads(block, cuts[some], n_jobs)
            yield from made

    return NewRows(classifier.fuser_, blocks(), dataset.id_name, dataset.notes)
