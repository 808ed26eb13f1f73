"""A robot on a floor, with its trail and its sub-goal: what rovers and grids share."""

from abc import abstractmethod

import numpy as np

from robosim import palette
from robosim.abstraction.lidar import wrapped
from robosim.arrays import Floats
from robosim.geometry.shapes import Bounds
from robosim.geometry.solids import Solid, Viewpoint, rotation
from robosim.service.recording import Frame
from robosim.views.live.props import Carpet, Lines, Solids, arc
from robosim.views.live.reel import Reel, Shot
from robosim.views.live.stage import ROOT, Stage, between
from robosim.world.staging import robot_solids

ROBOT = f"{ROOT}/robot"  # its children move with it, so they can never lag behind
PAINT_SECONDS = 0.4  # between pictures of the values


class FloorStage(Stage):
    longest_stride = np.inf  # a longer step was a jump, as from a pit, and leaves no trail

    def lay_floor(self, bounds: Bounds, radius: float, lines: float, tilt: float) -> None:
        """`tilt` is the camera's angle from straight down, and `lines` the floor's ruling."""
        scene, self.radius = self.scene, radius
        left, bottom, right, top = bounds
        x, y, width, depth = (left + right) / 2, (bottom + top) / 2, right - left, top - bottom
        span = max(width / 1.1, depth) + 2 * radius
        self.lift = lift = max(radius / 20, span / 2000)  # keeps flat things off each other
        slab = (width + 2 * radius, depth + 2 * radius, radius)
        Solids(scene, f"{ROOT}/floor").show(
            [Solid("box", slab, palette.LIGHT, (x, y, -radius / 2 - lift))]
        )
        self.carpet = Carpet(scene, f"{ROOT}/paint", -lift / 2)
        self._ruling = scene.add_grid(
            f"{ROOT}/ruling",
            width,
            depth,
            cell_size=lines,
            cell_color=(165, 175, 195),
            cell_thickness=0.7,
            section_thickness=0.0,
            shadow_opacity=0.1,
            fade_distance=100 * span,
            position=(x, y, 0.0),
        )
        away = (1.9 - 0.06 * tilt) * span
        target = (x, y - 0.11 * depth * tilt, 0.0)
        self.viewpoint = Viewpoint(
            (x, target[1] - away * np.sin(tilt), away * np.cos(tilt)), target
        )
        self.close_up = 30 * radius

        self._robot = scene.add_frame(ROBOT, show_axes=False)
        self._body = Solids(scene, f"{ROBOT}/body")
        self._flash = scene.add_icosphere(
            f"{ROBOT}/flash", radius, opacity=0.4, cast_shadow=False, visible=False
        )
        self._label = scene.add_label(
            f"{ROBOT}/label", "", position=(0, 0, 4 * radius), anchor="bottom-center"
        )
        self._trail = Lines(scene, f"{ROOT}/trail", radius / 3.5)
        self._trail_head = Lines(scene, f"{ROOT}/trail head", radius / 3.5)
        self._trail_of: tuple[Shot, Shot, bool] | None = None
        self._subgoal = Lines(scene, f"{ROOT}/subgoal", radius / 4)

    def show_ruling(self, shown: bool) -> None:
        self._ruling.cell_thickness = 0.7 * shown

    @abstractmethod
    def place(self, frame: Frame) -> Floats:
        """Return the robot's x and y."""

    def draw_robot(self, reel: Reel, headings: Floats, wheels: Floats) -> Floats:
        """Put the robot between two frames, with these headings. Return its pose."""
        x, y = between(self.place(reel.before), self.place(reel.after), reel.share).tolist()
        heading = float(headings[0] + reel.share * wrapped(headings[1] - headings[0]))
        self._robot.position, self._robot.wxyz = (x, y, 0.0), np.roll(rotation(heading), 1)
        self.keep_in_view(x, y)
        solids = robot_solids(self.radius, [0.0, 0.0, 0.0], wheels.tolist())
        self._body.show(list(solids.values()))

        ending = self.ending(reel)
        self._flash.visible = ending is not None
        if ending:
            self._flash.color, self._flash.scale = ending[1], 1.5 + 1.2 * min(1, reel.rested) ** 0.5
        self._label.text = ending[0] if ending else reel.notes.option
        self._label.visible = bool(self._label.text)
        pose = np.array([x, y, heading])
        self._draw_trail(reel, pose)
        return pose

    def draw_subgoal(self, point: Floats | None, colour: palette.Colour) -> None:
        if point is None:
            self._subgoal.hide()
            return
        centre, radius = np.array([*point, 3 * self.lift]), self.radius
        ring = centre + arc(1.3 * radius)
        flag = centre + radius * np.array([(0, 0, 0), (0, 0, 3.4), (1.2, 0, 2.9), (0, 0, 2.4)])
        paths = [np.stack([path[:-1], path[1:]], axis=1) for path in (ring, flag)]
        self._subgoal.show(np.concatenate(paths), colour)

    def _draw_trail(self, reel: Reel, pose: Floats) -> None:
        def draw(lines: Lines, places: list[Floats], colours: list[palette.Colour]) -> None:
            points = np.insert(np.reshape(places, (-1, 2)), 2, 3 * self.lift, axis=1)
            walked = np.linalg.norm(points[1:] - points[:-1], axis=1) < self.longest_stride
            segments = np.stack([points[:-1], points[1:]], axis=1)
            lines.show(segments[walked], np.array(colours)[walked])

        draw(self._trail_head, [self.place(reel.before), pose[:2]], [reel.notes.colour])
        shown = (reel.past[0], reel.past[-1], reel.past[-1].notes is None)
        if shown != self._trail_of:
            self._trail_of, shots = shown, list(reel.past)[:-1]
            colours = [(shot.notes or reel.notes).colour for shot in shots[1:]]
            draw(self._trail, [self.place(shot.frame) for shot in shots], colours)
