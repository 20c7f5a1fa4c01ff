"""Users' names, made harmless and short enough to show."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from rich.cells import cell_len

# Control characters but the newline, marks that reorder a line, and code points that cannot be
# encoded, such as the stray bytes of a file name.
_UNPRINTABLE = re.compile(
    r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)
LONGEST_NAME = 120


def printable(text: object) -> str:
    r"""Spell out what a terminal would obey rather than show: an escape becomes `\x1b`."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], str(text))


def one_line(text: object) -> str:
    """`printable`, with newlines spelled out too."""
    return printable(text).replace("\n", r"\n")


def shorten(name: object, width: int = LONGEST_NAME) -> str:
    """One line of at most `width` columns. The middle goes, as names tend to differ at the ends."""
    text = one_line(name)
    if cell_len(text) <= width:
        return text
    for kept in range(min(width - 1, len(text)), 1, -1):
        short = f"{text[: (kept + 1) // 2]}…{text[-(kept // 2) :]}"
        if cell_len(short) <= width:
            return short
    return "…"


def short_names(names: Iterable[object], width: int = LONGEST_NAME) -> list[str]:
    """Shorten each name, and number those that would then look alike."""
    originals = [str(name) for name in names]
    distinct = {name: shorten(name, width) for name in originals}
    uses = Counter(distinct.values())
    for number, (name, short) in enumerate(distinct.items(), 1):
        if uses[short] > 1:
            distinct[name] = shorten(name, width - len(f" #{number}")) + f" #{number}"
    return [distinct[name] for name in originals]


def join_names(names: Sequence[object], most: int = 8, width: int = 40) -> str:
    """The names as in a sentence: "a, b and c", or "a, b and 7 more"."""
    shown = short_names(names[:most], width)
    if len(names) > most:
        shown.append(f"{len(names) - most:,} more")
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def counted(number: int, noun: str) -> str:
    """Such as "1 row" or "1,200 classes"."""
    ending = "" if number == 1 else "es" if noun.endswith("s") else "s"
    return f"{number:,} {noun}{ending}"


def capitalised(text: str) -> str:
    """Raise the first letter, and leave the others, as in "Macro F1"."""
    return text[:1].upper() + text[1:]
