"""Checks a new rig: moves it gently while its pole hangs, and says what its readings get wrong.

No mass or length is needed. The pivot of any hanging pole drags it by the same law,

    swing'' = ω² (pivot'' / g − swing),

and the pole shows its own ω. So the readings of the two encoders must agree, in sign and in scale.
"""

import math
from dataclasses import dataclass, field
from time import perf_counter
from typing import NamedTuple

import numpy as np

from robosim.arrays import Floats
from robosim.device.link import Fault, Link

REST = (
    2.0  # seconds for which the rig is watched before it is pushed, and after: a long pole's swing
)
PUSHES = (0.08, -0.04, 0.06, -0.1, 0.04, -0.08, 0.1, -0.06)  # seconds each, signed by direction
DRIVE_STEP = 0.1  # the drive rises by this share at a time, until the rig clearly moves
CLEAR_SWING, MOST_SWING = 0.1, 0.5  # radians
CLEAR_TRAVEL, MOST_TRAVEL = 0.08, 0.8  # shares of the scene's limit
# Seconds over which the encoders' counts are averaged: few to time a push, more to weigh a swing.
BRIEFLY, BROADLY = 0.1, 0.3
LONGEST_DELAY = 0.3  # seconds that are searched
CLEAR = 0.4  # the share of an acceleration that the drive explains, if it has any effect

# What a sound rig keeps within.
RATE_ERROR = 0.05  # of the scene's
JITTER = 0.35  # of a tick, as a standard deviation
MISSED = 0.05  # of the ticks
DELAY = 0.055  # seconds, with the motor's own lag
POLE_ZERO = math.radians(2)
BASE_ZERO = 0.25  # of the scene's limit
SCALE_ERROR = 0.1


class Expected(NamedTuple):
    """What the scene says of a rig. Its base is the part that the motor moves."""

    base: str  # "cart" or "arm"
    unit: str  # of the base's position
    limit: float  # of that position
    lever: float  # metres that the pivot moves for each unit, towards a positive lean
    dt: float
    gravity: float


class Row(NamedTuple):
    """One reading."""

    arrival: float  # seconds, by the host's clock
    tick: int
    position: float
    angle: float
    drive: float  # that was asked for just before it


class Response(NamedTuple):
    """How a position's acceleration answers to the drive."""

    gain: float
    delay: float  # seconds
    explained: float  # the share that the drive explains, of what nothing else does

    @property
    def is_clear(self) -> bool:
        return self.explained > CLEAR


@dataclass
class Findings:
    """The figures that could be measured, and words for each problem, by its name."""

    figures: dict[str, float] = field(default_factory=dict)
    problems: dict[str, str] = field(default_factory=dict)


class _Halt(Exception):
    """The rig must move no more. The arguments are a problem's name and its words."""


class _TooFar(_Halt):
    """The base is near the scene's limit."""


class Checkup:
    """One check of an open device. However `run` ends, the motor is cut."""

    def __init__(self, link: Link, rig: Expected, max_drive: float) -> None:
        self.link, self.rig, self.max_drive = link, rig, max_drive
        self.rows: list[Row] = []
        self.found = Findings()

    def run(self) -> Findings:
        """Watch the rig at rest, and push it only if that shows its clock to be right."""
        try:
            self.link.reset()
            self._watch_at_rest()
            drive = self._find_gentle_drive()
            shaken = self._shake(drive)
        except Fault as fault:
            self.found.problems["fault"] = f"The check could not go on: {fault}."
        except _Halt as halt:
            self.found.problems.update([halt.args])
        else:
            self.link.stop()
            self._judge_motion(shaken, drive)
        finally:
            self.link.stop()
        if len(self.rows) > 10:
            self._judge_regularity()
        return self.found

    # Moving the rig

    def _step(self, drive: float) -> None:
        tick, (position, angle) = self.link.step(drive)
        if self.rows and tick <= self.rows[-1].tick:
            counts = f"from {self.rows[-1].tick} to {tick}"
            raise _Halt("ticks", f"The count of ticks went {counts}. It must rise at every tick.")
        self.rows.append(Row(perf_counter(), tick, position, angle, drive))
        if abs(position) > MOST_TRAVEL * self.rig.limit:
            base, unit, limit, *_ = self.rig
            raise _TooFar(
                "limit",
                f"The {base} read {position:.3g} {unit}, and the scene's limit is {limit:g} "
                f"{unit}, so the check stopped. If it is not really there, its encoder's zero is "
                "wrong, or its scale is too large. If it is, the track may slope, or the motor "
                "may run only one way.",
            )

    def _hold(self, drive: float, seconds: float) -> None:
        """Keep to a drive for a number of ticks, however many of them are missed."""
        until = self.rows[-1].tick + max(1, round(seconds / self.rig.dt))
        while self.rows[-1].tick < until:
            self._step(drive)

    def _push(self, drive: float, seconds: float) -> Floats:
        """Push out and back so as to end near the start. Return the travel and the swing."""
        start = len(self.rows) - 1
        for sign in (1, -1, -1, 1, 0):
            self._hold(sign * drive, seconds)
        return np.ptp(_positions(self.rows[start:]), axis=0)

    def _watch_at_rest(self) -> None:
        self._step(0)
        ends = perf_counter() + REST * (1 + RATE_ERROR)
        while perf_counter() < ends or len(self.rows) <= 10:
            self._step(0)
        self._judge_zeros()
        self._judge_rate()
        if (sway := np.ptp(_positions(self.rows)[:, 1])) > MOST_SWING:
            raise _Halt(
                "still",
                f"With the motor off, the pole's reading ranged over {sway:.3g} radians. A reset "
                "should wait until the pole hangs still. If it did hang still, its encoder is "
                "noisy, or its scale is too large.",
            )

    def _find_gentle_drive(self) -> float:
        """Return the least drive that clearly moves the rig, or the most that is allowed."""
        sway = np.ptp(_positions(self.rows)[:, 1])
        for drive in np.arange(DRIVE_STEP, self.max_drive - 1e-9, DRIVE_STEP):
            travel, swing = self._push(drive, PUSHES[0])
            if travel > CLEAR_TRAVEL * self.rig.limit or swing > sway + CLEAR_SWING:
                return float(drive)
        return self.max_drive

    def _shake(self, drive: float) -> list[Row]:
        """Push to and fro, and then watch. Return the readings."""
        start = len(self.rows)
        try:
            for seconds in PUSHES:
                _, swing = self._push(math.copysign(drive, seconds), abs(seconds))
                if swing > MOST_SWING:
                    break
            self._hold(0, REST / 2)
        except _TooFar:  # a cart with little friction may drift there, and be sound
            if (self.rows[-1].tick - self.rows[start].tick) * self.rig.dt < REST / 4:
                raise
        return self.rows[start:]

    # Judging its readings

    def _judge_zeros(self) -> None:
        (base, unit, limit, *_), positions = self.rig, _positions(self.rows)
        position, angle = positions[0, 0], (positions[:, 1].min() + positions[:, 1].max()) / 2
        self.found.figures["pole_zero"] = error = float(angle) % math.tau - math.pi
        if abs(error) > POLE_ZERO:
            self.found.problems["pole zero"] = (
                f"The hanging pole reads {angle:.4g}, which is {abs(math.degrees(error)):.0f}° "
                "from π. Angles are in radians from upright, so its encoder's zero is wrong, or "
                "its scale is. The pole must hang freely when its zero is taken."
            )
        if abs(position) > BASE_ZERO * limit:
            self.found.problems[f"{base} zero"] = (
                f"After a reset the {base} reads {position:.3g} {unit}. It should start in the "
                "middle, and read 0 there."
            )

    def _judge_rate(self) -> None:
        period, _ = _clock_of(self.rows)
        self.found.figures["rate"] = 1 / period
        if abs(period / self.rig.dt - 1) > RATE_ERROR:
            raise _Halt(
                "rate",
                f"The rig ticks {1 / period:.3g} times a second, and the scene expects "
                f"{1 / self.rig.dt:.3g}. Change the rig's clock, or add --set dt={period:.2g}. "
                "Until they agree, the check does not move it.",
            )

    def _judge_regularity(self) -> None:
        period, jitter = _clock_of(self.rows)
        missed = 1 - len(self.rows) / (self.rows[-1].tick - self.rows[0].tick + 1)
        self.found.figures |= {"rate": 1 / period, "jitter": jitter, "missed": missed}
        if jitter > JITTER * period:
            self.found.problems["jitter"] = (
                f"Readings arrive unevenly, by {1000 * jitter:.0f} ms in a tick of "
                f"{1000 * period:.0f}. Close busy programs, and use a cable with no hub."
            )
        if missed > MISSED:
            self.found.problems["missed"] = (
                f"{missed:.0%} of the ticks were missed, because a reading and the next step took "
                "longer than a tick. Close busy programs, lower the USB adapter's latency, or "
                "lengthen the tick."
            )

    def _judge_motion(self, rows: list[Row], drive: float) -> None:
        (base, _, _, lever, dt, _), problems = self.rig, self.found.problems
        motion = Motion(rows, dt, BRIEFLY)
        of_base, of_pole = motion.response(0), motion.response(1)
        self.found.figures["drive"] = drive
        one_way = Motion([row._replace(drive=abs(row.drive)) for row in rows], dt, BRIEFLY)
        if one_way.response(0).explained > max(of_base.explained, CLEAR):
            problems["direction"] = (
                f"The {base} goes the same way whatever the drive's sign. Check the wire to the "
                "driver's direction pin, and both of the encoder's signals."
            )
            return
        if not (of_base.is_clear or of_pole.is_clear):
            problems["motor"] = (
                f"Neither reading answered to {drive:.0%} of the full drive. If the {base} stood "
                "still, check the motor's power, its driver's wires, and that nothing jams it; a "
                "stiff rig may need more, by --set max_drive. If it moved, check the encoders."
            )
            return
        self.found.figures["delay"] = delay = (of_base if of_base.is_clear else of_pole).delay
        if delay > DELAY:
            problems["delay"] = (
                f"The motor answers {1000 * delay:.0f} ms after a step is sent, and a pole is hard "
                f"to balance past {1000 * DELAY:.0f}. Look for a filter, a queue or a soft start "
                "in the rig's program or its driver, and for a slack belt."
            )
        if not (of_base.is_clear and of_pole.is_clear):
            moved, stuck = (base, "pole") if of_base.is_clear else ("pole", base)
            problems[f"{stuck} encoder"] = (
                f"The {moved} answered to the motor, but the {stuck}'s reading did not. Check its "
                "encoder's power and both signals, and that its shaft does not slip or stick."
            )
            return
        # The readings also agree if all three signs are reversed: that rig is a mirror image.
        measured = self.rig.gravity * Motion(self.rows, dt, BROADLY).lever_over_gravity()
        if of_base.gain < 0 and measured * lever > 0:
            problems["motor sign"] = (
                "The two encoders agree, but a positive drive moves them backwards. Reverse the "
                "motor: swap its wires, or negate MOTOR_SIGN in the sketch."
            )
        elif measured * lever < 0:
            part, constant = (base, "CART") if of_base.gain < 0 else ("pole", "POLE")
            problems[f"{part} sign"] = (
                f"The {part}'s encoder counts backwards. Swap its A and B wires, or negate "
                f"{constant}_COUNTS in the sketch."
            )
        self.found.figures["scale"] = ratio = abs(measured / lever)
        if not 1 / (1 + SCALE_ERROR) < ratio < 1 + SCALE_ERROR:
            problems["scale"] = (
                f"The pole swung {ratio:.3g} times as far as the {base}'s motion explains. Either "
                f"the pole's encoder reads {ratio:.3g} times the truth, or the {base}'s reads "
                f"{1 / ratio:.3g} times it. Only you can tell which, by measuring."
            )
            if base == "arm":
                problems["scale"] += (
                    f" If both are right, the arm is {abs(measured):.3g} m long, and not the "
                    f"scene's {abs(lever):g} m."
                )


def _positions(rows: list[Row]) -> Floats:
    """Return a row of position and angle for each reading. The angle may have been wrapped."""
    return np.column_stack([[row.position for row in rows], np.unwrap([row.angle for row in rows])])


def _clock_of(rows: list[Row]) -> tuple[float, float]:
    """Return the seconds in a tick, and the spread of the arrivals, less the odd very late one."""
    ticks = np.array([row.tick - rows[0].tick for row in rows], float)
    arrivals = np.array([row.arrival for row in rows])
    period = np.polyfit(ticks, arrivals, 1)[0]
    early, late = np.percentile(arrivals - period * ticks, [5, 95])
    return float(period), float(late - early) / 3.29  # as for a normal distribution


class Motion:
    """Readings as smooth positions, speeds and accelerations, to which laws can be fitted.

    Every term of a law is smoothed alike, which leaves a linear law as it was.
    """

    def __init__(self, rows: list[Row], dt: float, smoothing: float) -> None:
        read = [row.tick - rows[0].tick for row in rows]
        ticks = np.arange(read[-1] + 1)
        positions = np.array([np.interp(ticks, read, column) for column in _positions(rows).T])
        positions -= positions.mean(axis=1, keepdims=True)
        # From each tick to the next. Through missed ticks, a rig keeps to its last drive.
        drives = np.repeat([row.drive for row in rows[:-1]], np.diff(read))
        drives[np.array(read[1:]) - 1] = [row.drive for row in rows[1:]]
        self._dt, self._drives = dt, drives
        self._window = np.hanning(round(smoothing / dt) + 2)
        speeds = (positions[:, 2:] - positions[:, :-2]) / (2 * dt)
        self.friction = self._smooth(np.sign(speeds[0]))
        self.positions = [self._smooth(series[1:-1]) for series in positions]
        self.speeds = [self._smooth(series) for series in speeds]
        self.accelerations = [self._smooth(np.diff(series, 2) / dt**2) for series in positions]

    def _smooth(self, series: Floats) -> Floats:
        return np.convolve(series, self._window / self._window.sum(), "valid")

    def _drive(self, delay: float) -> Floats:
        """Return the mean drive over the two ticks about each reading, had it come `delay` late."""
        ticks = np.arange(len(self._drives))
        late = np.interp(ticks - delay / self._dt, ticks, self._drives, left=0)
        return self._smooth((late[1:] + late[:-1]) / 2)

    def response(self, coordinate: int) -> Response:
        """Fit one acceleration to the drive, at the delay that fits best."""
        others = [self.positions[1], self.speeds[coordinate], self.friction]
        target = self.accelerations[coordinate]
        _, unexplained = _fit(target, others)
        delays = np.arange(0, LONGEST_DELAY, self._dt / 4)
        fits = [_fit(target, [self._drive(delay), *others]) for delay in delays]
        best = int(np.argmin([error for _, error in fits]))
        weights, error = fits[best]
        explained = 1 - error / unexplained if unexplained > 1e-12 else 0.0
        return Response(float(weights[0]), float(delays[best]), explained)

    def lever_over_gravity(self) -> float:
        """Fit swing'' = a base'' − ω² swing − c swing', and return a / ω²."""
        terms = [self.accelerations[0], self.positions[1], self.speeds[1]]
        (a, minus_omega_squared, *_), _ = _fit(self.accelerations[1], terms)
        return float(a / -minus_omega_squared)


def _fit(target: Floats, terms: list[Floats]) -> tuple[Floats, float]:
    """Return the least-squares weights of the terms and a constant, and the mean squared error."""
    table = np.column_stack([*terms, np.ones(len(target))])
    weights = np.linalg.lstsq(table, target)[0]
    return weights, float(np.mean((table @ weights - target) ** 2))
