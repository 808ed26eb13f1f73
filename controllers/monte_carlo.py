"""On-policy Monte Carlo control (Sutton & Barto, section 5.4).

When an episode ends, for the first or for every visit to each state and action in it:
G = r₁ + γ r₂ + γ² r₃ + …;  Q(s, a) ← Q(s, a) + α [G − Q(s, a)]
"""

from typing import Literal

import numpy as np

from robosim.abstraction.explanation import Line, Update, filled
from robosim.arrays import Flags, Floats, Ints
from robosim.compiling import compiled
from robosim.learning.controller import Context, Step
from robosim.learning.explaining import Entry, Telling, counted, ending
from robosim.learning.parameters import TableParameters
from robosim.learning.table import Batch, Table, best_value, image_of, next_alpha, nudge, value
from robosim.learning.tabular import Tabular


class MonteCarlo(Tabular):
    """Waits for each episode to end, and learns from the returns that really followed."""

    class Parameters(TableParameters, frozen=True, kw_only=True):
        visit: Literal["first", "every"] = "first"  # which of an episode's visits it learns from

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.episodes = Episodes(self.q, self.spec.copies, self.abstraction.tilings)

    def learn(self, step: Step) -> None:
        first_visit = self.parameters.visit == "first"
        self.episodes.learn(self.q, self.batch(step), self.gamma, first_visit, self.errors)

    def explain_learn(self, step: Step) -> Telling:
        return (yield from self.episodes.explained(self, self.batch(step), "Q(s₀, a₀)"))


class Episodes:
    """The episodes under way, in arrays of (time, copy) that grow by doubling."""

    def __init__(self, q: Table, copies: int, tilings: int) -> None:
        states = np.zeros((1, copies, tilings), np.int64)
        self.steps: tuple = states, np.zeros((1, copies), np.int64), np.zeros((1, copies))
        self.lengths = np.zeros(copies, np.int64)
        self._seen = np.zeros(q.values.shape, bool)

    def learn(self, q: Table, batch: Batch, gamma: float, first: bool, errors: Floats) -> None:
        if self.lengths.max() == len(self.steps[0]):
            self.steps = tuple(np.concatenate([it, it]) for it in self.steps)
        update(q, batch, self.steps, self.lengths, self._seen, gamma, first, errors)

    def explained(self, owner: Tabular, batch: Batch, name: str) -> Telling:
        """Of all the updates at an episode's end, explain that of its first step."""
        earlier, gamma, q = int(self.lengths[0]), owner.gamma, owner.q
        steps = counted(earlier + 1, "step")
        if not batch.ended[0]:
            waiting = f"Monte Carlo waits for the episode's end. It has kept {steps} so far."
            return [Update("No update yet", remark=waiting)]
        latest = batch.state, batch.action, batch.reward
        states, actions, rewards = (
            np.concatenate([kept[:earlier, 0], last[:1]])
            for kept, last in zip(self.steps, latest, strict=True)
        )
        entry = Entry(name, q, states[0], actions[0])
        earned = float(rewards @ gamma ** np.arange(len(rewards)))
        target = Line("target = G = r₁ + γ r₂ + …", "", earned)
        if not batch.terminated[0]:
            future = q.values[batch.next_state[0]].mean(axis=0)[batch.next_allowed[0]].max()
            numbers = earned, (discount := gamma ** len(rewards)), future
            formula = "target = (r₁ + γ r₂ + …) + γᵏ × the value of s′"
            target = Line(
                formula, filled("{} + {} × {}", *numbers), float(earned + discount * future)
            )
        yield
        visits = "first visit" if owner.parameters.visit == "first" else "visit"
        rest = f"The episode had {steps}, and each {visits} in it is updated like this."
        remarks = rest, ending(False, not batch.terminated[0], gamma)
        title = "Monte Carlo, for the episode's first step"
        return [entry.update(title, target, *remarks, owner.sharing)]


@compiled
def update(
    q: Table,
    batch: Batch,
    steps: tuple[Ints, Ints, Floats],
    lengths: Ints,
    seen: Flags,
    gamma: float,
    first_visit: bool,
    errors: Floats,
) -> None:
    states, actions, rewards = steps
    for copy, last in enumerate(lengths):
        states[last, copy], actions[last, copy] = batch.state[copy], batch.action[copy]
        rewards[last, copy] = batch.reward[copy]
        lengths[copy] = 0 if batch.ended[copy] else last + 1
        if not batch.ended[copy]:
            continue

        returns = np.zeros(last + 2)
        if not batch.terminated[copy]:  # it only ran out of time, and would have gone on earning
            returns[-1] = best_value(q, batch.next_state[copy], batch.next_allowed[copy])
        for time in range(last, -1, -1):
            returns[time] = rewards[time, copy] + gamma * returns[time + 1]

        for time in range(last + 1):
            state, action, new = states[time, copy], actions[time, copy], False
            for row in state:
                new |= not seen[row, action]
                seen[row, action] = seen[image_of(q, row, action)] = True
            if new or not first_visit:
                target = returns[time]
                error = errors[copy] = target - value(q, state, action)
                alpha = next_alpha(q, state, action)
                nudge(q, state, action, error, alpha)  # Q(s, a) += α × error

        for time in range(last + 1):
            for row in states[time, copy]:
                action = actions[time, copy]
                seen[row, action] = seen[image_of(q, row, action)] = False
