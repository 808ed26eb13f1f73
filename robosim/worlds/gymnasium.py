"""Any Gymnasium environment, as a world. Each copy is an environment of its own."""

import importlib
import sys
from difflib import get_close_matches
from pathlib import Path

import gymnasium
import numpy as np

from robosim.abstraction import Field
from robosim.arrays import Array, Data, Floats, Ints
from robosim.errors import BadInput
from robosim.planning.model import Model
from robosim.scene.gymnasium import VARIABLE, GymnasiumScene, allowed
from robosim.worlds.spaces import UNBOUNDED, Controls, fields_of, numbers_in
from robosim.worlds.world import FALL, GOAL, Advance, Traits, World

DEFAULT_STEP_LIMIT = 1000


class GymnasiumWorld(World):
    def __init__(self, scene: GymnasiumScene, test: GymnasiumScene, copies: int) -> None:
        self.scene, registered = scene, _registered(scene.environment)
        self.environments = [_made(scene) for _ in range(copies)]
        self._space = self.environments[0].observation_space
        self._controls = Controls(self.environments[0].action_space, scene.levels)
        fields = fields_of(self._space, scene.fields)
        _require_bins(scene, fields)
        traits = Traits(
            observation=fields,
            action_names=self._controls.names,
            command=self._controls.command,
            step_limit=scene.step_limit or registered.max_episode_steps or DEFAULT_STEP_LIMIT,
            successes=("time-out",) if scene.ending == "fall" else ("goal",),
            details={"environment": scene.environment, "discount": scene.discount},
        )
        super().__init__(scene, copies, traits)
        self._observation = np.zeros((copies, len(fields)))

    def begin(self, copies: Ints) -> Floats:
        seeds = (self.streams.uniform(1, copies)[:, 0] * 2**32).astype(np.int64)
        seen = [
            self.environments[copy].reset(seed=seed)[0]
            for copy, seed in zip(copies.tolist(), seeds.tolist(), strict=True)
        ]
        self.step_limits[copies] = self.spec.step_limit
        self._observation[copies] = observation = numbers_in(self._space, seen)
        return observation

    def advance(self, control: Array) -> Advance:
        pairs = zip(self.environments, self._controls.actions(control), strict=True)
        seen, rewards, terminated, truncated, _ = zip(*(it.step(a) for it, a in pairs), strict=True)
        self.step_limits[np.array(truncated, bool)] = 0
        self._observation[:] = observation = numbers_in(self._space, seen)
        reward = np.array(rewards, float).reshape(-1)
        won = reward > 0 if self.scene.ending == "reward" else self.scene.ending == "goal"
        outcome = np.where(won, GOAL, FALL) * np.array(terminated, bool)
        return Advance(observation, reward, reward, outcome)

    def model(self) -> Data:
        """Gymnasium's toy-text environments publish their transitions as `P`."""
        bare = self.environments[0].unwrapped
        table, start = getattr(bare, "P", None), getattr(bare, "initial_state_distrib", None)
        if table is None or start is None or self.scene.abstraction.axes:
            raise BadInput(f"{self.scene.environment} has no finite model")
        rewards, moves = np.zeros((self.spec.states, self.spec.actions)), []
        for state, action in np.ndindex(rewards.shape):
            for chance, next_state, reward, ends in table[state][action]:
                rewards[state, action] += chance * reward
                moves.append((state, action, next_state, 0.0 if ends else chance))
        names = ("state", "action", "next_state", "chance")
        entries: Data = dict(zip(names, map(np.array, zip(*moves, strict=True)), strict=True))
        entries |= {"rewards": rewards, "start": start, "discount": self.scene.discount}
        return Model.from_message(entries).to_message()

    def look(self, copy: int) -> Data:
        return {"observation": ", ".join(f"{it:.4g}" for it in self._observation[copy, :6])}

    def close(self) -> None:
        for environment in self.environments:
            environment.close()


def _registered(name: str) -> gymnasium.envs.registration.EnvSpec:
    if module := allowed().get(name):
        sys.path.append(str(Path.cwd()))  # it may be a file in the folder where it was named
        try:
            importlib.import_module(module)
        except Exception as error:
            raise BadInput(f"cannot import {module}: {error!r}") from None
        finally:
            sys.path.remove(str(Path.cwd()))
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


def _require_bins(scene: GymnasiumScene, fields: tuple[Field, ...]) -> None:
    """Refuse what would quietly put every observation in one state."""
    continuous = {field.name: field for field in fields if not field.discrete}
    if continuous and not scene.abstraction.axes:
        names = list(continuous)[:12]
        raise BadInput(
            f"it observes real numbers ({', '.join(names)}), so a table needs bins. Write a scene "
            f'file with extends = "gym:{scene.environment}" and abstraction.axes = '
            f'[{{ feature = "{names[0]}", bins = 8, span = [-1.0, 1.0] }}, …]'
        )
    for axis in scene.abstraction.axes:
        field = continuous.get(axis.feature)
        if field and axis.bins and not axis.span and max(-field.low, field.high) >= UNBOUNDED:
            raise BadInput(f"abstraction: '{axis.label}' has no bounds; give its bins a span")
