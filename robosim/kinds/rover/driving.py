"""What a rover's numbered actions ask of its motors. These motions are designed, not learned."""

from typing import Protocol

import numpy as np

from robosim import plugins
from robosim.abstraction.lidar import sighting
from robosim.arrays import Data, Flags, Floats, Ints
from robosim.errors import BadInput
from robosim.geometry.floor import FloorGrid
from robosim.kinds.rover.grids import blocked_cells
from robosim.kinds.rover.scene import RoverScene
from robosim.planning.navigation import MOVE_NAMES, neighbours
from robosim.spec import Spec
from robosim.world.deployment import Deployment, NoUndoing
from robosim.world.randomisation import highest
from robosim.world.timing import steps_in


class Driver(Protocol):
    """Turns numbered actions into commands."""

    names: tuple[str, ...]
    mirror: tuple[int, ...] | None
    ticks: int  # commands to the motors in one step
    details: Data  # for the spec

    def intend(self, action: Ints, pose: Floats) -> Floats:
        """Return what each action aims at."""

    def command(self, intention: Floats, pose: Floats) -> Floats:
        """Return the speed and turn rate that serve an intention now."""

    def allowed(self, sent: Floats) -> Flags | None:
        """Return the actions that make sense after the last command and any still on their way.

        `sent` is (commands, copies, 2), with the latest first.
        """


class SteadyMotions:
    """Each action is one speed and turn rate."""

    ticks = 1

    def __init__(self, scene: RoverScene, spins: bool) -> None:
        shares = [(action.speed, action.turn) for action in scene.actions]
        images = [(speed, -turn) for speed, turn in shares]
        self.names = tuple(action.name for action in scene.actions)
        self.mirror = tuple(map(shares.index, images)) if set(images) == set(shares) else None
        self.commands = np.array(shares) * scene.limits
        self.details: Data = {"motions": self.commands.tolist()}
        self._masks = scene.spin_mask
        # What may follow no spin, a spin left, and as row -1 a spin right.
        self._after_spin = np.outer((0, 1, -1), _spin(self.commands)) >= 0 if spins else None
        if not spins and (turns := np.flatnonzero(_spin(self.commands))).size:
            raise BadInput(
                f"actions: a {scene.robot.drive} cannot '{self.names[turns[0]]}' on the spot; "
                'give it a speed, or start from extends = "car"'
            )

    def intend(self, action: Ints, pose: Floats) -> Floats:
        return self.commands.take(action, axis=0)

    def command(self, intention: Floats, pose: Floats) -> Floats:
        return intention

    def allowed(self, sent: Floats) -> Flags | None:
        """Advise against undoing a turn that got it nowhere: a table would dither for ever."""
        if not self._masks:
            return None
        if self._after_spin is None:
            # A car turns about by backing and filling, so into and out of reverse it turns one way.
            (speeds, turns), (speed, turn) = self.commands.T, sent[0].T[..., None]
            allowed = (turns * turn >= 0) | ((speeds >= 0) & (speed >= 0))
            return allowed | ~allowed.any(axis=1, keepdims=True)
        spins = _spin(sent)
        latest = spins[0]
        if len(spins) > 1:
            latest = spins[(spins != 0).argmax(axis=0), np.arange(spins.shape[1])]
        return self._after_spin.take(latest.astype(np.int64), axis=0)


class CellMoves:
    """Each action turns towards a neighbouring cell, drives to its centre and stops.

    As in a grid world, a move towards a blocked cell stays where it is.
    """

    names: tuple[str, ...] = MOVE_NAMES
    mirror: tuple[int, ...] | None = None

    def __init__(self, scene: RoverScene, spins: bool) -> None:
        if not spins:
            raise BadInput(f"cell_moves: a {scene.robot.drive} cannot turn on the spot")
        self.dt, self.limits, self.accelerations = scene.dt, scene.limits, scene.gentlest_ramps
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
        ahead = distance * (np.abs(bearing) < 0.25)
        left = np.column_stack([ahead, np.abs(bearing)]) * away[:, None]
        # As fast as leaves time to stop, allowing for the step that passes before the next look.
        lag = self.accelerations * self.dt / 2
        stoppable = np.sqrt(lag**2 + self.accelerations * left) - lag
        command = np.minimum(np.minimum(0.8 * left / self.dt, stoppable), self.limits)
        command[:, 1] *= np.sign(bearing)
        return command

    def allowed(self, sent: Floats) -> None:
        return None


def _spin(command: Floats) -> Floats:
    """Return +1 for turning left on the spot, -1 for right, and 0 for anything else."""
    return np.sign(command[..., 1]) * (command[..., 0] == 0)


def deployment(scene: RoverScene, spec: Spec) -> Deployment:
    """Return what an exported policy must know to drive this rover."""
    if scene.cell_moves:  # these steer by a pose, and not by a scan
        return Deployment()
    spins = plugins.load("robot", scene.robot.drive).spins
    driver = SteadyMotions(scene, spins)
    after, mask = driver.allowed(driver.commands[None]), None
    if after is not None:
        mask = NoUndoing(np.array(after), max(1, highest(scene.delay)) if spins else 1)
    lidar, described = scene.lidar, scene.robot.urdf and scene.robot.urdf.lidar
    return Deployment(
        driver.commands,
        mask,
        lidar.mount,
        scene.goal_radius,
        upside_down=lidar.upside_down,
        mount_from_file=bool(described and described.mount == lidar.mount),
    )
