"""One step of the first copy, as its controller explains it to the live view."""

import math
from collections.abc import Iterable
from typing import Annotated

from msgspec import Meta

from robosim.abstraction import Abstraction, Field, Fields
from robosim.arrays import Floats
from robosim.checking import Record

MOST_READINGS = 8

Text = Annotated[str, Meta(max_length=2000)]
Words = tuple[tuple[Text, Text], ...]  # each part of a state: its name, and what it is


class Choice(Record, frozen=True, kw_only=True):
    """What was chosen, and from what."""

    title: Text = "Action"
    state: Words = ()
    rules: tuple[tuple[float, Text], ...] = ()  # fuzzy ones, each after its strength
    row: int = -1  # in the table that is on show, if the state is one of its own
    meaning: Text = "Q(s, ·)"  # of the values
    names: tuple[Text, ...] = ()
    values: tuple[float, ...] = ()  # as they stood then; NaN for what was not open
    taken: int = -1
    action: Text = ""  # in words
    exploring: bool | None = None  # None where the question does not arise
    why: Text = ""


class Line(Record, frozen=True):
    """A formula, the same with its numbers filled in, and its value."""

    formula: Text
    filled: Text
    value: float
    before: float | None = None  # for a value that changed by arithmetic that is not shown


class Update(Record, frozen=True):
    """What a step changed. With no lines, the remark says why there is no arithmetic."""

    title: Text
    lines: tuple[Line, ...] = ()
    remark: Text = ""
    minor: bool = False  # it is about something other than what was being done


def figure(number: float) -> str:
    """Write a number to four significant figures, leaving out what is only rounding error."""
    number = round(float(number), 12)
    return (f"{number:,.0f}" if 1e4 <= abs(number) < 1e9 else f"{number:z.4g}").replace("-", "−")


def filled(form: str, *numbers: float) -> str:
    """Put numbers in the braces of a formula. A negative one after the first gets brackets."""
    first, *rest = map(figure, numbers)
    return form.format(first, *(f"({word})" if word.startswith("−") else word for word in rest))


def state_in_words(abstraction: Abstraction, state: int) -> Words:
    pairs = zip(abstraction.axes, abstraction.bins(state), strict=True)
    return tuple((bins.axis.label, bins.words(index)) for bins, index in pairs if bins.count > 1)


def readings(fields: Iterable[Field], row: Floats) -> Words:
    """Put an observation or a command in words. Angles are in degrees, as those of bins are."""
    columns, words = Fields(fields), []
    for name, field in columns.by_name.items():
        if field.size == 1 and not field.angles:
            value, unit = float(row[columns.column(name)]), field.unit
            if unit.startswith("rad"):
                value, unit = math.degrees(value), unit.replace("rad", "°")
            said = f"{figure(float(f'{value:.3g}'))} {unit}".replace(" °", "°").rstrip()
            if field.words and 0 <= value - field.low < len(field.words):
                said = field.words[int(value - field.low)]
            words.append((name.replace("_", " "), said))
        else:
            words.append(
                (name.replace("_", " "), f"{field.size} {'ranges' if field.angles else 'numbers'}")
            )
    return tuple(words[:MOST_READINGS])
