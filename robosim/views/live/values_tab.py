"""The Q values tab: the present state in words, its actions' values, and the whole table."""

import time

from viser import GuiApi

from robosim.abstraction.explanation import Choice, state_in_words
from robosim.abstraction.fuzzy import rule_in_words
from robosim.arrays import Floats
from robosim.views.live.choices import bars_of, state_of
from robosim.views.live.heat_map import HeatMap
from robosim.views.live.markup import Markup, Slot, heading, hint, tag
from robosim.views.live.player import Player
from robosim.views.narration import counted
from robosim.world.looks import Snapshot
from robosim.world.telemetry import Telemetry

MAP_SECONDS = 0.7
AS_CHOSEN = "The values are those that it chose from."
AS_NOW = "The values may be later than this step. Pause to see a choice as it was made."
NEXT = "This is the choice for the next step, which it has already made."


class ValuesTab:
    def __init__(self, gui: GuiApi) -> None:
        self._state, self._marks, self._table = Slot(gui), Slot(gui), Slot(gui)
        self._map: HeatMap | None = None
        self._telemetry: Telemetry | None = None
        self._mapped: object = None
        self._map_due = 0.0
        self._drawn: object = None

    def clear(self) -> None:
        self._mapped = self._drawn = None
        for slot in (self._state, self._marks, self._table):
            slot.show()

    def draw(self, now: Snapshot, player: Player) -> None:
        telemetry, playback, following = now.telemetry, player.playback, player.pace.following
        assert telemetry
        abstraction, q, paused = telemetry.abstraction, telemetry.q, player.pace.paused
        if not self._map or (self._map.abstraction, self._map.names) != (
            abstraction,
            telemetry.choices,
        ):
            self._map, self._mapped = HeatMap(abstraction, telemetry.choices), None
        if telemetry is not self._telemetry:
            self._telemetry, self._mapped, self._drawn = telemetry, None, None
        if q is None:
            self._table.show(hint("This controller has no table of values to draw now."))
        elif abstraction.states == 1:  # the bars are the whole table
            self._table.show()
        elif (telemetry.version, paused) != self._mapped and time.monotonic() > self._map_due:
            self._mapped, self._map_due = (
                (telemetry.version, paused),
                time.monotonic() + MAP_SECONDS,
            )
            self._table.show(*self._map.picture(q, telemetry.visited, telemetry.tried, paused))
            self._drawn = None  # its cells may have moved
        notes = playback.notes if following else telemetry.latest
        traces = notes.traces if player.shown is player.feed else None
        choices, moving = player.choices, playback.share < 1
        when = NEXT if now.ahead else AS_CHOSEN if choices else AS_NOW
        noted = id(traces), id(now.notes.firing), now.notes.choice, str(now.values), str(choices)
        if (
            drawn := (now.state, now.action, moving, when, telemetry.version, *noted)
        ) == self._drawn:
            return
        self._drawn = drawn
        choice = choices[0] if choices else _from_table(now, telemetry, moving)
        self._state.show(*_parts(choice, choices[1:], abstraction.states, when))
        if q is None or abstraction.states == 1:
            self._marks.show()
        else:
            self._marks.show(_title(telemetry, traces), self._map.marks(now.state, traces))


def _from_table(now: Snapshot, telemetry: Telemetry, moving: bool) -> Choice:
    """Stand in for a choice that was not explained, as in a replay."""
    states, names, notes = telemetry.abstraction, telemetry.choices, now.notes
    taken = now.action if moving and names == telemetry.spec.action_names else None
    rules = [
        (min(max(strength, 0), 1), rule_in_words(states, int(rule), names[int(conclusion)]))
        for rule, conclusion, strength in ([] if notes.firing is None else notes.firing.tolist())
        if 0 <= rule < states.states and 0 <= conclusion < len(names)
    ]
    return Choice(
        state=() if now.state is None else state_in_words(states, now.state),
        rules=tuple(rules),
        row=-1 if now.state is None else now.state,
        meaning="Values",
        names=names,
        values=() if now.values is None else tuple(now.values.tolist()),
        taken=notes.choice if notes.choice >= 0 or taken is None else taken,
    )


def _parts(choice: Choice, others: tuple[Choice, ...], states: int, when: str) -> list[Markup]:
    number = f"number {choice.row:,}, of 0 to {states - 1:,}" if choice.row >= 0 else ""
    if choice.rules:
        parts = [heading("Rules that are firing", "the strongest first")]
    elif choice.state or states > 1:
        known = choice.state or choice.row >= 0
        parts = [heading("State", number if known else "none of this table's")]
    else:
        parts = []
    bars = bars_of(choice)
    marked = choice.taken >= 0 and not others  # an option's title says when it was chosen
    taken = [f"{it.title}: {it.action}" for it in (choice, *others)[marked:] if it.action]
    parts += [*state_of(choice), *bars, *(tag("div.line", it) for it in taken[:3])]
    return [*parts, hint(when)] if bars or when == NEXT else parts


def _title(telemetry: Telemetry, traces: Floats | None) -> Markup:
    if telemetry.sliced:
        return heading("A slice of the values", "any other inputs are at their medians")
    visited = telemetry.visited[: telemetry.abstraction.states].sum()
    traced = "; dots show traces" * (traces is not None)
    title = telemetry.title or "Table and policy"
    return heading(title, f"{counted(visited, 'state')} visited{traced}")
