"""Finding the table in a grid of text: the title above it, its header, and its empty rows."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from classifuse.errors import ClassifuseError
from classifuse.io.conventions import is_conventional
from classifuse.io.options import ReadOptions
from classifuse.io.spreadsheet import unguard_text
from classifuse.io.tables.arrow import to_arrow, to_numpy
from classifuse.io.tables.cells import as_text, decimal_mark, is_missing, number, numbers_among
from classifuse.io.tables.table import Chunk, check_width, head_rows


class Grid(NamedTuple):
    """Where the table is, and how it starts."""

    first_row: int  # The index of the first row of data.
    header: tuple[str, ...]
    head: list[list[str]]
    decimal: str | None
    notes: list[str]


def find_table(rows: Sequence[Sequence[str]], name: str, options: ReadOptions) -> Grid:
    """Make sense of a file's first rows, whose cells have no stray spaces."""
    filled = [i for i in range(options.skip_rows or 0, len(rows)) if any(rows[i])]
    if not filled:
        raise ClassifuseError(f"{name} has no rows.")
    width = usual_width([rows[i] for i in filled])[0]
    check_width(width, name)
    n_titles = (
        0 if options.skip_rows is not None else _count_titles([rows[i] for i in filled], width)
    )
    start = filled[n_titles]
    first = list(rows[start])
    below = filled[n_titles + 1 :]
    if below and len(first) == len(rows[below[0]]):
        width = len(first)  # The header is right, and the first row that differs is reported.
    elif len(first) not in (width, width - 1):
        raise ClassifuseError(
            f"{name}, row {start + 1} has {len(first)} cells, but most rows have {width}. Correct "
            "it, or say how to read the file with --separator or --skip-rows."
        )
    body = [rows[i] for i in below if len(rows[i]) == width][: head_rows(width)]
    if len(first) == width - 1 and body:  # R leaves the row names without a heading.
        first.insert(0 if any(row[-1] for row in body) else width, "")
    first += [""] * (width - len(first))

    has_header = _is_header(first, body) if options.header is None else options.header
    notes = [f"skipped {start} line{'s' * (start > 1)} at the top"] if start else []
    if not has_header:
        if any(sum(map(bool, rows[i])) > 1 and rows[i][0][:1] != "#" for i in filled[:n_titles]):
            raise ClassifuseError(
                f"{name} has no header, and its first {start} lines differ from the rest. "
                f"If they are not data, pass --skip-rows {start}."
            )
        body.insert(0, first)
        notes.append(
            "no header" + " (if pandas wrote the first 0, pass --header)" * (first == ["0"])
        )
    first[0] = first[0].removeprefix("# ")  # As numpy.savetxt writes a header.
    header = tuple(unguard_text(cell) if has_header else "" for cell in first)
    decimal = options.decimal or decimal_mark(cell for row in body for cell in row)
    if decimal == ",":
        notes.append("decimal commas")
    head = [list(column) for column in zip(*body, strict=True)]
    return Grid(start + has_header, header, head, decimal, notes)


def usual_width(rows: Sequence[Sequence[str]]) -> tuple[int, int]:
    """The commonest number of cells, the later on a tie, and how many rows have it."""
    return Counter(map(len, reversed(rows))).most_common(1)[0]


def drop_empty_rows(chunk: Chunk) -> Chunk:
    """Leave out rows in which every cell is empty."""
    empty = np.ones(len(chunk.rows), bool)
    for column in chunk.columns.values():
        empty &= to_numpy(as_text(column).is_null())
        if not empty.any():
            return chunk
    keep = to_arrow(~empty)
    return Chunk(chunk.rows[~empty], {i: cells.filter(keep) for i, cells in chunk.columns.items()})


def _count_titles(rows: Sequence[Sequence[str]], width: int) -> int:
    usual = sorted(sum(map(bool, row)) for row in rows)[len(rows) // 2]
    for count, row in enumerate(rows[:-1]):
        n_filled = sum(map(bool, row))
        lone = n_filled == 1 and usual > 1 and (width > 2 or bool(row[0]))
        if lone or (row[0].startswith("#") and not _is_commented_header(row, rows[count + 1])):
            continue
        fits = len(row) in (width, width - 1) and 2 * n_filled > usual - (not row[0])
        if fits or (n_filled > 2 and any(map(is_conventional, row))):
            return count
    return 0


def _is_commented_header(row: Sequence[str], below: Sequence[str]) -> bool:
    return len(row) == len(below) and any(number(cell) is not None for cell in below)


def _is_header(first: Sequence[str], body: Sequence[Sequence[str]]) -> bool:
    columns = list(zip(*body, strict=True)) or [() for _ in first]
    pairs = [(cell, below) for cell, below in zip(first, columns, strict=True) if cell]
    numbers = [(cell, below) for cell, below in pairs if number(cell) is not None]
    texts = [pair for pair in pairs if number(pair[0]) is None and not is_missing(pair[0])]
    n_data = sum(cell in below for cell, below in texts)
    n_names = 0
    for cell, below in texts:
        over_numbers = 2 * len(numbers_among(below)) > len(below)
        n_names += cell not in below and (is_conventional(cell) or over_numbers)
        if n_names >= max(n_data, 1):
            return True
    if n_data:
        return False
    if not numbers:
        return True
    # pandas numbers the columns that it has no names for, and scores are not written like that.
    if not all(cell.lstrip("-").isdecimal() for cell, _ in numbers):
        return False
    if len(texts) == 1 and list(first[1:]) == ["0"] and _names_numbered_ids(*texts[0]):
        return True  # A series without a name, whose index has one.
    counts = [cell for cell, _ in numbers] == [str(i) for i in range(len(numbers))]
    scores = [cell for _, below in numbers for cell in below]
    n_whole = sum(cell.lstrip("-").isdecimal() for cell in scores)
    if counts and (
        len(numbers) > 3 or not first[0] or (len(numbers) == 3 and n_whole < len(scores) / 2)
    ):
        return True
    distinct = len({cell for cell, _ in numbers}) == len(numbers)
    return distinct and bool(scores) and not n_whole


def _names_numbered_ids(cell: str, below: Sequence[str]) -> bool:
    has_digit = [any(map(str.isdigit, each)) for each in (cell, *below)]
    return len(below) >= 10 and not has_digit[0] and all(has_digit[1:])
