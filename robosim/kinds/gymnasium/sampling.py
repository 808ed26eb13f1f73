"""What seeded random play shows of a Gymnasium environment, and whether its own model agrees."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import gymnasium
import numpy as np

from robosim.arrays import Data, Ints
from robosim.errors import BadInput
from robosim.kinds.gymnasium.spaces import Controls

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
