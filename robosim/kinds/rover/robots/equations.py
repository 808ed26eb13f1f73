"""A wheeled body by equations: it stays level, and its wheels slip along but never sideways."""

import math

import numpy as np

from robosim.arrays import Floats, Ints
from robosim.compiling import compiled
from robosim.kinds.rover.robots.chassis import ROTOR
from robosim.kinds.rover.robots.wheeled import Differential, Dynamics


class Equations(Dynamics):
    """The robots' dynamics, from the force that each motor and each tyre can give."""

    def __init__(self, robot: Differential) -> None:
        super().__init__(robot)
        self._rolled = np.zeros((robot.copies, 2))

    def reset(self, copies: Ints) -> None:
        self._rolled[copies] = 0

    def run(self, rims: Floats, curvature: Floats) -> tuple[Floats, Floats]:
        robot, chassis, scene = self.robot, self.chassis, self.scene
        paths = integrate(
            robot.motion,
            self._rolled,
            rims,
            robot.torque.values / (chassis.wheel_radius * robot.mass.values),
            robot.friction.values * scene.gravity * chassis.traction / 2,
            chassis.track,
            chassis.turning,
            scene.dt / len(rims),
            robot.spins,
            curvature,
        )
        if scene.solid:  # a body stops dead where it meets something that stands
            times = robot.obstacles.first_touches(paths, robot.footprint, 0.0, None)
            for copy in np.flatnonzero(times < np.inf):
                later = np.arange(len(rims) + 1)
                for column in paths[copy].T:
                    column[:] = np.interp(np.minimum(later, times[copy]), later, column)
        return paths, np.zeros(robot.copies)

    def rolled(self, copies: Ints) -> Floats:
        return self._rolled[copies]


@compiled
def integrate(
    motion: Floats,
    rolled: Floats,
    rims: Floats,
    motor: Floats,
    grip: Floats,
    track: float,
    turning: float,
    substep: float,
    spins: bool,
    curvature: Floats,
) -> Floats:
    """Return the paths. `motor` and `grip` are the most force at one wheel, over the mass."""
    paths = np.empty((len(motion), len(rims) + 1, 3))
    for copy in range(len(motion)):
        x, y, heading = motion[copy, 0], motion[copy, 1], motion[copy, 2]
        speed, turn_rate = motion[copy, 3], motion[copy, 4]
        paths[copy, 0, 0], paths[copy, 0, 1], paths[copy, 0, 2] = x, y, heading
        for n in range(len(rims)):
            # What each tyre and each motor must give, for the wheels to be up to speed by the end.
            left, right = rims[n, copy, 0], rims[n, copy, 1]
            ahead = ((left + right) / 2 - speed) / substep
            around = ((right - left) / track - turn_rate) / substep * spins
            push, twist = ahead / 2, around * turning / track
            needed = abs(push + ROTOR * ahead) + abs(twist + ROTOR * around * track / 2)
            given = min(1.0, motor[copy] / needed)
            on_left = min(max(given * (push - twist), -grip[copy]), grip[copy])
            on_right = min(max(given * (push + twist), -grip[copy]), grip[copy])

            speed += (on_left + on_right) * substep
            turn_rate += (on_right - on_left) * track / 2 / turning * substep
            if not spins:
                turn_rate = speed * curvature[n, copy]
            # A motor that falls behind turns with the floor, unless its tyre has lost its grip.
            if given < 1 and abs(on_left) < grip[copy]:
                left = speed - turn_rate * track / 2
            if given < 1 and abs(on_right) < grip[copy]:
                right = speed + turn_rate * track / 2
            rolled[copy, 0] += left * substep
            rolled[copy, 1] += right * substep
            x += speed * math.cos(heading) * substep
            y += speed * math.sin(heading) * substep
            heading += turn_rate * substep
            paths[copy, n + 1, 0], paths[copy, n + 1, 1], paths[copy, n + 1, 2] = x, y, heading
    return paths
