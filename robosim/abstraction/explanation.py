"""One step of the first copy, as its controller explains it to the live view."""

import math
from collections.abc import Container, Iterable
from typing import Annotated

import numpy as np
from msgspec import Meta

from robosim.abstraction import Abstraction, Field, Fields
from robosim.arrays import Floats
from robosim.checking import Record
from robosim.text import one_line

MOST_READINGS = 12  # fields; any more are only named
MOST_LISTED = 36  # numbers of one field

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


def readings(fields: Iterable[Field], row: Floats, names: Container[str] | None = None) -> Words:
    """Put an observation or a command in words, or only the fields that have these `names`."""
    columns = Fields(fields)
    wanted = [field for field in columns.by_name.values() if names is None or field.name in names]
    words = [_reading(field, row[columns.column(field.name)]) for field in wanted[:MOST_READINGS]]
    if rest := [field.label for field in wanted[MOST_READINGS:]]:
        words.append((f"and {len(rest):,} more", one_line(", ".join(rest), 200)))
    return tuple(words)


def _reading(field: Field, values: Floats) -> tuple[str, str]:
    """Return a field's name and its values. Angles are in degrees, as those of bins are."""
    name, unit, values = field.label, field.unit, np.ravel(values)
    if field.size == 1 and 0 <= values[0] - field.low < len(field.words):
        return name, field.words[int(values[0] - field.low)]
    if unit.startswith("rad"):
        values, unit = np.degrees(values), unit.replace("rad", "°")
    if field.angles:
        first, last = (figure(round(math.degrees(field.angles[end]))) for end in (0, -1))
        name += f" from {first}° to {last}°"
    if field.size <= MOST_LISTED:
        said = ", ".join(map(_short, values))
    else:
        said = f"{field.size:,} numbers, from {_short(values.min())} to {_short(values.max())}"
    return name, f"{said} {unit}".replace(" °", "°").rstrip()


def _short(number: float) -> str:
    return figure(float(f"{number:.3g}"))
