"""Any Gymnasium environment, as a world. Each copy is an environment of its own."""

import importlib
import sys
from collections.abc import Sequence
from contextlib import suppress
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np

from robosim.abstraction import Field
from robosim.arrays import Array, Data, Flags, Floats, Ints
from robosim.errors import BadInput, about
from robosim.kinds.gymnasium import VARIABLE, allowed
from robosim.kinds.gymnasium.scene import GymnasiumScene
from robosim.kinds.gymnasium.spaces import (
    UNBOUNDED,
    Controls,
    fields_of,
    has_prize,
    holdable,
    keys_in,
    numbers_in,
    paths_in,
    published,
    random_play,
    require_agreement,
)
from robosim.planning.model import Model
from robosim.registration import NAMESPACE
from robosim.world.world import FALL, GOAL, OUTCOMES, Advance, Traits, World

DEFAULT_STEP_LIMIT = 1000
STEPS_FOR_ENDING, STEPS_FOR_MODEL = 1000, 20_000  # of random play
END = len(OUTCOMES)  # an ending that is neither good nor bad
SUCCESSES = {"reward": ("goal",), "goal": ("goal",), "fall": ("time-out",), "none": ()}


class GymnasiumWorld(World):
    def __init__(self, scene: GymnasiumScene, test: GymnasiumScene, copies: int) -> None:
        self.scene, registered = scene, _registered(scene.environment)
        self.environments = [_made(scene) for _ in range(copies)]
        self._space = holdable(self.environments[0].observation_space)
        self._controls = Controls(self.environments[0].action_space, scene.levels)
        self._fields = fields = fields_of(self._space, scene.fields or _names(scene, self._space))
        _require_spans(scene, fields)
        self._limit = scene.step_limit or registered.max_episode_steps or DEFAULT_STEP_LIMIT
        self._ending = self._ending_found() if scene.ending == "auto" else scene.ending
        traits = Traits(
            observation=fields,
            action_names=self._controls.names,
            command=self._controls.command,
            step_limit=self._limit,
            outcomes=(*OUTCOMES, "end") if self._ending == "none" else OUTCOMES,
            successes=SUCCESSES[self._ending],
            details={"environment": scene.environment, "discount": scene.discount}
            | {"parts": paths_in(self._space), "controls": self._controls.values},
        )
        super().__init__(scene, copies, traits)
        self._observation = np.zeros((copies, len(fields)))
        bounds = [(it.low, it.high) if it.discrete else (-np.inf, np.inf) for it in fields]
        self._low, self._high = np.array(bounds).T
        self._masks: Flags | None = None

    def begin(self, copies: Ints) -> Floats:
        seeds = (self.streams.uniform(1, copies)[:, 0] * 2**32).astype(np.int64)
        pairs = zip(copies.tolist(), seeds.tolist(), strict=True)
        seen, infos = zip(
            *(self.environments[it].reset(seed=seed) for it, seed in pairs), strict=True
        )
        self.step_limits[copies] = self.spec.step_limit
        if not self.started and np.shape(infos[0].get("action_mask")) == (self.spec.actions,):
            self._masks = np.ones((self.copies, self.spec.actions), bool)
        return self._observe(copies, seen, infos)

    def advance(self, control: Array) -> Advance:
        pairs = zip(self.environments, self._controls.actions(control), strict=True)
        seen, rewards, terminated, truncated, infos = zip(
            *(it.step(a) for it, a in pairs), strict=True
        )
        self.step_limits[np.array(truncated, bool)] = 0
        reward = np.array(rewards, float).reshape(-1)
        if not (finite := np.isfinite(reward)).all():
            raise BadInput(f"{self.scene.environment} paid a reward of {reward[~finite][0]}")
        won = reward > 0 if self._ending == "reward" else self._ending == "goal"
        ending = END if self._ending == "none" else np.where(won, GOAL, FALL)
        observation = self._observe(np.arange(self.copies), seen, infos)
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
        with _made(self.scene) as spare, about(self.scene.environment):
            samples = list(random_play(spare, self._controls, STEPS_FOR_MODEL, self._limit))
            require_agreement(
                entries, start, samples, lambda it: self.abstraction(numbers_in(self._space, it))
            )
        state, action, chance, next_state, reward, ends = map(np.array, zip(*entries, strict=True))
        rewards = np.zeros((states, actions))
        np.add.at(rewards, (state, action), chance * reward)
        moves = {"state": state, "action": action, "next_state": np.where(ends, 0, next_state)}
        rest = {
            "rewards": rewards,
            "start": np.array(start, float),
            "discount": self.scene.discount,
        }
        return Model.from_message(moves | {"chance": 1.0 * chance * ~ends} | rest).to_message()

    def look(self, copy: int) -> Data:
        return {"observation": ", ".join(f"{it:.4g}" for it in self._observation[copy, :6])}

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
        with _made(self.scene) as spare, suppress(Exception):  # real play will report any fault
            states, actions = getattr(self._space, "n", 0), len(self._controls.names)
            entries = published(spare, states, actions)
            if has_prize(
                entries or random_play(spare, self._controls, STEPS_FOR_ENDING, self._limit)
            ):
                return "reward"
        return "none"


def _names(scene: GymnasiumScene, space: gymnasium.Space) -> list[str]:
    """A number goes by its key in a dictionary if some axis calls it so, and else by its place."""
    declarations = (scene.abstraction, *scene.abstractions.values())
    wanted, keys = {axis.feature for it in declarations for axis in it.axes}, keys_in(space)
    places = [f"x{number}" for number in range(len(keys))]
    wanted -= set(places)
    pairs = zip(keys, places, strict=True)
    return [key if key in wanted and keys.count(key) == 1 else place for key, place in pairs]


def _registered(name: str) -> gymnasium.envs.registration.EnvSpec:
    if module := allowed().get(name):
        sys.path.append(str(Path.cwd()))  # it may be a file in the folder where it was named
        try:
            importlib.import_module(module)
        except Exception as error:
            raise BadInput(f"cannot import {module}: {error!r}") from None
        finally:
            sys.path.remove(str(Path.cwd()))
    elif name.startswith(NAMESPACE):
        raise BadInput("this is one of robosim's own scenes; give its name, without gym:")
    if name not in gymnasium.registry:
        nearest = get_close_matches(name, gymnasium.registry, n=1, cutoff=0.75)
        hint = f"; did you mean '{nearest[0]}'?" if nearest else "."
        raise BadInput(
            f"Gymnasium has no such environment{hint} If a module of yours registers it, set "
            f"{VARIABLE}=MODULE:{name}"
        )
    return gymnasium.registry[name]


def _made(scene: GymnasiumScene) -> gymnasium.Env:
    """The world keeps the time limit, so the environment is made without one."""
    settings: Data = {"max_episode_steps": -1, "disable_env_checker": True}
    try:
        if "render_mode" in scene.options:
            raise ValueError("a service opens no windows; leave out options.render_mode")
        return gymnasium.make(scene.environment, **settings, **scene.options)
    except Exception as error:
        raise BadInput(f"Gymnasium cannot make it: {str(error)[:300]}") from None


def _require_spans(scene: GymnasiumScene, fields: tuple[Field, ...]) -> None:
    """Refuse even bins over a range that has no end."""
    continuous = {field.name: field for field in fields if not field.discrete}
    for axis in scene.abstraction.axes:
        field = continuous.get(axis.feature)
        if field and axis.bins and not axis.span and max(-field.low, field.high) >= UNBOUNDED:
            raise BadInput(f"abstraction: '{axis.label}' has no bounds; give its bins a span")
