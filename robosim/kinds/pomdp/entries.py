"""The grammar of a `.pomdp` file, as it is specified and as real files bend it.

Entries may use names or numbers, `*`, single values, rows, matrices, `uniform`, `identity` and
`reset`. A list of start states needs no `include`, and a colon may come before an entry's numbers.
"""

import math
from collections.abc import Iterator

import numpy as np

from robosim.errors import unknown
from robosim.kinds.pomdp.tables import EVERY, Entry, Place
from robosim.kinds.pomdp.words import Words, is_number

MAX_NAMES = {"states": 4096, "actions": 256, "observations": 4096}
MAX_NUMBERS = 20_000_000  # in one table
MAX_WRITES = 200_000_000  # numbers set by all entries together, since a * can set very many
MAX_REWARD = 1e12
ROUNDING = 1e-3  # chances that add up to 1 within this are scaled to do so exactly

PREAMBLE = ("discount", "values", *MAX_NAMES, "start")
KEYWORDS = ("uniform", "identity", "reset")
AXES = {
    "T": ("actions", "states", "states"),
    "O": ("actions", "states", "observations"),
    "R": ("actions", "states", "states", "observations"),
}


class Parser:
    """Keeps a file's preamble and the sizes of its tables, and hands on their entries."""

    def __init__(self, text: str) -> None:
        self.words, self.writes = Words(text), 0
        self.given: set[str] = set()
        self.discount, self.in_costs = 1.0, False
        self.numbering: dict[str, dict[str, int]] = {}
        self.start = np.zeros(0)
        self.shapes: dict[str, tuple[int, ...]] = {}
        self.moves = 0  # chances above 0 that T's entries give, some perhaps overwritten

    def entries(self) -> Iterator[tuple[str, Entry]]:
        """Read the file, and yield each entry of T, O or R after its letter."""
        while self.words.peek():
            if (key := self._key()) in AXES:
                self._size_tables()
                yield key, self._entry(key)
            else:
                self._preamble(key)
        self._size_tables()

    def _key(self) -> str:
        words = self.words
        key = words.take()
        if key not in (*PREAMBLE, *AXES):
            raise words.error(
                f"{key[:40]!r} is not part of the format; an entry begins with one of "
                + ", ".join(f"{it}:" for it in (*PREAMBLE, *AXES))
            )
        if key != "start" and not words.skip(":"):
            raise words.error(f"expected a colon after '{key}'")
        return key

    def _preamble(self, key: str) -> None:
        words = self.words
        if key in self.given:
            raise words.error(f"'{key}' is given twice")
        self.given.add(key)
        if key == "discount":
            self.discount = float(words.numbers((), 0, 1)[0])
        elif key == "values":
            if (kind := words.take().lower()) not in ("reward", "rewards", "cost", "costs"):
                raise words.error(f"values are 'reward' or 'cost', not {kind[:40]!r}")
            self.in_costs = kind.startswith("cost")
        elif key == "start":
            self._start()
        else:
            self._names(key)

    def _names(self, key: str) -> None:
        line, names = self.words.line, self.words.rest()
        counted = len(names) == 1 and is_number(names[0])
        count = float(names[0]) if counted else len(names)
        if not 1 <= count <= MAX_NAMES[key] or count % 1:
            problem = f"give the {key}' names or their number, from 1 to the limit of"
            raise self.words.error(f"{problem} {MAX_NAMES[key]:,}", line)
        names = [str(number) for number in range(int(count))] if counted else names
        self.numbering[key] = numbering = {name: at for at, name in enumerate(names)}
        for at, name in enumerate(names):
            if numbering[name] != at or name in ("*", ":") or len(name) > 200:
                problem = f"each of the {key} needs a short name of its own, not {name[:40]!r}"
                raise self.words.error(problem, line)
        if key == "states":
            self.start = np.full(len(names), 1 / len(names))

    def _start(self) -> None:
        words, states = self.words, len(self.start)
        mode = words.take() if words.peek() in ("include", "exclude") else ""
        if not words.skip(":"):
            raise words.error("expected a colon after 'start'")
        if not states:
            raise words.error("'states:' must come before 'start'")
        if "reset" in self.given:
            raise words.error("'start' must come before any 'reset', which stands for it")
        line, given = words.line, words.rest()
        if given == ["uniform"] and not mode:
            return
        if not mode and given and all(map(is_number, given)):
            chances = np.array(given, float)
            if len(given) == states and chances.min() >= 0 and abs(chances.sum() - 1) <= ROUNDING:
                self.start = chances / chances.sum()
                return
            if not all(map(str.isdecimal, given)) or len(set(given)) < len(given):
                raise words.error(
                    f"start takes {states:,} chances, none negative, that add up to 1; these "
                    f"{len(given):,} add up to {chances.sum():g}",
                    line,
                )
        listed = np.zeros(states, bool)
        for word in given:  # real files leave out the word "include"
            listed[self._place(word, "states")] = True
        if not (listed := listed ^ (mode == "exclude")).any():
            raise words.error("this leaves no state to start in", line)
        self.start = listed / listed.sum()

    def _place(self, word: str, axis: str) -> Place:
        numbering = self.numbering[axis]
        if word == "*":
            return EVERY
        if word in numbering:
            return numbering[word]
        if not word.isdecimal():
            raise self.words.error(unknown(axis[:-1], word, [*numbering][:200]))
        if len(word) > 9 or int(word) >= len(numbering):
            last = len(numbering) - 1
            raise self.words.error(f"the {axis} are numbered from 0 to {last}, not {word[:40]}")
        return int(word)

    def _shape(self, key: str) -> tuple[int, ...]:
        return tuple(len(self.numbering[axis]) for axis in AXES[key])

    def _size_tables(self) -> None:
        if self.shapes:
            return
        if missing := [key for key in MAX_NAMES if key not in self.numbering]:
            raise self.words.error(f"'{missing[0]}:' is missing; it comes before T, O and R")
        self.shapes = {key: self._within_limit(key, self._shape(key)) for key in "TO"}
        self.shapes["R"] = (1, 1, 1, 1)

    def _within_limit(self, key: str, shape: tuple[int, ...]) -> tuple[int, ...]:
        if math.prod(shape) > MAX_NUMBERS:
            raise self.words.error(f"{key} needs more than the limit of {MAX_NUMBERS:,} numbers")
        return shape

    def _entry(self, key: str) -> Entry:
        """Read one number, a row or a matrix, according to how many places the entry names."""
        places = self._places(AXES[key])
        entry = self._rewards(places) if key == "R" else self._chances(key, places)
        named = [axis for axis, place in enumerate(places) if place != EVERY]
        written = math.prod(size for axis, size in enumerate(self.shapes[key]) if axis not in named)
        self.writes += written
        if self.writes > MAX_WRITES:
            raise self.words.error(f"the entries set more than the limit of {MAX_WRITES:,} numbers")
        if key == "T" and entry.values is None:
            self.moves += written // len(self.start)
        elif key == "T":
            values = np.asarray(entry.values)
            self.moves += written // values.size * int(np.count_nonzero(values))
        return entry

    def _places(self, axes: tuple[str, ...]) -> tuple[Place, ...]:
        """Some writers put a colon after the last place too."""
        words = self.words
        places = [self._place(words.take(), axes[0])]
        while words.skip(":") and len(places) < len(axes):
            word, axis = words.peek(), axes[len(places)]
            is_value = word in KEYWORDS or (is_number(word) and "." in word)
            if is_value and word not in self.numbering[axis]:
                break
            places.append(self._place(words.take(), axis))
        return tuple(places)

    def _chances(self, key: str, places: tuple[Place, ...]) -> Entry:
        words, shape = self.words, self.shapes[key][len(places) :]
        if shape and words.skip("uniform"):
            return Entry(places, 1 / shape[-1], words.line)
        if len(shape) == 2 and shape[0] == shape[1] and words.skip("identity"):
            return Entry(places, None, words.line)
        if shape and key == "T" and words.skip("reset"):
            self.given.add("reset")
            return Entry(places, self.start, words.line)
        values, lines = words.numbers(shape, 0, 1 + ROUNDING)
        return Entry(
            places, values if shape else float(values), lines if len(shape) == 2 else lines[0]
        )

    def _rewards(self, places: tuple[Place, ...]) -> Entry:
        """Rewards get an axis only once an entry tells its places apart. Most never need all."""
        if len(places) < 2:
            raise self.words.error("R takes an action and a state at least")
        full = self._shape("R")
        values, _ = self.words.numbers(full[len(places) :], -MAX_REWARD, MAX_REWARD)
        shape = tuple(
            self.shapes["R"][axis] if places[axis : axis + 1] == (EVERY,) else size
            for axis, size in enumerate(full)
        )
        self.shapes["R"] = self._within_limit("R", shape)
        return Entry(places, values if values.ndim else float(values), self.words.line)
