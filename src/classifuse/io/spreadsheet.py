"""Keeping text as text in files that a spreadsheet may open."""

import re

# Text that already starts with apostrophes is guarded too, or reading could not undo it exactly.
FORMULA_START = r"^'*[=+\-@\t\r]"
_HARMLESS = re.compile(r"[+-]|[+-]([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?")


def guard_text(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    return f"'{text}" if _is_formula(text) else text


def unguard_text(text: str) -> str:
    """Undo `guard_text`."""
    return text[1:] if text.startswith("'") and _is_formula(text[1:]) else text


def _is_formula(text: str) -> bool:
    return re.match(FORMULA_START, text) is not None and not _HARMLESS.fullmatch(text)
