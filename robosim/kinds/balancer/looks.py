"""How a balancer is shown: on its floor, and as signals against time."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from robosim import palette
from robosim.arrays import Data, Floats
from robosim.errors import BadInput
from robosim.geometry.solids import Drawing, Group, Lines, Solid, Viewpoint, rotation, segments
from robosim.kinds.balancer.scene import DEPTH, TYRE, WIDTH
from robosim.spec import Spec
from robosim.world.episode import Episode, Measure, Signal
from robosim.world.floor_looks import ObstacleLooks, wheel
from robosim.world.looks import Editable, Snapshot

PUSH, WANTED = (255, 150, 40), (156, 66, 200)
SHOVE = 0.3  # m/s
SHOVES = {"Shove it forwards": SHOVE, "Shove it backwards": -SHOVE}
ORDERS = {"Faster": (0.25, 0), "Slower": (-0.25, 0), "Turn left": (0, 0.5), "Turn right": (0, -0.5)}
FASTEST = 2.0  # m/s or rad/s that the buttons can ask for
MOTIONS = {  # in m/s and rad/s
    "forward": (0.4, 0.0),
    "backward": (-0.4, 0.0),
    "turn left": (0.0, 1.5),
    "turn right": (0.0, -1.5),
    "stop": (0.0, 0.0),
}
EDITABLE = (
    Editable("push.force", "Push, N", 0.5, 1000),
    Editable("robot.mass", "Mass, kg", 0.1, 200),
    Editable("robot.torque", "Motor torque, N·m", 0.05, 1000),
    Editable("friction", "Friction", 0.05, 10),
    Editable("scatter", "Obstacles", 1, 200),
    Editable("time_limit", "Time limit, s", 1.0, 1e6),
)


class BalancerLooks(ObstacleLooks):
    """A balancer, with any push on it and the motion that is wanted of it."""

    speed, film_zoom, motions = 1.0, 0.8, tuple(MOTIONS)

    def __init__(self, spec: Spec, scenery: Data) -> None:
        robot = scenery["robot"]
        self._height, self._axle = robot["height"], robot["wheel_radius"]
        self._track = robot["track"]
        super().__init__(spec, scenery, self._axle, top := self._height + self._axle)
        self.close_up, self.label_height = 3.6 * top, 1.4 * top
        if scenery["has_goal"]:
            self.buttons = (*SHOVES, *self.buttons)
            self.close_up *= 1.5
        else:
            self.buttons, self.wide, self.fastest = (*SHOVES, *ORDERS), True, 1
            self.hint = "Shove it, or ask it for a motion until the episode ends."

    def seen_close(self, x: float = 0.0, y: float = 0.0, zoom: float = 1.0) -> Viewpoint:
        """From lower down than a rover, so that the lean shows."""
        away, z = self.close_up / zoom, self._axle + self._height / 2
        return Viewpoint((x - 0.3 * away, y - 0.85 * away, z + 0.4 * away), (x, y, z))

    def followed(self, x: float, y: float) -> Viewpoint:
        """Among obstacles it is seen from higher up, so that they do not hide it."""
        if not self.scenery["has_goal"]:
            return self.seen_close(x, y, 0.9)
        raised = ((x, y, z + self._height) for x, y, z in super().followed(x, y))
        return Viewpoint(*raised)

    def glide(self, before: Data, after: Data, share: float) -> Data:
        return super().glide(before, after, share) | {"wanted": after["wanted"]}

    def draw(self, now: Snapshot) -> Drawing:
        look = now.look
        lean = rotation(pitch=look["pitch"], roll=look["roll"])
        parts: Drawing = {
            "body": Group(self._body(look["wheels"]), (0, 0, self._axle), lean),
            "push": self._push(look),
            "wanted": self._way(*look["wanted"]),
        }
        drawing = self.robot(now, look["pose"][2], parts | self.rays(look))
        return drawing | {"ruling": self.ruling} | self.layout(now)

    def legend(self, now: Snapshot) -> Iterator[str]:
        yield from super().legend(now)
        yield "An orange arrow is a push."
        if any(now.look["wanted"]):
            yield "The purple line is the way that is wanted over the next second."
        yield from self.robot_legend(now)

    def plan(self, look: Data) -> Drawing | None:  # type: ignore[override]
        return super().plan(look) if self.scenery["has_goal"] else None

    def curve(self, looks: list[Data]) -> tuple[str, Floats]:
        return "pitch (°)", np.degrees([look["pitch"] for look in looks])

    def pressed(self, button: str, look: Data) -> tuple[Data, str]:
        if button in SHOVES:
            return {"shove": SHOVES[button]}, "shoved the robot"
        if button in ORDERS:
            wanted = np.add(look["wanted"], ORDERS[button]).clip(-FASTEST, FASTEST).tolist()
            if wanted == list(look["wanted"]):
                raise BadInput(f"The most that it can be asked for is {FASTEST:g} m/s or rad/s.")
            return {"wanted": wanted}, f"asked for {wanted[0]:g} m/s and {wanted[1]:g} rad/s"
        return super().pressed(button, look)

    def steered(self, motion: str, view: Any) -> Data:
        errors = zip(("speed_error", "turn_error"), MOTIONS[motion], strict=True)
        return {error: view[error] - wanted for error, wanted in errors}

    def _body(self, spins: list[float]) -> Drawing:
        height, track = self._height, self._track
        depth, width = DEPTH * track, WIDTH * track
        face = (0.05 * track, 0.7 * width, 0.1 * height)
        parts: Drawing = {
            "box": [
                Solid("box", (depth, width, height), palette.ROBOT, (0, 0, height / 2)),
                Solid("box", face, palette.LIGHT, (depth / 2, 0, 0.87 * height)),
            ]
        }
        for name, side, spin in zip(("left", "right"), (1, -1), spins, strict=True):
            tyre: Drawing = {"wheel": wheel(self._axle, TYRE * track)}
            parts[name] = Group(tyre, (0, side * track / 2, 0), rotation(pitch=spin))
        return parts

    def _push(self, look: Data) -> Lines | None:
        """An arrow at the body's centre. One as long as the body is a third of the weight."""
        if not (share := look["push"] / self.scenery["weight"]):
            return None
        way, half = math.copysign(self._height, share), self._height / 2
        barbs = [(-0.15 * way, 0, 0.2 * half), (0, 0, 0), (-0.15 * way, 0, -0.2 * half)]
        arrow = segments(barbs, [(-way * np.clip(3 * abs(share), 0.4, 2), 0, 0), (0, 0, 0)])
        ahead = half * math.sin(look["pitch"]) - math.copysign(DEPTH * self._track, share)
        tip = ahead, 0, self._axle + half * math.cos(look["pitch"])
        return Lines(arrow + tip, PUSH, self.radius / 7)

    def _way(self, speed: float, turn_rate: float) -> Lines | None:
        if not (speed or turn_rate):
            return None
        turned = np.exp(1j * turn_rate * np.linspace(0, 1, 13))
        way = speed / 13 * turned.cumsum() if speed else 2 * self.radius * turned
        points = np.column_stack([way.real, way.imag, np.full(13, 4 * self.lift)])
        return Lines(segments(points), WANTED, self.radius / 4)


class BalancerEpisode(Episode):
    """An episode as a control engineer reads it: the lean, the motion and the torques."""

    def commands(self) -> Floats | None:
        return np.array([look["torques"] for look in self.looks[1:]])

    def hidden(self) -> list[Signal]:
        return [Signal("push", "N", np.array([look["push"] for look in self.looks[1:]]))]

    def plotted(self) -> list[Signal]:
        seen = {signal.name: signal for signal in self.observed()}
        torques = [signal for signal in self.chosen() if not signal.levels]
        return [self._pitch(), seen["speed"], seen["turn_rate"], *torques, *self.hidden()]

    def measures(self, band: float | None) -> list[Measure]:
        effort = np.square([look["torques"] for look in self.looks[1:]]).sum() * self.spec.dt
        return [
            Measure("control_effort", "N²·m²·s", float(effort)),
            Measure("largest_pitch", "°", float(np.abs(self._pitch().values).max())),
        ]

    def _pitch(self) -> Signal:
        return Signal("pitch", "°", np.degrees([look["pitch"] for look in self.looks]))
