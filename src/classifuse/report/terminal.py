"""A summary as lines of at most 80 columns."""

import sys
from collections.abc import Iterator
from io import StringIO
from textwrap import fill, indent

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from classifuse.report.summaries import summarise
from classifuse.report.summaries.parts import Summary, Table
from classifuse.report.text import short_names
from classifuse.workflows.result import Result

WIDTH = 80
MOST_ROWS = 50
_GAP = 2
_NAME_ROOM = 18  # Columns move to a second block rather than squeeze the names below this.
_COLOURS = {"better": "blue", "worse": "red", "inconclusive": "yellow", "neutral": ""}
_ROW_STYLES = {"": "", "strong": "bold", "aside": "dim"}


def print_result(result: Result) -> None:
    """Print the verdict and its tables. Notes and warnings are left to the caller."""
    text = _render(Console(width=WIDTH, force_jupyter=False), _lines(summarise(result, MOST_ROWS)))
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    sys.stdout.write(text.encode(encoding, "backslashreplace").decode(encoding))


def as_text(result: Result) -> str:
    """What `print_result` prints, without colour, and with the warnings and notes."""
    console = Console(file=StringIO(), width=WIDTH, color_system=None, force_jupyter=False)
    return _render(console, _lines(summarise(result, MOST_ROWS), remarks=True)).rstrip()


def _render(console: Console, lines: Iterator[Text]) -> str:
    with console.capture() as captured:
        for line in lines:
            for piece in line.wrap(console, WIDTH):
                piece.rstrip()
                console.print(piece, soft_wrap=True)
    return captured.get()


def _lines(summary: Summary, *, remarks: bool = False) -> Iterator[Text]:
    yield Text(summary.answer, f"bold {_COLOURS[summary.tone]}")
    yield Text("\n".join(summary.details))
    for warning in summary.warnings if remarks else ():
        yield Text(f"\nWarning: {warning}")
    for table in summary.tables.values():
        for block in _blocks(table):
            yield Text()
            yield from _table_lines(block)
    if summary.findings:
        yield Text("\nThe paper's claims", "bold")
    for finding in summary.findings:
        yield Text.assemble((f"{finding.outcome.capitalize()}:", "bold"), f" {finding.statement}")
        yield Text(indent(fill(finding.evidence, WIDTH - 2), "  "), "dim")
    if remarks and summary.notes:
        yield Text("\n" + "\n".join(summary.notes))


def _column_widths(table: Table) -> list[int]:
    return [
        _GAP + max(cell_len(title), *(len(row.cells[i]) for row in table.rows))
        for i, title in enumerate(table.columns)
    ]


def _names(table: Table) -> list[str]:
    indented = [f"  {row.name}" if row.style == "aside" else row.name for row in table.rows]
    return [table.corner, *indented]


def _room(table: Table) -> int:
    """The width of the names and figures: a mark for the best may follow the last of them."""
    return WIDTH - any(row.best for row in table.rows)


def _blocks(table: Table) -> Iterator[Table]:
    """The table in as many parts as it takes for every figure to be printed whole."""
    room = _room(table) - min(_NAME_ROOM, max(map(cell_len, _names(table))))
    start, widths = 0, _column_widths(table)
    for column in range(1, len(widths)):
        if sum(widths[start : column + 1]) > room:
            yield table.part(start, column)
            start = column
    yield table.part(start, len(widths))


def _table_lines(table: Table) -> Iterator[Text]:
    widths = _column_widths(table)
    corner, *names = short_names(_names(table), _room(table) - sum(widths))
    name_width = max(map(cell_len, [corner, *names]))

    def line(name: str, cells: list[str], best: frozenset[int], style: str) -> Text:
        text, end = Text(name, style), name_width
        for i, (cell, width) in enumerate(zip(cells, widths, strict=True)):
            end += width
            text.append(" " * (end - text.cell_len - cell_len(cell)))
            text.append(f"{cell}*" if i in best else cell, "bold" if i in best else None)
        return text

    if table.title:
        key = "; * marks the best of each row" if any(row.best for row in table.rows) else ""
        yield Text.assemble((table.title, "bold"), key)
    yield line(corner, list(table.columns), frozenset(), "")
    yield Text("-" * (name_width + sum(widths)), "dim")
    for name, row in zip(names, table.rows, strict=True):
        yield line(name, list(row.cells), row.best, _ROW_STYLES[row.style])
    for note in table.notes:
        yield Text(note, "dim")
