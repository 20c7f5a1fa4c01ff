"""A sample submission: the columns and rows that an output is to have."""

from typing import Any, NamedTuple

import pyarrow as pa

from classifuse.arrays import Array
from classifuse.errors import ClassifuseError
from classifuse.io.options import ReadOptions
from classifuse.io.tables.arrow import to_values
from classifuse.io.tables.cells import as_names, as_text
from classifuse.io.tables.opening import open_table


class Submission(NamedTuple):
    """A sample submission's header, its first column, and the other cells of its first row."""

    header: tuple[str, ...]
    ids: Array
    placeholders: tuple[str, ...]


def read_submission(source: Any, **options: Any) -> Submission:
    """Read a sample submission, keeping every cell as it was typed."""
    settings = ReadOptions.of(options | {"header": True})
    table = open_table(source, "the sample submission", settings)
    ids = pa.chunked_array([as_names(chunk.columns[0]) for chunk in table.chunks([0])])
    if ids.null_count:
        raise ClassifuseError(f"{table.name} has a row with no id in its first column.")
    text = ids if pa.types.is_string(ids.type) else as_text(ids)
    return Submission(table.header, to_values(text), tuple(cells[0] for cells in table.head[1:]))
