"""Action-value methods for bandits (Sutton & Barto, chapter 2).

Q(a) ← Q(a) + α [r − Q(a)], where α is 1/n for sample averages, or a constant to follow drift
Pull the arm with the highest Q(a) + c √(ln t / n(a)), or with chance ε any arm.

Where each episode draws new arms, nothing carries over from one to the next. Estimates then start
afresh with each episode, and learning within it is the policy, in a test as in training.
"""

from typing import Any

import numpy as np

from robosim.abstraction import Abstraction, Declaration, Field
from robosim.arrays import Data, Floats, Ints
from robosim.checking import NonNegative, Share
from robosim.compiling import compiled
from robosim.errors import BadInput
from robosim.learning.controller import Context, Layout, Step, View
from robosim.learning.parameters import Decay, Ramp, TableParameters, value_at
from robosim.learning.table import (
    Table,
    choose,
    copy_to_mirror,
    count_visit,
    make_table,
    step_size,
    value,
)
from robosim.learning.tabular import Tabular

UNTRIED = 1e12  # the bonus of an arm that has never been pulled


class Bandit(Tabular):
    """Estimates each action's immediate reward: greedy, ε-greedy, optimistic or UCB."""

    class Parameters(TableParameters, frozen=True, kw_only=True):
        # The step size; this decay gives the sample average.
        alpha: Share | Decay = Decay(start=1.0, visits=1.0)
        # C, the weight of the upper confidence bound; set epsilon to 0 for pure UCB.
        ucb: NonNegative = 0.0

    @classmethod
    def unused(cls, parameters: Any) -> set[str]:
        return {"gamma"}

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.new_arms = self.spec.details.get("new_arms", False)
        if self.new_arms and self.survey:
            raise BadInput("abstraction=auto: new arms need a new table for each episode")
        if self.new_arms:  # each copy faces a problem of its own, so it needs a table of its own
            shape = self._shape = (self.spec.copies, self.rows, self.spec.actions)
            estimates = np.full(shape, self.initial_value)
            self._q = make_table(estimates, np.zeros(shape), self.parameters.alpha)
            self._first_row = np.arange(self.spec.copies)[:, None] * self.rows

    def act(self, view: View) -> Ints:
        if not (self.learning or self.new_arms):
            return super().act(view)
        settings, states = self.parameters, self.states(view)
        merits = self.q.values[states].mean(axis=1)
        if settings.ucb:
            merits += self.bonuses(states)
        rows, draws = np.arange(self.spec.copies)[:, None], self.rng.random(self.spec.copies)
        exploration = self.now(settings.epsilon), self.now(settings.temperature)
        return choose(self.q._replace(values=merits), rows, view.allowed, *exploration, draws)

    def bonuses(self, states: Ints) -> Floats:
        """Return c √(ln t / n) for each arm."""
        pulls = self.q.visits[states].mean(axis=1)
        uncertainty = np.log(1 + pulls.sum(axis=1, keepdims=True)) / np.maximum(pulls, 1)
        return np.where(pulls > 0, self.parameters.ucb * np.sqrt(uncertainty), UNTRIED)

    def now(self, setting: float | Ramp) -> float:
        """With new arms, a schedule runs over the pulls of an episode."""
        if self.new_arms:
            return value_at(setting, int(self.q.visits[0].sum()))
        return super().now(setting)

    def layouts(self) -> dict[str, Layout]:
        """With one state, the arms are all that there is to lay out."""
        if self.rows > 1:
            return super().layouts()
        arm = Field("arm", "", 0, self.spec.actions - 1, discrete=True)
        return {"arms": Layout(Abstraction(Declaration(), [arm]), ("estimate",))}

    def observe(self, step: Step) -> None:
        if self.learning or self.new_arms:
            update(self.q, self.states(step.before), step.action, step.reward, self.errors)
        if self.learning and self.new_arms:  # so that views and the run folder show some copy's
            for name, own in (("q", self.q.values), ("visits", self.q.visits)):
                self.agent.tables[name][self.learner] = own.reshape(self._shape)
        if self.new_arms and step.ended.any():
            rows = self.states(step.before)[step.ended]
            self.q.values[rows], self.q.visits[rows] = self.initial_value, 0

    def notes(self) -> Data:
        return {"values": self._q.values[0].copy()} if self.new_arms and self.rows == 1 else {}


@compiled
def update(q: Table, states: Ints, actions: Ints, rewards: Floats, errors: Floats) -> None:
    for copy in range(len(errors)):
        state, action = states[copy], actions[copy]
        error = errors[copy] = rewards[copy] - value(q, state, action)
        count_visit(q, state, action)
        for row in state:
            alpha = step_size(q, row, action)
            q.values[row, action] += alpha * error
            copy_to_mirror(q, row, action)
