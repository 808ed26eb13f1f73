"""Monte Carlo localisation: where a rover is on its map, from its own odometry and lidar.

Each update moves every particle as the wheels say, with noise; weighs it by how well the scan fits
the map from there; and draws the cloud anew by those weights. Section numbers, here and in
likelihood_field.py, are those of Thrun, Burgard and Fox, Probabilistic Robotics (2005).
"""

import math

import numpy as np

from robosim.abstraction import Fields
from robosim.abstraction.lidar import goal_of, point_at, pose_of, retargeted, sighting, wrapped
from robosim.arrays import Data, Flags, Floats, Ints
from robosim.spec import Spec

from .likelihood_field import LikelihoodField, ScanPoints, Search

FEWEST, MOST = 150, 600  # particles
BIN = np.array([0.3, 0.3, 0.2])  # metres, metres and radians
PER_BIN = 15  # particles for each bin that the cloud covers
# For a drift of 1, the s.d. of the error in a metre: ahead, aside and in heading; and in a radian.
PER_METRE, PER_RADIAN = np.array([1.6, 0.8, 0.8]), np.array([0.3, 0.3, 1.0])
LEAST_DRIFT = 0.04  # wheels slip, however well they are calibrated
# Doubt is the chance that no particle is right. It never falls below one of these.
DOUBT_IF_KIDNAPPED, DOUBT_IF_TOLD = 1e-3, 1e-8
GOOD_FIT = 0.45  # a likelihood; the true pose has about 0.8 where the map shows all that it sees
LUCK = 1.4  # how much better than the truth the best of many poses may fit a scan, by chance
RULED_OUT = 1e-4  # not 0, since that might leave no particle
WORTH_SEARCHING = 0.01  # the share of the weight that new poses must be able to win


def moved(poses: Floats, before: Floats, after: Floats) -> Floats:
    """Return where poses end up, if each makes the move that leads from `before` to `after`."""
    headings = poses[..., 2:] + after[..., 2:] - before[..., 2:]
    return np.concatenate([point_at(poses, *sighting(before, after)), wrapped(headings)], axis=-1)


def sample_motion(
    poses: Floats, before: Floats, after: Floats, drift: float, rng: np.random.Generator
) -> Floats:
    """Move poses as the odometry has moved, each with errors of its own (section 5.4)."""
    metres, radians = math.dist(before[:2], after[:2]), abs(wrapped(after[2] - before[2]))
    spread = drift * np.sqrt(PER_METRE**2 * metres + PER_RADIAN**2 * radians)
    errors = spread * rng.standard_normal(poses.shape)
    return moved(moved(poses, before, after), np.zeros(3), errors)


def low_variance_sample(weights: Floats, count: int, rng: np.random.Generator) -> Ints:
    """Draw particles with one random number, as evenly spaced teeth of a comb (section 4.3.4)."""
    sums = weights.cumsum()
    return sums.searchsorted((rng.random() + np.arange(count)) / count * sums[-1])


def bins_of(poses: Floats) -> Ints:
    return np.floor(poses / BIN).astype(np.int64) @ (2**40, 2**20, 1)


class ParticleFilter:
    """One robot's belief about its pose, as a cloud of weighted guesses (section 8.3).

    `particles` are rows of x, y and heading. With no `start`, they begin everywhere.
    """

    def __init__(
        self,
        field: LikelihoodField,
        search: Search,
        start: Floats | None,
        drift: float,
        rng: np.random.Generator,
    ) -> None:
        self._field, self._search, self._rng = field, search, rng
        self._drift = max(drift, LEAST_DRIFT)
        if start is None:
            self.particles = search.anywhere(MOST, rng)
            self._doubt, self._least_doubt = 1.0, DOUBT_IF_KIDNAPPED
        else:
            self.particles = np.tile(start, (FEWEST, 1))
            self._doubt = self._least_doubt = DOUBT_IF_TOLD
        self.weights = np.full(len(self.particles), 1 / len(self.particles))

    def predict(self, before: Floats, after: Floats) -> None:
        self._resample()
        self.particles = sample_motion(self.particles, before, after, self._drift, self._rng)

    def correct(self, scan: ScanPoints, ruled_out: Flags | bool = False) -> None:
        """Apply Bayes' rule. Poses drawn from the scan join the cloud, if they could matter."""
        beams, doubt = scan.thinned(self._rng), self._doubt
        likelihood = self._field.likelihood(self.particles, beams)
        likelihood[ruled_out] *= RULED_OUT
        self.weights = self.weights * likelihood
        rival = min(likelihood.max(), GOOD_FIT)
        if doubt > WORTH_SEARCHING * self.weights.sum():
            poses = self._search.fitting(scan, self._rng)
            fresh = self._field.likelihood(poses, beams)
            self.particles = np.concatenate([self.particles, poses])
            self.weights = np.concatenate([self.weights, doubt / len(poses) * fresh])
            rival = max(rival, fresh.max() / LUCK)
        self.weights /= self.weights.sum()
        # Doubt grows while other poses fit better, and fades while the cloud fits well.
        self._doubt = min(max(doubt * rival / likelihood.max(), self._least_doubt), 1.0)

    def _resample(self) -> None:
        """A wider cloud gets more particles, as in KLD-sampling (section 8.3.7)."""
        weights = self.weights
        if len(weights) > MOST or 1 / (weights @ weights) < len(weights) / 2:
            bins = len(np.unique(bins_of(self._sample(MOST))))
            count = min(max(PER_BIN * bins, FEWEST), MOST)
            self.particles, self.weights = self._sample(count), np.full(count, 1 / count)

    def _sample(self, count: int) -> Floats:
        return self.particles[low_variance_sample(self.weights, count, self._rng)]


STRIDE, TURN = 0.19, 0.5  # metres or radians between updates; a scan from the same spot is no news
CLUSTER = 1.0  # metres, or radians, within which particles count as one hypothesis
LOYALTY = 4.0  # how much likelier another hypothesis must be, for the robot to change its mind
JUMP = 0.25  # metres or radians; a larger correction is a change of mind


class PoseEstimate:
    """The one pose that a robot acts on: the mean of one cluster of its cloud.

    The mean of the whole cloud might be inside a wall. `pose` and `odometry` are those of the
    latest update.
    """

    def __init__(self, cloud: ParticleFilter, odometry: Floats) -> None:
        self.cloud, self.pose, self.odometry = cloud, cloud.particles[0], odometry
        self._cluster = CLUSTER

    def is_due(self, odometry: Floats) -> bool:
        turn = abs(math.remainder(odometry[2] - self.odometry[2], math.tau))
        return turn > TURN or math.dist(odometry[:2], self.odometry[:2]) > STRIDE

    def update(self, odometry: Floats, scan: ScanPoints, goal: Floats, reach: float) -> bool:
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


MOST_SHOWN = 300  # particles


class Localiser:
    """Corrects the pose in a batch of observations, with a particle filter for each copy.

    It is given the world's map and its spec, and after that only observations.
    """

    def __init__(self, known: Data, spec: Spec, rng: np.random.Generator) -> None:
        self._fields, self._details, self._rng = Fields(spec.observation), spec.details, rng
        self._field = LikelihoodField(known)
        self._search = Search(self._field, self._fields["ranges"].radius)
        self._estimates: dict[int, PoseEstimate] = {}
        self._odometry = self._poses = np.zeros((spec.copies, 3))  # at the latest step

    def begin(self, observation: Floats, copies: Flags) -> None:
        odometry, details = pose_of(observation, self._fields), self._details
        for copy in np.flatnonzero(copies).tolist():
            start = odometry[copy] if details["start_known"] else None
            cloud = ParticleFilter(self._field, self._search, start, details["drift"], self._rng)
            self._estimates[copy] = PoseEstimate(cloud, odometry[copy])

    def update(self, observation: Floats, copies: Flags) -> tuple[Floats, Flags]:
        """Return observations with the poses corrected, and which copies changed their minds."""
        fields, estimates = self._fields, self._estimates
        odometry, goals = pose_of(observation, fields), goal_of(observation, fields)
        # A goal is not reached through a wall.
        reach = np.minimum(0.9 * self._details["goal_radius"], self._field.gap(goals @ (1, 1j)))
        jumped = np.zeros(len(copies), bool)
        for copy in np.flatnonzero(copies).tolist():
            if (estimate := estimates[copy]).is_due(odometry[copy]):
                scan = ScanPoints.of(fields.read(observation[copy], "ranges"), fields["ranges"])
                jumped[copy] = estimate.update(odometry[copy], scan, goals[copy], reach[copy])

        # Between updates, a pose goes on by dead reckoning.
        latest = np.array([(each.pose, each.odometry) for each in estimates.values()])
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
