"""Figures of a comparison of fusion methods and their members."""

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes

from classifuse.errors import ClassifuseError, listing
from classifuse.metrics import get_metric
from classifuse.report.figures import canvas
from classifuse.report.figures.canvas import BLUE, GREY, INK, RED
from classifuse.report.figures.fonts import labels
from classifuse.report.numbers import Scale, decimal, percent
from classifuse.report.summaries.comparison import direction, gains, share
from classifuse.report.text import capitalised
from classifuse.workflows.comparison import Comparison

MOST_MEMBERS = 20
_OUTCOME_STYLES = {"better": (BLUE, "o"), "worse": (RED, "s"), "inconclusive": (GREY, "D")}


def plot_ranking(result: Comparison, *, most: int = MOST_MEMBERS, ax: Axes | None = None) -> Axes:
    """The methods and the `most` best members in one ranking, with intervals."""
    scale = Scale(canvas.expect(result, Comparison).metric)
    sign = -1 if get_metric(result.metric).higher_is_better else 1
    members = list(result.members.items())[:most]
    member = "member" if len(members) == len(result.members) else f"{len(members)} best members"
    entries = [
        ("selected" if name == result.selected else "method", name, standing)
        for name, standing in result.methods.items()
    ] + [(member, name, standing) for name, standing in members]
    entries.sort(key=lambda entry: np.nan_to_num(sign * entry[2].score, nan=np.inf))
    kinds, names, standings = zip(*entries, strict=True)

    ax = canvas.axes_or_new(ax, 0.25 + canvas.rows_height(len(entries), 0.21))
    handles = {}
    for kind, style in {"selected": (RED, "D"), "method": (BLUE, "o"), member: (GREY, "s")}.items():
        if rows := [row for row, its_kind in enumerate(kinds) if its_kind == kind]:
            scores = [standings[row].score for row in rows]
            handles[kind] = canvas.dots(
                ax, rows, scores, [standings[r].interval for r in rows], *style
            )
    ax.axvline(result.methods[result.selected].score, color=RED, linewidth=0.7, linestyle=":")
    canvas.named_rows(ax, labels(names), [scale.value(it.score) for it in standings])
    canvas.number_ticks(ax, "x", percent=scale.is_share)
    canvas.legend(ax, list(handles.values()), list(handles))
    canvas.name_axes(ax, f"{capitalised(scale.title)} ({direction(result.metric)})")
    return ax


def plot_gains(result: Comparison, *, ax: Axes | None = None) -> Axes:
    """The selected method's gain over the best member and over the mean, with paired intervals."""
    scale = Scale(canvas.expect(result, Comparison).metric)
    verdicts = gains(result)
    figures = np.array([(it.gain, *it.interval) for it in verdicts.values()]).reshape(-1, 3)
    finite = np.append(figures[np.isfinite(figures)], 0)
    margin = 0.12 * (np.ptp(finite) or 0.1)
    limits = (finite.min() - margin, finite.max() + margin)

    ax = canvas.axes_or_new(ax, canvas.rows_height(len(verdicts), 0.65))
    for row, (key, verdict) in enumerate(verdicts.items()):
        ax.vlines(0, row - 0.2, row + 0.2, INK, linewidth=1.2)
        gain, *interval = figures[row].clip(*limits)  # An unbounded interval runs off the edge.
        canvas.dots(ax, [row], [gain], interval, *_OUTCOME_STYLES[verdict.outcome]).set(ms=7)
        baseline = "the plain mean" if key == "mean" else labels([verdict.baseline], 20)[0]
        text = f"Over {baseline}: {scale.change(verdict.gain)}{scale.unit}, {verdict.outcome}"
        canvas.write(ax, 0.01, row - 0.4, text, transform=ax.get_yaxis_transform(), in_layout=False)
    canvas.named_rows(ax, [""] * max(1, len(verdicts)))
    ax.set_xlim(limits)
    canvas.number_ticks(ax, "x", percent=scale.is_share, symbol="")
    canvas.name_axes(ax, f"Gain in {scale.change_title}")
    return ax


def plot_contributions(
    result: Comparison, *, most: int = MOST_MEMBERS, ax: Axes | None = None
) -> Axes:
    """The `most` largest of the members' shares in the selected method."""
    shares = canvas.expect(result, Comparison).contributions
    if not shares:
        raise ClassifuseError(
            f"{result.selected} gives its members no shares. plot_drop_losses suits every method."
        )
    names = sorted(shares, key=lambda name: -shares[name])[:most]
    ax = canvas.axes_or_new(ax, canvas.rows_height(len(names)))
    canvas.bars(ax, labels(names), [shares[name] for name in names], share)
    canvas.number_ticks(ax, "x", percent=True)
    canvas.name_axes(ax, "Share" + _part(len(names), result, "largest"))
    return ax


def plot_drop_losses(
    result: Comparison, *, most: int = MOST_MEMBERS, ax: Axes | None = None
) -> Axes:
    """How much worse the selected method gets without each member: the `most` largest changes."""
    scale = Scale(canvas.expect(result, Comparison).metric)
    losses = {name: it["score"] for name, it in result.drop_losses.items()}
    if not losses:
        raise ClassifuseError("This comparison has no member that could be withheld.")
    largest = sorted(losses, key=lambda name: -abs(np.nan_to_num(losses[name])))[:most]
    names = sorted(largest, key=lambda name: -np.nan_to_num(losses[name]))
    values = [losses[name] for name in names]
    ax = canvas.axes_or_new(ax, canvas.rows_height(len(names)))
    canvas.bars(ax, labels(names), values, scale.change, [RED if v < 0 else BLUE for v in values])
    ax.axvline(0, color=INK, linewidth=0.8)
    canvas.number_ticks(ax, "x", percent=scale.is_share, symbol="")
    canvas.name_axes(
        ax, f"Worsening of {scale.change_title}" + _part(len(names), result, "largest")
    )
    return ax


def plot_diversity(
    result: Comparison, measure: str = "disagreement", *, most: int = 30, ax: Axes | None = None
) -> Axes:
    """One measure of diversity for each pair of the `most` best members.

    Args:
        measure: disagreement, double_fault, q, kappa or correlation.
    """
    measures = canvas.expect(result, Comparison).diversity
    if measure not in measures:
        raise ClassifuseError(f"There is no measure {measure!r}. Choose from {listing(measures)}.")
    shown = list(result.members)[:most]
    positions = [result.member_order.index(name) for name in shown]
    matrix = measures[measure][np.ix_(positions, positions)].astype(np.float64)
    np.fill_diagonal(matrix, np.nan)
    is_share = measure in ("disagreement", "double_fault")
    names = labels(shown, 16)
    ax = canvas.axes_or_new(ax, canvas.map_height(names))
    colours = colormaps["Blues" if is_share else "RdBu"].with_extremes(bad="#f1f3f5")
    top = 1.2 * np.nanmax(matrix, initial=0.01)
    low, high = (0, top) if is_share else (-1, 1)
    image = canvas.square_map(ax, matrix, names, cmap=colours, vmin=low, vmax=high)
    if len(shown) > 8:
        canvas.colour_bar(ax, image, percent=is_share)
    else:
        for (row, column), value in np.ndenumerate(matrix):
            if row != column:
                text = percent(value) if is_share else decimal(value, 2)
                colour = canvas.ink_on(image.to_rgba(matrix)[row, column])
                size = min(10, 54 / len(shown))
                canvas.write(ax, column, row, text, ha="center", color=colour, fontsize=size)
    title = capitalised(measure.replace("_", " "))
    canvas.name_axes(ax, title + _part(len(shown), result, "best"))
    return ax


def plot_error_coverage(result: Comparison, *, ax: Axes | None = None) -> Axes:
    """The selected method's error when it decides only the rows that it is surest of."""
    _, coverage, error, bound = canvas.expect(result, Comparison).error_curve.T
    ax = canvas.axes_or_new(ax, 3.2)
    handles = ax.plot(coverage, error, color=BLUE, marker="o" if len(error) < 20 else "")
    handles += ax.plot(coverage, bound, color=RED, linestyle="--", linewidth=1)
    # On the first few rows the bound is near 1, which would flatten the rest.
    top = 1.25 * max(bound[-1], error[coverage > 0.1].max())
    ax.set(xlim=(0, 1.02), ylim=(-0.02 * top, min(top, 1.02)))
    canvas.number_ticks(ax, "xy", percent=True)
    canvas.legend(ax, handles, ["error", "its upper bound"])
    canvas.name_axes(ax, "Rows decided (coverage)", "Error on those rows")
    return ax


def _part(shown: int, result: Comparison, which: str) -> str:
    total = len(result.members)
    return f"\n{capitalised(which)} {shown} of {total:,} members" if shown < total else ""
