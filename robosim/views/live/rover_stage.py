"""A rover among its obstacles, with what it senses and what it makes of that."""

import time
from functools import partial
from typing import Any

import numpy as np

from robosim import palette
from robosim.abstraction import Abstraction
from robosim.abstraction.bins import Bins
from robosim.arrays import Floats
from robosim.geometry.floor import FloorGrid
from robosim.geometry.solids import Solid
from robosim.kinds.rover.robots.planar import wheel_radius
from robosim.planning.moves import MOVE_NAMES
from robosim.service.recording import Frame
from robosim.views.live import painting
from robosim.views.live.floor_stage import PAINT_SECONDS, ROBOT, FloorStage
from robosim.views.live.knowledge import Knowledge
from robosim.views.live.props import Lines, Patch, Solids, arc
from robosim.views.live.rays import cast
from robosim.views.live.stage import CLOSE, ROOT, Moment, between
from robosim.world.staging import OBSTACLE_HEIGHT, WALL_HEIGHT, WIDEST_VIEW, disc, upright

MOST_RAYS = 48
RAY = (20, 165, 90)
NEAR, MIDDLING, CLEAR = (225, 20, 30), (245, 190, 0), (30, 175, 95)  # a sector's bins
CHART_KEY = " The floor is the robot's own map: yellow is near the goal, and slate is blocked."
CELLS_KEY = "The floor shows the table: each cell's values, from purple (worst) to yellow (best)."
SECTOR_FEATURES = ("nearest", "travel")


class RoverStage(FloorStage):
    key = (
        "Green rays are the lidar. Each lit sector is one part of the table state: green is clear, "
        "yellow near and red nearest. The orange arc is the goal's direction."
    )

    def build(self) -> None:
        scene, scenery = self.scene, self.scenery
        left, bottom, right, top = bounds = scenery["bounds"]
        self.lay_floor(bounds, scenery["radius"], 0.5, tilt=0.66)
        if max(right - left, top - bottom) > WIDEST_VIEW + 2:
            self.first_camera, self.close_up = CLOSE, WIDEST_VIEW
        walls = [upright(shape, WALL_HEIGHT, palette.WALL) for shape in scenery["walls"]]
        Solids(scene, f"{ROOT}/walls").show(walls)
        self._start = Solids(scene, f"{ROOT}/start")
        self._movable = {
            what: Solids(scene, f"{ROOT}/{what}", partial(self._make_draggable, what))
            for what in ("goal", "piece", "obstacle")
        }
        self._rays = Lines(scene, f"{ROBOT}/rays", min(self.radius, 0.15) / 11)
        self._hits = scene.add_point_cloud(
            f"{ROBOT}/hits",
            np.zeros((0, 3)),
            RAY,
            point_size=min(self.radius, 0.15) / 2.8,
            point_shape="circle",
            point_shading="flat",
        )
        self._sectors: list[Patch] = []
        self._obstacles: Any = None
        self._painted, self._paint_due = (-1, 0), 0.0

    def place(self, frame: Frame) -> Floats:
        return np.array(frame.look["pose"][:2])

    def draw(self, moment: Moment) -> None:
        reel = moment.reel
        before, after = reel.before.look, reel.after.look
        headings = np.array([before["pose"][2], after["pose"][2]])
        pose = self.draw_robot(
            reel, headings, between(before["wheels"], after["wheels"], reel.share)
        )
        self._draw_rays(moment, pose, self._draw_layout(moment))
        self._draw_state(moment)
        self.draw_subgoal(reel.notes.subgoal, reel.notes.colour)
        version = (id(moment.knowledge), moment.knowledge.version)
        if version != self._painted and time.monotonic() > self._paint_due:
            self._painted, self._paint_due = version, time.monotonic() + PAINT_SECONDS
            self.show_ruling(not self._paint(moment.knowledge))

    def _draw_layout(self, moment: Moment) -> Floats:
        """Return where the pieces now stand."""
        reel = moment.reel
        look, pieces = reel.after.look, reel.after.look["pieces"]
        if (earlier := reel.before.look["pieces"]).shape == pieces.shape:
            glided = between(earlier[:, :2], pieces[:, :2], reel.share)
            pieces = np.column_stack([glided, pieces[:, 2:]])
        self._movable["piece"].show(_obstacles(pieces))
        if moment.scenery["obstacles"] is not self._obstacles:
            self._obstacles = moment.scenery["obstacles"]
            self._movable["obstacle"].show(_obstacles(self._obstacles))
        self._start.show([disc(look["start"], 1.5 * self.radius, palette.START)])
        goal, size = look["goal"], self.scenery["goal_radius"]
        self._movable["goal"].show(_beacon(goal, size, self.radius) if goal else [])
        return pieces

    def _draw_rays(self, moment: Moment, pose: Floats, pieces: Floats) -> None:
        scenery, reach = moment.scenery, self.scenery["range"]
        beams = slice(None, None, 1 + len(scenery["angles"]) // (MOST_RAYS + 1))
        angles, ranges = scenery["angles"][beams], moment.reel.after.look["ranges"][beams]
        if moment.reel.share < 1:
            shapes = np.concatenate([scenery["walls"], scenery["obstacles"], pieces])
            ranges = cast(pose, angles, shapes, reach)
        height = np.full(len(ranges), 2 * wheel_radius(self.radius))
        ends = np.column_stack([ranges * np.cos(angles), ranges * np.sin(angles), height])
        self._rays.show(np.stack([ends * (0, 0, 1), ends], axis=1), RAY)
        self._hits.points = ends[ranges < reach].astype(np.float16)

    def _draw_state(self, moment: Moment) -> None:
        abstraction, lit = moment.knowledge.abstraction, []
        if moment.rows is not None:
            pairs = zip(abstraction.axes, abstraction.bins(int(moment.rows[0])), strict=True)
            lit = [sector for pair in pairs if (sector := self._sector(*pair))]
        for number in range(len(self._sectors), len(lit)):
            self._sectors.append(Patch(self.scene, f"{ROBOT}/sector {number}", 0.8))
        for number, patch in enumerate(self._sectors):
            if number < len(lit):
                inner, outer, start, end, colour = lit[number]
                up = (0, 0, self.lift * (2.5 + number / 10))
                patch.show(arc(inner, start, end, 17) + up, arc(outer, start, end, 17) + up, colour)
            else:
                patch.hide()

    def _sector(self, bins: Bins, index: int) -> tuple | None:
        """Return the radii, angles and colour that show one bin of an axis, if any do."""
        (low, high), radius, feature = bins.interval(index), self.radius, bins.axis.feature
        if feature == "goal_bearing":
            return 4.4 * radius, 4.9 * radius, max(low, -np.pi), min(high, np.pi), palette.GOAL
        if feature not in SECTOR_FEATURES or bins.count < 2:
            return None
        angles, body = self.scenery["angles"], radius * (feature == "travel")
        start, end = np.clip(bins.axis.sector or (-np.pi, np.pi), angles[0], angles[-1])
        colour = CLEAR if index == bins.count - 1 else MIDDLING if index else NEAR
        outer = max(1.5 * radius, body + (low if colour == CLEAR else high))
        return 1.1 * radius, outer, start + 0.025, end - 0.025, colour

    def _paint(self, knowledge: Knowledge) -> bool:
        """Paint a navigator's grid, or a table that has a row for each cell, if there is one."""
        if noted := knowledge.floor:
            image = painting.tiled(painting.value_colours(noted.values, noted.blocked))
            depth, width = noted.cell * np.array(noted.values.shape)
            self.key = RoverStage.key + CHART_KEY
            self.carpet.show(image, noted.left, noted.top, width, depth)
            return True
        floor = _floor_of(knowledge.abstraction, self.scenery["bounds"])
        if floor is None or knowledge.q is None:
            self.carpet.hide()
            return False
        q = np.where(knowledge.visited[:, None], knowledge.q, np.nan)
        q = q[: floor.rows * floor.columns].reshape(*floor.shape, -1)
        if knowledge.choices == MOVE_NAMES:
            image = painting.action_values(q, np.full((*floor.shape, 3), palette.FLOOR, np.uint8))
        else:
            image = painting.tiled(
                painting.value_colours(q.max(axis=2), np.zeros(floor.shape, bool))
            )
        self.key = CELLS_KEY
        size = floor.columns * floor.cell, floor.rows * floor.cell
        self.carpet.show(image, floor.left, floor.top, *size)
        return True

    def _make_draggable(self, what: str, node: Any, shape: str) -> None:
        def drag(event: Any) -> None:
            index = 0 if what == "goal" else self._movable[what].index(shape, event.instance_index)
            height = 0.0 if what == "goal" else OBSTACLE_HEIGHT / 2
            point = self.point_under(event.client.camera.position, event.end_position, height)
            lost = point is None or index is None
            change = (
                {} if lost else {"move": what, "index": index, "to": np.asarray(point).tolist()}
            )
            self.touch.drag(event.phase, change, "the goal" if what == "goal" else "an obstacle")

        node.on_drag(self.touch.controls.later(drag))


def _obstacles(shapes: Floats) -> list[Solid]:
    return [upright(shape, OBSTACLE_HEIGHT, palette.OBSTACLE) for shape in shapes]


def _beacon(goal: list[float], size: float, radius: float) -> list[Solid]:
    """The goal is a disc, with a pin in it that shows above the obstacles."""
    (x, y), height, head = goal, 4.5 * radius, 1.3 * radius
    return [
        disc(goal, size, palette.GOAL),
        Solid("cylinder", (radius / 5, radius / 5, height), palette.GOAL, (x, y, height / 2)),
        Solid("sphere", (head, head, head), palette.GOAL, (x, y, height)),
    ]


def _floor_of(abstraction: Abstraction, bounds: Any) -> FloorGrid | None:
    axes = [bins.axis for bins in abstraction.axes if bins.one_per_value]
    if len(abstraction.axes) == 1 and axes and axes[0].feature == "floor_cell":
        return FloorGrid(bounds, axes[0].cell)
    return None
