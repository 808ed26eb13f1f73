"""Values as pictures, to lay on the floor."""

from functools import lru_cache

import matplotlib
import numpy as np
from matplotlib.font_manager import findfont
from PIL import Image as Pillow
from PIL import ImageDraw, ImageFont

from robosim import palette
from robosim.arrays import Floats, Image
from robosim.geometry.solids import FloorImage
from robosim.planning.navigation import MOVES
from robosim.world.camera import grouted, tiled

PIXELS = 900  # along a picture's longer side, unless it has more cells than that
LARGEST_CELL = 128
SMALLEST_FOR_NUMBERS, SMALLEST_FOR_ARROWS = 56, 14  # pixels along a cell
PALENESS = 0.45  # of the floor's colours, so that the robot and the numbers stand out

_RAMP = matplotlib.colormaps["viridis"](np.arange(256))[:, :3] * 255


def span_of(values: Floats) -> tuple[float, float]:
    """Return the range to colour. A few very bad values, as at a cliff, must not flatten it."""
    known = values[~np.isnan(values)]
    if not known.size:
        return 0.0, 0.0
    low, quartile, high = np.percentile(known, [0, 25, 100]).tolist()
    return (max(low, high - 2.5 * (high - quartile)) if quartile < high else low), high


def coloured(values: Floats, span: tuple[float, float], paleness: float = 0.0) -> Image:
    """Colour values from purple to yellow. NaN is bare floor."""
    low, high = span
    shares = (values - low) / (high - low) if high > low else np.full(values.shape, 0.5)
    ramp = (_RAMP + paleness * (255 - _RAMP)).astype(np.uint8)
    colours = ramp[(255 * np.nan_to_num(shares).clip(0, 1)).astype(int)]
    colours[np.isnan(values)] = palette.FLOOR
    return colours


def painted(floor: FloorImage, numbers: bool = True) -> Image:
    """Return a floor's picture, with many pixels to a cell, since the page would blur them."""
    if (values := floor.values) is None:
        return tiled(floor.colours)
    if values.ndim == 3 and cell_side(values.shape) >= SMALLEST_FOR_ARROWS:
        return action_values(values, floor.colours, numbers)
    best = values.max(axis=2) if values.ndim == 3 else values
    colours = coloured(best, span_of(best), PALENESS)
    return tiled(np.where(np.isnan(best)[..., None], floor.colours, colours), cell_side(best.shape))


def cell_side(shape: tuple[int, ...]) -> int:
    return int(np.clip(PIXELS // max(shape[:2]), 1, LARGEST_CELL))


def action_values(q: Floats, plain: Image, numbers: bool = True) -> Image:
    """Paint (rows, columns, 4) values as a triangle for each move, with an arrow for each best.

    Cells whose values are NaN keep their plain colour.
    """
    (rows, columns, _), side = q.shape, cell_side(q.shape)
    known, span = ~np.isnan(q[..., 0]), span_of(q)
    colours = np.where(known[..., None, None], coloured(q, span, PALENESS), plain[:, :, None])
    offsets = np.moveaxis(np.indices((side, side)) - (side - 1) / 2, 0, -1)
    nearest_move = (offsets @ MOVES.T).argmax(axis=-1)
    cells = colours.take(nearest_move, axis=2).swapaxes(1, 2)
    picture = Pillow.fromarray(grouted(cells.reshape(rows * side, columns * side, 3), side))
    numbered = numbers and side >= SMALLEST_FOR_NUMBERS

    def write(text: str, size: float, down: float, across: float, turns: int = 0) -> None:
        mask = _lettering(text, round(size * side), turns)
        corner = round(across * side - mask.width / 2), round(down * side - mask.height / 2)
        picture.paste(palette.DARK, corner, mask)

    for row, column in np.argwhere(known).tolist():
        values = q[row, column].tolist()
        best = np.flatnonzero(q[row, column] == max(values)).tolist()
        size, spread = (0.27, 0.0) if len(best) == 1 else (0.16, 0.1)
        scale = 1.0 if numbered else 2.2
        for move in best:
            down, across = MOVES[move] * spread * scale + (row + 0.5, column + 0.5)
            write("⬆", size * scale, down, across, move)
        if numbered:
            for value, (down, across) in zip(values, MOVES.tolist(), strict=False):
                write(short(value), 0.14, row + 0.5 + 0.35 * down, column + 0.5 + 0.3 * across)
    return np.asarray(picture)


def short(value: float) -> str:
    """Return a value in as few characters as will do: .25, 2.5 or 25."""
    digits = 2 if abs(value) < 0.995 else 1 if abs(value) < 9.95 else 0
    return f"{value:z.{digits}f}".replace("0.", "." if digits == 2 else "0.")


@lru_cache(8)
def _font(size: int) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(findfont("DejaVu Sans"), size)


@lru_cache(2048)
def _lettering(text: str, size: int, turns: int) -> Pillow.Image:
    """Return some text as a mask, after this many quarter turns clockwise."""
    left, top, right, bottom = map(int, _font(size).getbbox(text))
    mask = Pillow.new("L", (right - left, bottom - top))
    ImageDraw.Draw(mask).text((-left, -top), text, 255, _font(size))
    return mask.rotate(-90 * turns, expand=True)
