"""Sample submissions of several shapes."""

import pytest

from classifuse.cli import main


@pytest.fixture
def fill(write, capsys):
    def predict_like(sample):
        member = write("m.csv", "id,prob_0,prob_1 / a,0.25,0.75 / b,0.75,0.25")
        like = write("sample.csv", sample)
        main(["predict", str(member), "--method", "mean", "--like", str(like)])
        out, err = capsys.readouterr()
        return " / ".join(out.splitlines()), err

    return predict_like


@pytest.mark.parametrize(
    ("sample", "expected"),
    [
        ("sold,id / 0,b / 0,a", "sold,id / 0,b / 1,a"),
        ("key,sold, / b,0, / a,0,", "key,sold / b,0 / a,1"),
        ("id,sold / b,0 / a,0.5", "id,sold / b,0.25 / a,0.75"),
        ("id,site,target / b,x,0 / a,,0", "id,site,target / b,x,0 / a,,1"),
        ("1,0,site,id / 0,0,x,b / 0,0,y,a", "1,0,site,id / 0.25,0.75,x,b / 0.75,0.25,y,a"),
    ],
)
def test_the_sample_keeps_its_shape(fill, sample, expected):
    assert fill(sample)[0] == expected


def test_a_sample_without_ids_is_filled_by_position_and_says_so(fill):
    out, err = fill("sold / 0 / 0")
    assert out == "sold / 1 / 0"
    assert "by position" in err
    assert "has 3 rows, but 2 were predicted" in fill("sold / 0 / 0 / 0")[1]


@pytest.mark.parametrize("header", ["id,target,confidence", "id,0,1,2"])
def test_placeholders_never_go_out_as_answers(fill, header):
    zeros = ",0" * header.count(",")
    out, err = fill(f"{header} / a{zeros} / b{zeros}")
    assert not out
    assert "needs one column" in err
