"""The learned model: how a pole and its base accelerate, as a weighted sum of features.

A state is a column of x, v, θ and ω: the base's position and speed, and the pole's angle from
upright and its speed. The base may be a cart or a rotary arm.

The features are designed, and the weights are learned. They suppose only what holds for any such
mechanism: its accelerations are periodic in θ, at most quadratic in the speeds, the same at every
x, and reversed in a mirror. Exports hold a copy of this module, so it needs only numpy.
"""

from dataclasses import dataclass

import numpy as np

from robosim.arrays import Floats

HARMONICS = np.arange(6)  # k, in sin kθ and cos kθ
CREEP = 0.02  # of a typical speed: above it, dry friction has its full size
MOST_SPEED = 4.0  # typical speeds, beyond which the features grow no more
FAINT_DRIVE = 0.01  # below it, a command fades out through the dead zone

# The degree of each term in `Model.features`, and so how unlikely it is to matter.
EVEN_DEGREES, ODD_DEGREES = (0, 2, 2, 2, 3), (0, 1, 1, 1, 2)
ORDERS = np.concatenate(
    [np.add.outer(EVEN_DEGREES, HARMONICS[1:]), np.add.outer(ODD_DEGREES, HARMONICS)], axis=None
)


@dataclass(eq=False)
class Model:
    """A mechanism's dynamics, and the faults of its motor and its encoder."""

    weights: Floats  # a row for the base's acceleration, and one for the pole's
    typical_speeds: Floats  # of the base and the pole
    delay: float = 0.0  # seconds from a command to its effect
    dead_zone: float = 0.0  # the share of the full command that does nothing
    zero: float = 0.0  # what the pole's angle reads when it is upright

    def features(self, state: Floats, drive: Floats) -> Floats:
        """Return a column of features for each state. Each changes its sign in the mirror."""
        v, omega = (state[1::2] / self.typical_speeds[:, None]).clip(-MOST_SPEED, MOST_SPEED)
        rubbing = (np.array([v, omega]) / CREEP).clip(-1, 1)
        even = np.array([np.ones_like(v), v * v, v * omega, omega * omega, omega * drive])
        odd = np.array([drive, v, omega, *rubbing])
        turn = np.exp(1j * state[2])
        waves = np.array([np.ones_like(turn), *[turn] * HARMONICS[-1]]).cumprod(axis=0)  # exp ikθ
        products = even[:, None] * waves.imag[1:], odd[:, None] * waves.real
        return np.concatenate([each.reshape(-1, len(v)) for each in products])

    def accelerations(self, state: Floats, drive: Floats) -> Floats:
        return self.weights @ self.features(state, drive)

    def step(self, state: Floats, drive: Floats, seconds: float) -> Floats:
        """Return the states a moment later, by semi-implicit Euler: speeds first, then places."""
        after = state.copy()
        after[1::2] += seconds * self.accelerations(state, drive)
        after[::2] += seconds * after[1::2]
        after[2] = within_a_turn(after[2])
        return after

    def drive_of(self, command: Floats) -> Floats:
        """Return what is left of a command after the dead zone. Both run from −1 to 1."""
        return (command - command.clip(-self.dead_zone, self.dead_zone)) / (1 - self.dead_zone)

    def command_for(self, drive: Floats) -> Floats:
        """Return the command that gives a drive, by stepping over the dead zone."""
        return drive * (1 - self.dead_zone) + self.dead_zone * (drive / FAINT_DRIVE).clip(-1, 1)


def within_a_turn(angle: Floats) -> Floats:
    return (angle + np.pi) % (2 * np.pi) - np.pi
