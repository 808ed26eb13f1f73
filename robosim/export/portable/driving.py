"""Driving: from a laser scan and a goal to a speed and a turn rate."""

from typing import Any

import numpy as np

from robosim.abstraction.foresight import followed
from robosim.arrays import Flags
from robosim.export.portable.acting import Acting
from robosim.export.portable.scans import Unfit, resampled

ARRIVED = 0.4  # of the goal's radius, so that it stops well inside


class Driving(Acting):
    """A policy for a robot with a lidar. Call `reset` for each goal, and `drive` every `dt`."""

    mount: tuple[float, float, float]  # the lidar's x, y and yaw on the robot
    upside_down = False  # if the lidar is, then its angles run clockwise
    goal_radius: Any = None  # metres, unless it needs no goal
    farthest = np.inf  # metres; a goal beyond this is taken to be this far
    watched: Flags  # the beams that can change its choice

    def __init__(self, mount: tuple[float, float, float] | None = None) -> None:
        """Give a `mount` if the robot's lidar is not where the simulated one was."""
        self.mount = self.mount if mount is None else mount
        super().__init__()

    def reset(self) -> None:
        super().reset()
        self.stopped = ""  # why the last command was a stop, if it was not the policy's choice
        self.expected: dict[str, Any] = {"speed": 0.0, "turn_rate": 0.0}  # from the commands

    def drive(
        self,
        ranges: Any,
        angle_min: float,
        angle_increment: float,
        goal: Any = None,
        speed: float | None = None,
        turn_rate: float | None = None,
        range_min: float = 0.0,
        range_max: float = np.inf,
        **others: Any,
    ) -> tuple[float, float]:
        """Return a speed in m/s, and a turn rate in rad/s anticlockwise.

        The scan is a ROS LaserScan's: inf is clear, -inf too close, and NaN and 0 are lost. `goal`
        is metres ahead and to the left. `speed` and `turn_rate` are as measured. `others` are any
        more fields that are in `needs`.
        """
        if strays := set(others) - set(self.fields.by_name):
            raise TypeError(f"drive() takes no {min(strays)!r}")
        measured = {"speed": speed, "turn_rate": turn_rate}
        now = self.expected | {
            name: np.ravel(it)[0] for name, it in measured.items() if it is not None
        }
        if goal is not None:
            ahead, left = np.ravel(goal)
            distance = np.minimum(np.hypot(ahead, left), self.farthest)
            now |= {"goal_distance": distance, "goal_bearing": np.arctan2(left, ahead)}
        elif self.goal_radius:
            raise ValueError("this policy needs a goal, as goal=(ahead, left)")
        ranges, (x, y, yaw) = np.asarray(ranges, float).ravel(), self.mount
        if not np.isfinite([angle_min, angle_increment, *now.values()]).all():
            return self.stop("an angle, the goal or a speed is not a number")
        if self.goal_radius and now["goal_distance"] < ARRIVED * self.goal_radius:
            return self.stop("it is at the goal")
        if len(ranges) < 2:
            return self.stop("the scan has too few readings")
        angles = angle_min + angle_increment * np.arange(len(ranges))
        angles = yaw - angles if self.upside_down else yaw + angles
        lidar, limits = self.fields["ranges"], (range_min, range_max or np.inf)
        try:
            seen, close = resampled(ranges, angles, complex(x, y), lidar, self.watched, limits)
        except Unfit as reason:
            return self.stop(str(reason))

        action, (speed, turn_rate) = self.choose(self.row_of({"ranges": seen, **now, **others}))
        self.stopped, self.expected = "", {name: now[name] for name in measured}
        if (np.sign(speed) * np.cos(close) > 0.5).any():
            self.stopped, speed = "something is too close", 0.0
        return self.send(action, speed, turn_rate)

    def stop(self, reason: str = "it was told to") -> tuple[float, float]:
        """Return a stop, and remember it. Call this for a step in which you do not `drive`."""
        self.stopped = reason
        return self.send(-1, 0.0, 0.0)

    def send(self, action: int, *command: Any) -> tuple[float, float]:
        arriving = self.sent[-1] if self.pending else command
        for (name, now), wanted in zip(self.expected.items(), arriving, strict=True):
            self.expected[name] = followed(now, wanted, self.fields[name])[0]
        self.remember(action, command)
        return float(command[0]), float(command[1])
