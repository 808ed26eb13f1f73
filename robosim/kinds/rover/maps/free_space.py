"""Tells a map's floor from the specks and stray rays that mapping leaves around it."""

import math

import numpy as np
from scipy import ndimage

from robosim.arrays import Flags

NARROWEST = 0.1  # metres across the smallest robot
SMALLEST_SHARE = 0.05  # a region counts as floor from this share of the largest one's area

Window = tuple[slice, slice]  # rows and columns


def wide_enough(free: Flags, resolution: float) -> Flags:
    """Return the free pixels without those in gaps that no robot could enter."""
    side = math.ceil(NARROWEST / resolution - 1e-6)
    return ndimage.grey_opening(free, size=(side, side), mode="constant")


def window_around(flags: Flags) -> Window:
    rows, columns = (np.flatnonzero(flags.any(axis=axis)).tolist() for axis in (1, 0))
    return slice(rows[0], rows[-1] + 1), slice(columns[0], columns[-1] + 1)


def floor_window(free: Flags, resolution: float) -> Window:
    """Return the window around the sizeable regions that a robot could drive in."""
    # One empty row or column parts regions as well as a thousand do.
    used = (free.any(axis=axis) for axis in (1, 0))
    rows, columns = (np.flatnonzero(it | np.roll(it, 1)) for it in used)
    regions, count = ndimage.label(wide_enough(free[np.ix_(rows, columns)], resolution))
    if not count:
        return window_around(free)
    areas = np.bincount(regions[regions > 0])
    down, across = window_around((areas >= SMALLEST_SHARE * areas.max())[regions])
    (top, bottom), (left, right) = rows[down][[0, -1]].tolist(), columns[across][[0, -1]].tolist()
    return slice(top, bottom + 1), slice(left, right + 1)
