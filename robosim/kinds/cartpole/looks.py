"""How a cart-pole is shown: drawn as it moves, and plotted and measured over an episode."""

import math
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from robosim import palette
from robosim.arrays import Data, Floats
from robosim.geometry import solids
from robosim.geometry.solids import Drawing, Group, Label, Lines, Patch, Solid, Viewpoint
from robosim.spec import Spec
from robosim.world.episode import Episode, Measure, Signal
from robosim.world.looks import Editable, Looks, Snapshot
from robosim.world.timing import steps_in

TRACK_HEIGHT, FRONT = 0.3, -0.16  # the pole swings in front of the track
SHOVE = 0.6  # rad/s
STAY = 0.5  # seconds within the band, without which a pole is only passing through it
PUSH_SHOWN = 0.4  # seconds after its end, since a push may be shorter than a film's frame
LIT, FORCE, LIMIT = (30, 190, 110), (70, 150, 255), (255, 100, 100)
EDITABLE = (
    Editable("pole_length", "Pole length, m", 0.1, 20),
    Editable("pole_mass", "Pole mass, kg", 0.01, 1000),
    Editable("force", "Force, N", 0.5, 1000),
    Editable("gravity", "Gravity, m/s²", 0.1, 100),
    Editable("friction", "Friction", 0.01, 2),
    Editable("push.force", "Pushes from outside, N", 0.5, 1000),
    Editable("delay", "Delay, steps", 1, 100),
    Editable("time_limit", "Time limit, s", 1.0, 1e6),
)


class CartPoleLooks(Looks):
    """A cart and its pole, with the forces on it and the bins of the state that it is in."""

    angles, speed, fastest = ("angle",), 1.0, 1
    hint = "A shove sets the pole turning."
    buttons = ("Shove the pole left", "Shove the pole right")

    def __init__(self, spec: Spec, scenery: Data) -> None:
        super().__init__(spec, scenery)
        self._limit, self._length = limit, length = scenery["track_limit"], scenery["pole_length"]
        self._level = TRACK_HEIGHT + (length if scenery["swings"] else 0)
        away = max(3.05 * (limit + 0.5), 4.6 * length + 2 * self._level)
        height = self._level + (0 if scenery["swings"] else length / 4)
        eye = (-0.48 * away, -0.83 * away, height + 0.28 * away)
        self.viewpoint, self.close_up = Viewpoint(eye, (-0.15 * limit, 0, height)), 5 * length

    def fixed(self) -> Drawing:
        end, level, stop = self._limit + 0.28, self._level, (0.08, 0.2, self._level + 0.15)
        post, posts = (
            (0.04, 0.04, level),
            np.linspace(-end, end, min(2 * round(end), 200) + 3)[1:-1],
        )
        return {
            "floor": Solid("box", (2 * end + 0.44, 1.4, 0.08), palette.LIGHT, (0, 0, -0.042)),
            "track": Solid("box", (2 * end, 0.04, 0.04), palette.WALL, (0, 0, level)),
            "posts": [Solid("box", post, palette.WALL, (x, 0.04, level / 2)) for x in posts],
            "stops": [
                Solid("box", stop, palette.OBSTACLE, (x, 0, stop[2] / 2)) for x in (-end, end)
            ],
        }

    def followed(self, x: float, y: float) -> Viewpoint:
        """From the front, so that the pole's angle is true. The track's posts show the motion."""
        height = self._level + max(1.2 * self._length, 0.7) + 0.3  # with some of the floor
        away, z = 1.8 * height, height / 2 - 0.22
        return Viewpoint((x - 0.1 * away, -0.97 * away, z + 0.22 * away), (x, 0.0, z))

    def place(self, look: Data) -> tuple[float, float]:
        return float(look["position"]), 0.0

    def glide(self, before: Data, after: Data, share: float) -> Data:
        return super().glide(before, after, share) | {key: after[key] for key in ("force", "push")}

    def draw(self, now: Snapshot) -> Drawing:
        length, tilt, swings = self._length, self.scenery["angle_limit"], self.scenery["swings"]
        colour = now.ending[1] if now.ending else palette.GOAL
        pole = Solid("cylinder", (0.06, 0.06, length), colour, (0, 0, length / 2))
        cart: Drawing = {
            "body": Solid("box", (0.48, 0.26, 0.2), palette.ROBOT),
            "hinge": Solid("sphere", (0.11, 0.11, 0.11), palette.DARK, (0, FRONT, 0)),
            "pole": Group({"rod": pole}, (0, FRONT, 0), solids.rotation(pitch=now.look["angle"])),
            "label": Label(now.ending[0], (0, 0, 1.3 * length)) if now.ending else None,
        }
        drawing: Drawing = {"cart": Group(cart, (*self.place(now.look), self._level))}
        if tilt < np.pi:
            limits = _fan(1.2 * length, -tilt, tilt)[:, [0, -1]].swapaxes(0, 1)
            cart["limits"] = Lines(limits, LIMIT, 0.012)
        if share := now.look["force"] / self.scenery["force"]:
            cart["force"] = Lines(_arrow(0.4 * share, 0.1, 0), FORCE, 0.045)
        if push := self._recent_push(now):
            cart["push"] = Lines(_arrow(math.copysign(0.6, push), 0.1, 0.2), LIMIT, 0.05)
            cart["push label"] = Label(
                f"push {abs(push):.3g} N", (math.copysign(0.62, -push), 0, 0.3)
            )
        for bins, index in now.bins:
            feature = bins.axis.feature.removeprefix("coming_")
            if feature == "angle":
                widest, reach = (np.pi, 1.05) if swings else (tilt, 1.2)
                low, high = np.clip(bins.interval(index), -widest, widest)
                cart["angle bin"] = Patch(_fan(reach * length, low, high), LIT, 0.75)
            elif feature == "position":
                ends = np.clip(bins.interval(index), -self._limit, self._limit)
                edges = _across([-self._limit, *bins.edges, self._limit])
                drawing["position bin"] = Patch(_across(ends.tolist()), LIT, 0.55)
                drawing["edges"] = Lines(edges, palette.WALL, 0.012)
        return drawing

    def legend(self, now: Snapshot) -> Iterator[str]:
        yield "The blue arrow is the motor's force, and a red one is a push from outside."
        if self.scenery["angle_limit"] < np.pi:
            when = ", once it is up" if self.scenery["swings"] else ""
            yield f"The pole must stay between the red lines{when}."
        if any(bins.axis.feature.removeprefix("coming_") == "angle" for bins, _ in now.bins):
            yield "Green marks the state's bins for the cart's position and the pole's angle."

    def _recent_push(self, now: Snapshot) -> float:
        recent = now.past[-math.ceil(PUSH_SHOWN / self.spec.dt) :]
        return now.look["push"] or max((look["push"] for look, _ in recent), key=abs, default=0.0)

    def curve(self, looks: list[Data]) -> tuple[str, Floats]:
        return "pole angle (°)", np.degrees(np.unwrap([look["angle"] for look in looks]))

    def pressed(self, button: str, look: Data) -> tuple[Data, str]:
        return {"shove": SHOVE if button.endswith("right") else -SHOVE}, "shoved the pole"


def _arrow(length: float, head: float, height: float) -> Floats:
    """Return an arrow that points at the cart's side. A positive one points to the right."""
    way = math.copysign(1, length)
    barbs = [(-head * way, 0, 0.7 * head), (0, 0, 0), (-head * way, 0, -0.7 * head)]
    return np.add(solids.segments(barbs, [(-length, 0, 0), (0, 0, 0)]), (-0.26 * way, -0.1, height))


def _across(places: list[float]) -> Floats:
    """Return a line across the floor at each place along the track."""
    return np.array([[(x, -0.55, 0.006), (x, 0.55, 0.006)] for x in places])


def _fan(radius: float, low: float, high: float) -> Floats:
    """Return the two edges of the sector that the pole sweeps between two angles."""
    rim = solids.arc(radius, low, high, 13)[:, [1, 2, 0]]
    return np.add([0 * rim, rim], (0, FRONT + 0.02, 0))


class CartPoleEpisode(Episode):
    """An episode as a control engineer reads it: true state, force, settling and effort."""

    band = 1.0  # degrees from upright

    def commands(self) -> Floats | None:
        if self.actions.ndim == 2:
            return super().commands()
        return self.spec.command[0].high * np.array([[-1.0], [1.0]])[self.actions]

    def hidden(self) -> list[Signal]:
        state = [
            Signal(f"true_{field.name}", field.unit, self._true(field.name))
            for field in self.spec.observation[:4]
        ]
        return [*state, *self._forces()]

    def plotted(self) -> list[Signal]:
        force, push = self._forces()
        return [
            Signal("pole angle", "°", np.degrees(self._true("angle")), settles=True),
            Signal("angular velocity", "°/s", np.degrees(self._true("angular_velocity"))),
            Signal("cart position", "m", self._true("position")),
            Signal("cart velocity", "m/s", self._true("velocity")),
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
            Measure("control_effort", "N²·s", float(force @ force * dt)),
            Measure("largest_angle", "°", float(np.abs(angles).max())),
        ]

    def _true(self, name: str) -> Floats:
        return np.array([look[name] for look in self.looks])

    def _forces(self) -> list[Signal]:
        """Return the motor's force, after any delay and limit, and the push from outside."""
        return [Signal(name, "N", self._true(name)[1:]) for name in ("force", "push")]


def settling_time(values: Floats, dt: float, band: float) -> float | None:
    """Return the time of the first sample from which all are within `band` of 0, if they stay."""
    outside = np.flatnonzero(np.abs(values) > band)
    first = int(outside[-1]) + 1 if len(outside) else 0
    return round(first * dt, 9) if first + steps_in(STAY, dt) < len(values) else None
