"""Holds a student's learner against the rule of one of our controllers."""

from textwrap import fill

from robosim.api.arguments import Place
from robosim.api.results import Result
from robosim.classroom.marking import (
    advice_on_choices,
    advice_on_updates,
    judge_choices,
    judge_updates,
)
from robosim.classroom.rules import RIGHT
from robosim.classroom.trials import ALPHA, GAMMA, LAMBDA, STEPS, Crash, Finding
from robosim.errors import BadInput, unknown
from robosim.training.catalogue import choice_of, find_controller, name_of
from robosim.training.watchdog import watched

WIDTH = 100
PATIENCE = 20.0  # seconds for one call of the learner, whose table has a few rows


def check(controller: Place | type, rule: str) -> Result:
    """Name the mistakes in a file or a class, as `robosim check FILE --as RULE` does."""
    if rule not in RIGHT:
        raise unknown("rule", str(rule), RIGHT)
    if (choice := choice_of(controller)) is None:
        raise BadInput("give the file to check")
    kind = find_controller(choice) if isinstance(choice, str) else choice
    form, mistakes, advice = None, [], []
    try:
        with watched(PATIENCE):
            mistakes += judge_choices(kind)
            form, wrong = judge_updates(kind, RIGHT[rule])
            mistakes += wrong
            if form and not mistakes:
                advice = advice_on_choices(kind) + advice_on_updates(kind, form)
    except Crash as crash:
        mistakes.append(Finding("error", str(crash)))

    name = name_of(choice)
    settings = f"α = {ALPHA}, γ = {GAMMA}"
    if RIGHT[rule][0].lambda_:
        settings += f", λ = {LAMBDA}"
    if form and not mistakes:
        verdict = f"{name} is right: its choices and all {STEPS} updates are those of {form.name}."
    else:
        count = "1 mistake" if len(mistakes) == 1 else f"{len(mistakes)} mistakes"
        verdict = f"{name} is not yet {rule}. The check, with {settings}, found {count}."
    paragraphs = [
        fill(verdict, WIDTH, break_long_words=False, break_on_hyphens=False),
        *(_paragraph(f"{number}. ", found) for number, found in enumerate(mistakes, 1)),
        *(_paragraph("Advice: ", found) for found in advice),
    ]
    data = {
        "controller": name,
        "as": rule,
        "passed": not mistakes,
        "form": form.name if form else None,
        "mistakes": [
            {"name": found.name, "words": found.words, **found.numbers} for found in mistakes
        ],
        "advice": [{"name": found.name, "words": found.words} for found in advice],
    }
    return Result(data, "\n\n".join(paragraphs))


def _paragraph(label: str, finding: Finding) -> str:
    first, *others = finding.words.split("\n")
    indent = " " * len(label)
    opening = fill(
        first, WIDTH, initial_indent=label, subsequent_indent=indent, break_on_hyphens=False
    )
    return "\n".join([opening, *(indent + line for line in others)])
