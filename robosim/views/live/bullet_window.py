"""`--gui`: the world on show, in PyBullet's own window as well."""

import os

import numpy as np

from robosim.arrays import Data
from robosim.errors import Failure
from robosim.views.live.child import Child, Link
from robosim.views.live.window import Window
from robosim.world.staging import STAGES, Stage

MOST_LINES = 32  # PyBullet takes a frame's time over each


class BulletWindow(Child):
    """It is sent a picture only once it has drawn the last, so it never holds up the page."""

    def __init__(self) -> None:
        super().__init__(f"{__name__}:keep_window")
        try:
            self.expect("ready")
        except Failure:
            self.__exit__()
            raise Failure(
                "--gui: PyBullet could not open a window on this display; leave it out, and "
                "watch in the browser"
            ) from None
        self._ready = True

    def show(self, kind: str, scenery: Data, look: Data) -> None:
        self._ready |= ("ready",) in list(self.arrived())
        if self._ready and kind in STAGES:
            self._ready = False
            self.send("stage", STAGES[kind](scenery, [look]))


def keep_window(link: Link) -> None:
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # PyBullet reports on each of its threads
    window = Window()
    while True:
        link.send("ready")
        stage: Stage = link.receive()[1]
        lines = [
            (line.points[n : n + 2], line.colour)
            for line in stage.lines
            for n in range(len(line.points) - 1)
        ]
        stride = int(np.ceil(len(lines) / MOST_LINES)) or 1
        window.show(stage.still | stage.moving, lines[::stride], stage.viewpoint)
