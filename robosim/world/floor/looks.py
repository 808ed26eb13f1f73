"""The looks of a floor with walls, obstacles, a start and a goal, and of a lidar's rays over it."""

import numpy as np

from robosim import palette
from robosim.abstraction.lidar import point_at, wrapped
from robosim.arrays import Data, Floats
from robosim.geometry.obstacles import cast
from robosim.geometry.shapes import Bounds
from robosim.geometry.solids import Drawing, Lines, Solid, rotation
from robosim.spec import Spec
from robosim.world.floor_looks import FloorLooks, disc
from robosim.world.looks import Draggable, Snapshot

MOST_RAYS, MOST_HITS = 48, 180
RULING = (190, 197, 212)


class ObstacleLooks(FloorLooks):
    """A look has the robot's `pose`, its `ranges`, the `start`, the `goal` and the `pieces`."""

    hint = "Drag a goal or an obstacle."
    buttons: tuple[str, ...] = ("Add an obstacle",)

    def __init__(self, spec: Spec, scenery: Data, lidar_height: float, top: float = 0.0) -> None:
        """Walls are drawn higher than the lidar, and obstacles at least as high as `top`."""
        super().__init__(spec, scenery, scenery["bounds"], radius := scenery["radius"])
        self._mount, self._lidar_height = np.array(scenery["mount"]), lidar_height
        self._wall_height = max(1.85 * radius, 1.1 * lidar_height, top / 1.36)
        self._walls: tuple[Floats | None, list[Solid]] = None, []
        self.draggable = {
            "goal": Draggable("the goal", 0.0),
            "obstacle": Draggable("an obstacle", 0.68 * self._wall_height),
            "piece": Draggable("an obstacle", 0.68 * self._wall_height, lasting=False),
        }
        sides = np.outer(10.0 ** np.arange(-2, 4), (1, 2, 5))
        side = sides[sides >= max(3 * radius, self.span / 200)].min()
        self.ruling = Lines(ruling(self.bounds, side), RULING)

    def fixed(self) -> Drawing:
        if self._walls[0] is not (shapes := self.scenery["walls"]):  # a map has thousands
            self._walls = shapes, _upright(shapes, self._wall_height, palette.WALL)
        obstacles = self._obstacles(self.scenery["obstacles"])
        return {"floor": self.slab, "walls": self._walls[1], "obstacle": obstacles}

    def place(self, look: Data) -> tuple[float, float]:
        return look["pose"][0], look["pose"][1]

    def glide(self, before: Data, after: Data, share: float) -> Data:
        look, heading = super().glide(before, after, share), before["pose"][2]
        look["pose"][2] = heading + share * wrapped(after["pose"][2] - heading)
        return look | {"ranges": None}  # they jump at corners, so they are cast anew

    def key_to(self, now: Snapshot, *sentences: str) -> str:
        goal = ", and the orange one the goal" * (now.look["goal"] is not None)
        first = f"The blue disc is the start{goal}. Green rays are the lidar."
        return super().key_to(now, first, *sentences)

    def layout(self, look: Data) -> Drawing:
        """Return an episode's start, obstacles and goal."""
        radius, flat = self.radius, self.radius / 12
        drawing: Drawing = {
            "start": disc(look["start"], 1.5 * radius, palette.START, flat),
            "piece": self._obstacles(look["pieces"]),
        }
        if look["goal"] is not None:  # a disc, with a pin in it that shows above the obstacles
            (x, y), top, head = look["goal"], 2.45 * self._wall_height, 1.3 * radius
            drawing["goal"] = [
                disc((x, y), self.scenery["goal_radius"], palette.GOAL, flat),
                disc((x, y), radius / 10, palette.GOAL, top),
                Solid("sphere", (head, head, head), palette.GOAL, (x, y, top)),
            ]
        return drawing

    def rays(self, look: Data) -> Drawing:
        """Return the lidar's rays and hits, in the robot's frame."""
        scenery, width = self.scenery, min(self.radius, self.span / 40)
        beams = slice(None, None, 1 + len(scenery["angles"]) // (MOST_HITS + 1))
        angles, reach, (x, y, heading) = scenery["angles"][beams], scenery["range"], look["pose"]
        if look["ranges"] is None:
            mount = complex(x, y) + complex(*self._mount) * np.exp(1j * heading)
            shapes = np.concatenate([scenery["walls"], scenery["obstacles"], look["pieces"]])
            origin, none = np.array([[mount.real, mount.imag, heading]]), np.zeros(1, np.int64)
            ranges = cast(origin, angles.copy(), reach, shapes, np.zeros((1, 0, 6)), none)[0]
        else:
            ranges = look["ranges"][beams]
        ways = np.column_stack([np.cos(angles), np.sin(angles), 0 * angles])[:, None]
        clear = np.minimum(ranges, 1.2 * self.radius)  # so that rays do not hide the body
        origin = np.append(self._mount, self._lidar_height)
        rays = ways * np.column_stack([clear, ranges])[..., None] + origin
        hits = (rays[:, 1:] - ways * [[width / 3], [0]])[ranges < reach]
        rays = rays[:: 1 + len(rays) // (MOST_RAYS + 1)]
        return {
            "rays": Lines(rays, palette.RAY, width / max(16, len(rays) / 2)),
            "hits": Lines(hits, palette.RAY, width / 3.5),
        }

    def plan(self, look: Data) -> Drawing:
        least, goal = self.span / 70, look["goal"]  # so that they show on a large map
        reach = max(self.scenery["goal_radius"], least)
        return self.fixed() | {
            "floor": None,
            "piece": self._obstacles(look["pieces"]),
            "start": disc(look["start"], max(self.radius, least), palette.START, least),
            "goal": None if goal is None else disc(goal, reach, palette.GOAL, least),
        }

    def pressed(self, button: str, look: Data) -> tuple[Data, str]:
        ahead = point_at(np.array(look["pose"]), np.array(7 * self.radius), np.array(0.0))
        return {"move": "new", "to": ahead.tolist()}, "added an obstacle"

    def _obstacles(self, shapes: Floats) -> list[Solid]:
        return _upright(shapes, 1.36 * self._wall_height, palette.OBSTACLE)


def ruling(bounds: Bounds, side: float) -> Floats:
    left, bottom, right, top = bounds
    columns = [[(x, bottom, 0), (x, top, 0)] for x in np.arange(left, right, side)]
    return np.array(
        columns + [[(left, y, 0), (right, y, 0)] for y in np.arange(top, bottom, -side)]
    )


def _upright(shapes: Floats, height: float, colour: palette.Colour) -> list[Solid]:
    return [
        disc((x, y), radius, colour, height)
        if radius
        else Solid("box", (2 * long, 2 * wide, height), colour, (x, y, height / 2), rotation(yaw))
        for x, y, yaw, long, wide, radius in shapes.tolist()
    ]
