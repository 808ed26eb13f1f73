"""Many copies of a scene, stepped by one message, as a Gymnasium vector environment."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium.utils import seeding
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from robosim.arrays import Array, Data, Flags
from robosim.errors import BadInput, unknown
from robosim.gym.bridge import RENDER_MODES, Bridge, seed_from

MODES = {name: mode for mode in AutoresetMode for name in (mode, mode.name, mode.value)}


class SceneVectorEnv(VectorEnv):
    """The world restarts a copy in the step that ends its episode, whatever the autoreset mode.

    In the other two modes that copy waits: it shows its ending, and keeps its new start for later.

    With a list of seeds, each copy plays what a single environment would with its own. One number
    seeds the whole batch, so that seeds 0 and 1 share no episodes.
    """

    metadata: Data = {"render_modes": RENDER_MODES, "autoreset_mode": AutoresetMode.SAME_STEP}

    def __init__(
        self,
        scene: str | Path,
        num_envs: int = 1,
        render_mode: str | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.SAME_STEP,
        max_episode_steps: int | None = None,
        **options: Any,
    ) -> None:
        if autoreset_mode not in MODES:
            raise unknown("autoreset_mode", str(autoreset_mode), AutoresetMode.__members__)
        self.bridge = bridge = Bridge(num_envs, scene, render_mode=render_mode, **options)
        self.num_envs, self.render_mode = num_envs, render_mode
        self.autoreset_mode = MODES[autoreset_mode]
        self.metadata = self.metadata | bridge.metadata | {"autoreset_mode": self.autoreset_mode}
        self.single_observation_space = bridge.observation_space
        self.single_action_space = bridge.action_space
        self.observation_space = batch_space(bridge.observation_space, num_envs)
        self.action_space = batch_space(bridge.action_space, num_envs)
        self.max_episode_steps = None if max_episode_steps == -1 else max_episode_steps
        limit = bridge.spec.step_limit
        if self.max_episode_steps is not None and not 1 <= self.max_episode_steps <= limit:
            bridge.close()
            raise BadInput(
                f"max_episode_steps: give 1 to {limit}, the scene's own limit. For longer "
                "episodes, raise its time_limit or step_limit with settings="
            )
        self._ended = np.zeros(num_envs, bool)  # in the last step, and not reset since
        self._generators: dict[int, np.random.Generator] = {}  # of copies with their own seeds

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: Data | None = None
    ) -> tuple[Array, Data]:
        mask = (options or {}).get("reset_mask")
        chosen = np.ones(self.num_envs, bool) if mask is None else np.array(mask)
        if chosen.shape != (self.num_envs,) or chosen.dtype != bool:
            raise BadInput(f"reset_mask: give {self.num_envs} flags, one for each copy")
        if mask is None and (isinstance(seed, int) or (seed is None and not self._generators)):
            super().reset(seed=seed)
            self._generators.clear()
            self.bridge.reset(self.np_random)
        else:
            self._reset_each(chosen, seed)
        self._ended &= ~chosen
        return self._observation(), _flagged(self.bridge.info(), chosen)

    def step(self, actions: Array) -> tuple[Array, Array, Array, Array, Data]:
        bridge, held, everyone = self.bridge, self._waiting(), np.ones(self.num_envs, bool)
        if self.autoreset_mode == AutoresetMode.DISABLED and held.any():
            raise BadInput(f"copy {held.argmax()} has ended; reset it, with options['reset_mask']")
        if held.all():  # no message, which would start a real-time world's clock
            self._ended, info = ~held, _flagged(bridge.info(), everyone)
            return bridge.observation(), np.zeros(self.num_envs), ~held, ~held, info
        reply = bridge.step(actions, held)
        cut = bridge.episodes.lengths >= (self.max_episode_steps or np.inf)
        self._restart(cut)
        reward, terminated = reply["reward"].copy(), reply["terminated"].copy()
        truncated = reply["truncated"] | (reply["length"] >= (self.max_episode_steps or np.inf))
        self._ended = terminated | truncated
        ended, facts = self._ended.nonzero()[0].tolist(), bridge.info("final_")
        if self.autoreset_mode == AutoresetMode.SAME_STEP:
            info, last = _flagged(facts | bridge.info(), everyone), bridge.observation("final_")
            for copy in ended:
                final = {key: rows[copy] for key, rows in facts.items()} | bridge.ending(copy)
                self._add_info(info, {"final_obs": last[copy], "final_info": final}, copy)
        else:
            info = _flagged(facts, everyone)
            for copy in ended:
                self._add_info(info, bridge.ending(copy), copy)
        return self._observation(), reward, terminated, truncated, info

    def action_masks(self) -> Flags:
        masks = self.bridge.masks()
        if (waiting := self._waiting()).any():
            masks[waiting] = self.bridge.masks("final_")[waiting]
        return masks

    def render(self) -> tuple[Any, ...] | None:
        if not self.render_mode:
            return None
        return tuple(self.bridge.picture(*it) for it in enumerate(self._ended.tolist()))

    def close_extras(self, **_: Any) -> None:
        self.bridge.close()

    def _waiting(self) -> Flags:
        return self._ended & (self.autoreset_mode != AutoresetMode.SAME_STEP)

    def _observation(self) -> Array:
        observation = self.bridge.observation()
        if (waiting := self._waiting()).any():
            observation[waiting] = self.bridge.observation("final_")[waiting]
        return observation

    def _reset_each(self, chosen: Flags, seed: int | Sequence[int | None] | None) -> None:
        """Reset the chosen copies as so many single environments."""
        seeds: Any = range(seed, seed + self.num_envs) if isinstance(seed, int) else seed
        seeds = [None] * self.num_envs if seeds is None else seeds
        if np.shape(seeds) != (self.num_envs,):
            raise BadInput(f"seed: give an int, or a list of {self.num_envs}, one for each copy")
        due = chosen & ~self._waiting()
        for copy, own in enumerate(np.array(seeds, object).tolist()):
            if chosen[copy] and own is not None:
                self._generators[copy], due[copy] = seeding.np_random(own)[0], True
        self._restart(due)

    def _restart(self, copies: Flags) -> None:
        numbers = copies.nonzero()[0].tolist()
        if seeds := {it: seed_from(self._generators.get(it, self.np_random)) for it in numbers}:
            self.bridge.episodes.reseed(self.bridge.world, seeds)


def _flagged(info: Data, copies: Flags) -> Data:
    """Gymnasium pairs each entry with a mask of the copies that have it."""
    return info | {f"_{key}": copies.copy() for key in info}
