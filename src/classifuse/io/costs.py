"""Reading a cost matrix."""

from typing import Any

from classifuse.errors import ClassifuseError
from classifuse.io.options import ReadOptions
from classifuse.io.tables.cells import as_names
from classifuse.io.tables.opening import open_table


def read_costs(source: Any) -> dict[tuple[Any, Any], float]:
    """(true, predicted) -> cost, from a table with a row for each true class, named first."""
    table = open_table(source, "the costs", ReadOptions(header=True))
    columns = range(1, len(table.header))
    if not columns:
        raise ClassifuseError(
            f"{table.name} needs a column of true classes, then a column of costs for each "
            "predicted class."
        )
    costs = {}
    for chunk in table.chunks([0, *columns]):
        names = as_names(chunk.columns[0]).to_pylist()
        for name, row in zip(names, table.numbers(chunk, columns).tolist(), strict=True):
            if (name, table.header[1]) in costs:
                raise ClassifuseError(f"{table.name} has two rows for the class {name!r}.")
            costs.update(
                {(name, other): it for other, it in zip(table.header[1:], row, strict=True)}
            )
    return costs
