"""Pictures of a world: through PyBullet's camera for physics, and drawn flat for the rest."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial

import numpy as np
from PIL import Image as Pillow
from PIL import ImageDraw

from robosim import palette
from robosim.arrays import Data, Floats, Image
from robosim.text import one_line
from robosim.world.camera import Camera
from robosim.world.staging import STAGES, Stage

OVERSAMPLING = 2  # neither renderer smooths edges, so pictures are made large and then reduced

Photograph = Callable[[list[Data]], Image]  # from an episode's looks so far


@contextmanager
def photographer(kind: str, scenery: Data, width: int, height: int) -> Iterator[Photograph]:
    size = (width * OVERSAMPLING, height * OVERSAMPLING)
    if kind in STAGES:
        with closing(Studio(*size)) as studio:
            yield lambda looks: _reduced(studio.picture(STAGES[kind](scenery, looks)))
    else:
        draw = partial(_grid if "walls" in scenery else _words, scenery, size)
        yield lambda looks: _reduced(draw(looks))


class Studio:
    """Renders what stands still once, and for each frame only the window around what moves."""

    def __init__(self, width: int, height: int) -> None:
        self._still, self._moving = Camera(width, height), Camera(width, height)
        self._backdrop_of: tuple | None = None

    def picture(self, stage: Stage) -> Pillow.Image:
        viewpoint, camera = stage.viewpoint, self._moving
        if self._backdrop_of != (stage.still, viewpoint):
            self._backdrop_of = (stage.still, viewpoint)
            self._still.display.show(stage.still)
            colours, self._depths = self._still.shoot(viewpoint)
            self._backdrop = Pillow.fromarray(colours)
        picture = self._backdrop.copy()
        pen = ImageDraw.Draw(picture)
        for line in stage.lines:
            pixels = camera.pixels(viewpoint, line.points).ravel().tolist()
            pen.line(pixels, line.colour, max(1, round(line.width * camera.height / 360)))

        camera.display.show(stage.moving)
        left, top, right, bottom = window = camera.window_around(viewpoint, stage.moving.values())
        colours, depths = camera.shoot(viewpoint, window)
        in_front = Pillow.fromarray(depths < self._depths[top:bottom, left:right])
        picture.paste(Pillow.fromarray(colours), window, in_front)
        return picture

    def close(self) -> None:
        self._still.close()
        self._moving.close()


def grid_colours(scenery: Data) -> Image:
    """Return a grid with one pixel for each cell."""
    cells = np.full((*scenery["walls"].shape, 3), palette.FLOOR, np.uint8)
    if scenery["starts"].sum() == 1:
        cells[scenery["starts"]] = palette.START
    for key, colour in (
        ("walls", palette.WALL),
        ("pits", palette.OBSTACLE),
        ("goals", palette.GOAL),
    ):
        cells[scenery[key]] = colour
    return cells


def _grid(scenery: Data, size: tuple[int, int], looks: list[Data]) -> Pillow.Image:
    shape = np.array(scenery["walls"].shape[::-1])
    side = (0.94 * np.array(size) / shape).min()
    corner = (size - side * shape) / 2
    colours = grid_colours(scenery)
    if (belief := looks[-1].get("notes", {}).get("belief")) is not None:
        depth = (belief.reshape(scenery["walls"].shape) * ~scenery["goals"])[..., None] ** 0.4
        colours = (colours * (1 - depth) + depth * palette.BELIEF).astype(np.uint8)
    cells = Pillow.fromarray(colours)
    picture = Pillow.new("RGB", size, palette.LIGHT)
    extent = np.ceil(side * shape).astype(int).tolist()
    picture.paste(cells.resize(extent, Pillow.Resampling.NEAREST), corner.astype(int).tolist())
    pen = ImageDraw.Draw(picture)
    path = corner + side * (np.array([look["cell"][::-1] for look in looks]) + 0.5)
    for step in range(1, len(looks)):
        colour = palette.of_notes(looks[step].get("notes", {}))
        pen.line(path[step - 1 : step + 1].ravel().tolist(), colour, max(2, round(side / 8)))
    if "subgoal" in (notes := looks[-1].get("notes", {})):
        centre = corner + side * (np.array(notes["subgoal"]) + 0.5)
        pen.circle(centre.tolist(), max(5, side * 0.4), outline=palette.of_notes(notes), width=4)
    pen.circle(path[-1].tolist(), max(4, side * 0.32), palette.ROBOT)
    return picture


def _words(scenery: Data, size: tuple[int, int], looks: list[Data]) -> Pillow.Image:
    """A world with no geometry is shown by what it says about itself."""
    picture = Pillow.new("RGB", size, palette.LIGHT)
    said = "\n".join(f"{key}: {value}" for key, value in looks[-1].items() if key != "notes")
    text = "\n".join(one_line(line, 40) for line in said.split("\n"))
    centre = (size[0] / 2, size[1] / 2)
    if (belief := looks[-1].get("notes", {}).get("belief")) is not None:
        _draw_belief(picture, belief, scenery["hidden_states"])
        centre = (size[0] / 2, size[1] / 5)
    ImageDraw.Draw(picture).text(centre, text, palette.DARK, anchor="mm", font_size=size[1] / 14)
    return picture


def _draw_belief(picture: Pillow.Image, belief: Floats, names: list[str]) -> None:
    """Stand a column for each hidden state in the lower half, named if there are few."""
    pen, step, floor = ImageDraw.Draw(picture), picture.width / len(names), 0.9 * picture.height
    names = [one_line(name, 24) for name in names]
    for place, (name, chance) in enumerate(zip(names, belief, strict=True)):
        x, top = (place + 0.5) * step, floor - chance * picture.height / 2
        pen.rectangle((x - 0.35 * step, top, x + 0.35 * step, floor), palette.BELIEF)
        if len(names) <= 12:
            size = min(picture.height / 20, 1.7 * step / max(map(len, names)))
            pen.text((x, floor + 6), name, palette.DARK, anchor="ma", font_size=max(size, 1))


def _reduced(picture: Pillow.Image) -> Image:
    return np.array(picture.reduce(OVERSAMPLING))
