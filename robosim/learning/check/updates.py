"""Judges `learn`: finds the fewest mistakes that account for every update that it made."""

from collections.abc import Iterable
from itertools import combinations

import numpy as np

from robosim.learning.check.mistakes import Mistake, mistakes_in
from robosim.learning.check.rules import TOLERANCE, Prediction, Rule
from robosim.learning.check.trials import ALPHA, GAMMA, Finding, Update, updates_of
from robosim.learning.controller import Controller

MOST_MISTAKES = 3  # that are told apart in one rule


def judge_updates(kind: type[Controller], forms: list[Rule]) -> tuple[Rule | None, list[Finding]]:
    """Return the right form that the controller follows, or else what is wrong."""
    (updates,) = updates_of(kind)
    if all(np.array_equal(it.before, it.after) for it in updates):
        words = "It never changes the table q. Store the new value there."
        return None, [_shown("no-update", words, forms[0], updates, 0)]
    if not (explanation := _explanation(forms, updates)):
        return None, [_unexplained(forms, updates)]
    form, mistakes = explanation
    if mistakes:
        return None, [_example(form, it, mistakes, updates) for it in mistakes]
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
    return form._replace(**{it.part: it.value for it in mistakes})


def _explanation(
    forms: list[Rule], updates: list[Update]
) -> tuple[Rule, tuple[Mistake, ...]] | None:
    for count in range(MOST_MISTAKES + 1):
        for mistakes in combinations(mistakes_in(forms), count):
            if len({it.part for it in mistakes}) == count:
                # The rarer forms would make the longest search several times as long.
                for form in forms if count < MOST_MISTAKES else forms[:2]:
                    if _with(form, mistakes).agrees_for(updates) == len(updates):
                        return form, mistakes
    return None


def _example(
    form: Rule, mistake: Mistake, among: tuple[Mistake, ...], updates: list[Update]
) -> Finding:
    """Show the first update that this mistake changes."""
    number = _with(form, (it for it in among if it is not mistake)).agrees_for(updates)
    return _shown(mistake.name, mistake.words, form, updates, number)


def _unexplained(forms: list[Rule], updates: list[Update]) -> Finding:
    form = max(forms, key=lambda it: it.agrees_for(updates))
    number = form.agrees_for(updates)
    step, right = updates[number], list(form.predictions(updates))[number]
    if ((step.after != step.before) & (right.traces == 0)).any():
        words = "It updates the wrong entry. A step teaches about the state left, and its action."
        return _shown("wrong-entry", words, form, updates, number)
    words = "Its update differs from the rule's, and by none of the usual mistakes."
    return _shown("wrong-update", words, form, updates, number)


def _shown(name: str, words: str, form: Rule, updates: list[Update], number: int) -> Finding:
    """Add one update to the words, with its numbers filled in."""
    step, right = updates[number], list(form.predictions(updates))[number]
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


def _transition(step: Update, after_another: bool) -> str:
    entry, values = (step.state, step.action), map(_number, step.before[step.next_state])
    then = "time ran out" if step.ended else f"action {step.next_action} came next"
    return (
        f"Action {step.action} led from state {step.state} to state {step.next_state}, with a "
        f"reward of {_number(step.reward)}, and {'the task ended' if step.terminated else then}.\n"
        f"{'A new episode had just begun. ' * after_another}Q{entry} was "
        f"{_number(step.before[entry])}, and state {step.next_state} had the values "
        f"{', '.join(values)}."
    )


def _arithmetic(step: Update, right: Prediction, entry: tuple[int, ...], traced: bool) -> str:
    old, trace = step.before[entry], right.traces[entry]
    if not trace:
        return f"Q{entry} stays at {_number(old)}"
    future = "" if step.terminated else f" + {GAMMA} × {_term(right.future)}"
    error = f"{_number(step.reward)}{future} − {_term(step.before[step.state, step.action])}"
    weight = f" × a trace of {_number(trace)}" * traced
    return f"Q{entry} = {_number(old)} + {ALPHA} × ({error}){weight} = {_number(right.q[entry])}"


def _number(value: float) -> str:
    return f"{round(value, 4):g}".replace("-", "−")


def _term(value: float) -> str:
    return f"({_number(value)})" if value < 0 else _number(value)
