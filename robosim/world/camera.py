"""Makes pictures of drawings. It needs no display, and no physics engine."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from PIL import Image as Pillow
from PIL import ImageDraw, ImageFont

from robosim import palette
from robosim.arrays import Array, Flags, Floats, Image
from robosim.compiling import compiled
from robosim.geometry import solids
from robosim.geometry.solids import Drawing, FloorImage, Label, Lines, Patch, Solid, Viewpoint
from robosim.world.looks import Looks, Snapshot

OVERSAMPLING = 2  # a picture is made large and then reduced, which smooths its edges
SUN = np.array([-5.0, -3.0, 7.0]) / 83**0.5
SHADOW = 0.16  # its opacity
QUAD = np.array([(0, 1, 3), (0, 3, 2)])  # the triangles between the ends of two edges
NO_TEXTURE = np.zeros((0, 0, 3), np.uint8)


class Camera:
    """A pinhole camera, which keeps its picture of the fixed drawing until the viewpoint moves."""

    def __init__(
        self,
        width: int,
        height: int,
        fixed: Drawing,
        background: palette.Colour = palette.LIGHT,
        angle: float = solids.FIELD_OF_VIEW,
        oversampling: int = OVERSAMPLING,
    ) -> None:
        self._size, self._oversampling = (width * oversampling, height * oversampling), oversampling
        self._focal = self._size[1] / 2 / math.tan(angle / 2)  # in pixels
        self._blank = np.array(Pillow.new("RGB", self._size, background))
        parts = list(solids.parts_of(fixed))
        self._fixed = _shaded([*filter(_opaque, parts)])
        self._centres = (corners := self._fixed[0]).mean(axis=1)
        radii = np.linalg.norm(corners - self._centres[:, None], axis=2).max(axis=1, initial=0)
        self._reaches = radii + corners[..., 2].max(axis=1, initial=0)  # with their shadows
        self._others = [part for part in parts if not _opaque(part)]
        self._backdrop: tuple = (None, None, None)  # a viewpoint, and its picture and nearness
        self._floors: list[tuple[FloorImage, Image]] = []  # each with its texture

    def picture(self, drawing: Drawing, viewpoint: Viewpoint) -> Image:
        """Return the fixed drawing together with this one."""
        eye, lens = np.array(viewpoint.eye), self._lens(viewpoint)
        moving = list(solids.parts_of(drawing))
        others = self._others + [part for part in moving if not _opaque(part)]

        def fill(corners: Any, colours: Any, opacity: float = 1, texture: Any = NO_TEXTURE) -> None:
            seen = ((corners - eye).reshape(-1, 3) @ lens).reshape(-1, 3, 3)
            colours = np.array(np.broadcast_to(colours, seen.shape), float, order="C")
            rasterise(image, nearness, seen, colours, float(opacity), texture)

        def stand(corners: Floats, colours: Floats) -> None:
            """Shadows lie in one plane, so no pixel is darkened twice."""
            fill(corners, colours)
            above = corners[corners[..., 2].min(axis=1) >= 0]
            fill(above - above[..., 2:] * SUN / SUN[2], palette.DARK, SHADOW)

        floors = [*_each(FloorImage, others)]
        if repainted := [*map(id, floors)] != [id(floor) for floor, _ in self._floors]:
            self._floors = [(floor, tiled(floor.colours)) for floor in floors]
        if repainted or viewpoint != self._backdrop[0]:
            nearness = np.zeros(self._size[::-1], np.float32)
            image = self._blank.copy()
            for (_, (left, bottom, right, top), z, _), cells in self._floors:
                corners = np.array([(x, y, z) for y in (top, bottom) for x in (left, right)])
                texels = np.array([(y, x, 0) for y in (0, len(cells)) for x in (0, cells.shape[1])])
                fill(corners[QUAD], texels[QUAD], texture=cells)
            in_view = self._in_view(eye, lens)
            stand(*(array[in_view] for array in self._fixed))
            self._backdrop = viewpoint, image, nearness
        image, nearness = (layer.copy() for layer in self._backdrop[1:])
        stand(*_shaded([*filter(_opaque, moving)]))
        for lines in _each(Lines, others):
            colours = np.broadcast_to(lines.colour, (len(lines.points), 3)).repeat(2, axis=0)
            fill(self._ribbons(lines, eye), colours[:, None])
        for patch in _each(Patch, others):
            quads = np.concatenate([solids.segments(edge) for edge in patch.points], axis=1)
            fill(quads[:, QUAD], patch.colour, patch.opacity)
        for solid in _each(Solid, others):
            fill(*_shaded([solid]), solid.opacity / 2)

        picture = Pillow.fromarray(image).reduce(self._oversampling)
        for label in _each(Label, others):
            x, y, depth = (label.position - eye) @ lens
            if depth > 0:
                _write(picture, label, *np.divide((x, y), depth * self._oversampling))
        return np.array(picture)

    def _lens(self, viewpoint: Viewpoint) -> Floats:
        """Return the matrix from an offset from the eye to its homogeneous pixel."""
        ahead = _unit(np.subtract(viewpoint.target, viewpoint.eye))
        right = _unit(np.cross(ahead, (0, 1e-6, 1)))
        across = self._focal * np.array([right, np.cross(ahead, right)])
        return np.vstack([across + np.outer(self._size, ahead) / 2, ahead]).T

    def _in_view(self, eye: Floats, lens: Floats) -> Flags:
        """Return which fixed triangles may show. On a large map, few do."""
        across, down, ahead = lens.T
        sides = np.array(
            [across, down, self._size[0] * ahead - across, self._size[1] * ahead - down]
        )
        return (_unit(sides) @ (self._centres - eye).T).min(axis=0) > -self._reaches

    def _ribbons(self, lines: Lines, eye: Floats) -> Floats:
        """Return each segment as a strip that faces the eye, and is at least a pixel wide."""
        rays = lines.points - eye
        half = np.maximum(lines.width, np.linalg.norm(rays, axis=2)[..., None] / self._focal) / 2
        side = _unit(np.cross(rays[:, 1] - rays[:, 0] + (1e-9, 0, 0), rays[:, 0]))[:, None]
        ends = lines.points + half * _unit(np.cross(rays, side)) * [[-1], [1]] - 0.001 * rays
        return np.concatenate([ends - half * side, ends + half * side], axis=1)[:, QUAD]


def photograph(camera: Camera, looks: Looks, now: Snapshot) -> Image:
    """Picture a world whole, or the part of a wide one that the robot is in."""
    stride = looks.close_up / 4
    x, y = (round(coordinate / stride) * stride for coordinate in looks.place(now.look))
    viewpoint = looks.seen_close(x, y, zoom=0.6) if looks.wide else looks.viewpoint
    return camera.picture(looks.draw(now), viewpoint)


def tiled(colours: Image, side: int = 0) -> Image:
    """Enlarge one pixel for each cell, with white lines between cells that have room for them."""
    side = side or int(np.clip(900 // max(colours.shape[:2]), 1, 40))
    return grouted(colours.repeat(side, axis=0).repeat(side, axis=1), side)


def grouted(image: Image, side: int) -> Image:
    """Draw white lines between cells of `side` pixels, in place: thicker ones for larger cells."""
    if side >= 14:
        image[::side] = image[:, ::side] = palette.LIGHT
    if side > 40:
        image[side - 1 :: side] = image[:, side - 1 :: side] = palette.LIGHT
    return image


def _each(sort: type, parts: list) -> Iterator[Any]:
    return (part for part in parts if isinstance(part, sort))


def _opaque(part: object) -> bool:
    return isinstance(part, Solid) and part.opacity == 1


def _unit(vectors: Floats) -> Floats:
    return vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-300)


def _shaded(bodies: list) -> tuple[Floats, Floats]:
    """Return each triangle's corners, and their colours under the sun and the sky."""
    corners, colours = [np.empty((0, 3, 3))], [np.empty((0, 3, 3))]
    for (mesh, _), places in solids.batches(bodies).items():
        size, ink, at, turn = (np.array([bodies[n][k] for n in places]) for k in range(1, 5))
        normals = mesh.normals.reshape(-1, 3) / np.maximum(size[:, None], 1e-9)
        normals = _unit(solids.turned(normals, turn))
        light = 0.6 + 0.36 * np.abs(normals @ SUN) + 0.08 * np.abs(normals[..., 2])
        vertices = solids.turned(mesh.vertices * size[:, None], turn) + at[:, None]
        corners.append(vertices[:, mesh.faces].reshape(-1, 3, 3))
        colours.append((light.clip(0, 1)[..., None] * ink[:, None]).reshape(-1, 3, 3))
    return np.concatenate(corners), np.concatenate(colours)


def _write(picture: Pillow.Image, label: Label, x: float, y: float) -> None:
    """Write a label, moved as far as it must be to stay in the picture."""
    font = ImageFont.load_default(label.scale * picture.height / 26 + 1)
    pen = ImageDraw.Draw(picture)
    text = label.text.replace("−", "-")  # the font has no minus sign
    _, _, width, height = pen.textbbox((0, 0), text, font)
    corner = max(2, min(x - width / 2, picture.width - width - 2)), max(2, y - height)
    pen.text(corner, text, palette.DARK, font, stroke_width=2, stroke_fill=palette.LIGHT)


@compiled
def rasterise(
    image: Image, nearness: Array, seen: Floats, colours: Floats, opacity: float, texture: Image
) -> None:
    """Fill triangles wherever they are nearest. With a texture, a colour is its row and column.

    `nearness` is the z-buffer. Corners stay in homogeneous coordinates, so none needs clipping
    (Olano and Greer, 1997).
    """
    height, width = nearness.shape
    # As linear functions of the pixel: each corner's weight, and then each ink, over the depth.
    edges, inks = np.empty((3, 3)), np.empty((3, 3))
    for n in range(len(seen)):
        corners, top, bottom, behind, volume = seen[n], np.inf, -np.inf, 0, 0.0
        for i in range(3):
            a, b = corners[(i + 1) % 3], corners[(i + 2) % 3]
            for k in range(3):
                edges[i, k] = a[(k + 1) % 3] * b[(k + 2) % 3] - a[(k + 2) % 3] * b[(k + 1) % 3]
            top, bottom = min(top, a[1] / a[2]), max(bottom, a[1] / a[2])
            behind, volume = behind + (a[2] <= 0), volume + edges[i, 2] * corners[i, 2]
        if behind == 3 or not abs(volume) > 1e-9:
            continue
        if behind:
            top, bottom = 0.0, float(height)
        inks[:], across, down, level = 0.0, 0.0, 0.0, 0.0
        for i in range(3):
            for k in range(3):
                edges[i, k] /= volume
                for channel in range(3):
                    inks[channel, k] += colours[n, i, channel] * edges[i, k]
            across, down, level = across + edges[i, 0], down + edges[i, 1], level + edges[i, 2]
        flat = opacity == 1 and not texture.size
        for k in range(3):
            flat &= np.abs(colours[n, 1, k] - colours[n, 0, k]) < 0.01
            flat &= np.abs(colours[n, 2, k] - colours[n, 0, k]) < 0.01
        for row in range(int(min(max(top, 0), height)), int(max(min(bottom + 1, height), 0))):
            y, first, last = row + 0.5, 0.0, width - 1.0
            for i in range(3):  # the stretch of this row in which no weight is negative
                slope, start = edges[i, 0], edges[i, 1] * y + edges[i, 2]
                if slope >= 0:
                    first = max(first, -start / abs(slope) - 0.500001)
                else:
                    last = min(last, -start / slope - 0.499999)
            begin, end = math.ceil(min(first, width)), math.floor(max(last, -1)) + 1
            if flat:  # as most of a picture is
                near = across * (begin + 0.5) + down * y + level
                _fill_flat(
                    image[row, begin:end], nearness[row, begin:end], near, across, colours[n, 0]
                )
                continue
            for column in range(begin, end):
                x = column + 0.5
                near = across * x + down * y + level
                if near > nearness[row, column] * 1.00001:
                    nearness[row, column], depth = near, 1 / near
                    red = (inks[0, 0] * x + inks[0, 1] * y + inks[0, 2]) * depth
                    green = (inks[1, 0] * x + inks[1, 1] * y + inks[1, 2]) * depth
                    blue = (inks[2, 0] * x + inks[2, 1] * y + inks[2, 2]) * depth
                    if texture.size:
                        i = min(max(int(red), 0), texture.shape[0] - 1)
                        j = min(max(int(green), 0), texture.shape[1] - 1)
                        red, green, blue = texture[i, j, 0], texture[i, j, 1], texture[i, j, 2]
                    for k, ink in enumerate((red, green, blue)):
                        old = image[row, column, k]
                        image[row, column, k] = int(old + opacity * (ink - old) + 0.5)


@compiled
def _fill_flat(pixels: Image, nearness: Array, first: float, across: float, ink: Floats) -> None:
    """Fill a stretch of a row with one opaque colour."""
    red, green, blue = int(ink[0] + 0.5), int(ink[1] + 0.5), int(ink[2] + 0.5)
    for n in range(len(nearness)):
        near = first + across * n
        if near > nearness[n] * 1.00001:
            nearness[n], pixels[n, 0], pixels[n, 1], pixels[n, 2] = near, red, green, blue
