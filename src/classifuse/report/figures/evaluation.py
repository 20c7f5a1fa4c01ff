"""Figures of one model's evaluation. Given a comparison, they show its selected method."""

import math

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes

from classifuse.errors import ClassifuseError
from classifuse.metrics.undefined import ratio
from classifuse.report.figures import canvas
from classifuse.report.figures.canvas import BLUE, DASHES, GREY, INK, MARKERS, PALETTE
from classifuse.report.figures.fonts import labels
from classifuse.report.numbers import amount, decimal, percent
from classifuse.report.summaries.evaluation import classes_to_show
from classifuse.stats.score_figures import Curves
from classifuse.workflows.comparison import Comparison
from classifuse.workflows.evaluation import Evaluation

_MOST_CURVES = 30
_CURVE_HEIGHT = 3.7


def plot_confusion(
    result: Evaluation | Comparison, *, most: int = 30, ax: Axes | None = None
) -> Axes:
    """True against predicted classes; of more than `most`, those with the most mistakes."""
    result = _evaluation(result)
    shown = classes_to_show(result, most)
    names = labels([result.classes[i] for i in shown], 16)
    counts = result.confusion[np.ix_(shown, shown)]
    shares = np.nan_to_num(ratio(counts, result.confusion[shown].sum(axis=1, keepdims=True)))
    right = np.eye(len(shown), dtype=bool)
    # Mistakes have their own hue and scale, or the diagonal would outshine them all.
    worst = max(shares[~right].max(initial=0), 1 / len(shown) ** 1.5)
    depth = np.where(right, 0.9 * shares, 0.45 * shares / worst)
    image = np.where(right[..., None], colormaps["Blues"](depth), colormaps["Oranges"](depth))
    image[counts == 0] = (0.975, 0.98, 0.985, 1)

    ax = canvas.axes_or_new(ax, canvas.map_height(names))
    canvas.square_map(ax, image, names)
    for (row, column), count in np.ndenumerate(counts):
        if count or len(shown) <= 10:
            text = amount(count)
            size = min(11, 175 / len(shown), 380 / len(shown) / len(text))
            colour = canvas.ink_on(image[row, column])
            style = {"fontsize": size, "color": colour, "ha": "center", "in_layout": False}
            canvas.write(ax, column, row, text, **style)
    canvas.name_axes(ax, "Predicted class", "True class" + _part(len(shown), result))
    return ax


def plot_roc(result: Evaluation | Comparison, *, ax: Axes | None = None) -> Axes:
    """ROC curves with their bands. A dot marks where the predictions themselves operate."""
    result = _evaluation(result)
    ax, named = _draw_curves(result, "auc", ax)
    for curves, colour in zip(named, PALETTE, strict=False):
        alpha = 0.2 if len(named) == 1 else 0.09
        ax.fill_between(
            curves.fpr, curves.tpr_low, curves.tpr_high, color=colour, alpha=alpha, lw=0
        )
        ax.plot(*curves.operating_point, "o", color=colour, markeredgecolor="white", markersize=7)
    ax.plot([0, 1], [0, 1], ":", color=GREY, linewidth=1)
    canvas.name_axes(ax, "False positive rate", "True positive rate")
    return ax


def plot_precision_recall(result: Evaluation | Comparison, *, ax: Axes | None = None) -> Axes:
    """Precision against recall. With one curve, a dotted line marks the precision of guessing."""
    ax, named = _draw_curves(_evaluation(result), "average_precision", ax)
    if len(named) == 1:
        ax.axhline(named[0].prevalence, linestyle=":", color=GREY, linewidth=1)
    canvas.name_axes(ax, "Recall (true positive rate)", "Precision")
    return ax


def plot_calibration(result: Evaluation | Comparison, *, ax: Axes | None = None) -> Axes:
    """How often a stated probability comes true. A dot's area grows with its rows."""
    result = _evaluation(result)
    found = result.calibration
    if found is None:
        raise ClassifuseError("Calibration needs probabilities, and these predictions have none.")
    ax = canvas.axes_or_new(ax, _CURVE_HEIGHT)
    ax.plot([0, 1], [0, 1], ":", color=GREY, linewidth=1)
    ax.plot(found.predicted, found.observed, color=BLUE, linewidth=1.3)
    if found.low is not None and found.high is not None:
        ax.vlines(found.predicted, found.low, found.high, BLUE, linewidth=1.5, alpha=0.35)
    sizes = 16 + 70 * found.weight / found.weight.max()
    ax.scatter(found.predicted, found.observed, sizes, BLUE, edgecolors="white", zorder=3)
    _unit_square(ax)
    if result.positive is None:
        canvas.name_axes(ax, "Probability of the top class", "Share that are right")
    else:
        (name,) = labels([result.positive])
        canvas.name_axes(ax, f"Probability of {name}", f"Share that are {name}")
    return ax


def plot_class_rates(
    result: Evaluation | Comparison, *, most: int = 30, ax: Axes | None = None
) -> Axes:
    """Each class's rates with intervals; of more than `most`, those with the most mistakes."""
    result = _evaluation(result)
    shown = [result.classes[i] for i in classes_to_show(result, most)]
    rates = {"tpr": "TPR (recall)", "precision": "Precision", "tnr": "TNR"}
    ax = canvas.axes_or_new(ax, 0.4 + canvas.rows_height(len(shown), max(0.25, 1 / len(shown))))
    handles = []
    for i, rate in enumerate(rates):
        values = [result.per_class[name][rate] for name in shown]
        intervals = [tuple(result.class_intervals[c].get(rate, (math.nan,) * 2)) for c in shown]
        rows = np.arange(len(shown)) + 0.25 * (i - 1)
        handles.append(canvas.dots(ax, rows, values, intervals, PALETTE[i], MARKERS[i]))
        handles[-1].set(markersize=5 if len(shown) <= 8 else 3.5)
    ax.barh(range(0, len(shown), 2), 1, 1, color="#8080800f", transform=ax.get_yaxis_transform())
    canvas.named_rows(ax, labels(shown))
    canvas.number_ticks(ax, "x", percent=True)
    canvas.legend(ax, handles, list(rates.values()))
    canvas.name_axes(ax, "Rate" + _part(len(shown), result))
    return ax


def plot_mistakes(
    result: Evaluation | Comparison, *, most: int = 10, ax: Axes | None = None
) -> Axes:
    """The wrong predictions that were given the highest probability, by id or row number."""
    mistakes = _evaluation(result).mistakes[:most]
    if not mistakes:
        raise ClassifuseError("There is no mistake with a probability to draw.")
    ax = canvas.axes_or_new(ax, canvas.rows_height(len(mistakes), 0.26))
    names = labels([f"row {it.row + 1:,}" if it.id is None else it.id for it in mistakes], 12)
    canvas.bars(ax, names, [it.confidence for it in mistakes], percent, "#f9d5b8")
    classes = labels([name for it in mistakes for name in (it.truth, it.predicted)], 16)
    for row, (truth, predicted) in enumerate(zip(classes[::2], classes[1::2], strict=True)):
        text = f"{truth} taken for {predicted}"
        canvas.write(ax, 0.02, row, text, color=INK, fontsize=8, in_layout=False)
    ax.set_xlim(0, 1)
    canvas.number_ticks(ax, "x", percent=True)
    canvas.name_axes(ax, "Probability given to the wrong class")
    return ax


def _evaluation(result: Evaluation | Comparison) -> Evaluation:
    return (
        result.evaluation if isinstance(result, Comparison) else canvas.expect(result, Evaluation)
    )


def _part(shown: int, result: Evaluation) -> str:
    total = len(result.classes)
    return f" ({shown} most confused of {total:,} classes)" if shown < total else ""


def _draw_curves(result: Evaluation, area: str, ax: Axes | None) -> tuple[Axes, list[Curves]]:
    """Draw the curves, and return those in colour: of many, the ones with the least area."""
    if not result.curves:
        raise ClassifuseError(f"There is no curve to draw. {result.undefined.get(area, '')}")
    ax = canvas.axes_or_new(ax, _CURVE_HEIGHT)
    ranked = sorted(result.curves, key=lambda name: result.per_class[name][area])[:_MOST_CURVES]
    named = ranked[:3]
    if len(ranked) <= len(PALETTE):  # Each class then keeps its colour from figure to figure.
        named = ranked = list(result.curves)
    handles = []
    for i, name in enumerate(ranked):
        it = result.curves[name]
        x, y = (it.fpr, it.tpr) if area == "auc" else (it.tpr, it.precision)
        steps = "default" if area == "auc" else "steps-pre"
        if name in named:
            handles += ax.plot(x, y, color=PALETTE[i], linestyle=DASHES[i], drawstyle=steps)
        else:
            others = ax.plot(x, y, color="#b8c0c8", linewidth=0.6, drawstyle=steps, zorder=1)
    short = "AUC" if area == "auc" else "AP"
    names = [
        f"{label}: {short} {decimal(result.per_class[name][area])}"
        for name, label in zip(named, labels(named, 18), strict=True)
    ]
    if len(named) < len(ranked):
        handles, names = handles + others, [*names, f"{len(ranked) - len(named)} other classes"]
    place = "lower right" if area == "auc" else "lower left"
    canvas.legend(ax, handles, names, loc=place, edgecolor="none")
    _unit_square(ax)
    return ax, [result.curves[name] for name in named]


def _unit_square(ax: Axes) -> None:
    ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    canvas.number_ticks(ax, "xy", percent=True)
