"""Users' text, made fit to show."""

import re

_UNPRINTABLE = re.compile(
    r"[\x00-\x09\x0b-\x1f\x7f-\x9f"  # C0 but the newline, DEL, and C1
    r"\u202a-\u202e\u2066-\u2069"  # what overrides the direction of writing
    r"\ud800-\udfff\ufffe\uffff]"  # lone surrogates, and the rest of what XML forbids
)


def printable(text: str) -> str:
    r"""``text`` with each character that would act on a terminal or break a page written as its escape, like ``\x1b``.

    Newlines, and the letters and signs of every language, stay as they are.
    """
    return _UNPRINTABLE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)
