"""Any Gymnasium environment, as a world. Each copy is an environment of its own."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import gymnasium
import numpy as np
from msgspec.structs import replace

from robosim.abstraction import Field
from robosim.arrays import Array, Data, Flags, Floats, Ints
from robosim.errors import BadInput, about
from robosim.kinds.gymnasium import GymnasiumScene
from robosim.kinds.gymnasium.environments import Names, description_of, made, names_of, registered
from robosim.kinds.gymnasium.rendering import MODE, Renderer
from robosim.kinds.gymnasium.spaces import (
    UNBOUNDED,
    ActionSet,
    fields_of,
    holdable,
    keys_in,
    numbers_in,
    paths_in,
)
from robosim.planning.model import Model
from robosim.world.body import Body
from robosim.world.world import FALL, GOAL, OUTCOMES, Advance, Traits, World

DEFAULT_STEP_LIMIT = 1000
STEPS_FOR_ENDING, STEPS_FOR_MODEL = 1000, 20_000  # of random play
LONGEST_DRAWN = 2000  # steps of an episode; a look holds all its actions so far
END = len(OUTCOMES)  # an ending that is neither good nor bad
SUCCESSES = {"reward": ("goal",), "goal": ("goal",), "fall": ("time-out",), "none": ()}


class GymnasiumWorld(World):
    """Steps one environment for each copy, and checks what each returns."""

    def __init__(self, scene: GymnasiumScene, test: GymnasiumScene, copies: int) -> None:
        self.scene, entry = scene, registered(scene.environment)
        self.environments = [self._new_environment() for _ in range(copies)]
        self._space = holdable(self.environments[0].observation_space)
        self._names = names = names_of(self.environments[0])
        self._controls = ActionSet(self.environments[0].action_space, scene.levels, names.actions)
        self._fields = fields = _fields(scene, self._space, names)
        _require_spans(scene, fields)
        self._limit = scene.step_limit or entry.max_episode_steps or DEFAULT_STEP_LIMIT
        self._ending = self._ending_found() if scene.ending == "auto" else scene.ending
        traits = Traits(
            observation=fields,
            action_names=self._controls.names,
            command=self._controls.command,
            step_limit=self._limit,
            outcomes=(*OUTCOMES, "end") if self._ending == "none" else OUTCOMES,
            successes=SUCCESSES[self._ending],
            details={"environment": scene.environment, "discount": scene.discount}
            | {"description": description_of(self.environments[0])}
            | {"parts": paths_in(self._space), "controls": self._controls.values},
        )
        super().__init__(scene, copies, traits)
        self._observation = np.zeros((copies, len(fields)))
        bounds = [
            (field.low, field.high) if field.discrete else (-np.inf, np.inf) for field in fields
        ]
        self._low, self._high = np.array(bounds).T
        self._masks: Flags | None = None
        # Each copy's episode so far, from which a `Renderer` can play it again.
        self._episode_seeds, self._every = np.zeros(copies, np.int64), np.arange(copies)
        self._taken = np.zeros((copies, min(self._limit, LONGEST_DRAWN) + 1, self._controls.width))
        self._renderer = Renderer.of(scene)  # kept, so that calls of `render` share its process

    def _new_environment(self) -> gymnasium.Env:
        return made(self.scene)

    def begin(self, copies: Ints) -> Floats:
        seeds = (self.streams.uniform(1, copies)[:, 0] * 2**32).astype(np.int64)
        self._episode_seeds[copies] = seeds
        pairs = zip(copies.tolist(), seeds.tolist(), strict=True)
        resets = [self.environments[copy].reset(seed=seed) for copy, seed in pairs]
        seen, infos = zip(*resets, strict=True)
        self.step_limits[copies] = self.spec.step_limit
        if not self.started and np.shape(infos[0].get("action_mask")) == (self.spec.actions,):
            self._masks = np.ones((self.copies, self.spec.actions), bool)
        return self._observe(copies, seen, infos)

    def advance(self, control: Array) -> Advance:
        rows = self._controls.rows(control)
        self._taken[self._every, np.minimum(self.lengths, self._taken.shape[1] - 1)] = rows
        pairs = zip(self.environments, self._controls.actions(rows), strict=True)
        steps = [environment.step(action) for environment, action in pairs]
        seen, rewards, terminated, truncated, infos = zip(*steps, strict=True)
        self.step_limits[np.array(truncated, bool)] = 0
        reward = np.array(rewards, float).reshape(-1)
        if not (finite := np.isfinite(reward)).all():
            raise BadInput(f"{self.scene.environment} paid a reward of {reward[~finite][0]}")
        won = reward > 0 if self._ending == "reward" else self._ending == "goal"
        ending = END if self._ending == "none" else np.where(won, GOAL, FALL)
        observation = self._observe(self._every, seen, infos)
        return Advance(observation, reward, reward, ending * np.array(terminated, bool))

    def allowed(self) -> Flags | None:
        """Pass on `action_mask`. One that allows nothing, as at an ending, allows everything."""
        return None if self._masks is None else self._masks | ~self._masks.any(1, keepdims=True)

    def model(self) -> Data:
        env, states, actions = self.environments[0], self.spec.states, self.spec.actions
        start: Any = getattr(env.unwrapped, "initial_state_distrib", None)
        whole = np.shape(start) == (states,) and not self.scene.abstraction.axes
        if not (whole and (entries := published(env, states, actions))):
            raise BadInput(f"{self.scene.environment} has no finite model")
        with made(self.scene) as spare, about(self.scene.environment):
            samples = list(random_play(spare, self._controls, STEPS_FOR_MODEL, self._limit))
            require_agreement(
                entries,
                start,
                samples,
                lambda values: self.abstraction(numbers_in(self._space, values)),
            )
        state, action, chance, next_state, reward, ends = map(np.array, zip(*entries, strict=True))
        rewards = np.zeros((states, actions))
        np.add.at(rewards, (state, action), chance * reward)
        message = {
            "state": state,
            "action": action,
            "next_state": np.where(ends, 0, next_state),
            "chance": np.where(ends, 0.0, chance),
            "rewards": rewards,
            "start": np.array(start, float),
            "discount": self.scene.discount,
        }
        return Model.from_message(message).to_message()

    def look(self, copy: int) -> Data:
        look: Data = {"observation": self._observation[copy].copy()}
        if self.lengths[copy] <= LONGEST_DRAWN:
            look["seed"] = int(self._episode_seeds[copy])
            look["actions"] = self._taken[copy, : self.lengths[copy]].copy()
        return look

    def scenery(self) -> Data:
        env, scene = self.environments[0], self.scene
        renders = MODE in (env.metadata.get("render_modes") or ())
        return {
            "scene": {key: getattr(scene, key) for key in ("kind", "environment", "options")},
            "board": self._names.board,
            "rate": float(env.metadata.get("render_fps") or 0),  # steps in a second
            "no_picture": "" if renders else f"it has no {MODE} renderer",
        }

    def facts(self) -> Data:
        description = self.spec.details["description"]
        return {"task": description} if description else {}

    def close(self) -> None:
        for environment in self.environments:
            environment.close()

    def _observe(self, copies: Ints, seen: Sequence[Any], infos: Sequence[Data]) -> Floats:
        """Refuse a number that would be sorted into some state where it does not belong."""
        observation = numbers_in(self._space, seen)
        sound = np.isfinite(observation) & (self._low <= observation) & (observation <= self._high)
        if not sound.all():
            row, column = np.argwhere(~sound)[0]
            raise BadInput(
                f"{self.scene.environment} observed {self._fields[column].name} = "
                f"{observation[row, column]:g}, which is not a finite number of its space"
            )
        self._observation[copies] = observation
        if self._masks is not None:
            everything = np.ones(self.spec.actions)
            self._masks[copies] = [info.get("action_mask", everything) for info in infos]
        return observation

    def _ending_found(self) -> str:
        """Count successes only if the published model, or else random play, shows a prize."""
        with made(self.scene) as spare, suppress(Exception):  # real play will report any fault
            states, actions = getattr(self._space, "n", 0), len(self._controls.names)
            entries = published(spare, states, actions)
            if has_prize(
                entries or random_play(spare, self._controls, STEPS_FOR_ENDING, self._limit)
            ):
                return "reward"
        return "none"


class GymnasiumBody(GymnasiumWorld):
    """An environment that is something real. All worlds share the one, and none plays at random."""

    def __init__(self, scene: GymnasiumScene, test: GymnasiumScene, body: Body) -> None:
        if scene.options != test.options:
            raise BadInput("train.options: one body is made once, so move its options up")
        self._body = body
        super().__init__(scene, test, 1)

    def _new_environment(self) -> gymnasium.Env:
        name = self.scene.environment, repr(self.scene.options)
        return self._body.opened(name, super()._new_environment)

    def _ending_found(self) -> str:
        return "none"

    def model(self) -> Data:
        raise BadInput(f"{self.scene.environment} is one real body, and has no finite model")

    def scenery(self) -> Data:
        return super().scenery() | {"no_picture": "a real body is never moved for one"}

    def close(self) -> None:
        """Leave the environment open, for the next world."""


def _fields(scene: GymnasiumScene, space: gymnasium.Space, names: Names) -> tuple[Field, ...]:
    """Return a field for each number that is observed, with its title if that can be known.

    A field is named by its place, as x0, unless the scene names it or some axis uses its title.
    """
    declarations = (scene.abstraction, *scene.abstractions.values())
    wanted = {axis.feature for declaration in declarations for axis in declaration.axes}
    fields, titles = fields_of(space, scene.fields), names.observations or keys_in(space)
    wanted -= {field.name for field in fields}
    described = []
    for field, words in zip(fields, titles, strict=True):
        title, unit = words, ""
        if names.observations:
            title, _, unit = words.removesuffix(")").partition(" (")
        if scene.fields or titles.count(words) > 1:
            title = ""
        name = next((key for key in (title, title.replace(" ", "_")) if key in wanted), field.name)
        described.append(replace(field, name=name, unit=unit, title=title, parts=names.parts))
    return tuple(described)


def _require_spans(scene: GymnasiumScene, fields: tuple[Field, ...]) -> None:
    """Refuse even bins over a range that has no end."""
    continuous = {field.name: field for field in fields if not field.discrete}
    for axis in scene.abstraction.axes:
        field = continuous.get(axis.feature)
        if field and axis.bins and not axis.span and max(-field.low, field.high) >= UNBOUNDED:
            raise BadInput(f"abstraction: '{axis.label}' has no bounds; give its bins a span")


# What seeded random play shows of an environment, and whether its own model agrees.

# By Hoeffding's bound, a count strays this many √n from its mean less than once in 10⁹ times.
STRAY = 3.3


class Sample(NamedTuple):
    """One step of random play."""

    first: bool  # of its episode
    before: Any
    action: int
    after: Any
    reward: float
    ends: bool


class ModelEntry(NamedTuple):
    """A line of a published model, with states and actions numbered from 0."""

    state: int
    action: int
    chance: float
    next_state: int
    reward: float
    ends: bool


def random_play(
    env: gymnasium.Env, controls: ActionSet, steps: int, limit: int
) -> Iterator[Sample]:
    rng, length = np.random.default_rng(0), 0
    for action in rng.integers(len(controls.names), size=steps).tolist():
        if not length:
            before = env.reset(seed=int(rng.integers(2**32)))[0]
        after, reward, ends, truncated, _ = env.step(controls.actions(np.array([action]))[0])
        yield Sample(not length, before, action, after, np.asarray(reward).item(), bool(ends))
        before, length = after, 0 if ends or truncated else (length + 1) % limit


def has_prize(steps: Iterable[Sample | ModelEntry]) -> bool:
    """Tell whether some ending pays, and pays more than any step that goes on."""
    best = {False: 0.0, True: 0.0}
    for step in steps:
        best[step.ends] = max(best[step.ends], step.reward)
    return best[True] > best[False]


def published(env: gymnasium.Env, states: int, actions: int) -> list[ModelEntry]:
    """Gymnasium's toy-text environments publish their transitions as `P`. Most have none."""
    table: Any = getattr(env.unwrapped, "P", None)
    try:
        first, first_action = _first_key(table), _first_key(table[_first_key(table)])
        return [
            ModelEntry(state, action, chance, after - first, reward, bool(ends))
            for state, action in np.ndindex(states, actions)
            for chance, after, reward, ends in table[first + state][first_action + action]
        ]
    except (LookupError, TypeError, ValueError):
        return []


def require_agreement(
    entries: list[ModelEntry], start: Any, samples: list[Sample], states_of: Callable[[list], Ints]
) -> None:
    """Refuse a model if play does what it rules out, or does things at other rates."""
    chances: Data = defaultdict(lambda: defaultdict(float))
    counts: Data = defaultdict(Counter)
    chances["at the start"].update(enumerate(start))
    for entry in entries:
        chances[_place(entry.state, entry.action)][_result(entry.next_state, entry)] += entry.chance
    befores = states_of([sample.before for sample in samples])
    afters = states_of([sample.after for sample in samples])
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


def _result(next_state: int, step: Sample | ModelEntry) -> tuple[int | None, float]:
    return None if step.ends else next_state, float(np.float32(step.reward))
