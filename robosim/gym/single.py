"""One copy of a scene, as a Gymnasium environment."""

from pathlib import Path
from typing import Any

import gymnasium
import numpy as np

from robosim.arrays import Data, Flags
from robosim.gym.bridge import CLOCKLESS_FPS, RENDER_MODES, Bridge


class SceneEnv(gymnasium.Env):
    """`scene` is a name or a file. Without `address`, it runs on a private service."""

    metadata: Data = {"render_modes": RENDER_MODES, "render_fps": CLOCKLESS_FPS}

    def __init__(self, scene: str | Path, render_mode: str | None = None, **options: Any) -> None:
        self.bridge = bridge = Bridge(1, scene, render_mode=render_mode, **options)
        self.observation_space, self.action_space = bridge.observation_space, bridge.action_space
        self.render_mode, self.metadata = render_mode, self.metadata | bridge.metadata
        self._restarted = False  # the world has begun the next episode by itself

    def reset(self, *, seed: int | None = None, options: Data | None = None) -> tuple[Any, Data]:
        super().reset(seed=seed)
        if seed is not None or not self._restarted:
            self.bridge.reset(self.np_random)
        self._restarted = False
        return self.bridge.observation()[0], _first(self.bridge.info())

    def step(self, action: Any) -> tuple[Any, float, bool, bool, Data]:
        bridge = self.bridge
        reply = bridge.step(np.asarray(action)[None])
        self._restarted = bool(reply["outcome"][0])
        info = _first(bridge.info("final_")) | (bridge.ending(0) if self._restarted else {})
        reward, terminated, truncated = (
            reply[key].item() for key in ("reward", "terminated", "truncated")
        )
        return bridge.observation("final_")[0], float(reward), terminated, truncated, info

    def action_masks(self) -> Flags:
        """Return which actions to choose from, as masking learners ask."""
        return self.bridge.masks("final_" if self._restarted else "")[0]

    def render(self) -> Any:
        return self.bridge.picture(0, self._restarted) if self.render_mode else None

    def close(self) -> None:
        self.bridge.close()


def _first(info: Data) -> Data:
    return {key: rows[0] if rows.ndim > 1 else rows.item() for key, rows in info.items()}
