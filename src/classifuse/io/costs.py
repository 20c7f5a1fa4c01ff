"""Reading a cost matrix."""

from typing import Any

from classifuse.errors import ClassifuseError
from classifuse.io.options import ReadOptions
from classifuse.io.roles import Roles
from classifuse.io.tables.cells import as_names
from classifuse.io.tables.opening import open_table


def read_costs(source: Any) -> dict[tuple[Any, Any], float]:
    """(true, predicted) -> cost, from a table with a row for each true class, named first."""
    options = ReadOptions(header=True)
    table = open_table(source, "the costs", options)
    columns = [column for column in Roles(table, options).free() if column]
    if not columns:
        raise ClassifuseError(
            f"{table.name} needs a column of true classes, then a column of costs for each "
            "predicted class."
        )
    body, predicted = table.read_all(), [table.header[column] for column in columns]
    names = as_names(body.columns[0]).to_pylist()
    if None in names:
        raise ClassifuseError(f"{table.name}, row {body.rows[names.index(None)]} names no class.")
    if len(set(names)) < len(names) or len(set(predicted)) < len(predicted):
        raise ClassifuseError(f"{table.name} has two rows or two columns for one class.")
    return {
        (name, other): cost
        for name, row in zip(names, table.numbers(body, columns).tolist(), strict=True)
        for other, cost in zip(predicted, row, strict=True)
    }
