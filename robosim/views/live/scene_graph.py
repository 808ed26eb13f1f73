"""Keeps the page's 3-D nodes in step with a drawing. A name keeps its node, so none pile up."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
from viser import SceneApi

from robosim.arrays import Array, Data
from robosim.geometry.solids import FloorImage, Group, Label, Lines, Patch, Solid, batches
from robosim.text import printable
from robosim.views.live import painting

PAINT_SECONDS = 0.4  # between pictures of values
WXYZ = [3, 0, 1, 2]


class SceneGraph:
    def __init__(self, scene: SceneApi, bind: Callable[[Any, str, list[int]], None]) -> None:
        """`bind` is given each new batch of solids, its name and their places in its list."""
        self._scene, self._bind = scene, bind
        self._nodes: dict[str, tuple[Any, object]] = {}  # by path, each with what it cannot change
        self._shown: dict[str, tuple[Any, set[str]]] = {}  # each part, with its nodes' paths
        self._paint_due = 0.0

    def show(self, root: str, group: Group) -> None:
        used = self._show(root, group)
        for path, (node, _) in self._nodes.items():
            node.visible = path in used

    def _show(self, path: str, part: Any) -> set[str]:
        """Return the paths of the nodes that show a part."""
        part = [part] if isinstance(part, Solid) else part
        old, used = self._shown.get(path, (None, set()))
        if isinstance(part, Group):
            pose = {"position": part.position, "wxyz": np.take(part.rotation, WXYZ)}
            used = self._node(path, "frame", pose, show_axes=False)
            return used.union(*(self._show(f"{path}/{k}", v) for k, v in part.parts.items()))
        if part is old or (isinstance(part, list) and part == old):
            return used
        if isinstance(part, FloorImage) and part.values is not None:
            if time.monotonic() < self._paint_due:
                return used
            self._paint_due = time.monotonic() + PAINT_SECONDS
        used = set() if part is None else self._draw(path, part)
        self._shown[path] = part, used
        return used

    def _draw(self, path: str, part: Any) -> set[str]:
        fixed: Data
        match part:
            case Lines(points, colour, width) if len(points):
                colours = np.broadcast_to(_linear(np.reshape(colour, (-1, 1, 3))), points.shape)
                look: Data = {"points": points.astype(np.float32), "colors": colours.copy()}
                fixed = {"thickness": width or 1, "thickness_units": "world" if width else "screen"}
                return self._node(f"{path} lines", "line_segments", look, width, **fixed)
            case Patch(points, colour, opacity):
                n, vertices = points.shape[1], points.reshape(-1, 3).astype(np.float32)
                faces = (np.arange(n - 1)[:, None] + (0, n, n + 1, 0, n + 1, 1)).reshape(-1, 3)
                look = {"vertices": vertices, "color": colour, "opacity": opacity}
                fixed = {"side": "double", "cast_shadow": False, "receive_shadow": False}
                return self._node(f"{path} patch", "mesh_simple", look, n, faces=faces, **fixed)
            case FloorImage(_, (left, bottom, right, top), height):
                image = np.ascontiguousarray(painting.painted(part)[::-1])  # row 0 is the lowest y
                look = {"image": image, "render_width": right - left, "render_height": top - bottom}
                look["position"] = ((left + right) / 2, (bottom + top) / 2, height)
                fixed = {"format": "jpeg", "jpeg_quality": 92, "cast_shadow": False}
                return self._node(f"{path} image", "image", look, **fixed)
            case Label(text, position):
                look = {"text": printable(text), "position": position}
                return self._node(f"{path} label", "label", look, anchor="bottom-center")
            case list():
                each = enumerate(batches(part).values())
                return {self._batch(f"{path} {n}", part, places) for n, places in each}
        return set()

    def _batch(self, path: str, solids: list[Solid], places: list[int]) -> str:
        _, sizes, colours, positions, turns, _ = zip(*(solids[n] for n in places), strict=True)
        first, old = solids[places[0]], self._nodes.get(path)
        look = {
            "batched_wxyzs": np.array(turns, np.float32)[:, WXYZ],
            "batched_positions": np.array(positions, np.float32),
            "batched_scales": np.array(sizes, np.float32),
            "batched_colors": _linear(np.array(colours)),
        }
        mesh, form = first.mesh, (first.shape, first.opacity, places)
        fixed: Data = {"vertices": mesh.vertices, "faces": mesh.faces, "lod": "off"}
        fixed |= {
            "flat_shading": not mesh.smooth,
            "side": "double" if mesh is first.shape else "front",
        }
        if first.opacity < 1:
            fixed |= {"opacity": first.opacity, "cast_shadow": False}
        self._node(path, "batched_meshes_simple", look, form, **fixed)
        if self._nodes[path] is not old:
            self._bind(self._nodes[path][0], path.rpartition("/")[2].rpartition(" ")[0], places)
        return path

    def _node(self, path: str, sort: str, look: Data, form: Any = None, **fixed: Any) -> set[str]:
        """Update a node's look, or add the node if there is none of this form."""
        if path in self._nodes and self._nodes[path][1] == form:
            for key, value in look.items():
                setattr(self._nodes[path][0], key, value)
        else:
            self._nodes[path] = getattr(self._scene, f"add_{sort}")(path, **look, **fixed), form
        return {path}


def _linear(colours: Array) -> Array:
    """viser takes the colours of batches and lines as amounts of light, and not as a screen's."""
    return (255 * (colours / 255) ** 2.2).round().astype(np.uint8)
