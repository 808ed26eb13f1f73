"""How a pendulum is shown: drawn as it moves, and plotted and measured over an episode.

A small rig is drawn magnified, so that cameras, labels and lines suit every rig alike.
"""

import math
from collections.abc import Iterator
from itertools import pairwise
from typing import ClassVar

import numpy as np

from robosim import palette
from robosim.arrays import Data, Floats
from robosim.errors import BadInput
from robosim.geometry import solids
from robosim.geometry.solids import Drawing, Group, Label, Lines, Patch, Solid, Vector, Viewpoint
from robosim.kinds.pendulum.scene import ARM, CART, Base
from robosim.spec import Spec
from robosim.world.episode import Episode, Measure, Signal
from robosim.world.looks import Editable, Editor, Looks, Snapshot
from robosim.world.timing import steps_in

FRONT = -0.2  # the pole swings in front of the track
SHOVE = 0.6  # rad/s for a pole of 1 m; a shorter one falls faster, and is shoved harder
STRETCH = 1.25  # by which a button lengthens the pole
STAY = 0.5  # seconds within the band, without which a pole is only passing through it
PUSH_SHOWN = 0.4  # seconds after its end, since a push may be shorter than a film's frame
LIT, FORCE, LIMIT = (30, 190, 110), (70, 150, 255), (255, 100, 100)
STEEL, BRASS, CASE = (196, 202, 212), (190, 150, 60), (78, 88, 108)
ALONG_X, ALONG_Y = solids.rotation(pitch=np.pi / 2), solids.rotation(roll=np.pi / 2)

_EDITABLE = (
    Editable("tip_mass", "Tip weight, kg", 0.001, 1000),
    Editable("push.force", "Pushes from outside, N", 0.5, 1000),
    Editable("delay", "Delay, steps", 1, 100),
    Editable("time_limit", "Time limit, s", 1.0, 1e6),
)
CART_EDITABLE = (
    Editable("pole_length", "Pole length, m", 0.1, 20),
    Editable("pole_mass", "Pole mass, kg", 0.01, 1000),
    Editable("force", "Force, N", 0.5, 1000),
    Editable("gravity", "Gravity, m/s²", 0.1, 100),
    Editable("friction", "Friction", 0.01, 2),
    *_EDITABLE,
)
FURUTA_EDITABLE = (
    Editable("pole_length", "Pole length, m", 0.001, 20),
    Editable("pole_mass", "Pole mass, kg", 0.001, 1000),
    Editable("torque", "Torque, N·m", 0.001, 1000),
    Editable("gravity", "Gravity, m/s²", 0.1, 100),
    *_EDITABLE,
)


class PendulumEditor(Editor):
    """A weight or a length that was set by hand stays for later tries, and in a saved scene."""

    body = ("pole_length", "tip_mass")

    @staticmethod
    def rearranges(change: Data) -> bool:
        return "shove" not in change

    @staticmethod
    def moved(scene: Data, change: Data) -> Data:
        return change


class PendulumLooks(Looks):
    """The pole, the forces on its base, and what a person can do to it."""

    base: ClassVar[Base]
    angles, speed, fastest = ("angle",), 1.0, 1
    hint = "A shove sets the pole turning. A weight or another length stays until you change it."
    buttons = (
        *("Shove the pole left", "Shove the pole right"),
        *("Hang or remove a weight", "Lengthen the pole", "Shorten the pole"),
    )

    def __init__(self, spec: Spec, scenery: Data, zoom: float) -> None:
        super().__init__(spec, scenery)
        # The stand has room for one stretch, and grows after that.
        longest = max(scenery["pole_length"], scenery["length_by_hand"] / STRETCH)
        self._zoom, self._length = zoom, zoom * round(longest, 9)
        steps, beyond = scenery["hold"]
        if steps > 1:
            self.barred = (
                f"Beyond {math.degrees(beyond):.0f}° from upright a push is held: a table may "
                f"change it only every {steps} steps."
            )

    def glide(self, before: Data, after: Data, share: float) -> Data:
        jumps = {key: after[key] for key in (self.base.effort, "push", "pole_length", "tip_mass")}
        return super().glide(before, after, share) | jumps

    def _hinge(self, now: Snapshot) -> Drawing:
        """Return the pole and its marks, about the origin. It leans towards +x, and faces −y."""
        look, tilt, swings = now.look, self.scenery["angle_limit"], self.scenery["swings"]
        length, colour = self._zoom * look["pole_length"], now.ending[1] if now.ending else None
        pole: Drawing = {
            "rod": Solid(
                "cylinder", (0.06, 0.06, length), colour or palette.GOAL, (0, 0, length / 2)
            )
        }
        if look["tip_mass"]:
            across = 0.1 + 0.1 * min(3, look["tip_mass"] / self.scenery["pole_mass"]) ** (1 / 3)
            pole["weight"] = Solid("sphere", (across, across, across), CASE, (0, 0, length))
        drawing: Drawing = {
            "hub": _disc(0.13, 0.09, palette.DARK, (0, 0, 0)),
            "pin": _disc(0.05, 0.11, STEEL, (0, 0, 0)),
            "pole": Group(pole, rotation=solids.rotation(pitch=look["angle"])),
            "label": Label(now.ending[0], (0, 0, 1.3 * length)) if now.ending else None,
        }
        if tilt < np.pi:
            limits = _fan(1.2 * length, -tilt, tilt)[:, [0, -1]].swapaxes(0, 1)
            drawing["limits"] = Lines(limits, LIMIT, 0.012)
        for bins, index in now.bins:
            if bins.axis.feature.removeprefix("coming_") == "angle":
                widest, reach = (np.pi, 1.05) if swings else (tilt, 1.2)
                low, high = np.clip(bins.interval(index), -widest, widest)
                drawing["angle bin"] = Patch(_fan(reach * length, low, high), LIT, 0.75)
        return drawing

    def _arrows(self, now: Snapshot, gap: float) -> Drawing:
        """Return the motor's effort and any push, which point at the origin from `gap` away."""
        drawing: Drawing = {}
        if share := now.look[self.base.effort] / self.scenery[self.base.effort]:
            drawing["force"] = Lines(_arrow(0.4 * share, gap, 0), FORCE, 0.045)
        recent = now.past[-math.ceil(PUSH_SHOWN / self.spec.dt) :]
        if push := now.look["push"] or max(
            (look["push"] for look, _ in recent), key=abs, default=0
        ):
            drawing["push"] = Lines(_arrow(math.copysign(0.6, push), gap, 0.2), LIMIT, 0.05)
            place = math.copysign(0.62, -push), 0, 0.3
            drawing["push label"] = Label(f"push {abs(push):.3g} N", place)
        return drawing

    def legend(self, now: Snapshot) -> Iterator[str]:
        effort = self.base.effort
        yield f"The blue arrow is the motor's {effort}, and a red one is a push from outside."
        if self.scenery["angle_limit"] < np.pi:
            when = ", once it is up" if self.scenery["swings"] else ""
            yield f"The pole must stay between the red lines{when}."
        if any(bins.axis.feature.removeprefix("coming_") == "angle" for bins, _ in now.bins):
            position = "the cart's position and " if self.base is CART else ""
            yield f"Green marks the state's bins for {position}the pole's angle."
            yield self.barred

    def curve(self, looks: list[Data]) -> tuple[str, Floats]:
        angles = np.array([look["angle"] for look in looks])
        if self.scenery["swings"]:  # so that upright is 0 after any number of turns
            return "degrees from upright", np.degrees(np.abs(angles))
        return "pole angle (°)", np.degrees(np.unwrap(angles))

    def posed(self, positions: Data, drive: float) -> Data:
        effort = self.base.effort
        sizes = {key: self.scenery[key] for key in ("pole_length", "tip_mass")}
        return positions | sizes | {effort: drive * self.scenery[effort], "push": 0.0}

    def pressed(self, button: str, look: Data) -> tuple[Data, str]:
        if button.startswith("Shove"):
            shove = SHOVE / min(1, look["pole_length"]) ** 0.5
            return {"shove": shove if button.endswith("right") else -shove}, "shoved the pole"
        if button.startswith("Hang"):
            if look["tip_mass"]:
                return {"tip_mass": 0.0}, "took the weight off"
            mass = self.scenery["pole_mass"]
            return {"tip_mass": mass}, f"hung {1000 * mass:.4g} g on the pole"
        stretch = STRETCH if button.startswith("Lengthen") else 1 / STRETCH
        length = round(min(max(look["pole_length"] * stretch, 0.05), 20), 4)
        if length == look["pole_length"]:
            raise BadInput(f"The pole is at its limit of {length:g} m.")
        return {"pole_length": length}, f"made the pole {length:.3g} m long"


class CartPoleLooks(PendulumLooks):
    """A cart on two rails, which a motor at one end pulls by a belt."""

    base = CART

    def __init__(self, spec: Spec, scenery: Data) -> None:
        size = math.sqrt(scenery["track_limit"] / 2.4 * scenery["pole_length"])
        super().__init__(spec, scenery, zoom=max(1, 0.8 / size))
        self._limit, length = self._zoom * scenery["track_limit"], self._length
        self._level = 0.3 + (STRETCH * length if scenery["swings"] else 0)
        away = max(3.05 * (self._limit + 0.6), 3.7 * length + 2 * self._level)
        height = self._level + (-length / 5 if scenery["swings"] else length / 4)
        eye = (-0.4 * away, -0.88 * away, height + 0.26 * away)
        self.viewpoint = Viewpoint(eye, (-0.12 * self._limit, 0, height))
        self.close_up = 5 * length

    def fixed(self) -> Drawing:
        end, level = self._limit + 0.42, self._level  # where the pulleys are
        ends, beam = (-end, end), (2 * end + 0.3, 0.06, 0.26)
        posts = ends if self._limit < 2 else np.linspace(-end, end, min(round(end), 100) + 2)
        marks = np.linspace(-self._limit, self._limit, 2 * min(round(2 * self._limit), 200) + 1)
        return {
            "floor": Solid("box", (2 * end + 0.8, 1.4, 0.08), palette.LIGHT, (0, 0, -0.042)),
            "posts": [
                Solid("box", (0.1, 0.1, level), palette.WALL, (x, 0.23, level / 2)) for x in posts
            ],
            "feet": [Solid("box", (0.2, 0.7, 0.05), CASE, (x, 0.2, 0.025)) for x in posts],
            "beam": Solid("box", beam, STEEL, (0, 0.15, level)),
            "marks": [
                Solid("box", (0.012, 0.064, 0.264), palette.WALL, (x, 0.15, level)) for x in marks
            ],
            "rail": Solid(
                "cylinder", (0.05, 0.05, 2 * end - 0.3), palette.LIGHT, (0, 0, level), ALONG_X
            ),
            "belt": [
                Solid("box", (2 * end, 0.05, 0.014), palette.DARK, (0, 0.06, level + z))
                for z in (-0.085, 0.085)
            ],
            "pulleys": [_disc(0.184, 0.1, BRASS, (x, 0.06, level)) for x in ends],
            "axles": [_disc(0.05, 0.14, palette.DARK, (x, 0.06, level)) for x in ends],
            "motor": [
                _disc(0.3, 0.42, palette.DARK, (-end, 0.44, level + 0.03)),
                _disc(0.31, 0.08, STEEL, (-end, 0.3, level + 0.03)),
            ],
            "stops": [
                Solid("box", (0.06, 0.2, 0.13), palette.OBSTACLE, (way * (end - 0.15), 0.03, level))
                for way in (-1, 1)
            ],
        }

    def followed(self, x: float, y: float) -> Viewpoint:
        """From the front, so that the pole's angle is true. The beam's marks show the motion."""
        height = self._level + max(1.3 * self._length, 0.7) + 0.3  # with some of the floor
        away, z = 1.8 * height, height / 2 - 0.22
        if self._limit < 0.6 * height:  # the whole track fits
            x, away, z = 0.0, 1.1 * away, z + 0.1
        return Viewpoint((x - 0.1 * away, -0.97 * away, z + 0.22 * away), (x, 0.0, z))

    def place(self, look: Data) -> tuple[float, float]:
        return self._zoom * float(look["position"]), 0.0

    def draw(self, now: Snapshot) -> Drawing:
        cart: Drawing = {
            "body": Solid("box", (0.48, 0.22, 0.22), palette.ROBOT),
            "encoder": _disc(0.18, 0.06, CASE, (0, -0.13, 0)),
            "hinge": Group(self._hinge(now), (0, FRONT, 0)),
        }
        cart |= self._arrows(now, gap=0.26)
        drawing: Drawing = {"cart": Group(cart, (*self.place(now.look), self._level))}
        for bins, index in now.bins:
            if bins.axis.feature.removeprefix("coming_") == "position":
                limit = self.scenery["track_limit"]
                ends = np.clip(bins.interval(index), -limit, limit)
                edges = np.array([-limit, *bins.edges, limit])
                drawing["position bin"] = Patch(_across(self._zoom * ends), LIT, 0.55)
                drawing["edges"] = Lines(_across(self._zoom * edges), palette.WALL, 0.012)
        return drawing


class FurutaLooks(PendulumLooks):
    """A cube with the motor in it, and on top the arm. At 0 the arm points at the viewer."""

    base = ARM

    def __init__(self, spec: Spec, scenery: Data) -> None:
        super().__init__(spec, scenery, zoom=0.85 / scenery["arm_length"])
        self._level = max(1.3, 0.2 + STRETCH * self._length)
        away = 2.25 * (self._level + max(1.3 * self._length, 0.6))
        target = (0.0, -0.3, (self._level + self._length) / 2)
        self.viewpoint = Viewpoint((-0.3 * away, -0.92 * away, target[2] + 0.34 * away), target)
        self.close_up = 0.8 * away

    def fixed(self) -> Drawing:
        top, limit = self._level - 0.26, self.scenery["arm_limit"]
        stand = top - 0.96
        stops = solids.arc(0.42, -limit - 0.25, limit + 0.25, 2 if limit < 2.8 else 0)
        return {
            "floor": Solid("cylinder", (2.4, 2.4, 0.08), palette.LIGHT, (0, 0, -0.042)),
            "foot": Solid("cylinder", (1.3, 1.3, 0.05), palette.WALL, (0, 0, 0.025)),
            "stand": Solid("cylinder", (0.5, 0.5, stand), STEEL, (0, 0, stand / 2)),
            "cube": Solid("box", (0.96, 0.96, 0.9), CASE, (0, 0, top - 0.51)),
            "light": Solid("box", (0.95, 0.95, 0.035), LIT, (0, 0, top - 0.045)),
            "lid": Solid("box", (0.96, 0.96, 0.03), CASE, (0, 0, top - 0.015)),
            "dial": Solid("cylinder", (0.72, 0.72, 0.02), STEEL, (0, 0, top + 0.01)),
            "stops": [
                Solid("cylinder", (0.07, 0.07, 0.3), palette.OBSTACLE, (y, -x, top + 0.15))
                for x, y, _ in stops
            ],
        }

    def draw(self, now: Snapshot) -> Drawing:
        end = (0, -0.85, 0)
        arm: Drawing = {
            "hub": Solid("cylinder", (0.34, 0.34, 0.14), palette.DARK, (0, 0, -0.18)),
            "body": Solid("box", (0.26, 0.46, 0.24), palette.ROBOT),
            "encoder": _disc(0.22, 0.1, palette.DARK, (0, 0.27, 0)),
            "shaft": _disc(0.06, 0.85, STEEL, (0, -0.425, 0)),
            "hinge": Group(self._hinge(now) | self._arrows(now, gap=0.1), end),
        }
        return {"arm": Group(arm, (0, 0, self._level), solids.rotation(now.look["arm_angle"]))}


def _disc(across: float, deep: float, colour: palette.Colour, place: Vector) -> Solid:
    """Return a cylinder whose face is towards the viewer."""
    return Solid("cylinder", (across, across, deep), colour, place, ALONG_Y)


def _arrow(length: float, gap: float, height: float) -> Floats:
    """Return an arrow that ends `gap` short of x = 0. A positive one points to the right."""
    way = math.copysign(1, length)
    barbs = [(-0.1 * way, 0, 0.07), (0, 0, 0), (-0.1 * way, 0, -0.07)]
    return np.add(solids.segments(barbs, [(-length, 0, 0), (0, 0, 0)]), (-gap * way, -0.1, height))


def _across(places: Floats) -> Floats:
    """Return a line across the floor at each place along the track."""
    return np.array([[(x, -0.55, 0.006), (x, 0.55, 0.006)] for x in places])


def _fan(radius: float, low: float, high: float) -> Floats:
    """Return the two edges of the sector that the pole sweeps between two angles."""
    rim = solids.arc(radius, low, high, 13)[:, [1, 2, 0]]
    return np.add([0 * rim, rim], (0, 0.02, 0))


class PendulumEpisode(Episode):
    """An episode as a control engineer reads it: true state, force, settling and effort."""

    base: ClassVar[Base]
    band = 1.0  # degrees from upright

    def commands(self) -> Floats | None:
        if self.actions.ndim == 2:
            return super().commands()
        return self.spec.command[0].high * np.array([[-1.0], [1.0]])[self.actions]

    def hidden(self) -> list[Signal]:
        state = [
            Signal(f"true_{name}", unit, self._true(name)) for name, unit in self.base.state.items()
        ]
        return [*state, *self._forces()]

    def plotted(self) -> list[Signal]:
        base, (force, push) = self.base, self._forces()
        return [
            Signal("pole angle", "°", np.degrees(self._true("angle")), settles=True),
            Signal("angular velocity", "°/s", np.degrees(self._true("angular_velocity"))),
            Signal(f"{base.name} position", base.unit, self._true(base.position)),
            Signal(f"{base.name} velocity", f"{base.unit}/s", self._true(base.speed)),
            force,
            *([push] if push.values.any() else []),
        ]

    def measures(self, band: float | None) -> list[Measure]:
        """Settling is timed from the start, and recovery from each push, each up to the next."""
        assert band
        dt, angles = self.spec.dt, np.degrees(self._true("angle"))
        force, push = (signal.values for signal in self._forces())
        pushes = np.flatnonzero((push != 0) & (np.diff(np.sign(push), prepend=0) != 0)).tolist()
        spans = list(pairwise([0, *pushes, len(force)]))
        times = [settling_time(angles[first : last + 1], dt, band) for first, last in spans]
        if self.outcome == "fall":
            times[-1] = None
        elif pushes and len(force) - pushes[-1] < pushes[0]:
            times.pop()  # the episode ended before the last push had had its full time
        settling, *recoveries = times
        known = [time for time in recoveries if time is not None]
        slowest = max(known) if known and known == recoveries else None
        return [
            Measure("settling_time", "s", settling),
            *([Measure("recovery_time", "s", slowest)] if recoveries else []),
            Measure(
                "control_effort",
                self.base.effort_unit.replace("·", "²·") + "²·s",
                float(force @ force * dt),
            ),
            Measure("largest_angle", "°", float(np.abs(angles).max())),
        ]

    def _true(self, name: str) -> Floats:
        return np.array([look[name] for look in self.looks])

    def _forces(self) -> list[Signal]:
        """Return the motor's force, after any delay and limit, and the push from outside."""
        units = {self.base.effort: self.base.effort_unit, "push": "N"}
        return [Signal(name, unit, self._true(name)[1:]) for name, unit in units.items()]


class CartPoleEpisode(PendulumEpisode):
    base = CART


class FurutaEpisode(PendulumEpisode):
    base = ARM


def settling_time(values: Floats, dt: float, band: float) -> float | None:
    """Return the time of the first sample from which all are within `band` of 0, if they stay."""
    outside = np.flatnonzero(np.abs(values) > band)
    first = int(outside[-1]) + 1 if len(outside) else 0
    return round(first * dt, 9) if first + steps_in(STAY, dt) < len(values) else None
