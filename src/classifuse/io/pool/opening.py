"""Opening the tables of a pool, and finding the members in them."""

import os
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from classifuse.errors import ClassifuseError, listing
from classifuse.io.conventions import SCORE_WORDS, words
from classifuse.io.options import ReadOptions, items
from classifuse.io.pool.families import classes_in_header, splits
from classifuse.io.pool.layout import LayoutFinder
from classifuse.io.pool.one_hot import gather_one_hot, one_hot_columns, one_hot_truth
from classifuse.io.pool.sheets import Sheet
from classifuse.io.pool.sources import Source, check_unique, name_sources, pair_names, short_names
from classifuse.io.roles import Roles, check_named_columns
from classifuse.io.tables.cells import number
from classifuse.io.tables.lists import spread_printed_lists
from classifuse.io.tables.opening import is_path, open_tables
from classifuse.io.tables.table import Table
from classifuse.io.targets import check_target, complete_pair, without_strays
from classifuse.labels import conventional_positive, loose_spelling
from classifuse.limits import MAX_MEMBERS, check_limit
from classifuse.profiles import ScoreKind

# A saved model's members, with what each one's file held if that is known.
Fitted = Mapping[str, ScoreKind | None]


class Place(NamedTuple):
    """Where a member is."""

    name: str
    sheet: Sheet
    value: str | None  # In the member column.
    position: int  # Among the sheet's members.
    spellings: tuple[str, ...]


class Opened(NamedTuple):
    """The members in their final order, the labels, and remarks for the user."""

    places: list[Place]
    labels: Sheet | None
    notes: list[str]


def open_sheets(
    given: Any, labels: Any, options: ReadOptions, fitted: Fitted | None, with_truth: bool
) -> Opened:
    """Open the members' tables and the labels', reading little more than their first rows."""
    notes: list[str] = []
    sources = name_sources(_without_labels(given, labels, notes))
    if fitted is not None:
        sources = _pair_files(sources, fitted, notes)
    named = [(source.data, source.name) for source in sources]
    named += [] if labels is None else [(labels, "the labels")]
    everything = open_tables(named, options)
    if options.header is None and _are_bare_series(everything):
        everything = open_tables(named, replace(options, header=True))
    tables = [_decoded_member(table) for table in everything[: len(sources)]]
    label_table = None if labels is None else everything[-1]
    check_named_columns(everything, options)
    headers = [{loose_spelling(name) for name in table.header if name} for table in everything]
    shared = set.intersection(*headers) if len(headers) > 1 else set()

    truth = None if label_table is None else _label_roles(label_table, options, shared, tables)
    all_roles = [_row_roles(table, options, truth) for table in tables]
    elsewhere = truth is not None or not with_truth
    classes = frozenset(
        _known_classes([*([truth] if truth else []), *all_roles], options, with_truth)
    )
    sheets = []
    for source, roles in zip(sources, all_roles, strict=True):
        kind = options.kind or (fitted or {}).get(source.name)
        roles.infer_id(shared, classes)
        finder = LayoutFinder(roles, replace(options, kind=kind), classes, elsewhere)
        members = finder.find()
        if not elsewhere:
            finder.infer_truth()
        if not with_truth:  # Files to predict may hold anything in these columns.
            unread = roles.columns.keys() & {"target", "fold", "group", "weight"}
            roles.reserve([roles.columns.pop(role) for role in unread])
        sheets.append(Sheet(roles, members))
    label_sheet = None if truth is None else Sheet(truth, [])
    places = _choose(_places(sources, sheets), options.member, fitted, notes)
    return Opened(places, label_sheet, notes)


def _are_bare_series(tables: Sequence[Table]) -> bool:
    """Whether the 0 atop every file is the heading that pandas gives a series without a name.

    Read as a label, it would add a row to all of them, so their lengths would not give it away.
    """
    if any(".txt" in Path(table.name).suffixes for table in tables):
        return False  # Such files come from NumPy or a plain loop, with no heading.
    if len(tables) < 2 or not all(
        it.header == ("",) and it.head[0][0] == "0" and not (it.is_typed or it.has_fractions(0))
        for it in tables
    ):
        return False
    counts = [table.distinct(0) for table in tables]
    together = sum(counts, Counter[Any]())
    others = [count for label, count in together.items() if label != "0"]
    if together["0"] == len(tables) and min(others, default=0) > 5 * len(tables):
        return True  # It never comes again, while every real class is common.
    raise ClassifuseError(
        f"{listing(table.name for table in tables)} start with a lone 0, which may be a class or "
        "the heading that pandas gives a series without a name. Pass --header if it is a heading, "
        "or --no-header if it is the first row."
    )


def _decoded_member(table: Table) -> Table:
    table = spread_printed_lists(table)
    return gather_one_hot(table, columns) if (columns := one_hot_truth(table)) else table


def _without_labels(given: Any, labels: Any, notes: list[str]) -> Any:
    """A pattern such as *.csv also catches the labels, which would make a perfect member."""
    if not (is_path(labels) and isinstance(given, list | tuple) and len(given) > 1):
        return given
    path = os.path.realpath(labels)
    kept = [source for source in given if not is_path(source) or os.path.realpath(source) != path]
    if len(kept) < len(given):
        notes.append(f"{labels} holds the labels, so it is not a member.")
    return kept


def _pair_files(sources: list[Source], fitted: Fitted, notes: list[str]) -> list[Source]:
    pairs = pair_names(list(fitted), sources)
    names = {index: name for name, index in pairs.items()}
    renamed = [source._replace(name=names.get(i, source.name)) for i, source in enumerate(sources)]
    if len(pairs) < len(fitted):
        return renamed  # The other members may be columns of the other files.
    if len(pairs) < len(sources):
        extra = (source.name for i, source in enumerate(sources) if i not in names)
        notes.append(f"The model does not use {listing(extra)}.")
    return [renamed[index] for index in sorted(names)]


def _label_roles(
    table: Table, options: ReadOptions, shared: Collection[str], members: Sequence[Table]
) -> Roles:
    roles = Roles(table, options)
    if options.target is None and not roles.by_name("target"):
        # Not among features, whose dummy columns are one-hot too.
        spare = {*roles.free(), *(c for block in table.blocks for c in block.columns)}
        spare -= {*roles.by_name("id"), *roles.by_name("fold")}
        columns = one_hot_columns(table, sorted(spare))
        if columns and all(table.is_unique(column) for column in spare - set(columns)):
            table = gather_one_hot(table, columns)
            roles = Roles(table, options)
    if table.blocks and len(table.header) == sum(len(block.columns) for block in table.blocks):
        raise ClassifuseError(f"Expected one class a row in {table.name}, not several columns.")
    if options.target is not None:
        roles.columns["target"] = table.require(options.target, "--target")
    roles.infer_target()
    roles.reserve([roles.columns["target"]] if "target" in roles.columns else [])
    if len(roles.free()) > 2 - ("target" in roles.columns):
        roles.infer("repeat", "fold", "group", "weight")
    roles.infer_id(shared)
    if "target" not in roles.columns:
        free = roles.free() or [roles.columns.pop("id", 0)]
        named = [column for column in free if loose_spelling(table.header[column]) in shared]
        named = named or [column for column in free if _is_scored(table, column, members[0])]
        if len(named or free) > 1:
            raise ClassifuseError(
                f"Which column of {table.name} holds the true classes? Choose from "
                f"{table.titles(free)} with --target COLUMN."
            )
        roles.columns["target"] = (named or free)[0]
    return roles


def _is_scored(table: Table, column: int, member: Table) -> bool:
    """Whether a column's words are the ones that a member has score columns for."""
    cells = {loose_spelling(cell) for cell in table.head[column] if number(cell) is None}
    named = {loose_spelling(s.label) for name in member.header for s in splits(name, cells - {""})}
    return len(named) > 1 and named == cells and conventional_positive(list(cells)) is None


def _row_roles(table: Table, options: ReadOptions, truth: Roles | None) -> Roles:
    if truth is None:
        roles = Roles(table, options, ("member_column", "prediction"))
        names = set()
    else:  # --target is about the labels. Here it counts only as a name.
        roles = Roles(table, replace(options, target=None), ("member_column", "prediction"))
        names = {loose_spelling(truth.table.header[truth.columns["target"]])} - {""}
    listed = map(table.find, [*items(options.scores), *items(options.member_scores)])
    roles.reserve(column for column in listed if column is not None)
    roles.infer("repeat", "fold", "group", "weight", "member_column")
    roles.infer_target(names)
    if truth and "id" in truth.columns and "target" in roles.columns:
        # The one other column would be taken for scores, though the labels have it as their id.
        id_name, free = truth.table.header[truth.columns["id"]], roles.free()
        if id_name and [table.header[c] for c in free] == [id_name] and table.is_unique(free[0]):
            roles.columns.setdefault("id", free[0])
    return roles


def _known_classes(tables: Sequence[Roles], options: ReadOptions, with_truth: bool) -> set[str]:
    """The classes that score columns may name, loosely spelled."""
    if options.classes is not None:
        return set(map(loose_spelling, items(options.classes)))
    for roles in tables if with_truth else ():
        if (column := roles.columns.get("target")) is not None:
            if not any(map(_may_hold_scores, tables)):
                return set(map(loose_spelling, filter(None, roles.table.head[column])))
            counts = roles.table.distinct(column)
            widest = max(len(each.table.header) for each in tables)
            check_target(counts, f"{roles.table.title(column)} in {roles.table.name}", widest)
            if counts:
                return set(map(loose_spelling, complete_pair(list(without_strays(counts)))))
    found = set()
    headers = Counter(tuple(sorted(roles.table.header)) for roles in tables)
    for roles in tables:
        table = roles.table
        twins = headers[tuple(sorted(table.header))]
        cells = {
            loose_spelling(cell) for c in roles.by_name("prediction") for cell in table.head[c]
        }
        confirmed = twins > 1 or bool(cells & set(map(loose_spelling, table.header)) - {""})
        columns = sorted({*roles.free()} - {*roles.by_name("id")})
        found |= set(map(loose_spelling, classes_in_header(table, columns, confirmed)))
    return found


def _may_hold_scores(roles: Roles) -> bool:
    """If nothing but predicted words is left, the first labels tell enough, which saves a pass."""
    table = roles.table
    rest = set(range(len(table.header))) - {*roles.columns.values(), *roles.by_name("id")}
    predicted = [c for c in roles.by_name("prediction") if table.head_numbers(c) is None]
    return "prediction" in roles.columns or bool(rest - set(predicted))


def _places(sources: Sequence[Source], sheets: Sequence[Sheet]) -> list[Place]:
    places = []
    for source, sheet in zip(sources, sheets, strict=True):
        titles = [member.name or str(i) for i, member in enumerate(sheet.members)]
        inner = [_less_score_words(name) for name in short_names(titles)]
        inner = inner if len(set(inner)) == len(inner) else short_names(titles)
        values = sheet.member_values()
        for value in values:
            for index, title in enumerate(titles):
                own = [value] if value is not None and len(values) > 1 else []
                own += [inner[index]] if len(titles) > 1 else []
                spellings = (" ".join([value or "", title]),)
                places.append((source, Place(":".join(own), sheet, value, index, spellings)))
    names = [place.name or source.name for source, place in places]
    check_limit(len(names), MAX_MEMBERS, "members")
    clashing = {
        source.name for (source, _), n in zip(places, names, strict=True) if names.count(n) > 1
    }
    for i, (source, place) in enumerate(places):
        if place.name and source.name in clashing:
            names[i] = f"{source.name}:{place.name}"
    check_unique(names)
    return [place._replace(name=name) for (_, place), name in zip(places, names, strict=True)]


def _less_score_words(name: str) -> str:
    kept = [word for word in name.split("_") if not set(words(word)) <= SCORE_WORDS]
    return "_".join(kept) or name


def _choose(
    places: list[Place], member: str | None, fitted: Fitted | None, notes: list[str]
) -> list[Place]:
    places = sorted(places, key=lambda place: place.name)
    names = [place.name for place in places]
    if member is not None:
        places = [place for place in places if str(member) in (place.name, place.value)] or [
            place for place in places if loose_spelling(member) == loose_spelling(place.name)
        ]
        if not places:
            raise ClassifuseError(f"There is no member {member!r}. Choose from {listing(names)}.")
    if fitted is None:
        return places
    pairs = pair_names(list(fitted), [Source(p.name, None, p.spellings) for p in places])
    absent = [name for name in fitted if name not in pairs]
    extra = [place.name for i, place in enumerate(places) if i not in pairs.values()]
    if absent and extra:
        raise ClassifuseError(
            f"The model needs {listing(absent)}, and does not know {listing(extra)}. "
            "Say which file is which member with NAME=FILE."
        )
    if absent:
        notes.append(f"No predictions were given for {listing(absent)}.")
    if extra:
        notes.append(f"The model does not use {listing(extra)}.")
    return [places[pairs[name]]._replace(name=name) for name in fitted if name in pairs]
