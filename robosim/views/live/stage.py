"""What every kind of world's 3-D picture has in common, and the light and camera around it."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from viser import ViserServer

from robosim import palette
from robosim.arrays import Data, Floats, Ints
from robosim.geometry.solids import Viewpoint
from robosim.spec import Spec
from robosim.views.live.controls import Controls
from robosim.views.live.knowledge import Knowledge, finite
from robosim.views.live.reel import Reel

ROOT = "/world"
FIELD_OF_VIEW = np.radians(32)
SKY = (20, 26, 40), (58, 72, 100)  # from the top of the page to the bottom
CAMERAS = WHOLE, ABOVE, CLOSE = "Whole scene", "From above", "Close on the robot"
SUCCESS = (38, 176, 96)


class Moment(NamedTuple):
    """All that there is to draw."""

    reel: Reel
    knowledge: Knowledge
    scenery: Data
    rows: Ints | None  # of the table, for the present state
    values: Floats | None  # of each choice in that state; NaN if it is not open


class Touch(NamedTuple):
    """How a stage tells the viewer what the mouse has done in it."""

    controls: Controls
    drag: Callable[[str, Data, str], None]  # given the drag's phase, the change and its name
    click: Callable[[int, int], None]  # given a cell's row and column


class Stage(ABC):
    viewpoint: Viewpoint  # of the whole scene
    close_up = 4.0  # how far a camera that is close on the robot stands from it
    first_camera = WHOLE
    key = ""  # what its colours mean

    def __init__(self, page: ViserServer, spec: Spec, scenery: Data, touch: Touch) -> None:
        self.scene, self.spec, self.scenery, self.touch = page.scene, spec, scenery, touch
        # A frame of the same name would inherit the old one's children.
        self.scene.remove_by_name(ROOT)
        self.root = self.scene.add_frame(ROOT, show_axes=False)
        self.centred = False  # the world moves under the robot, and cameras stay free to orbit
        self.build()

    @abstractmethod
    def build(self) -> None:
        """Add what stands still, and set the viewpoint."""

    @abstractmethod
    def draw(self, moment: Moment) -> None:
        """Show what moves."""

    def keep_in_view(self, x: float, y: float) -> None:
        self.root.position = (-x, -y, 0.0) if self.centred else (0.0, 0.0, 0.0)

    def seen_from(self, camera: str) -> Viewpoint:
        eye, (x, y, z) = self.viewpoint
        if camera == CLOSE:
            away = self.close_up
            return Viewpoint((-0.2 * away, -0.7 * away, z + 0.7 * away), (0.0, 0.0, z))
        if camera == ABOVE:
            away = float(np.linalg.norm(np.subtract(eye, (x, y, z))))
            return Viewpoint((x, y - 0.01 * away, z + away), (x, y, z))
        return self.viewpoint

    def ending(self, reel: Reel) -> tuple[str, palette.Colour] | None:
        """Return how the episode on show has just ended, in words and as a colour."""
        if not reel.outcome:
            return None
        name = self.spec.outcomes[reel.outcome]
        words = self.spec.outcome_in_words(name)
        if name in self.spec.successes:
            return words, SUCCESS
        failed = self.spec.successes and name != "time-out"
        return words, palette.OBSTACLE if failed else palette.WALL

    def point_under(self, eye: Any, through: Any, height: float) -> Floats | None:
        """Return the x and y at which a line of sight comes down to a height."""
        eye, through = finite(eye, 3), finite(through, 3)
        if eye is None or through is None or eye[2] <= max(through[2], height):
            return None
        point = eye + (through - eye) * (eye[2] - height) / (eye[2] - through[2])
        return (point - self.root.position)[:2]


def between(before: Any, after: Any, share: float) -> Floats:
    return np.add(before, share * np.subtract(after, before))


def light(page: ViserServer) -> None:
    scene = page.scene
    scene.configure_default_lights(enabled=False)
    scene.configure_environment_map(None)
    scene.add_light_hemisphere(
        "/sky", ground_color=(170, 175, 190), intensity=2.3, position=(0.0, -0.3, 1.0)
    )
    scene.add_light_directional("/sun", intensity=2.4, cast_shadow=True, position=(-5.0, -3.0, 7.0))
    sky = np.linspace(*SKY, 256).astype(np.uint8)
    scene.set_background_image(sky[:, None].repeat(4, axis=1), format="png")
    page.initial_camera.fov = FIELD_OF_VIEW


def aim(page: ViserServer, viewpoint: Viewpoint) -> None:
    """Move the camera of every page that is open, and of those to come."""
    distance = float(np.linalg.norm(np.subtract(*viewpoint)))
    cameras: list[Any] = [client.camera for client in page.get_clients().values()]
    for camera in (page.initial_camera, *cameras):
        camera.position, camera.look_at = viewpoint
        camera.near, camera.far = distance / 30, distance * 12
