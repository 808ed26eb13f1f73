"""Reads Anthony Cassandra's `.pomdp` format, as it is specified and as real files bend it."""

import math
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from robosim.arrays import Array, Data, Floats
from robosim.errors import BadInput, unknown
from robosim.planning.pomdp import MAX_OUTCOMES, Pomdp
from robosim.scene.files import read_text
from robosim.scene.words import Words, is_number

MAX_NAMES = {"states": 4096, "actions": 256, "observations": 4096}
MAX_NUMBERS = 20_000_000  # in one table
MAX_WRITES = 200_000_000  # numbers set by all entries together, since a * can set very many
MAX_REWARD = 1e12
ROUNDING = 1e-3  # chances that add up to 1 within this are scaled to do so exactly

PREAMBLE = ("discount", "values", *MAX_NAMES, "start")
AXES = {
    "T": ("actions", "states", "states"),
    "O": ("actions", "states", "observations"),
    "R": ("actions", "states", "states", "observations"),
}


class Problem(NamedTuple):
    pomdp: Pomdp
    names: dict[str, tuple[str, ...]]  # of the states, actions and observations
    in_costs: bool  # the file gave costs, and the rewards are their negatives


def read(path: Path) -> Data:
    """The scene keeps the file's text, which is as compact and as readable as the model gets."""
    text = read_text(path)
    pomdp = parse(text).pomdp
    return {
        "kind": "pomdp",
        "description": f"A POMDP with {pomdp.states:,} hidden states.",
        "model": text,
        "discount": pomdp.discount,
        "step_limit": min(1000, max(100, round(5 / max(1 - pomdp.discount, 1e-9)))),
        "train": {"copies": 50, "belief": {"steps": 10_000, "copies": 10}, "psr": {"copies": 20}},
    }


@lru_cache(1)
def parse(text: str) -> Problem:
    return _Parser(Words(text)).problem()


class _Parser:
    """Later entries overwrite earlier ones, and whatever is never set is 0."""

    def __init__(self, words: Words) -> None:
        self.words, self.writes = words, 0
        self.given: set[str] = set()
        self.discount, self.in_costs = 1.0, False
        self.numbering: dict[str, dict[str, int]] = {}
        self.start = np.zeros(0)
        self.tables: dict[str, Floats] = {}
        self.lines: dict[str, Array] = {}  # where each row of chances was last written

    def problem(self) -> Problem:
        while self.words.peek():
            self._entry()
        self._make_tables()
        moves, sights = self._chances("T").transpose(1, 0, 2), self._chances("O")
        if np.count_nonzero(moves) * self.tables["R"].shape[3] > MAX_OUTCOMES:
            raise BadInput(f"T and R hold more than the limit of {MAX_OUTCOMES:,} outcomes")
        state, action, reached = np.nonzero(moves)
        rewards = np.broadcast_to(self.tables["R"], (*self._shape("T"), self.tables["R"].shape[3]))
        rewards = rewards[action, state, reached]
        # Nothing is observed before the first action. That nothing has the last number.
        starts = np.zeros((sights.shape[2] + 1, len(self.start)))
        starts[-1] = self.start
        pomdp = Pomdp(
            state,
            action,
            reached,
            moves[state, action, reached],
            np.zeros(len(state), bool),
            0.0 - rewards if self.in_costs else rewards,
            sights,
            starts,
            self.discount,
        )
        return Problem(pomdp, {key: tuple(it) for key, it in self.numbering.items()}, self.in_costs)

    def _entry(self) -> None:
        words = self.words
        key = words.take()
        if key not in (*PREAMBLE, *AXES):
            raise words.error(
                f"{key[:40]!r} is not part of the format; an entry begins with one of "
                + ", ".join(f"{it}:" for it in (*PREAMBLE, *AXES))
            )
        mode = words.take() if key == "start" and words.peek() in ("include", "exclude") else ""
        if not words.skip(":"):
            raise words.error(f"expected a colon after '{key}'")
        if key in AXES:
            self._make_tables()
            self._fill(key)
            return
        if key in self.given:
            raise words.error(f"'{key}' is given twice")
        self.given.add(key)
        if key == "discount":
            self.discount = float(words.numbers(1, 0, 1)[0][0])
        elif key == "values":
            if (kind := words.take().lower()) not in ("reward", "rewards", "cost", "costs"):
                raise words.error(f"values are 'reward' or 'cost', not {kind[:40]!r}")
            self.in_costs = kind.startswith("cost")
        elif key == "start":
            self._start(mode)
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

    def _start(self, mode: str) -> None:
        words, states = self.words, len(self.start)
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

    def _place(self, word: str, axis: str) -> int | slice:
        numbering = self.numbering[axis]
        if word == "*":
            return slice(None)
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

    def _make_tables(self) -> None:
        if self.tables:
            return
        if missing := [key for key in MAX_NAMES if key not in self.numbering]:
            raise self.words.error(f"'{missing[0]}:' is missing; it comes before T, O and R")
        self.tables["R"] = np.zeros((1, 1, 1, 1))
        for key in "TO":
            self.tables[key] = np.zeros(self._within_limit(key, self._shape(key)))
            self.lines[key] = np.zeros(self._shape(key)[:2], int)

    def _within_limit(self, key: str, shape: tuple[int, ...]) -> tuple[int, ...]:
        if math.prod(shape) > MAX_NUMBERS:
            raise self.words.error(f"{key} needs more than the limit of {MAX_NUMBERS:,} numbers")
        return shape

    def _fill(self, key: str) -> None:
        """Read one number, a row or a matrix, according to how many places the entry names."""
        words, axes = self.words, AXES[key]
        places = [self._place(words.take(), axes[0])]
        while len(places) < len(axes) and words.skip(":"):
            places.append(self._place(words.take(), axes[len(places)]))
        shape, where = self._shape(key)[len(places) :], tuple(places)
        if key == "R":
            if len(shape) > 2:
                raise words.error("R takes an action and a state at least")
            values = words.numbers(math.prod(shape), -MAX_REWARD, MAX_REWARD)[0].reshape(shape)
            self._widen_rewards(places)
        else:
            values, self.lines[key][where[:2]] = self._chances_given(key, shape)
        self.writes += self.tables[key][where].size
        if self.writes > MAX_WRITES:
            raise words.error(f"the entries set more than the limit of {MAX_WRITES:,} numbers")
        self.tables[key][where] = values

    def _chances_given(self, key: str, shape: tuple[int, ...]) -> tuple[Floats, int | list[int]]:
        """Return an entry's chances, and the line of each of its rows."""
        words = self.words
        if shape and words.skip("uniform"):
            return np.array(1 / shape[-1]), words.line
        if len(shape) == 2 and shape[0] == shape[1] and words.skip("identity"):
            return np.eye(shape[0]), words.line
        if shape and key == "T" and words.skip("reset"):
            self.given.add("reset")
            return self.start, words.line
        values, lines = words.numbers(math.prod(shape), 0, 1 + ROUNDING)
        return values.reshape(shape), lines[:: shape[1]] if len(shape) == 2 else lines[0]

    def _widen_rewards(self, places: list[int | slice]) -> None:
        """Rewards get an axis only once an entry tells its places apart. Most never need all."""
        table = self.tables["R"]
        shape = tuple(
            table.shape[axis] if places[axis : axis + 1] == [slice(None)] else size
            for axis, size in enumerate(self._shape("R"))
        )
        if shape != table.shape:
            self.tables["R"] = np.broadcast_to(table, self._within_limit("R", shape)).copy()

    def _chances(self, key: str) -> Floats:
        table = self.tables[key]
        totals = table.sum(axis=2, keepdims=True)
        for action, state, _ in np.argwhere(abs(totals - 1) > ROUNDING)[:1]:
            actions, states = (list(self.numbering[axis]) for axis in AXES[key][:2])
            row = f"{key}: {actions[action]} : {states[state]}"
            if line := self.lines[key][action, state]:
                total = totals[action, state, 0]
                raise self.words.error(f"the chances of '{row}' add up to {total:g}, not 1", line)
            raise self.words.error(f"the file ends with no chances given for '{row}'")
        table /= np.where(abs(totals - 1) > 1e-12, totals, 1)
        return table
