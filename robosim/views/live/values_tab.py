"""The Q values tab: the present state in words, its actions' values, and the whole table."""

import time

import numpy as np
from viser import GuiApi

from robosim import palette
from robosim.arrays import Floats
from robosim.views.live.heat_map import HeatMap
from robosim.views.live.markup import Markup, Slot, css, heading, hint, tag
from robosim.views.live.stage import Moment
from robosim.views.table_map import glyph

MOST_BARS = 10
MAP_SECONDS = 0.7
PALE = (176, 184, 198)


class ValuesTab:
    def __init__(self, gui: GuiApi) -> None:
        self._state, self._marks, self._table = Slot(gui), Slot(gui), Slot(gui)
        self._map: HeatMap | None = None
        self._mapped: Floats | None = None
        self._map_due = 0.0
        self._drawn: object = None

    def draw(self, moment: Moment, traces: Floats | None) -> None:
        knowledge, reel = moment.knowledge, moment.reel
        abstraction, q = knowledge.abstraction, knowledge.q
        state = None if moment.rows is None else int(moment.rows[0])
        taken = reel.after.action if reel.share < 1 else None
        if self._map is None or self._map.abstraction is not abstraction:
            self._map = HeatMap(abstraction, knowledge.spec.action_names)
        if q is None:
            self._table.show(hint("This controller has sent no table of action values."))
        elif q is not self._mapped and time.monotonic() > self._map_due:
            self._mapped, self._map_due = q, time.monotonic() + MAP_SECONDS
            self._table.show(*self._map.picture(q, knowledge.visited))
        drawn = (state, taken, id(q), id(traces))
        if drawn == self._drawn:
            return
        self._drawn = drawn
        parts = [heading("State", "waiting for a step"), *self._bars(moment, None)]
        if state is not None:
            parts = [*self._words(moment, state), *self._bars(moment, taken)]
        if q is None:
            self._marks.show()
        else:
            visited = knowledge.visited[: abstraction.states].sum()
            traced = "" if traces is None else f", {len(traces)} traces"
            parts.append(heading("Table and policy", f"{visited:,} states visited{traced}"))
            self._marks.show(self._map.marks(state, traces))
        self._state.show(*parts)

    def _words(self, moment: Moment, state: int) -> list[Markup]:
        abstraction = moment.knowledge.abstraction
        cells = [
            tag("div", tag("span", bins.axis.label), tag("b", bins.words(index)))
            for bins, index in zip(abstraction.axes, abstraction.bins(state), strict=True)
        ]
        return [
            heading("State", f"number {state:,} of {abstraction.states:,}"),
            tag("div.state", *cells),
        ]

    def _bars(self, moment: Moment, taken: object) -> list[Markup]:
        names = moment.knowledge.spec.action_names
        values = None if moment.rows is None else moment.knowledge.values(moment.rows)
        if values is None:
            return []
        low, high = min(0.0, values.min()), max(0.0, values.max())
        scale = 100 / ((high - low) or 1)
        cells = []
        for action in np.sort(np.argsort(-values, kind="stable")[:MOST_BARS]).tolist():
            value, mark = values[action], glyph(names, action)
            colour = css(palette.ROBOT if value == values.max() else PALE)
            place = f"left: {(min(value, 0) - low) * scale:.1f}%; width: {abs(value) * scale:.1f}%"
            name = names[action] if mark.isdigit() else f"{mark} {names[action]}"
            cells += [
                tag("div.line", tag("b", name) if action == taken else name),
                tag("div.track", tag("div", style=f"{place}; background: {colour}")),
                tag("div.number", f"{value:z.4g}" if abs(value) >= 1000 else f"{value:z.3f}"),
            ]
        return [heading("Action values", "green: best; bold: being taken"), tag("div.bars", *cells)]
