"""The one exception that classifuse raises for bad input."""

from collections.abc import Iterable
from itertools import islice


class ClassifuseError(ValueError):
    """Input that cannot be used. The message names the cause and, where there is one, the fix."""


def listing(values: Iterable[object], most: int = 8) -> str:
    """Quote the first few values, for a message."""
    first = [repr(str(value)) for value in islice(values, most + 1)]
    return ", ".join(first[:most]) + (", ..." if len(first) > most else "")
