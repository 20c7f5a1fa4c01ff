"""Finding fonts for names in scripts that matplotlib's own font lacks, such as Korean."""

from collections.abc import Iterable
from contextlib import suppress
from functools import cache

import matplotlib as mpl
from matplotlib.font_manager import FontProperties, findfont, fontManager, get_font

from classifuse.report.text import short_names

_BUNDLED = "DejaVu Sans"


def labels(names: Iterable[object], width: int = 22) -> list[str]:
    r"""Names as they are drawn: short and distinct.

    A character that no installed font has would be drawn as a box, so it is spelled out, as in
    `\uac00`, unless the text is left for an SVG viewer to draw with its own fonts.
    """
    if mpl.rcParams["svg.fonttype"] != "none":
        names = ["".join(map(_drawable, str(name))) for name in names]
    return short_names(names, width)


def families_for(text: str) -> list[str]:
    """Installed font families that together have the characters of `text`."""
    return sorted(
        {family for character in text if (family := _family_with(character))},
        key=lambda family: (family != _BUNDLED, family),
    )


def _drawable(character: str) -> str:
    known = not character.isprintable() or _family_with(character)
    return character if known else ascii(character)[1:-1]


@cache
def _family_with(character: str) -> str | None:
    if character.isascii():
        return _BUNDLED
    return next((name for name in _families() if ord(character) in _code_points(name)), None)


@cache
def _families() -> list[str]:
    """Upright families, the likeliest first. The last resort has only boxes."""
    names = {
        font.name
        for font in fontManager.ttflist
        if (font.style, font.weight) == ("normal", 400) and not font.name.startswith("Last Resort")
    }
    return sorted(names, key=lambda name: (name != _BUNDLED, "Sans" not in name, name))


@cache
def _code_points(family: str) -> frozenset[int]:
    with suppress(OSError, RuntimeError):  # The font is damaged, or has only bitmaps.
        return frozenset(get_font(findfont(FontProperties(family=[family]))).get_charmap())
    return frozenset()
