"""Importing this registers every bundled scene with Gymnasium, as robosim/Arena-v0 and so on."""

import gymnasium

from robosim.gym.single import SceneEnv
from robosim.gym.vector import SceneVectorEnv
from robosim.scene.load import catalogue

__all__ = ["SceneEnv", "SceneVectorEnv"]

_SPELLINGS = {"cartpole": "CartPole", "swingup": "SwingUp"}

for _scene in catalogue():
    gymnasium.register(
        f"robosim/{_SPELLINGS.get(_scene) or _scene.title().replace('-', '')}-v0",
        entry_point="robosim.gym:SceneEnv",
        vector_entry_point="robosim.gym:SceneVectorEnv",
        kwargs={"scene": _scene},
    )
