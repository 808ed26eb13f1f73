"""Drives a robot by a real lidar: from any scan and a goal to a speed and a turn rate.

Directions are from the robot's heading, and a place is ahead + i × left. A rover's exported Python
file holds a copy of this module, so it needs only numpy. c/driving.h is its twin.
"""

import copy
from typing import Any

import numpy as np

from robosim.abstraction.declaration import Field
from robosim.abstraction.fields import NEIGHBOURLY, TOUCHING
from robosim.abstraction.foresight import followed
from robosim.abstraction.lidar import wrapped
from robosim.arrays import Array, Flags, Floats, Ints
from robosim.export.standalone import StandalonePolicy

ARRIVED = 0.4  # of the goal's radius, so that it stops well inside
COARSEST = 0.27  # radians between readings, unless the policy learned with beams as far apart
HIDDEN = 0.9  # of the way to the line between two beams' hits; anything nearer hides between them
SHORTEST = 0.02  # metres; a shorter reading is a driver's code for an error
SHADOW = 0.35  # radians of the view that one of the robot's own posts may hide
SECTORS = 32  # all round the robot; it remembers the nearest thing in each
NEARBY = 1.0  # metres from the body, within which a thing that stops echoing is still there
SLACK = 0.1  # radians by which a remembered thing may be out of place
BREADTH = 0.05  # metres that a remembered thing reaches to each side, to meet the next one
VANISHING = 6  # sectors; if the things in so many vanish at once, it is the lidar that has failed

# What a reading is. Many drivers give NO_RETURN for a reading that failed, so it proves little.
ECHO, TOO_CLOSE, NO_RETURN, LOST, OWN_BODY, OUT_OF_VIEW = range(6)


class Unfit(Exception):
    """There is no safe way to drive by what was given."""


class DrivingPolicy(StandalonePolicy):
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
            self.surroundings = ScanMemory()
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
            name: np.ravel(value)[0] for name, value in measured.items() if value is not None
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


# From whatever lidar a robot has to the beams that the policy learned with.


class Scan:
    """One sweep of a lidar at `mount`. `lidar` is the simulated one, and knows the robot's body."""

    def __init__(
        self,
        ranges: Floats,
        angles: Floats,
        mount: complex,
        lidar: Field,
        limits: tuple[float, float] = (0.0, np.inf),
        no_return: float = np.inf,
    ) -> None:
        self.ranges, self.angles, self.mount, self.lidar = ranges, angles, mount, lidar
        self.range_min, self.range_max = limits
        self.step = abs(angles[1] - angles[0])
        if not 0 < self.step <= max(COARSEST, 1.5 * (lidar.angles[1] - lidar.angles[0])):
            raise Unfit("the scan has too few readings")
        self.all_round = self.step * (len(ranges) + 1.5) >= 2 * np.pi

        # Filters mark what they remove as range_max + 1. Some lidars do measure a little beyond.
        valid = (ranges >= max(self.range_min, SHORTEST)) & (ranges < self.range_max + 0.999)
        nothing = np.isclose(ranges, no_return, rtol=0, atol=1e-3, equal_nan=True)
        # What is too close is nearer than range_min. Only behind is that taken for the body.
        behind = (ranges < 0) & (np.cos(angles) < -0.5)
        depths = np.where(behind, self.range_min, ranges)
        own = (depths >= SHORTEST) & (depths < lidar.radius + abs(mount))
        own[own] = within_body(mount + depths[own] * np.exp(1j * angles[own]), lidar)
        self.kinds = np.select(
            [nothing | (ranges == np.inf), own, ranges < 0, valid],
            [NO_RETURN, OWN_BODY, TOO_CLOSE, ECHO],
            LOST,
        )

    def resampled(self, watched: Flags) -> Floats:
        """Return what `lidar` would have read. The policy cannot do without the `watched` beams."""
        beams, angles = np.array(self.lidar.angles), self.angles
        middle, half = (angles[0] + angles[-1]) / 2, abs(angles[-1] - angles[0]) / 2
        covered = np.abs(wrapped(beams - middle)) <= half + max(NEIGHBOURLY, self.step)
        if (watched & ~covered).any():
            raise Unfit(f"the scan does not cover {degrees(beams[watched & ~covered][0])}")

        ranges, places = self.distances(), positions(beams, angles)
        needed = np.isnan(ranges) & (places >= 0) & (places <= len(beams) - 1)
        needed[needed] = watched[np.floor(places[needed] + 0.5).astype(int)]
        if (blind := needed & self.amid(self.kinds == LOST, 2 * NEIGHBOURLY)).any():
            reading = f"{self.ranges[blind][0]:g}"
            raise Unfit(
                f"the scan has lost its readings at {degrees(angles[blind][0])}; if this lidar "
                f"reads {reading} only where nothing is in range, set no_return={reading}"
            )
        if (blind := needed & self.amid(np.isin(self.kinds, (LOST, OWN_BODY)), SHADOW)).any():
            raise Unfit(f"the robot's own body hides the view at {degrees(angles[blind][0])}")
        hits = (ranges * np.exp(1j * angles))[~np.isnan(ranges)] + self.offset()
        return along(beams, np.angle(hits), np.abs(hits).clip(TOUCHING, self.lidar.high))

    def offset(self) -> complex:
        """Return this lidar's place, from the simulated one's."""
        return self.mount - complex(*self.lidar.mount)

    def distances(self) -> Floats:
        """Return how far each reading is taken to reach, or NaN where that is unknown."""
        kinds, body = self.kinds, touching(self.angles, self.mount, self.lidar.radius)
        echoes = np.where(self.ranges < self.range_max, np.minimum(self.ranges, 1e3), 1e3)
        ranges = np.select(
            [kinds == ECHO, kinds == TOO_CLOSE, kinds == NO_RETURN], [echoes, body, 1e3], np.nan
        )
        # A lidar loses what is too near, so a gap between two near echoes is the wall between them.
        gap = np.isin(kinds, (NO_RETURN, LOST))
        before, after = self.ends_of(gap)
        numbers, width = np.arange(len(ranges)), (before + after) * self.step
        sides = np.array([numbers - before, numbers + after])
        borders = np.where(self.kinds_at(sides) == ECHO, echoes.take(sides, mode="wrap"), np.inf)
        near = borders.max(axis=0) < 1.5 * max(self.lidar.radius, self.range_min)
        wall = gap & near & (width < 2.5)
        ranges[wall] = np.maximum(borders.min(axis=0)[wall] * np.cos(width[wall] / 2), body[wall])
        return ranges

    def kinds_at(self, numbers: Ints) -> Ints:
        in_view = self.all_round | ((numbers >= 0) & (numbers < len(self.kinds)))
        return np.where(in_view, self.kinds.take(numbers, mode="wrap"), OUT_OF_VIEW)

    def ends_of(self, stretches: Flags) -> tuple[Ints, Ints]:
        """Return how many readings back, and how many on, each reading's stretch is over."""
        count, beyond = len(stretches), stretches & self.all_round
        others = np.flatnonzero(~np.r_[False, beyond, stretches, beyond, False]) - count - 1
        numbers = np.arange(count)
        following = others.searchsorted(numbers)
        return numbers - others[following - 1], others[following] - numbers

    def amid(self, stretches: Flags, widest: float) -> Flags:
        """Return the readings well inside any stretch of several that is wider than an angle."""
        before, after = self.ends_of(stretches)
        wide = before + after - 1 > max(1, int(widest / self.step))
        return stretches & wide & (np.minimum(before, after) > int(NEIGHBOURLY / self.step))


class ScanMemory:
    """What the lidar saw last, by which to tell open space from a thing that it has lost."""

    def __init__(self) -> None:
        self.things: Array = np.zeros(0, complex)  # their places, from the lidar
        self.leeway = 0.0  # metres that it may yet drive with no echo at all

    def move(self, shift: complex, turn: float, mount: complex) -> None:
        """Allow for the robot's motion since the last scan."""
        self.things = (self.things + mount - shift) * np.exp(-1j * turn) - mount
        self.leeway -= abs(shift)

    def recall(self, scan: Scan, open_space: bool) -> Array:
        """Take in a scan, and return the near things that it fails to show."""
        angles, distances = scan.angles, np.abs(self.things)
        aside = wrapped(np.angle(self.things) - (angles[0] + angles[-1]) / 2)
        numbers = np.floor(aside / (angles[1] - angles[0]) + len(angles) / 2).astype(int)
        slack = int(min(SLACK / scan.step, len(angles)))
        around = scan.kinds_at(numbers[:, None] + np.arange(-slack, slack + 1))
        kinds, near = around[:, slack], distances < scan.lidar.radius + NEARBY

        vanished = (around == NO_RETURN).all(axis=1)
        sure = min(scan.range_max, scan.lidar.high)  # so far off, anything should echo
        if empty := not (scan.kinds == ECHO).any():
            reach = sure if open_space or scan.range_max == np.inf else scan.range_max
            if vanished.sum() >= VANISHING or (vanished & (distances < 0.8 * reach)).any():
                self.leeway = 0.0
                raise Unfit("the scan has lost all that it saw")
            if self.leeway <= 0 and not open_space:
                raise Unfit("the scan has no echo; if nothing is in range here, set open_space")
        if (vanished & ~near & (distances < 0.8 * sure)).sum() >= VANISHING:
            raise Unfit("the scan has lost much of what it saw")

        shown = (kinds == ECHO) & (scan.ranges.take(numbers, mode="wrap") < distances + 0.05)
        missing = near & ~shown & np.isin(around, (NO_RETURN, LOST, OWN_BODY)).any(axis=1)
        recalled = self.things[missing]
        if not empty:
            hit = (scan.kinds == ECHO) & (scan.ranges < min(scan.range_max, 1e3))
            kept = self.things[missing | (near & (kinds == OUT_OF_VIEW))]
            self.things = nearest_of(np.r_[kept, scan.ranges[hit] * np.exp(1j * angles[hit])])
            self.leeway = 0.5 * (sure if scan.range_max == np.inf else scan.range_max)
        return recalled


def nearest_of(places: Array) -> Array:
    """Return the nearest place in each sector. Sectors begin where no usual reading lies."""
    sectors = np.floor(np.angle(places) * SECTORS / (2 * np.pi) + 0.4321) % SECTORS
    order = np.lexsort((np.abs(places).round(9), sectors))
    return places[order[np.unique(sectors[order], return_index=True)[1]]]


def shortened(seen: Floats, hits: Array, lidar: Field) -> Floats:
    """Return ranges that stop at some more hits, which are places from the simulated lidar."""
    beams, distances = np.array(lidar.angles), np.abs(hits).clip(TOUCHING, lidar.high)[:, None]
    apart = np.abs(positions(beams, np.angle(hits))[:, None] - np.arange(len(beams)))
    stopped = apart <= 0.5 + BREADTH / distances / (beams[1] - beams[0])
    return np.minimum(seen, np.where(stopped, distances, np.inf).min(axis=0, initial=np.inf))


def within_body(places: Array, lidar: Field) -> Flags:
    """Return which places lie inside the footprint: a line ahead crosses an odd number of sides."""
    if not lidar.footprint:
        return np.abs(places) < lidar.radius - TOUCHING
    starts = np.array([complex(*corner) for corner in lidar.footprint]) - places[:, None]
    ends = np.roll(starts, 1, axis=1)
    across = (starts.imag > 0) != (ends.imag > 0)
    ahead = ((starts.conj() * ends).imag > 0) == (ends.imag > 0)
    return (across & ahead).sum(axis=1) % 2 == 1


def degrees(angle: Floats) -> str:
    return f"{np.degrees(wrapped(angle)):.0f}°"


def along(beams: Floats, directions: Floats, distances: Floats) -> Floats:
    """Return a range for each beam: that of the reading nearest to it, unless one hides beside it.

    The shortest reading around each beam would bring every slanting wall nearer than it is.
    """
    places = positions(beams, directions)
    inside = (places >= -0.5) & (places < len(beams) - 0.5)
    if not inside.any():
        raise Unfit("the scan has too few readings")
    places, distances = places[inside], distances[inside]
    owner = np.floor(places + 0.5).astype(int)
    order = np.lexsort((np.abs(places - owner).round(6), owner))
    filled, firsts = np.unique(owner[order], return_index=True)
    seen = distances[order[firsts]]
    numbers = np.arange(len(beams))  # a beam with no reading takes the shorter of those beside it
    before, after = filled.searchsorted(numbers, "right") - 1, filled.searchsorted(numbers)
    seen = np.minimum(seen.take(before, mode="clip"), seen.take(after, mode="clip"))

    line = 1 / np.interp(places, numbers, 1 / seen)  # where a flat wall would be
    hidden = distances < HIDDEN * line
    np.minimum.at(seen, owner[hidden], distances[hidden])
    return seen


def positions(beams: Floats, directions: Floats) -> Floats:
    """Return each direction's place among the beams, which are at the whole numbers."""
    offsets = wrapped(directions - (beams[0] + beams[-1]) / 2) / (beams[1] - beams[0])
    return offsets + (len(beams) - 1) / 2


def touching(angles: Floats, mount: complex, radius: float) -> Floats:
    """Return the range at which each beam leaves the circle around the body."""
    start = mount * np.exp(-1j * angles)
    return np.maximum(np.sqrt(np.maximum(radius**2 - start.imag**2, 0)) - start.real, TOUCHING)
