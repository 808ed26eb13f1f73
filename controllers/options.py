"""Options: the SMDP Q-learning of smdp.py, with the variants of Sutton, Precup & Singh (1999).

Intra-option learning is its update with k = 1, for every Markov option o that agrees with a step:

Q(s, o) ← Q(s, o) + α [r + γ U(s', o) − Q(s, o)]

where U is max Q(s', ·) if o stops in s', and Q(s', o) if it goes on.
"""

from typing import Any

import numpy as np
from robosim_controllers.smdp import POLICY, TABLE, Smdp
from robosim_controllers.straight import steer

from robosim.abstraction.lidar import pose_of, sighting
from robosim.arrays import Array, Flags, Floats, Ints
from robosim.checking import Real, Share
from robosim.errors import BadInput
from robosim.learning.controller import Context, Step, View
from robosim.learning.skills.skill import Skill


class Options(Smdp):
    """Learns skills, and then when to use each."""

    class Parameters(Smdp.Parameters, frozen=True, kw_only=True):  # type: ignore[call-arg]
        # Beside primitives, how often an option that looks no better than they do is on offer while
        # learning.
        option_share: Share = 1.0
        intra_option: bool = False  # every step teaches each Markov option that agrees with it
        interruption: bool = False  # stop an option as soon as another looks better
        # With doorways, pass each change in a doorway's value at once to the cells that reach it.
        planning: bool = False
        closer: Real = 0.0  # added to the reward for each metre gained on the closest approach

    @classmethod
    def unused(cls, parameters: Any) -> set[str]:
        kinds = [kind for kind, _ in cls.skills_of(parameters).values()]
        needs = {
            "planning": not parameters.planning or any(it.plan is not Skill.plan for it in kinds),
            "option_share": parameters.primitives,
        }
        return {key for key, met in needs.items() if not met}

    @classmethod
    def baselines(cls, parameters: Any) -> dict[str, tuple[str, ...]]:
        """In place of the policy over options, a skill's name means that skill wherever it can."""
        skills = {name: kind.baselines for name, (kind, _) in cls.skills_of(parameters).items()}
        return {POLICY: ("random", *skills), **skills}

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        if self.parameters.closer:
            self.require("goal_distance")
        self.greedy = np.ones(self.spec.copies, bool)  # the option was not picked to explore

    @property
    def epsilon(self) -> float:
        return 1.0 if POLICY in self.agent.swapped else super().epsilon

    def act(self, view: View) -> Array:
        actions = super().act(view)
        if not any(self.agent.swapped.get(it.name) == "straight" for it in self.options.skills):
            return actions
        if "motions" not in self.spec.details:
            raise BadInput("straight needs actions that are each a speed and a turn rate")
        commands = np.array(self.spec.details["motions"])[actions]
        for skill, option, copies in self.options.in_use(self.running):
            if self.agent.swapped.get(skill.name) == "straight":
                pose = pose_of(view.observation, skill.fields)
                _, bearing = sighting(pose, skill.subgoal(view, option))
                commands[copies] = steer(bearing, self.spec)[copies]
        return commands

    explain_act = Smdp.explain_act

    def reward(self, step: Step) -> Floats:
        return step.reward + self.parameters.closer * self.options.gain

    def candidates(self) -> Flags:
        """Offer an option that looks no better than a single action only now and then.

        Options run long, so an even choice would spend nearly every step between their sub-goals.
        """
        if (swapped := self.agent.swapped.get(POLICY, "random")) != "random":
            return self.preferring(swapped)
        first, share = self.options.first_primitive, self.parameters.option_share
        exploring = self.learning and not self.pretraining
        if share == 1 or not exploring or first in (0, len(self.options.names)):
            return super().candidates()
        values, offer = self._q.values[self.state[:, 0]], self.available.copy()
        single = np.where(offer[:, first:], values[:, first:], -np.inf)
        better = values[:, :first] > single.max(axis=1, keepdims=True)
        offer[:, :first] &= better | (self.rng.random((len(offer), 1)) < share)
        return offer

    def start(self, chosen: Ints) -> None:
        super().start(chosen)
        self.greedy[self.choosing] = ~self.outclassed(self.state, self.available)[self.choosing]

    def stops(self, step: Step) -> Flags:
        stopped = super().stops(step)
        if self.parameters.interruption and not (self.pretraining or POLICY in self.agent.swapped):
            # An option that was picked to explore would be dropped at once, so it is spared.
            stopped |= self.greedy & self.outclassed(self.next_state, self.next_available)
        return stopped

    def outclassed(self, state: Ints, available: Flags) -> Flags:
        """Return where another option looks better than the running one."""
        values = self._q.values[state[:, 0]]
        best = np.where(available, values, -np.inf).max(axis=1)
        return values[np.arange(len(values)), self.running] < best

    def back_up(self, step: Step, finished: Flags) -> None:
        if self.parameters.intra_option:
            self.learn_intra_option(step)
            finished = finished & ((self.age > 1) | ~self.options.markov[self.running])
        super().back_up(step, finished)
        if self.parameters.planning and not self.pretraining:
            self.options.plan(self.agent.tables[TABLE])

    def learn_intra_option(self, step: Step) -> None:
        """One step is a fair sample of every Markov option that would have taken it."""
        reward, discount = self.reward(step), np.where(step.terminated, 0.0, self.gamma)
        for number in np.flatnonzero(self.options.markov & self.available.any(axis=0)):
            option = np.full(self.spec.copies, number)
            ended = self.next_state, self.next_available, self.options.stops(step, option)
            agreeing = self.available[:, number] & self.options.agrees(step, option)
            began = self.state, option, reward, discount
            self.update(self.q, began, ended, agreeing, self._policy_errors)
