"""A sample submission: the columns and rows that an output is to have."""

from typing import Any, NamedTuple

from classifuse.errors import ClassifuseError
from classifuse.io.options import ReadOptions
from classifuse.io.roles import Roles
from classifuse.io.tables.arrow import Column
from classifuse.io.tables.cells import as_names, as_text
from classifuse.io.tables.opening import open_table


class Submission(NamedTuple):
    """A sample submission's columns as they were typed, and which of them holds the ids."""

    columns: dict[str, Column]
    id_name: str | None


def read_submission(source: Any) -> Submission:
    """Read a sample submission. Its id has a usual name, or else is the first of several."""
    options = ReadOptions(header=True)
    table = open_table(source, "the sample submission", options)
    roles, body = Roles(table, options), table.read_all()
    columns = {table.header[c]: as_text(as_names(body.columns[c])) for c in roles.free()}
    if len(columns) < len(roles.free()):
        raise ClassifuseError(f"{table.name} has two columns with the same name. Rename one.")
    if len(columns) < 2:
        return Submission(columns, None)
    id_name = table.header[[*filter(table.is_unique, roles.by_name("id")), *roles.free()][0]]
    if columns[id_name].null_count:
        raise ClassifuseError(f"{table.name} has a row with no id in {id_name!r}.")
    return Submission(columns, id_name)
