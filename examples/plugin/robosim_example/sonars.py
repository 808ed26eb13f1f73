"""A sensor for the rover, and a feature through which a table can use it."""

from typing import Annotated

import numpy as np
from msgspec import Meta

import robosim

RAYS = 7  # across each cone


class SonarKeys(robosim.Record):
    count: Annotated[int, Meta(ge=2, le=24)] = 5  # of sonars
    spread: Annotated[float, Meta(ge=0.1, le=3)] = 2.4  # radians from the first to the last
    range: Annotated[float, Meta(ge=0.1, le=10)] = 1.5  # metres
    noise: robosim.Share = 0.01  # s.d. of a reading, in metres

    def angles(self):
        return np.linspace(-self.spread / 2, self.spread / 2, self.count)


class Sonars(robosim.Sensor):
    """A fan of cones, side by side. Each gives the distance to the nearest thing in it."""

    Keys = SonarKeys

    def __init__(self, keys, truth):
        super().__init__(keys, truth)
        across = ((np.arange(RAYS) + 0.5) / RAYS - 0.5) * keys.spread / (keys.count - 1)
        self.rays = keys.angles()[:, None] + across
        self.echoes = np.zeros((truth.robot.copies, keys.count))

    @classmethod
    def fields(cls, keys, scene):
        angles = tuple(keys.angles().tolist())
        return [robosim.Field("sonars", "m", 0, keys.range, keys.count, angles=angles)]

    def read(self, copies):
        keys = self.keys
        hits = self.truth.cast(copies, self.rays.ravel(), keys.range)
        self.echoes[copies] = hits.reshape(-1, keys.count, RAYS).min(axis=2)
        noise = keys.noise * self.truth.streams.normal(keys.count, copies)
        return (self.echoes[copies] + noise).clip(0.01, keys.range)

    def lines(self, copy):
        """Outline each cone as far as its echo."""
        rims = self.echoes[copy, :, None] * np.exp(1j * self.rays)
        outlines = np.pad(rims, ((0, 0), (1, 1)))  # from the robot's centre, and back to it
        return robosim.segments(*np.stack([outlines.real, outlines.imag], axis=2))


def echo(axis, fields):
    """The reading of the sonar that points most nearly `towards` a direction."""
    sonars = fields["sonars"]
    which = np.abs(np.subtract(sonars.angles, axis.towards)).argmin()
    return robosim.Feature(
        lambda observation: fields.read(observation, "sonars")[:, which], "m", 0, sonars.high
    )
