"""The pieces of a summary. All their text is plain, and safe to print."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self

from classifuse.report.text import printable

Tone = Literal["better", "worse", "inconclusive", "neutral"]


@dataclass(frozen=True)
class Row:
    """A name and its figures.

    Attributes:
        best: The positions of the cells that are the best of their row.
        style: `strong` stands out; `aside` belongs to the row above, and is shown for reference.
    """

    name: str
    cells: Sequence[str]
    best: frozenset[int] = frozenset()
    style: Literal["", "strong", "aside"] = ""


@dataclass(frozen=True)
class Table:
    """Rows of figures. `corner` heads the names, and `columns` the cells."""

    title: str
    corner: str
    columns: Sequence[str]
    rows: Sequence[Row]
    notes: Sequence[str] = ()

    def part(self, start: int, stop: int) -> Self:
        """Some of the columns. The first part keeps the title, and the last one the notes."""
        rows = [
            replace(row, cells=row.cells[start:stop], best=frozenset(i - start for i in row.best))
            for row in self.rows
        ]
        return replace(
            self,
            title=self.title if start == 0 else "",
            columns=self.columns[start:stop],
            rows=rows,
            notes=self.notes if stop >= len(self.columns) else (),
        )


@dataclass(frozen=True)
class Finding:
    """A statement, whether it held, and the evidence."""

    outcome: Literal["held", "not held", "not judged"]
    statement: str
    evidence: str


@dataclass(frozen=True)
class KeyFigure:
    """One of the few numbers that head a page."""

    title: str
    value: str
    detail: str


@dataclass(frozen=True, kw_only=True)
class Summary:
    """A result in words and tables.

    Attributes:
        subject: What was done, in a few words.
        answer: The verdict, in a sentence.
        details: The sentences that qualify it.
        tables: By a key that the page places them by, in the terminal's order.
        settings: What else a second run needs to be the same, by name.
    """

    subject: str
    answer: str
    tone: Tone
    details: Sequence[str]
    key_figures: Sequence[KeyFigure]
    tables: Mapping[str, Table]
    seed: int | None
    settings: Mapping[str, str]
    findings: Sequence[Finding] = ()
    warnings: Sequence[str] = ()
    notes: Sequence[str] = ()


def sentences(texts: Iterable[str]) -> list[str]:
    """Other modules' sentences, which may quote users' text, made safe and said once."""
    return list(dict.fromkeys(map(printable, texts)))


def left_out(shown: int, total: int, what: str) -> list[str]:
    """The note under a table that was cut short, if it was."""
    note = f"These are the {shown:,} {what}, of {total:,}; --json and to_dict() have them all."
    return [note] if shown < total else []
