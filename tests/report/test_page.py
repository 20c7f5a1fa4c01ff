import html
import re
from dataclasses import replace

import matplotlib as mpl
import numpy as np
import pytest
from sklearn.naive_bayes import GaussianNB

import classifuse as cf
from classifuse import report
from tests.report import results
from tests.report.results import EXAMPLES


def words(markup):
    markup = re.sub(r"<head>.*</head>", "", markup, flags=re.DOTALL)
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", markup)).split())


def written(result, folder, **options):
    report.write_page(result, folder / "page.html", **options)
    return (folder / "page.html").read_text(encoding="utf-8")


def rows_from_json(figures):
    """Table rows as they should read, formatted here without the report's help."""

    def interval(ends, form):
        return f"{ends[0]:{form}} to {ends[1]:{form}}"

    if "datasets" in figures:
        for name, found in figures["datasets"].items():
            errors = (f"{100 * it['error']:.2f}" for it in found["methods"].values())
            yield f"{name[-5:]} {' '.join(errors)}"
        for name, it in figures["mean"].items():
            yield f"{name} {it['error']:.2%} {100 * it['sd']:.2f} {it['variation']:.2f}"
    elif "verdict" in figures:
        for name, it in {**figures["methods"], **figures["members"]}.items():
            name += " (selected)" * (name == figures["selected"])
            error = f"{it['error']:.2%} {interval(it['interval'], '.2%')}"
            yield f"{name[-5:]} {error} {it['log_loss']:.4f}"
        verdict = figures["verdict"]["best_member"]
        yield f"{100 * verdict['gain']:+.2f}"
        yield interval(100 * np.array(verdict["interval"]), "+.2f")
    else:
        intervals = figures["intervals"]
        yield f"Accuracy {figures['accuracy']:.2%} {interval(intervals['accuracy'], '.2%')}"
        for key, title in {"auc": "AUC", "log_loss": "Log loss", "mcc": "MCC"}.items():
            yield f"{title} {figures[key]:.4f} {interval(intervals[key], '.4f')}"
        for name, it in figures["per_class"].items():
            yield f"{name[-5:]} {it['support']:.0f} {it['tpr']:.2%} {it['tnr']:.2%} {it['fpr']:.2%}"


@pytest.mark.parametrize("name", EXAMPLES)
def test_page_terminal_notebook_and_json_agree(name, page_of):
    result = EXAMPLES[name]()
    page = words(page_of(name).read_text(encoding="utf-8"))
    terminal = " ".join(report.as_text(result).replace("*", " ").split())
    notebook = words(result._repr_html_())
    for row in rows_from_json(result.to_dict()):
        assert row in page
        assert row in terminal
        assert row in notebook
    assert page[:30] == terminal[:30] == notebook[:30]  # Each opens with the answer.


@pytest.mark.parametrize(
    ("name", "titles"),
    [
        ("2 classes", ["Confusion matrix", "Rates by class", "The most confident mistakes", "ROC",
                       "Precision and recall", "Calibration"]),
        ("3 members", ["Methods and members, ranked", "What dt gains",
                       "Diversity", "Templates", "Confusion matrix"]),
        ("50 members", ["Error against coverage", "Contributions", "Without each member", "ROC"]),
        ("study", ["Mean error", "Stability", "Critical difference",
                   "Error against the number of members"]),
    ],
)  # fmt: skip
def test_a_page_has_its_figures(name, titles, page_of):
    page = page_of(name).read_text(encoding="utf-8")
    assert set(titles) <= set(re.findall(r'<svg role="img" aria-label="([^"]*)"', page))


def test_a_page_ends_with_how_to_repeat_the_run(page_of):
    end = words(page_of("3 members").read_text(encoding="utf-8")).partition("repeat this run")[2]
    assert end.startswith(" Command classifuse run '<b>x</b>.csv' Seed 0 ")
    assert f"classifuse {cf.__version__}" in end
    assert f"numpy {np.__version__}" in end
    assert end.endswith("<b>x</b>.csv: read as probabilities.")


def test_warnings_stand_before_any_figure(tmp_path):
    result = replace(results.comparison(3, 2), warnings=("<b>x</b> looks in-sample.",))
    page = written(result, tmp_path)
    assert page.index("&lt;b&gt;x&lt;/b&gt; looks in-sample.") < page.index('class="key-figures"')


def test_the_same_result_gives_the_same_page_whatever_matplotlib_is_set_to(page_of, tmp_path):
    with mpl.rc_context({"text.usetex": True, "font.size": 30, "svg.image_inline": False}):
        page = written(results.study(), tmp_path, command="classifuse run '<b>x</b>.csv'")
        assert mpl.rcParams["font.size"] == 30
    assert page == page_of("study").read_text(encoding="utf-8")


def test_a_page_stays_under_2_mb_with_everything_at_its_largest(tmp_path):
    """Noise compresses worst: in the templates, in the matrices and along the curves."""
    rng = np.random.default_rng(0)
    classes = np.array([f"{i}{'가' * 300}" for i in range(150)])
    members = [f"{i}{'&' * 300}" for i in range(150)]
    y = classes[np.arange(4500) % 150]
    noise = cf.Profiles(rng.random((900, 30, 150)), members[:30], classes, y=y[:900])
    result = results.comparison(3, 2)
    result = replace(
        result,
        model=cf.make_fuser("mudt").fit(noise),
        evaluation=cf.evaluate(y, rng.dirichlet(np.ones(150), len(y)), classes, n_resamples=100),
        members=dict.fromkeys(members, result.methods["mean"]),
        member_order=tuple(members),
        contributions=dict.fromkeys(members, 1 / 150),
        drop_losses={name: {"score": 0.1} for name in members},
        diversity={"disagreement": rng.random((150, 150))},
        notes=tuple(members * 30 + [str(i) * 100 for i in range(3000)]),
        warnings=("<" * 10**6,),
    )
    written(result, tmp_path, command=members * 100)
    assert (tmp_path / "page.html").stat().st_size < 2_000_000


@pytest.mark.parametrize(
    "make",
    [
        lambda: cf.evaluate(["a", "b"], ["a", "b"]),
        lambda: cf.evaluate([1, 1], [0.9, 0.8]),
        lambda: cf.evaluate([0, 1, 1], [3.0, 20.0, 7.0], kind="supports"),
        lambda: cf.evaluate([0, 1, 1], [0.2, np.nan, 0.4], sample_weight=[0.5, 1, 2]),
        lambda: cf.cross_validate(GaussianNB(), np.arange(8.0)[:, None], [0, 1] * 4, cv=2),
        lambda: cf.compare(np.eye(2)[[0, 1] * 3][:, None].repeat(2, 1), [0, 1] * 3, ["mean"]),
        lambda: results.study(("one",), "hold-out"),
    ],
    ids=["labels", "one class", "ranks only", "weights", "folds", "perfect twins", "hold-out"],
)
def test_degenerate_results_get_a_page_without_nan(make, tmp_path):
    result = make()
    for text in (words(written(result, tmp_path)), report.as_text(result)):
        assert not re.search(r"\b(nan|inf|None)\b", text)


def test_a_failure_leaves_the_earlier_page_whole(tmp_path):
    (tmp_path / "page.html").write_text("earlier")
    with pytest.raises(cf.ClassifuseError):
        written("not a result", tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


def test_the_notebook_gets_no_style_sheet_and_no_markup_from_names():
    markup = report.as_notebook_html(results.study())
    assert "<style" not in markup
    assert "<b>" not in markup
    assert "&lt;b&gt;x&lt;/b&gt;" in markup
