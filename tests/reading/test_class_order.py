"""What is read must line up with bare arrays, whose class axis is in sorted label order."""

import numpy as np
import pytest

import classifuse as cf


@pytest.mark.parametrize(
    "labels",
    [range(12), [-2, -1, 1], [2.0, 10.0, 1.5], ["007", "7", "10"], ["1", "2.5", "10"], "cab"],
)
def test_classes_come_in_the_order_of_sorted_labels(tmp_path, labels):
    names = list(map(str, labels))
    rows = [",".join(["id", "label", *(f"prob_{name}" for name in names)])]
    for row, name in enumerate(names * 2):
        rows.append(",".join([str(row), name, *(str(float(it == name)) for it in names)]))
    (tmp_path / "m.csv").write_text("\n".join(rows))
    profiles = cf.read_predictions([tmp_path / "m.csv"], target="label")
    assert sorted(map(str, profiles.classes)) == sorted(names)
    np.testing.assert_array_equal(profiles.classes, np.unique(profiles.y))
    assert cf.evaluate(profiles.y, profiles.values[:, 0]).accuracy == 1
