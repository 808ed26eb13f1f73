"""A rover among its obstacles, with what it senses and what it makes of that."""

from typing import Any

import numpy as np

from robosim import palette
from robosim.abstraction.bins import Bins
from robosim.abstraction.lidar import point_at, wrapped
from robosim.arrays import Data, Flags, Floats
from robosim.geometry.floor import FloorGrid
from robosim.geometry.shapes import Bounds
from robosim.geometry.solids import Drawing, FloorImage, Lines, Patch, Solid, arc, rotation
from robosim.kinds.rover import diagrams
from robosim.kinds.rover.appearance import Appearance
from robosim.kinds.rover.rays import cast
from robosim.planning.moves import MOVE_NAMES
from robosim.spec import Spec
from robosim.world.floor_looks import FloorLooks, disc
from robosim.world.looks import Draggable, Editable, Panel, Snapshot
from robosim.world.telemetry import Telemetry

WIDEST_VIEW = 100  # in robot radii; on a wider floor the camera follows the robot
MOST_RAYS, MOST_HITS = 48, 180
RULING, SENSOR = (190, 197, 212), (230, 90, 170)
NEAR, MIDDLING, CLEAR = (225, 20, 30), (245, 190, 0), (30, 175, 95)  # a sector's bins
CHART_KEY = " The floor is the robot's own map: yellow is near the goal, and slate is blocked."
CELLS_KEY = "The floor shows the table: each cell's values, from purple (worst) to yellow (best)."
EDITABLE = (
    Editable("scatter", "Obstacles", 1, 200),
    Editable("robot.speed", "Top speed, m/s", 0.1, 3),
    Editable("robot.wheel_noise", "Wheel noise", 0.01, 1),
    Editable("lidar.beams", "Lidar beams", 1, 1440),
    Editable("lidar.noise", "Lidar noise, m", 0.01, 1),
    Editable("time_limit", "Time limit, s", 1.0, 1e6),
)


class RoverLooks(FloorLooks):
    key = (
        "Green rays are the lidar. Each lit sector is one part of the table state: green is clear, "
        "yellow near and red nearest. The orange arc is the goal's direction."
    )
    hint, buttons = "Drag the goal or any obstacle.", ("Add an obstacle",)

    def __init__(self, spec: Spec, scenery: Data) -> None:
        super().__init__(spec, scenery, scenery["bounds"], radius := scenery["radius"])
        self.body, self._mount = Appearance(scenery), np.array(scenery["mount"])
        self._wall_height = max(1.85 * radius, 1.1 * self.body.lidar_height)
        if self.span > 1.2 * WIDEST_VIEW * radius:
            self.wide, self.close_up = True, WIDEST_VIEW * radius
        self.draggable = {
            "goal": Draggable("the goal", 0.0),
            "obstacle": Draggable("an obstacle", 0.68 * self._wall_height),
            "piece": Draggable("an obstacle", 0.68 * self._wall_height, lasting=False),
        }
        sides = np.outer(10.0 ** np.arange(-2, 4), (1, 2, 5))
        side = sides[sides >= max(3 * radius, self.span / 200)].min()
        self._ruling = Lines(diagrams.ruling(self.bounds, side), RULING)
        self._paint: tuple[int, FloorImage | None] = (0, None)  # after its telemetry's version

    def fixed(self) -> Drawing:
        walls = _upright(self.scenery["walls"], self._wall_height, palette.WALL)
        obstacles = self._obstacles(self.scenery["obstacles"])
        return {"floor": self.slab, "walls": walls, "obstacle": obstacles}

    def place(self, look: Data) -> tuple[float, float]:
        return look["pose"][0], look["pose"][1]

    def glide(self, before: Data, after: Data, share: float) -> Data:
        look, heading = super().glide(before, after, share), before["pose"][2]
        look["pose"][2] = heading + share * wrapped(after["pose"][2] - heading)
        return look | {"ranges": None}  # they jump at corners, so they are cast anew

    def draw(self, now: Snapshot) -> Drawing:
        look, radius, flat = now.look, self.radius, self.radius / 12
        parts = self.body.draw(look) | self._senses(look)
        for number, (bins, index) in enumerate(now.bins):
            parts[f"sector {number}"] = self._sector(bins, index, self.lift * (2.5 + number / 10))
        if now.telemetry and now.telemetry.version != self._paint[0]:
            self._paint = now.telemetry.version, self._values(now.telemetry)
        drawing = self.robot(now, look["pose"][2], parts) | {
            "paint": self._paint[1] or self._ruling,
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

    def plan(self, look: Data) -> Drawing:
        least, goal = self.span / 70, look["goal"]  # so that they show on a large map
        reach = max(self.scenery["goal_radius"], least)
        return self.fixed() | {
            "floor": None,
            "piece": self._obstacles(look["pieces"]),
            "start": disc(look["start"], max(self.radius, least), palette.START, least),
            "goal": None if goal is None else disc(goal, reach, palette.GOAL, least),
        }

    def panels(self, scene: Any, look: Data) -> list[Panel]:
        return [
            diagrams.floor_grid(scene, self.plan(look)),
            *diagrams.robot(self.body, self.scenery),
            *diagrams.sectors(self.spec.abstraction_named(), self.scenery),
        ]

    def pressed(self, button: str, look: Data) -> tuple[Data, str]:
        ahead = point_at(np.array(look["pose"]), np.array(7 * self.radius), np.array(0.0))
        return {"move": "new", "to": ahead.tolist()}, "added an obstacle"

    def _obstacles(self, shapes: Floats) -> list[Solid]:
        return _upright(shapes, 1.36 * self._wall_height, palette.OBSTACLE)

    def _senses(self, look: Data) -> Drawing:
        scenery, height = self.scenery, self.body.lidar_height
        width = min(self.radius, self.span / 40)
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
        rays = ways * np.column_stack([clear, ranges])[..., None] + (*self._mount, height)
        hits = (rays[:, 1:] - ways * [[width / 3], [0]])[ranges < reach]
        sensors = np.insert(np.reshape(look["sensors"], (-1, 2, 2)), 2, height, axis=2)
        rays = rays[:: 1 + len(rays) // (MOST_RAYS + 1)]
        return {
            "rays": Lines(rays, palette.RAY, width / max(11, len(rays) / 2.5)),
            "hits": Lines(hits, palette.RAY, width / 3.5),
            "sensors": Lines(sensors, SENSOR, width / 7),
        }

    def _sector(self, bins: Bins, index: int, height: float) -> Patch | None:
        """Return what shows one bin of an axis, if anything does."""
        (low, high), radius, feature = bins.interval(index), self.radius, bins.axis.feature
        if feature in ("goal_bearing", "coming_bearing"):
            radii, colour = (4.4 * radius, 4.9 * radius), palette.GOAL
            start, end = max(low, -np.pi), min(high, np.pi)
        elif sector := diagrams.sector_of(bins, self.scenery):
            start, end, body = sector
            colour = CLEAR if index == bins.count - 1 else MIDDLING if index else NEAR
            radii = 1.1 * radius, max(1.5 * radius, body + (low if colour == CLEAR else high))
            start, end = start + 0.025, end - 0.025
        else:
            return None
        return Patch(np.add([arc(it, start, end, 17) for it in radii], (0, 0, height)), colour)

    def _values(self, table: Telemetry) -> FloorImage | None:
        """Return a navigator's grid, or a table that has a row for each cell, if there is one."""
        if noted := table.floor:
            self.key = RoverLooks.key + CHART_KEY
            return self._cells(noted.bounds, noted.values, noted.blocked)
        axes = table.abstraction.axes
        features = [it.one_per_value and it.axis.feature for it in axes]
        if table.q is None or features != ["floor_cell"]:
            return None
        self.key, floor = CELLS_KEY, FloorGrid(self.bounds, axes[0].axis.cell)
        q = np.where(table.visited[:, None], table.q, np.nan)[: floor.rows * floor.columns]
        q = q.reshape(*floor.shape, -1)
        values = q if table.choices == MOVE_NAMES else q.max(axis=2)
        return self._cells(diagrams.extent(floor), values, np.zeros(floor.shape, bool))

    def _cells(self, bounds: Bounds, values: Floats, blocked: Flags) -> FloorImage:
        colours = np.where(blocked[..., None], palette.WALL, palette.FLOOR).astype(np.uint8)
        return FloorImage(colours, bounds, -self.lift / 2, np.where(blocked.T, np.nan, values.T).T)


def _upright(shapes: Floats, height: float, colour: palette.Colour) -> list[Solid]:
    return [
        disc((x, y), radius, colour, height)
        if radius
        else Solid("box", (2 * long, 2 * wide, height), colour, (x, y, height / 2), rotation(yaw))
        for x, y, yaw, long, wide, radius in shapes.tolist()
    ]
