"""The Q values tab: the present state in words, its actions' values, and the whole table."""

import time

import numpy as np
from viser import GuiApi

from robosim import palette
from robosim.abstraction import Abstraction
from robosim.abstraction.explanation import Choice, figure, readings, state_in_words
from robosim.abstraction.fuzzy import rule_in_words
from robosim.arrays import Flags, Floats
from robosim.views.live import painting
from robosim.views.live.controls import Markup, Slot, css, heading, hint, png_address, tag
from robosim.views.live.player import Playback, Player
from robosim.views.live.step_panel import bars_of, state_of
from robosim.views.narration import counted
from robosim.views.tables import Side, TableMap, best_values, glyph
from robosim.world.looks import Snapshot
from robosim.world.telemetry import Telemetry

WIDTH, LEFT, TOP, TALLEST, LARGEST_CELL = 376, 76, 38, 216, 40  # pixels
SMALLEST_MARKED_CELL, COMFORTABLE_CELL = 8, 12
MOST_TIPS = 1500
NUMBER_ROOM, GLYPH_ROOM = 26, 12
MOST_TRACES = 60
MOST_KEYS = 8
MARK = (255, 40, 110)
MAP_SECONDS = 0.7
AS_CHOSEN = "The values are those that it chose from."
AS_NOW = "The values may be later than this step. Pause to see a choice as it was made."
NEXT = "This is the choice for the next step, which it has already made."


class HeatMap:
    """The whole table as a heat map with its policy, and the marks that move over it."""

    def __init__(self, abstraction: Abstraction, names: tuple[str, ...]) -> None:
        self.abstraction, self.names = abstraction, names
        self._whole = TableMap.of(abstraction)
        self._lay_out(np.ones(abstraction.states, bool))

    def _lay_out(self, visited: Flags) -> None:
        """Where cells would be too small to read, leave out rows and columns that never occur."""
        rows, columns = self._whole
        crowded = min((WIDTH - LEFT) / columns.count, TALLEST / rows.count) < COMFORTABLE_CELL
        self._map = self._whole.around(visited) if crowded else self._whole
        down, across = self._map.states.shape
        self._wide = min((WIDTH - LEFT) / across, 2 * LARGEST_CELL)
        self._high = min(TALLEST / down, LARGEST_CELL)
        self._size = self._wide * across, self._high * down

    def picture(self, q: Floats, visited: Flags, tried: Flags | None, tips: bool) -> list[Markup]:
        """Paint the table, or under tile coding its first tiling."""
        states = self.abstraction.states
        visited = visited[:states]
        self._lay_out(visited)
        width, height = self._size
        q, best = best_values(q[:states], visited, None if tried is None else tried[:states])
        span = painting.span_of(best)
        colours = painting.coloured(best, span)
        cells = colours[self._map.states]
        parts = [_image(cells, LEFT, TOP, width, height)]
        if (side := min(self._wide, self._high)) >= SMALLEST_MARKED_CELL:
            for ink, inked in (("#14181f", colours[:, 1] > 150), ("white", colours[:, 1] <= 150)):
                marks = self._policy(q, np.flatnonzero(inked & visited))
                parts.append(tag("g", *marks, fill=ink, font_size=min(13, side + 1)))
        has_tips = 0 < visited.sum() <= MOST_TIPS
        if has_tips and tips:
            parts += [self._tip(state, q[state]) for state in np.flatnonzero(visited).tolist()]
        ramp = painting.coloured(np.linspace(0, 1, 32)[None], (0, 1))
        base = TOP + height + 7
        meaning = "best value" if tried is None else "best value of those tried"
        meaning = meaning if len(self.names) > 1 else self.names[0]
        low, high = (figure(float(f"{end:.3g}")) for end in span)
        if (best < span[0]).any():
            low = f"≤ {low}"
        parts += [
            *self._labels(),
            _image(ramp, LEFT + 140, base, 110, 8),
            _text(f"{meaning}: {low}", LEFT + 135, base + 8, "end"),
            _text(high, LEFT + 255, base + 8, "start"),
        ]
        key = []
        if side >= SMALLEST_MARKED_CELL and len(self.names) > MOST_KEYS:
            key.append("Each cell has its best action's number, = a tie.")
        elif side >= SMALLEST_MARKED_CELL and len(self.names) > 1:
            glyphs = (f"{glyph(self.names, n)} {name}" for n, name in enumerate(self.names))
            key.append(f"{', '.join(glyphs)}, = a tie.")
        if cells.size < colours.size:
            key.append("Rows and columns with no visit are left out.")
        key.append("Grey: never visited. Pink box: now.")
        if has_tips:
            key.append("While paused, point at a cell to read it.")
        svg = tag("svg", *parts, width=WIDTH, height=base + 12, text_anchor="middle")
        return [svg, hint(" ".join(key))]

    def marks(self, state: int | None, traces: Floats | None) -> Markup:
        """Draw the present state and the traces. They lie over the picture, and change more."""
        parts, states = [], self.abstraction.states
        for row, _, weight in [] if traces is None else traces[-MOST_TRACES:].tolist():
            if 0 <= row < states and weight > 0.01 and (at := self._centre(int(row))):
                place = {"cx": at[0], "cy": at[1], "r": f"{1.5 + 3.5 * min(weight, 1):.1f}"}
                parts.append(tag("circle", **place, fill=css(MARK), stroke="white"))
        if state is not None and (at := self._centre(state)):
            box = self._box(*at, least=5)
            for colour, stroke in ((palette.LIGHT, 4.5), (MARK, 2.5)):
                parts.append(
                    tag("rect", **box, fill="none", stroke=css(colour), stroke_width=stroke)
                )
        return tag("svg.over", *parts, width=WIDTH, height=TOP + self._size[1])

    def _centre(self, state: int) -> tuple[float, float] | None:
        """Return the middle of a state's cell, if it has one."""
        if not (cell := self._map.cell_of(state)):
            return None
        x, y = LEFT + (cell[1] + 0.5) * self._wide, TOP + (cell[0] + 0.5) * self._high
        return round(x, 1), round(y, 1)

    def _box(self, x: float, y: float, least: float = 0.0) -> dict[str, float]:
        wide, high = max(self._wide, least), max(self._high, least)
        box = {"x": x - wide / 2, "y": y - high / 2, "width": wide, "height": high}
        return {key: round(value, 1) for key, value in box.items()}

    def _tip(self, state: int, values: Floats) -> Markup:
        """Return what says, under the pointer, what a cell is and holds."""
        best = [
            self.names[action] for action in np.flatnonzero(values == values.max())[:3].tolist()
        ]
        words = f"{self.abstraction.describe(state)}\n{' or '.join(best)}: {figure(values.max())}"
        box = self._box(*self._centre(state) or (0, 0))
        return tag("rect", tag("title", words), **box, fill="transparent")

    def _policy(self, q: Floats, states: np.ndarray) -> list[Markup]:
        """Mark each state with its best actions, or in a table of one column with its value."""
        marks = []
        for state, values in zip(states.tolist(), q[states].tolist(), strict=True):
            x, y = self._centre(state) or (0, 0)
            best = max(values)
            if len(values) == 1:
                mark = painting.short(best)
                turn = {"transform": f"rotate(-90 {x} {y})"} if self._wide < NUMBER_ROOM else {}
                if max(self._wide, self._high) >= NUMBER_ROOM:
                    marks.append(tag("g", _text(mark, x, y + 3.5), font_size=10, **turn))
            else:
                tied = [glyph(self.names, n) for n, value in enumerate(values) if value == best]
                fit = len(tied) * GLYPH_ROOM <= self._wide and not any(map(str.isdigit, tied))
                marks.append(_text("".join(tied) if fit or not tied[1:] else "=", x, y + 3.5))
        return marks

    def _labels(self) -> list[Markup]:
        """Label the outermost axis of each side, and rule a line between its bins."""
        (width, height), parts = self._size, []
        for start, words in _ticks(self._map.rows, self._high, 12):
            label = _text(words, LEFT - 4, TOP + start[1] + 3.5, "end")
            parts.append(tag("g", label, font_size=f"{min(10, 2 * LEFT / (len(words) + 1)):.1f}"))
            parts.append(tag("path", d=f"M{LEFT} {TOP + start[0]}h{width}", stroke="white"))
        for start, words in _ticks(self._map.columns, self._wide, _room(self._map.columns)):
            parts.append(_text(words, LEFT + start[1], TOP - 4))
            parts.append(tag("path", d=f"M{LEFT + start[0]} {TOP}v{height}", stroke="white"))
        rows, columns = (side.title.replace("  |  ", " › ") for side in self._map)
        titles = [_text(f"↓ {rows}" if rows else "", 0, 9, "start")]
        titles.append(_text(f"→ {columns}" if columns else "", WIDTH, 21, "end"))
        size = min(10, 1.8 * WIDTH / (max(len(rows), len(columns)) + 4))
        return [*parts, tag("g", *titles, font_weight=600, font_size=f"{size:.1f}")]


def _ticks(side: Side, step: float, room: float) -> list[tuple[tuple[float, float], str]]:
    """Return where each labelled bin begins and has its middle, and its label."""
    labels, edges = side.groups(0)
    starts, middles = edges[:-1] * step, (edges[:-1] + edges[1:]) / 2 * step
    ticks: list[tuple[tuple[float, float], str]] = []
    for label, start, middle in zip(labels, starts, middles, strict=True):
        if not ticks or middle - ticks[-1][0][1] >= room:
            ticks.append(((round(start, 1), round(middle, 1)), label))
    return ticks if side.count > 1 else []


def _text(words: str, x: float, y: float, anchor: str = "") -> Markup:
    anchored = {"text_anchor": anchor} if anchor else {}
    return tag("text", words, x=f"{x:.1f}", y=f"{y:.1f}", **anchored)


def _image(pixels: np.ndarray, x: float, y: float, width: float, height: float) -> Markup:
    place = {"x": x, "y": y, "width": width, "height": height, "preserveAspectRatio": "none"}
    return tag("image", href=png_address(pixels), style="image-rendering: pixelated", **place)


def _room(side: Side) -> float:
    """Return the width that each of a side's labels needs."""
    if not side.axes:
        return 20
    bins = side.axes[0]
    longest = max(len(bins.words(n)) for n in range(0, bins.count, bins.count // 20 + 1))
    return max(20, 4.8 * longest)


class ValuesTab:
    """Draws the tab, and each of its parts only when that has changed."""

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
        meaning = abstraction, telemetry.choices
        if not self._map or (self._map.abstraction, self._map.names) != meaning:
            self._map, self._mapped = HeatMap(*meaning), None
        if telemetry is not self._telemetry:
            self._telemetry, self._mapped, self._drawn = telemetry, None, None
        if q is None:
            self._table.show(hint("This controller has no table of values to draw now."))
        elif abstraction.states == 1:  # the bars are the whole table
            self._table.show()
        elif (telemetry.version, paused) != self._mapped and time.monotonic() > self._map_due:
            self._mapped = telemetry.version, paused
            self._map_due = time.monotonic() + MAP_SECONDS
            self._table.show(*self._map.picture(q, telemetry.visited, telemetry.tried, paused))
            self._drawn = None  # its cells may have moved
        traces = playback.notes.traces if following and player.shown is player.feed else None
        choices, moving = player.choices, playback.share < 1
        when = NEXT if now.ahead else AS_CHOSEN if choices else AS_NOW
        noted = id(traces), id(now.notes.firing), now.notes.choice, str(now.values), str(choices)
        drawn = now.state, id(playback.present), now.action, moving, when, telemetry.version, *noted
        if drawn == self._drawn:
            return
        self._drawn = drawn
        choice = choices[0] if choices else _from_table(now, telemetry, playback)
        states = abstraction.states if telemetry.sees is None else 0
        self._state.show(*_parts(choice, choices[1:], states, when))
        if q is None or abstraction.states == 1:
            self._marks.show()
        else:
            self._marks.show(_title(telemetry, traces), self._map.marks(now.state, traces))


def _from_table(now: Snapshot, telemetry: Telemetry, playback: Playback) -> Choice:
    """Stand in for a choice that was not explained, as in a replay."""
    states, names, notes = telemetry.abstraction, telemetry.choices, now.notes
    state = () if now.state is None else state_in_words(states, now.state)
    if telemetry.sees is not None and (seen := playback.present.observation) is not None:
        state = readings(telemetry.spec.observation, seen, telemetry.sees)
    moving = playback.share < 1
    taken = now.action if moving and names == telemetry.spec.action_names else None
    rules = [
        (min(max(strength, 0), 1), rule_in_words(states, int(rule), names[int(conclusion)]))
        for rule, conclusion, strength in ([] if notes.firing is None else notes.firing.tolist())
        if 0 <= rule < states.states and 0 <= conclusion < len(names)
    ]
    return Choice(
        state=state,
        rules=tuple(rules),
        row=-1 if now.state is None else now.state,
        meaning=telemetry.meaning,
        names=names,
        values=() if now.values is None else tuple(now.values.tolist()),
        taken=notes.choice if notes.choice >= 0 or taken is None else taken,
    )


def _parts(choice: Choice, others: tuple[Choice, ...], states: int, when: str) -> list[Markup]:
    number = f"number {choice.row:,}, of 0 to {states - 1:,}" if 0 <= choice.row < states else ""
    if choice.rules:
        parts = [heading("Rules that are firing", "the strongest first")]
    elif choice.state or states > 1:
        known = choice.state or choice.row >= 0
        parts = [heading("State", number if known else "none of this table's")]
    else:
        parts = []
    bars = bars_of(choice)
    taken = [
        f"{each.title}: {each.action}{' (exploring)' if each.exploring else ''}"
        for each in (choice, *others)
        if each.action
    ]
    parts += [*state_of(choice), *bars, *(tag("div.line", line) for line in taken[:3])]
    return [*parts, hint(when)] if bars or when == NEXT else parts


def _title(telemetry: Telemetry, traces: Floats | None) -> Markup:
    if telemetry.sliced:
        return heading("A slice of the values", "any other inputs are at their medians")
    visited = telemetry.visited[: telemetry.abstraction.states].sum()
    traced = "" if traces is None else "; dots show traces"
    title = telemetry.title or "Table and policy"
    return heading(title, f"{counted(visited, 'state')} visited{traced}")
