"""A rover world's robots and obstacles, spread over Bullet clients of a fixed size."""

import numpy as np

from robosim.arrays import Flags, Floats, Ints
from robosim.kinds.rover.layouts import Layout, Layouts
from robosim.kinds.rover.robots.planar import Rovers, half_track, wheel_radius
from robosim.kinds.rover.scene import SHARD, RoverScene


class Fleet:
    def __init__(self, scene: RoverScene, copies: int, layouts: Layouts) -> None:
        self.shards = [
            Rovers(scene, min(SHARD, copies - first), layouts.fixed, layouts.pieces)
            for first in range(0, copies, SHARD)
        ]
        self._lidar, self._angles = scene.lidar, scene.lidar.angles()
        self._wheel, self._half = wheel_radius(scene.robot.radius), half_track(scene.robot.radius)

    def home(self, copy: int) -> tuple[Rovers, int]:
        """Return a copy's shard, and its number there."""
        return self.shards[copy // SHARD], copy % SHARD

    def lay_out(self, copy: int, layout: Layout, old: Layout | None) -> None:
        shard, storey = self.home(copy)
        for piece in set(old.used.tolist() if old else ()) - set(layout.used.tolist()):
            shard.store_piece(storey, piece)
        for piece, pose in zip(layout.used.tolist(), layout.shapes[:, :3].tolist(), strict=True):
            shard.place_piece(storey, piece, *pose)
        shard.place_robot(storey, *layout.start.tolist())

    def wheel_speeds(self, command: Floats) -> Floats:
        """Return the left and right wheels' rad/s for a speed and a turn rate."""
        return (command[:, :1] + command[:, 1:] * (-self._half, self._half)) / self._wheel

    def drive(self, wheel_speeds: Floats, gliding: Floats | None) -> Flags:
        """Run every robot, and any movers, for one step. Return which robots touched something."""
        return np.concatenate(
            [
                shard.drive(wheel_speeds[part], None if gliding is None else gliding[part])
                for shard, part in self._by_shard(np.arange(len(wheel_speeds)))
            ]
        )

    def motion(self, copies: Ints) -> Floats:
        """Return x, y, heading, speed and turn rate. `copies` must be in order."""
        return np.concatenate(
            [shard.motion(copies[part] % SHARD) for shard, part in self._by_shard(copies)]
        )

    def scan(self, copies: Ints, poses: Floats) -> Floats:
        """Return the true lidar ranges. `copies` must be in order."""
        return np.concatenate(
            [
                shard.scan(copies[part] % SHARD, poses[part], self._angles, self._lidar.range)
                for shard, part in self._by_shard(copies)
            ]
        )

    def _by_shard(self, copies: Ints) -> list[tuple[Rovers, slice]]:
        cuts = copies.searchsorted(np.arange(len(self.shards) + 1) * SHARD).tolist()
        parts = zip(self.shards, cuts, cuts[1:], strict=False)
        return [(shard, slice(first, end)) for shard, first, end in parts if first < end]
