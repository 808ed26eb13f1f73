"""The equations of a wheeled pendulum near upright, for a regulator. No learner reads them.

With x along the floor, θ the pitch and τ the sum of the two torques (Grasser et al., 2002):

(m + 2 w + 2 J / r²) ẍ + m l θ̈ = τ / r
m l ẍ + (I + m l²) θ̈ = m g l θ − τ

The body has the mass m and the inertia I, about a centre l above the axle. Each wheel has the mass
w, the inertia J and the radius r.
"""

import numpy as np
from scipy.linalg import expm

from robosim.arrays import Data
from robosim.kinds.balancer.scene import WHEEL_SHARE, BalancerScene
from robosim.world.randomisation import highest

# Sizes of the four states that are equally bad. Minding speed more lets hard pushes topple it.
SCALES = (2.0, 1.0, 10.0, 3.0)


def linear_model(scene: BalancerScene) -> Data:
    """Return A and B of s' = A s + B u over one step, for the observation's first four fields."""
    robot, mass = scene.robot, highest(scene.robot.mass)
    box, wheel = (1 - 2 * WHEEL_SHARE) * mass, WHEEL_SHARE * mass
    arm, radius, aside = robot.height / 2, robot.wheel_radius, robot.track / 2
    rolling = 2 * wheel * (1 + robot.wheel_gyration[1] / radius**2)
    inertia = [[box + rolling, box * arm], [box * arm, box * (robot.body_gyration[1] + arm**2)]]
    forces = [[0, 1 / radius], [box * scene.gravity * arm, -1]]  # for each radian, and each N·m
    axle, pitch = np.linalg.solve(inertia, forces)
    turning = (
        box * robot.body_gyration[2] + rolling * aside**2 + 2 * wheel * robot.wheel_gyration[2]
    )

    rates = np.zeros((6, 6))  # of speed, pitch, pitch rate and turn rate; then the two torques
    rates[0, [1, 4, 5]] = (axle + arm * pitch)[[0, 1, 1]]
    rates[1, 2] = 1
    rates[2, [1, 4, 5]] = pitch[[0, 1, 1]]
    rates[3, 4:] = np.array([-1, 1]) * aside / radius / turning
    step = expm(rates * scene.dt)[:4]
    return {"a": step[:, :4].tolist(), "b": step[:, 4:].tolist(), "scales": SCALES}
