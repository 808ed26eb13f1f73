"""The rules of q-learning, sarsa and td-lambda in parts, and the usual mistakes in each part."""

from collections.abc import Callable, Iterator
from typing import Any, Literal, NamedTuple

import numpy as np

from robosim.arrays import Floats
from robosim.classroom.trials import ALPHA, EPSILON, GAMMA, LAMBDA, VALUES, Backup

TOLERANCE = 1e-4


# Each of these returns what the next state may be taken to be worth.
def best(step: Backup) -> list[float]:
    return [max(any_action(step))]


def any_action(step: Backup) -> list[float]:
    return step.before[step.next_state, step.next_allowed].tolist()


def taken(step: Backup) -> list[float]:
    """After a time-out the next action is never taken, so it may have been any."""
    return any_action(step) if step.ended else [step.before[step.next_state, step.next_action]]


def expected(step: Backup) -> list[float]:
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


class Expectation(NamedTuple):
    """What a rule would have done at a step."""

    q: Floats  # the table after a step
    future: float
    traces: Floats


class Rule(NamedTuple):
    """Q ← Q + α [r + γ future − Q(s, a)] z. A one-step rule is one with λ = 0."""

    name: str
    future: Callable[[Backup], list[float]]
    lambda_: float = 0.0
    alpha: float = ALPHA
    gamma: float = GAMMA
    change: Callable[..., float] = lambda α, r, γ, future, q: α * (r + γ * future - q)
    skips: Callable[[Backup], bool] = lambda step: False
    bootstraps: Callable[[Backup], bool] = lambda step: not step.terminated
    bump: Callable[[Floats, Floats], Floats] = replacing  # the trace of the action taken
    decay: Callable[[float, float], float] = lambda γ, λ: γ * λ
    clears: Callable[[Backup], bool] = lambda step: step.ended
    uses: Literal["bumped", "unbumped", "decayed"] = "bumped"  # which traces the update takes
    true_online: bool = False  # van Seijen and Sutton, 2014

    def expectations(self, updates: list[Backup]) -> Iterator[Expectation]:
        """Yield what it would do at each step, from the table that the student had there."""
        z, decay, foreseen = np.zeros(VALUES.shape), self.decay(self.gamma, self.lambda_), 0.0
        for step in updates:
            entry, bumped = (step.state, step.action), z.copy()
            bumped[step.state] = self.bump(z[step.state], _CHOSEN[step.action])
            used = {"bumped": bumped, "unbumped": z, "decayed": decay * bumped}[self.uses]
            old, choices = step.before[entry], []
            for future in self.future(step) if self.bootstraps(step) else [0.0]:
                change = self.change(self.alpha, step.reward, self.gamma, future, old)
                q = step.before + (0.0 if self.skips(step) else change) * used
                if self.true_online:
                    q += self.alpha * (old - foreseen) * used
                    q[entry] -= self.alpha * (old - foreseen)
                choices.append(Expectation(q, future, used))
            nearest = min(choices, key=lambda choice: np.abs(choice.q - step.after).max())
            yield nearest
            z, foreseen = bumped * (0.0 if self.clears(step) else decay), nearest.future

    def agrees_for(self, updates: list[Backup]) -> int:
        """Return how many updates it makes as the student did, before the first that differs."""
        for number, expectation in enumerate(self.expectations(updates)):
            if not np.abs(expectation.q - updates[number].after).max() < TOLERANCE:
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
            Rule(f"{name}(λ) with {traces}", future, LAMBDA, bump=bump)
            for name, future in _SARSAS.items()
            for traces, bump in _TRACES.items()
        ),
        Rule("true online Sarsa(λ)", taken, LAMBDA, bump=dutch, true_online=True),
    ],
}


class Mistake(NamedTuple):
    """A usual mistake in an update, which puts `value` in place of one `part` of a Rule."""

    name: str
    part: str
    value: Any
    words: str


def _of(part: str, *rows: tuple[str, Any, str]) -> list[Mistake]:
    return [Mistake(name, part, value, words) for name, value, words in rows]


def _fixed(part: str, letter: str, *values: float) -> list[Mistake]:
    name = part.rstrip("_")
    words = f"It takes {letter} to be {{}}, whatever the run says. Read it from the run's settings."
    return [Mistake(f"fixed-{name}", part, value, words.format(value)) for value in values]


ENDINGS = _of(
    "bootstraps",
    (
        "bootstraps-past-end",
        lambda step: True,
        "It bootstraps past the end. When step.terminated is true nothing more can be earned, so "
        "the target is the reward alone.",
    ),
    (
        "stops-at-time-out",
        lambda step: not step.ended,
        "It does not bootstrap at a time-out. The task could have gone on, so the next state keeps "
        "its value. Test step.terminated, and not step.ended.",
    ),
    (
        "ending-reversed",
        lambda step: step.terminated,
        "Its test of step.terminated is the wrong way round: it bootstraps only at the end.",
    ),
    (
        "never-bootstraps",
        lambda step: False,
        "It never adds the next state's value, so a reward cannot reach the steps before it.",
    ),
) + _of(
    "skips",
    (
        "skips-last-step",
        lambda step: step.terminated,
        "It learns nothing from the step that ends the task, which often brings the only reward.",
    ),
    ("skips-last-step", lambda step: step.ended, "It learns nothing from an episode's last step."),
)

FUTURES = _of(
    "future",
    (
        "max-for-next-action",
        best,
        "It takes the best value in the next state, as Q-learning does. Sarsa takes the value of "
        "the action that comes next, even when that one explores.",
    ),
    (
        "next-action-for-max",
        taken,
        "It takes the value of the action that comes next, as Sarsa does. Q-learning takes the "
        "best value in the next state, whatever is done there.",
    ),
    (
        "expectation-for-max",
        expected,
        "It averages over the next actions, as Expected Sarsa does. Q-learning takes the best.",
    ),
    (
        "same-action",
        lambda step: [step.before[step.next_state, step.action]],
        "In the next state it looks up the action that was just taken.",
    ),
    (
        "future-from-old-state",
        lambda step: [step.before[step.state].max()],
        "It takes the best value of the state that it left, where it needs the next state.",
    ),
    (
        "argmax-for-max",
        lambda step: [step.before[step.next_state].argmax()],
        "It adds the best action's number (argmax), where it needs a value.",
    ),
    ("min-for-max", lambda step: [min(any_action(step))], "It takes the next state's worst value."),
    (
        "next-action-not-taken",
        any_action,
        "It takes the value of some action in the next state that is neither always the best nor "
        "the one then taken. Q-learning needs the best, and Sarsa the one taken: step.next_action.",
    ),
)

ARITHMETIC = _of(
    "change",
    ("no-alpha", lambda α, r, γ, future, q: r + γ * future - q, "The step size α is missing."),
    ("no-gamma", lambda α, r, γ, future, q: α * (r + future - q), "The discount γ is missing."),
    ("no-reward", lambda α, r, γ, future, q: α * (γ * future - q), "The reward is missing."),
    (
        "no-minus-q",
        lambda α, r, γ, future, q: α * (r + γ * future),
        "The − Q(s, a) is missing: it adds a share of the target, and not of the error.",
    ),
    (
        "overwrites",
        lambda α, r, γ, future, q: α * (r + γ * future - q) - q,
        "It puts the change in place of the old value. Write += and not =.",
    ),
    (
        "wrong-sign",
        lambda α, r, γ, future, q: α * (q - r - γ * future),
        "It moves away from the target. The error is the target minus the old value.",
    ),
    (
        "brackets",
        lambda α, r, γ, future, q: α * (r + γ * (future - q)),
        "A bracket is out of place: γ multiplies the old value too.",
    ),
    (
        "brackets",
        lambda α, r, γ, future, q: α * (γ * (r + future) - q),
        "A bracket is out of place: γ multiplies the reward too.",
    ),
    (
        "brackets",
        lambda α, r, γ, future, q: α * (r + γ * future) - q,
        "A bracket is out of place, or = stands for +=: the old value is lost.",
    ),
    (
        "alpha-reversed",
        lambda α, r, γ, future, q: (1 - α) * (r + γ * future - q),
        "α and 1 − α have changed places. α is the weight of the target.",
    ),
)
CONSTANTS = _fixed("alpha", "α", 0.01, 0.05, 0.1, 0.2, 0.5) + _fixed("gamma", "γ", 0.9, 0.95, 0.99)

TRACES = [
    *_of(
        "decay",
        ("no-traces", lambda γ, λ: 0.0, "It updates only the latest step, so it has no traces."),
        ("traces-not-decayed", lambda γ, λ: 1.0, "Its traces never decay. Multiply them by γλ."),
        ("traces-without-gamma", lambda γ, λ: λ, "Its traces decay by λ alone, and not by γλ."),
        ("traces-without-lambda", lambda γ, λ: γ, "Its traces decay by γ alone, and not by γλ."),
    ),
    *_of(
        "clears",
        (
            "traces-not-cleared",
            lambda step: False,
            "Its traces last into the next episode. Clear them when step.ended is true.",
        ),
        (
            "traces-kept-at-time-out",
            lambda step: step.terminated,
            "Its traces last into the next episode after a time-out. Clear them when step.ended "
            "is true, and not only step.terminated.",
        ),
    ),
    *_of(
        "uses",
        ("trace-raised-late", "unbumped", "It raises the step's trace only after the update."),
        ("trace-decayed-early", "decayed", "It decays the step's own trace before the update."),
    ),
    *_fixed("lambda_", "λ", 0.5, 0.7, 0.8, 0.9, 0.95),
]
ONE_STEP = _of(
    "lambda_",
    ("has-traces", LAMBDA, "It updates earlier steps too, by traces. This rule has none."),
)


def mistakes_in(forms: list[Rule]) -> list[Mistake]:
    """Return the mistakes that can be made in a rule, given its right forms."""
    futures = [
        mistake for mistake in FUTURES if mistake.value not in {form.future for form in forms}
    ]
    return [
        *ENDINGS,
        *futures,
        *ARITHMETIC,
        *(TRACES if forms[0].lambda_ else ONE_STEP),
        *CONSTANTS,
    ]
