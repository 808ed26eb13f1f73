"""Things in the 3-D scene. Each keeps the same few nodes, so the page never grows."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from viser import SceneApi

from robosim.arrays import Array, Floats, Image, Ints
from robosim.geometry.solids import Solid
from robosim.palette import Colour


def _lathe(profile: list[tuple[float, float]], sides: int) -> tuple[Floats, Ints]:
    """Turn a line of radii and heights about the z axis. A repeated point makes a sharp edge."""
    radii, heights = np.array(profile).T[:, :, None]
    angles = (np.arange(sides) + 0.5) * 2 * np.pi / sides
    points = np.broadcast_arrays(radii * np.cos(angles), radii * np.sin(angles), heights)
    here = np.arange((len(profile) - 1) * sides).reshape(-1, sides)
    there = np.roll(here, -1, axis=1)
    faces = np.stack([here, there, there + sides, here, there + sides, here + sides], axis=-1)
    return np.stack(points, axis=-1).reshape(-1, 3), faces.reshape(-1, 3)


_MERIDIAN = np.linspace(0, np.pi, 13)
_RIM = [(0.5, -0.5)] * 2 + [(0.5, 0.46)] * 2 + [(0.47, 0.5)] * 2
MESHES = {  # each fills a cube of side 1
    "box": _lathe([(0, -0.5), (0.5**0.5, -0.5), (0.5**0.5, 0.5), (0, 0.5)], 4),
    "cylinder": _lathe([(0, -0.5), *_RIM, (0, 0.5)], 40),
    "sphere": _lathe(list(zip(np.sin(_MERIDIAN) / 2, -np.cos(_MERIDIAN) / 2, strict=True)), 24),
}


def _linear(colours: Array) -> Array:
    """viser takes the colours of batches and lines as amounts of light, and not as a screen's."""
    return (255 * (np.asarray(colours) / 255) ** 2.2).round().astype(np.uint8)


class Solids:
    """Any number of solids, drawn as one batch for each shape."""

    def __init__(self, scene: SceneApi, name: str, bind: Callable | None = None) -> None:
        """`bind` is given each new node and its shape, to make it answer the mouse."""
        self._scene, self._name, self._bind = scene, name, bind
        self._nodes: dict[str, Any] = {}
        self._shown: Sequence[Solid] = ()

    def index(self, shape: str, instance: object) -> int | None:
        """Return where one of a batch stands in the list that is shown."""
        indices = [n for n, solid in enumerate(self._shown) if solid.shape == shape]
        return (
            indices[instance]
            if isinstance(instance, int) and 0 <= instance < len(indices)
            else None
        )

    def show(self, solids: Sequence[Solid]) -> None:
        if solids == self._shown:
            return
        self._shown = solids
        for shape, mesh in MESHES.items():
            batch, node = [it for it in solids if it.shape == shape], self._nodes.get(shape)
            if not batch:
                if node:
                    self._nodes.pop(shape).remove()
                continue
            _, sizes, colours, positions, rotations = zip(*batch, strict=True)
            arrays: dict[str, Any] = {
                "batched_wxyzs": np.array(rotations, np.float32)[:, [3, 0, 1, 2]],
                "batched_positions": np.array(positions, np.float32),
                "batched_scales": np.array(sizes, np.float32),
                "batched_colors": _linear(np.array(colours)),
            }
            if node and len(node.batched_positions) == len(batch):
                for key, array in arrays.items():
                    setattr(node, key, array)
                continue
            self._nodes[shape] = node = self._scene.add_batched_meshes_simple(
                f"{self._name}/{shape}", *mesh, lod="off", flat_shading=shape == "box", **arrays
            )
            if self._bind:
                self._bind(node, shape)


class Lines:
    def __init__(self, scene: SceneApi, name: str, thickness: float) -> None:
        nothing = np.zeros((1, 2, 3), np.float32)
        self._node = scene.add_line_segments(
            name, nothing, nothing.astype(np.uint8), thickness=thickness, visible=False
        )

    def show(self, segments: Floats, colours: Colour | Array) -> None:
        """Draw (n, 2, 3) ends, in one colour or in one for each segment."""
        self._node.visible = bool(len(segments))
        if len(segments):
            each = _linear(np.reshape(colours, (-1, 1, 3)))
            self._node.points = segments.astype(np.float32)
            self._node.colors = np.broadcast_to(each, segments.shape).copy()

    def show_path(self, points: Floats, colours: Colour | Array) -> None:
        self.show(np.stack([points[:-1], points[1:]], axis=1), colours)

    def hide(self) -> None:
        self._node.visible = False


def arc(radius: float, start: float = 0.0, end: float = 2 * np.pi, count: int = 33) -> Floats:
    """Return points on the floor, about the origin."""
    angles = np.linspace(start, end, count)
    return radius * np.column_stack([np.cos(angles), np.sin(angles), 0 * angles])


class Patch:
    """A see-through strip between two lines of points, such as a sector."""

    def __init__(self, scene: SceneApi, name: str, opacity: float = 0.5) -> None:
        self._scene, self._name, self._opacity = scene, name, opacity
        self._node: Any = None

    def show(self, inner: Floats, outer: Floats, colour: Colour) -> None:
        """The lines must have as many points as they had the first time."""
        vertices = np.concatenate([inner, outer]).astype(np.float32)
        if self._node is None:
            here, n = np.arange(len(inner) - 1), len(inner)
            faces = np.column_stack([here, here + n, here + n + 1, here, here + n + 1, here + 1])
            self._node = self._scene.add_mesh_simple(
                self._name,
                vertices,
                faces.reshape(-1, 3),
                opacity=self._opacity,
                side="double",
                cast_shadow=False,
                receive_shadow=False,
            )
        self._node.vertices, self._node.color, self._node.visible = vertices, colour, True

    def hide(self) -> None:
        if self._node:
            self._node.visible = False


class Carpet:
    """A picture that lies on the floor."""

    def __init__(self, scene: SceneApi, name: str, height: float) -> None:
        self._scene, self._name, self._height = scene, name, height
        self._node: Any = None

    def show(self, image: Image, left: float, top: float, width: float, depth: float) -> None:
        image = np.ascontiguousarray(image[::-1])  # viser's first row is at the lowest y
        if self._node is None:
            self._node = self._scene.add_image(
                self._name, image, width, depth, format="jpeg", jpeg_quality=92, cast_shadow=False
            )
        else:
            self._node.image, self._node.render_width = image, width
        self._node.render_height, self._node.visible = depth, True
        self._node.position = (left + width / 2, top - depth / 2, self._height)

    def hide(self) -> None:
        if self._node:
            self._node.visible = False
