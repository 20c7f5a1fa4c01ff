"""True classes that were spread over several columns."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from classifuse.errors import ClassifuseError
from classifuse.io.conventions import rank
from classifuse.io.tables.arrow import positions
from classifuse.io.tables.cells import number
from classifuse.io.tables.table import Chunk, Table

_TELLING_ROWS = 10  # Fewer rows than this may look one-hot by chance.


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
            chunk.columns[first] = truth
            yield chunk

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
