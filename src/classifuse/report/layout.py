"""Arranging a section of the page in two columns of about the same height."""

from collections.abc import Sequence
from dataclasses import dataclass

from classifuse.report.summaries.parts import Table
from classifuse.report.svg import Svg

_MOST_NARROW_COLUMNS = 3
_TOLERATED_GAP = 150


@dataclass(frozen=True)
class Picture:
    title: str
    caption: str
    svg: Svg


Card = Picture | Table


@dataclass(frozen=True)
class Section:
    """A heading and its cards. Pictures and narrow tables keep their order, down then across."""

    title: str
    cards: Sequence[Card]

    def arranged(self) -> tuple[list[list[Card]], list[Card]]:
        """The cards of each column, and those that run across the page below them."""
        narrow = [card for card in self.cards if not _is_wide(card)]
        wide = [card for card in self.cards if _is_wide(card)]
        columns, gap = _split(narrow)
        # An odd card out would leave a hole beside it.
        if len(narrow) == 1 or gap > _split(narrow[:-1])[1] + _TOLERATED_GAP:
            return _split(narrow[:-1])[0], [narrow[-1], *wide]
        return columns, wide


def _split(cards: list[Card]) -> tuple[list[list[Card]], float]:
    """The most even columns, and the difference in their heights."""
    heights = [_height(card) for card in cards]
    gap, cut = min((abs(sum(heights[:n]) - sum(heights[n:])), n) for n in range(len(cards) + 1))
    return [column for column in (cards[:cut], cards[cut:]) if column], gap


def _is_wide(card: Card) -> bool:
    return isinstance(card, Table) and len(card.columns) > _MOST_NARROW_COLUMNS


def _height(card: Card) -> float:
    """Roughly, in pixels on a wide screen."""
    return 140 + (35 * len(card.rows) if isinstance(card, Table) else 490 * card.svg.aspect)
