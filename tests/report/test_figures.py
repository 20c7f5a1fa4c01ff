import io
import itertools
import sys
from dataclasses import replace

import matplotlib as mpl
import numpy as np
import pytest
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure

import classifuse as cf
from classifuse import report
from classifuse.report.figures import canvas, fonts
from tests.report import results
from tests.report.results import MARKUP

OF_EVALUATIONS = ["confusion", "roc", "precision_recall", "calibration", "class_rates", "mistakes"]
OF_COMPARISONS = ["ranking", "gains", "contributions", "drop_losses", "diversity", "error_coverage"]
OF_STUDIES = ["study_table", "mean_error", "stability", "error_by_members", "critical_difference"]


def template_fuser():
    pool = results.profiles(8, 8)
    return cf.make_fuser("dt").fit(pool), pool


CALLS = {
    **dict.fromkeys(OF_EVALUATIONS, lambda: [results.evaluation(7)]),
    **dict.fromkeys(OF_COMPARISONS, lambda: [results.comparison(8, 2, ("auto",))]),
    **dict.fromkeys(OF_STUDIES, lambda: [results.study()]),
    "templates": lambda: template_fuser()[:1],
    "nearest_templates": template_fuser,
}


def ticks(axis):
    return [label.get_text() for label in axis.get_ticklabels()]


def test_every_plot_is_tried():
    assert {f"plot_{name}" for name in CALLS} == {n for n in report.__all__ if "plot_" in n}


@pytest.mark.parametrize("name", CALLS)
def test_a_plot_draws_awkward_names_on_the_given_axes_and_changes_no_setting(name):
    """A missing glyph warns and a name read as mathematics raises, so either fails this."""
    before, had_pyplot = dict(mpl.rcParams.copy()), "matplotlib.pyplot" in sys.modules
    ax = Figure().add_subplot()
    assert getattr(report, f"plot_{name}")(*CALLS[name](), ax=ax) is ax
    assert ax.has_data()
    ax.figure.savefig(io.BytesIO(), format="png", dpi=40)
    assert dict(mpl.rcParams.copy()) == before
    assert ("matplotlib.pyplot" in sys.modules) == had_pyplot


def test_a_new_figure_shows_itself_in_a_notebook():
    assert report.plot_stability(results.study()).figure._repr_png_().startswith(b"\x89PNG")


def test_names_stay_text_in_ticks_and_legends():
    result = results.evaluation(5)
    assert ticks(report.plot_confusion(result).yaxis) == MARKUP
    legend = report.plot_roc(result).get_legend().get_texts()
    assert sorted(text.get_text().partition(": ")[0] for text in legend) == sorted(MARKUP)


def test_a_character_that_no_font_has_is_spelled_out():
    ax = report.plot_confusion(cf.evaluate(["a\U00013000", "b"], ["a\U00013000", "b"]))
    ax.figure.savefig(io.BytesIO(), format="png", dpi=40)
    drawable = bool(fonts.families_for("\U00013000"))
    assert ticks(ax.yaxis)[0] == ("a\U00013000" if drawable else r"a\U00013000")


def test_confusion_has_the_positive_class_first_and_truth_in_rows():
    ax = report.plot_confusion(cf.evaluate([1, 1, 1, 0, 0, 0, 0], [1, 0, 0, 0, 0, 0, 0]))
    assert ticks(ax.xaxis) == ticks(ax.yaxis) == ["1", "0"]
    cells = {text.get_position(): text.get_text() for text in ax.texts}
    assert cells == {(0, 0): "1", (1, 0): "2", (0, 1): "0", (1, 1): "4"}


def test_roc_has_its_band_and_operating_point():
    result = results.evaluation(2)
    ax = report.plot_roc(result)
    curve, point = ax.lines[:2]
    rates = result.per_class[result.positive]
    assert point.get_xydata()[0] == pytest.approx([rates["fpr"], rates["tpr"]])
    area = np.trapezoid(curve.get_ydata(), curve.get_xdata())
    assert area == pytest.approx(result.auc, abs=0.01)
    assert len(ax.collections) == 1


@pytest.mark.parametrize(("metric", "descending"), [("error", False), ("auc", True)])
def test_ranking_puts_the_best_on_top(metric, descending):
    result = results.comparison(5, 2, metric=metric)
    scores = {name: it.score for name, it in {**result.methods, **result.members}.items()}
    ax = report.plot_ranking(result)
    shown = [scores[name] for name in ticks(ax.yaxis)]
    assert shown == sorted(scores.values(), reverse=descending)
    assert ax.yaxis_inverted()
    dots = sorted((y, x) for line in ax.lines[:-1] for x, y in line.get_xydata())
    assert [x for _, x in dots] == shown


def test_diversity_follows_the_names_when_members_are_reordered():
    result = results.comparison(5, 2)
    result = replace(result, members=dict(reversed(result.members.items())))
    ax = report.plot_diversity(result, "q")
    order = [result.member_order.index(name) for name in ticks(ax.yaxis)]
    assert ax.images[0].get_array()[0, 1] == result.diversity["q"][order[0], order[1]]


def test_text_and_figure_both_join_only_b_and_c():
    errors = [[0.1, 0.2, 0.3], [0.1, 0.3, 0.2]] * 5
    study = results.study()
    study = replace(
        study,
        mean=dict.fromkeys("ABC", study.mean["mean"]),
        datasets={
            name: replace(it, methods=dict.fromkeys("ABC", it.methods["mean"]))
            for name, it in study.datasets.items()
        },
        ranks=cf.stats.nemenyi(errors, list("ABC")),
    )
    ax = report.plot_critical_difference(study)
    assert [list(bar.get_xdata()) for bar in ax.lines if bar.get_gid() == "group"] == [[2.5, 2.5]]
    texts = {text.get_text().strip() for text in ax.texts}
    assert texts == {"A 1.00", "B 2.50", "2.50 C", "Critical difference 1.048"}
    text = " ".join(report.as_text(replace(study, tests={})).split())
    assert "critical difference 1.048 ranks. It joins B and C." in text


def test_nearest_templates_align_a_row_by_name():
    fuser, pool = template_fuser()
    turned = replace(
        pool,
        values=pool.values[:, ::-1, ::-1],
        members=pool.members[::-1],
        classes=pool.classes[::-1],
    )
    plain, aligned = (report.plot_nearest_templates(fuser, each, 3) for each in (pool, turned))
    assert np.ma.allclose(plain.images[0].get_array(), aligned.images[0].get_array())
    assert ticks(plain.xaxis)[1].startswith(fonts.labels(fuser.predict(pool[3:4]), 14)[0])


def test_one_class_shows_each_member_beside_its_name():
    fuser, pool = template_fuser()
    ax = report.plot_templates(fuser, "a|b")
    pixels = ax.images[0].get_array()
    mean = pool.values[pool.y == "a|b"].mean(axis=0)
    for height, supports in zip(ax.get_yticks(), mean, strict=True):
        beside_the_name = pixels[int(height * len(pixels))].compressed()
        assert beside_the_name[::2] == pytest.approx(supports, abs=1e-5)


@pytest.mark.parametrize(
    ("draw", "cause"),
    [
        (lambda: report.plot_roc(cf.evaluate(["a", "b"], ["a", "b"])), "no curve"),
        (lambda: report.plot_calibration(cf.evaluate(["a", "b"], ["a", "b"])), "probabilities"),
        (lambda: report.plot_mistakes(cf.evaluate([0, 1], [0.1, 0.9])), "no mistake"),
        (lambda: report.plot_ranking(results.evaluation(2)), "Comparison, not Evaluation"),
        (lambda: report.plot_diversity(results.comparison(3, 2), "x"), "no measure 'x'"),
        (lambda: report.plot_templates(cf.make_fuser("knt")), "no templates"),
        (lambda: report.plot_templates(template_fuser()[0], "z"), "no class 'z'"),
        (lambda: report.plot_nearest_templates(*template_fuser(), 400), "no row 400"),
        (lambda: report.plot_critical_difference(results.study(("one",))), "two data sets"),
    ],
)
def test_a_figure_with_nothing_to_draw_says_why(draw, cause):
    with pytest.raises(cf.ClassifuseError, match=cause):
        draw()


@pytest.mark.parametrize(
    "vision",
    [  # Viénot, Brettel and Mollon's (1999) projections of linear RGB.
        [[0.11238, 0.88762, 0], [0.11238, 0.88762, 0], [0.00401, -0.00401, 1]],
        [[0.29275, 0.70725, 0], [0.29275, 0.70725, 0], [-0.02234, 0.02234, 1]],
    ],
    ids=["protanopia", "deuteranopia"],
)
def test_colours_stay_apart_for_colour_blind_readers(vision):
    def least_distance(colours):
        seen = (np.array([to_rgb(c) for c in colours]) ** 2.2 @ np.transpose(vision)).clip(0)
        return min(np.linalg.norm(a - b) for a, b in itertools.combinations(seen ** (1 / 2.2), 2))

    assert least_distance(canvas.PALETTE) > 0.15
    assert least_distance(mpl.color_sequences["tab10"][:6]) < 0.15  # The check can fail.
