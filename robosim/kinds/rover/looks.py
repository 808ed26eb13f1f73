"""A rover among its obstacles, with what it senses and what it makes of that."""

from functools import cached_property
from typing import Any

import numpy as np

from robosim import palette
from robosim.abstraction.bins import Bins
from robosim.arrays import Data, Flags, Floats
from robosim.geometry.floor import FloorGrid
from robosim.geometry.shapes import Bounds
from robosim.geometry.solids import Drawing, FloorImage, Lines, Patch, Solid, arc, parts_of
from robosim.kinds.rover import diagrams
from robosim.kinds.rover.appearance import Appearance
from robosim.planning.moves import MOVE_NAMES
from robosim.spec import Spec
from robosim.world.floor.looks import ObstacleLooks
from robosim.world.looks import Editable, Panel, Snapshot
from robosim.world.telemetry import Telemetry

WIDEST_VIEW = 100  # in robot radii; on a wider floor the camera follows the robot
FILM_DISTANCE = 17  # in body sizes
SENSOR = (230, 90, 170)
NEAR, MIDDLING, CLEAR = (225, 20, 30), (245, 190, 0), (30, 175, 95)  # a sector's bins
SECTORS_KEY = (
    "Each lit sector is one part of the state: green is clear, yellow near and red nearest."
)
BEARING_KEY = "The orange arc is the state's bin for the goal's direction."
SENSORS_KEY = "Pink lines are its other sensors."
CHART_KEY = "The floor is the robot's own map: yellow is near the goal, and slate is blocked."
CELLS_KEY = "The floor shows the table: each cell's values, from purple (worst) to yellow (best)."
EDITABLE = (
    Editable("scatter", "Obstacles", 1, 200),
    Editable("robot.speed", "Top speed, m/s", 0.1, 3),
    Editable("robot.wheel_noise", "Wheel noise", 0.01, 1),
    Editable("lidar.beams", "Lidar beams", 1, 1440),
    Editable("lidar.noise", "Lidar noise, m", 0.01, 1),
    Editable("time_limit", "Time limit, s", 1.0, 1e6),
)


class RoverLooks(ObstacleLooks):
    def __init__(self, spec: Spec, scenery: Data) -> None:
        self.body, radius = Appearance(scenery), scenery["radius"]
        super().__init__(spec, scenery, self.body.lidar_height)
        if self.span > 1.2 * WIDEST_VIEW * radius:
            self.wide, self.close_up = True, WIDEST_VIEW * radius
        self._paint: tuple[int, FloorImage | None] = (0, None)  # after its telemetry's version

    @cached_property
    def film_zoom(self) -> float:  # type: ignore[override]
        """A car is much smaller than the circle that its radius gives."""
        at_rest = {"steering": 0.0, "pitch": 0.0, "wheels": (0.0, 0.0)}
        body = [it.vertices() for it in parts_of(self.body.draw(at_rest)) if isinstance(it, Solid)]
        length, width, height = np.ptp(np.concatenate(body), axis=0)
        return self.close_up / (FILM_DISTANCE * max((length * width) ** 0.5, height / 2))

    def draw(self, now: Snapshot) -> Drawing:
        look = now.look
        parts = self.body.draw(look) | self._senses(look)
        for number, (bins, index) in enumerate(now.bins):
            parts[f"sector {number}"] = self._sector(bins, index, self.lift * (2.5 + number / 10))
        if now.telemetry and now.telemetry.version != self._paint[0]:
            self._paint = now.telemetry.version, self._values(now.telemetry)
        lit = {it.colour for it in parts.values() if isinstance(it, Patch)}
        self.key = self.key_to(
            now,
            SENSORS_KEY * bool(len(look["sensors"])),
            SECTORS_KEY * bool(lit - {palette.GOAL}),
            BEARING_KEY * (palette.GOAL in lit),
            (CHART_KEY if now.telemetry and now.telemetry.floor else CELLS_KEY)
            * bool(self._paint[1]),
        )
        paint: Drawing = {"paint": self._paint[1] or self.ruling}
        return self.robot(now, look["pose"][2], parts) | paint | self.layout(look)

    def panels(self, scene: Any, look: Data) -> list[Panel]:
        return [
            diagrams.floor_grid(scene, self.plan(look)),
            *diagrams.robot(self.body, self.scenery),
            *diagrams.sectors(self.spec.abstraction_named(), self.scenery),
        ]

    def _senses(self, look: Data) -> Drawing:
        lines = np.reshape(look["sensors"], (-1, 2, 2))
        sensors = np.insert(lines, 2, self.body.lidar_height, axis=2)
        width = min(self.radius, self.span / 40) / 7
        return self.rays(look) | {"sensors": Lines(sensors, SENSOR, width)}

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
            return self._cells(noted.bounds, noted.values, noted.blocked)
        axes = table.abstraction.axes
        features = [it.one_per_value and it.axis.feature for it in axes]
        if table.q is None or features != ["floor_cell"]:
            return None
        floor = FloorGrid(self.bounds, axes[0].axis.cell)
        q = np.where(table.visited[:, None], table.q, np.nan)[: floor.rows * floor.columns]
        q = q.reshape(*floor.shape, -1)
        values = q if table.choices == MOVE_NAMES else q.max(axis=2)
        return self._cells(diagrams.extent(floor), values, np.zeros(floor.shape, bool))

    def _cells(self, bounds: Bounds, values: Floats, blocked: Flags) -> FloorImage:
        colours = np.where(blocked[..., None], palette.WALL, palette.FLOOR).astype(np.uint8)
        return FloorImage(colours, bounds, -self.lift / 2, np.where(blocked.T, np.nan, values.T).T)
