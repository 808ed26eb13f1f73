"""Reads Anthony Cassandra's `.pomdp` format."""

import math
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from robosim.arrays import Data, Floats, Ints
from robosim.errors import BadInput
from robosim.kinds.pomdp.entries import AXES, ROUNDING, Parser
from robosim.kinds.pomdp.tables import Entry, block_height, blocks, line_of
from robosim.planning.pomdp import MAX_OUTCOMES, Pomdp
from robosim.world.files import read_text


class Size(NamedTuple):
    states: int
    observations: int
    entries: int
    block: int  # the most numbers that are written out at once
    numbers: int  # at most, in the model together with its fully observed twin


class Problem(NamedTuple):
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
def size_of(text: str) -> Size:
    """Find how large a model is, without keeping any of it."""
    parser = Parser(text)
    entries = sum(1 for _ in parser.entries())
    shapes = parser.shapes
    (actions, states, observations), columns = shapes["O"], shapes["R"][3]
    block = max(math.prod(it) // it[1] * min(it[1], block_height(it)) for it in shapes.values())
    moves = min(parser.moves, math.prod(shapes["T"]), MAX_OUTCOMES // columns)
    numbers = moves * (8 + 2 * columns) + 2 * (actions + 1) * states * (observations + 1)
    return Size(states, observations, entries, block, numbers)


def parse(text: str) -> Problem:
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
    return Problem(pomdp, {key: tuple(it) for key, it in parser.numbering.items()}, parser.in_costs)


class _Tables:
    """A file's entries, from which the model's arrays are filled a block at a time."""

    def __init__(self, text: str) -> None:
        self.parser = Parser(text)
        self.entries: dict[str, list[Entry]] = {key: [] for key in AXES}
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
