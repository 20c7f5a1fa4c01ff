"""Cleaning a column's text, which is skipped where its bytes show nothing to clean."""

import pyarrow as pa
import pytest

from classifuse.io.tables.cells import as_names


@pytest.mark.parametrize("kind", [pa.string(), pa.binary(), pa.large_string()])
@pytest.mark.parametrize(
    ("cell", "name"), [("?", None), ("a?", "a?"), ("O'Neil", "O'Neil"), ("é", "é"), (None, None)]
)
def test_a_lone_odd_cell_is_seen_in_any_slice(kind, cell, name):
    column, names = pa.array(["a", "b", cell, "c"], kind), ["a", "b", name, "c"]
    for start in range(5):
        for stop in range(start, 5):
            assert as_names(column[start:stop]).to_pylist() == names[start:stop]


@pytest.mark.parametrize("space", ["", " ", "\t", "\u00a0", "\u3000"])
def test_any_stray_space_is_trimmed(space):
    column = pa.chunked_array([["a", "b"], [f"c{space}", space]])
    assert as_names(column[1:]).to_pylist() == ["b", "c", None]
