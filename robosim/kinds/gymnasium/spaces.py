"""Gymnasium's spaces in our terms: named columns of floats, and numbered actions."""

import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import gymnasium
import numpy as np
from gymnasium import spaces

from robosim.abstraction import Field
from robosim.arrays import Array, Data, Floats, Ints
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
            it for own, part in parts for it in keys_in(part, own if isinstance(own, str) else "")
        ]
    count = len(fields_of(space))
    return [f"{key}{number}" if key and count > 1 else key for number in range(count)]


def paths_in(space: spaces.Space) -> list[list]:
    """Return the keys that lead to each part of a dictionary or a tuple, in the columns' order."""
    return [[key, *rest] for key, part in _parts(space) for rest in paths_in(part) or [[]]]


def numbers_in(space: spaces.Space, values: Sequence[Any]) -> Floats:
    """Return a row of floats for each value of a space."""
    if parts := _parts(space):
        return np.hstack([numbers_in(part, [it[key] for it in values]) for key, part in parts])
    return np.array(values, float).reshape(len(values), -1)


class Controls:
    """Numbers every action of a space. A Box gets evenly spaced ones, and also takes commands."""

    def __init__(self, space: spaces.Space, levels: int) -> None:
        self._space, fields = space, fields_of(space, stem="u")
        if _parts(space) or any(max(-it.low, it.high) >= UNBOUNDED for it in fields):
            raise BadInput(f"its actions must be discrete or a bounded Box, not {space}")
        counts = [int(it.high - it.low) + 1 if it.discrete else levels for it in fields]
        if math.prod(counts) > MAX_ACTIONS:
            raise BadInput(f"it has more actions than the limit of {MAX_ACTIONS}; lower `levels`")
        axes = [np.linspace(it.low, it.high, n) for it, n in zip(fields, counts, strict=True)]
        self._rows = np.array(list(itertools.product(*axes)))
        self.names = tuple("action " + " ".join(f"{it:g}" for it in row) for row in self._rows)
        numbered = isinstance(space, spaces.Discrete) and not space.start
        # Each action as the environment takes it, unless that is its number.
        self.values = (
            [] if numbered else np.array(self.actions(np.arange(len(self._rows)))).tolist()
        )
        self.command = () if fields[0].discrete else fields

    def actions(self, control: Array) -> Any:
        """Return each copy's action as its environment takes it."""
        rows = self._rows[control] if control.ndim == 1 else control
        actions = rows.astype(self._space.dtype).reshape(-1, *self._space.shape or ())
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


# JOINED: What seeded random play shows of a Gymnasium environment, and whether its own model
# agrees.

# By Hoeffding's bound, a count strays this many √n from its mean less than once in 10⁹ times.
STRAY = 3.3


class Sample(NamedTuple):
    first: bool  # of its episode
    before: Any
    action: int
    after: Any
    reward: float
    ends: bool


class Entry(NamedTuple):
    """A line of a published model, with states and actions numbered from 0."""

    state: int
    action: int
    chance: float
    next_state: int
    reward: float
    ends: bool


def random_play(env: gymnasium.Env, controls: Controls, steps: int, limit: int) -> Iterator[Sample]:
    rng, length = np.random.default_rng(0), 0
    for action in rng.integers(len(controls.names), size=steps).tolist():
        if not length:
            before = env.reset(seed=int(rng.integers(2**32)))[0]
        after, reward, ends, truncated, _ = env.step(controls.actions(np.array([action]))[0])
        yield Sample(not length, before, action, after, np.asarray(reward).item(), bool(ends))
        before, length = after, 0 if ends or truncated else (length + 1) % limit


def has_prize(steps: Iterable[Sample | Entry]) -> bool:
    """Tell whether some ending pays, and pays more than any step that goes on."""
    best = {False: 0.0, True: 0.0}
    for step in steps:
        best[step.ends] = max(best[step.ends], step.reward)
    return best[True] > best[False]


def published(env: gymnasium.Env, states: int, actions: int) -> list[Entry]:
    """Gymnasium's toy-text environments publish their transitions as `P`. Most have none."""
    table: Any = getattr(env.unwrapped, "P", None)
    try:
        first, first_action = _first_key(table), _first_key(table[_first_key(table)])
        return [
            Entry(state, action, chance, after - first, reward, bool(ends))
            for state, action in np.ndindex(states, actions)
            for chance, after, reward, ends in table[first + state][first_action + action]
        ]
    except (LookupError, TypeError, ValueError):
        return []


def require_agreement(
    entries: list[Entry], start: Any, samples: list[Sample], states_of: Callable[[list], Ints]
) -> None:
    """Refuse a model if play does what it rules out, or does things at other rates."""
    chances: Data = defaultdict(lambda: defaultdict(float))
    counts: Data = defaultdict(Counter)
    chances["at the start"].update(enumerate(start))
    for it in entries:
        chances[_place(it.state, it.action)][_result(it.next_state, it)] += it.chance
    befores, afters = (
        states_of([it.before for it in samples]),
        states_of([it.after for it in samples]),
    )
    for sample, before, after in zip(samples, befores.tolist(), afters.tolist(), strict=True):
        counts[_place(before, sample.action)][_result(after, sample)] += 1
        if sample.first:
            counts["at the start"][before] += 1
    for place, seen in counts.items():
        for result, count in seen.items():
            chance, tries = chances[place][result], seen.total()
            if not chance or abs(count - chance * tries) > STRAY * math.sqrt(tries):
                raise BadInput(
                    f"its published model is not how it plays: {place}, what the model gives a "
                    f"chance of {chance:.3g} happened {count} of {tries} times. An option may be "
                    "left out of the model; `train` needs none"
                )


def _first_key(table: Any) -> int:
    """A table is keyed as its Discrete space counts, which need not be from 0."""
    return min(table) if isinstance(table, Mapping) else 0


def _place(state: int, action: int) -> str:
    return f"after action {action} in state {state}"


def _result(next_state: int, step: Sample | Entry) -> tuple[int | None, float]:
    return None if step.ends else next_state, float(np.float32(step.reward))
