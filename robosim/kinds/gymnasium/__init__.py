"""Any Gymnasium environment, as the scene `gym:ID`.

A scene holds only an environment's id. The module that registers it is imported only if the
person who started the process has named it, as MODULE:ID; a scene can never do so.
"""

import os
from typing import Any

from robosim.arrays import Data
from robosim.errors import BadInput
from robosim.plugins import lazy
from robosim.world.kind import Kind

PREFIX = "gym:"
VARIABLE = "ROBOSIM_GYM"  # what has been named, with spaces between; child processes inherit it
EVERY = "*"  # in place of an id: all that Gymnasium itself registers

# What it means for an episode to end, where random play does not tell.
ENDINGS = {
    "CartPole": "fall",
    "MountainCar": "goal",
    "Acrobot": "goal",
    "CliffWalking": "goal",
    "CliffWalkingSlippery": "goal",
    "MountainCarContinuous": "goal",
    "LunarLander": "reward",  # random play never lands
    "LunarLanderContinuous": "reward",
    "InvertedPendulum": "fall",
    "InvertedDoublePendulum": "fall",
}


class Gymnasium(Kind):
    """A Gymnasium environment."""

    Scene = lazy("robosim.kinds.gymnasium.scene:GymnasiumScene")
    World = lazy("robosim.kinds.gymnasium.world:GymnasiumWorld")
    deployment = lazy("robosim.kinds.gymnasium.scene:deployment")

    @classmethod
    def named(cls, name: str) -> Data | None:
        if not name.startswith(PREFIX):
            return None
        environment = name.rpartition(":")[2]
        return {
            "name": environment,
            "description": f"Gymnasium's {environment}.",
            "environment": environment,
            "ending": ENDINGS.get(environment.rpartition("-v")[0], "auto"),
            "train": {
                "steps": 800_000,
                "copies": 32,
                "alpha": {"start": 1.0, "visits": 50},
                "epsilon": {"start": 1.0, "end": 0.3, "steps": 100_000},
                "auto": {
                    "steps": 400_000,
                    "alpha": {"start": 0.2, "visits": 5000},
                    "epsilon": 0.05,
                    "validation": True,
                },
                "fuzzy-q": {"alpha": 0.1, "epsilon": 0.1},
                "dqn": {
                    "steps": [200_000, 800_000],
                    "epsilon": {"end": 0.05, "steps": {"share": 0.1}},
                    "validation": {"tables": 6, "episodes": [4, 16]},
                },
            },
        }

    @classmethod
    def offered(cls) -> list[str]:
        return [PREFIX + environment for environment in allowed() if environment != EVERY]

    @classmethod
    def typed(cls, name: str) -> None:
        if name.startswith(PREFIX):
            names = [*os.environ.get(VARIABLE, "").split(), name.removeprefix(PREFIX)]
            os.environ[VARIABLE] = " ".join(dict.fromkeys(names))

    @classmethod
    def admit(cls, scene: Any) -> None:
        if not {scene.environment, EVERY} & allowed().keys():
            raise BadInput(
                f"this service does not offer the Gymnasium environment {scene.environment!r}; its "
                "operator can add it with `robosim serve --gym ID`"
            )

    @classmethod
    def adapted(cls, trained: Any, scene: Any) -> None:
        if trained.kind == scene.kind and trained.environment != scene.environment:
            raise BadInput(f"{scene.name} is not the environment that the run learned")


def allowed() -> dict[str, str]:
    """Return each id that has been named, with the module that registers it, if any."""
    parts = [name.rpartition(":") for name in os.environ.get(VARIABLE, "").split()]
    return {environment: module for module, _, environment in sorted(parts)}
