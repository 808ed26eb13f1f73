"""A grid of states, and a table of numbers at its nodes.

Every axis is symmetric about zero, and has a node there. So with the nodes numbered in order, the
last is the mirror image of the first, and a table need hold only the first half of them. Exports
hold a copy of this module, so it needs only numpy.
"""

from dataclasses import dataclass

import numpy as np

from robosim.arrays import Floats, Ints


@dataclass(eq=False)
class Grid:
    """The nodes along each axis, in rising order. The last axis counts fastest."""

    axes: list[Floats]

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.axes))

    @property
    def size(self) -> int:
        return int(np.prod(self.shape))

    def nodes(self) -> Floats:
        """Return a column for each node."""
        return np.array(np.meshgrid(*self.axes, indexing="ij")).reshape(len(self.axes), -1)

    def corners(self, points: Floats) -> tuple[Ints, Floats]:
        """Return the nodes around each column of points, and their multilinear weights."""
        nodes, weights = np.zeros((1, points.shape[1]), int), np.ones((1, points.shape[1]))
        for axis, values in zip(self.axes, points, strict=True):
            lower, share = locate(axis, values)
            nodes = nodes * len(axis) + lower
            nodes = np.concatenate([nodes, nodes + 1])
            weights = np.concatenate([weights * (1 - share), weights * share])
        return nodes, weights

    def interpolate(self, half: Floats, points: Floats) -> Floats:
        """Read an odd function at some points, from its values at the first half of the nodes."""
        nodes, weights = self.corners(points)
        images = self.size - 1 - nodes
        return (weights * np.sign(images - nodes) * half[np.minimum(nodes, images)]).sum(axis=0)


def locate(axis: Floats, values: Floats) -> tuple[Ints, Floats]:
    """Return the node below each value, and its share of the way to the next. The ends hold."""
    place = np.interp(values, axis, np.arange(len(axis)))
    lower = np.minimum(place.astype(int), len(axis) - 2)
    return lower, place - lower


def spaced(span: float, count: int, crowding: float) -> Floats:
    """Return an axis from −span to span, with nodes that crowd round zero, where balancing is."""
    return span * np.sinh(crowding * np.linspace(-1, 1, count)) / np.sinh(crowding)


def round_a_circle(count: int, crowding: float) -> Floats:
    """Return angles from −π to π that crowd round both the top and the bottom."""
    even = np.linspace(-np.pi, np.pi, count)
    return even - crowding * np.sin(2 * even) / 2
