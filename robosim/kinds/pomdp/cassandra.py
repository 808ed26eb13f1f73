"""Reads Anthony Cassandra's `.pomdp` format, as it is specified and as real files bend it.

Entries may use names or numbers, `*`, single values, rows, matrices, `uniform`, `identity` and
`reset`. A list of start states needs no `include`, and a colon may come before an entry's numbers.
"""

import math
import re
from array import array
from collections import deque
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from robosim.arrays import Data, Floats, Ints
from robosim.errors import BadInput, unknown
from robosim.planning.pomdp import MAX_OUTCOMES, Pomdp
from robosim.text import read_text


class ModelSize(NamedTuple):
    """What decides how much memory a model takes."""

    states: int
    observations: int
    entries: int
    block: int  # the most numbers that are written out at once
    numbers: int  # at most, in the model together with its fully observed twin


class PomdpFile(NamedTuple):
    """All that a file says."""

    pomdp: Pomdp
    names: dict[str, tuple[str, ...]]  # of the states, actions and observations
    in_costs: bool  # the file gave costs, and the rewards are their negatives


def read(path: Path) -> Data:
    """The scene keeps the file's text, which is as compact and as readable as the model gets."""
    text = read_text(path)
    tables = _Tables(text)
    tables.check()
    states, discount = len(tables.parser.start), tables.parser.discount
    return {
        "kind": "pomdp",
        "description": f"A POMDP with {states:,} hidden states.",
        "model": text,
        "discount": discount,
        "step_limit": min(1000, max(100, round(5 / max(1 - discount, 1e-9)))),
        "train": {"copies": 50, "belief": {"steps": 10_000, "copies": 10}, "psr": {"copies": 20}},
    }


@lru_cache(1)
def size_of(text: str) -> ModelSize:
    """Find how large a model is, without keeping any of it."""
    parser = Parser(text)
    entries = sum(1 for _ in parser.entries())
    shapes = parser.shapes
    (actions, states, observations), columns = shapes["O"], shapes["R"][3]
    block = max(
        math.prod(shape) // shape[1] * min(shape[1], block_height(shape))
        for shape in shapes.values()
    )
    moves = min(parser.moves, math.prod(shapes["T"]), MAX_OUTCOMES // columns)
    numbers = moves * (8 + 2 * columns) + 2 * (actions + 1) * states * (observations + 1)
    return ModelSize(states, observations, entries, block, numbers)


def parse(text: str) -> PomdpFile:
    tables = _Tables(text)
    parser, (state, action, reached, chance) = tables.parser, tables.moves()
    rewards, sights = tables.rewards(state, action, reached), tables.sights()
    if parser.in_costs:
        np.subtract(0.0, rewards, out=rewards)
    # Nothing is observed before the first action. That nothing has the last number.
    starts = np.zeros((sights.shape[2] + 1, len(parser.start)))
    starts[-1] = parser.start
    ends = np.zeros(len(state), bool)
    pomdp = Pomdp(state, action, reached, chance, ends, rewards, sights, starts, parser.discount)
    return PomdpFile(
        pomdp, {key: tuple(names) for key, names in parser.numbering.items()}, parser.in_costs
    )


# The tables T, O and R. A few words can fill one, so none is held whole.

BLOCK = 500_000  # numbers that are written out at once

Place = int | slice
EVERY = slice(None)


class FileEntry(NamedTuple):
    """Numbers for the places that the entry names: an action, and perhaps a state and more."""

    places: tuple[Place, ...]
    values: float | Floats | None  # None for the identity matrix
    lines: int | list[int]  # one for the entry, or one for each state's row

    @property
    def state(self) -> Place:
        return self.places[1] if len(self.places) > 1 else EVERY


def block_height(shape: tuple[int, ...]) -> int:
    """Return how many states share a block."""
    return max(1, BLOCK * shape[1] // math.prod(shape))


def blocks(entries: list[FileEntry], shape: tuple[int, ...]) -> Iterator[tuple[int, Floats]]:
    """Yield a table a few states at a time, each block after the number of its first state.

    Later entries overwrite earlier ones, and whatever is never set is 0.
    """
    actions, states, *rest = shape
    height = block_height(shape)
    batches: list[list[FileEntry]] = [[] for _ in range(0, states, height)]
    for entry in entries:
        state = entry.state
        for batch in [batches[state // height]] if isinstance(state, int) else batches:
            batch.append(entry)
    for first, batch in zip(range(0, states, height), batches, strict=True):
        count = min(height, states - first)
        block = np.zeros((actions, count, *rest))
        for entry in batch:
            state, values = entry.state, entry.values
            if values is None:
                values = np.eye(count, states, first)
            elif isinstance(values, np.ndarray) and values.ndim == len(shape) - 1:
                values = values[first : first + count]
            row = state - first if isinstance(state, int) else state
            block[entry.places[0], row, *entry.places[2:]] = values
        yield first, block


def line_of(entries: list[FileEntry], action: int, state: int) -> int | None:
    """Return the line where a row was last written."""
    for entry in reversed(entries):
        if entry.places[0] in (action, EVERY) and entry.state in (state, EVERY):
            return entry.lines[state] if isinstance(entry.lines, list) else entry.lines
    return None


class _Tables:
    """A file's entries, from which the model's arrays are filled a block at a time."""

    def __init__(self, text: str) -> None:
        self.parser = Parser(text)
        self.entries: dict[str, list[FileEntry]] = {key: [] for key in AXES}
        for key, entry in self.parser.entries():
            self.entries[key].append(entry)
        self.shapes = self.parser.shapes

    def check(self) -> None:
        self._count_moves()
        for _ in self._chances("O"):
            pass

    def moves(self) -> tuple[Ints, Ints, Ints, Floats]:
        """Return the state, action, next state and chance of every move that can happen."""
        count, done = self._count_moves(), 0
        places, chances = np.empty((3, count), np.int64), np.empty(count)
        for first, block in self._chances("T"):
            state, action, reached = np.nonzero(block.transpose(1, 0, 2))
            part = slice(done, done := done + len(state))
            places[:, part] = first + state, action, reached
            chances[part] = block[action, state, reached]
        return places[0], places[1], places[2], chances

    def rewards(self, state: Ints, action: Ints, reached: Ints) -> Floats:
        """Return a row for each move. An axis of length 1 stands for all of its places."""
        actions, states, targets, columns = shape = self.shapes["R"]
        rewards = np.empty((len(state), columns))
        for first, block in blocks(self.entries["R"], shape):
            last = first + block.shape[1] if states > 1 else len(self.parser.start)
            part = slice(*state.searchsorted([first, last]))
            rewards[part] = block[
                action[part] % actions, (state[part] - first) % states, reached[part] % targets
            ]
        return rewards

    def sights(self) -> Floats:
        sights = np.empty(self.shapes["O"])
        for first, block in self._chances("O"):
            sights[:, first : first + block.shape[1]] = block
        return sights

    def _count_moves(self) -> int:
        count = sum(int(np.count_nonzero(block)) for _, block in self._chances("T"))
        if count * self.shapes["R"][3] > MAX_OUTCOMES:
            raise BadInput(f"T and R hold more than the limit of {MAX_OUTCOMES:,} outcomes")
        return count

    def _chances(self, key: str) -> Iterator[tuple[int, Floats]]:
        """Yield the blocks of T or O, with each row scaled to add up to 1."""
        for first, block in blocks(self.entries[key], self.shapes[key]):
            totals = block.sum(axis=2, keepdims=True)
            for action, row, _ in np.argwhere(abs(totals - 1) > ROUNDING)[:1].tolist():
                raise self._bad_row(key, action, first + row, totals[action, row, 0])
            block /= np.where(abs(totals - 1) > 1e-12, totals, 1)
            yield first, block

    def _bad_row(self, key: str, action: int, state: int, total: float) -> BadInput:
        actions, states = (list(self.parser.numbering[axis]) for axis in AXES[key][:2])
        row, error = f"{key}: {actions[action]} : {states[state]}", self.parser.words.error
        if line := line_of(self.entries[key], action, state):
            return error(f"the chances of '{row}' add up to {total:g}, not 1", line)
        return error(f"the file ends with no chances given for '{row}'")


# The file's words, each with its line.

MAX_LISTED = 10_000

_LINE = re.compile(r"([^#\n]*).*\n?")  # and what comes before its comment
_NUMBER = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?")
_WORD = re.compile(r"[:*]|[^\s:*]+")
_LONE_SIGN = re.compile(r"(?<![^\s:*])([+-])[ \t]+(?=[0-9.])")  # the grammar allows "- 1"


def is_number(word: str) -> bool:
    return _NUMBER.fullmatch(word) is not None


class Words:
    """A stream of words. Line ends mean nothing in this format, except to end a comment."""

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
            wanted = "1 number" if count == 1 else f"{count:,} numbers"
            raise self.error(f"this entry takes {wanted}, but has {len(values):,}", first)
        return np.array(values).reshape(shape), lines


def _words_of(text: str) -> Iterator[tuple[str, int]]:
    for number, line in enumerate(_LINE.finditer(text), 1):
        for word in _WORD.finditer(_LONE_SIGN.sub(r"\1", line[1])):
            yield word[0], number


# The grammar.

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

    def entries(self) -> Iterator[tuple[str, FileEntry]]:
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
                + ", ".join(f"{word}:" for word in (*PREAMBLE, *AXES))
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

    def _entry(self, key: str) -> FileEntry:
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

    def _chances(self, key: str, places: tuple[Place, ...]) -> FileEntry:
        words, shape = self.words, self.shapes[key][len(places) :]
        if shape and words.skip("uniform"):
            return FileEntry(places, 1 / shape[-1], words.line)
        if len(shape) == 2 and shape[0] == shape[1] and words.skip("identity"):
            return FileEntry(places, None, words.line)
        if shape and key == "T" and words.skip("reset"):
            self.given.add("reset")
            return FileEntry(places, self.start, words.line)
        values, lines = words.numbers(shape, 0, 1 + ROUNDING)
        return FileEntry(
            places, values if shape else float(values), lines if len(shape) == 2 else lines[0]
        )

    def _rewards(self, places: tuple[Place, ...]) -> FileEntry:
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
        return FileEntry(places, values if values.ndim else float(values), self.words.line)
