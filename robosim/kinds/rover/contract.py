"""What a rover's robot, sensors and task promise. `robosim.testing` offers these checks."""

import numpy as np

from robosim.abstraction import Field
from robosim.abstraction.lidar import wrapped
from robosim.arrays import Floats, Ints
from robosim.kinds.rover.robots.robot import Robot
from robosim.kinds.rover.sensors import Sensor
from robosim.kinds.rover.task import Measurements, Task
from robosim.kinds.rover.world import RoverWorld
from robosim.world.contract import (
    ROUNDING,
    require,
    require_array,
    require_fields,
    require_outcomes,
    watch,
)
from robosim.world.world import World


def watch_parts(world: World) -> None:
    """If the world is a rover's, have a fault in a part reported as that part's own."""
    if isinstance(world, RoverWorld):
        _watch_robot(world.robot)
        for sensor in world.sensors:
            _watch_sensor(sensor, sensor.fields(sensor.keys, world.scene))
        for task in world._tasks:
            _watch_task(task, world)


def _watch_robot(robot: Robot) -> None:
    name, poses = type(robot).__name__, np.zeros((robot.copies, 3))

    def placed(_: None, copies: Ints, starts: Floats) -> None:
        poses[copies] = starts
        require(
            _same(robot.motion[copies], starts) and not robot.motion[copies, 3:5].any(),
            f"{name}.reset() must leave `motion` at rest at the poses; call super().reset()",
        )

    def drove(path: Floats, _: Floats) -> None:
        count = max(2, np.shape(path)[1]) if np.ndim(path) == 3 else 2
        require_array(f"the path from {name}.drive()", path, (robot.copies, count, 3))
        require_array(f"{name}.motion", robot.motion, (robot.copies, 6))
        require(_same(path[:, 0], poses), f"the path from {name}.drive() must start where it was")
        require(_same(path[:, -1], robot.motion), f"{name}.drive() must leave `motion` at its end")
        require(
            np.abs(np.diff(path[..., 2])).max() < np.pi,
            f"the headings in the path from {name}.drive() jump; do not wrap them",
        )
        poses[:] = path[:, -1]

    def rolled(metres: Floats, copies: Ints) -> None:
        require_array(f"what {name}.rolled() gives", metres, (len(copies), 2))

    watch(robot, "reset", placed)
    watch(robot, "drive", drove)
    watch(robot, "rolled", rolled)


def _same(poses: Floats, others: Floats) -> bool:
    apart = poses[:, :3] - others[:, :3]
    return max(np.abs(apart[:, :2]).max(), np.abs(wrapped(apart[:, 2])).max()) < ROUNDING


def _watch_sensor(sensor: Sensor, fields: list[Field]) -> None:
    name = type(sensor).__name__

    def read(columns: Floats, copies: Ints) -> None:
        require_fields(f"{name}.read()", columns, len(copies), fields)

    def drew(lines: Floats, _: int) -> None:
        require_array(f"what {name}.lines() gives", lines, (len(lines), 2, 2))

    watch(sensor, "read", read)
    watch(sensor, "lines", drew)


def _watch_task(task: Task, world: World) -> None:
    name, outcomes = type(task).__name__, world.spec.outcomes
    require(set(task.successes) <= set(outcomes), f"{name}.successes must be among {outcomes}")

    def judged(verdict: tuple[Floats, Ints], _: Measurements) -> None:
        require(isinstance(verdict, tuple), f"{name}.judge() must give rewards and outcomes")
        require_array(f"the reward from {name}.judge()", verdict[0], (world.copies,))
        require_array(f"the outcome from {name}.judge()", verdict[1], (world.copies,), "iu")
        require_outcomes(f"{name}.judge()", verdict[1], outcomes)

    watch(task, "judge", judged)
