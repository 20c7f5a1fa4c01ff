"""A table of any origin: its header, its first rows, and a way to read the rest in chunks."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from difflib import get_close_matches
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from classifuse.arrays import Floats, Ints
from classifuse.errors import ClassifuseError, listing
from classifuse.io.tables import cells
from classifuse.io.tables.arrow import Column, allocate, whole
from classifuse.labels import loose_spelling
from classifuse.limits import MAX_CLASSES, MAX_COLUMNS, check_limit

CHUNK_CELLS = 2**20


def head_rows(width: int) -> int:
    """How many rows to look at to tell what the columns are."""
    return min(100, max(20, 4_000 // max(width, 1)))


class Chunk(NamedTuple):
    """Some rows of some columns."""

    rows: Ints  # As a spreadsheet numbers them, for messages.
    columns: dict[int, Column]
    # For columns that came as one list a row, the entries of each row in turn.
    lists: Mapping[tuple[int, ...], Column] = {}


class Block(NamedTuple):
    """The columns that came from one two-dimensional array."""

    name: str
    columns: tuple[int, ...]
    classes: tuple[Any, ...] | None = None


@dataclass(eq=False)
class Table:
    """An open table. Columns are known by their position.

    Attributes:
        name: What messages call the table.
        header: Each column's name, or "" if it has none.
        head: Each column's first cells, as text.
        read: Yields the given columns of every row.
        decimal: The decimal mark, if known.
        blocks: Columns that belong together.
        categorical: Columns that the file declares to be categories.
        integers: Columns that it stores as integers.
        is_typed: Whether its cells need no parsing.
        reads_ahead: Whether a core is free to read the next chunk.
        notes: Whatever was unusual about the file, in phrases.
    """

    name: str
    header: tuple[str, ...]
    head: list[list[str]]
    read: Callable[[Sequence[int]], Iterator[Chunk]]
    decimal: str | None = None
    blocks: tuple[Block, ...] = ()
    categorical: frozenset[int] = frozenset()
    integers: frozenset[int] = frozenset()
    is_typed: bool = False
    reads_ahead: bool = True
    notes: list[str] = field(default_factory=list)
    _numbers: dict[int, list[float] | None] = field(default_factory=dict, init=False)
    _counted: dict[int, Counter[Any]] = field(default_factory=dict, init=False)

    def __post_init__(self) -> None:
        if not self.head or not self.head[0]:
            raise ClassifuseError(f"{self.name} has no rows.")
        # What pandas makes of an index without a name.
        unnamed = re.compile(r"Unnamed: \d+(\.\d+)?|__index_level_\d+__")
        self.header = tuple("" if unnamed.fullmatch(name) else name for name in self.header)

    def chunks(self, columns: Sequence[int]) -> Iterator[Chunk]:
        """Read these columns from the first row to the last."""
        try:
            chunks = self.read(list(dict.fromkeys(columns)))
            yield from _read_ahead(chunks) if self.reads_ahead else chunks
        except (pa.ArrowException, OSError) as error:
            raise unreadable(self.name, error) from error

    def read_all(self) -> Chunk:
        """Every row and column at once."""
        columns = range(len(self.header))
        chunks = list(self.chunks(columns))
        if not chunks:
            raise ClassifuseError(f"{self.name} has no rows.")
        # Each piece is let go once it is copied, so that the table is never held twice.
        pieces = {c: [chunk.columns[c] for chunk in chunks] for c in columns}
        rows = np.concatenate([chunk.rows for chunk in chunks])
        del chunks
        return Chunk(rows, {c: whole(pa.chunked_array(pieces.pop(c))) for c in columns})

    def title(self, column: int) -> str:
        """What messages call a column."""
        return repr(self.header[column]) if self.header[column] else f"column {column + 1}"

    def titles(self, columns: Sequence[int]) -> str:
        """The first few titles, and the last, which is often the target."""
        if len(columns) <= 8:
            return ", ".join(map(self.title, columns))
        return f"{self.titles(columns[:6])}, ..., {self.title(columns[-1])}"

    def find(self, wanted: object) -> int | None:
        """The column with this name, exactly or else loosely, or else with this number."""
        for spell in (str, loose_spelling):
            found = [i for i, name in enumerate(self.header) if spell(name) == spell(wanted)]
            if len(found) > 1:
                raise ClassifuseError(
                    f"{self.name} has {len(found)} columns named {wanted!r}. Rename them."
                )
            if found:
                return found[0]
        if re.fullmatch("[0-9]{1,9}", str(wanted)) and 0 < int(str(wanted)) <= len(self.header):
            return int(str(wanted)) - 1
        if str(wanted) in ("-1", "last"):
            return len(self.header) - 1
        return None

    def require(self, wanted: object, option: str) -> int:
        """The column that an option names."""
        column = self.find(wanted)
        if column is None:
            close = get_close_matches(str(wanted), self.header, 1)
            raise ClassifuseError(
                f"{self.name} has no column {wanted!r} for {option}. "
                f"Its columns are {self.titles(range(len(self.header)))}."
                + (f" Did you mean {close[0]!r}?" if close else "")
            )
        return column

    def head_numbers(self, column: int) -> list[float] | None:
        """The numbers among a column's first cells, if most of those cells are numbers."""
        if column not in self._numbers:
            head = self.head[column]
            numbers = cells.numbers_among(head)
            missing = 0 if len(numbers) == len(head) else sum(map(cells.is_missing, head))
            mostly = numbers and 2 * len(numbers) >= len(head) - missing
            self._numbers[column] = numbers if mostly else None
        return self._numbers[column]

    def has_fractions(self, column: int) -> bool:
        return any(value % 1 for value in self.head_numbers(column) or ())

    def is_unique(self, column: int) -> bool:
        """Whether a column's first cells could be ids."""
        head = self.head[column]
        return all(head) and len(set(head)) == len(head) and not self.has_fractions(column)

    def distinct(self, column: int) -> Counter[Any]:
        """Count the labels in a whole column. Reading stops once they are too many for classes."""
        if column not in self._counted:
            found: Counter[Any] = Counter()
            for chunk in self.chunks([column]):
                found += cells.count_names(chunk.columns[column])
                if len(found) > MAX_CLASSES:
                    break
            self._counted[column] = found
        return self._counted[column]

    def numbers(self, chunk: Chunk, columns: Sequence[int]) -> Floats:
        """These columns as (rows, columns), with NaN where a cell is missing. Not to be changed."""
        if (entries := chunk.lists.get(tuple(columns))) is not None:
            values, wrong = cells.parse_numbers(entries, self.decimal)
            if wrong is None:
                return values.reshape(-1, len(columns))
        pieces = [chunk.columns[column] for column in columns]
        if len({piece.type for piece in pieces}) > 1:
            return np.hstack([self.numbers(chunk, [column]) for column in columns])
        joined = whole(pa.chunked_array(pieces))
        values, wrong = cells.parse_numbers(joined, self.decimal)
        if wrong is not None:
            row, place = np.argwhere(wrong.reshape(len(columns), -1).T)[0]
            cell = cells.as_text(pieces[place])[int(row)].as_py()
            raise self.not_a_number(chunk.rows[row], columns[place], cell)
        matrix = allocate(len(values), values.dtype).reshape(-1, len(columns))
        matrix[:] = values.reshape(len(columns), -1).T
        return matrix

    def not_a_number(self, row: int, column: int, cell: str, remedy: str = "") -> ClassifuseError:
        start = f"{self.name}, row {row}: {self.title(column)} holds {listing([cell[:60]])}"
        if cells.has_either_mark(cell):
            return ClassifuseError(
                f"{start}, whose comma may mark decimals or thousands. "
                "Give the decimal mark with --decimal , or --decimal ."
            )
        return ClassifuseError(
            f"{start} where a number belongs. Correct it, or leave the cell empty{remedy}."
        )


def _read_ahead(chunks: Iterator[Chunk]) -> Iterator[Chunk]:
    """Read each chunk on another thread, while the caller works on the one before."""
    yield from islice(chunks, 1)  # A small table is not worth a thread.
    chunk = next(chunks, None)
    with ThreadPoolExecutor(1) as thread:
        while chunk is not None:
            coming = thread.submit(next, chunks, None)
            yield chunk
            chunk = coming.result()


def check_width(width: int, name: str) -> None:
    check_limit(width, MAX_COLUMNS, f"columns in {name}")


def unreadable(name: str, error: BaseException) -> ClassifuseError:
    """A library's complaint about a file, as our error."""
    reason = getattr(error, "strerror", None) or str(error).partition("\n")[0][:200]
    if re.search("Python objects in dtype|allow_pickle", reason):
        reason = "it holds pickled objects, which could run code. Save array.astype(str) instead"
    return ClassifuseError(f"Cannot read {name}: {reason.rstrip('.') or 'it is damaged'}.")
