"""How robots on a floor look: the camera, the trail, the obstacles and the lidar's rays."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from robosim import palette
from robosim.abstraction.lidar import point_at, wrapped
from robosim.arrays import Data, Floats
from robosim.geometry import solids
from robosim.geometry.obstacles import cast
from robosim.geometry.shapes import Bounds, clearance
from robosim.geometry.solids import Drawing, Group, Label, Lines, Solid, Viewpoint, rotation
from robosim.spec import Spec
from robosim.world.floor.scene import FloorScene
from robosim.world.looks import Draggable, Editor, Looks, Snapshot
from robosim.world.schemas import scene_from

MOST_RAYS, MOST_HITS = 48, 180
RULING = (190, 197, 212)
SMALLEST_MARK = 1 / 70  # the least radius of what marks a robot, as a share of the picture's height


class FloorLooks(Looks):
    """A base for any robot that moves over a floor. `robot` draws it with its trail."""

    tilt = 0.66  # the camera's angle from straight down
    film_zoom = 1.0  # how much nearer than `close_up` a film's camera is
    longest_stride = np.inf  # a longer step was a jump, as from a pit, and leaves no trail

    def __init__(self, spec: Spec, scenery: Data, bounds: Bounds, radius: float) -> None:
        super().__init__(spec, scenery)
        left, bottom, right, top = self.bounds = bounds
        x, y, width, depth = (left + right) / 2, (bottom + top) / 2, right - left, top - bottom
        self.radius, self.span = radius, max(width / 1.1, depth) + 2 * radius
        self.lift = max(radius / 20, self.span / 2000)  # keeps flat things off each other
        self.close_up, self.label_height = 30 * radius, 4 * radius
        slab = (width + 2 * radius, depth + 2 * radius, radius)
        self.slab = Solid("box", slab, palette.LIGHT, (x, y, -radius / 2 - self.lift))
        away, y = (1.9 - 0.06 * self.tilt) * self.span, y - 0.11 * depth * self.tilt
        eye = (x, y - away * math.sin(self.tilt), away * math.cos(self.tilt))
        self.viewpoint = Viewpoint(eye, (x, y, 0.0))

    def followed(self, x: float, y: float) -> Viewpoint:
        """The camera stops short of the floor's edges, so that the floor fills the frame.

        It goes nearer to the far and right ones, lest the film's inset hide the robot.
        """
        away, (left, bottom, right, top) = self.close_up / self.film_zoom, self.bounds
        if self.span < 0.72 * away:
            return self.viewpoint
        x = _within(x, left + 0.24 * away, right - 0.17 * away)
        y = _within(y, bottom + 0.22 * away, top - 0.17 * away)
        eye = (x, y - away * math.sin(self.tilt), away * math.cos(self.tilt))
        return Viewpoint(eye, (x, y, 0.0))

    def mark_radius(self, now: Snapshot) -> float:
        """Return the size of a robot's marks: its own, or more where it is too far off to see."""
        least = SMALLEST_MARK * now.view_height
        return least if least > 1.3 * self.radius else self.radius

    def robot(self, now: Snapshot, heading: float, parts: Drawing) -> Drawing:
        """Return a robot that has these parts, with its trail and what its controller notes."""
        radius, (x, y), notes = self.mark_radius(now), self.place(now.look), now.notes
        words = now.ending[0] if now.ending else notes.option
        above = 0.0, 0.0, self.label_height * radius / self.radius
        parts = parts | {"label": Label(words, above) if words else None}
        if radius > self.radius:
            parts["pointer"] = self._pointer(radius)
        if now.ending:
            size = radius * (3 + 2.4 * min(1, now.rested) ** 0.5)
            parts["flash"] = Solid("sphere", (size, size, size), now.ending[1], opacity=0.4)
        drawing: Drawing = {
            "robot": Group(parts, (x, y, 0.0), rotation(heading)),
            "trail": self._trail(now.past, radius),
            "trail head": self._trail([*now.past[-1:], (now.look, notes)], radius),  # it glides
        }
        if notes.route is not None:
            way = solids.segments(np.insert(notes.route, 2, 3.5 * self.lift, axis=1))
            drawing["route"] = Lines(way, palette.ROUTE, radius / 3.5)
        if notes.subgoal is not None:
            flag = radius * np.array([(0, 0, 0), (0, 0, 3.4), (1.2, 0, 2.9), (0, 0, 2.4)])
            centre = (*notes.subgoal * (1, -1 if self.rows_run_down else 1), 3 * self.lift)
            marker = solids.segments(solids.arc(1.3 * radius), flag) + centre
            drawing["subgoal"] = Lines(marker, notes.colour, radius / 4)
        if notes.particles is not None:
            drawing["particles"] = self._particles(notes.particles)
        return drawing

    def robot_legend(self, now: Snapshot) -> Iterator[str]:
        """Yield the sentences that explain what `robot` draws."""
        notes = now.notes
        yield f"The trail {'has the colour of the option in use' if notes.option else 'is blue'}."
        if self.mark_radius(now) > self.radius:
            yield "The black ring is round the robot, and points the way that it faces."
        if notes.route is not None:
            yield "The orange line is the route that it plans, from where it takes itself to be."
        if notes.subgoal is not None:
            yield "The flag is the robot's sub-goal or waypoint."
        if notes.particles is not None:
            yield "Each pink arrow is a particle: a guess at the robot's pose."

    def _pointer(self, radius: float) -> Lines:
        """A ring that comes to a point ahead."""
        rim, tip = solids.arc(1.5 * radius, 0.9, math.tau - 0.9, 17), (2.5 * radius, 0.0, 0.0)
        outline = np.add([tip, *rim, tip], (0.0, 0.0, self.label_height / 2))
        return Lines(solids.segments(outline), palette.DARK, radius / 3.5)

    def _particles(self, poses: Floats) -> Lines:
        """Each is an arrow on the floor, which is longer than the robot that may stand on it."""
        arrow = np.array([(-1.8, 2), (1.2 + 0.6j, 2), (1.2 - 0.6j, 2)]) * self.radius
        places = poses[:, 0] + 1j * poses[:, 1]
        ends = (places + np.exp(1j * poses[:, 2]) * arrow[..., None]).transpose(2, 0, 1)
        points = np.stack([ends.real, ends.imag, np.full(ends.shape, 4 * self.lift)], axis=-1)
        return Lines(points.reshape(-1, 2, 3), palette.PARTICLE, self.radius / 8)

    def _trail(self, steps: Sequence[Any], radius: float) -> Lines | None:
        if len(steps) < 2:
            return None
        ends = solids.segments([(*self.place(look), 3 * self.lift) for look, _ in steps])
        walked = np.linalg.norm(ends[:, 1] - ends[:, 0], axis=1) < self.longest_stride
        colours = np.array([notes.colour for _, notes in steps[1:]])
        return Lines(ends[walked], colours[walked], radius / 3.5)


def _within(value: float, low: float, high: float) -> float:
    return min(max(value, low), high) if low < high else (low + high) / 2


class ObstacleLooks(FloorLooks):
    """The looks of a `FloorWorld`: walls, obstacles, a start, a goal, and a lidar's `ranges`."""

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

    def legend(self, now: Snapshot) -> Iterator[str]:
        goal = "" if now.look["goal"] is None else ", and the orange one the goal"
        yield f"The blue disc is the start{goal}. Green rays are the lidar."

    def layout(self, now: Snapshot) -> Drawing:
        """Return an episode's start, obstacles and goal. The goal stays large enough to drag."""
        look, radius, flat = now.look, self.mark_radius(now), self.radius / 12
        drawing: Drawing = {
            "start": disc(look["start"], max(1.5 * self.radius, radius / 2), palette.START, flat),
            "piece": self._obstacles(look["pieces"]),
        }
        if look["goal"] is not None:  # a disc, with a pin in it that shows above the obstacles
            (x, y), top, head = look["goal"], 2.45 * self._wall_height, 1.3 * radius
            if radius > self.radius:
                head = 2 * radius
            drawing["goal"] = [
                disc((x, y), self.scenery["goal_radius"], palette.GOAL, flat),
                disc((x, y), radius / 10, palette.GOAL, top),
                Solid("sphere", (head, head, head), palette.GOAL, (x, y, top)),
            ]
        return drawing

    def standing(self, look: Data) -> Floats:
        """Return the shapes that the lidar can hit."""
        return np.concatenate([self.scenery["walls"], self.scenery["obstacles"], look["pieces"]])

    def rays(self, look: Data) -> Drawing:
        """Return the lidar's rays and hits, in the robot's frame."""
        scenery, width = self.scenery, min(self.radius, self.span / 40)
        beams = slice(None, None, 1 + len(scenery["angles"]) // (MOST_HITS + 1))
        angles, reach, (x, y, heading) = scenery["angles"][beams], scenery["range"], look["pose"]
        if look["ranges"] is None:
            mount = complex(x, y) + complex(*self._mount) * np.exp(1j * heading)
            shapes = self.standing(look)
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


def disc(point: Sequence[float], radius: float, colour: palette.Colour, height: float) -> Solid:
    size, centre = (2 * radius, 2 * radius, height), (point[0], point[1], height / 2)
    return Solid("cylinder", size, colour, centre)


def wheel(radius: float, width: float) -> list[Solid]:
    """Return a wheel about the y axis, with a spoke that shows it turning."""
    upright, spoke = rotation(roll=math.pi / 2), (1.7 * radius, 1.1 * width, 0.35 * radius)
    tyre = Solid("cylinder", (2 * radius, 2 * radius, width), palette.DARK, rotation=upright)
    return [tyre, Solid("box", spoke, palette.LIGHT)]


def round_robot(radius: float, spins: Sequence[float]) -> Drawing:
    """Return a disc on two wheels, which have turned through these angles."""
    low, top, nose = radius / 3, 0.7 * radius, (0.7 * radius, radius / 4, radius / 12)
    return {
        "deck": [
            Solid("cylinder", (2 * radius, 2 * radius, low), palette.ROBOT, (0, 0, 2.6 * low)),
            Solid("cylinder", (top, top, low), palette.DARK, (0, 0, 3.6 * low)),
            Solid("box", nose, palette.LIGHT, (0.6 * radius, 0, 3.15 * low)),
        ],
        "left": Group({"wheel": wheel(low, low)}, (0, 2 * low, low), rotation(pitch=spins[0])),
        "right": Group({"wheel": wheel(low, low)}, (0, -2 * low, low), rotation(pitch=spins[1])),
    }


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


class FloorEditor(Editor):
    """Turns a floor that a person has rearranged into the keys of a scene."""

    @staticmethod
    def rearranges(change: Data) -> bool:
        return "move" in change

    @staticmethod
    def moved(scene: Data, change: Data) -> Data:
        obstacles, bounds = list(scene["obstacles"]), scene["bounds"]
        if change["move"] != "obstacle" or change["index"] >= len(obstacles):
            return {}
        at = np.clip(change["to"], bounds[:2], bounds[2:]).tolist()
        obstacles[change["index"]] = obstacles[change["index"]] | {"at": at}
        return {"obstacles": obstacles}

    @staticmethod
    def fixed(scene: Data, look: Data) -> Data:
        """The robot starts where it now is, if something has been put on its start.

        A crowd keeps only its obstacles, since its robots cannot share a start.
        """
        floor, pieces = scene_from(scene), np.reshape(look["pieces"], (-1, 6))
        assert isinstance(floor, FloorScene)
        obstacles = [*scene["obstacles"], *(_obstacle(*shape) for shape in pieces.tolist())]
        if floor.copies_together > 1:
            return {"obstacles": obstacles, "scatter": 0}
        standing = np.concatenate([floor.walls(), floor.fixed_obstacles(), pieces])
        clear = clearance(np.array(look["start"][:2]), standing) > floor.radius
        x, y, heading = map(float, look["start" if clear else "pose"][:3])
        return {
            "start": [x, y, math.remainder(heading, math.tau)],
            "goal": "none" if look["goal"] is None else [*map(float, look["goal"])],
            "obstacles": obstacles,
            "scatter": 0,
            "trap": False,
        }


def _obstacle(x: float, y: float, yaw: float, half_x: float, half_y: float, radius: float) -> Data:
    if radius:
        return {"shape": "cylinder", "at": [x, y], "radius": radius}
    size, yaw = [2 * half_x, 2 * half_y], math.remainder(yaw, math.tau)
    return {"shape": "box", "at": [x, y], "size": size, "yaw": yaw}
