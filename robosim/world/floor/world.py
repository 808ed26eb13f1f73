"""What the worlds of all robots among obstacles share."""

import math
from abc import abstractmethod
from typing import Literal

import numpy as np
from msgspec.structs import replace

from robosim.arrays import Data, Flags, Floats
from robosim.checking import Count, Record, checked
from robosim.compiling import compiled
from robosim.errors import BadInput
from robosim.geometry import shapes
from robosim.geometry.obstacles import Obstacles
from robosim.world.floor.layouts import FloorLayout, Layouts
from robosim.world.floor.scene import FloorScene, Place
from robosim.world.timing import steps_in
from robosim.world.world import GOAL, Traits, World

MOST_ADDED = 12  # obstacles that a person may add in one episode
ADDED_RADIUS = 1.8  # in robot radii


class Move(Record, frozen=True):
    """A change by hand. It lasts for a fixed obstacle; the rest are laid out anew each episode."""

    move: Literal["goal", "piece", "obstacle", "new"]
    to: tuple[Place, Place]
    index: Count = 0


class FloorWorld(World):
    """A floor for each copy, with obstacles, a start and perhaps a goal. Subclasses add a robot."""

    def __init__(self, scene: FloorScene, copies: int, traits: Traits, movers: int = 0) -> None:
        super().__init__(scene, copies, traits)
        self.layouts = Layouts(scene)
        self.laid: dict[int, FloorLayout] = {}  # each copy's episode
        self.obstacles = self.new_obstacles(movers)
        self.goals, self.has_goal = np.zeros((copies, 2)), scene.goal != "none"
        self._driven = np.zeros(copies)  # metres in this episode

    @abstractmethod
    def pose(self, copy: int) -> Floats:
        """Return a robot's true x, y and heading."""

    def new_obstacles(self, movers: int) -> Obstacles:
        return Obstacles(self.layouts.fixed, self.copies, movers)

    def draw_layout(self, copy: int, rng: np.random.Generator) -> FloorLayout:
        """Draw the start, goal and obstacles of a copy's next episode."""
        return self.layouts.draw(rng)

    def lay_out(self, copy: int, rng: np.random.Generator) -> FloorLayout:
        """Give a copy the floor of its next episode."""
        self.laid[copy] = layout = self.draw_layout(copy, rng)
        self.obstacles.lay_out(copy, layout.shapes)
        self.goals[copy], self._driven[copy] = layout.goal, 0
        if self.layouts.scene.time_per_metre:
            self.step_limits[copy] = steps_in(self.layouts.time_allowed(layout), self.spec.dt)
        return layout

    def record(self, paths: Floats) -> None:
        """Add (copies, poses, 3) paths to the distances driven."""
        if self.measuring:
            self._driven += np.linalg.norm(np.diff(paths[..., :2], axis=1), axis=2).sum(axis=1)

    def progress(self, before: Floats, after: Floats) -> Floats:
        """Return by how many metres each robot has come nearer to its goal."""
        if not self.has_goal:
            return np.zeros(self.copies)
        x, y = self.goals.T
        was = np.hypot(x - before[:, 0], y - before[:, 1])
        return was - np.hypot(x - after[:, 0], y - after[:, 1])

    def arrivals(self, paths: Floats) -> Flags:
        """Tell which paths pass near their goals, with nothing between."""
        arrived, radius = np.zeros(self.copies, bool), float(self.layouts.scene.goal_radius)
        if self.has_goal:
            for number, x, y in _near_points(paths, self.goals, radius).tolist():
                if not arrived[copy := int(number)]:
                    goal = complex(*self.goals[copy])
                    arrived[copy] = self.obstacles.in_sight(copy, complex(x, y), goal)
        return arrived

    def figures(self, copy: int, outcome: int) -> dict[str, tuple[float, float]]:
        """Give the mean speed and, if the robot arrived, its path's ratio to the shortest."""
        layout, seconds = self.laid[copy], self.lengths[copy] * self.spec.dt
        figures = {"mean_speed": (math.dist(layout.start[:2], self.pose(copy)[:2]), seconds)}
        if outcome == GOAL and 0 < (shortest := self.layouts.shortest_way(layout)) < math.inf:
            figures["path_ratio"] = self._driven[copy], shortest
        return figures

    def map(self) -> Data:
        return {"bounds": self.layouts.scene.bounds, "walls": self.layouts.walls}

    def scenery(self) -> Data:
        return self.map() | {
            "obstacles": self.layouts.obstacles,
            "radius": self.layouts.radius,
            "goal_radius": self.layouts.scene.goal_radius,
        }

    def look(self, copy: int) -> Data:
        return {
            "pose": self.pose(copy).tolist(),
            "start": self.laid[copy].start.tolist(),
            "goal": self.goals[copy].tolist() if self.has_goal else None,
            "pieces": np.concatenate([self.laid[copy].shapes, self.obstacles.movers[copy]]),
        }

    def arena_of(self, copy: int) -> range:
        """Return the copies that share an arena with one."""
        together = self.layouts.scene.copies_together
        return range(first := copy - copy % together, min(first + together, self.copies))

    def rearrange(self, copy: int, change: Data) -> None:
        """Make a person's `Move` while the robot drives."""
        move, scene, layout = checked(change, Move), self.layouts.scene, self.laid[copy]
        point, arena = np.clip(move.to, scene.bounds[:2], scene.bounds[2:]), self.arena_of(copy)
        kept_clear = {"the robot": np.array([self.pose(other) for other in arena])}
        if self.has_goal:
            kept_clear["the goal"] = self.goals[arena]

        def moved(shape: Floats) -> Floats:
            shape = np.concatenate([point, shape[2:]])
            for name, places in kept_clear.items():
                if (shapes.clearance(places, shape[None]) <= scene.radius).any():
                    raise BadInput(f"{name} is in the way")
            return shape

        match move.move:
            case "goal":
                if not self.has_goal:
                    raise BadInput("this scene has no goal")
                standing = np.concatenate([self.layouts.fixed, layout.shapes])
                if shapes.clearance(point, standing) <= scene.radius:
                    raise BadInput("the robot has no room to stand there")
                trip = FloorLayout(self.pose(copy), point, layout.shapes)
                if math.isinf(self.layouts.shortest_way(trip)):
                    raise BadInput("the robot has no way to get there")
                self.goals[copy] = layout.goal = point
            case "piece":
                if move.index >= len(layout.shapes):
                    raise BadInput("that obstacle cannot be moved by hand")
                layout.shapes[move.index] = moved(layout.shapes[move.index])
            case "obstacle":  # for every copy; `Layouts` refuses a floor with no way through
                if move.index >= len(fixed := list(scene.obstacles)):
                    raise BadInput("there is no such obstacle")
                at = moved(self.layouts.obstacles[move.index])[:2]
                fixed[move.index] = replace(fixed[move.index], at=tuple(at.tolist()))
                self.layouts = Layouts(replace(scene, obstacles=tuple(fixed)))
                self.obstacles.fixed = self.layouts.fixed
            case "new":
                shape = moved(shapes.cylinder(0, 0, ADDED_RADIUS * scene.radius))
                if layout.added >= MOST_ADDED:
                    raise BadInput(f"an episode takes at most {MOST_ADDED} added obstacles")
                layout.shapes, layout.added = np.vstack([layout.shapes, shape]), layout.added + 1
        self.obstacles.lay_out(copy, layout.shapes)


@compiled
def _near_points(paths: Floats, goals: Floats, radius: float) -> Floats:
    """Return the copy, x and y of each straight piece's nearest point, if that is near enough."""
    points, count = np.empty((paths.shape[0] * paths.shape[1], 3)), 0
    for copy in range(len(paths)):
        for n in range(1, paths.shape[1]):
            x, y = paths[copy, n - 1, 0] - goals[copy, 0], paths[copy, n - 1, 1] - goals[copy, 1]
            dx, dy = paths[copy, n, 0] - goals[copy, 0] - x, paths[copy, n, 1] - goals[copy, 1] - y
            share = min(max(-(x * dx + y * dy) / max(dx * dx + dy * dy, 1e-18), 0.0), 1.0)
            x, y = x + share * dx, y + share * dy
            if x * x + y * y <= radius * radius:
                points[count, 0] = copy
                points[count, 1], points[count, 2] = goals[copy, 0] + x, goals[copy, 1] + y
                count += 1
    return points[:count]
