"""A small plan of the world, on which each stage's path stays for the next to be compared with."""

import math

import numpy as np
from PIL import Image, ImageDraw

from robosim import palette
from robosim.arrays import Floats
from robosim.geometry.solids import (
    Drawing,
    FloorImage,
    Solid,
    Viewpoint,
    parts_of,
)
from robosim.learning.replay import Replay
from robosim.views.film.layout import NIGHT
from robosim.world.camera import Camera
from robosim.world.looks import Looks, Snapshot

SIDE, NARROWEST, ZOOM = 132, 44, 2  # pixels; it is drawn larger and reduced, to smooth its lines
HIGH = 30  # the camera's distance over the plan's side; from so far, walls do not lean


class Inset:
    def __init__(self, looks: Looks, paths: list[Floats], low: Floats, high: Floats) -> None:
        """Show what lies between two corners. The last path is the one that is being driven."""
        self._looks, self._paths, self._middle = looks, paths, (low + high) / 2
        self._scale = ZOOM * SIDE / (high - low).max()  # pixels to a metre
        self._size = np.maximum(self._scale * (high - low) // ZOOM, NARROWEST).astype(int) * ZOOM
        (x, y), away = self._middle.tolist(), HIGH * (high - low).max()
        self._viewpoint = Viewpoint((x, y, away), (x, y, 0.0))
        angle = 2 * math.atan(self._size[1] / self._scale / 2 / away)
        self._camera = Camera(*self._size.tolist(), {}, angle=angle, oversampling=1)

    @classmethod
    def of(cls, looks: Looks, replays: list[Replay], number: int) -> "Inset | None":
        """Take in all the stages' paths with room around them, if the world has a plan."""
        if not (plan := looks.plan(replays[0].looks[0])) or not len(corners := _corners(plan)):
            return None
        paths = [np.array([looks.place(look) for look in it.looks], float) for it in replays]
        places = np.concatenate(paths)
        room = max(np.ptp(places, axis=0).max() / 5, math.dist(*looks.followed(*places[0])))
        low = np.maximum(places.min(axis=0) - room, corners.min(axis=0))
        high = np.minimum(places.max(axis=0) + room, corners.max(axis=0))
        low, high = np.minimum(low, places.min(axis=0)), np.maximum(high, places.max(axis=0))
        return cls(looks, paths[: number + 1], low, high)

    def picture(self, now: Snapshot) -> Image.Image:
        plan = self._looks.plan(now.look) or {}
        picture = Image.fromarray(self._camera.picture(plan, self._viewpoint))
        pen, place = ImageDraw.Draw(picture), self._looks.place(now.look)
        for path in self._paths[:-1]:
            pen.line(self._pixels(path), palette.WALL, ZOOM)
        for particle in [] if now.notes.particles is None else self._pixels(now.notes.particles):
            pen.circle(particle, ZOOM, palette.PARTICLE)
        path = self._pixels(np.array([*self._paths[-1][: len(now.past)], place]))
        pen.line(path, palette.TRAIL, 2 * ZOOM, "curve")
        pen.circle(path[-1], 4 * ZOOM, palette.ROBOT, palette.LIGHT, ZOOM)
        pen.rectangle((0, 0, picture.width - 1, picture.height - 1), None, NIGHT, 2 * ZOOM)
        return picture.reduce(ZOOM)

    def _pixels(self, places: Floats) -> list[tuple[float, float]]:
        pixels = (places[:, :2] - self._middle) * (1, -1) * self._scale + self._size / 2
        return [(x, y) for x, y in pixels.tolist()]


def _corners(plan: Drawing) -> Floats:
    """Return the x and y of points that a plan's solids and floors lie between."""
    parts = list(parts_of(plan))
    solids = [it.vertices()[:, :2] for it in parts if isinstance(it, Solid)]
    floors = [np.reshape(it.bounds, (2, 2)) for it in parts if isinstance(it, FloorImage)]
    return np.concatenate([np.zeros((0, 2)), *solids, *floors])
