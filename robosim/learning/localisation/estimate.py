"""The one pose that a robot acts on, out of all that its cloud allows."""

import math

import numpy as np

from robosim.abstraction.lidar import wrapped
from robosim.arrays import Floats
from robosim.learning.localisation.likelihood_field import Scan
from robosim.learning.localisation.particle_filter import ParticleFilter, bins_of, moved

STRIDE, TURN = 0.19, 0.5  # metres or radians between updates; a scan from the same spot is no news
CLUSTER = 1.0  # metres, or radians, within which particles count as one hypothesis
LOYALTY = 4.0  # how much likelier another hypothesis must be, for the robot to change its mind
JUMP = 0.25  # metres or radians; a larger correction is a change of mind


class Estimate:
    """The mean of one cluster of a cloud. The mean of them all might be inside a wall.

    `pose` and `odometry` are those of the latest update.
    """

    def __init__(self, cloud: ParticleFilter, odometry: Floats) -> None:
        self.cloud, self.pose, self.odometry = cloud, cloud.particles[0], odometry
        self._cluster = CLUSTER

    def is_due(self, odometry: Floats) -> bool:
        turn = abs(math.remainder(odometry[2] - self.odometry[2], math.tau))
        return turn > TURN or math.dist(odometry[:2], self.odometry[:2]) > STRIDE

    def update(self, odometry: Floats, scan: Scan, goal: Floats, reach: float) -> bool:
        """Update the cloud and the pose, and tell whether the robot has changed its mind.

        Within `reach` of the goal the episode would have ended, so the robot cannot be there.
        """
        cloud, expected = self.cloud, moved(self.pose, self.odometry, odometry)
        cloud.predict(self.odometry, odometry)
        cloud.correct(scan, ruled_out=np.hypot(*(cloud.particles[:, :2] - goal).T) < reach)
        self.odometry = odometry

        self.pose, share = self._mean_around(expected)
        missed = math.dist(self.pose[:2], goal) < reach / 2
        if missed:  # the middle of the cluster was wrong, so try its parts in turn
            self._cluster = reach
        if missed or share < 1 / (1 + LOYALTY):
            rival, rival_share = self._mean_around(self._densest())
            if missed or rival_share > LOYALTY * share:
                self.pose = rival
        return bool(np.linalg.norm(_offsets(self.pose, expected)) > JUMP)

    def _mean_around(self, pose: Floats) -> tuple[Floats, float]:
        """Return the mean of the particles around a pose, and their share of the weight."""
        offsets = _offsets(self.cloud.particles, pose)
        weights = self.cloud.weights * ((offsets**2).sum(axis=1) < self._cluster**2)
        share = weights.sum()
        return pose + weights @ offsets / (share or 1), share

    def _densest(self) -> Floats:
        """Return a particle from the bin that has the most weight."""
        particles, weights = self.cloud.particles, self.cloud.weights
        _, first, bins = np.unique(bins_of(particles), return_index=True, return_inverse=True)
        return particles[first[np.bincount(bins, weights).argmax()]]


def _offsets(poses: Floats, pose: Floats) -> Floats:
    offsets = poses - pose
    offsets[..., 2] = wrapped(offsets[..., 2])
    return offsets
