"""The hexapod's shape, and the motions of one leg. Nothing here says which legs move together.

A leg has two joints. Its hip turns about the body's upright axis, positive forwards. Its lift
turns about the leg's own fore-and-aft axis, positive upwards.
"""

import numpy as np

from robosim.arrays import Flags, Floats, Ints
from robosim.geometry.solids import turned

NAMES = ("left front", "left middle", "left hind", "right front", "right middle", "right hind")
LEGS = len(NAMES)
TWINS = (3, 4, 5, 0, 1, 2)  # each leg's mirror image
SIDES = np.array([1, 1, 1, -1, -1, -1])  # the sign of its y

# In metres, from the middle of the trunk, with x ahead, y to the left and z up.
TRUNK = (0.22, 0.10, 0.03)
# A foot lands ahead of its hip, so the hips sit a little behind the middle.
_LEFT_HIPS = np.array([(0.085, 0.05, 0), (-0.015, 0.07, 0), (-0.115, 0.05, 0)])
HIPS = np.concatenate([_LEFT_HIPS, _LEFT_HIPS * (1, -1, 1)])
REACH, DROP = 0.09, 0.03  # from a hip, outwards and down to the middle of its foot
FOOT_RADIUS = 0.01
HEIGHT = DROP + FOOT_RADIUS  # of a standing trunk's middle

SWEEP, LIFT, HELD_UP = 0.35, 0.3, 0.9  # radians: of the hip each way, and of the lift
STRIDE = 2 * REACH * np.sin(SWEEP)  # how far one push carries the trunk
INSTANTS = 12  # of a step, that are drawn

POSTURES = ("back", "forward", "broken")  # of a leg, between two steps
BACK, FORWARD, BROKEN = range(len(POSTURES))

# For each action, the legs that swing: leg n does if bit n of its number is set. The others push.
SWINGING = (np.arange(2**LEGS)[:, None] >> np.arange(LEGS) & 1).astype(bool)


def action_of(swinging: Flags) -> Ints:
    return swinging @ (1 << np.arange(LEGS))


def at_rest(postures: Ints) -> Floats:
    """Return each leg's hip and lift angle, in a new last axis."""
    return np.array([(-SWEEP, 0), (SWEEP, 0), (0, HELD_UP)])[postures]


def motion(before: Ints, after: Ints, instants: int) -> Floats:
    """Return the legs' angles at even instants through a step, in a new first axis.

    A leg that is to end forward swings through the air. One that is to end back stays on the
    floor, and so pushes if it was forward. For the last sixth of a step all rest, and the trunk
    settles, so that what the next step does hardly depends on this one.
    """
    twelfths = np.linspace(0, 12, instants + 1)[1:, None, None]
    start, end = at_rest(before), at_rest(after)
    angles = start + (end - start) * np.interp(twelfths, (1, 9), (0, 1))[..., None]
    angles[..., 1] += (after == FORWARD) * np.interp(twelfths, (0, 2, 8, 10), (0, LIFT, LIFT, 0))
    return angles


def along(angles: Floats, reach: float, drop: float) -> Floats:
    """Return where a point that is fixed on each leg lies, from the middle of the trunk."""
    hip, lift = np.moveaxis(angles, -1, 0)
    out, up = reach * np.cos(lift) + drop * np.sin(lift), reach * np.sin(lift) - drop * np.cos(lift)
    return HIPS + np.stack([out * np.sin(hip), SIDES * out * np.cos(hip), up], axis=-1)


def feet(trunk: Floats, angles: Floats) -> Floats:
    """Return the feet's places in the world, given the trunk's position and quaternion."""
    return turned(along(angles, REACH, DROP), trunk[..., 3:]) + trunk[..., None, :3]
