"""One robot's belief about its pose, as a cloud of weighted guesses (section 8.3).

Each update moves every particle as the wheels say, with noise; weighs it by how well the scan fits
the map from there; and draws the cloud anew by those weights.
"""

import math

import numpy as np

from robosim.abstraction.lidar import point_at, sighting, wrapped
from robosim.arrays import Flags, Floats, Ints
from robosim.learning.localisation.likelihood_field import LikelihoodField, Scan
from robosim.learning.localisation.search import Search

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
    """`particles` are rows of x, y and heading. With no `start`, they begin everywhere."""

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

    def correct(self, scan: Scan, ruled_out: Flags | bool = False) -> None:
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
