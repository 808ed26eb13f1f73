"""Our scenes as Gymnasium environments, registered as robosim/Arena-v1 and so on."""

from robosim.gym.single import SceneEnv
from robosim.gym.vector import SceneVectorEnv

__all__ = ["SceneEnv", "SceneVectorEnv"]
