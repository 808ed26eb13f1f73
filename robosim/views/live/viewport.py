"""The page's 3-D picture: a world's looks, the light and cameras around it, and the mouse in it."""

import math
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from viser import CameraHandle, ClientHandle, SceneApi, ViserServer

from robosim.arrays import Array, Data, Floats
from robosim.geometry.solids import (
    FIELD_OF_VIEW,
    Drawing,
    FloorImage,
    Group,
    Label,
    Lines,
    Patch,
    Solid,
    Viewpoint,
    batches,
)
from robosim.text import printable
from robosim.views.live import painting
from robosim.views.live.controls import Controls
from robosim.world.looks import Draggable, Looks, Snapshot, looks_of
from robosim.world.telemetry import finite

PAINT_SECONDS = 0.4  # between pictures of values
WXYZ = [3, 0, 1, 2]
ROOT = "/world"
SKY = (20, 26, 40), (58, 72, 100)  # from the top of the page to the bottom
ASPECT = 1.15  # the narrowest picture in which a viewpoint shows its whole scene
FARTHEST_NEAR = 0.9  # metres to a camera's near plane; viser hangs the sky at 1
ZOOM_STEP = 1.2
CAMERAS = WHOLE, ABOVE, CLOSE = "Whole scene", "From above", "Close on the robot"


class SceneGraph:
    """Keeps the page's 3-D nodes in step with a drawing. A name keeps its node, so none pile up."""

    def __init__(
        self,
        scene: SceneApi,
        bind: Callable[[Any, str, list[int]], None],
        clock: Callable[[], float],
    ) -> None:
        """`bind` is given each new batch of solids, its name and their places in its list."""
        self._scene, self._bind, self._clock = scene, bind, clock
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
            return used.union(
                *(self._show(f"{path}/{name}", member) for name, member in part.parts.items())
            )
        if part is old or (isinstance(part, list) and part == old):
            return used
        if isinstance(part, FloorImage) and part.values is not None:
            if self._clock() < self._paint_due:
                return used
            self._paint_due = self._clock() + PAINT_SECONDS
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
    """Return colours as amounts of light, which is how viser takes those of batches and lines."""
    return (255 * (colours / 255) ** 2.2).round().astype(np.uint8)


class Viewport:
    """The 3-D picture of one world's looks."""

    def __init__(
        self,
        page: ViserServer,
        controls: Controls,
        drag: Callable[[str, Data, Draggable], None],
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        """`drag` is given a drag's phase, its change to the world, and what is held.

        `clock` gives the seconds by which the painting of values is spaced out.
        """
        self._page, self._controls, self._drag, scene = page, controls, drag, page.scene
        self.looks: Looks | None = None
        self.camera = WHOLE
        self.on_click: Callable[[Callable[[float], Floats | None]], None] = lambda _: None
        self._new_graph = partial(SceneGraph, scene, self._bind, clock)
        self._graph = self._new_graph()
        self._fixed: tuple[Data | None, Drawing] = (None, {})  # after the scenery that it shows
        self._worlds = 0  # names each world's nodes, or one at the origin would keep an old pose
        self._shift = (0.0, 0.0, 0.0)  # the world moves under the robot, so cameras can still orbit
        scene.configure_default_lights(enabled=False)
        scene.configure_environment_map(None)
        scene.add_light_hemisphere(
            "/sky", ground_color=(170, 175, 190), intensity=2.3, position=(0.0, -0.3, 1.0)
        )
        scene.add_light_directional("/sun", intensity=2.4, cast_shadow=True, position=(-5, -3, 7))
        unruled = {"cell_thickness": 0.0, "section_thickness": 0.0, "fade_distance": 1e5}
        self._shadows = scene.add_grid("/shadows", 6, 6, shadow_opacity=0.1, **unruled)  # type: ignore[arg-type]
        sky = np.linspace(*SKY, 256).astype(np.uint8)
        scene.set_background_image(sky[:, None].repeat(4, axis=1), format="png")
        page.initial_camera.fov = FIELD_OF_VIEW
        page.on_client_connect(_keep_wide_enough)

    def show(self, looks: Looks) -> None:
        old, self.looks, scene = self.looks, looks, self._page.scene
        scene.remove_by_name(ROOT)
        self._worlds += 1
        scene.remove_click_callback()
        if looks.tools:
            scene.on_click()(self._controls.later(self._click))
        self._graph, self._fixed = self._new_graph(), (None, {})
        if old is None or (type(old), old.viewpoint) != (type(looks), looks.viewpoint):
            self.aim(CLOSE if looks.wide else WHOLE)
        self.draw(None)

    def refit(self) -> None:
        """Draw all anew if the scenery has outgrown the picture."""
        assert self.looks
        looks = looks_of(self.looks.spec, self.looks.scenery)
        if looks.viewpoint != self.looks.viewpoint:
            self.show(looks)

    def draw(self, now: Snapshot | None) -> None:
        looks = self.looks
        assert looks
        if looks.scenery is not self._fixed[0]:
            self._fixed = looks.scenery, looks.fixed()
        x, y = looks.place(now.look) if now and self.camera == CLOSE else (0.0, 0.0)
        self._shift = (-x, -y, 0.0)
        drawing = self._fixed[1] | (looks.draw(self.as_seen(now)) if now else {})
        self._graph.show(ROOT, Group({str(self._worlds): Group(drawing, self._shift)}))
        # A shadow would blank a picture on the floor, so it falls below any.
        below = [1.5 * part.height for part in drawing.values() if isinstance(part, FloorImage)]
        self._shadows.position = np.append(self._shadows.position[:2], min([0.0, *below]))

    def as_seen(self, now: Snapshot) -> Snapshot:
        """Add how much the farthest camera takes in. It goes by steps, so that marks hold still."""
        heights = [
            2 * math.dist(camera.position, camera.look_at) * math.tan(FIELD_OF_VIEW / 2)
            for camera in (client.camera for client in self._page.get_clients().values())
        ]
        height = max((height for height in heights if 0 < height < math.inf), default=0.0)
        return now._replace(view_height=height and ZOOM_STEP ** round(math.log(height, ZOOM_STEP)))

    def aim(self, name: str) -> None:
        """Move the camera of every page that is open, and of those to come."""
        self.camera = name
        if not self.looks:
            return
        viewpoint = self.looks.seen_close() if name == CLOSE else self.looks.viewpoint
        (x, y, z), away = viewpoint.target, float(np.linalg.norm(np.subtract(*viewpoint)))
        # A far wider plane would have its depth rounded, and would come up through the floor.
        self._shadows.position, self._shadows.scale = (x, y, 0.0), away
        if name == ABOVE:
            viewpoint = Viewpoint((x, y - 0.01 * away, z + away), (x, y, z))
        cameras: list[Any] = [client.camera for client in self._page.get_clients().values()]
        for camera in (self._page.initial_camera, *cameras):
            camera.position, camera.look_at = viewpoint
            camera.near, camera.far = min(away / 30, FARTHEST_NEAR), away * 12

    def _bind(self, node: Any, name: str, indices: list[int]) -> None:
        if not (looks := self.looks) or name not in looks.draggable:
            return

        def drag(event: Any) -> None:
            held, instance = looks.draggable[name], event.instance_index
            point = self._under(event.client.camera.position, event.end_position, held.height)
            change = {}
            if point is not None and isinstance(instance, int) and 0 <= instance < len(indices):
                change = looks.dragged(name, indices[instance], point)
            self._drag(event.phase, change, held)

        node.on_drag(self._controls.later(drag))

    def _click(self, event: Any) -> None:
        if (ray := finite([event.ray_origin, event.ray_direction], 2, 3)) is not None:
            self.on_click(partial(self._under, ray[0], ray[0] + ray[1]))

    def _under(self, eye: Any, through: Any, height: float) -> Floats | None:
        """Return the x and y at which a line of sight comes down to a height."""
        eye, through = finite(eye, 3), finite(through, 3)
        if eye is None or through is None or eye[2] <= max(through[2], height):
            return None
        point = eye + (through - eye) * (eye[2] - height) / (eye[2] - through[2])
        return (point - self._shift)[:2]


async def _keep_wide_enough(client: ClientHandle) -> None:
    """Widen a tab's camera where its picture is narrow, as it is between two panels."""

    async def widen(camera: CameraHandle) -> None:
        narrowness = min(max(ASPECT * camera.image_height / max(camera.image_width, 1), 1), 4)
        angle = 2 * math.atan(math.tan(FIELD_OF_VIEW / 2) * narrowness)
        if abs(camera.fov - angle) > 1e-3:
            camera.fov = angle

    client.camera.on_update(widen)
    await widen(client.camera)
