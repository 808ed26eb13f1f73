"""Acting: from an observation to an action, with the memory that this needs."""

import copy
from collections.abc import Mapping
from functools import reduce
from operator import getitem
from typing import Any

import numpy as np

from robosim.abstraction.fields import Fields
from robosim.arrays import Flags, Floats


class Acting:
    """One policy for one robot. Call `reset` before each episode, and `act` once every `dt`."""

    dt: float  # seconds; 0 where there is no clock
    fields: Fields  # the observation's, and then any that the rule itself fills
    width: int  # of an observation
    needs: tuple[str, ...]  # the fields that it reads
    rule: Any  # what was learned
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
        self.rule = copy.copy(type(self).rule)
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
        if not self.actions:
            return -1, self.rule(row)
        if allowed is None:
            everything = np.ones(len(self.actions))
            allowed = self.mask(row[0], self.taken, self.step) if self.mask else everything
        allowed = np.asarray(allowed, bool).reshape(len(self.actions))
        action = self.rule(row, allowed | ~allowed.any(), self.best)
        return action, None if self.commands is None else self.commands[action]

    def best(self, values: Floats, allowed: Flags) -> int:
        """Return the allowed choice that is worth most. Ties are broken at random."""
        equals = np.flatnonzero(allowed & (values == values[allowed].max()))
        return int(equals[int(self.draw() * len(equals))])

    def draw(self) -> float:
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
            numbers = np.hstack([np.ravel(it) for it in parts or [observation]])
            if len(numbers) not in (self.width, self.width - self.sent.size):
                raise ValueError(f"an observation has {self.width} numbers, not {len(numbers)}")
            row[0, : len(numbers)] = numbers
        row = self.fields.mended(row)
        if not np.isfinite(row).all():
            for name in self.needs:
                if not np.isfinite(self.fields.read(row, name)).all():
                    raise ValueError(f"the field {name!r} is NaN or infinite")
        return row
