"""Decision templates as heat maps: members down, classes across."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from numpy.typing import ArrayLike

from classifuse.arrays import Floats, Ints
from classifuse.errors import ClassifuseError, listing
from classifuse.fusion.inputs import class_positions, member_positions
from classifuse.profiles import Profiles
from classifuse.report.figures import canvas
from classifuse.report.figures.fonts import labels
from classifuse.report.numbers import amount, decimal
from classifuse.report.text import join_names

_MOST_MEMBERS = 25
_MOST_CLASSES = 30
_MOST_TILES = 10
_MOST_COLUMNS = 160  # More cells than this across would be too thin to see.
_TILE_PIXELS = 14  # Small tiles are enlarged to this, so that a one-pixel gap is thin.


def find_templates(source: Any) -> Any | None:
    """The fitted template fuser that `source` is or holds, if there is one."""
    if hasattr(source, "templates_"):
        return source
    holders = (name for name in ("model", "classifier", "fuser_") if hasattr(source, name))
    return next(filter(None, (find_templates(getattr(source, name)) for name in holders)), None)


def plot_templates(source: Any, label: Any = None, *, ax: Axes | None = None) -> Axes:
    """Each class's largest templates in a row, or all the templates of the class `label`.

    Args:
        source: A fitted `dt`, `mudt`, `knt` or `soft-knt`, or a model or comparison that has one.
    """
    fuser = _fuser(source)
    classes = [str(name) for name in fuser.classes_]
    if label is not None and str(label) not in classes:
        raise ClassifuseError(f"There is no class {str(label)!r}. Choose from {listing(classes)}.")
    order = np.argsort(-fuser.template_weights_, kind="stable")
    if label is not None:
        own = order[fuser.template_codes_[order] == classes.index(str(label))]
        if not len(own):
            raise ClassifuseError(f"No training row had the class {label!r}, so no template has.")
        captions = [f"n = {amount(round(weight))}" for weight in fuser.template_weights_[own]]
        return _strip(fuser, fuser.templates_[own], captions, ax)

    shown = np.arange(min(len(classes), _MOST_CLASSES))
    most = min(_MOST_TILES, _MOST_COLUMNS // len(shown))
    rows = [order[fuser.template_codes_[order] == code][:most] for code in shown]
    tiles = [fuser.templates_[row][:, :_MOST_MEMBERS, shown] for row in rows]
    ax = canvas.axes_or_new(ax, 0.8 + len(shown) * max(0.24, min(0.8, 3 / len(shown))))
    _mosaic(ax, tiles)
    canvas.name_ticks(ax, "y", labels(classes[: len(shown)], 16), shown + 0.5)
    numbers = np.arange(max(map(len, rows)))
    canvas.name_ticks(ax, "x", [str(number + 1) for number in numbers], numbers + 0.5)
    drawn, total = sum(map(len, rows)), len(order)
    part = f" ({drawn:,} of {total:,})" if drawn < total else ""
    canvas.name_axes(ax, f"Templates, largest first{part}{_members_part(fuser)}", "Class")
    return ax


def plot_nearest_templates(
    source: Any, profiles: ArrayLike | Profiles, row: int = 0, *, ax: Axes | None = None
) -> Axes:
    """One row's profile, then the templates that decide it, each with its class and distance.

    Args:
        source: As for `plot_templates`.
        profiles: (samples, members, classes), as the fuser's `predict` takes them.
        row: The position of the row, counting from 0.
    """
    fuser = _fuser(source)
    rows = profiles if isinstance(profiles, Profiles) else np.atleast_1d(profiles)
    if not 0 <= row < len(rows):
        raise ClassifuseError(f"There is no row {row}: the profiles have {len(rows):,} rows.")
    one = rows[row : row + 1]
    indices, classes, distances = (each[0] for each in fuser.nearest_templates(one))
    if (indices < 0).any():
        raise ClassifuseError(f"No member supports any class on row {row}, so nothing is near it.")
    profile = np.asarray(one)[0]
    if isinstance(one, Profiles):  # Its members and classes may be in another order.
        profile = profile[:, class_positions(one.classes, fuser.classes_)]
        if fuser.members_ is not None:
            profile = profile[member_positions(one.members, fuser.members_)]
    tiles = np.stack([profile, *fuser.templates_[indices]])
    captions = [
        f"{name}: {decimal(distance, 2)}"
        for name, distance in zip(labels(classes, 14), distances, strict=True)
    ]
    return _strip(fuser, tiles, [f"Row {row}", *captions], ax)


def _fuser(source: Any) -> Any:
    fuser = find_templates(source)
    if fuser is None:
        raise ClassifuseError(
            f"This {type(source).__name__} has no templates. Fit dt, mudt, knt or soft-knt first."
        )
    return fuser


def _members_part(fuser: Any) -> str:
    total = fuser.n_members_
    return f"\nFirst {_MOST_MEMBERS} of {total:,} members" if total > _MOST_MEMBERS else ""


def _strip(fuser: Any, tiles: Floats, captions: Sequence[str], ax: Axes | None) -> Axes:
    """Tiles side by side, with the members named and a caption above each."""
    members = fuser.members_ or range(1, fuser.n_members_ + 1)
    names = labels(members[:_MOST_MEMBERS], 16)
    columns = _strongest_classes(tiles)
    width = max(canvas.WIDTH, min(12, 2 + 0.4 * len(tiles)))
    ax = canvas.axes_or_new(ax, 1.2 + canvas.rows_height(len(names), 0.17), width)
    _mosaic(ax, [tiles[:, :_MOST_MEMBERS, columns]])
    canvas.name_ticks(ax, "y", names, (np.arange(len(names)) + 0.5) / len(names))
    ax.xaxis.tick_top()
    crowded = len(tiles) * max(map(len, captions)) > 36
    style = canvas.UPRIGHT | {"ha": "left"} if crowded else {}
    canvas.name_ticks(ax, "x", captions, np.arange(len(tiles)) + 0.5, **style)
    across = join_names(labels(fuser.classes_[columns], 10), 3)
    canvas.name_axes(ax, f"Across each: {across}{_members_part(fuser)}", "Member")
    return ax


def _strongest_classes(tiles: Floats) -> Ints:
    return np.sort(np.argsort(-np.nansum(tiles, axis=(0, 1)), kind="stable")[:_MOST_CLASSES])


def _mosaic(ax: Axes, rows: Sequence[Floats]) -> None:
    """All the tiles as one image, each 1 × 1 on the axes. A row is (tiles, members, classes)."""
    shape, across = rows[0].shape[1:], max(1, *map(len, rows))
    down, along = (-(-_TILE_PIXELS // size) for size in shape)
    height, width = shape[0] * down, shape[1] * along
    gap = int(len(rows) > 1)  # A lone row fills the height, so that it lines up with its names.
    pixels = np.full((len(rows), height + 2 * gap, across, width + 2), np.nan)
    for i, tiles in enumerate(rows):
        enlarged = tiles.repeat(down, axis=1).repeat(along, axis=2)
        pixels[i, gap : gap + height, : len(tiles), 1:-1] = enlarged.transpose(1, 0, 2)
    # Few shades keep the page small; the palest is not white, so that a tile's edge shows.
    colours = ListedColormap(colormaps["Blues"](np.linspace(0.08, 1, 24)))
    image = ax.imshow(
        pixels.reshape(-1, across * (width + 2)),
        colours,
        vmin=0,
        vmax=np.nanmax(pixels, initial=1e-9),
        extent=(0, across, len(rows), 0),
        aspect="auto",
        interpolation="none",
    )
    ax.spines[:].set_visible(False)
    ax.grid(False)
    canvas.colour_bar(ax, image)
