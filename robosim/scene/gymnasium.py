"""The keys of a scene whose world is a Gymnasium environment.

A scene holds only an environment's id. The module that registers it is imported only if the
person who started the process has named it, as MODULE:ID; a scene can never do so.
"""

import os
import re
from collections.abc import Iterable
from typing import Annotated, Any, ClassVar, Literal

from msgspec import Meta

from robosim.arrays import Data
from robosim.checking import Name, PositiveCount, Share
from robosim.scene.schema import Scene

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
    options: Annotated[dict[Name, Any], Meta(max_length=64)] = {}  # noqa: RUF012  its arguments
    fields: Annotated[tuple[Name, ...], Meta(max_length=4096)] = ()  # names for what it observes
    levels: Annotated[int, Meta(ge=2, le=101)] = 3  # numbered actions along each axis of a Box
    # "reward" counts an ending as a goal if it pays. With "fall", success is to last the time.
    # "auto" is "reward" if some ending is known to be a prize, and otherwise "none": no success.
    ending: Literal["auto", "reward", "goal", "fall", "none"] = "auto"
    step_limit: PositiveCount | None = None  # the environment's own, or else 1,000
    discount: Share = 0.99

    def __post_init__(self) -> None:
        if not re.fullmatch(r"([\w-]+/)?[\w.-]+", self.environment):
            raise ValueError("environment is an id such as Taxi-v4, and never names a module")
        if not all(map(_is_plain, self.options.values())):
            raise ValueError("options are numbers, flags, plain words and lists; never paths")

    def megabytes(self, copies: int) -> float:
        """Nothing is known of an environment's cost, so it counts as heavy and works alone."""
        return super().megabytes(copies) + 100 + copies


def named(name: str) -> Data:
    """Return the scene that `gym:ID` or `gym:MODULE:ID` stands for."""
    environment = name.rpartition(":")[2]
    return {
        "kind": "gymnasium",
        "name": environment,
        "description": f"Gymnasium's {environment}.",
        "environment": environment,
        "ending": ENDINGS.get(environment.rpartition("-v")[0], "auto"),
        "train": {
            "steps": 800_000,
            "copies": 32,
            "alpha": {"start": 1.0, "visits": 50},
            "epsilon": {"start": 1.0, "end": 0.3, "steps": 100_000},
        },
    }


def allow(names: Iterable[str]) -> None:
    """Note environments that a person has named, for this process and those that it starts."""
    os.environ[VARIABLE] = " ".join([*os.environ.get(VARIABLE, "").split(), *names])


def allowed() -> dict[str, str]:
    """Return each id that has been named, with the module that registers it, if any."""
    parts = [name.rpartition(":") for name in os.environ.get(VARIABLE, "").split()]
    return {environment: module for module, _, environment in sorted(parts)}


def _is_plain(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return all(map(_is_plain, value))
    if isinstance(value, str):
        return re.fullmatch(r"[\w -]*", value) is not None
    return isinstance(value, int | float)
