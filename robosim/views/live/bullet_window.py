"""`--gui`: the world on show, in PyBullet's own window as well."""

import math
import os
from itertools import zip_longest
from typing import Any, NamedTuple

import numpy as np

from robosim import palette
from robosim.arrays import Data
from robosim.client.processes import Child, Link
from robosim.errors import Failure
from robosim.geometry.solids import Lines, Solid, parts_of
from robosim.spec import Spec
from robosim.world.bullet import Engine, NoPhysics, pybullet
from robosim.world.looks import Looks, Snapshot, looks_of

MOST_LINES = 32  # PyBullet takes a frame's time over each


class WindowFrame(NamedTuple):
    """A look for the window to draw. It answers True once it is ready for another."""

    look: Data
    world: tuple[Spec, Data] | None  # the spec and the scenery, when they are new


class BulletWindow(Child):
    """The process that holds the window, since PyBullet ends any process in which none can open.

    It is sent a look only once it has drawn the last, so it never holds up the page.
    """

    def __init__(self) -> None:
        try:
            pybullet()
        except NoPhysics as error:
            cause = f"--gui needs PyBullet, which cannot be imported ({error.__context__})"
            raise Failure(f"{cause}; leave it out, and watch in the browser") from None
        super().__init__(f"{__name__}:keep_window")
        try:
            self.expect(bool)
        except Failure:
            self.close()
            raise Failure(
                "--gui: PyBullet could not open a window on this display; leave it out, and "
                "watch in the browser"
            ) from None
        self._ready, self._scenery = True, dict[str, Any]()

    def show(self, looks: Looks, look: Data) -> None:
        self._ready |= True in self.arrived()
        if self._ready:
            world = None if looks.scenery is self._scenery else (looks.spec, looks.scenery)
            self._ready, self._scenery = False, looks.scenery
            self.send(WindowFrame(look, world))


def keep_window(link: Link) -> None:
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # PyBullet reports on each of its threads
    window = Window(Engine("GUI"))
    while True:
        link.send(True)
        look, world = link.expect(WindowFrame)
        if world:
            looks = looks_of(*world)
            fixed = looks.fixed()
            window.aim(*looks.viewpoint)
        window.show(list(parts_of(fixed | looks.draw(Snapshot(look)))))


class Window:
    """Draws solids and lines with a PyBullet engine, reusing its bodies from frame to frame."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        engine.configureDebugVisualizer(engine.COV_ENABLE_GUI, 0)
        engine.configureDebugVisualizer(rgbBackground=palette.shares(palette.EARLY))
        self._bodies: dict[tuple, list[int]] = {}  # by shape, size and colour
        self._lines: list[int] = []

    def aim(self, eye: Any, target: Any) -> None:
        """Place the camera. It sees 90° from top to bottom, so it stands nearer than the page's."""
        distance = math.dist(eye, target)
        pitch = -math.degrees(math.asin((eye[2] - target[2]) / distance))
        self._engine.resetDebugVisualizerCamera(0.4 * distance, 0, pitch, target)

    def show(self, parts: list) -> None:
        engine, spare, self._bodies = self._engine, self._bodies, {}
        engine.configureDebugVisualizer(engine.COV_ENABLE_RENDERING, 0)
        for solid in [part for part in parts if isinstance(part, Solid)]:
            body = spare[solid[:3]].pop() if spare.get(solid[:3]) else self._build(solid)
            engine.resetBasePositionAndOrientation(body, solid.position, solid.rotation)
            self._bodies.setdefault(solid[:3], []).append(body)
        for body in [body for bodies in spare.values() for body in bodies]:
            engine.removeBody(body)
        lines = [
            (*ends, colour / 255)
            for part in parts
            if isinstance(part, Lines) and part.width
            for ends, colour in zip(
                part.points, np.resize(part.colour, (len(part.points), 3)), strict=True
            )
        ]
        old_lines, self._lines = self._lines, []
        for line, old in zip_longest(lines[:: 1 + len(lines) // (MOST_LINES + 1)], old_lines):
            if line is None:
                engine.removeUserDebugItem(old)
            else:
                replaced = -1 if old is None else old
                self._lines.append(engine.addUserDebugLine(*line, 2, replaceItemUniqueId=replaced))
        engine.configureDebugVisualizer(engine.COV_ENABLE_RENDERING, 1)

    def _build(self, solid: Solid) -> int:
        engine, mesh = self._engine, solid.mesh
        normals = (mesh.normals / np.maximum(solid.size, 1e-9)).reshape(-1, 3)
        shape = engine.createVisualShape(
            engine.GEOM_MESH,
            vertices=(mesh.vertices[mesh.faces.ravel()] * solid.size).tolist(),
            normals=(normals / (np.linalg.norm(normals, axis=1, keepdims=True) + 1e-30)).tolist(),
            uvs=[(0, 0)] * len(normals),
            indices=list(range(len(normals))),
            rgbaColor=(*palette.shares(solid.colour), 1),
        )
        return engine.createMultiBody(baseVisualShapeIndex=shape)
