"""The words of a `.pomdp` file, read in turn, each knowing its line."""

import re

import numpy as np

from robosim.arrays import Floats
from robosim.errors import BadInput

_NUMBER = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?")
_WORD = re.compile(r"[:*]|[^\s:*]+")
_LONE_SIGN = re.compile(r"(?<![^\s:*])([+-])[ \t]+(?=[0-9.])")  # the grammar allows "- 1"


def is_number(word: str) -> bool:
    return _NUMBER.fullmatch(word) is not None


class Words:
    """Line ends mean nothing in this format, except to end a comment."""

    def __init__(self, text: str) -> None:
        self._words: list[str] = []
        self._lines: list[int] = []
        for number, line in enumerate(text.split("\n"), 1):
            words = _WORD.findall(_LONE_SIGN.sub(r"\1", line.partition("#")[0]))
            self._words += words
            self._lines += [number] * len(words)
        self._at = 0

    @property
    def line(self) -> int:
        """The line of the word that was taken last."""
        return self._lines[max(self._at - 1, 0)] if self._lines else 1

    def error(self, problem: object, line: int | None = None) -> BadInput:
        return BadInput(f"line {line or self.line}: {problem}")

    def peek(self, ahead: int = 0) -> str:
        """Return a word that is still to come, or "" past the end."""
        at = self._at + ahead
        return self._words[at] if at < len(self._words) else ""

    def take(self) -> str:
        if not (word := self.peek()):
            raise self.error("the file ends in the middle of this entry")
        self._at += 1
        return word

    def skip(self, word: str) -> bool:
        """Take the next word if it is this one."""
        found = self.peek() == word
        self._at += found
        return found

    def at_entry(self) -> bool:
        """Tell whether a new entry begins here. Only the colon shows it: a state may be named T."""
        listing = self.peek() == "start" and self.peek(1) in ("include", "exclude")
        return not self.peek() or self.peek(2 if listing else 1) == ":"

    def rest(self) -> list[str]:
        """Take what is left of an entry."""
        words = []
        while not self.at_entry():
            words.append(self.take())
        return words

    def numbers(self, count: int, low: float, high: float) -> tuple[Floats, list[int]]:
        """Take exactly so many numbers within limits, and give the line of each."""
        first, values = self._at, []
        while is_number(self.peek()):
            values.append(float(self.take()))
            if not low <= values[-1] <= high:
                raise self.error(f"{values[-1]:g} is not between {low:g} and {high:g}")
        if len(values) < count and not self.at_entry():
            raise self.error(f"expected a number, not {self.take()[:40]!r}")
        if len(values) != count:
            raise self.error(
                f"this entry takes {count:,} number{'s' * (count != 1)}, but has {len(values):,}",
                self._lines[first - 1],
            )
        return np.array(values), self._lines[first : self._at]
