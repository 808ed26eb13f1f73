"""Shows solids and lines in PyBullet's own window."""

import math
from collections.abc import Sequence

import numpy as np

from robosim import palette
from robosim.arrays import Floats
from robosim.geometry.solids import Solid, Viewpoint
from robosim.palette import Colour
from robosim.world.bullet import Engine
from robosim.world.camera import Display


class Window:
    """Where no window can open PyBullet ends the process, so give this one of its own."""

    def __init__(self) -> None:
        self._engine = engine = Engine("GUI")
        engine.configureDebugVisualizer(engine.COV_ENABLE_GUI, 0)
        engine.configureDebugVisualizer(rgbBackground=palette.shares(palette.LIGHT))
        self._display = Display(engine)
        self._lines: list[int] = []
        self._viewpoint: Viewpoint | None = None

    def show(
        self, solids: dict[str, Solid], lines: Sequence[tuple[Floats, Colour]], viewpoint: Viewpoint
    ) -> None:
        """Each line is two points and a colour."""
        engine = self._engine
        engine.configureDebugVisualizer(engine.COV_ENABLE_RENDERING, 0)
        self._display.show(solids)
        while len(self._lines) > len(lines):
            engine.removeUserDebugItem(self._lines.pop())
        self._lines += [-1] * (len(lines) - len(self._lines))
        self._lines = [
            engine.addUserDebugLine(*ends, palette.shares(colour), 2, replaceItemUniqueId=old)
            for old, (ends, colour) in zip(self._lines, lines, strict=True)
        ]
        engine.configureDebugVisualizer(engine.COV_ENABLE_RENDERING, 1)
        if viewpoint != self._viewpoint:
            self._viewpoint, away = viewpoint, np.subtract(viewpoint.eye, viewpoint.target)
            distance = float(np.linalg.norm(away))
            pitch = -math.degrees(math.asin(away[2] / distance))
            # This camera sees 90° from top to bottom, so it stands nearer than the film's.
            engine.resetDebugVisualizerCamera(0.45 * distance, 0, pitch, viewpoint.target)
