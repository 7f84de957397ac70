"""Escaping of user-supplied text for a terminal or a spreadsheet."""

import re

# C0 and C1 controls, line separators, bidirectional overrides, and surrogates, which no encoder accepts.
_CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_UNSAFE_CELL = re.compile(r"'*(?:[=+\-@\s]|.*\s$)", re.DOTALL)


def escape_control_characters(text: str) -> str:
    r"""Replace each control character in `text`, including newlines, with its Python escape sequence.

    Examples:
        >>> print(escape_control_characters("\x1b[2Jmonday"))
        \x1b[2Jmonday
    """
    return _CONTROL_CHARACTER.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def escape_formula(text: str) -> str:
    """Add apostrophes to `text` if a spreadsheet would evaluate it as a formula, or a reader would trim it."""
    stem = text.rstrip("'") or "x"
    return "'" + text + "'" * stem[-1].isspace() if _UNSAFE_CELL.match(stem) else text


def unescape_formula(text: str) -> str:
    """Invert `escape_formula` for `text`."""
    candidates = (text[1:-1], text[1:]) if text.startswith("'") else ()
    return next((candidate for candidate in candidates if escape_formula(candidate) == text), text)
