"""What the figures share: colours, new axes, literal text, and rows of dots or bars."""

from collections.abc import Callable, Sequence
from io import BytesIO
from typing import Any, TypeVar

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.text import Text
from matplotlib.ticker import MaxNLocator, PercentFormatter

from classifuse.errors import ClassifuseError
from classifuse.report.figures.fonts import families_for

# Okabe and Ito's colours, which readers with any common colour blindness can tell apart.
# Lines also differ in dashes, and dots in shape.
BLUE, RED, GREEN, BLACK, ORANGE, SKY = PALETTE = (
    "#0072b2",
    "#d55e00",
    "#009e73",
    "#000000",
    "#e69f00",
    "#56b4e9",
)
DASHES = ("-", "--", "-.", ":", (0, (6, 1, 1, 1, 1, 1)), (0, (7, 2)))
MARKERS = "osD^vP"
INK, GREY, PALE = "#1f2933", "#6b7580", "#e3e7eb"

WIDTH = 4.9  # Inches. Text stays legible when the page shrinks a figure to a phone's width.
FONT_SIZE = 9

T = TypeVar("T")


class ReportFigure(Figure):
    """A figure that shows itself in a notebook, though pyplot does not know of it."""

    def _repr_png_(self) -> bytes:
        image = BytesIO()
        self.savefig(image, format="png", dpi=130)
        return image.getvalue()


def expect(given: object, kind: type[T]) -> T:
    if not isinstance(given, kind):
        raise ClassifuseError(
            f"This figure draws a result of type {kind.__name__}, not {type(given).__name__}."
        )
    return given


def axes_or_new(ax: Axes | None, height: float, width: float = WIDTH) -> Axes:
    if ax is not None:
        return ax
    ax = ReportFigure(figsize=(width, height), layout="constrained").add_subplot()
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[:].set_color("#b8c0c8")
    ax.tick_params(labelsize=FONT_SIZE, color="#b8c0c8")
    ax.xaxis.label.set_size(FONT_SIZE)  # type: ignore[attr-defined]
    ax.yaxis.label.set_size(FONT_SIZE)  # type: ignore[attr-defined]
    return ax


def rows_height(n_rows: int, each: float = 0.23) -> float:
    return 0.75 + each * n_rows


def literal(*texts: Text) -> None:
    """Draw users' text as it is, never as mathematics or LaTeX, in fonts that have it."""
    for text in texts:
        text.set(parse_math=False, usetex=False)
        if not text.get_text().isascii():
            text.set_fontfamily([*text.get_fontfamily(), *families_for(text.get_text())])


def write(ax: Axes, x: float, y: float, text: str, **style: Any) -> Text:
    drawn = ax.text(x, y, text, **{"fontsize": FONT_SIZE, "va": "center", **style})
    literal(drawn)
    return drawn


def ink_on(background: Any) -> str:
    """The text colour that stands out on an RGB(A) colour."""
    return "white" if np.dot(background[:3], (0.21, 0.72, 0.07)) < 0.48 else INK


def name_axes(ax: Axes, x: str = "", y: str = "") -> None:
    literal(ax.set_xlabel(x), ax.set_ylabel(y))


def name_ticks(ax: Axes, axis: str, names: Sequence[str], at: Any = None, **style: Any) -> None:
    along = ax.xaxis if axis == "x" else ax.yaxis
    ticks = along.set_ticks(range(len(names)) if at is None else at, names, **style)
    literal(*(label for tick in ticks for label in (tick.label1, tick.label2)))
    along.set_tick_params(length=0)


def number_ticks(ax: Axes, axes: str, *, percent: bool = False, symbol: str = "%") -> None:
    """A few round ticks with grid lines, on "x", "y" or "xy"."""
    for axis in axes:
        along = ax.xaxis if axis == "x" else ax.yaxis
        along.set_major_locator(MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]))
        if percent:
            along.set_major_formatter(_Percent(symbol=symbol))
        along.grid(color=PALE, linewidth=0.7)
    ax.set_axisbelow(True)


class _Percent(PercentFormatter):
    def __call__(self, x: float, pos: int | None = None) -> str:
        return f"{round(100 * x, 8):zg}{self.symbol}".replace("-", "−")


def legend(ax: Axes, handles: Sequence[Artist], names: Sequence[str], **place: Any) -> None:
    """By default above the axes, where it hides nothing."""
    place = place or {"loc": "lower right", "bbox_to_anchor": (1, 1), "ncols": 4, "frameon": False}
    box = ax.legend(
        handles, names, fontsize=FONT_SIZE - 0.5, columnspacing=1, handletextpad=0.4, **place
    )
    literal(*box.get_texts())


def named_rows(ax: Axes, names: Sequence[str], values: Sequence[str] = ()) -> None:
    """Rows from the top down, with names on the left and any values on the right."""
    name_ticks(ax, "y", names)
    ax.set_ylim(len(names) - 0.4, -0.6)
    ax.spines["left"].set_visible(False)
    for row, value in enumerate(values):
        ax.annotate(
            value,
            (1, row),
            (6, 0),
            xycoords=ax.get_yaxis_transform(),
            textcoords="offset points",
            va="center",
            fontsize=FONT_SIZE,
            usetex=False,
        )


def dots(
    ax: Axes, rows: Any, values: Any, intervals: Any, colour: str, marker: str = "o"
) -> Artist:
    """A dot for each value, on a line for its interval."""
    low, high = np.reshape(intervals, (-1, 2)).T
    ax.hlines(rows, low, high, colour, linewidth=1.5, alpha=0.75)
    return ax.plot(values, rows, marker, color=colour, markersize=5)[0]


def bars(
    ax: Axes,
    names: Sequence[str],
    values: Sequence[float],
    write_value: Callable[[float], str],
    colours: str | Sequence[str] = BLUE,
) -> None:
    ax.barh(range(len(names)), np.nan_to_num(values), height=0.68, color=colours)
    named_rows(ax, names, [write_value(value) for value in values])


def square_map(ax: Axes, image: Any, names: Sequence[str], **style: Any) -> AxesImage:
    """A heat map with the same names along both sides."""
    drawn = ax.imshow(image, interpolation="none", aspect="auto", **style)
    size = min(FONT_SIZE, 190 / len(names))
    crowded = max(map(len, names)) * len(names) * size > 330
    name_ticks(ax, "x", names, fontsize=size, **(UPRIGHT if crowded else {}))
    name_ticks(ax, "y", names, fontsize=size)
    ax.spines[:].set_visible(False)
    ax.grid(False)
    return drawn


UPRIGHT: dict[str, Any] = {"rotation": 90, "rotation_mode": "anchor", "ha": "right", "va": "center"}


def map_height(names: Sequence[str]) -> float:
    return min(4.9, 2.3 + 0.16 * len(names) + 0.05 * max(map(len, names)))


def colour_bar(ax: Axes, image: AxesImage, *, percent: bool = False) -> None:
    beside, ticks = ax.inset_axes((1.03, 0, 0.03, 1)), MaxNLocator(5, steps=[1, 2, 5, 10])
    bar = ax.figure.colorbar(image, cax=beside, ticks=ticks, format=_Percent() if percent else None)
    bar.ax.tick_params(labelsize=FONT_SIZE - 1, length=0)
    bar.ax.spines[:].set_visible(False)
