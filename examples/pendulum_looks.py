"""Draws a world that has a `scenery()` with a length and a `look()` with an angle."""

from robosim import palette
from robosim.geometry.solids import Group, Solid, rotation
from robosim.world.looks import Looks


class PendulumLooks(Looks):
    angles = ("angle",)  # floats glide from step to step, and these the short way round

    def fixed(self):
        length = self.scenery["length"]
        floor = Solid("box", (3 * length, 2 * length, 0.1), palette.LIGHT, (0, 0, -0.051))
        post = Solid("box", (0.1, 0.1, 2.4 * length), palette.WALL, (0, 0.1, 1.2 * length))
        return {"floor": floor, "post": post}

    def draw(self, now):
        length = self.scenery["length"]
        rod = Solid("cylinder", (0.08, 0.08, length), palette.GOAL, (0, 0, length / 2))
        return {"arm": Group({"rod": rod}, (0, 0, 1.2 * length), rotation(pitch=now.look["angle"]))}
