"""Many rovers in one arena. Each is a copy of the world, with its own goal and its own episodes.

Consecutive groups of `robots` copies share an arena, and the last arena holds any that are left
over. An arena is laid out when all its robots start together. After that, a robot whose episode
ends starts again at a free place, while the others drive on.
"""

import math

import numpy as np

from robosim.arrays import Array, Data, Floats, Ints
from robosim.errors import BadInput
from robosim.geometry.obstacles import Footprint, SharedObstacles
from robosim.kinds.rover.scene import RoverScene
from robosim.kinds.rover.world import RoverWorld
from robosim.world.floor.layouts import FloorLayout
from robosim.world.world import Advance

# A robot starts so far from the others that they have this many steps to see it, and then to stop.
WARNING_STEPS = 3


def world_for(scene: RoverScene, test: RoverScene, copies: int) -> RoverWorld:
    return (CrowdWorld if scene.robots > 1 else RoverWorld)(scene, test, copies)


class CrowdWorld(RoverWorld):
    """Arenas of rovers, which see each other by lidar and can collide."""

    obstacles: SharedObstacles

    def __init__(self, scene: RoverScene, test: RoverScene, copies: int) -> None:
        super().__init__(scene, test, copies)
        speed = scene.limits[0]
        stopping = WARNING_STEPS * speed * scene.dt + speed**2 / (2 * scene.braking)
        self._spacing = 2 * scene.radius + stopping
        # By an arena's first copy: its scattered pieces, and where starts and goals may be.
        self._floors: dict[int, tuple[Floats, Floats]] = {}
        self._standing = np.full((copies, 2), math.inf)  # where robots are, as others are placed
        self._trips = np.zeros(copies, np.int64)  # that each robot has begun in this layout
        self._outcomes = np.zeros(copies, np.int64)  # of each robot's latest step
        self._require_room()

    def _require_room(self) -> None:
        """Refuse a floor on which the other robots could cover every place to start."""
        layouts, scene = self.layouts, self.scene
        cell, layout = layouts.floor.cell, layouts.draw(np.random.default_rng(0))
        area = layouts.open_cells(layout).sum() * cell**2
        most = 1 + int(area / (math.pi * (2 * scene.radius + cell) ** 2))
        if scene.robots > most:
            self.close()
            raise BadInput(
                f"robots: this floor has room for {most} of radius {scene.radius:g} m, and not "
                f"{scene.robots}; lower robots or scatter, or widen bounds"
            )

    def new_obstacles(self, movers: int) -> SharedObstacles:
        keys = self.scene.robot
        footprint = Footprint(np.array(keys.footprint).reshape(-1, 2), keys.radius)
        return SharedObstacles(
            self.layouts.fixed, self.copies, self.scene.robots, footprint, lambda: self.robot.motion
        )

    def begin(self, copies: Ints) -> Floats:
        self._standing[:] = self.robot.motion[:, :2]
        self._standing[copies] = math.inf
        for arena in {*map(self.arena_of, copies.tolist())}:
            if np.isinf(self._standing[arena.start : arena.stop]).all():
                self._lay_out_arena(arena)
        self._trips[copies] += 1
        self._outcomes[copies] = 0
        return super().begin(copies)

    def _lay_out_arena(self, arena: range) -> None:
        layout = self.layouts.draw(self.streams.generator(arena.start))
        self._floors[arena.start] = layout.shapes, self.layouts.places_in(layout)

    def draw_layout(self, copy: int, rng: np.random.Generator) -> FloorLayout:
        arena = self.arena_of(copy)
        (pieces, places), others = self._floors[arena.start], self._standing[arena]
        start, goal = self.layouts.trip(rng, places, others, self._spacing)
        self._standing[copy] = start[:2]
        return FloorLayout(start, goal, pieces)

    def advance(self, control: Array) -> Advance:
        step = super().advance(control)
        self._outcomes[:] = step.outcome
        return step

    def hold(self, copies: list[int]) -> None:
        if copies:
            raise BadInput("hold: a crowd's step cannot be undone; command a speed of 0 instead")

    def forget(self) -> None:
        super().forget()
        self._trips[:] = 0

    def scenery(self) -> Data:
        return super().scenery() | {"robots": self.scene.robots}

    def look(self, copy: int) -> Data:
        """Add the copy's whole arena. Each array has a row for each of its robots, in order."""
        arena = self.arena_of(copy)
        return (
            super().look(copy)
            | {
                "own": copy - arena.start,  # which row is the copy's
                "poses": self.robot.motion[arena, :3],
                "goals": self.goals[arena] if self.has_goal else None,
                "trips": self._trips[arena],  # rises by one as a robot starts again elsewhere
                "outcomes": self._outcomes[arena],
            }
        )

    def rearrange(self, copy: int, change: Data) -> None:
        """An obstacle that a person moves or adds is there for all the robots of the arena."""
        arena, layouts = self.arena_of(copy), self.layouts
        self.laid[copy].added = max(self.laid[other].added for other in arena)
        super().rearrange(copy, change)
        pieces = self.laid[copy].shapes
        for other in arena:
            self.laid[other].shapes = pieces
            self.obstacles.lay_out(other, pieces)
        for first in [arena.start] if self.layouts is layouts else self._floors:
            self._floors[first] = self.laid[first].shapes, self.layouts.places_in(self.laid[first])
