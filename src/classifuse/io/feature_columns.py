"""One column of a table as a feature: numbers, or the codes of its categories."""

import re

import numpy as np
import pyarrow as pa

from classifuse.arrays import Floats
from classifuse.dataset import Feature
from classifuse.errors import ClassifuseError, listing
from classifuse.io.dates import holds_dates, read_days
from classifuse.io.tables.arrow import encode
from classifuse.io.tables.cells import (
    as_names,
    as_text,
    count_names,
    has_either_mark,
    is_missing,
    parse_numbers,
)
from classifuse.io.tables.table import Chunk, Table
from classifuse.io.targets import merge_spellings
from classifuse.labels import conventional_positive, loose_spelling, match_labels

# Such as (1.5), 1.5-, <0.1 or -$3: meant as a number, but not one that can be read safely.
ADORNED_NUMBER = r"^([-(<>≤≥~$€£]+ ?[0-9][0-9.,]*\)?|[0-9][0-9.,]*[-+*])$"
_FLAGS = {"0": False, "false": False, "no": False, "1": True, "true": True, "yes": True}
_TELLING_ROWS = 50  # In fewer, categories may all differ and dates be in order by chance.


def infer_feature(
    table: Table, body: Chunk, column: int, name: str, categorical: bool
) -> tuple[Feature, Floats]:
    """Read a column as numbers if it holds numbers or dates, and otherwise as categories."""
    cells = body.columns[column]
    # A boolean is a category, as it is once the table has been saved as text.
    if not categorical and not pa.types.is_boolean(cells.type):
        values, wrong = parse_numbers(cells, table.decimal)
        if wrong is None:
            return Feature(name), _finite(table, body, column, values)
        if holds_dates(table, column):
            return Feature(name), read_days(table, body, column)
        # A slip among measurements would otherwise make a category of every number.
        numbers = values[~wrong & ~np.isnan(values)]
        n_wrong, n_numbers = np.count_nonzero(wrong), len(np.unique(numbers))
        first = int(wrong.argmax())
        cell = as_text(cells[first : first + 1])[0].as_py()
        slip = (n_wrong == 1 and n_numbers > 4) or (10 * n_wrong < len(numbers) and n_numbers > 10)
        adorned = re.match(ADORNED_NUMBER, cell) and len(cells.unique()) > 20
        if slip or adorned or has_either_mark(cell):
            remedy = ", or list the column with --categorical"
            raise table.not_a_number(body.rows[first], column, cell, remedy)
    categories = merge_spellings(count_names(as_text(cells)))
    feature = Feature(name, tuple(sorted(categories)))
    return feature, code_feature(table, body, column, feature)[0]


def why_useless(table: Table, column: int, feature: Feature, values: Floats, declared: bool) -> str:
    """What a column is, if nothing can honestly be learnt from it."""
    present = values[~np.isnan(values)]
    if not len(present):
        return "empty"
    if declared or len(present) < _TELLING_ROWS:
        return ""
    if feature.categories is not None:
        return "free text" if len(feature.categories) > 0.9 * len(present) else ""
    # As a counter would, dates in order leak the order of the rows.
    in_order = (present[1:] >= present[:-1]).all() or (present[1:] <= present[:-1]).all()
    return "dates that follow the rows' order" if in_order and holds_dates(table, column) else ""


def code_feature(table: Table, body: Chunk, column: int, feature: Feature) -> tuple[Floats, str]:
    """A column as the values of a known feature, and a note if it has new categories."""
    if feature.categories is None:
        if holds_dates(table, column):
            return read_days(table, body, column), ""
        values = table.numbers(body, [column])[:, 0].astype(np.float64)
        return _finite(table, body, column, values), ""
    labels, codes = encode(as_names(as_text(body.columns[column])))
    known = match_labels(labels, feature.categories)
    if (positive := conventional_positive(feature.categories)) is not None:
        for i, label in enumerate(map(loose_spelling, labels)):  # True may be saved as 1 or yes.
            if known[i] < 0 and label in _FLAGS:
                known[i] = positive if _FLAGS[label] else 1 - positive
    new = [label for label, code in zip(labels, known, strict=True) if code < 0]
    new = [label for label in new if not is_missing(label)]
    note = f"{feature.name!r} has new categories, taken as missing: {listing(new)}." if new else ""
    return np.append(np.where(known < 0, np.nan, known), np.nan)[codes], note


def _finite(table: Table, body: Chunk, column: int, values: Floats) -> Floats:
    if (infinite := np.isinf(values)).any():
        raise ClassifuseError(
            f"{table.name}, row {body.rows[infinite.argmax()]}: {table.title(column)} is infinite. "
            "Correct it, or leave the cell empty."
        )
    return values
