"""The sizes, inks and lettering that the parts of a film's frame share."""

from functools import cache

from matplotlib.font_manager import findfont
from PIL import ImageFont

from robosim.palette import Colour
from robosim.text import one_line

VIEW, PANEL, HEIGHT = 528, 272, 448  # pixels; a video's sides are multiples of 16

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
