"""Many copies of a scene, stepped by one message, as a Gymnasium vector environment."""

from pathlib import Path
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from robosim.arrays import Array, Data, Flags
from robosim.errors import BadInput
from robosim.gym.bridge import RENDER_MODES, Bridge


class SceneVectorEnv(VectorEnv):
    """A copy restarts in the step that ends its episode; `final_obs` has where that ended."""

    metadata: Data = {"render_modes": RENDER_MODES, "autoreset_mode": AutoresetMode.SAME_STEP}  # noqa: RUF012

    def __init__(
        self, scene: str | Path, num_envs: int = 1, render_mode: str | None = None, **options: Any
    ) -> None:
        self.bridge = bridge = Bridge(num_envs, scene, render_mode=render_mode, **options)
        self.num_envs, self.render_mode = num_envs, render_mode
        self.metadata = self.metadata | bridge.metadata
        self.single_observation_space = bridge.observation_space
        self.single_action_space = bridge.action_space
        self.observation_space = batch_space(bridge.observation_space, num_envs)
        self.action_space = batch_space(bridge.action_space, num_envs)

    def reset(self, *, seed: int | None = None, options: Data | None = None) -> tuple[Array, Data]:
        if options and "reset_mask" in options:
            raise BadInput("reset_mask: copies restart by themselves, and are reset only together")
        super().reset(seed=seed)
        self.bridge.reset(self.np_random)
        return self.bridge.observation(), self._flagged(self.bridge.info())

    def step(self, actions: Array) -> tuple[Array, Array, Array, Array, Data]:
        bridge = self.bridge
        reply = bridge.step(actions)
        info = self._flagged(bridge.info("final_") | bridge.info())
        if len(ended := reply["outcome"].nonzero()[0]):
            last, facts = bridge.observation("final_"), bridge.info("final_")
            for copy in ended.tolist():
                final = {key: rows[copy] for key, rows in facts.items()} | bridge.ending(copy)
                self._add_info(info, {"final_obs": last[copy], "final_info": final}, copy)
        reward, terminated, truncated = (
            reply[key].copy() for key in ("reward", "terminated", "truncated")
        )
        return bridge.observation(), reward, terminated, truncated, info

    def action_masks(self) -> Flags:
        return self.bridge.masks()

    def render(self) -> tuple[Any, ...] | None:
        return tuple(map(self.bridge.picture, range(self.num_envs))) if self.render_mode else None

    def close_extras(self, **_: Any) -> None:
        self.bridge.close()

    def _flagged(self, info: Data) -> Data:
        """Gymnasium pairs each entry with a mask of the copies that have it."""
        return info | {f"_{key}": np.ones(self.num_envs, bool) for key in info}
