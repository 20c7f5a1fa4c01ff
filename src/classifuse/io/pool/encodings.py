"""Scores that were packed into one cell, and true classes that were spread over several."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from classifuse.errors import ClassifuseError
from classifuse.io.conventions import rank
from classifuse.io.tables.arrow import Column, positions, to_numpy
from classifuse.io.tables.cells import as_text, number
from classifuse.io.tables.table import Block, Chunk, Table, check_width

_GAP = r"[\s,]+"
_TELLING_ROWS = 10  # Fewer rows than this may look one-hot by chance.


def spread_lists(table: Table) -> Table:
    """Give a column to each number in cells such as `[0.2, 0.8]`, as lists and arrays print."""
    lengths = {c: n for c, cells in enumerate(table.head) if (n := _list_length(cells))}
    if not lengths or table.blocks:
        return table
    # Each new column's origin, and its index in the list.
    places = [(c, i) for c in range(len(table.header)) for i in range(lengths.get(c, 1))]
    check_width(len(places), table.name)

    def split(chunk: Chunk, origin: int) -> Column:
        text = pc.utf8_trim(as_text(chunk.columns[origin]), "[] \n")
        lists = pc.split_pattern_regex(text, _GAP)
        wrong = to_numpy(pc.list_value_length(lists), lengths[origin]) != lengths[origin]
        if wrong.any():
            raise ClassifuseError(
                f"{table.name}, row {chunk.rows[wrong.argmax()]}: {table.title(origin)} does not "
                f"hold {lengths[origin]} numbers, as the rows above do. Correct it."
            )
        return lists

    def read(columns: Sequence[int]) -> Iterator[Chunk]:
        wanted = {column: places[column] for column in columns}
        origins = list(dict.fromkeys(origin for origin, _ in wanted.values()))
        for chunk in table.read(origins):
            lists = {origin: split(chunk, origin) for origin in origins if origin in lengths}
            cells = {
                column: pc.list_element(lists[c], i) if c in lists else chunk.columns[c]
                for column, (c, i) in wanted.items()
            }
            yield Chunk(chunk.rows, cells)

    heads = {c: [_entries(cell) or [""] * n for cell in table.head[c]] for c, n in lengths.items()}
    starts = {c: places.index((c, 0)) for c in (*lengths, *table.integers)}
    return Table(
        table.name,
        tuple("" if c in lengths else table.header[c] for c, _ in places),
        [[row[i] for row in heads[c]] if c in lengths else table.head[c] for c, i in places],
        read,
        blocks=tuple(
            Block(table.header[c], tuple(range(starts[c], starts[c] + n)))
            for c, n in lengths.items()
        ),
        integers=frozenset(starts[c] for c in table.integers),
        notes=table.notes,
    )


def one_hot_columns(table: Table, columns: Sequence[int]) -> list[int]:
    """Those of these columns that hold only 0 and 1, if each row has one 1 among them."""
    found = [c for c in columns if all(number(cell) in (0, 1) for cell in table.head[c])]
    sums = np.sum([table.head_numbers(column) or [] for column in found], axis=0)
    return found if len(found) > 1 and len(sums) >= _TELLING_ROWS and (sums == 1).all() else []


def one_hot_truth(table: Table) -> list[int]:
    """Among predictions, the one-hot columns `cat` and `dog` beside `pred_cat` and `pred_dog`."""
    if any(rank(name, "target") is not None for name in table.header):
        return []
    starts = [cells[0] for cells in table.head]
    flags = [c for c, cell in enumerate(starts) if table.header[c] and number(cell) in (0, 1)]
    found = one_hot_columns(table, flags)
    scores = "\n".join(n for c, n in enumerate(table.header) if found and table.has_fractions(c))
    return found if all(table.header[column] in scores for column in found) else []


def gather_one_hot(table: Table, columns: Sequence[int]) -> Table:
    """Turn one-hot columns into one column of true classes, and leave the others empty."""
    names = [table.header[column] or str(i) for i, column in enumerate(columns)]
    first = columns[0]

    def read(wanted: Sequence[int]) -> Iterator[Chunk]:
        for chunk in table.read(list(dict.fromkeys([*wanted, *columns]))):
            flags = table.numbers(chunk, columns)
            wrong = ((flags == 1).sum(axis=1) != 1) | (np.count_nonzero(flags, axis=1) != 1)
            if wrong.any():
                raise ClassifuseError(
                    f"{table.name}, row {chunk.rows[wrong.argmax()]}: {table.titles(columns)} do "
                    "not mark one true class with a 1. Each row must have exactly one class."
                )
            truth = pa.array(names).take(positions(flags.argmax(axis=1)))
            yield Chunk(chunk.rows, chunk.columns | {first: truth})

    header, head = list(table.header), list(table.head)
    for column in columns:
        header[column], head[column] = "", [""] * len(head[column])
    header[first] = "true class"
    marked = np.argmax([table.head_numbers(column) or [] for column in columns], axis=0)
    head[first] = [names[i] for i in marked]
    return replace(
        table,
        header=tuple(header),
        head=head,
        read=read,
        blocks=tuple(block for block in table.blocks if first not in block.columns),
        notes=[*table.notes, f"'true class' is the one-hot {table.titles(columns)}"],
    )


def _entries(cell: str) -> list[str]:
    return re.split(_GAP, cell.strip("[] \n")) if cell[:1] + cell[-1:] == "[]" else []


def _list_length(cells: Sequence[str]) -> int:
    """How many scores each of these cells lists, or 0 if they are not such lists."""
    lists = []
    for cell in filter(None, cells):
        lists.append(_entries(cell))
        if len(lists[-1]) != len(lists[0]) or len(lists[0]) < 2:
            return 0
    values = [number(entry) for entries in lists for entry in entries]
    are_scores = None not in values and any(value and value % 1 for value in values)
    return len(lists[0]) if are_scores else 0
