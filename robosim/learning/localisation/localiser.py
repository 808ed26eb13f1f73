"""Corrects the pose in a batch of observations, with a particle filter for each copy."""

import numpy as np

from robosim.abstraction import Fields
from robosim.abstraction.lidar import goal_of, point_at, pose_of, retargeted, sighting
from robosim.arrays import Data, Flags, Floats
from robosim.learning.localisation.estimate import Estimate
from robosim.learning.localisation.likelihood_field import LikelihoodField, Scan
from robosim.learning.localisation.particle_filter import ParticleFilter, moved
from robosim.learning.localisation.search import Search
from robosim.spec import Spec

MOST_SHOWN = 300  # particles


class Localiser:
    """It is given the world's map and its spec, and after that only observations."""

    def __init__(self, known: Data, spec: Spec, rng: np.random.Generator) -> None:
        self._fields, self._details, self._rng = Fields(spec.observation), spec.details, rng
        self._field = LikelihoodField(known)
        self._search = Search(self._field, self._fields["ranges"].radius)
        self._estimates: dict[int, Estimate] = {}
        self._odometry = self._poses = np.zeros((spec.copies, 3))  # at the latest step

    def begin(self, observation: Floats, copies: Flags) -> None:
        odometry, details = pose_of(observation, self._fields), self._details
        for copy in np.flatnonzero(copies).tolist():
            start = odometry[copy] if details["start_known"] else None
            cloud = ParticleFilter(self._field, self._search, start, details["drift"], self._rng)
            self._estimates[copy] = Estimate(cloud, odometry[copy])

    def update(self, observation: Floats, copies: Flags) -> tuple[Floats, Flags]:
        """Return observations with the poses corrected, and which copies changed their minds."""
        fields, estimates = self._fields, self._estimates
        odometry, goals = pose_of(observation, fields), goal_of(observation, fields)
        # A goal is not reached through a wall.
        reach = np.minimum(0.9 * self._details["goal_radius"], self._field.gap(goals @ (1, 1j)))
        jumped = np.zeros(len(copies), bool)
        for copy in np.flatnonzero(copies).tolist():
            if (estimate := estimates[copy]).is_due(odometry[copy]):
                scan = Scan.of(fields.read(observation[copy], "ranges"), fields["ranges"])
                jumped[copy] = estimate.update(odometry[copy], scan, goals[copy], reach[copy])

        # Between updates, a pose goes on by dead reckoning.
        latest = np.array([(it.pose, it.odometry) for it in estimates.values()])
        self._odometry, self._poses = odometry, moved(latest[:, 0], latest[:, 1], odometry)
        corrected = observation.copy()
        for name, values in zip(("x", "y", "heading"), self._poses.T, strict=True):
            corrected[:, fields.column(name)] = values
        return retargeted(corrected, fields, goals), jumped

    def as_reckoned(self, points: Floats) -> Floats:
        """Return where each copy's odometry would put a point of the map."""
        return point_at(self._odometry, *sighting(self._poses, points))

    def particles(self, copy: int) -> Floats:
        """Return poses for a view. It draws no random numbers, so watching changes nothing."""
        estimate, shares = self._estimates[copy], (np.arange(MOST_SHOWN) + 0.5) / MOST_SHOWN
        chosen = np.unique(estimate.cloud.weights.cumsum().searchsorted(shares))
        return moved(estimate.cloud.particles[chosen], estimate.odometry, self._odometry[copy])
