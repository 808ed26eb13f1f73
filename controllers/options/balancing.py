"""A two-wheeler's skill of staying up while it follows a speed and a turn rate.

It has two tables, which act at once: one picks the drive, and the other the steer. Each sees its
rate only as an error, so what it has learned of standing still serves any steady motion.
"""

from typing import Annotated, Any

import numpy as np
from msgspec import Meta

from robosim.abstraction import Abstraction, Declaration, Fields
from robosim.arrays import Flags, Floats, Ints
from robosim.checking import Name, NonNegative, Real, Record
from robosim.errors import BadInput, about
from robosim.learning.controller import Controller, Layout, Step, View
from robosim.learning.policy import Uniform
from robosim.learning.skills.skill import Settings, Skill, SkillSteps
from robosim.learning.table import choose, make_table


class Tracker:
    """A table that learns, by Q-learning, which level of torque brings one error to 0."""

    def __init__(
        self, skill: Skill, name: str, states: Declaration, error: str, torque: str
    ) -> None:
        owner, settings, fields = skill.owner, skill.settings, skill.fields
        levels = owner.spec.details[f"{torque}s"]
        self._skill, self.levels, self.column = skill, levels, fields.column(error)
        self.names = tuple(f"{torque} {level:g}" for level in levels)
        self._rng = owner.rng
        self.abstraction = Abstraction(states, owner.spec.observation)
        edges = {bins.axis.feature: bins.edges for bins in self.abstraction.axes}
        if error not in edges or not all(name in fields and len(edges[name]) > 1 for name in edges):
            raise BadInput(f"axes must be fields, {error} among them, each in 3 bins or more")
        if states.mirror:
            raise BadInput("its tables have no mirror image; set mirror = false")
        self._spread = np.ptp(edges[error]) / 3
        self._effort = settings.effort * np.abs(levels) / max(levels)
        rows = self.abstraction.states * self.abstraction.tilings
        self._first_row = owner.learner[:, None] * rows
        values = owner.table(name, rows, len(levels), fill=settings.initial_value)
        visits = owner.table(f"{name} visits", rows, len(levels))
        self.q = make_table(values, visits, settings.alpha)

    def choose(self, seen: Floats, epsilon: float) -> Ints:
        rows, draws = self._first_row + self.abstraction.tiles(seen), self._rng.random(len(seen))
        return choose(self.q, rows, self._anything(len(seen)), epsilon, 0.0, draws)

    def learn(self, seen: Floats, level: Ints, pay: Floats, over: Flags, copies: Flags) -> Floats:
        """Learn from what was `seen` before and after a step, and return the TD errors.

        What is wanted has no effect on the physics. So each step is also learned from as if other
        rates had been wanted (Kaelbling, 1993; Andrychowicz et al., 2017).
        """
        settings, count = self._skill.settings, len(level)
        times = 1 + settings.hindsight
        seen = np.tile(seen, (1, times, 1))
        others = seen[:, count:, self.column]
        others += self._rng.normal(0, self._spread, others.shape[1]) - others[0]
        tiles = self.abstraction.tiles(np.concatenate(seen)).reshape(2 * times, count, -1)
        before, after = (self._first_row + tiles).reshape(2, times * count, -1)
        level, pay = np.tile(level, times), np.tile(pay, times)
        over, copies = np.tile([over, copies], times)
        reward = pay - np.abs(seen[1, :, self.column]) - self._effort[level]
        steps = SkillSteps(before, level, reward, over, after, self._anything(len(level)))
        errors = np.zeros(len(level))
        self._skill.update(self.q, steps, copies, errors)
        return errors[:count]

    def _anything(self, count: int) -> Flags:
        return np.ones((count, len(self.levels)), bool)


class Motion(Record, frozen=True):
    name: Name  # the option's name
    speed: Real = 0.0  # m/s
    turn_rate: Real = 0.0  # rad/s, to the left


class Balance(Skill):
    """An option for each motion, or with none, one that follows what the scene wants."""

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
        self.fields = Fields(self.spec.observation)
        self.names = [motion.name for motion in settings.motions] or ["balance"]
        self._motions = [(motion.speed, motion.turn_rate) for motion in settings.motions]
        with about("abstraction"):
            self.drive = Tracker(self, name, settings.abstraction, "speed_error", "drive")
        with about("steering"):
            table = f"{name} steering"
            self.steer = Tracker(self, table, settings.steering, "turn_error", "steer")
        self.abstraction, self.errors = self.drive.abstraction, np.zeros(self.spec.copies)

    def retune(self, settings: Any) -> None:
        self.settings = settings
        for tracker in (self.drive, self.steer):
            tracker.q = tracker.q.with_alpha(settings.alpha)

    @classmethod
    def is_one_option(cls, settings: Any) -> bool:
        return len(settings.motions) <= 1

    def images(self) -> tuple[int, ...] | None:
        motions = self._motions or [(0, 0)]
        images = [(speed, -turn_rate) for speed, turn_rate in motions]
        return tuple(map(motions.index, images)) if set(images) == set(motions) else None

    def states(self, view: View, option: Ints) -> Ints:
        return self.abstraction(self.seen(view, option))

    def act(self, view: View, option: Ints, uniform: Uniform) -> Ints:
        return self.follow(self.seen(view, option), self.epsilon)

    def follow(self, seen: Floats, epsilon: float) -> Ints:
        """Return the actions that bring the errors in what is seen to 0."""
        drive, steer = self.drive.choose(seen, epsilon), self.steer.choose(seen, epsilon)
        return drive * len(self.steer.levels) + steer

    def agrees(self, step: Step, option: Ints) -> Flags:
        return self.follow(self.seen(step.before, option), 0.0) == step.action

    def reward(self, step: Step, option: Ints) -> Floats:
        """Return what the drive is paid for its balance, beside the cost of its error."""
        wobble = self.settings.wobble * self.fields.read(step.after.observation, "pitch_rate") ** 2
        return np.where(self.is_over(step, option), self.settings.fall, 0.0) - wobble

    def is_over(self, step: Step, option: Ints) -> Flags:
        return step.outcome == self.spec.outcomes.index("fall")

    def learn(self, step: Step, option: Ints, copies: Flags) -> None:
        seen = np.stack([self.seen(step.before, option), self.seen(step.after, option)])
        drive, steer = np.divmod(step.action, len(self.steer.levels))
        fell = self.is_over(step, option)
        errors = self.drive.learn(seen, drive, self.reward(step, option), fell, copies)
        self.steer.learn(seen, steer, np.zeros(len(steer)), np.zeros_like(fell), copies)
        self.errors[copies] = errors[copies]

    def layouts(self) -> dict[str, Layout]:
        return {
            self.name: Layout(self.drive.abstraction, self.drive.names),
            f"{self.name} steering": Layout(self.steer.abstraction, self.steer.names),
        }

    def seen(self, view: View, option: Ints) -> Floats:
        """Return what would be observed if the scene wanted each option's motion."""
        if not self._motions:
            return view.observation
        seen, (speed, turn_rate) = view.observation.copy(), np.take(self._motions, option, 0).T
        seen[:, self.drive.column] = view["speed"] - speed
        seen[:, self.steer.column] = view["turn_rate"] - turn_rate
        return seen
