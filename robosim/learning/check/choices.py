"""Judges `act`, by counting what it chooses from fixed values."""

import numpy as np

from robosim.arrays import Flags, Floats, Ints
from robosim.learning.check.trials import ACTIONS, STATES, VALUES, Finding, Trial
from robosim.learning.controller import Controller

CHOICES = 400  # in each count
SLACK = 0.11  # in a share of them: over four standard deviations
ASKED = np.arange(CHOICES) % STATES
BEST, WORST = VALUES.argmax(axis=1)[ASKED], VALUES.argmin(axis=1)[ASKED]


def judge_choices(kind: type[Controller]) -> list[Finding]:
    trial = Trial(kind, VALUES, CHOICES, learning=False)
    tested = trial.act(trial.view(ASKED))
    if not np.array_equal(trial.q, VALUES):
        words = "It changes the table q as it starts or acts, so a test would lose what it learned."
        return [Finding("changes-table", words)]
    exploring = _chosen(kind, epsilon=1.0)
    if (tested != BEST).any():
        return [_not_greedy(tested, exploring)]
    if (exploring == BEST).all():
        words = f"It never explores. With ε = 1 it took the best action all {CHOICES} times."
        return [Finding("never-explores", words)]
    if untried := set(range(ACTIONS)) - set(exploring[exploring != BEST].tolist()):
        words = (
            f"It never explores action {min(untried)}. With ε = 1 and the actions 0 to "
            f"{ACTIONS - 1}, it took that one only where it was the best."
        )
        return [Finding("misses-an-action", words)]
    return []


def advice_on_choices(kind: type[Controller]) -> list[Finding]:
    """Return what is no mistake in the rule, but would hold a run back."""
    advice = []
    for epsilon in (0.05, 0.9):
        share = np.mean(_chosen(kind, epsilon) != BEST)
        # A random action may be drawn from all of them, or from all but the best.
        if not epsilon * (1 - 1 / ACTIONS) - SLACK < share < epsilon + SLACK:
            words = (
                f"It does not explore as often as ε says. With ε = {epsilon} it passed over the "
                f"best of {ACTIONS} actions {share:.0%} of the time, where ε-greedy would do so "
                f"{epsilon * (1 - 1 / ACTIONS):.0%}."
            )
            advice = [Finding("ignores-epsilon", words)]
    if len(tied := set(_chosen(kind, 0.0, np.zeros_like(VALUES)).tolist())) == 1:
        words = (
            f"When values are tied it always takes action {min(tied)}. A new table is all ties, so "
            "it may take very long to find the goal. Choose among the best at random."
        )
        advice.append(Finding("ties", words))
    if (_chosen(kind, 0.5, allowed=BEST[:, None] != np.arange(ACTIONS)) == BEST).any():
        words = (
            "It chooses actions that are not allowed. That matters only where some are barred, as "
            "in tic-tac-toe."
        )
        advice.append(Finding("ignores-allowed", words))
    if not np.array_equal(_chosen(kind, 0.5), _chosen(kind, 0.5)):
        words = (
            "It draws random numbers that the run has not seeded, so no run will repeat. Use "
            "self.random in a Learner, or self.rng in a Controller."
        )
        advice.append(Finding("unseeded", words))
    return advice


def _chosen(
    kind: type[Controller], epsilon: float, values: Floats = VALUES, allowed: Flags | bool = True
) -> Ints:
    trial = Trial(kind, values, CHOICES, epsilon)
    return trial.act(trial.view(ASKED, allowed))


def _not_greedy(tested: Ints, exploring: Ints) -> Finding:
    missed = tested != BEST
    if (tested.reshape(-1, STATES) == tested[:STATES]).all():  # so it is not by chance
        state = int(missed.argmax())
        values = ", ".join(f"{it:g}".replace("-", "−") for it in VALUES[state])
        which = "takes the worst action" if (tested == WORST).all() else "misses the best action"
        words = (
            f"It {which}. In a test, from the values {values}, it chose action {tested[state]} "
            f"and not action {BEST[state]}."
        )
        return Finding("not-greedy", words)
    count = (
        f"In a test ε is 0, yet it passed over the best action {missed.sum()} times in {CHOICES}."
    )
    if (exploring == BEST).all():
        words = f"Its comparison with ε is the wrong way round. {count} With ε = 1 it never did."
        return Finding("epsilon-reversed", words)
    return Finding("explores-in-test", f"It explores in a test. {count} Use self.epsilon.")
