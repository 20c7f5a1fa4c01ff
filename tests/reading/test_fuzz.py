"""Whatever a file holds, only our own error comes out."""

import random

import numpy as np
import pytest

from classifuse.errors import ClassifuseError
from classifuse.io.features import read_dataset
from classifuse.io.member import count_or_read, read_member
from classifuse.io.predictions import read_predictions, stream_predictions
from classifuse.io.submission import read_submission

CELLS = [
    "", " ", "?", "NA", "0", "1", "-1", "0.5", "1e999", "1e308", "-inf", "nan", "50%", "1,234", '"',
    "'=x", "é", "\0", "id", "cat", "dog", "prob_cat", "p0", "model", "fold", "repeat", "target",
    "prediction", "group", "sample_weight", "Fold1.Rep1", "9" * 30, "#", "²", "1.0", "confidence",
]  # fmt: skip
OPTIONS = [
    *[{}] * 12, {"by_position": True}, {"classes": "cat,dog"}, {"classes": "0,1"}, {"id": 1},
    {"target": 2}, {"scores": "2,3"}, {"member_scores": "2"}, {"prediction": 2}, {"kind": "labels"},
    {"kind": "logits"}, {"kind": "percent"}, {"header": False}, {"skip_rows": 2}, {"positive": "1"},
    {"separator": "space"}, {"decimal": ","}, {"weight": 2}, {"member_column": 2}, {"repeat": 2},
]  # fmt: skip


def damage(text, rng):
    rows = [line.split(",") for line in text.splitlines()]
    for _ in range(rng.randrange(4)):
        row, cell = rng.choice([rows[0], rng.choice(rows)]), rng.choice(CELLS)
        column = rng.randrange(len(row) + 1)
        match rng.randrange(7):
            case 0 | 1 | 2:
                row[column : column + 1] = [cell]
            case 3:
                rows = [each[:column] + each[column + 1 :] for each in rows]
            case 4:
                rows[1:] = [[*each[:column], cell, *each[column + 1 :]] for each in rows[1:]]
            case 5:
                rows.insert(rng.randrange(len(rows)), list(row))
            case 6:
                rows = rows[rng.randrange(len(rows)) :][: rng.randrange(1, 12)]
    return "\n".join(map(rng.choice(",,,,;\t").join, rows)).encode()


def read_damaged_files(layouts, write, seed):
    """Return how many of the readers accepted them."""
    rng = random.Random(seed)
    kind = rng.choice(["", "binary-"])
    names = sorted(p for p in layouts.iterdir() if p.name.startswith("binary-") == bool(kind))
    one, two = (write(f"{n}.csv", damage(rng.choice(names).read_text(), rng)) for n in "ab")
    labels = write("y.csv", damage((layouts / f"{kind}labels.csv").read_text(), rng))
    labels, options = rng.choice([labels, labels, None]), rng.choice(OPTIONS)
    accepted = 0
    for read in (
        lambda: read_predictions([one, two], labels, **options),
        lambda: next(stream_predictions([one, two], **options)),
        lambda: read_member(one, labels, **options),
        lambda: count_or_read(one, labels, **options),
        lambda: read_dataset(one, **options),
        lambda: read_submission(one),
    ):
        try:
            values = getattr(read(), "values", np.zeros(1))
        except ClassifuseError:
            continue
        assert not np.isinf(values).any()
        assert not (values < 0).any()
        accepted += 1
    return accepted


@pytest.mark.parametrize("start", range(0, 200, 50))
def test_damaged_layouts(layouts, write, start):
    assert sum(read_damaged_files(layouts, write, seed) for seed in range(start, start + 50)) > 50
