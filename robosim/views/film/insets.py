"""A small picture of the whole episode, in which the earlier stages' stay for comparison."""

import math

import numpy as np
from PIL import Image, ImageDraw

from robosim import palette
from robosim.arrays import Floats
from robosim.geometry.solids import Drawing, FloorImage, Solid, Viewpoint, parts_of
from robosim.views.film.layout import ACCENT, FAINT, MUTED, NIGHT, ZOOM, Pen, brief
from robosim.views.replay import Replay
from robosim.world.camera import Camera
from robosim.world.looks import Looks, Snapshot

SIDE, NARROWEST = 128, 44  # pixels, of a plan
HIGH = 30  # the camera's distance over the plan's side; from so far, walls do not lean
WIDTH, HEIGHT, LEFT, TOP, BOTTOM = 164, 108, 38, 30, 96  # pixels, of a trace and of its plot


def inset_for(looks: Looks, replays: list[Replay], number: int) -> "Plan | Trace | None":
    """Return the inset for one of some episodes. A floor that is seen whole needs none."""
    if plan := looks.plan(replays[0].looks[0]):
        whole = looks.followed(-1e9, -1e9) == looks.followed(1e9, 1e9)
        return None if whole else Plan(looks, replays, number, _corners(plan))
    return Trace(looks, replays, number) if looks.curve(replays[0].looks) else None


class Plan:
    """The paths from above, with as much of the world as lies around them."""

    def __init__(self, looks: Looks, replays: list[Replay], number: int, corners: Floats) -> None:
        paths = [np.array([looks.place(look) for look in it.looks], float) for it in replays]
        places = np.concatenate(paths)
        middle, extent = (places.min(axis=0) + places.max(axis=0)) / 2, np.ptp(places, axis=0).max()
        reach = extent / 2 + max(extent / 5, math.dist(*looks.followed(*places[0])))
        corners = np.concatenate([corners, places])
        low = np.maximum(middle - reach, corners.min(axis=0))
        high = np.minimum(middle + reach, corners.max(axis=0))
        side = max(*high - low, 1e-3)

        self._looks, self._paths, self._middle = looks, paths[: number + 1], (low + high) / 2
        self._scale = SIDE / side  # pixels to a metre
        self._size = np.maximum(self._scale * (high - low), NARROWEST).round().astype(int)
        (x, y), (width, height) = self._middle.tolist(), self._size.tolist()
        self._viewpoint = Viewpoint((x, y, HIGH * side), (x, y, 0.0))
        angle = 2 * math.atan(height / SIDE / HIGH / 2)
        # What stands still is drawn only once.
        plan, standing = looks.plan(replays[0].looks[0]) or {}, looks.fixed()
        self._fixed = fixed = {
            name: it for name, it in plan.items() if name in standing or isinstance(it, FloorImage)
        }
        self._camera = Camera(ZOOM * width, ZOOM * height, fixed, angle=angle, oversampling=1)

    def picture(self, now: Snapshot) -> Image.Image:
        plan = self._looks.plan(now.look) or {}
        moving = {name: plan[name] for name in plan if name not in self._fixed}
        picture = Image.fromarray(self._camera.picture(moving, self._viewpoint))
        pen, place = Pen(picture), self._looks.place(now.look)
        for path in self._paths[:-1]:
            pen.line(self._pixels(path), palette.WALL, 1)
        path = self._pixels(np.array([*self._paths[-1][: len(now.past)], place]))
        pen.line(path, palette.TRAIL, 2)
        pen.dot(path[-1], 4, palette.ROBOT, palette.LIGHT)
        for particle in [] if now.notes.particles is None else self._pixels(now.notes.particles):
            pen.dot(particle, 1, palette.PARTICLE)
        edges = 0, 0, picture.width - 1, picture.height - 1
        ImageDraw.Draw(picture).rectangle(edges, None, NIGHT, 2 * ZOOM)
        return picture.reduce(ZOOM)

    def _pixels(self, places: Floats) -> Floats:
        return (places[:, :2] - self._middle) * (1, -1) * self._scale + self._size / 2


class Trace:
    """The world's own curve against time, such as a pole's angle."""

    def __init__(self, looks: Looks, replays: list[Replay], number: int) -> None:
        names, curves = zip(*filter(None, (looks.curve(it.looks) for it in replays)), strict=True)
        low, high = min(map(np.min, curves)), max(map(np.max, curves))
        across = np.linspace(LEFT, WIDTH - 8, max(map(len, curves)))
        ups = [np.interp(it, (low, high), (BOTTOM, TOP)) for it in curves[: number + 1]]
        *earlier, self._points = (np.column_stack([across[: len(it)], it]) for it in ups)
        self._blank = Image.new("RGB", (ZOOM * WIDTH, ZOOM * HEIGHT), NIGHT)
        pen = Pen(self._blank)
        pen.write((8, 13), f"{names[0]} over time", 11, palette.LIGHT)
        for value, y in ((low, BOTTOM), (high, TOP)):
            pen.line([(LEFT, y), (WIDTH - 8, y)], FAINT, 1)
            pen.write((LEFT - 4, y), brief(value), 10, anchor="rm")
        for points in earlier:
            pen.line(points, MUTED, 0.5)

    def picture(self, now: Snapshot) -> Image.Image:
        pen = Pen(picture := self._blank.copy())
        pen.line(self._points[: len(now.past) + 1], ACCENT, 1.5)
        return picture.reduce(ZOOM)


def _corners(plan: Drawing) -> Floats:
    """Return the x and y of points that a plan's solids and floors lie between."""
    parts = list(parts_of(plan))
    solids = [it.vertices()[:, :2] for it in parts if isinstance(it, Solid)]
    floors = [np.reshape(it.bounds, (2, 2)) for it in parts if isinstance(it, FloorImage)]
    return np.concatenate([np.zeros((0, 2)), *solids, *floors])
