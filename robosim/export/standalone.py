"""Runs a policy for one robot, with no world to keep its mask or its pending commands.

Every exported Python file holds a copy of this module, so it needs only numpy.
"""

import base64
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce
from operator import getitem
from typing import Any

import numpy as np

from robosim.abstraction.coding import States
from robosim.abstraction.fields import Fields
from robosim.arrays import Array, Flags, Floats
from robosim.learning.policy import BatchPolicy, Step, View


class StandalonePolicy:
    """One policy for one robot. Call `reset` before each episode, and `act` once every `dt`."""

    dt: float  # seconds; 0 where there is no clock
    fields: Fields  # of an observation
    needs: tuple[str, ...]  # the fields that it reads
    rule: BatchPolicy  # what was learned
    actions: tuple[str, ...] = ()  # their names; none where the rule gives commands itself
    commands: Any = None  # what each action sends
    mask: Any = None
    pending: tuple[str, ...] = ()  # under a delay, the fields of the commands still on their way
    parts: tuple[tuple, ...] = ()  # of a nested observation

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        """Forget the last episode."""
        delay = self.fields[self.pending[0]].size if self.pending else 0
        self.rule = type(self).rule.afresh()
        self.latest: tuple[View, Array] | None = None  # what the rule last saw, and chose
        self.step, self.random = 0, 0
        self.taken = [-1] * max(1, delay)  # the latest actions, the latest first
        self.sent = np.zeros((delay, len(self.pending)))  # and their commands

    def act(self, observation: Any, allowed: Any = None) -> Any:
        """Return an action's number, or where there are no `actions`, a command.

        An observation is its numbers in order, or a dictionary of the fields in `needs`. Pending
        commands may be left out, since they are remembered. `allowed` takes the mask's place.
        """
        action, command = self.choose(self.row_of(observation), allowed)
        self.remember(action, command)
        return action if self.actions else command

    def choose(self, row: Floats, allowed: Any = None) -> tuple[int, Any]:
        """Take the rule through one step, as a test does. Return an action and its command."""
        if allowed is None and self.mask:
            allowed = self.mask(row[0], self.taken, self.step)
        if allowed is None or not self.actions or not np.any(allowed):
            allowed = np.ones(len(self.actions))
        allowed = np.asarray(allowed, bool).reshape(1, len(self.actions))
        zero, no = np.zeros(1, np.int64), np.zeros(1, bool)  # no rule reads a state or a reward
        view = View(row, zero, allowed, self.fields)
        if self.latest:
            self.rule.observe(Step(*self.latest, np.zeros(1), view, no, no, zero))
        chosen = self.rule.choose(view, lambda count: np.full(count, self.draw()))
        self.latest = view, chosen
        if not self.actions:
            return -1, chosen[0]
        return int(chosen[0]), None if self.commands is None else self.commands[chosen[0]]

    def draw(self) -> float:
        """Return a number between 0 and 1 with which to break a tie, as the C file would."""
        self.random = (1664525 * self.random + 1013904223) % 2**32
        return self.random / 2**32

    def remember(self, action: int, command: Any) -> None:
        self.step, self.taken = self.step + 1, [action, *self.taken[:-1]]
        if self.pending:
            self.sent = np.vstack([command, self.sent[:-1]])

    def row_of(self, observation: Any) -> Floats:
        """Return an observation as a batch of one."""
        row = np.zeros((1, self.fields.width))
        for name, sent in zip(self.pending, self.sent.T, strict=True):
            row[0, self.fields.column(name)] = sent.squeeze()
        if isinstance(observation, Mapping) and not self.parts:
            for name in self.needs:
                if name not in observation and name not in self.pending:
                    raise ValueError(f"this policy needs the field {name!r}")
                if name in observation:
                    values = np.reshape(observation[name], self.fields[name].size)
                    row[0, self.fields.column(name)] = values.squeeze()
        else:
            nested = self.parts and isinstance(observation, Mapping | tuple)
            parts = [reduce(getitem, keys, observation) for keys in self.parts] if nested else []
            numbers = np.hstack([np.ravel(part) for part in parts or [observation]])
            if len(numbers) not in (row.size, row.size - self.sent.size):
                raise ValueError(f"an observation has {row.size} numbers, not {len(numbers)}")
            row[0, : len(numbers)] = numbers
        row = self.fields.mended(row)
        if not np.isfinite(row).all():
            for name in self.needs:
                if not np.isfinite(self.fields.read(row, name)).all():
                    raise ValueError(f"the field {name!r} is NaN or infinite")
        return row


@dataclass
class Tried:
    """Stands in for an environment's own mask: it allows what the run ever did in each state."""

    abstraction: States
    tried: Flags

    def __call__(self, observation: Floats, taken: list[int], step: int) -> Flags:
        return self.tried[self.abstraction(observation[None])[0]]


@dataclass
class Unknown:
    """Stands in for a mask that only the environment knows."""

    def __call__(self, observation: Floats, taken: list[int], step: int) -> Flags:
        raise ValueError("this policy learned with a mask; give it, as act(observation, allowed)")


def unpacked(kind: str, shape: tuple[int, ...], text: str) -> Array:
    """Return an array that is too large to write in figures."""
    return np.frombuffer(zlib.decompress(base64.b64decode(text)), kind).reshape(shape)
