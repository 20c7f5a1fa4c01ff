"""A figure as SVG that can stand in a page beside others."""

import re
import warnings
from collections.abc import Callable
from io import StringIO
from threading import Lock
from typing import NamedTuple

from markupsafe import Markup
from matplotlib import style
from matplotlib.axes import Axes

from classifuse.report.figures.canvas import INK

# Text stays text, so that it can be searched, and the browser draws any script.
_STYLE = {
    "svg.fonttype": "none",
    "text.color": INK,
    "axes.labelcolor": INK,
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
    "path.simplify_threshold": 0.25,
}
_NO_METADATA = dict.fromkeys(("Creator", "Date", "Format", "Type"))
# Users' text has its < escaped, so these match only matplotlib's own tags.
_GROUP_ID = re.compile(r'<g id="[^"]*"')
_STYLE_SHEET = re.compile(r"<style.*?</style>", re.DOTALL)
_OPENING = re.compile(r'.*?<svg [^>]*(viewBox="[^"]*")[^>]*>', re.DOTALL)
_settings_lock = Lock()  # matplotlib's settings are global, and have to be put back in order.


class Svg(NamedTuple):
    markup: Markup
    aspect: float  # Height over width.


def inline_svg(draw: Callable[[], Axes], name: str) -> Svg:
    """Draw in matplotlib's default style, whatever the caller's is. `name` keeps ids distinct."""
    text = StringIO()
    settings = style.context(["default", _STYLE | {"svg.hashsalt": name}])
    with _settings_lock, settings, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figure = draw().get_figure(root=True)
        assert figure is not None
        figure.savefig(text, format="svg", metadata=_NO_METADATA, transparent=True)
    svg = _STYLE_SHEET.sub("", _GROUP_ID.sub("<g", text.getvalue()))
    opening = _OPENING.match(svg)
    assert opening is not None
    body = re.sub(r"\n +", "\n", svg[opening.end() :])
    tag = Markup('<svg role="img" aria-label="{}" {}>').format(name, Markup(opening[1]))
    return Svg(tag + Markup(body), figure.get_figheight() / figure.get_figwidth())
