"""The page's 3-D picture: a world's looks, the light and cameras around it, and the mouse in it."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from viser import CameraHandle, ClientHandle, ViserServer

from robosim.arrays import Data, Floats
from robosim.geometry.solids import FIELD_OF_VIEW, Drawing, FloorImage, Group, Viewpoint
from robosim.views.live.controls import Controls
from robosim.views.live.scene_graph import SceneGraph
from robosim.world.looks import Draggable, Looks, Snapshot
from robosim.world.telemetry import finite

ROOT = "/world"
SKY = (20, 26, 40), (58, 72, 100)  # from the top of the page to the bottom
ASPECT = 1.15  # the narrowest picture in which a viewpoint shows its whole scene
CAMERAS = WHOLE, ABOVE, CLOSE = "Whole scene", "From above", "Close on the robot"


class Viewport:
    def __init__(
        self, page: ViserServer, controls: Controls, drag: Callable[[str, Data, Draggable], None]
    ) -> None:
        """`drag` is given a drag's phase, its change to the world, and what is held."""
        self._page, self._controls, self._drag, scene = page, controls, drag, page.scene
        self.looks: Looks | None = None
        self.camera = WHOLE
        self.on_click: Callable[[Callable[[float], Floats | None]], None] = lambda _: None
        self._graph = SceneGraph(scene, self._bind)
        self._fixed: tuple[Data | None, Drawing] = (None, {})  # after the scenery that it shows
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
        scene.remove_by_name(ROOT)  # a frame of the same name would inherit the old one's children
        scene.remove_click_callback()
        if looks.tools:
            scene.on_click()(self._controls.later(self._click))
        self._graph, self._fixed = SceneGraph(scene, self._bind), (None, {})
        if old is None or (type(old), old.viewpoint) != (type(looks), looks.viewpoint):
            self.aim(CLOSE if looks.wide else WHOLE)
        self.draw(None)

    def draw(self, now: Snapshot | None) -> None:
        looks = self.looks
        assert looks
        if looks.scenery is not self._fixed[0]:
            self._fixed = looks.scenery, looks.fixed()
        x, y = looks.place(now.look) if now and self.camera == CLOSE else (0.0, 0.0)
        self._shift = (-x, -y, 0.0)
        drawing = self._fixed[1] | (looks.draw(now) if now else {})
        self._graph.show(ROOT, Group(drawing, self._shift))
        # A shadow would blank a picture on the floor, so it falls below any.
        below = [1.5 * it.height for it in drawing.values() if isinstance(it, FloorImage)]
        self._shadows.position = np.append(self._shadows.position[:2], min([0.0, *below]))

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
            camera.near, camera.far = away / 30, away * 12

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
    """Between two panels the picture is narrow, and would lose the scene's sides."""

    async def widen(camera: CameraHandle) -> None:
        narrowness = min(max(ASPECT * camera.image_height / max(camera.image_width, 1), 1), 4)
        angle = 2 * math.atan(math.tan(FIELD_OF_VIEW / 2) * narrowness)
        if abs(camera.fov - angle) > 1e-3:
            camera.fov = angle

    client.camera.on_update(widen)
    await widen(client.camera)
