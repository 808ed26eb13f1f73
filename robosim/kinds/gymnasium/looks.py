"""A Gymnasium environment's own picture, which lies on the floor and is seen from above.

A lake or a cliff also has its table beside it, on a board. The centre of a cell is at x = its
column and y = minus its row.
"""

import math
import textwrap
from collections.abc import Iterator
from typing import Any

import numpy as np

from robosim import palette
from robosim.abstraction.explanation import figure, readings
from robosim.arrays import Data, Floats
from robosim.checking import checked
from robosim.geometry.solids import (
    FIELD_OF_VIEW,
    Drawing,
    FloorImage,
    Label,
    Lines,
    Solid,
    Viewpoint,
    segments,
)
from robosim.kinds.gymnasium import GymnasiumScene
from robosim.kinds.gymnasium.rendering import Renderer
from robosim.planning.navigation import MOVE_NAMES
from robosim.spec import Spec
from robosim.text import one_line
from robosim.world.looks import Looks, PlainLooks, Snapshot
from robosim.world.telemetry import Telemetry

FRAME = (6.0, 4.0)  # the width and depth of the place for a picture that has no board
LINE = 52  # letters
CELL_COLOURS = {"S": palette.START, "G": palette.GOAL, "H": palette.OBSTACLE}
AROUND_A_CELL = 0.46 * np.array([(-1, -1, 0), (1, -1, 0), (1, 1, 0), (-1, 1, 0), (-1, -1, 0)])


class GymnasiumLooks(Looks):
    """Whichever of the looks below suits an environment."""

    def __new__(cls, spec: Spec, scenery: Data) -> "GymnasiumLooks":
        if scenery["no_picture"]:
            return super().__new__(UnpicturedLooks)
        return super().__new__(BoardLooks if scenery["board"] else PictureLooks)


def without_picture(spec: Spec, look: Data, reason: str) -> list[str]:
    """Return lines that say why there is no picture, and what is observed."""
    sentence = one_line(f"There is no picture of {spec.details['environment']}: {reason}.", 300)
    observed = readings(spec.observation, np.asarray(look["observation"]))
    numbers = ", ".join(f"{name} = {value}".replace(" ", "\xa0") for name, value in observed[:6])
    lines = *textwrap.wrap(sentence, LINE), *textwrap.wrap(numbers, LINE)
    return [line.replace("\xa0", " ") for line in lines]


def last_step(spec: Spec, now: Snapshot) -> str:
    """Say what the latest step did and earned."""
    if now.reward is None:
        return ""
    words = f"reward {figure(round(now.reward, 2))}"
    return words if now.action is None else f"{spec.action_names[now.action]}, {words}"


class UnpicturedLooks(GymnasiumLooks, PlainLooks):
    """Words and charts, for an environment that has no renderer or is a real body."""

    def followed(self, x: float, y: float) -> Viewpoint:
        return self.viewpoint

    def words(self, now: Snapshot) -> list[str]:
        lines = without_picture(self.spec, now.look, self.scenery["no_picture"])
        ending = f" ({now.ending[0]})" if now.ending else ""
        return [*lines, last_step(self.spec, now) + ending]


class PictureLooks(GymnasiumLooks):
    """The environment's picture on a white slab, with the latest step in words below it."""

    key = "The picture is drawn by the environment's own renderer."

    def __init__(self, spec: Spec, scenery: Data) -> None:
        super().__init__(spec, scenery)
        self._renderer = Renderer.of(checked(scenery["scene"], GymnasiumScene))
        self._shown: tuple[Data | None, Drawing] = None, {}  # a look, and its picture
        # Our own worlds with no clock take about three steps a second.
        self.speed = max(self.speed, scenery["rate"] / 3)
        self.fastest = max(self.fastest, math.ceil(0.8 * scenery["rate"]))
        self._lay_out(np.array([0, 0, *FRAME]), np.array([0, 0, *FRAME]))

    def _lay_out(self, frame: Floats, whole: Floats) -> None:
        """Take the left, bottom, right and top of the picture's place, and of all that is drawn."""
        (x, y), (width, depth) = (whole[:2] + whole[2:]) / 2, whole[2:] - whole[:2]
        span = max(width / 1.1, depth / 0.65)  # the view's height, with room for a film's captions
        self._frame, self._lift, strip, rim = frame, span / 500, span / 20, span / 50
        self._caption_at, y = (x, whole[1] - strip, 0.0), y - strip / 2
        size = width + rim, depth + rim + strip, rim
        self._slab = Solid("box", size, palette.LIGHT, (x, y, -rim / 2 - 2 * self._lift))
        self.close_up = away = span / 2 / math.tan(FIELD_OF_VIEW / 2)
        self.viewpoint = Viewpoint((x, y - away / 1000, away), (x, y, 0.0))

    def seen_close(self, x: float = 0.0, y: float = 0.0, zoom: float = 1.0) -> Viewpoint:
        return self.viewpoint

    def fixed(self) -> Drawing:
        return {"slab": self._slab}

    def glide(self, before: Data, after: Data, share: float) -> Data:
        """A step under way is shown by the state in which it was chosen, as on the page's tabs."""
        return before

    def draw(self, now: Snapshot) -> Drawing:
        if now.look is not self._shown[0]:
            self._shown = now.look, self._picture(now.look)
        words = ": ".join(filter(None, [last_step(self.spec, now), now.ending and now.ending[0]]))
        return self._shown[1] | {"step": Label(words, self._caption_at, 0.8) if words else None}

    def _picture(self, look: Data) -> Drawing:
        """Return a look's picture, as large as fits its place, or else words that say why not."""
        low, high = self._frame[:2], self._frame[2:]
        middle, pixels = (low + high) / 2, None
        if "actions" in look:
            pixels = self._renderer.picture(look)
        if pixels is None:
            reason = self._renderer.fault or "this episode has gone on too long to draw"
            text = "\n".join(without_picture(self.spec, look, reason))
            return {"words": Label(text, (middle[0], (middle[1] + low[1]) / 2, 0.0), 0.8)}
        shape = np.array(pixels.shape[1::-1])
        half = shape * ((high - low) / shape).min() / 2
        bounds: Any = (*(middle - half).tolist(), *(middle + half).tolist())
        return {"picture": FloorImage(pixels, bounds, -self._lift)}


class BoardLooks(PictureLooks):
    """The picture of a lake or a cliff, and beside it a board that is painted with the table."""

    plan_axes, rows_run_down = ("column", "row"), True

    def __init__(self, spec: Spec, scenery: Data) -> None:
        super().__init__(spec, scenery)
        letters = np.array([list(row) for row in scenery["board"]])
        rows, columns = self._shape = letters.shape
        colours = np.full((rows, columns, 3), palette.FLOOR, np.uint8)
        for letter, colour in CELL_COLOURS.items():
            colours[letters == letter] = colour
        self._open = ~np.isin(letters, ["G", "H"]).ravel()
        board = np.array([-0.5, 0.5 - rows, columns - 0.5, 0.5])
        # The picture lies above a wide board, and to the left of any other.
        shift = (0, 1.05 * rows) if columns > 1.5 * rows else (-1.04 * columns, 0)
        frame = board + np.tile(shift, 2)
        self._lay_out(frame, np.r_[np.minimum(board, frame)[:2], np.maximum(board, frame)[2:]])
        self._board = FloorImage(colours, tuple(board.tolist()), -self._lift)
        self._painted: tuple[Floats | None, FloorImage] = (
            None,
            self._board,
        )  # a table, and its paint

    def plan(self, look: Data) -> Drawing:
        return {"cells": self._board}

    def place(self, look: Data) -> tuple[float, float]:
        row, column = divmod(int(look["observation"][0]), self._shape[1])
        return column, -row

    def draw(self, now: Snapshot) -> Drawing:
        outline = segments(AROUND_A_CELL + np.array([*self.place(now.look), self._lift]))
        return super().draw(now) | {
            "cells": self._paint(now.telemetry),
            "here": Lines(outline, palette.PARTICLE, 0.08),
        }

    def legend(self, now: Snapshot) -> Iterator[str]:
        yield self.key
        yield "On the board, red is a hole or a cliff, and orange the goal. Pink marks the player."
        if self._paint(now.telemetry).values is not None:
            yield (
                "Each cell shows its four moves' values, from purple (worst) to yellow (best), "
                "and an arrow for the best."
            )

    def _paint(self, table: Telemetry | None) -> FloorImage:
        """Return the board, with a table's values if it has one for each move in each cell."""
        if table is None or table.q is None or table.q.shape != (self._open.size, len(MOVE_NAMES)):
            return self._board
        if table.q is not self._painted[0] and set(table.choices) == set(MOVE_NAMES):
            q = table.q[:, [table.choices.index(move) for move in MOVE_NAMES]]
            values = np.where((table.visited & self._open)[:, None], q, np.nan)
            self._painted = table.q, self._board._replace(values=values.reshape(*self._shape, -1))
        return self._painted[1]
