"""The words of a `.pomdp` file, read in turn, each knowing its line."""

import math
import re
from array import array
from collections import deque
from collections.abc import Iterator

import numpy as np

from robosim.arrays import Floats
from robosim.errors import BadInput

MAX_LISTED = 10_000

_LINE = re.compile(r"([^#\n]*).*\n?")  # and what comes before its comment
_NUMBER = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?")
_WORD = re.compile(r"[:*]|[^\s:*]+")
_LONE_SIGN = re.compile(r"(?<![^\s:*])([+-])[ \t]+(?=[0-9.])")  # the grammar allows "- 1"


def is_number(word: str) -> bool:
    return _NUMBER.fullmatch(word) is not None


class Words:
    """Line ends mean nothing in this format, except to end a comment."""

    def __init__(self, text: str) -> None:
        self._source = _words_of(text)
        self._ahead: deque[tuple[str, int]] = deque()
        self.line = 1  # of the word that was taken last

    def error(self, problem: object, line: int | None = None) -> BadInput:
        return BadInput(f"line {line or self.line}: {problem}")

    def peek(self, ahead: int = 0) -> str:
        """Return a word that is still to come, or "" past the end."""
        while len(self._ahead) <= ahead:
            self._ahead.append(next(self._source, ("", 0)))
        return self._ahead[ahead][0]

    def take(self) -> str:
        if not self.peek():
            raise self.error("the file ends in the middle of this entry")
        word, self.line = self._ahead.popleft()
        return word

    def skip(self, word: str) -> bool:
        """Take the next word if it is this one."""
        return self.peek() == word and bool(self.take())

    def at_entry(self) -> bool:
        """Tell whether a new entry begins here. Only the colon shows it: a state may be named T."""
        listing = self.peek() == "start" and self.peek(1) in ("include", "exclude")
        return not self.peek() or self.peek(2 if listing else 1) == ":"

    def rest(self) -> list[str]:
        """Take what is left of an entry."""
        words: list[str] = []
        while not self.at_entry():
            words.append(self.take())
            if len(words) > MAX_LISTED:
                raise self.error(f"this list is past the limit of {MAX_LISTED:,} words")
        return words

    def numbers(self, shape: tuple[int, ...], low: float, high: float) -> tuple[Floats, list[int]]:
        """Take an array's numbers, each within limits, and give the line of each row."""
        first, count, width = self.line, math.prod(shape), math.prod(shape[-1:])
        values, lines = array("d"), []
        while is_number(self.peek()):
            if not low <= (value := float(self.take())) <= high:
                raise self.error(f"{value:g} is not between {low:g} and {high:g}")
            if len(values) < count and not len(values) % width:
                lines.append(self.line)
            values.append(value)
        if len(values) < count and not self.at_entry():
            raise self.error(f"expected a number, not {self.take()[:40]!r}")
        if len(values) != count:
            raise self.error(
                f"this entry takes {count:,} number{'s' * (count != 1)}, but has {len(values):,}",
                first,
            )
        return np.array(values).reshape(shape), lines


def _words_of(text: str) -> Iterator[tuple[str, int]]:
    for number, line in enumerate(_LINE.finditer(text), 1):
        for word in _WORD.finditer(_LONE_SIGN.sub(r"\1", line[1])):
            yield word[0], number
