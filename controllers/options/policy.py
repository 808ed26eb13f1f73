"""How options are run: one is chosen, acts until it stops, and then another is chosen.

Training, tests and exported files all run them by this code. Exports hold a copy of it, so it needs
only numpy. The other files here add the learning.
"""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from robosim.abstraction.coding import States
from robosim.abstraction.fields import Fields
from robosim.abstraction.lidar import clearance, travel_to_goal
from robosim.arrays import Array, Flags, Floats, Ints
from robosim.learning.policy import BatchPolicy, SkillPolicy, Step, Uniform, View, greedy

NOTICEABLE = 0.01  # metres; a step that gains less on the goal counts as stalled
LOST_STEPS = 10  # with no wall within twice its reach, after which the Bug rule gives up


@dataclass(eq=False)
class OptionSet:
    """All the options, numbered together: each skill's, and then the primitive actions.

    `running` has each copy's option. It also remembers a little of each episode, which skills and
    the policy over options may use.
    """

    skills: Sequence[SkillPolicy]
    primitives: tuple[str, ...]  # the names of the actions, if they are options too
    timeouts: Floats  # the most steps that each option may take
    fields: Fields
    copies: int

    def __post_init__(self) -> None:
        self.names = [*(name for skill in self.skills for name in skill.names), *self.primitives]
        self.firsts = np.cumsum([0, *(len(skill.names) for skill in self.skills)]).tolist()
        self.first_primitive = self.firsts[-1]
        self.closest, self.gain = np.zeros((2, self.copies))  # metres; gain is the last step's
        self.stalled, self.last_option = np.zeros((2, self.copies), np.int64)

    def in_use(self, running: Ints) -> Iterator[tuple[Any, Ints, Flags]]:
        """Yield each skill in use, its own number for each copy's option, and its copies."""
        for skill, first in zip(self.skills, self.firsts, strict=False):
            if (copies := (running >= first) & (running < first + len(skill.names))).any():
                yield skill, np.where(copies, running - first, 0), copies

    def can_start(self, view: View) -> Flags:
        """Return the initiation sets: for each copy, which options it may start."""
        parts = [skill.can_start(view) for skill in self.skills]
        can = np.hstack([*parts, view.allowed] if self.primitives else parts)
        can[~can.any(axis=1), 0] = True  # where nothing applies, the first is better than none
        return can

    def begin(self, running: Ints, copies: Flags) -> None:
        self.last_option[copies] = running[copies]
        for skill, _, own in self.in_use(running):
            skill.begin(copies & own, self.closest)

    def act(self, view: View, running: Ints, uniform: Uniform) -> Ints:
        actions = running - self.first_primitive
        for skill, option, copies in self.in_use(running):
            actions[copies] = skill.act(view, option, uniform)[copies]
        return actions

    def stops(self, step: Step, running: Ints) -> Flags:
        stops = running >= self.first_primitive
        for skill, option, copies in self.in_use(running):
            stops |= skill.stops(step, option) & copies
        return stops

    # What is remembered of an episode.

    def reset(self, view: View, copies: Flags) -> None:
        self.closest[copies] = self.goal_distance(view.observation)[copies]
        self.stalled[copies] = self.last_option[copies] = 0

    def advance(self, view: View) -> None:
        self.gain = np.maximum(self.closest - self.goal_distance(view.observation), 0)
        self.closest -= self.gain
        self.stalled = np.where(self.gain < NOTICEABLE, self.stalled + 1, 0)

    def with_context(self, view: View) -> Floats:
        """Return the observation, followed by what is remembered and what the skills know."""
        known = [column for skill in self.skills for column in skill.context(view)]
        setback = self.goal_distance(view.observation) - self.closest
        return np.column_stack([view.observation, self.stalled, self.last_option, setback, *known])

    def goal_distance(self, observation: Floats) -> Floats:
        if "goal_distance" in self.fields:
            return self.fields.read(observation, "goal_distance")
        return np.zeros(len(observation))


@dataclass(eq=False)
class PolicyOverOptions(BatchPolicy):
    """A table of Q(s, o). A copy whose option has stopped starts the best one that it can."""

    options: OptionSet
    abstraction: States  # of the observation, or of that and its context
    values: Floats
    learner: Ints  # whose part of `values` each copy uses
    interruption: bool  # an option also stops as soon as another looks better

    tracks_progress = True

    def __post_init__(self) -> None:
        copies = len(self.learner)
        self.running, self.age = np.zeros((2, copies), np.int64)  # each copy's option, its steps k
        self.greedy = np.ones(copies, bool)  # the option was not picked to explore
        self.choosing, self.new_episode = np.ones((2, copies), bool)

    def choose(self, view: View, uniform: Uniform) -> Array:
        if self.new_episode.any():  # otherwise this is the view that `follow` has just had
            self.options.reset(view, self.new_episode)
            self.next_state, self.next_available = self.states(view), self.options.can_start(view)
        self.state, self.available = self.next_state, self.next_available
        if self.choosing.any():
            self.start(self.pick(uniform(len(self.running))))
        return self.options.act(view, self.running, uniform)

    def states(self, view: View) -> Ints:
        """Return each copy's row in the table."""
        seen = view.observation
        if self.abstraction.fields.width > self.options.fields.width:
            seen = self.options.with_context(view)
        return (self.learner * self.abstraction.states + self.abstraction(seen))[:, None]

    def pick(self, draws: Floats) -> Ints:
        """Return the option that each copy would start now."""
        return greedy(self.values, self.state, self.available, draws)

    def start(self, chosen: Ints) -> None:
        copies = self.choosing
        self.running[copies], self.age[copies] = chosen[copies], 0
        self.options.begin(self.running, copies)
        self.greedy[copies] = ~self.outclassed(self.state, self.available)[copies]

    def observe(self, step: Step) -> None:
        self.follow(step)

    def follow(self, step: Step) -> None:
        """See where a step has led, and which options stop there."""
        self.options.advance(step.after)
        self.age += 1
        self.next_state = self.states(step.after)
        self.next_available = self.options.can_start(step.after)
        self.stopped = self.stops(step)
        self.choosing, self.new_episode = self.stopped | step.ended, step.ended

    def stops(self, step: Step) -> Flags:
        stopped = self.options.stops(step, self.running)
        stopped |= self.age >= self.options.timeouts[self.running]
        if self.interruption:
            # An option that was picked to explore would be dropped at once, so it is spared.
            stopped |= self.greedy & self.outclassed(self.next_state, self.next_available)
        return stopped

    def outclassed(self, state: Ints, available: Flags) -> Flags:
        """Return where another option looks better than the running one."""
        values = self.values[state[:, 0]]
        best = np.where(available, values, -np.inf).max(axis=1)
        return values[np.arange(len(values)), self.running] < best

    def afresh(self) -> "PolicyOverOptions":
        old, skills = self.options, [copy.copy(skill) for skill in self.options.skills]
        options = OptionSet(skills, old.primitives, old.timeouts, old.fields, old.copies)
        return PolicyOverOptions(
            options, self.abstraction, self.values, self.learner, self.interruption
        )

    def features(self, observation: Floats) -> Floats:
        seen = np.zeros((len(observation), self.abstraction.fields.width))  # with no context
        seen[:, : observation.shape[1]] = observation
        skills = [skill.features(observation) for skill in self.options.skills]
        distance = self.options.goal_distance(observation)
        return np.column_stack([self.abstraction.features(seen), distance, *skills])


# The options of two skills. driving.py and doorways.py say how their tables are learned.


@dataclass(eq=False)
class WallPolicy(SkillPolicy):
    """Two options: keep a wall on the left, or on the right, even if that leads from the goal.

    The table is for the left. For the right it sees and acts in a mirror.
    """

    orders: Ints  # the actions, and then their mirror images
    reach: float  # metres from a wall, within which it may start
    gain: float | None  # metres, for the Bug rule; None if it has no such rule
    margin: float  # metres to spare beside the body, in a clear run to the goal

    # For each copy: the nearest that the goal had been as it began, and its steps with no wall.
    closest, lost = np.zeros((2, 1))

    def can_start(self, view: View) -> Flags:
        near = clearance(view.observation, self.fields) < self.reach
        return np.column_stack([near, near])

    def begin(self, copies: Flags, closest: Floats) -> None:
        self.closest = np.where(copies, closest, self.closest)
        self.lost = np.where(copies, 0, self.lost)

    def stops(self, step: Step, option: Ints) -> Flags:
        """The Bug rule leaves a wall once the goal is nearer than ever, or in plain view.

        It is after Lumelsky & Stepanov (1987). Without it, the policy over options must learn when.
        """
        if self.gain is None:
            return np.zeros(len(option), bool)
        seen = step.after.observation
        distance = self.fields.read(seen, "goal_distance")
        self.lost = np.where(clearance(seen, self.fields) > 2 * self.reach, self.lost + 1, 0)
        clear_run = travel_to_goal(seen, self.fields, self.margin) >= distance
        return (distance < self.closest - self.gain) | clear_run | (self.lost > LOST_STEPS)

    def states(self, view: View, option: Ints) -> Ints:
        return self.abstraction(self.seen(view, option))

    def action_order(self, option: Ints) -> Ints:
        return self.orders[option]

    def seen(self, view: View, option: Ints) -> Floats:
        return np.where(option[:, None], self.fields.mirrored(view.observation), view.observation)

    def features(self, observation: Floats) -> Floats:
        sides = map(self.abstraction.features, (observation, self.fields.mirrored(observation)))
        read = [self.fields.read(observation, name) for name in ("ranges", "goal_bearing")]
        return np.column_stack([*sides, *read])


@dataclass(eq=False)
class DoorwayPolicy(SkillPolicy):
    """An option for each doorway of a grid. Each has a row of the table for every cell."""

    columns: int  # of the grid
    starts: Flags  # for each cell, the options that may start there
    inside: Flags  # for each option, the cells in which it goes on

    def can_start(self, view: View) -> Flags:
        return self.starts[self.cell(view)]

    def stops(self, step: Step, option: Ints) -> Flags:
        return ~self.inside[option, self.cell(step.after)]

    def states(self, view: View, option: Ints) -> Ints:
        return option * len(self.starts) + self.cell(view)

    def cell(self, view: View) -> Ints:
        row, column = (self.fields.read(view.observation, name) for name in ("row", "column"))
        return (row * self.columns + column).astype(np.int64)
