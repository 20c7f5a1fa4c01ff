"""How figures are written. The terminal, the page and the plots all round them here."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from classifuse.metrics import title_of
from classifuse.metrics.counts import PROPORTIONS

UNDEFINED = "n/a"
_MOST_DIGITS = 8


def decimal(value: float, digits: int = 4, *, signed: bool = False, whole: float = 1) -> str:
    """Round, but not to zero or to `whole`: one mistake in a million rows is still a mistake."""
    if math.isnan(value):
        return UNDEFINED
    sign = "+" if signed and round(value, _MOST_DIGITS) else ""
    if abs(value) >= 1e9:
        return f"{value:{sign}.4g}"
    if round(value, _MOST_DIGITS) not in (0, whole):
        while round(value, digits) in (0, whole):
            digits += 1
    return f"{value:{sign}z,.{digits}f}"


def points(fraction: float, *, signed: bool = False) -> str:
    """A fraction in hundredths, without the percent sign."""
    return decimal(100 * fraction, 2, signed=signed, whole=100)


def percent(fraction: float) -> str:
    return UNDEFINED if math.isnan(fraction) else f"{points(fraction)}%"


def amount(count: float) -> str:
    """A number of rows, which weights can make fractional."""
    return decimal(count, 0 if float(count).is_integer() else 2)


def p_value(p: float) -> str:
    return "<0.0001" if p < 0.0001 else decimal(min(p, 1))


def span(interval: Iterable[float], write: Callable[[float], str]) -> str:
    low, high = interval
    return UNDEFINED if math.isnan(low) or math.isnan(high) else f"{write(low)} to {write(high)}"


def interval_title(confidence: float) -> str:
    return f"{100 * confidence:g}% interval"


@dataclass(frozen=True)
class Scale:
    """One metric's way of being written: shares of rows as percentages, the rest as they are."""

    metric: str

    @property
    def title(self) -> str:
        """The name as it stands within a sentence."""
        return title_of(self.metric)

    @property
    def is_share(self) -> bool:
        return self.metric in PROPORTIONS or "accuracy" in self.metric or "error" in self.metric

    def value(self, value: float) -> str:
        return percent(value) if self.is_share else decimal(value)

    def change(self, change: float, *, signed: bool = True) -> str:
        return (points if self.is_share else decimal)(change, signed=signed)

    @property
    def unit(self) -> str:
        """What follows a change."""
        return " points" if self.is_share else ""

    @property
    def change_title(self) -> str:
        return f"{self.title} (points)" if self.is_share else self.title
