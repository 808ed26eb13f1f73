"""The rules of q-learning, sarsa and td-lambda, in parts, so that any part can be got wrong."""

from collections.abc import Callable, Iterator
from typing import Literal, NamedTuple

import numpy as np

from robosim.arrays import Floats
from robosim.learning.check.trials import ALPHA, EPSILON, GAMMA, LAMBDA, VALUES, Update

TOLERANCE = 1e-4


# Each of these returns what the next state may be taken to be worth.
def best(step: Update) -> list[float]:
    return [max(any_action(step))]


def any_action(step: Update) -> list[float]:
    return step.before[step.next_state, step.next_allowed].tolist()


def taken(step: Update) -> list[float]:
    """After a time-out the next action is never taken, so it may have been any."""
    return any_action(step) if step.ended else [step.before[step.next_state, step.next_action]]


def expected(step: Update) -> list[float]:
    return [(1 - EPSILON) * best(step)[0] + EPSILON * float(np.mean(any_action(step)))]


# Each of these returns the traces of a state's actions, when one of them has just been taken.
def replacing(z: Floats, chosen: Floats) -> Floats:
    return np.where(chosen, 1.0, z)


def accumulating(z: Floats, chosen: Floats) -> Floats:
    return z + chosen


def clearing_others(z: Floats, chosen: Floats) -> Floats:
    return chosen


def dutch(z: Floats, chosen: Floats) -> Floats:
    return z + chosen * (1 - ALPHA * z)


class Prediction(NamedTuple):
    q: Floats  # the table after a step
    future: float
    traces: Floats


class Rule(NamedTuple):
    """Q ← Q + α [r + γ future − Q(s, a)] z. A one-step rule is one with λ = 0."""

    name: str
    future: Callable[[Update], list[float]]
    lambda_: float = 0.0
    alpha: float = ALPHA
    gamma: float = GAMMA
    change: Callable[..., float] = lambda α, r, γ, future, q: α * (r + γ * future - q)
    skips: Callable[[Update], bool] = lambda step: False
    bootstraps: Callable[[Update], bool] = lambda step: not step.terminated
    mark: Callable[[Floats, Floats], Floats] = replacing
    fade: Callable[[float, float], float] = lambda γ, λ: γ * λ
    clears: Callable[[Update], bool] = lambda step: step.ended
    uses: Literal["marked", "unmarked", "faded"] = "marked"  # which traces the update takes
    true_online: bool = False  # van Seijen and Sutton, 2014

    def predictions(self, updates: list[Update]) -> Iterator[Prediction]:
        """Yield what it would do at each step, from the table that the student had there."""
        z, fade, foreseen = np.zeros(VALUES.shape), self.fade(self.gamma, self.lambda_), 0.0
        for step in updates:
            entry, marked = (step.state, step.action), z.copy()
            marked[step.state] = self.mark(z[step.state], _CHOSEN[step.action])
            used = {"marked": marked, "unmarked": z, "faded": fade * marked}[self.uses]
            old, choices = step.before[entry], []
            for future in self.future(step) if self.bootstraps(step) else [0.0]:
                change = self.change(self.alpha, step.reward, self.gamma, future, old)
                q = step.before + (0.0 if self.skips(step) else change) * used
                if self.true_online:
                    q += self.alpha * (old - foreseen) * used
                    q[entry] -= self.alpha * (old - foreseen)
                choices.append(Prediction(q, future, used))
            nearest = min(choices, key=lambda it: np.abs(it.q - step.after).max())
            yield nearest
            z, foreseen = marked * (0.0 if self.clears(step) else fade), nearest.future

    def agrees_for(self, updates: list[Update]) -> int:
        """Return how many updates it makes as the student did, before the first that differs."""
        for number, prediction in enumerate(self.predictions(updates)):
            if not np.abs(prediction.q - updates[number].after).max() < TOLERANCE:
                return number
        return len(updates)


_CHOSEN = np.eye(VALUES.shape[1])
_TRACES = {
    "replacing traces": replacing,
    "accumulating traces": accumulating,
    "replacing traces that clear a state's other actions": clearing_others,
    "dutch traces": dutch,
}
_SARSAS = {"Sarsa": taken, "Expected Sarsa": expected}

# The forms that are right. The first of each is what our controller of that name does by default.
RIGHT = {
    "q-learning": [Rule("Q-learning", best)],
    "sarsa": [Rule(name, future) for name, future in _SARSAS.items()],
    "td-lambda": [
        *(
            Rule(f"{name}(λ) with {traces}", future, LAMBDA, mark=mark)
            for name, future in _SARSAS.items()
            for traces, mark in _TRACES.items()
        ),
        Rule("true online Sarsa(λ)", taken, LAMBDA, mark=dutch, true_online=True),
    ],
}
