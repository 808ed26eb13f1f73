"""The limits that the lidar shares with robots' files."""

from robosim.urdf.description import MAX_BEAMS, Coordinate

__all__ = ["MAX_BEAMS", "Coordinate"]
