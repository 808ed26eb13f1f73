"""The keys of a scene whose world is a Gymnasium environment."""

import re
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from msgspec import Meta

from robosim.checking import Name, PositiveCount, Share
from robosim.spec import Spec
from robosim.world.deployment import Deployment
from robosim.world.scene import Scene


class GymnasiumScene(Scene, frozen=True, kw_only=True):
    max_copies: ClassVar[int] = 512
    policy_keys: ClassVar[tuple[str, ...]] = (*Scene.policy_keys, "environment", "fields", "levels")

    environment: Name  # an id, such as Taxi-v4
    # Its arguments: numbers, flags, plain words, and lists of them.
    options: Annotated[dict[Name, Any], Meta(max_length=64)] = {}
    # A name for each number that it observes. Without them they are x0, x1…, and an axis may also
    # name a key of a dictionary, as `direction`, or as `place0`, `place1`… if it holds several.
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


# JOINED: What an exported policy must know to play an environment without us.


def deployment(scene: GymnasiumScene, spec: Spec) -> Deployment:
    controls, parts = spec.details.get("controls"), spec.details.get("parts", ())
    return Deployment(np.array(controls) if controls else None, parts=tuple(map(tuple, parts)))
