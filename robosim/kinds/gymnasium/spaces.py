"""Gymnasium's spaces in our terms: named columns of floats, and numbered actions."""

import itertools
import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from gymnasium import spaces

from robosim.abstraction import Field
from robosim.arrays import Array, Floats
from robosim.errors import BadInput

MAX_COLUMNS = MAX_ACTIONS = 4096
UNBOUNDED = 1e30  # stands for infinity, which JSON lacks


def fields_of(space: spaces.Space, names: Sequence[str] = (), stem: str = "x") -> tuple[Field, ...]:
    """Return a field for each number in a space. Unless named, they are x0, x1 and so on."""
    columns = list(itertools.islice(_columns(space), MAX_COLUMNS + 1))
    if len(columns) > MAX_COLUMNS:
        raise BadInput(f"its space has more numbers than the limit of {MAX_COLUMNS}")
    if names and not len(set(names)) == len(names) == len(columns):
        raise BadInput(f"fields: give {len(columns)} different names, one for each number observed")
    names = names or [f"{stem}{number}" for number in range(len(columns))]
    return tuple(
        Field(name, "", max(float(low), -UNBOUNDED), min(float(high), UNBOUNDED), discrete=whole)
        for name, (low, high, whole) in zip(names, columns, strict=True)
    )


def holdable(space: spaces.Space) -> spaces.Space:
    """Return a space without the parts that no table can hold, such as text or a large image."""
    if not (parts := _parts(space)):
        return space
    kept = {}
    for key, part in parts:
        with suppress(BadInput):
            fields_of(part := holdable(part))
            kept[key] = part
    if not kept:
        raise BadInput(f"no part of {str(space)[:200]} can be held in a table")
    return spaces.Dict(list(kept.items()))  # a tuple's parts keep their numbers, as keys


def keys_in(space: spaces.Space, key: str = "") -> list[str]:
    """Return each number's key in a dictionary. Those that share a key are numbered from 0."""
    if parts := _parts(space):
        return [
            name
            for own, part in parts
            for name in keys_in(part, own if isinstance(own, str) else "")
        ]
    count = len(fields_of(space))
    return [f"{key}{number}" if key and count > 1 else key for number in range(count)]


def paths_in(space: spaces.Space) -> list[list]:
    """Return the keys that lead to each part of a dictionary or a tuple, in the columns' order."""
    return [[key, *rest] for key, part in _parts(space) for rest in paths_in(part) or [[]]]


def numbers_in(space: spaces.Space, values: Sequence[Any]) -> Floats:
    """Return a row of floats for each value of a space."""
    if parts := _parts(space):
        return np.hstack(
            [numbers_in(part, [value[key] for value in values]) for key, part in parts]
        )
    return np.array(values, float).reshape(len(values), -1)


class ActionSet:
    """Numbers every action of a space. A Box gets evenly spaced ones, and also takes commands."""

    def __init__(self, space: spaces.Space, levels: int, names: Sequence[str] = ()) -> None:
        """`names` may have one for each action, or for the only axis of a Box."""
        self._space, fields = space, fields_of(space, stem="u")
        if _parts(space) or any(max(-field.low, field.high) >= UNBOUNDED for field in fields):
            raise BadInput(f"its actions must be discrete or a bounded Box, not {space}")
        counts = [int(field.high - field.low) + 1 if field.discrete else levels for field in fields]
        if math.prod(counts) > MAX_ACTIONS:
            raise BadInput(f"it has more actions than the limit of {MAX_ACTIONS}; lower `levels`")
        axes = [
            np.linspace(field.low, field.high, n) for field, n in zip(fields, counts, strict=True)
        ]
        self._rows = np.array(list(itertools.product(*axes)))
        self.width = len(fields)  # the numbers in one action
        stem = names[0] if len(names) == self.width == 1 else "action"
        self.names = tuple(" ".join([stem, *(f"{n:g}" for n in row)]) for row in self._rows)
        if fields[0].discrete and len(set(names)) == len(names) == len(self._rows):
            self.names = tuple(names)
        numbered = isinstance(space, spaces.Discrete) and not space.start
        # Each action as the environment takes it, unless that is its number.
        every = self.actions(np.arange(len(self._rows)))
        self.values = [] if numbered else np.array(every).tolist()
        self.command = () if fields[0].discrete else fields

    def rows(self, control: Array) -> Floats:
        """Return a row of floats for each of some numbered actions or commands."""
        return self._rows[control] if control.ndim == 1 else control

    def actions(self, control: Array) -> Any:
        """Return each copy's action as its environment takes it."""
        shape = len(control), *(self._space.shape or ())
        actions = self.rows(control).astype(self._space.dtype).reshape(shape)
        return actions.tolist() if isinstance(self._space, spaces.Discrete) else actions


def _parts(space: spaces.Space) -> list[tuple[Any, spaces.Space]]:
    if isinstance(space, spaces.Dict):
        return list(space.spaces.items())
    return list(enumerate(space.spaces)) if isinstance(space, spaces.Tuple) else []


def _columns(space: spaces.Space) -> Iterator[tuple[Any, Any, bool]]:
    """Yield each number's least and greatest value, and whether it is always whole."""
    low: Any
    high: Any
    match space:
        case spaces.Tuple() | spaces.Dict():
            for _, part in _parts(space):
                yield from _columns(part)
            return
        case spaces.Discrete():
            low, high = space.start, space.start + space.n - 1
        case spaces.MultiDiscrete():
            low, high = space.start, space.start + space.nvec - 1
        case spaces.MultiBinary():
            low, high = np.zeros(space.shape), np.ones(space.shape)
        case spaces.Box():
            low, high = space.low, space.high
        case _:
            raise BadInput(f"a {type(space).__name__} space cannot be held in a table")
    whole = not isinstance(space, spaces.Box) or (space.dtype.kind != "f" and space.is_bounded())
    yield from zip(np.ravel(low), np.ravel(high), itertools.repeat(whole))
