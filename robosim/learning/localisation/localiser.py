"""Turns each copy's odometry and lidar into the one pose that it should plan from."""

import math

import numpy as np

from robosim.abstraction import Fields
from robosim.abstraction.lidar import goal_of, point_at, pose_of, retargeted, sighting, wrapped
from robosim.arrays import Data, Flags, Floats
from robosim.learning.localisation.likelihood_field import LikelihoodField, Scan
from robosim.learning.localisation.particle_filter import ParticleFilter, bins_of, moved
from robosim.learning.localisation.search import Search

STRIDE, TURN = 0.19, 0.5  # metres or radians between updates; a scan from the same spot is no news
CLUSTER = 0.5  # metres, or radians, within which particles count as one hypothesis
LOYALTY = 4.0  # how much likelier another hypothesis must be, for the robot to change its mind
MOST_SHOWN = 250  # particles


class Localiser:
    """`known` is the world's map, and `details` are those of its spec."""

    def __init__(
        self, known: Data, fields: Fields, details: Data, rng: np.random.Generator
    ) -> None:
        self.field, self._fields, self._rng = LikelihoodField(known), fields, rng
        self._search = Search(self.field, fields["ranges"].radius)
        self._details = details
        self._copies: dict[int, Estimate] = {}
        self._odometry = self._poses = np.empty((0, 3))  # at the latest step

    def begin(self, observation: Floats, copies: Flags) -> None:
        odometry, details = pose_of(observation, self._fields), self._details
        for copy in np.flatnonzero(copies).tolist():
            start = odometry[copy] if details["start_known"] else None
            cloud = ParticleFilter(self.field, self._search, start, details["drift"], self._rng)
            self._copies[copy] = Estimate(cloud, odometry[copy])

    def update(self, observation: Floats, copies: Flags) -> tuple[Floats, Flags]:
        """Return observations with the poses corrected, and which copies changed their minds."""
        fields = self._fields
        odometry, goals = pose_of(observation, fields), goal_of(observation, fields)
        # Within this distance of its goal, with no wall between, an episode would have ended.
        reach = np.minimum(0.9 * self._details["goal_radius"], self.field.gap(goals @ (1, 1j)))
        jumped = np.zeros(len(copies), bool)
        for copy in np.flatnonzero(copies).tolist():
            if self._copies[copy].is_due(odometry[copy]):
                scan = Scan.of(fields.read(observation[copy], "ranges"), fields["ranges"])
                jumped[copy] = self._copies[copy].update(
                    odometry[copy], scan, goals[copy], reach[copy]
                )
        poses, then = np.array([(it.pose, it.odometry) for it in self._copies.values()]).swapaxes(
            0, 1
        )
        self._odometry, self._poses = odometry, moved(poses, then, odometry)
        corrected = observation.copy()
        corrected[:, [fields.column(it) for it in ("x", "y", "heading")]] = self._poses
        return retargeted(corrected, fields, goals), jumped

    def as_reckoned(self, points: Floats) -> Floats:
        """Return where each copy's odometry would put a point of the map."""
        return point_at(self._odometry, *sighting(self._poses, points))

    def particles(self, copy: int) -> Floats:
        """Return equally likely poses for a view. Being watched must not draw random numbers."""
        estimate = self._copies[copy]
        cloud, shares = estimate.cloud, (np.arange(MOST_SHOWN) + 0.5) / MOST_SHOWN
        shown = cloud.particles[np.unique(cloud.weights.cumsum().searchsorted(shares))]
        return moved(shown, estimate.odometry, self._odometry[copy])


class Estimate:
    """The mean of one cluster of a cloud. The mean of them all might be inside a wall."""

    def __init__(self, cloud: ParticleFilter, odometry: Floats) -> None:
        self.cloud, self.pose, self.odometry = cloud, cloud.particles[0], odometry
        self._width, self._new = CLUSTER, True

    def is_due(self, odometry: Floats) -> bool:
        turn = abs(math.remainder(odometry[2] - self.odometry[2], math.tau))
        return self._new or turn > TURN or math.dist(odometry[:2], self.odometry[:2]) > STRIDE

    def update(self, odometry: Floats, scan: Scan, goal: Floats, reach: float) -> bool:
        """Update the cloud and the pose, and tell whether that has jumped."""
        cloud, expected = self.cloud, moved(self.pose, self.odometry, odometry)
        cloud.predict(self.odometry, odometry)
        cloud.correct(scan, ruled_out=np.hypot(*(cloud.particles[:, :2] - goal).T) < reach)
        self.odometry, self._new = odometry, False

        self.pose, share = self._cluster_at(expected)
        missed = math.dist(self.pose[:2], goal) < reach / 2
        if missed:  # The goal is not where the cloud's middle says, so try its parts in turn.
            self._width = reach / 2
        if missed or share < 1 / (1 + LOYALTY):
            _, first, members = np.unique(bins_of(cloud.particles), True, True)
            densest = cloud.particles[first[np.bincount(members, cloud.weights).argmax()]]
            rival, rival_share = self._cluster_at(densest)
            if missed or rival_share > LOYALTY * share:
                self.pose = rival
        return np.linalg.norm(_offsets(self.pose, expected)) > CLUSTER / 2

    def _cluster_at(self, pose: Floats) -> tuple[Floats, float]:
        """Return the mean of the particles around a pose, and their share of the weight."""
        offsets = _offsets(self.cloud.particles, pose)
        weights = self.cloud.weights * ((offsets**2).sum(axis=1) < (2 * self._width) ** 2)
        share = weights.sum()
        return pose + weights @ offsets / max(share, 1e-300), share


def _offsets(poses: Floats, pose: Floats) -> Floats:
    offsets = poses - pose
    offsets[..., 2] = wrapped(offsets[..., 2])
    return offsets
