"""A table of features, to learn from or to predict."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from classifuse.arrays import Array
from classifuse.dataset import Dataset, Feature
from classifuse.errors import ClassifuseError, listing
from classifuse.io.conventions import SUBJECT_WORDS, rank, words
from classifuse.io.dates import holds_dates
from classifuse.io.feature_columns import ADORNED_NUMBER, code_feature, infer_feature, why_useless
from classifuse.io.options import ReadOptions, items
from classifuse.io.roles import Roles, check_named_columns, describe_roles
from classifuse.io.tables.arrow import encode, to_numpy, to_values
from classifuse.io.tables.cells import as_names, count_names
from classifuse.io.tables.opening import is_path, open_table
from classifuse.io.tables.table import Chunk, Table
from classifuse.io.targets import (
    as_codes_or_names,
    check_target,
    describe_spellings,
    merge_spellings,
    sort_classes,
    without_strays,
)
from classifuse.labels import match_labels
from classifuse.parallel import map_threads, row_blocks

_FOR_PREDICTIONS = (
    "weight", "repeat", "kind", "scores", "prediction", "member", "member-column",
    "member-scores", "by-position", "trust-rows",
)  # fmt: skip
_FEW_GROUPS = 10  # With fewer values, a column named `group` is rather a category.


def read_dataset(
    source: Any,
    target: str | int | None = None,
    *,
    features: Sequence[Feature] | None = None,
    **options: Any,
) -> Dataset:
    """Read features and classes from a file or a frame.

    Args:
        source: A path to delimited text, Parquet, xlsx or ARFF, or a frame.
        target: The column of classes. Without it, the one with a usual name, or the last column
            of an ARFF file or of a file with no header.
        features: A fitted model's features. The table is then one to predict: its columns are
            matched by name, its categories are coded as in training, and it needs no target.
        **options: Any fields of `ReadOptions`.
    """
    settings = ReadOptions.of(options | {"target": target})
    for option in _FOR_PREDICTIONS:
        if getattr(settings, option.replace("-", "_")) not in (None, False):
            raise ClassifuseError(f"--{option} is for saved predictions, not tables of features.")
    table = open_table(source, "the table", settings)
    check_named_columns([table], settings)
    body = table.read_all()
    roles = Roles(table, settings)
    if features is None:
        _find_target(roles, body, is_path(source) and ".arff" in str(source).lower())
        _find_row_roles(roles, body)
        X, features, notes = _learn_features(roles, body, settings)
    else:
        columns = _match_features(roles, features)
        roles.reserve(columns)
        _find_id(roles, body)
        coded = [code_feature(table, body, *pair) for pair in zip(columns, features, strict=True)]
        X = _side_by_side([values for values, _ in coded])
        notes = [note for _, note in coded if note]

    found = roles.columns
    y = None
    if "target" in found:
        y, remarks = _read_classes(table, body, found["target"], settings)
        notes += remarks
    summary = "; ".join([*_describe(X, features), *describe_roles(table, found), *table.notes])
    return Dataset(
        X,
        y,
        tuple(features),
        ids=to_values(as_names(body.columns[found["id"]])) if "id" in found else None,
        id_name=(table.header[found["id"]] or "id") if "id" in found else None,
        folds=_read_design(table, body, found.get("fold")),
        groups=_read_design(table, body, found.get("group")),
        notes=(f"{table.name}: {summary}.", *notes),
    )


def _side_by_side(columns: Sequence[Array]) -> Array:
    X = np.empty((len(columns[0]), len(columns)))

    def fill(rows: slice) -> None:
        X[rows] = np.array([column[rows] for column in columns]).T

    map_threads(fill, row_blocks(len(X), max(256, 2**17 // len(columns))))  # These fit the cache.
    return X


def _describe(X: Array, features: Sequence[Feature]) -> list[str]:
    text = [feature.name for feature in features if feature.categories is not None]
    phrases = [f"{len(X):,} rows and {len(features):,} features"]
    if text:
        phrases.append(f"categories in {listing(text, 6)}")
    if n_missing := np.count_nonzero(np.isnan(X)):
        phrases.append(f"missing cells: {n_missing:,}")
    return phrases


def _feature_name(table: Table, column: int) -> str:
    return table.header[column] or f"column {column + 1}"


def _find_target(roles: Roles, body: Chunk, is_arff: bool) -> None:
    table = roles.table
    roles.infer_target()
    if "target" in roles.columns:
        return
    # A usual name over fractions is taken too, so that it is named as continuous.
    found, free = roles.by_name("target"), roles.free()
    if not found and free and (is_arff or not any(table.header)):
        texts = [column for column in free if table.head_numbers(column) is None]
        fewest = min(texts or free, key=lambda column: _count_values(body, column))
        found = free[-1:] if is_arff or (fewest == free[-1] and len(texts) <= 1) else []
    if not found:
        raise ClassifuseError(
            f"Which column of {table.name} holds the classes? Choose from "
            f"{table.titles(range(len(table.header)))} with --target COLUMN."
        )
    roles.columns["target"] = found[0]


def _count_values(body: Chunk, column: int) -> int:
    return len(body.columns[column].unique())


def _is_id(table: Table, body: Chunk, column: int) -> bool:
    """Whether a column only tells rows apart. As a feature, it would leak the order of the rows."""
    if table.has_fractions(column) or not all(table.head[column]):
        return False
    name, n_rows = table.header[column], len(body.rows)
    unique = table.is_unique(column) and _count_values(body, column) == n_rows
    if rank(name, "id") is not None:
        return unique
    numbers = table.head_numbers(column)
    if numbers is None:
        adorned = any(re.match(ADORNED_NUMBER, cell) for cell in table.head[column])
        return unique and n_rows >= 20 and not adorned and not holds_dates(table, column)
    if not name and column == 0 and any(table.header):
        return True  # The index that pandas or R wrote.
    counts = n_rows >= 20 and bool((np.diff(numbers) == 1).all())
    codes = column == 0 and not name and _count_values(body, column) > 0.9 * n_rows >= 200
    return (unique and counts) or codes


def _find_id(roles: Roles, body: Chunk) -> list[int]:
    """Give the role to the likeliest id column, and return them all."""
    table = roles.table
    found = [column for column in roles.free() if _is_id(table, body, column)]
    named = [c for c in roles.by_name("id") if c in found or words(table.header[c]) == ("id",)]
    found.sort(key=lambda c: (not table.header[c].casefold().endswith("id"), not table.header[c]))
    found = list(dict.fromkeys(named + found))
    if found:
        roles.columns.setdefault("id", found[0])
    return found


def _find_row_roles(roles: Roles, body: Chunk) -> None:
    table = roles.table
    # In a table of features, `iteration` and `resample` may well be features.
    folds = [c for c in roles.by_name("fold") if "fold" in table.header[c].casefold()]
    if folds and not table.has_fractions(folds[0]):
        roles.columns.setdefault("fold", folds[0])
    ids = _find_id(roles, body)
    # Rows of one subject on both sides of a split would flatter every figure.
    subjects = [c for c in roles.free() if set(words(table.header[c])) - {"id"} in SUBJECT_WORDS]
    repeated = [
        *roles.by_name("group"),
        *subjects,
        *(c for c in ids[:1] if table.header[c] or not any(table.header)),
    ]
    for column in repeated:
        complete = not as_names(body.columns[column]).null_count
        if complete and _FEW_GROUPS <= _count_values(body, column) < len(body.rows):
            roles.columns.setdefault("group", column)
    if others := [column for column in ids if column in roles.free()]:
        roles.reserve(others)
        table.notes.append(f"left out as ids: {table.titles(others)}")


def _learn_features(
    roles: Roles, body: Chunk, options: ReadOptions
) -> tuple[Array, list[Feature], list[str]]:
    table = roles.table
    declared = table.categorical | {table.find(name) for name in items(options.categorical)}
    in_blocks = [column for block in table.blocks for column in block.columns]
    columns = sorted({*roles.free(), *in_blocks} - {*roles.columns.values(), *roles.ignored})
    names = [_feature_name(table, column) for column in columns]
    _refuse_repeated_names(table, names, dict.fromkeys(names))
    inferred = map_threads(
        lambda c: infer_feature(table, body, c, _feature_name(table, c), c in declared), columns
    )
    kept = []
    left_out: dict[str, list[int]] = {}
    for column, (feature, values) in zip(columns, inferred, strict=True):
        if reason := why_useless(table, column, feature, values, column in declared):
            left_out.setdefault(reason, []).append(column)
        else:
            kept.append((feature, values))
    notes = [f"Left out as {reason}: {table.titles(found)}." for reason, found in left_out.items()]
    if not kept:
        raise ClassifuseError(
            f"{table.name} has no features beside its target and ids. {' '.join(notes)}".strip()
        )
    X = _side_by_side([values for _, values in kept])
    return X, [feature for feature, _ in kept], notes


def _match_features(roles: Roles, features: Sequence[Feature]) -> list[int]:
    table = roles.table
    names = [_feature_name(table, column) for column in range(len(table.header))]
    wanted = [feature.name for feature in features]
    if not any(table.header) and len(names) == len(wanted):
        return list(range(len(names)))  # No header, and nothing but the features.
    columns = match_labels(wanted, names).tolist()
    absent = [name for name, column in zip(wanted, columns, strict=True) if column < 0]
    if absent:
        raise ClassifuseError(
            f"{table.name} lacks {listing(absent)}, which the model needs. "
            f"Its columns are {table.titles(range(len(names)))}."
        )
    _refuse_repeated_names(table, names, wanted)
    return [int(column) for column in columns]


def _refuse_repeated_names(table: Table, names: Sequence[str], wanted: Iterable[str]) -> None:
    counts = Counter(names)
    if twice := [name for name in wanted if counts[name] > 1]:
        raise ClassifuseError(f"{table.name} has two columns named {listing(twice)}. Rename one.")


def _read_classes(
    table: Table, body: Chunk, column: int, options: ReadOptions
) -> tuple[Array, list[str]]:
    counts = without_strays(count_names(body.columns[column]))
    if not counts:
        raise ClassifuseError(
            f"{table.name} has no true classes: every cell of {table.title(column)} is missing. "
            "Fill them in, or name another column with --target COLUMN."
        )
    declared = items(options.classes)
    check_target(counts, f"{table.title(column)} in {table.name}", len(declared))
    classes = np.array(declared or sort_classes(merge_spellings(counts)))
    labels, codes = encode(as_names(body.columns[column]))
    known = np.append(match_labels(labels, classes.tolist()), -1)[codes]
    if known.min() < 0:
        at = int(known.argmin())
        what = "is missing" if codes[at] < 0 else f"{str(labels[codes[at]])!r} looks like a slip"
        raise ClassifuseError(
            f"{table.name}, row {body.rows[at]}: the class {what} in {table.title(column)}. "
            f"The classes are {listing(classes)}. Correct it, remove the row, or list every class "
            "with --classes."
        )
    return classes[known], describe_spellings(list(counts), classes)


def _read_design(table: Table, body: Chunk, column: int | None) -> Array | None:
    if column is None:
        return None
    cells = as_names(body.columns[column])
    if cells.null_count:
        row = body.rows[to_numpy(cells.is_null()).argmax()]
        raise ClassifuseError(
            f"{table.name}, row {row}: {table.title(column)} is empty. Fill it in."
        )
    names, codes = encode(cells)
    return as_codes_or_names(names)[codes]
