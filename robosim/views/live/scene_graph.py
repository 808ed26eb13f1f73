"""Keeps the page's 3-D nodes in step with a drawing. A name keeps its node, so none pile up."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from viser import SceneApi

from robosim.arrays import Array
from robosim.geometry.solids import FloorImage, Group, Label, Lines, Patch, Solid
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
        drawers: dict[type, Callable] = {
            list: self._solids,
            Lines: self._lines,
            Patch: self._patch,
            FloorImage: self._image,
            Label: self._label,
        }
        used = set() if part is None else drawers[type(part)](path, part)
        self._shown[path] = part, used
        return used

    def _node(
        self, path: str, sort: str, changing: dict, form: Any = None, **fixed: Any
    ) -> set[str]:
        """Update a node, or add it if there is none of this sort and form."""
        node, old = self._nodes.get(path, (None, None))
        if old == (sort, form):
            for key, value in changing.items():
                setattr(node, key, value)
        else:
            added = fixed.pop("added", lambda _: None)
            added(node := getattr(self._scene, f"add_{sort}")(path, **changing, **fixed))
            self._nodes[path] = node, (sort, form)
        return {path}

    def _solids(self, path: str, solids: list[Solid]) -> set[str]:
        batches: dict[tuple, list[int]] = {}
        for index, solid in enumerate(solids):
            batches.setdefault((solid.mesh, solid.opacity), []).append(index)
        used: set[str] = set()
        for number, ((mesh, opacity), indices) in enumerate(batches.items()):
            _, sizes, colours, positions, turns, _ = zip(*(solids[n] for n in indices), strict=True)
            arrays = {
                "batched_wxyzs": np.array(turns, np.float32)[:, WXYZ],
                "batched_positions": np.array(positions, np.float32),
                "batched_scales": np.array(sizes, np.float32),
                "batched_colors": _linear(np.array(colours)),
            }
            used |= self._node(
                f"{path} {number}",
                "batched_meshes_simple",
                arrays,
                (mesh, opacity, indices),
                vertices=mesh.vertices,
                faces=mesh.faces,
                lod="off",
                flat_shading=not mesh.smooth,
                side="front" if isinstance(solids[indices[0]].shape, str) else "double",
                opacity=None if opacity == 1 else opacity,
                cast_shadow=opacity == 1,
                added=partial(self._bind, name=path.rpartition("/")[2], indices=indices),  # type: ignore[call-arg]
            )
        return used

    def _lines(self, path: str, lines: Lines) -> set[str]:
        if not len(lines.points):
            return set()
        colours = np.broadcast_to(_linear(np.reshape(lines.colour, (-1, 1, 3))), lines.points.shape)
        arrays = {"points": lines.points.astype(np.float32), "colors": colours.copy()}
        width = {
            "thickness": lines.width or 1,
            "thickness_units": "world" if lines.width else "screen",
        }
        return self._node(f"{path} lines", "line_segments", arrays, width, **width)

    def _patch(self, path: str, patch: Patch) -> set[str]:
        n, shadows = patch.points.shape[1], {"cast_shadow": False, "receive_shadow": False}
        faces = (np.arange(n - 1)[:, None] + (0, n, n + 1, 0, n + 1, 1)).reshape(-1, 3)
        vertices = patch.points.reshape(-1, 3).astype(np.float32)
        look = {"vertices": vertices, "color": patch.colour, "opacity": patch.opacity}
        return self._node(
            f"{path} patch", "mesh_simple", look, n, faces=faces, side="double", **shadows
        )

    def _image(self, path: str, floor: FloorImage) -> set[str]:
        left, bottom, right, top = floor.bounds
        look = {
            "image": np.ascontiguousarray(painting.painted(floor)[::-1]),  # row 0 is the lowest y
            "render_width": right - left,
            "render_height": top - bottom,
            "position": ((left + right) / 2, (bottom + top) / 2, floor.height),
        }
        return self._node(
            f"{path} image", "image", look, format="jpeg", jpeg_quality=92, cast_shadow=False
        )

    def _label(self, path: str, label: Label) -> set[str]:
        look = {"text": printable(label.text), "position": label.position}
        return self._node(f"{path} label", "label", look, anchor="bottom-center")


def _linear(colours: Array) -> Array:
    """viser takes the colours of batches and lines as amounts of light, and not as a screen's."""
    return (255 * (colours / 255) ** 2.2).round().astype(np.uint8)
