"""Hexapods on an open floor. An action says which legs swing forward, while the others push."""

from functools import partial

import numpy as np

from robosim.abstraction import Field
from robosim.abstraction.lidar import wrapped
from robosim.arrays import Array, Data, Flags, Floats, Ints
from robosim.checking import Record, checked
from robosim.kinds.hexapod import legs
from robosim.kinds.hexapod.bullet import Walkers
from robosim.kinds.hexapod.legs import BROKEN, INSTANTS, LEGS, SWINGING, TWINS
from robosim.kinds.hexapod.scene import HexapodScene, Legs, WalkReward
from robosim.world.randomisation import Randomised
from robosim.world.schemas import changed
from robosim.world.timing import steps_in
from robosim.world.world import FALL, GOAL, RUNNING, Advance, Traits, World

TOPPLED = np.pi / 2  # radians from level
FAR = 1e6  # metres
ON_THE_FLOOR = legs.FOOT_RADIUS + 0.003  # the most height of a foot's middle


class Breakage(Record, frozen=True):
    """A person's change to which legs are broken."""

    broken_legs: Legs


def _traits(scene: HexapodScene) -> Traits:
    posture = partial(Field, unit="", low=0, high=BROKEN, discrete=True, words=legs.POSTURES)
    angle = partial(Field, unit="rad", low=-np.pi, high=np.pi)
    return Traits(
        observation=(
            *(posture(f"leg_{leg}", twin=f"leg_{twin}") for leg, twin in enumerate(TWINS)),
            angle("bearing", odd=True),
            Field("x", "m", -FAR, FAR),
            Field("y", "m", -FAR, FAR, odd=True),
            angle("heading", odd=True),
            angle("tilt", low=0),
            Field("belly", "", 0, 1, discrete=True, words=("clear", "touched")),
        ),
        action_names=tuple(
            f"swing {' '.join(map(str, np.flatnonzero(swinging))) or 'none'}"
            for swinging in SWINGING
        ),
        action_mirror=tuple(legs.action_of(SWINGING[:, TWINS]).tolist()),
        dt=scene.dt,
        step_limit=steps_in(scene.time_limit, scene.dt),
        successes=("goal",) if scene.goal else (),
        figures={"mean_speed": "m/s", "belly_share": "share"},
    )


class HexapodWorld(World):
    """Walkers, whose every step moves each leg to its next posture."""

    edits_every_copy = True

    def __init__(self, scene: HexapodScene, test: HexapodScene, copies: int) -> None:
        super().__init__(scene, copies, _traits(scene))
        self.scene, self._test_reward = scene, test.reward
        self.physics = Walkers(scene, copies)
        self._mass, self._friction = (
            Randomised(setting, copies) for setting in (scene.mass, scene.friction)
        )
        self._broken = np.isin(range(LEGS), scene.broken_legs)
        self._postures = np.zeros((copies, LEGS), np.int64)
        self._goals = np.zeros((copies, 2))
        self._trunks = np.zeros((copies, 7))  # position and quaternion
        self._belly_steps = np.zeros(copies)
        self._shown = np.empty(0), np.empty(0)  # the first copy's trunk and angles through a step

    def begin(self, copies: Ints) -> Floats:
        scene, draws = self.scene, self.streams.uniform(LEGS + 2, copies)
        self._postures[copies] = np.where(self._broken, BROKEN, draws[:, :LEGS] < 0.5)
        headings = (2 * draws[:, LEGS] - 1) * scene.heading_spread
        reach = scene.goal.distance if scene.goal else (FAR, FAR)
        self._goals[copies, 0] = np.interp(draws[:, LEGS + 1], (0, 1), reach)
        self._mass.draw(self.streams, copies)
        self._friction.draw(self.streams, copies)
        for copy, heading in zip(copies.tolist(), headings.tolist(), strict=True):
            self.physics.weigh(copy, self._mass.values[copy], self._friction.values[copy])
            angles = legs.at_rest(self._postures[copy])
            self._trunks[copy] = self.physics.place(copy, heading, angles)
        self._belly_steps[copies] = 0
        return self._observed(tilt=np.zeros(self.copies), belly=np.zeros(self.copies))[copies]

    def advance(self, control: Array) -> Advance:
        before, (distance, bearing, heading) = self._postures, self._course()
        self._postures = np.where(self._broken, BROKEN, SWINGING[control])
        stride = self.physics.run(legs.motion(before, self._postures, self.scene.substeps))
        self._trunks, self._shown = stride.trunks[-1].copy(), (stride.trunks[:, 0], stride.angles)
        self._belly_steps += stride.grounded

        new_distance, _, new_heading = self._course()
        turn, tilt = wrapped(new_heading - heading), tilt_of(stride.trunks).max(axis=0)
        arrived = new_distance < (self.scene.goal.radius if self.scene.goal else 0)
        facing = np.cos(bearing - turn) - np.cos(bearing)

        def pay(reward: WalkReward) -> Floats:
            course = reward.progress * (distance - new_distance) + reward.facing * facing
            course += reward.goal * arrived + reward.swerve * np.abs(turn)
            posture = reward.tilt * tilt + reward.belly * stride.grounded
            return course + posture * (reward.lame if self._broken.any() else 1.0)

        return Advance(
            self._observed(tilt, stride.grounded),
            pay(self.scene.reward),
            pay(self._test_reward),
            np.select([tilt > TOPPLED, arrived], [FALL, GOAL], RUNNING),
        )

    def allowed(self) -> Flags:
        """To swing a broken leg does nothing, so those actions only repeat others."""
        return ~(((self._postures == BROKEN) | self._broken) @ SWINGING.T)

    def figures(self, copy: int, outcome: int) -> dict[str, tuple[float, float]]:
        steps = int(self.lengths[copy])
        return {
            "mean_speed": (np.hypot(*self._trunks[copy, :2]), steps * self.scene.dt),
            "belly_share": (self._belly_steps[copy], steps),
        }

    def scenery(self) -> Data:
        scene = self.scene
        return {
            "length": scene.goal.distance[1] if scene.goal else legs.STRIDE * self.spec.step_limit,
            "goal_radius": scene.goal.radius if scene.goal else 0.0,
        }

    def look(self, copy: int) -> Data:
        """Each array has a row for each of some instants through the latest step."""
        trunks, angles = self._trunks[[copy]], legs.at_rest(self._postures[[copy]])
        if copy == 0 and self.lengths[0]:
            instants = np.ceil(np.arange(1, INSTANTS + 1) * self.scene.substeps / INSTANTS) - 1
            trunks, angles = (array[instants.astype(int)] for array in self._shown)
        return {
            "trunk": trunks,
            "angles": angles,
            "footfalls": legs.feet(trunks, angles)[..., 2] < ON_THE_FLOOR,
            "broken_legs": np.flatnonzero(self._broken).tolist(),
            "goal": self._goals[copy].tolist() if self.scene.goal else None,
        }

    def edit(self, copy: int, change: Data) -> Floats:
        """The copies stand for one robot, so a leg breaks in all of them, until it is mended."""
        broken = checked(change, Breakage).broken_legs
        changed(self.scene, {"broken_legs": broken})  # refuses what a scene may not have
        self._broken = np.isin(range(LEGS), broken)
        seen = self._faced[copy].copy()
        seen[:LEGS][self._broken] = BROKEN
        return seen

    def forget(self) -> None:
        self._broken = np.isin(range(LEGS), self.scene.broken_legs)
        self.physics.rebuild()

    def close(self) -> None:
        self.physics.engine.close()

    def _course(self) -> tuple[Floats, Floats, Floats]:
        """Return the goal's distance and bearing, and the heading."""
        (east, north), heading = (self._goals - self._trunks[:, :2]).T, heading_of(self._trunks)
        return np.hypot(east, north), wrapped(np.arctan2(north, east) - heading), heading

    def _observed(self, tilt: Floats, belly: Array) -> Floats:
        _, bearing, heading = self._course()
        return np.column_stack([self._postures, bearing, self._trunks[:, :2], heading, tilt, belly])


def heading_of(trunks: Floats) -> Floats:
    x, y, z, w = np.moveaxis(trunks[..., 3:], -1, 0)
    return np.arctan2(2 * (x * y + z * w), 1 - 2 * (y * y + z * z))


def tilt_of(trunks: Floats) -> Floats:
    """Return the angle between a trunk's upright axis and the world's."""
    return 2 * np.arcsin(np.hypot(trunks[..., 3], trunks[..., 4]).clip(0, 1))
