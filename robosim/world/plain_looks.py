"""The looks of a world with no geometry: its words, and bar charts of values and of a belief."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from robosim import palette
from robosim.abstraction.explanation import figure
from robosim.arrays import Data, Floats
from robosim.geometry.solids import Drawing, Group, Label, Solid, Viewpoint
from robosim.text import one_line
from robosim.world.looks import Looks, Snapshot

OF_STATES = "The value of each state"
MOST_NAMES, MOST_COLUMNS = 12, 160
WIDTH, HEIGHT, SPACING = 5.0, 1.1, 2.2  # of a chart, and from each to the next below it


MIDDLE = 3.0  # the height of the picture's middle, which keeps it all above the ground


class Chart(NamedTuple):
    title: str
    values: Floats  # NaN where there is none
    names: Sequence[str]
    colour: palette.Colour
    marked: int | None = None  # this column is green
    span: tuple[float, float] | None = None  # at least


class PlainLooks(Looks):
    viewpoint, close_up = Viewpoint((0.0, -12.5, 3.8), (0.0, 0.0, MIDDLE)), 11.0
    key = "Columns rise or hang from a line at 0."
    values_title = "The controller's values"

    def hidden_states(self) -> Sequence[str]:
        """Return the names of what a belief is over."""
        return ()

    def followed(self, x: float, y: float) -> Viewpoint:
        return Viewpoint((0.0, -11.0, 2.0), (0.0, 0.0, 1.2))

    def glide(self, before: Data, after: Data, share: float) -> Data:
        return after

    def draw(self, now: Snapshot) -> Drawing:
        text = "\n".join(one_line(it, 60) for it in "\n".join(self.words(now)).split("\n")[:20])
        charts = self.charts(now)
        self.key = type(self).key * bool(charts)
        if not charts:  # words alone stand in the middle, as large as fits
            below = text.count("\n")
            return {
                "words": Label(text, (0.0, 0.0, MIDDLE - 0.24 * below), min(1.7, 13 / (below + 1)))
            }
        top = MIDDLE - HEIGHT + SPACING * (len(charts) - 1) / 2
        drawing: Drawing = {
            f"chart {n}": Group(_drawn(it), (-WIDTH / 2, 0.0, top - n * SPACING))
            for n, it in enumerate(charts)
        }
        return drawing | {"words": Label(text, (0.0, 0.0, top + HEIGHT + 0.6)) if text else None}

    def words(self, now: Snapshot) -> list[str]:
        lines = [f"{key}: {_words(value)}" for key, value in now.look.items()]
        if now.reward is not None and "reward" not in now.look:
            lines.append(
                f"reward: {figure(now.reward)}" + (f" ({now.ending[0]})" if now.ending else "")
            )
        return lines

    def charts(self, now: Snapshot) -> list[Chart]:
        charts, table, actions = [], now.telemetry, self.spec.action_names
        if (belief := now.notes.belief) is not None:
            title, hidden = "Belief: the chance of each hidden state", self.hidden_states()
            charts.append(Chart(title, belief.clip(0, 1), hidden, palette.BELIEF, span=(0, 1)))
        if table and table.choices == actions and now.values is not None:
            title = (
                f"{self.values_title}, and in green its {'next' if now.ahead else 'last'} choice"
            )
            taken = now.notes.choice if now.notes.choice >= 0 else now.action
            charts.append(Chart(title, now.values, actions, palette.EARLY, taken))
        elif table and table.q is not None and len(table.choices) == 1:
            values = table.q[: table.abstraction.states, 0]
            names = [str(it) for it in range(min(len(values), MOST_COLUMNS))]
            charts.append(Chart(OF_STATES, values, names, palette.EARLY))
        return [it for it in charts if len(it.values) <= MOST_COLUMNS]


def _words(value: object) -> str:
    if isinstance(value, str):
        return f"\n{value}" if "\n" in value else value
    if isinstance(value, float):
        return figure(value)
    return np.array2string(np.asarray(value), precision=2, threshold=12, suppress_small=True)


def _drawn(chart: Chart) -> Drawing:
    """Under each column, or under some of many, are its name and its value."""
    values, step = chart.values, WIDTH / len(chart.values)
    ends = [0, *(chart.span or ()), *values[~np.isnan(values)]]
    scale = HEIGHT / (np.ptp(ends) or 1)
    zero, side = -min(ends) * scale, min(0.6, 0.75 * step)
    solids = [Solid("box", (WIDTH, 0.12, 0.015), palette.LIGHT, (WIDTH / 2, 0.0, zero))]
    parts: Drawing = {"title": Label(chart.title, (WIDTH / 2, 0.0, HEIGHT + 0.15))}
    every = int(np.ceil(len(values) / MOST_NAMES))
    for n in np.flatnonzero(~np.isnan(values)).tolist():
        x, height = (n + 0.5) * step, values[n] * scale
        colour = palette.ROBOT if n == chart.marked else chart.colour
        solids.append(
            Solid("box", (side, 0.1, abs(height) + 0.03), colour, (x, 0.0, zero + height / 2))
        )
        if n % every == 0:
            name = (
                one_line(chart.names[n], int(12 * step * every)) if n < len(chart.names) else str(n)
            )
            parts[f"name {n}"] = Label(f"{name}\n{figure(round(values[n], 2))}", (x, 0.0, -0.5))
    return parts | {"columns": solids}
