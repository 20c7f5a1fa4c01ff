"""Columns that hold a list of scores on each row, as blocks with a column for each score."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from classifuse.errors import ClassifuseError
from classifuse.io.tables.arrow import Column, positions, to_arrow, to_numpy
from classifuse.io.tables.cells import as_text, holds_text, number
from classifuse.io.tables.table import Block, Chunk, Table, check_width

_GAP = r"[\s,]+"


def spread_printed_lists(table: Table) -> Table:
    """Spread cells such as `[0.2, 0.8]`, as lists and arrays print."""
    lengths = {c: n for c, cells in enumerate(table.head) if (n := _printed_length(cells))}
    if not lengths or table.blocks:
        return table
    heads = {
        c: [entry for cell in table.head[c] for entry in _entries(cell) or [""] * n]
        for c, n in lengths.items()
    }
    return spread_lists(replace(table, decimal=None), heads)


def spread_lists(table: Table, heads: Mapping[int, Sequence[str]]) -> Table:
    """Spread the columns in `heads`, which gives the entries of their first lists in turn."""
    lengths = {c: len(entries) // len(table.head[c]) for c, entries in heads.items()}
    # Each new column's origin, and its index in the list.
    places = [(c, i) for c in range(len(table.header)) for i in range(lengths.get(c, 1))]
    check_width(len(places), table.name)
    spans = {
        c: tuple(range(start, start + lengths.get(c, 1)))
        for start, (c, i) in enumerate(places)
        if i == 0
    }

    def read(columns: Sequence[int]) -> Iterator[Chunk]:
        origins = list(dict.fromkeys(places[column][0] for column in columns))
        for chunk in table.read(origins):
            cells = _Spread({spans[c][0]: chunk.columns[c] for c in origins if c not in lengths})
            cells.lists = {
                spans[c]: flatten(table, chunk, c, lengths[c]) for c in origins if c in lengths
            }
            yield Chunk(chunk.rows, cells, cells.lists)

    def moved(columns: Sequence[int] | frozenset[int]) -> tuple[int, ...]:
        return tuple(place for column in columns for place in spans[column])

    blocks = [block._replace(columns=moved(block.columns)) for block in table.blocks]
    covered = {column for block in table.blocks for column in block.columns}
    blocks += [Block(table.header[c], spans[c]) for c in lengths if c not in covered]
    return replace(
        table,
        header=tuple("" if c in lengths else table.header[c] for c, _ in places),
        head=[list(heads[c][i :: lengths[c]]) if c in heads else table.head[c] for c, i in places],
        read=read,
        blocks=tuple(blocks),
        categorical=frozenset(moved(table.categorical)),
        integers=frozenset(moved(table.integers)),
    )


class _Spread(dict[int, Column]):
    """Columns that are cut from the lists only when asked for, as scores are mostly read whole."""

    lists: dict[tuple[int, ...], Column]

    def __missing__(self, column: int) -> Column:
        span, entries = next((s, each) for s, each in self.lists.items() if s[0] <= column <= s[-1])
        return entries.take(to_arrow(np.arange(column - span[0], len(entries), len(span))))


def flatten(table: Table, chunk: Chunk, column: int, length: int) -> Column:
    """The entries of each row in turn, with nulls for a row that has no list."""
    lists = chunk.columns[column]
    if holds_text(lists):
        text = pc.utf8_trim(as_text(lists), "[] \n")
        lists = pc.ascii_split_whitespace(pc.replace_substring(text, ",", " "))
    wrong = to_numpy(pc.list_value_length(lists), length) != length
    if wrong.any():
        raise ClassifuseError(
            f"{table.name}, row {chunk.rows[wrong.argmax()]}: {table.title(column)} does not "
            f"hold {length} numbers, as the rows above do. Correct it."
        )
    if not lists.null_count:
        return lists.flatten()
    listed = np.repeat(to_numpy(lists.is_valid()), length)
    return lists.flatten().take(positions(np.where(listed, np.cumsum(listed) - 1, -1)))


def _entries(cell: str) -> list[str]:
    return re.split(_GAP, cell.strip("[] \n")) if cell[:1] + cell[-1:] == "[]" else []


def _printed_length(cells: Sequence[str]) -> int:
    """How many scores each of these cells lists, or 0 if they are not such lists."""
    lists = []
    for cell in filter(None, cells):
        lists.append(_entries(cell))
        if len(lists[-1]) != len(lists[0]) or len(lists[0]) < 2:
            return 0
    values = [number(entry) for entries in lists for entry in entries]
    are_scores = None not in values and any(value and value % 1 for value in values)
    return len(lists[0]) if are_scores else 0
