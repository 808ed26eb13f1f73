"""What an exported policy must know to drive a pendulum."""

import numpy as np

from robosim.kinds.pendulum.scene import RigScene
from robosim.spec import Spec
from robosim.world.deployment import Deployment, Holding


def deployment(scene: RigScene, spec: Spec) -> Deployment:
    (drive,), hold = spec.command, scene.hold
    angle = [field.name for field in spec.observation].index("angle")
    mask = Holding(spec.actions, hold.steps, angle, hold.beyond) if hold.steps > 1 else None
    return Deployment(np.array([[drive.low], [drive.high]]), mask)
