"""Any Gymnasium environment, as the scene `gym:ID`.

A scene holds only an environment's id. The module that registers it is imported only if the
person who started the process has named it, as MODULE:ID; a scene can never do so.
"""

import os
import re
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from msgspec import Meta

from robosim.arrays import Data
from robosim.checking import Name, PositiveCount, Share
from robosim.errors import BadInput
from robosim.plugins import lazy
from robosim.spec import Spec
from robosim.world.deployment import Deployment
from robosim.world.kind import Kind
from robosim.world.scene import Scene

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


class GymnasiumScene(Scene, frozen=True, kw_only=True):
    max_copies: ClassVar[int] = 512
    policy_keys: ClassVar[tuple[str, ...]] = (*Scene.policy_keys, "environment", "fields", "levels")

    environment: Name  # an id, such as Taxi-v4
    # Its arguments: numbers, flags, plain words, and lists of them.
    options: Annotated[dict[Name, Any], Meta(max_length=64)] = {}
    # A name for each number that it observes. Without them they are x0, x1…, and an axis may also
    # use a title that `show` gives: `pole_angle`, say, or a dictionary's key, such as `direction`,
    # or `place0`, `place1`… if it holds several.
    fields: Annotated[tuple[Name, ...], Meta(max_length=4096)] = ()
    levels: Annotated[int, Meta(ge=2, le=101)] = 3  # numbered actions along each axis of a Box
    # What an ending counts as. With "fall", success is to last the time. "reward" counts it as a
    # goal if it pays, and "none" shows no rate of success. "auto" is "reward" if some ending pays
    # more than any other step, in the published model or in 1,000 random steps, and otherwise
    # "none".
    ending: Literal["auto", "reward", "goal", "fall", "none"] = "auto"
    # The most steps in an episode. If absent, the environment's own, or else 1,000.
    step_limit: PositiveCount | None = None
    discount: Share = 0.99  # for `solve`, and the learners' default gamma
    # It is something real. It is then made once, has one copy, and is never probed or filmed.
    one_body: bool = False

    def __post_init__(self) -> None:
        if not re.fullmatch(r"([\w-]+/)?[\w.-]+", self.environment):
            raise ValueError("environment is an id such as Taxi-v4, and never names a module")
        if not all(map(_is_plain, self.options.values())):
            raise ValueError("options are numbers, flags, plain words and lists; never paths")

    def megabytes(self, copies: int) -> float:
        """Nothing is known of an environment's cost, so it counts as heavy and works alone."""
        return super().megabytes(copies) + 100 + copies


def _is_plain(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return all(map(_is_plain, value))
    if isinstance(value, str):
        return re.fullmatch(r"[\w -]*", value) is not None
    return isinstance(value, int | float)


def deployment(scene: GymnasiumScene, spec: Spec) -> Deployment:
    """Return what an exported policy must know to play the environment by itself."""
    controls, parts = spec.details.get("controls"), spec.details.get("parts", ())
    return Deployment(np.array(controls) if controls else None, parts=tuple(map(tuple, parts)))


class Gymnasium(Kind):
    """A Gymnasium environment."""

    Scene = GymnasiumScene
    World = lazy("robosim.kinds.gymnasium.world:GymnasiumWorld")
    BodyWorld = lazy("robosim.kinds.gymnasium.world:GymnasiumBody")
    Looks = lazy("robosim.kinds.gymnasium.looks:GymnasiumLooks")
    deployment = deployment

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
