"""All that stands on each copy's floor."""

import numpy as np

from robosim.arrays import Floats, Ints
from robosim.geometry.contacts import Footprint, first_touches
from robosim.geometry.rays import cast


class Obstacles:
    """Every copy has the `fixed` shapes, and its own: first its movers, then its pieces."""

    def __init__(self, fixed: Floats, copies: int, movers: int) -> None:
        self.fixed, self._movers = fixed, movers
        self._own = np.zeros((copies, movers, 6))
        self._counts = np.full(copies, movers)

    @property
    def movers(self) -> Floats:
        """(copies, movers, 6), to be written to."""
        return self._own[:, : self._movers]

    def pieces(self, copy: int) -> Floats:
        return self._own[copy, self._movers : self._counts[copy]]

    def standing(self, copy: int) -> Floats:
        return np.concatenate([self.fixed, self.pieces(copy)])

    def lay_out(self, copy: int, pieces: Floats) -> None:
        self._counts[copy] = count = self._movers + len(pieces)
        if (lacking := count - self._own.shape[1]) > 0:
            self._own = np.pad(self._own, ((0, 0), (0, lacking), (0, 0)))
        self._own[copy, self._movers : count] = pieces

    def cast(self, copies: Ints, origins: Floats, angles: Floats, reach: float) -> Floats:
        """Return ranges from an x, y and heading in each copy, along rising angles."""
        everyone = len(copies) == len(self._own) and (copies[1:] > copies[:-1]).all()
        own = self._own if everyone else self._own.take(copies, axis=0)
        return cast(origins, angles, reach, self.fixed, own, self._counts[copies])

    def in_sight(self, copy: int, start: complex, end: complex) -> bool:
        """Tell whether nothing stands on the line between two points, x + iy."""
        origin, length = (
            np.array([[start.real, start.imag, np.angle(end - start)]]),
            abs(end - start),
        )
        pieces = self.pieces(copy)[None].copy()
        counts = np.array([pieces.shape[1]])
        return cast(origin, np.zeros(1), length, self.fixed, pieces, counts)[0, 0] >= length

    def first_touches(
        self, paths: Floats, footprint: Footprint, skin: float, shifts: Floats | None
    ) -> Floats:
        """Return when each path first comes within `skin` of anything; inf for never.

        Meanwhile each mover goes on by its row of `shifts`. With none, movers do not count.
        """
        own, counts = self._own, self._counts
        if shifts is None:
            own, counts = own[:, self._movers :].copy(), counts - self._movers
            shifts = np.zeros((len(paths), 0, 2))
        return first_touches(paths, footprint, skin, self.fixed, own, counts, shifts)
