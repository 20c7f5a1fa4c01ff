"""Dates as numbers, so that a feature is the same however its table was saved."""

import re
from datetime import datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from classifuse.arrays import Floats
from classifuse.errors import ClassifuseError
from classifuse.io.conventions import MISSING
from classifuse.io.tables.arrow import Column, blank, encode, to_numpy
from classifuse.io.tables.cells import as_text, is_missing
from classifuse.io.tables.table import Chunk, Table

_DAY_ZERO = datetime(1899, 12, 30)  # A spreadsheet's, so that its serial numbers agree.
_MOMENT = (
    r"^(?P<day>\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/. ](?:\d\d?|[A-Za-z]{3})[-/. ]\d{4})"
    r"(?:[ T](?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:\.\d+)?))? ?(?P<half>[AP]M)?"
    r"(?:Z|UTC|[+-]\d\d:?\d\d)?)?$"
)
_FORMS = ("%Y %m %d", "%d %b %Y", "%d %m %Y", "%m %d %Y")


def holds_dates(table: Table, column: int) -> bool:
    """Whether most of a column's first cells are dates."""
    cells = [cell for cell in table.head[column] if not is_missing(cell)]
    return 2 * sum(re.match(_MOMENT, cell) is not None for cell in cells) > len(cells)


def read_days(table: Table, body: Chunk, column: int) -> Floats:
    """Each cell's date and local time, in days."""
    text = as_text(body.columns[column])
    text = blank(text, pc.match_substring_regex(text, MISSING))
    parts = pc.extract_regex(text, _MOMENT)
    days, codes = encode(pc.struct_field(parts, "day"))
    # Only Americans put the month first, and they write no points.
    forms = _FORMS[:-1] if any("." in day for day in days) else _FORMS
    readings = [np.array([*(_count_days(day, form) for day in days), np.nan]) for form in forms]
    readings.sort(key=lambda each: int(np.isnan(each).sum()))
    values = readings[0][codes]
    wrong = np.isnan(values) & ~to_numpy(text.is_null())
    either = ~np.isnan(values) & (values != readings[1][codes])
    if wrong.any():
        at, why = int(wrong.argmax()), "which is not a date like the others. Correct it"
    elif either.any() and not np.isnan(readings[1][:-1]).any():
        at, why = (
            int(either.argmax()),
            "which may start with the day or the month. Save it as Y-M-D",
        )
    else:
        return np.asarray(values + _time_of_day(parts))
    raise ClassifuseError(
        f"{table.name}, row {body.rows[at]}: {table.title(column)} holds {str(text[at])[:60]!r}, "
        f"{why}, or train with the column listed in --ignore or --categorical."
    )


def _count_days(day: str, form: str) -> float:
    try:
        return (datetime.strptime(re.sub("[-/.]", " ", day), form) - _DAY_ZERO).days
    except ValueError:
        return np.nan


def _time_of_day(parts: Column) -> Floats:
    hour, minute, second = (
        to_numpy(as_text(pc.struct_field(parts, name)).cast(pa.float64()), 0)
        for name in ("hour", "minute", "second")
    )
    am, pm = (to_numpy(pc.starts_with(pc.struct_field(parts, "half"), half)) for half in "AP")
    hour = np.where(am | pm, hour % 12 + 12 * pm, hour)
    return np.asarray((3600 * hour + 60 * minute + np.round(second)) / 86400)
