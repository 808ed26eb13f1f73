"""What every stage of reading a robot shares: the time limit, and the notes for the user."""

import time
from collections import defaultdict

from robosim.errors import BadInput
from robosim.kinds.rover.urdf.description import MAX_NOTE_LENGTH, MAX_NOTES

MAX_SECONDS = 30
_NAMES_IN_A_NOTE = 6


class Reading:
    """One reading of one robot."""

    def __init__(self) -> None:
        self._deadline = time.monotonic() + MAX_SECONDS
        self._notes: dict[str, list[str]] = defaultdict(list)

    def check_time(self) -> None:
        if time.monotonic() > self._deadline:
            raise BadInput(f"reading it takes longer than the limit of {MAX_SECONDS} s")

    def note(self, sentence: str, *names: str) -> None:
        """Record something assumed or odd. The names given with one sentence are listed once."""
        self._notes[sentence].extend(names)

    def notes(self) -> tuple[str, ...]:
        lines = (
            f"{sentence}: {listed(names)}." if names else f"{sentence}."
            for sentence, names in self._notes.items()
        )
        return tuple(line[:MAX_NOTE_LENGTH] for line in lines)[:MAX_NOTES]


def listed(names: list[str]) -> str:
    """Return the first few different names, and a count of the rest."""
    names = list(dict.fromkeys(map(printable, names)))
    rest = len(names) - _NAMES_IN_A_NOTE
    return ", ".join(names[:_NAMES_IN_A_NOTE]) + (f" and {rest} more" if rest > 0 else "")


def printable(text: str, length: int = 60) -> str:
    """Return the start of a file's text, without characters that would command a terminal."""
    return "".join(letter if letter.isprintable() else " " for letter in text[:length])
