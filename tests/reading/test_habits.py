"""Predictions and labels as particular tools and habits leave them."""

import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax

import classifuse as cf
from classifuse.cli import main
from classifuse.errors import ClassifuseError
from classifuse.io.costs import read_costs
from classifuse.io.member import read_member
from classifuse.io.predictions import read_predictions

CLASSES = np.array(["cat", "dog", "fox"])
IDS = np.arange(500, 590)
CODES = np.random.default_rng(0).integers(3, size=90)
LOGITS = np.random.default_rng(1).normal(size=(90, 3)) + 2 * np.eye(3)[CODES]
SCORES = softmax(LOGITS, axis=1)
LABELS = pd.DataFrame({"id": IDS, "pet": CLASSES[CODES]})
ANSWERS = CLASSES[SCORES.argmax(axis=1)]


def columns(values, pattern="{}", names=CLASSES):
    return pd.DataFrame(values, columns=[pattern.format(name) for name in names])


@pytest.fixture
def save(tmp_path):
    def save_frame(frame, name="m.csv", index=False):
        pd.DataFrame(frame).to_csv(tmp_path / name, index=index)
        return tmp_path / name

    return save_frame


@pytest.mark.parametrize("names", [["a", "b"], ["logit"]])
def test_a_row_without_logits_is_missing_and_not_a_tie(names):
    logits = columns(LOGITS[1:, : len(names)], names=names).assign(id=IDS[1:])
    whole = columns(np.full((90, 2), 0.5), names="ab").assign(id=IDS)
    profiles = read_predictions({"a": whole, "b": logits}, classes="a,b", positive="b")
    assert np.isnan(profiles.values[:, 1]).all(axis=1).tolist() == [True] + [False] * 89


@pytest.mark.parametrize("spell", [str, lambda row: str(row.tolist())])
def test_a_cell_may_list_the_scores(save, spell):
    frame = pd.DataFrame({"logits": list(map(spell, LOGITS)), "id": IDS, "label": LABELS.pet})
    assert_allclose(read_predictions(save(frame), LABELS).values[:, 0], SCORES, atol=1e-7)
    frame = pd.concat([frame, frame], ignore_index=True).assign(id=range(180))
    frame.loc[150, "logits"] = "[0.5, 0.5]"
    with pytest.raises(ClassifuseError, match="row 152: 'logits' does not hold 3 numbers"):
        read_predictions(save(frame))


def test_the_truth_may_be_one_hot(save):
    flags, scores = np.eye(3, dtype=int)[CODES], columns(SCORES, "pred_{}").assign(id=IDS)
    assert_array_equal(read_member(SCORES, flags).y.astype(int), CODES)
    assert_array_equal(read_member(scores, columns(flags).assign(id=IDS)[::-1]).y, LABELS.pet)
    both = read_predictions(save(scores.join(columns(flags))))
    assert_array_equal(both.y, LABELS.pet)
    assert_allclose(both.values, SCORES[:, None])
    with pytest.raises(ClassifuseError, match=r"row 181.*exactly one class"):
        read_member(np.tile(SCORES, (3, 1))[:181], np.vstack([flags, flags, [1, 1, 0]]))


def test_dummy_features_are_not_a_one_hot_truth():
    table = columns(np.eye(3, dtype=int)[CODES]).assign(size=LOGITS[:, 0], id=IDS)
    with pytest.raises(ClassifuseError, match="--target"):
        read_member(SCORES, table)


@pytest.mark.parametrize("joint", "_.")
def test_column_names_may_join_a_class_differently(joint):
    truth = np.array(["spam", "not spam", "Iris-setosa"])[CODES]
    scores = columns(SCORES, "prob_{}", ["spam", f"not{joint}spam", f"Iris{joint}setosa"])
    assert_allclose(read_member(scores, truth).scores, SCORES[:, ::-1])


@pytest.mark.parametrize("pattern", ["probs[{}]", "class{}_prob"])
def test_numbered_columns_may_have_an_ending(pattern):
    assert_allclose(read_member(columns(SCORES, pattern, range(3)), LABELS.pet).scores, SCORES)


def test_answers_under_the_name_of_the_truth(save):
    pipeline = {"id": IDS, "label": ANSWERS, "score": SCORES.max(axis=1)}
    assert_array_equal(read_member(save(pipeline), LABELS).predicted, ANSWERS)
    series = save({"pet": ANSWERS}, index=True)
    assert_array_equal(read_member(series, LABELS).predicted, ANSWERS)


def test_a_copy_of_the_truth_is_not_a_perfect_model():
    with pytest.raises(ClassifuseError, match="copy of the true classes"):
        read_member(LABELS.assign(output="n=3"), LABELS)
    with pytest.raises(ClassifuseError, match="not swapped"):
        read_member(LABELS, LABELS.join(columns(SCORES)))
    assert_array_equal(read_member(LABELS, LABELS).predicted, LABELS.pet)


@pytest.mark.parametrize(
    ("name", "classes"), [("pred_0", [0, 1]), ("proba_1", [1, 2]), ("pred_no_aug", ["no", "yes"])]
)
def test_a_name_does_not_turn_a_score_upside_down(name, classes):
    truth = np.array(classes)[(CODES == 1).astype(int)]
    for read in (read_member, read_predictions):
        with pytest.raises(ClassifuseError, match=f"rename it 'prob_{classes[1]}'"):
            read(pd.DataFrame({name: SCORES[:, 1]}), truth)
        read(pd.DataFrame({name: SCORES[:, 1]}), truth, trust_rows=True)
    profiles = read_predictions(pd.DataFrame({name: 1 - SCORES[:, 1]}), truth)
    assert_allclose(profiles.values[:, 0, 1], SCORES[:, 1])


def test_numbered_members_in_their_own_files_are_not_opposite_classes():
    members = {str(i): pd.DataFrame({f"pred_{i}": SCORES[:, 1]}) for i in range(2)}
    with pytest.raises(ClassifuseError, match="'pred_0' seems to name the class '0'"):
        read_predictions(members)


def test_shuffled_row_numbers_are_not_paired_by_position(save):
    shuffled = columns(SCORES).sample(frac=1, random_state=0)
    path = save(shuffled, index=True)
    with pytest.raises(ClassifuseError, match=r"row numbers in another order.*--by-position"):
        read_member(path, CLASSES[CODES])
    member = read_member(path, CLASSES[CODES[shuffled.index]], by_position=True)
    assert_allclose(member.scores, shuffled)


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ("a,b,c / 1,2,3 / id,cat,dog / u,.9,.1 / v,.2,.8", {"skip_rows": 2}),
        ("id:cat:dog / u:.9:.1 / v:.2:.8", {"separator": ":"}),
        ("u,.9,.1 / v,.2,.8", {"header": False}),
    ],
)
def test_an_option_for_one_file_spares_the_others(write, content, options):
    clean = write("b.csv", "id,dog,cat / u,.3,.7 / v,.6,.4")
    labels = write("y.csv", "id,pet / v,dog / u,cat")
    profiles = read_predictions([write("a.csv", content), clean], labels, **options)
    assert_allclose(profiles.values[:, :, 0], [[0.9, 0.7], [0.2, 0.4]])
    assert profiles.y.tolist() == ["cat", "dog"]
    assert "read without --" in profiles.notes[1]


def test_an_option_that_no_file_needs_is_still_obeyed(write):
    path = write("m.csv", "y,b,a / a,.9,.1 / b,.2,.8")
    member = read_member(path, skip_rows=1, header=False, target=1)
    assert_allclose(member.scores[:, 0], [0.9, 0.2])


def test_json_is_named_as_such(write):
    with pytest.raises(ClassifuseError, match="is JSON"):
        read_member(write("m.jsonl", '{"id":1,"p":0.5} / {"id":2,"p":0.1}'))


def test_costs_may_end_each_line_with_a_separator(write):
    costs = read_costs(write("c.csv", ",a,b, / a,0,1, / b,5,0,"))
    assert costs == {("a", "a"): 0, ("a", "b"): 1, ("b", "a"): 5, ("b", "b"): 0}


def test_unnamed_columns_in_another_order_are_noticed():
    turned = SCORES[:, [1, 2, 0]]
    for read in (read_member, read_predictions):
        with pytest.raises(ClassifuseError, match=r"order 'dog', 'fox', 'cat'.*--classes"):
            read(turned, LABELS.pet)
    profiles = read_predictions(turned, LABELS.pet, classes="dog,fox,cat")
    assert_array_equal(profiles.classes[profiles.values[:, 0].argmax(axis=1)], ANSWERS)


@pytest.mark.parametrize("n_classes", [2, 3, 5])
def test_a_member_without_skill_is_not_taken_for_one_in_another_order(n_classes):
    rng = np.random.default_rng(0)
    for _ in range(30):
        scores = rng.dirichlet(np.full(n_classes, 5), 100)
        assert_allclose(read_member(scores, np.arange(100) % n_classes).scores, scores)


@pytest.mark.parametrize("total", [2.5, 5])
def test_probabilities_summed_over_folds_are_not_logits(total):
    profiles = read_predictions((total * SCORES).astype(np.float32), CODES)
    assert_allclose(profiles.values[:, 0], SCORES, rtol=1e-5)


def test_rows_that_a_loop_left_at_zero_are_missing():
    late = np.arange(90)[:, None] >= 30
    profiles = read_predictions(np.where(late, SCORES, 0), CODES)
    assert_allclose(profiles.values[:, 0], np.where(late, SCORES, np.nan))
    assert "missing on 30 of 90 rows" in profiles.notes[-1]


def test_a_key_of_two_columns_shows_another_order():
    key = {"store": np.arange(90) // 10, "item": np.arange(90) % 10}
    scores, labels = columns(SCORES).assign(**key), pd.DataFrame(key | {"y": LABELS.pet})
    assert_array_equal(read_member(scores, labels).y, LABELS.pet)
    with pytest.raises(ClassifuseError, match="'store' is in one order"):
        read_member(scores, labels[::-1].reset_index(drop=True))


def test_columns_that_pandas_numbered_apart_are_two_members():
    both = columns(SCORES).join(columns(SCORES**2, "{}.1"))
    assert_allclose(read_predictions(both, LABELS.pet).values, np.stack([SCORES, SCORES**2], 1))


def test_a_saved_model_takes_unnamed_columns_in_the_order_given(tmp_path, capsys):
    profiles = read_predictions({"a": SCORES}, CODES)
    cf.save(cf.make_fuser("mean").fit(profiles, profiles.y), tmp_path / "m.cfz")
    np.save(tmp_path / "a.npy", SCORES[:, ::-1])
    model = ["--model", str(tmp_path / "m.cfz"), "--classes", "2,1,0"]
    assert main(["predict", str(tmp_path / "a.npy"), *model]) == 0
    written = pd.read_csv(io.StringIO(capsys.readouterr().out))
    assert_allclose(written[["prob_0", "prob_1", "prob_2"]], SCORES, rtol=1e-6)
