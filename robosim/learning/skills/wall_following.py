"""A rover's skill of following a wall, even where that leads away from the goal."""

import numpy as np

from robosim.abstraction.lidar import travel_to_goal
from robosim.arrays import Flags, Floats, Ints
from robosim.checking import NonNegative, Positive
from robosim.errors import BadInput
from robosim.learning.controller import Step, View
from robosim.learning.skills.seeking import Driving, DrivingSettings
from robosim.learning.skills.skill import Termination
from robosim.learning.waypoints import clearance, risk

LOST_STEPS = 10  # with no wall within twice its reach, after which the Bug rule gives up


class WallTermination(Termination, frozen=True):
    # Giving it adds the Bug rule: leave the wall once the goal is this many metres nearer than
    # ever, or is in plain view, or no wall has been near for ten steps.
    gain: NonNegative | None = None


class FollowWall(Driving):
    """The table learns a wall on the left. For a wall on the right it sees and acts in a mirror."""

    remembers = True

    class Settings(DrivingSettings, frozen=True, kw_only=True, tag="follow-wall"):
        """A rover keeps a wall on its left, or on its right, and is paid for speed at the gap."""

        gap: Positive = 0.15  # metres to keep between the body and the wall
        reach: Positive = 0.35  # it starts only within this many metres of a wall
        # For follow-wall: the Bug rule, unless this is given without a `gain`.
        termination: WallTermination = WallTermination(gain=0.3)
        gain: NonNegative | None = None  # how stored runs and scenes may spell termination.gain

        def __post_init__(self) -> None:
            super().__post_init__()
            self._move_to_termination("gain", "gain")

    def prepare(self) -> list[str]:
        super().prepare()
        if self.spec.action_mirror is None:
            raise BadInput("following a wall on either side needs a mirror image of each action")
        if self.abstraction.declaration.mirror:
            raise BadInput("the table is for a wall on the left only; set mirror = false")
        self._orders = np.array([range(self.spec.actions), self.spec.action_mirror])
        speeds = [speed for speed, _ in self.spec.details.get("motions", ()) if speed > 0]
        self._pace = max(speeds) if speeds else self.spec.command[0].high
        self._left = np.array(self.fields["ranges"].angles) > 0
        self._closest, self._lost = np.zeros((2, self.spec.copies))
        return ["wall on the left", "wall on the right"]

    def images(self) -> tuple[int, ...]:
        return 1, 0

    def can_start(self, view: View) -> Flags:
        near = clearance(view.observation, self.fields) < self.settings.reach
        return np.column_stack([near, near])

    def begin(self, copies: Flags, closest: Floats) -> None:
        self._closest[copies] = closest[copies]
        self._lost[copies] = 0

    def states(self, view: View, option: Ints) -> Ints:
        return self.abstraction(self._seen(view, option))

    def action_order(self, option: Ints) -> Ints:
        return self._orders[option]

    def reward(self, step: Step, option: Ints) -> Floats:
        """Pay for speed along the wall at the right gap, and charge a little for standing."""
        gap = clearance(self._seen(step.after, option), self.fields, self._left)
        speed = self.fields.read(step.after.observation, "speed") / self._pace
        aim = np.maximum(-1, 1 - np.abs(gap - self.settings.gap) / self.settings.gap)
        penalty = risk(step, self.fields, self.settings.near_gap, self.crash(step))
        return speed * aim - 0.1 * (speed < 0.1) + penalty

    def stops(self, step: Step, option: Ints) -> Flags:
        """The Bug rule leaves a wall once the goal is nearer than ever, or in plain view.

        It is after Lumelsky & Stepanov (1987). Without it, the policy over options must learn when.
        """
        if (gain := self.settings.termination.gain) is None:
            return np.zeros(len(option), bool)
        seen = step.after.observation
        distance = self.fields.read(seen, "goal_distance")
        self._lost = (self._lost + 1) * (clearance(seen, self.fields) > 2 * self.settings.reach)
        clear_run = travel_to_goal(seen, self.fields, self.settings.near_gap) >= distance
        return (distance < self._closest - gain) | clear_run | (self._lost > LOST_STEPS)

    def _seen(self, view: View, option: Ints) -> Floats:
        return np.where(option[:, None], self.fields.mirrored(view.observation), view.observation)
