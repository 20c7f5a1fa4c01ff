"""Cells as people type them, read as text, labels or numbers."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from classifuse.arrays import Bools, Floats
from classifuse.io.conventions import MISSING
from classifuse.io.spreadsheet import unguard_text
from classifuse.io.tables.arrow import (
    Column,
    any_of,
    blank,
    text_bytes,
    text_offsets,
    to_arrow,
    to_numpy,
)

_PLAIN = r"(?i)^[+-]?(([0-9]+\.?[0-9]*|\.[0-9]+)(e[+-]?[0-9]+)?|inf|infinity)$"
_SPACES = " \u00a0\u202f"
_UNITS = f"%$€£¥{_SPACES}"
# Numbers with thousands set apart, for each decimal mark.
_GROUPED = {
    ".": rf"^[+-]?[1-9][0-9]{{0,2}}([,'’{_SPACES}][0-9]{{3}})+(\.[0-9]*)?$",
    ",": rf"^[+-]?[1-9][0-9]{{0,2}}([.'’{_SPACES}][0-9]{{3}})+(,[0-9]*)?$",
}
_EITHER_MARK = r"^[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}$"  # A thousand and more, or one and a bit?

_is_missing = re.compile(MISSING).match
_is_plain = re.compile(_PLAIN).match
_has_plain_characters = re.compile("[0-9.eE+-]*").fullmatch
_is_grouped = re.compile("|".join(_GROUPED.values())).match


def is_missing(cell: str) -> bool:
    return _is_missing(cell) is not None


def number(cell: str) -> float | None:
    """Roughly what one cell holds, to tell what its column is. `parse_numbers` reads values."""
    if _is_plain(cell):
        return float(cell)
    bare = cell.replace("−", "-").strip(_UNITS)
    if not _is_plain(bare.replace(",", ".")):
        if not _is_grouped(bare):
            return None
        bare = re.sub(r"[^0-9-]", "", bare)
    return float(bare.replace(",", ".")) / (100 if cell.endswith("%") else 1)


def numbers_among(cells: Sequence[str]) -> list[float]:
    """The `number` of each cell that has one."""
    if _has_plain_characters("".join(cells)):
        with suppress(ValueError):
            return list(map(float, cells))
    return [value for value in map(number, cells) if value is not None]


def has_either_mark(cell: str) -> bool:
    """Whether a number's point or comma could mark decimals or thousands."""
    return re.match(_EITHER_MARK, cell.replace("−", "-").strip(_UNITS)) is not None


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The decimal mark, if these cells show one and only one."""
    marks = set()
    for cell in cells:
        if "," not in cell and ("." in marks or "." not in cell):
            continue
        mark = "," if cell.rfind(",") > cell.rfind(".") else "."
        if mark not in marks and number(cell) is not None and not has_either_mark(cell):
            marks.add(mark if cell.count(mark) == 1 else ",."[mark == ","])
    return marks.pop() if len(marks) == 1 else None


def holds_text(column: Column) -> bool:
    """Whether a column is text, which is left undecoded where it is expected to be numbers."""
    return bool(pa.types.is_string(column.type) or pa.types.is_binary(column.type))


def _decoded(column: Column) -> Column:
    try:
        return column.cast(pa.string())
    except pa.ArrowInvalid:  # The cell is then reported as not being a number.
        return pa.array([cell and cell.decode(errors="replace") for cell in column.to_pylist()])


def as_text(column: Column) -> Column:
    """Text without its stray spaces. An empty cell is null."""
    if pa.types.is_floating(column.type):
        return blank(column, pc.is_nan(column)).cast(pa.string())
    if not holds_text(column):
        return column.cast(pa.string())
    text = _decoded(column)
    if text_bytes(text).min(initial=127) <= ord(" "):  # Far quicker than trimming nothing.
        text = pc.utf8_trim_whitespace(text)
    return blank(text, pc.invert(pc.binary_length(text).cast(pa.bool_())))


def as_names(column: Column) -> Column:
    """Ids or labels as typed: whole numbers and booleans keep their type, and `?` is null."""
    if pa.types.is_integer(column.type) or pa.types.is_boolean(column.type):
        return column
    if pa.types.is_floating(column.type):
        return blank(column, pc.is_nan(column))
    text = as_text(column)
    if ord("?") in text_bytes(text):
        text = blank(text, pc.match_like(text, "?"))
    if ord("'") in text_bytes(text) and any_of(pc.starts_with(text, "'")):
        text = pa.array([cell and unguard_text(cell) for cell in text.to_pylist()], pa.string())
    return text


def count_names(column: Column) -> Counter[Any]:
    """How often each label occurs."""
    counted = column.value_counts()
    names = as_names(counted.field("values"))
    found: Counter[Any] = Counter()
    for name, count in zip(names.to_pylist(), counted.field("counts").to_pylist(), strict=True):
        if name is not None:
            found[name] += count
    return found


def parse_numbers(column: Column, decimal: str | None) -> tuple[Floats, Bools | None]:
    """Each cell's number or NaN, and which cells hold something else, if any do."""
    if pa.types.is_floating(column.type):
        return to_numpy(column), None
    if pa.types.is_integer(column.type) or pa.types.is_boolean(column.type):
        return to_numpy(column.cast(pa.float64(), safe=False)), None
    if (values := _parse_plain_numbers(column, decimal)) is not None:
        return values, None
    # Mostly a few cells such as NA are the cause, or the column holds a few categories.
    text = as_text(column)
    odd = ~_ends_with_digit(text)
    values = _parse_plain_numbers(blank(text, to_arrow(odd)), decimal)
    if values is None:
        values, odd = np.empty(len(text)), np.ones(len(text), bool)
    coded = text.filter(to_arrow(odd)).dictionary_encode(null_encoding="encode")
    distinct, are_wrong = _parse_untidy_numbers(coded.dictionary, decimal)
    values, wrong, codes = values.copy(), np.zeros(len(text), bool), to_numpy(coded.indices)
    values[odd], wrong[odd] = distinct[codes], are_wrong[codes]
    return values, wrong if wrong.any() else None


def _parse_plain_numbers(column: Column, decimal: str | None) -> Floats | None:
    if decimal == ",":
        if ord(".") in text_bytes(column):
            return None
        column = pc.replace_substring(column, ",", ".")
    try:
        column[:64].cast(pa.float64())  # A cast that fails is slow, so try a few cells first.
        return to_numpy(column.cast(pa.float64()))
    except pa.ArrowInvalid:
        return None


def _ends_with_digit(text: Column) -> Bools:
    last = np.append(text_bytes(text), np.int8(0))[text_offsets(text)[1:] - 1]
    return np.asarray((last >= ord("0")) & (last <= ord("9")))


def _parse_untidy_numbers(text: Column, decimal: str | None) -> tuple[Floats, Bools]:
    text = blank(text, pc.match_substring_regex(text, MISSING))
    percent = to_numpy(pc.ends_with(text, "%"))
    text = pc.utf8_trim(pc.replace_substring(text, "−", "-"), _UNITS)
    unsure = np.zeros(len(text), bool)
    if decimal is None:
        unsure = to_numpy(pc.match_substring(text, ","))
        unsure = unsure & to_numpy(pc.match_substring_regex(text, _EITHER_MARK))
    grouped = pc.match_substring_regex(text, _GROUPED[decimal or "."])
    if any_of(grouped):
        digits = pc.replace_substring_regex(text, f"[^0-9+{decimal or '.'}-]", "")
        text = pc.if_else(grouped, digits, text)
    text = pc.replace_substring(text, ",", ".")
    other = pc.invert(pc.match_substring_regex(text, _PLAIN))
    values = to_numpy(blank(text, other).cast(pa.float64()))
    return np.where(percent, values / 100, values), to_numpy(other) | unsure
