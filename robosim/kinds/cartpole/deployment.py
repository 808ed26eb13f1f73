"""What an exported policy must know to push a cart."""

import numpy as np

from robosim.kinds.cartpole.scene import CartPoleScene
from robosim.spec import Spec
from robosim.world.deployment import Deployment, Holding


def deployment(scene: CartPoleScene, spec: Spec) -> Deployment:
    (force,), hold = spec.command, scene.hold
    angle = [field.name for field in spec.observation].index("angle")
    mask = Holding(spec.actions, hold.steps, angle, hold.beyond) if hold.steps > 1 else None
    return Deployment(np.array([[force.low], [force.high]]), mask)
