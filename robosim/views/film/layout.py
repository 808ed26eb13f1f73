"""The sizes, inks and lettering that the parts of a film's frame share."""

from collections.abc import Sequence
from functools import cache

import numpy as np
from matplotlib.font_manager import findfont
from matplotlib.ticker import EngFormatter
from numpy.typing import ArrayLike
from PIL import Image, ImageDraw, ImageFont

from robosim.palette import Colour
from robosim.text import one_line

VIEW, PANEL, HEIGHT, GAP = 528, 272, 448, 10  # pixels; a video's sides are multiples of 16
ZOOM = 2  # lines are drawn so much larger and then reduced, which smooths them

BACKGROUND: Colour = (44, 56, 80)  # behind the world
NIGHT: Colour = (22, 28, 40)  # behind words
FAINT: Colour = (58, 68, 88)
MUTED: Colour = (154, 166, 186)
ACCENT: Colour = (96, 165, 250)


@cache
def font(size: int, bold: bool = False) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(findfont("DejaVu Sans:bold" if bold else "DejaVu Sans"), size)


def shortened(text: str, lettering: ImageFont.FreeTypeFont, pixels: float) -> str:
    """Return anyone's text on one line, no wider than this."""
    lines = (one_line(text, letters) for letters in range(80, 0, -1))
    return next((it for it in lines if lettering.getlength(it) <= pixels), "")


def brief(value: float) -> str:
    """Return a number in a few letters, such as 0.25, 140 or 1.5k."""
    value = float(f"{round(value, 3):z.{2 if abs(value) < 10 else 3}g}")
    return (EngFormatter(sep="")(value) if abs(value) >= 1000 else f"{value:g}").replace("-", "−")


class Pen:
    """Draws on an enlarged picture, in the pixels of the reduced one."""

    def __init__(self, picture: Image.Image) -> None:
        self._pen, self._width = ImageDraw.Draw(picture), picture.width / ZOOM

    def line(self, points: ArrayLike, ink: Colour, width: float) -> None:
        self._pen.line((ZOOM * np.ravel(points)).tolist(), ink, round(ZOOM * width))

    def dot(self, at: ArrayLike, radius: float, ink: Colour, rim: Colour | None = None) -> None:
        self._pen.circle((ZOOM * np.ravel(at)).tolist(), ZOOM * radius, ink, rim, ZOOM)

    def write(
        self,
        at: Sequence[float],
        text: str,
        size: int,
        ink: Colour = MUTED,
        bold: bool = False,
        anchor: str = "lm",
        room: float = np.inf,
    ) -> None:
        """Text that runs to the right is shortened to its room, and to the picture's edge."""
        (x, y), lettering = at, font(ZOOM * size, bold)
        if anchor == "lm":
            text = shortened(text, lettering, ZOOM * min(room, self._width - x - 4))
        self._pen.text((ZOOM * x, ZOOM * y), text, ink, lettering, anchor)
