"""A two-wheeler's skill of staying up while it follows a speed and a turn rate.

It has two tables, which act at once: one picks the drive, and the other the steer. Each sees its
rate only as an error, so what it has learned of standing still serves any steady motion.
"""

from typing import Annotated, Any

import numpy as np
from msgspec import Meta
from msgspec.structs import replace

from robosim.abstraction import Declaration, Fields
from robosim.abstraction.explanation import Choice
from robosim.arrays import Data, Flags, Floats, Ints
from robosim.checking import Name, NonNegative, Real, Record
from robosim.errors import BadInput, about
from robosim.learning.controller import Controller, Exhibit, Step, View
from robosim.learning.skills.skill import Settings, Skill
from robosim.learning.skills.tracking import Tracker
from robosim.learning.table import Table
from robosim.learning.tabular import step_sizes


class Motion(Record, frozen=True):
    name: Name  # the option's name
    speed: Real = 0.0  # m/s
    turn_rate: Real = 0.0  # rad/s, to the left


class Balance(Skill):
    """Each motion is an option. With none, the one option follows what the scene wants."""

    class Settings(Settings, frozen=True, kw_only=True, tag="balance"):
        """A balancer follows a speed and a turn rate without falling. It starts anywhere."""

        steering: Declaration = Declaration()  # the steer's states; `abstraction` is the drive's
        # Its options; with none it follows the scene's `wanted`.
        motions: Annotated[tuple[Motion, ...], Meta(max_length=64)] = ()
        hindsight: Annotated[int, Meta(ge=0, le=32)] = 3  # other motions that each step teaches
        wobble: NonNegative = 0.06  # the cost of the square of the pitch rate
        effort: NonNegative = 0.02  # the cost of the largest torque
        fall: Real = -8.0  # the reward for a fall

    def __init__(self, name: str, settings: Any, owner: Controller) -> None:
        self.name, self.settings, self.owner, self.spec = name, settings, owner, owner.spec
        owner.require("speed_error", "turn_error", "pitch_rate")
        if settings.actions:
            raise BadInput("actions: it uses them all; the scene's `torques` say what they are")
        self.fields, details = Fields(self.spec.observation), self.spec.details
        self.names = [it.name for it in settings.motions] or ["balance"]
        self._motions = [(it.speed, it.turn_rate) for it in settings.motions]
        with about("abstraction"):
            self.drive = Tracker(self, name, settings.abstraction, "speed_error", details["drives"])
        with about("steering"):
            table = f"{name} steering"
            self.steer = Tracker(self, table, settings.steering, "turn_error", details["steers"])
        self.abstraction, self.errors = self.drive.abstraction, np.zeros(self.spec.copies)

    def retune(self, settings: Any) -> None:
        self.settings = settings
        for tracker in (self.drive, self.steer):
            tracker.q = Table(*tracker.q[:4], *step_sizes(settings.alpha))

    @classmethod
    def is_one_option(cls, settings: Any) -> bool:
        return len(settings.motions) <= 1

    def images(self) -> tuple[int, ...] | None:
        motions = self._motions or [(0, 0)]
        images = [(speed, -turn_rate) for speed, turn_rate in motions]
        return tuple(map(motions.index, images)) if set(images) == set(motions) else None

    def states(self, view: View, option: Ints) -> Ints:
        return self.abstraction(self._seen(view, option))

    def act(self, view: View, option: Ints, epsilon: float) -> Ints:
        seen = self._seen(view, option)
        drive, steer = self.drive.choose(seen, epsilon), self.steer.choose(seen, epsilon)
        return drive * len(self.steer.levels) + steer

    def agrees(self, step: Step, option: Ints) -> Flags:
        return self.act(step.before, option, 0.0) == step.action

    def reward(self, step: Step, option: Ints) -> Floats:
        """Return what the drive is paid for its balance, beside the cost of its error."""
        wobble = self.settings.wobble * self.fields.read(step.after.observation, "pitch_rate") ** 2
        return self.settings.fall * self.is_over(step, option) - wobble

    def is_over(self, step: Step, option: Ints) -> Flags:
        return step.outcome == self.spec.outcomes.index("fall")

    def stops(self, step: Step, option: Ints) -> Flags:
        return np.zeros(len(option), bool)

    def learn(self, step: Step, option: Ints, copies: Flags) -> None:
        seen = np.stack([self._seen(step.before, option), self._seen(step.after, option)])
        drive, steer = np.divmod(step.action, len(self.steer.levels))
        fell = self.is_over(step, option)
        errors = self.drive.learn(seen, drive, self.reward(step, option), fell, copies)
        self.steer.learn(seen, steer, np.zeros(len(steer)), np.zeros_like(fell), copies)
        self.errors[copies] = errors[copies]

    def exhibits(self) -> list[Exhibit]:
        return [self.drive.exhibit("drive"), self.steer.exhibit("steer")]

    def on_show(self, option: int) -> Exhibit:
        return self.drive.exhibit("drive")

    def notes(self, view: View, option: Ints) -> Data:
        return {"state": int(self.states(view, option)[0])}

    def choices(self, view: View, option: Ints, action: int) -> list[Choice]:
        seen, (drive, steer) = self._seen(view, option), divmod(action, len(self.steer.levels))
        steering = replace(self.steer.choice("steer", seen, steer), row=-1)
        return [self.drive.choice("drive", seen, drive), steering]

    def title_of(self, q: Table, row: int) -> str:
        return f"The {'drive' if q is self.drive.q else 'steer'} of '{self.name}'"

    def _seen(self, view: View, option: Ints) -> Floats:
        """Return what would be observed if the scene wanted each option's motion."""
        if not self._motions:
            return view.observation
        seen, (speed, turn_rate) = view.observation.copy(), np.take(self._motions, option, 0).T
        seen[:, self.drive.column] = view["speed"] - speed
        seen[:, self.steer.column] = view["turn_rate"] - turn_rate
        return seen
