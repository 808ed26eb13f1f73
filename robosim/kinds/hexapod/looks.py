"""A hexapod as it moves through each step, and its footfall diagram."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from robosim import palette
from robosim.arrays import Data
from robosim.errors import BadInput
from robosim.geometry import solids
from robosim.geometry.solids import Drawing, FloorImage, Group, Label, Lines, Solid, Viewpoint
from robosim.kinds.hexapod import legs
from robosim.spec import Spec
from robosim.world.floor_looks import RULING, FloorLooks, disc, ruling
from robosim.world.looks import Editable, Snapshot, Timeline

TILE, MARGIN, LONGEST_FLOOR = 0.25, 1.5, 30.0  # metres
KNEE = (0.065, -0.02)  # outwards and down from the hip; it is only drawn
DIAGRAM_STEPS = 12
THROUGH_A_STEP = ("trunk", "angles", "footfalls")
BREAK = [f"Break leg {leg}, {name}" for leg, name in enumerate(legs.NAMES)]
BEARINGS = {"forward": 0.0, "turn left": 1.0, "turn right": -1.0}  # radians
EDITABLE = (
    Editable("mass", "Mass, kg", 0.1, 20),
    Editable("friction", "Friction", 0.1, 2),
    Editable("torque", "Servo torque, N·m", 0.1, 100),
    Editable("gravity", "Gravity, m/s²", 0.1, 25),
)


class HexapodLooks(FloorLooks):
    """A walker on a ruled floor, which the camera follows."""

    wide, speed, fastest = True, 1.0, 1
    hint = "Break a leg, and it learns another gait."
    barred = "A broken leg cannot swing."
    buttons = (*BREAK, "Mend every leg")
    motions = tuple(BEARINGS)

    def __init__(self, spec: Spec, scenery: Data) -> None:
        length = TILE * math.ceil(min(scenery["length"], LONGEST_FLOOR) / TILE)
        super().__init__(spec, scenery, (-MARGIN, -MARGIN, length + MARGIN, MARGIN), radius=0.03)
        self.close_up, self.lift = 1.2, 0.0005

    def fixed(self) -> Drawing:
        """The floor reaches as far on every side, since a poor gait may go anywhere."""
        far, depth = self.bounds[2], self.slab.position[2]
        lines = ruling((-far, -far, far, far), TILE)
        slab = self.slab._replace(size=(2 * far, 2 * far, self.radius), position=(0, 0, depth))
        return {"slab": slab, "ruling": Lines(lines, RULING, 0.004)}

    def followed(self, x: float, y: float) -> Viewpoint:
        """It stands high in the frame, clear of the footfall diagram."""
        return self.seen_close(x, y - 0.05, zoom=1.1)

    def place(self, look: Data) -> tuple[float, float]:
        x, y = np.asarray(look["trunk"])[-1, :2].tolist()
        return x, y

    def mark_radius(self, now: Snapshot) -> float:
        """Its body is many times its radius, and needs no ring to be found."""
        return self.radius

    def glide(self, before: Data, after: Data, share: float) -> Data:
        """A look holds the whole of its step, so nothing is made up between two of them."""
        count = max(1, round(share * len(after["trunk"])))
        return after | {key: after[key][:count] for key in THROUGH_A_STEP}

    def draw(self, now: Snapshot) -> Drawing:
        look, (x, y) = now.look, self.place(now.look)
        drawing = self.robot(now._replace(ending=None), 0.0, {})
        drawing["walker"], drawing["numbers"] = _walker(look), _numbers(look)
        drawing["ending"] = Label(now.ending[0], (x, y, 0.2)) if now.ending else None
        if goal := look["goal"]:
            drawing["goal"] = [disc(goal, self.scenery["goal_radius"], palette.GOAL, 0.002)]
            way = solids.segments([(x, y, self.lift), (*goal, self.lift)])
            drawing["way"] = Lines(way, palette.GOAL, 0.004)
        return drawing

    def legend(self, now: Snapshot) -> Iterator[str]:
        yield "A foot is blue on the floor and orange in the air. A broken leg is red, and held up."
        if now.look["goal"]:
            yield "The orange line leads to the goal."
        yield from self.robot_legend(now)

    def plan(self, look: Data) -> Drawing:
        left, bottom, right, top = self.bounds
        shape = round((top - bottom) / TILE), round((right - left) / TILE), 3
        drawing: Drawing = {"floor": FloorImage(np.full(shape, palette.FLOOR, "u1"), self.bounds)}
        if goal := look["goal"]:
            drawing["goal"] = disc(goal, self.scenery["goal_radius"], palette.GOAL, 0.002)
        return drawing | {"start": _walker(look)}

    def timeline(self, looks: list[Data]) -> Timeline:
        """The footfall diagram of the latest steps. The first look is where they began."""
        steps = [look["footfalls"] for look in looks[1:][-DIAGRAM_STEPS:]]
        down = np.concatenate([np.zeros((0, legs.LEGS)), *steps]).astype(bool)
        broken = looks[-1]["broken_legs"]
        rows = [
            f"{leg} {'broken' if leg in broken else name}" for leg, name in enumerate(legs.NAMES)
        ]
        return Timeline(
            "Footfalls",
            "a bar is a foot on the floor",
            rows,
            down.T,
            self.spec.dt / legs.INSTANTS,
            DIAGRAM_STEPS * self.spec.dt,
        )

    def achieved(self, looks: list[Data]) -> str:
        return f"walked {math.dist(self.place(looks[0]), self.place(looks[-1])):.1f} m"

    def pressed(self, button: str, look: Data) -> tuple[Data, str]:
        """One leg is broken at a time."""
        if button not in BREAK:
            if not look["broken_legs"]:
                raise BadInput("No leg is broken.")
            return {"broken_legs": []}, "mended every leg"
        if look["broken_legs"] == [leg := BREAK.index(button)]:
            raise BadInput(f"The {legs.NAMES[leg]} leg is broken already.")
        return {"broken_legs": [leg]}, f"broke the {legs.NAMES[leg]} leg"

    def steered(self, motion: str, view: Any) -> Data:
        return {"bearing": BEARINGS[motion]}

    def lasting(self, change: Data) -> Data:
        return change


def _walker(look: Data) -> Group:
    """Return the trunk and its legs, at the look's last instant."""
    trunk, angles, down = (np.asarray(look[key])[-1] for key in THROUGH_A_STEP)
    knees, feet = legs.along(angles, *KNEE), legs.along(angles, legs.REACH, legs.DROP)
    broken = [leg in look["broken_legs"] for leg in range(legs.LEGS)]
    limb_colours = [palette.OBSTACLE if useless else palette.DARK for useless in broken]
    foot_colours = [
        palette.OBSTACLE if useless else palette.TRAIL if planted else palette.GOAL
        for useless, planted in zip(broken, down, strict=True)
    ]

    def balls(places: np.ndarray, width: float, colours: list[palette.Colour]) -> list[Solid]:
        pairs = zip(places.tolist(), colours, strict=True)
        return [Solid("sphere", (width, width, width), ink, tuple(at)) for at, ink in pairs]

    length, _, height = legs.TRUNK
    parts: Drawing = {
        "trunk": [
            Solid("box", legs.TRUNK, palette.ROBOT),
            Solid("box", (0.02, 0.06, 0.004), palette.LIGHT, (length / 2 - 0.02, 0, height / 2)),
        ],
        "hips": balls(legs.HIPS, 0.03, [palette.WALL] * legs.LEGS),
        "limbs": [
            _rod(start, end, ink)
            for starts, ends in ((legs.HIPS, knees), (knees, feet))
            for start, end, ink in zip(starts, ends, limb_colours, strict=True)
        ],
        "knees": balls(knees, 0.013, limb_colours),
        "feet": balls(feet, 2 * legs.FOOT_RADIUS, foot_colours),
    }
    return Group(parts, tuple(trunk[:3].tolist()), tuple(trunk[3:].tolist()))


def _numbers(look: Data) -> Group:
    """Return each leg's number, beyond its foot, as the buttons and the footfalls give it."""
    trunk = np.asarray(look["trunk"])[-1].tolist()
    places = legs.along(np.zeros((legs.LEGS, 2)), 1.45 * legs.REACH, legs.DROP).tolist()
    labels: Drawing = {str(leg): Label(str(leg), tuple(at)) for leg, at in enumerate(places)}
    return Group(labels, tuple(trunk[:3]), tuple(trunk[3:]))


def _rod(start: np.ndarray, end: np.ndarray, colour: palette.Colour) -> Solid:
    (x, y, z), middle = (end - start).tolist(), tuple(((start + end) / 2).tolist())
    turn = solids.rotation(yaw=math.atan2(y, x), pitch=math.atan2(math.hypot(x, y), z))
    return Solid("cylinder", (0.01, 0.01, math.hypot(x, y, z)), colour, middle, turn)
