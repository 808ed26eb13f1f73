"""Users' text, made fit to show."""

import re

_UNPRINTABLE = re.compile(
    r"[\x00-\x09\x0b-\x1f\x7f-\x9f"  # C0 but the newline, DEL, and C1
    r"\u202a-\u202e\u2066-\u2069"  # what overrides the direction of writing
    r"\ud800-\udfff\ufffe\uffff]"  # lone surrogates, and the rest of what XML forbids
)


def printable(text: str) -> str:
    r"""Write what would act on a terminal or break a page as its escape, such as \x1b.

    Newlines, and the letters and signs of every language, stay as they are.
    """
    return _UNPRINTABLE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def one_line(text: str, width: int) -> str:
    """Fit printable text on a line. A long one loses its middle, as names differ at their ends."""
    text = printable(text).replace("\n", " ")
    if len(text) <= width:
        return text
    return f"{text[: width // 2]}…{text[len(text) - (width - 1) // 2 :]}"
