"""Figures of a study of methods × data sets."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from classifuse.errors import ClassifuseError
from classifuse.report.figures import canvas
from classifuse.report.figures.canvas import BLUE, DASHES, GREY, INK, MARKERS, PALETTE, RED
from classifuse.report.figures.fonts import labels
from classifuse.report.numbers import decimal, percent
from classifuse.report.summaries.study import error_table
from classifuse.workflows.study_result import Study


def plot_study_table(study: Study, *, ax: Axes | None = None) -> Axes:
    """Each method's error on each data set, in percent, with the best in bold."""
    table = error_table(canvas.expect(study, Study), len(study.datasets), oracle=True)
    names, columns = labels([row.name for row in table.rows], 28), labels(table.columns, 18)
    # Positions along x are in characters.
    first = 2 + max(map(len, [table.title, *names]))
    ends = first + np.cumsum([2 + max(5, len(column)) for column in columns])
    ax = canvas.axes_or_new(ax, 0.24 * (len(names) + 2), 0.085 * ends[-1] + 0.2)
    canvas.write(ax, 0, -1, table.title, weight="bold")
    for end, column in zip(ends, columns, strict=True):
        canvas.write(ax, end, -1, column, ha="right")
    for y, (name, row) in enumerate(zip(names, table.rows, strict=True)):
        style = {"color": GREY} if row.style == "aside" else {}
        canvas.write(ax, 1.5 * (row.style == "aside"), y, name, **style)
        for i, (end, cell) in enumerate(zip(ends, row.cells, strict=True)):
            weight = "bold" if i in row.best else "normal"
            canvas.write(ax, end, y, cell, ha="right", weight=weight, **style)
        if y == 0 or row.style == "strong":
            ax.axhline(y - 0.5, color=GREY, linewidth=0.7)
    ax.set(xlim=(0, ends[-1]), ylim=(len(names) - 0.5, -1.5))
    ax.set_axis_off()
    return ax


def plot_mean_error(study: Study, *, ax: Axes | None = None) -> Axes:
    """Each method's mean error, ± its standard deviation over folds, beside any published one."""
    names = sorted(canvas.expect(study, Study).mean, key=lambda name: study.mean[name].error)
    errors, spread = np.array([(study.mean[name].error, study.mean[name].sd) for name in names]).T
    ax = canvas.axes_or_new(ax, 0.25 + canvas.rows_height(len(names), 0.26))
    intervals = np.column_stack([errors - spread, errors + spread]).clip(0, 1)
    handles = {"this run ± SD": canvas.dots(ax, range(len(names)), errors, intervals, BLUE)}
    if study.published:
        published = [study.published.get(name, np.nan) for name in names]
        (handles["published"],) = ax.plot(published, range(len(names)), "x", color=RED)
    handles["oracle"] = ax.axvline(study.oracle.error, color=GREY, linestyle=":", linewidth=1.2)
    canvas.named_rows(ax, labels(names), [percent(error) for error in errors])
    canvas.number_ticks(ax, "x", percent=True)
    canvas.legend(ax, list(handles.values()), list(handles))
    canvas.name_axes(ax, "Mean error (lower is better)")
    return ax


def plot_stability(study: Study, *, ax: Axes | None = None) -> Axes:
    """Each method's coefficient of variation of fold accuracy, averaged over the data sets."""
    variation = {name: it.variation for name, it in canvas.expect(study, Study).mean.items()}
    if np.isnan(list(variation.values())).all():
        raise ClassifuseError("Stability needs at least two folds of each data set.")
    names = sorted(variation, key=lambda name: np.nan_to_num(variation[name], nan=np.inf))
    ax = canvas.axes_or_new(ax, canvas.rows_height(len(names), 0.26))
    canvas.bars(ax, labels(names), [variation[name] for name in names], lambda v: decimal(v, 2))
    ax.set_xlim(left=0)
    canvas.number_ticks(ax, "x")
    canvas.name_axes(ax, "Variation of fold accuracy (lower is steadier)")
    return ax


def plot_error_by_members(study: Study, *, ax: Axes | None = None) -> Axes:
    """Each fixed rule's mean error with the pool's first n members."""
    counts = canvas.expect(study, Study).member_counts
    ax = canvas.axes_or_new(ax, 3.2)
    handles = [
        ax.plot(counts, errors, color=PALETTE[i], ls=DASHES[i], marker=MARKERS[i], ms=3, lw=1.3)[0]
        for i, errors in enumerate(study.by_members.values())
    ]
    canvas.number_ticks(ax, "y", percent=True)
    ax.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))
    canvas.legend(ax, handles, list(study.by_members))
    canvas.name_axes(ax, "Number of members", "Mean error")
    return ax


def plot_critical_difference(study: Study, *, ax: Axes | None = None) -> Axes:
    """Demšar's (2006) diagram: mean ranks, with a bar over methods that cannot be told apart."""
    ranks = canvas.expect(study, Study).ranks
    if ranks is None:
        raise ClassifuseError("Ranks need at least two methods and two data sets.")
    count, groups = len(ranks.mean_ranks), [group for group in ranks.groups if len(group) > 1]
    half, first_name = (count + 1) // 2, 1.1 + 0.45 * len(groups)
    ax = canvas.axes_or_new(ax, 0.9 + 0.24 * (first_name + half), canvas.WIDTH + count // 12)
    left, right = 1 - 0.03 * count, 1.03 * count
    names = labels(ranks.mean_ranks, 16)
    for i, (name, rank) in enumerate(zip(names, ranks.mean_ranks.values(), strict=True)):
        y = first_name + (i if i < half else count - 1 - i)
        edge, side = (left, "right") if i < half else (right, "left")
        ax.plot([rank, rank, edge], [0, y, y], color=GREY, linewidth=0.9)
        text = f"{name} {rank:.2f} " if i < half else f" {rank:.2f} {name}"
        canvas.write(ax, edge, y, text, ha=side)
    for i, group in enumerate(groups):
        ends = [ranks.mean_ranks[name] for name in group]
        y = 0.5 + 0.45 * i
        ax.plot([min(ends), max(ends)], [y, y], "o-", color=BLUE, lw=3.5, ms=3.5, gid="group")

    bottom = first_name + half + 0.1
    ax.plot([1, min(count, 1 + ranks.critical_difference)], [bottom] * 2, "|-", color=INK, lw=1.2)
    text = f"Critical difference {decimal(ranks.critical_difference, 3)}"
    canvas.write(ax, 1, bottom + 0.7, text, in_layout=False)
    ax.set(xlim=(left, right), ylim=(bottom + 1.2, 0), yticks=[])
    ax.set_xticks(range(1, count + 1, 1 + count // 8))
    ax.xaxis.tick_top()
    ax.xaxis.set_label_position("top")
    ax.spines[:].set_visible(False)
    ax.spines["top"].set_visible(True)
    canvas.name_axes(ax, "Mean rank (1 is best)")
    return ax
