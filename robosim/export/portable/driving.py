"""Driving: from a laser scan and a goal to a speed and a turn rate."""

import copy
from typing import Any

import numpy as np

from robosim.abstraction.foresight import followed
from robosim.abstraction.lidar import wrapped
from robosim.arrays import Flags
from robosim.export.portable.acting import Acting
from robosim.export.portable.scans import (
    NEARBY,
    TOO_CLOSE,
    Scan,
    Surroundings,
    Unfit,
    degrees,
    shortened,
)

ARRIVED = 0.4  # of the goal's radius, so that it stops well inside


class Driving(Acting):
    """A policy for a robot with a lidar. Call `reset` for each goal, and `drive` every `dt`."""

    mount: tuple[float, float, float]  # the lidar's x, y and yaw on the robot
    mount_from_file = False  # whether the robot's own description gave that
    upside_down = False  # if the lidar is, then its angles run clockwise
    goal_radius: Any = None  # metres, unless it needs no goal
    farthest = np.inf  # metres; a goal beyond this is taken to be this far
    watched: Flags  # the beams that can change its choice

    def __init__(
        self,
        mount: tuple[float, float, float] | None = None,
        *,
        upside_down: bool | None = None,
        no_return: float = np.inf,
        open_space: bool = False,
    ) -> None:
        """Give `mount` and `upside_down` if the robot's lidar is not as the simulated one was.

        `no_return` is what it reads where nothing is in range. With `open_space`, a scan that has
        no echo at all is believed, unless something should still be in view.
        """
        self.mount = self.mount if mount is None else mount
        self.upside_down = self.upside_down if upside_down is None else upside_down
        self.no_return, self.open_space = float(no_return), open_space
        self.pose: Any = None  # by odometry, at the last scan
        super().__init__()

    def reset(self) -> None:
        super().reset()
        self.stopped = ""  # why the last command was a stop, if it was not the policy's choice
        self.expected: dict[str, Any] = {"speed": 0.0, "turn_rate": 0.0}  # from the commands
        self.motion = dict(self.expected)  # at the last scan
        if self.pose is None:  # it may since have been anywhere
            self.surroundings = Surroundings()
        things = self.surroundings.things
        self.surroundings.things = things[np.abs(things) < self.fields["ranges"].radius + NEARBY]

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
        pose: Any = None,
        **others: Any,
    ) -> tuple[float, float]:
        """Return a speed in m/s, and a turn rate in rad/s anticlockwise.

        The scan is a ROS LaserScan's: inf is no return, -inf too close, and NaN and 0 are lost.
        `goal` is metres ahead and to the left. `speed` and `turn_rate` are as measured, and `pose`
        is the odometry's x, y and yaw. `others` are any more fields that are in `needs`.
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
        given = [angle_min, angle_increment, x, y, yaw, *now.values()]
        if not np.isfinite(given if pose is None else [*given, *pose]).all():
            return self.stop("an angle, the goal or a speed is not a number")
        self.surroundings.move(*self.moved(now, pose), complex(x, y))
        self.motion, self.pose = {name: now[name] for name in measured}, copy.copy(pose)
        if self.goal_radius and now["goal_distance"] < ARRIVED * self.goal_radius:
            return self.stop("it is at the goal")
        if len(ranges) < 2:
            return self.stop("the scan has too few readings")
        angles = angle_min + angle_increment * np.arange(len(ranges))
        angles = yaw - angles if self.upside_down else yaw + angles
        lidar, limits = self.fields["ranges"], (range_min, range_max or np.inf)
        try:
            scan = Scan(ranges, angles, complex(x, y), lidar, limits, self.no_return)
            seen = scan.resampled(self.watched)
            recalled = self.surroundings.recall(scan, self.open_space)
        except Unfit as reason:
            return self.stop(str(reason))
        seen = shortened(seen, recalled + scan.offset(), lidar)

        action, (speed, turn_rate) = self.choose(self.row_of({"ranges": seen, **now, **others}))
        self.stopped, self.expected = "", dict(self.motion)
        # It may only drive away from what is too close, and only a round body may turn meanwhile.
        close = angles[scan.kinds == TOO_CLOSE]
        if not (lidar.footprint and turn_rate):
            close = close[np.sign(speed) * np.cos(close) > -0.5]
        if len(close):
            return self.stop(f"something is too close at {degrees(close[len(close) // 2])}")
        return self.send(action, speed, turn_rate)

    def moved(self, now: dict[str, Any], pose: Any) -> tuple[complex, float]:
        """Return how far the robot has gone since the last scan, as seen from there, and turned."""
        if pose is not None and self.pose is not None:
            x, y, turn = np.subtract(pose, self.pose)
            return complex(x, y) * np.exp(-1j * self.pose[2]), float(wrapped(turn))
        covered = []
        for name, before in self.motion.items():  # it changed as fast as it could, and then held
            change = now[name] - before
            changing = min(abs(change) / self.fields[name].acceleration, self.dt)
            covered.append(now[name] * self.dt - change * changing / 2)
        distance, turn = covered
        return distance * np.exp(0.5j * turn), turn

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
