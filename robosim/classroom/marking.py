"""Judges a student's `learn` by its updates, and their `act` by its choices."""

from collections.abc import Iterable
from itertools import combinations

import numpy as np

from robosim.arrays import Flags, Floats, Ints
from robosim.classroom.rules import TOLERANCE, Expectation, Mistake, Rule, mistakes_in
from robosim.classroom.trials import (
    ACTIONS,
    ALPHA,
    GAMMA,
    STATES,
    VALUES,
    Backup,
    Finding,
    Harness,
    updates_of,
)
from robosim.learning.controller import Controller

MOST_MISTAKES = 3  # that are told apart in one rule


def judge_updates(kind: type[Controller], forms: list[Rule]) -> tuple[Rule | None, list[Finding]]:
    """Return the right form that the controller follows, or else what is wrong."""
    (updates,) = updates_of(kind)
    if all(np.array_equal(step.before, step.after) for step in updates):
        words = "It never changes the table q. Store the new value there."
        return None, [_shown("no-update", words, forms[0], updates, 0)]
    if not (explanation := _explanation(forms, updates)):
        return None, [_unexplained(forms, updates)]
    form, mistakes = explanation
    if mistakes:
        return None, [_example(form, mistake, mistakes, updates) for mistake in mistakes]
    for updates in updates_of(kind, copies=2):
        if (number := form.agrees_for(updates)) < len(updates):
            words = (
                "It is right for one copy of the world, and wrong for two. Each copy needs its own "
                "traces and its own next action, so keep none in a global or on the class."
            )
            return None, [_shown("mixes-copies", words, form, updates, number)]
    return form, []


def advice_on_updates(kind: type[Controller], form: Rule) -> list[Finding]:
    (updates,) = updates_of(kind, masked=True)
    if form.agrees_for(updates) == len(updates):
        return []
    words = (
        "Its target counts actions that are not allowed in the next state. That matters only "
        "where some are barred, as in tic-tac-toe."
    )
    return [Finding("target-ignores-allowed", words)]


def _with(form: Rule, mistakes: Iterable[Mistake]) -> Rule:
    return form._replace(**{mistake.part: mistake.value for mistake in mistakes})


def _explanation(
    forms: list[Rule], updates: list[Backup]
) -> tuple[Rule, tuple[Mistake, ...]] | None:
    """Find the fewest mistakes that account for every update that the student made."""
    for count in range(MOST_MISTAKES + 1):
        for mistakes in combinations(mistakes_in(forms), count):
            if len({mistake.part for mistake in mistakes}) == count:
                # The rarer forms would make the longest search several times as long.
                for form in forms if count < MOST_MISTAKES else forms[:2]:
                    if _with(form, mistakes).agrees_for(updates) == len(updates):
                        return form, mistakes
    return None


def _example(
    form: Rule, mistake: Mistake, among: tuple[Mistake, ...], updates: list[Backup]
) -> Finding:
    """Show the first update that this mistake changes."""
    number = _with(form, (other for other in among if other is not mistake)).agrees_for(updates)
    return _shown(mistake.name, mistake.words, form, updates, number)


def _unexplained(forms: list[Rule], updates: list[Backup]) -> Finding:
    form = max(forms, key=lambda rule: rule.agrees_for(updates))
    number = form.agrees_for(updates)
    step, right = updates[number], list(form.expectations(updates))[number]
    if ((step.after != step.before) & (right.traces == 0)).any():
        words = "It updates the wrong entry. A step teaches about the state left, and its action."
        return _shown("wrong-entry", words, form, updates, number)
    words = "Its update differs from the rule's, and by none of the usual mistakes."
    return _shown("wrong-update", words, form, updates, number)


def _shown(name: str, words: str, form: Rule, updates: list[Backup], number: int) -> Finding:
    """Add one update to the words, with its numbers filled in."""
    step, right = updates[number], list(form.expectations(updates))[number]
    wrong = ~(np.abs(step.after - right.q) < TOLERANCE)
    strays = wrong & (right.traces == 0)
    entry = step.state, step.action
    if strays.any() or (wrong.any() and not wrong[entry]):
        entry = tuple(np.argwhere(strays if strays.any() else wrong)[0].tolist())
    yours = float(step.after[entry])
    numbers = {
        **{key: getattr(step, key) for key in ("state", "action", "reward", "next_state")},
        "terminated": step.terminated,
        "ended": step.ended,
        "entry": list(entry),
        "before": float(step.before[entry]),
        "expected": float(right.q[entry]),
        "got": yours if np.isfinite(yours) else None,
    }
    lines = [
        words,
        _transition(step, after_another=number > 0 and updates[number - 1].ended),
        f"The rule: {_arithmetic(step, right, entry, traced=bool(form.lambda_))}",
        f"Yours:    Q{entry} = {_number(yours)}",
    ]
    return Finding(name, "\n".join(lines), numbers)


def _transition(step: Backup, after_another: bool) -> str:
    entry, values = (step.state, step.action), map(_number, step.before[step.next_state])
    opening = "A new episode had just begun. " if after_another else ""
    then = "time ran out" if step.ended else f"action {step.next_action} came next"
    return (
        f"Action {step.action} led from state {step.state} to state {step.next_state}, with a "
        f"reward of {_number(step.reward)}, and {'the task ended' if step.terminated else then}.\n"
        f"{opening}Q{entry} was "
        f"{_number(step.before[entry])}, and state {step.next_state} had the values "
        f"{', '.join(values)}."
    )


def _arithmetic(step: Backup, right: Expectation, entry: tuple[int, ...], traced: bool) -> str:
    old, trace = step.before[entry], right.traces[entry]
    if not trace:
        return f"Q{entry} stays at {_number(old)}"
    future = "" if step.terminated else f" + {GAMMA} × {_term(right.future)}"
    error = f"{_number(step.reward)}{future} − {_term(step.before[step.state, step.action])}"
    weight = f" × a trace of {_number(trace)}" if traced else ""
    return f"Q{entry} = {_number(old)} + {ALPHA} × ({error}){weight} = {_number(right.q[entry])}"


def _number(value: float) -> str:
    return f"{round(value, 4):g}".replace("-", "−")


def _term(value: float) -> str:
    return f"({_number(value)})" if value < 0 else _number(value)


# `act` is judged by counting what it chooses from fixed values.
CHOICES = 400  # in each count
SLACK = 0.11  # in a share of them: over four standard deviations
ASKED = np.arange(CHOICES) % STATES
BEST, WORST = VALUES.argmax(axis=1)[ASKED], VALUES.argmin(axis=1)[ASKED]


def judge_choices(kind: type[Controller]) -> list[Finding]:
    harness = Harness(kind, VALUES, CHOICES, learning=False)
    tested = harness.act(harness.view(ASKED))
    if not np.array_equal(harness.q, VALUES):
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
    harness = Harness(kind, values, CHOICES, epsilon)
    return harness.act(harness.view(ASKED, allowed))


def _not_greedy(tested: Ints, exploring: Ints) -> Finding:
    missed = tested != BEST
    if (tested.reshape(-1, STATES) == tested[:STATES]).all():  # so it is not by chance
        state = int(missed.argmax())
        values = ", ".join(f"{value:g}".replace("-", "−") for value in VALUES[state])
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
