"""What an exported policy must know to play an environment without us."""

import numpy as np

from robosim.kinds.gymnasium.scene import GymnasiumScene
from robosim.spec import Spec
from robosim.world.deployment import Deployment


def deployment(scene: GymnasiumScene, spec: Spec) -> Deployment:
    controls, parts = spec.details.get("controls"), spec.details.get("parts", ())
    return Deployment(np.array(controls) if controls else None, parts=tuple(map(tuple, parts)))
