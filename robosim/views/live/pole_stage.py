"""A cart and its pole, with the force on it and the box of the table that it is in."""

import numpy as np

from robosim import palette
from robosim.abstraction.lidar import wrapped
from robosim.geometry.solids import Solid, Viewpoint
from robosim.views.live.props import Lines, Patch, Solids, arc
from robosim.views.live.stage import ROOT, SUCCESS, Moment, Stage, between
from robosim.world.staging import cartpole_stage

CART = f"{ROOT}/cart"
LIT, FORCE, LIMIT = (30, 190, 110), (70, 150, 255), (255, 100, 100)


class PoleStage(Stage):
    key = (
        "The blue arrow is the force. Green marks the table's box for the cart's position and "
        "the pole's angle; the red lines are the angles at which the pole has fallen."
    )

    def build(self) -> None:
        scene, scenery = self.scene, self.scenery
        self._limit, self._length = limit, length = scenery["track_limit"], scenery["pole_length"]
        at_rest = cartpole_stage(scenery, [{"position": 0.0, "angle": 0.0, "force": 0.0}])
        _, self._front, self._level = at_rest.moving["hinge"].position
        floor = Solid("box", (2 * limit + 1.0, 1.4, 0.08), palette.LIGHT, (0.0, 0.0, -0.04))
        Solids(scene, f"{ROOT}/track").show(list({**at_rest.still, "floor": floor}.values()))
        away = max(3.05 * (limit + 0.5), 4.6 * length + 2 * self._level)
        height = self._level + (0 if scenery["swings"] else length / 4)
        self.viewpoint = Viewpoint(
            (-0.48 * away, -0.83 * away, height + 0.28 * away), (-0.15 * limit, 0, height)
        )
        self.close_up = 5 * length

        self._cart = scene.add_frame(CART, show_axes=False)
        self._parts = Solids(scene, f"{CART}/parts")
        self._force = Lines(scene, f"{CART}/force", 0.045)
        self._wedge = Patch(scene, f"{CART}/wedge", 0.75)
        self._stretch = Patch(scene, f"{ROOT}/stretch", 0.55)
        self._edges = Lines(scene, f"{ROOT}/edges", 0.012)
        self._label = scene.add_label(
            f"{CART}/label", "", position=(0, 0, self._level + 1.3 * length), anchor="bottom-center"
        )
        if (tilt := scenery["angle_limit"]) < np.pi:
            ends = self._fan(1.2 * length, -tilt, tilt)[[0, -1]]
            rays = np.stack([self._fan(0, 0, 0)[:2], ends], axis=1)
            Lines(scene, f"{CART}/limits", 0.012).show(rays, LIMIT)

    def draw(self, moment: Moment) -> None:
        reel = moment.reel
        before, after = reel.before.look, reel.after.look
        x = float(between(before["position"], after["position"], reel.share))
        angle = before["angle"] + reel.share * wrapped(after["angle"] - before["angle"])
        staged = cartpole_stage(self.scenery, [{**after, "position": 0.0, "angle": angle}])
        self._cart.position = (x, 0.0, 0.0)
        self.keep_in_view(x, 0.0)
        if ending := self.ending(reel):
            colour = SUCCESS if ending[1] == SUCCESS else palette.OBSTACLE
            staged.moving["pole"] = staged.moving["pole"]._replace(colour=colour)
        self._label.text, self._label.visible = ending[0] if ending else "", bool(ending)
        self._parts.show(list(staged.moving.values()))
        strokes = [it.points[n : n + 2] for it in staged.lines for n in range(len(it.points) - 1)]
        self._force.show(np.array(strokes), FORCE)
        if moment.rows is not None:
            self._draw_box(moment)

    def _draw_box(self, moment: Moment) -> None:
        assert moment.rows is not None
        abstraction = moment.knowledge.abstraction
        for bins, index in zip(abstraction.axes, abstraction.bins(moment.rows[0]), strict=True):
            if bins.axis.feature == "angle":
                tilt = np.pi if self.scenery["swings"] else self.scenery["angle_limit"]
                low, high = np.clip(bins.interval(index), -tilt, tilt)
                reach = self._length * (1.05 if self.scenery["swings"] else 1.2)
                self._wedge.show(self._fan(0, low, high), self._fan(reach, low, high), LIT)
            elif bins.axis.feature == "position":
                ends = np.clip(bins.interval(index), -self._limit, self._limit)
                near, far = self._across(ends).swapaxes(0, 1)
                self._stretch.show(near, far, LIT)
                edges = np.concatenate([[-self._limit], bins.edges, [self._limit]])
                self._edges.show(self._across(edges), palette.WALL)

    def _across(self, places: np.ndarray) -> np.ndarray:
        """Return a line across the floor at each place along the track."""
        return np.array([[(x, -0.55, 0.006), (x, 0.55, 0.006)] for x in places.tolist()])

    def _fan(self, radius: float, low: float, high: float) -> np.ndarray:
        """Return points that the pole passes through, between two of its angles."""
        up, along, _ = arc(radius, low, high, 13).T
        return np.column_stack([along, np.full(13, self._front + 0.02), self._level + up])
