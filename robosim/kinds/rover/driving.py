"""What a rover's numbered actions ask of its motors. These motions are designed, not learned."""

from typing import Protocol

import numpy as np

from robosim.abstraction.lidar import sighting
from robosim.arrays import Data, Flags, Floats, Ints
from robosim.geometry.floor import FloorGrid
from robosim.kinds.rover.grids import blocked_cells
from robosim.kinds.rover.scene import RoverScene
from robosim.planning.moves import MOVE_NAMES, neighbours
from robosim.world.timing import steps_in


class Driver(Protocol):
    names: tuple[str, ...]
    mirror: tuple[int, ...] | None
    ticks: int  # commands to the motors in one step
    details: Data  # for the spec

    def intend(self, action: Ints, pose: Floats) -> Floats:
        """Return what each action aims at."""

    def command(self, intention: Floats, pose: Floats) -> Floats:
        """Return the speed and turn rate that serve an intention now."""

    def allowed(self, last_command: Floats) -> Flags | None:
        """Return the actions that make sense after a command."""


class SteadyMotions:
    """Each action is one speed and turn rate."""

    ticks = 1

    def __init__(self, scene: RoverScene) -> None:
        shares = [(action.speed, action.turn) for action in scene.actions]
        images = [(speed, -turn) for speed, turn in shares]
        self.names = tuple(action.name for action in scene.actions)
        self.mirror = tuple(map(shares.index, images)) if set(images) == set(shares) else None
        self.commands = np.array(shares) * (scene.robot.speed, scene.robot.turn_rate)
        self.details: Data = {"motions": self.commands.tolist()}
        self._spins = _spin(self.commands)

    def intend(self, action: Ints, pose: Floats) -> Floats:
        return self.commands[action]

    def command(self, intention: Floats, pose: Floats) -> Floats:
        return intention

    def allowed(self, last_command: Floats) -> Flags:
        """Advise against undoing a spin: a table with no memory would dither for ever."""
        return _spin(last_command)[:, None] * self._spins >= 0


class CellMoves:
    """Each action turns towards a neighbouring cell, drives to its centre and stops.

    As in a grid world, a move towards a blocked cell stays where it is.
    """

    names: tuple[str, ...] = MOVE_NAMES
    mirror: tuple[int, ...] | None = None

    def __init__(self, scene: RoverScene) -> None:
        self.robot, self.dt = scene.robot, scene.dt
        self.floor = FloorGrid(scene.bounds, scene.cell)
        self.details: Data = {"cell": scene.cell}
        self._neighbours = neighbours(blocked_cells(scene))
        # Copies step together, so every move gets the time that the slowest needs.
        self.ticks = steps_in(scene.move_seconds, scene.dt) + 3

    def intend(self, action: Ints, pose: Floats) -> Floats:
        target = self._neighbours[self.floor.number(pose), action]
        return self.floor.centre(*np.divmod(target, self.floor.columns))

    def command(self, intention: Floats, pose: Floats) -> Floats:
        distance, bearing = sighting(pose, intention)
        away = distance > self.floor.cell / 12
        turn = np.clip(0.8 * bearing / self.dt, -self.robot.turn_rate, self.robot.turn_rate)
        speed = np.minimum(0.8 * distance / self.dt, self.robot.speed) * (np.abs(bearing) < 0.25)
        return np.stack([speed * away, turn * away], axis=1)

    def allowed(self, last_command: Floats) -> None:
        return None


def _spin(command: Floats) -> Floats:
    """Return +1 for turning left on the spot, -1 for right, and 0 for anything else."""
    return np.sign(command[:, 1]) * (command[:, 0] == 0)
