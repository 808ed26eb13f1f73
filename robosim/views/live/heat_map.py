"""The whole table as a heat map with its policy, and the marks that move over it."""

import numpy as np

from robosim import palette
from robosim.abstraction import Abstraction
from robosim.arrays import Flags, Floats
from robosim.views.live import painting
from robosim.views.live.markup import Markup, css, hint, png_address, tag
from robosim.views.table_map import Side, fold, glyph

WIDTH, LEFT, TOP, TALLEST, LARGEST_CELL = 376, 76, 28, 216, 40  # pixels
SMALLEST_MARKED_CELL = 9
NUMBER_ROOM = 26
MOST_TRACES = 60
MARK = (255, 40, 110)


class HeatMap:
    def __init__(self, abstraction: Abstraction, names: tuple[str, ...]) -> None:
        self.abstraction, self.names = abstraction, names
        self._rows, self._columns = fold(abstraction)
        self._wide = min((WIDTH - LEFT) / self._columns.count, 2 * LARGEST_CELL)
        lines = (len(abstraction.axes) + 1) // 2 + min(len(names), 10)  # of text above it
        self._high = min(max(TALLEST - 18 * max(0, lines - 6), 90) / self._rows.count, LARGEST_CELL)
        self._size = self._wide * self._columns.count, self._high * self._rows.count

    def picture(self, q: Floats, visited: Flags, tried: Flags | None) -> list[Markup]:
        """Under tile coding this is the first tiling.

        Where some actions are barred, only those `tried` count: a barred one keeps its first value.
        """
        states, (width, height) = self.abstraction.states, self._size
        q, visited = q[:states], visited[:states]
        q = q if tried is None else np.where(tried[:states], q, -np.inf)
        best = np.where(visited, q.max(axis=1), np.nan)
        span = painting.span_of(best)
        colours = painting.coloured(best, span)
        parts = [_image(colours.reshape(self._rows.count, -1, 3), LEFT, TOP, width, height)]
        if (side := min(self._wide, self._high)) >= SMALLEST_MARKED_CELL:
            for ink, cells in (("#14181f", colours[:, 1] > 150), ("white", colours[:, 1] <= 150)):
                marks = self._policy(q, np.flatnonzero(cells & visited))
                parts.append(tag("g", *marks, fill=ink, font_size=min(13, side + 1)))
        ramp = painting.coloured(np.linspace(0, 1, 32)[None], (0, 1))
        base = TOP + height + 7
        meaning = "highest" + " of those tried" * (tried is not None)
        meaning = meaning if len(self.names) > 1 else self.names[0]
        parts += [
            *self._labels(),
            _image(ramp, LEFT + 140, base, 110, 8),
            _text(f"{meaning}: {span[0]:.3g}", LEFT + 135, base + 8, "end"),
            _text(f"{span[1]:.3g}", LEFT + 255, base + 8, "start"),
        ]
        key = ", ".join(f"{glyph(self.names, n)} {it}" for n, it in enumerate(self.names[:8]))
        key = f"{key}, = a tie. " * (side >= SMALLEST_MARKED_CELL and 1 < len(self.names) <= 8)
        return [
            tag("svg", *parts, width=WIDTH, height=base + 12, text_anchor="middle"),
            hint(f"{key}Grey: never visited. Pink box: now. Dots: traces."),
        ]

    def marks(self, state: int | None, traces: Floats | None) -> Markup:
        """These lie over the picture that follows them, and change far more often than it."""
        parts = []
        for row, _, weight in [] if traces is None else traces[-MOST_TRACES:].tolist():
            if 0 <= row < self.abstraction.states and weight > 0.01:
                x, y = self._centre(int(row))
                radius = 1.5 + 3.5 * min(weight, 1)
                parts.append(
                    tag("circle", cx=x, cy=y, r=f"{radius:.1f}", fill=css(MARK), stroke="white")
                )
        if state is not None:
            (x, y), wide, high = self._centre(state), max(self._wide, 5), max(self._high, 5)
            box = {"x": x - wide / 2, "y": y - high / 2, "width": wide, "height": high}
            for colour, stroke in ((palette.LIGHT, 4.5), (MARK, 2.5)):
                parts.append(
                    tag("rect", **box, fill="none", stroke=css(colour), stroke_width=stroke)
                )
        return tag("svg.over", *parts, width=WIDTH, height=TOP + self._size[1])

    def _centre(self, state: int) -> tuple[float, float]:
        row, column = divmod(state, self._columns.count)
        return round(LEFT + (column + 0.5) * self._wide, 1), round(
            TOP + (row + 0.5) * self._high, 1
        )

    def _policy(self, q: Floats, states: np.ndarray) -> list[Markup]:
        """Mark each state with its best action, or in a table of one column with its value."""
        marks = []
        for (x, y), values in zip(
            map(self._centre, states.tolist()), q[states].tolist(), strict=True
        ):
            best = max(values)
            mark = glyph(self.names, values.index(best)) if values.count(best) == 1 else "="
            if len(values) == 1:
                mark = painting.short(best)
                turn = {"transform": f"rotate(-90 {x} {y})"} if self._wide < NUMBER_ROOM else {}
                if max(self._wide, self._high) >= NUMBER_ROOM:
                    marks.append(tag("g", _text(mark, x, y + 3.5), font_size=10, **turn))
            else:
                marks.append(_text(mark, x, y + 3.5))
        return marks

    def _labels(self) -> list[Markup]:
        """Label the outermost axis of each side, and rule a line between its bins."""
        (width, height), parts = self._size, []
        for start, words in _ticks(self._rows, height, 12):
            parts.append(_text(words, LEFT - 4, TOP + start[1] + 3.5, "end"))
            parts.append(tag("path", d=f"M{LEFT} {TOP + start[0]}h{width}", stroke="white"))
        for start, words in _ticks(self._columns, width, _room(self._columns)):
            parts.append(_text(words, LEFT + start[1], TOP - 4))
            parts.append(tag("path", d=f"M{LEFT + start[0]} {TOP}v{height}", stroke="white"))
        rows, columns = (it.title.replace("  |  ", " › ") for it in (self._rows, self._columns))
        titles = [_text(f"↓ {rows}" if rows else "", 0, 9, "start")]
        titles.append(_text(f"→ {columns}" if columns else "", WIDTH, 9, "end"))
        size = min(10, 1.8 * WIDTH / (len(rows + columns) + 8))
        return [*parts, tag("g", *titles, font_weight=600, font_size=f"{size:.1f}")]


def _ticks(side: Side, length: float, room: float) -> list[tuple[tuple[float, float], str]]:
    """Return where each labelled bin begins and has its middle, and its label."""
    count = side.axes[0].count if side.axes else side.count
    step, words = length / count, side.axes[0].words if side.axes else str
    shown = range(0, count, int(np.ceil(room / step)))
    return [((round(n * step, 1), round((n + 0.5) * step, 1)), words(n)) for n in shown]


def _text(words: str, x: float, y: float, anchor: str = "") -> Markup:
    return tag(
        "text", words, x=f"{x:.1f}", y=f"{y:.1f}", **({"text_anchor": anchor} if anchor else {})
    )


def _image(pixels: np.ndarray, x: float, y: float, width: float, height: float) -> Markup:
    place = {"x": x, "y": y, "width": width, "height": height, "preserveAspectRatio": "none"}
    return tag("image", href=png_address(pixels), style="image-rendering: pixelated", **place)


def _room(side: Side) -> float:
    """Return the width that each of a side's labels needs."""
    if not side.axes:
        return 20
    bins = side.axes[0]
    longest = max(len(bins.words(n)) for n in range(0, bins.count, bins.count // 20 + 1))
    return max(20, 4.6 * longest) if bins.one_per_value else 48
