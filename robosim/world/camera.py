"""Photographs solids with PyBullet's software renderer, which needs no display."""

import math
from collections.abc import Iterable
from functools import cache
from itertools import pairwise

import numpy as np

from robosim import palette
from robosim.arrays import Floats, Image
from robosim.geometry.solids import Solid, Viewpoint
from robosim.world.bullet import Engine

FIELD_OF_VIEW = math.radians(36)  # from top to bottom
NEAR, FAR = 0.5, 100.0

Window = tuple[int, int, int, int]  # left, top, right and bottom, in pixels


@cache
def _cylinder_mesh(sides: int = 32) -> dict[str, list]:
    """Return a cylinder of radius 1 from z = -1 to 1, with flat ends."""
    rim = [(math.cos(a), math.sin(a)) for a in np.linspace(0, 2 * np.pi, sides + 1)]
    vertices, normals = [], []
    for here, there in pairwise(rim):
        side = [(here, -1), (there, -1), (there, 1), (here, -1), (there, 1), (here, 1)]
        ends = [((0, 0), 1), (here, 1), (there, 1), ((0, 0), -1), (there, -1), (here, -1)]
        vertices += [(*point, z) for point, z in side + ends]
        normals += [(*point, 0) for point, _ in side] + [(0, 0, z) for _, z in ends]
    flat = [(0, 0)] * len(vertices)
    return {"vertices": vertices, "normals": normals, "uvs": flat, "indices": [*range(len(flat))]}


class Display:
    """Keeps a PyBullet client's visible bodies in step with some named solids."""

    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self._shown: dict[str, tuple[Solid, int]] = {}

    def show(self, solids: dict[str, Solid]) -> None:
        engine = self.engine
        for name, (solid, body) in list(self._shown.items()):
            if name not in solids or solids[name][:3] != solid[:3]:
                engine.removeBody(body)
                del self._shown[name]
        for name, solid in solids.items():
            if name not in self._shown:
                self._shown[name] = solid, self._build(solid)
            elif self._shown[name][0] != solid:
                body = self._shown[name][1]
                engine.resetBasePositionAndOrientation(body, solid.position, solid.rotation)
                self._shown[name] = solid, body

    def _build(self, solid: Solid) -> int:
        engine = self.engine
        colour, half = (*palette.shares(solid.colour), 1), [side / 2 for side in solid.size]
        if solid.shape == "cylinder":  # the renderer would shade its own cylinder like a ball
            shape = engine.createVisualShape(
                engine.GEOM_MESH, meshScale=half, rgbaColor=colour, **_cylinder_mesh()
            )
        else:
            geometry = engine.GEOM_BOX if solid.shape == "box" else engine.GEOM_SPHERE
            shape = engine.createVisualShape(geometry, half[0], half, rgbaColor=colour)
        return engine.createMultiBody(
            baseVisualShapeIndex=shape, basePosition=solid.position, baseOrientation=solid.rotation
        )


class Camera:
    def __init__(self, width: int, height: int) -> None:
        self.width, self.height = width, height
        self.display = Display(Engine())
        self._focal = height / 2 / math.tan(FIELD_OF_VIEW / 2)  # in pixels

    def shoot(self, viewpoint: Viewpoint, window: Window | None = None) -> tuple[Image, Floats]:
        """Return colours and depths. The cost goes by the pixel, so a small window is quick."""
        left, top, right, bottom = window or (0, 0, self.width, self.height)
        engine, scale = self.display.engine, NEAR / self._focal
        projection = engine.computeProjectionMatrix(
            *((left - self.width / 2) * scale, (right - self.width / 2) * scale),
            *((self.height / 2 - bottom) * scale, (self.height / 2 - top) * scale),
            NEAR,
            FAR,
        )
        width, height, colours, depths, _ = engine.getCameraImage(
            right - left,
            bottom - top,
            self._view(viewpoint),
            projection,
            lightDirection=(-3, -4, 8),
            lightAmbientCoeff=0.62,
            lightDiffuseCoeff=0.45,
            lightSpecularCoeff=0.0,
            renderer=engine.ER_TINY_RENDERER,
            flags=engine.ER_NO_SEGMENTATION_MASK,
        )
        # A PyBullet that was built without numpy returns flat tuples.
        image = np.asarray(colours, np.uint8).reshape(height, width, 4)[..., :3]
        return image, np.asarray(depths).reshape(height, width)

    def pixels(self, viewpoint: Viewpoint, points: Floats) -> Floats:
        """Return where points appear: rightwards and downwards from the top left corner."""
        view = np.reshape(self._view(viewpoint), (4, 4))
        seen = points @ view[:3, :3] + view[3, :3]
        flat = seen[..., :2] / np.maximum(-seen[..., 2:], NEAR) * (self._focal, -self._focal)
        return flat + np.array([self.width, self.height]) / 2

    def window_around(self, viewpoint: Viewpoint, solids: Iterable[Solid]) -> Window:
        signs = np.indices((2, 2, 2)).reshape(3, -1).T - 0.5
        corners = [solid.position + signs * math.hypot(*solid.size) for solid in solids]
        pixels = self.pixels(viewpoint, np.concatenate(corners))
        size = np.array([self.width, self.height])
        low = pixels.min(axis=0).clip(0, size - 2).astype(int)
        high = pixels.max(axis=0).clip(low + 2, size).astype(int)
        return (*low.tolist(), *high.tolist())

    def close(self) -> None:
        self.display.engine.close()

    def _view(self, viewpoint: Viewpoint) -> tuple[float, ...]:
        return self.display.engine.computeViewMatrix(*viewpoint, (0, 0, 1))
