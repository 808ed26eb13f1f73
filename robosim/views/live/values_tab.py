"""The Q values tab: the present state in words, its actions' values, and the whole table."""

import time

import numpy as np
from viser import GuiApi

from robosim import palette
from robosim.abstraction.fuzzy import rule_in_words
from robosim.arrays import Floats
from robosim.text import one_line
from robosim.views.live.heat_map import HeatMap
from robosim.views.live.markup import Markup, Slot, css, heading, hint, tag
from robosim.views.live.player import Player
from robosim.views.table_map import glyph
from robosim.world.looks import Snapshot
from robosim.world.telemetry import Telemetry

MOST_BARS = 10
MOST_RULES = 3
MAP_SECONDS = 0.7
PALE = (176, 184, 198)


class ValuesTab:
    def __init__(self, gui: GuiApi) -> None:
        self._state, self._marks, self._table = Slot(gui), Slot(gui), Slot(gui)
        self._map: HeatMap | None = None
        self._mapped: Floats | None = None
        self._map_due = 0.0
        self._drawn: object = None

    def draw(self, now: Snapshot, player: Player) -> None:
        telemetry, state, playback = now.telemetry, now.state, player.playback
        assert telemetry
        notes = playback.notes if player.pace.following else telemetry.latest
        taken = now.action if playback.share < 1 else None
        traces = notes.traces if player.shown is player.feed else None
        abstraction, q = telemetry.abstraction, telemetry.q
        if not self._map or (self._map.abstraction, self._map.names) != (
            abstraction,
            telemetry.choices,
        ):
            self._map, self._drawn = HeatMap(abstraction, telemetry.choices), None
        if q is None:
            self._table.show(hint("This controller has sent no table of action values."))
        elif q is not self._mapped and time.monotonic() > self._map_due:
            self._mapped, self._map_due = q, time.monotonic() + MAP_SECONDS
            self._table.show(*self._map.picture(q, telemetry.visited))
        noted = now.notes.option, id(traces), id(now.notes.firing), str(now.values)
        drawn = (state, taken, telemetry.version, *noted)
        if drawn == self._drawn:
            return
        self._drawn = drawn
        parts = [heading("State", "waiting for a step")]
        if q is None and now.values is not None:
            parts = self._bars(now, telemetry, taken)
        elif q is not None and now.notes.firing is not None:
            parts = [*self._rules(now.notes.firing, telemetry), *self._bars(now, telemetry, None)]
        elif state is not None:
            parts = [*self._words(now, abstraction.states), *self._bars(now, telemetry, taken)]
        if q is None:
            self._marks.show()
        else:
            visited = telemetry.visited[: abstraction.states].sum()
            traced = "" if traces is None else f", {len(traces)} traces"
            title = "Table and policy", f"{visited:,} states visited{traced}"
            if telemetry.sliced:
                title = "A slice of the values", "any other inputs are at their medians"
            parts.append(heading(*title))
            self._marks.show(self._map.marks(state, traces))
        self._state.show(*parts)

    def _words(self, now: Snapshot, states: int) -> list[Markup]:
        cells = [
            tag("div", tag("span", bins.axis.label), tag("b", bins.words(index)))
            for bins, index in now.bins
        ]
        return [
            heading("State", f"number {now.state:,} of {states:,}"),
            tag("div.state", *cells),
        ]

    def _rules(self, firing: Floats, telemetry: Telemetry) -> list[Markup]:
        """Each rule has the same room, so that what is below holds still."""
        rules, names, cells = telemetry.abstraction, telemetry.choices, []
        for rule, conclusion, strength in firing[:MOST_RULES].tolist():
            if 0 <= rule < rules.states and 0 <= conclusion < len(names):
                shade = f"background-size: {100 * min(max(strength, 0), 1):.0f}% 100%"
                words = rule_in_words(rules, int(rule), names[int(conclusion)])
                cells.append(tag("div", tag("b", f"{strength:.0%}"), words, style=shade))
        return [heading("Rules that are firing", "the strongest first"), tag("div.rules", *cells)]

    def _bars(self, now: Snapshot, telemetry: Telemetry, taken: object) -> list[Markup]:
        if (values := now.values) is None:
            return []
        names, cells = telemetry.choices, []
        low, high = np.fmin.reduce(values, initial=0), np.fmax.reduce(values, initial=0)
        scale, best = 100 / ((high - low) or 1), np.fmax.reduce(values)
        for choice in np.sort(np.argsort(-values, kind="stable")[:MOST_BARS]).tolist():
            value, name = values[choice], names[choice]
            label = name if (mark := glyph(names, choice)).isdigit() else f"{mark} {name}"
            chosen = (
                choice == taken
                if names == telemetry.spec.action_names
                else one_line(name, 60) == now.notes.option
            )
            cells.append(tag("div.line", tag("b", label) if chosen else label))
            if np.isnan(value):
                cells += [tag("div.track"), tag("div.number", "–")]
                continue
            colour = css(palette.ROBOT if value == best else PALE)
            place = f"left: {(min(value, 0) - low) * scale:.1f}%; width: {abs(value) * scale:.1f}%"
            cells += [
                tag("div.track", tag("div", style=f"{place}; background: {colour}")),
                tag("div.number", f"{value:z.4g}" if abs(value) >= 1000 else f"{value:z.3f}"),
            ]
        return [
            heading("Values", "green: best; bold: being taken; –: not open"),
            tag("div.bars", *cells),
        ]
