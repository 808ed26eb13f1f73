"""A table of values in a report: a map of its states, with nested headings along two sides.

Lengths are in points. They are worked out here, since matplotlib's ticks and its layout of them
would take longer than all the rest of a report.
"""

import textwrap
from typing import NamedTuple

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import SubFigure
from matplotlib.textpath import TextPath
from matplotlib.transforms import Affine2D

from robosim import palette
from robosim.arrays import Floats
from robosim.text import one_line
from robosim.views.tables import LONGEST_NAME, Side, TableMap, TableView, best_values, glyph

WIDTH, MARGIN, COLOUR_BAR = 936, 10, 80  # of the whole, and of the room at its left and its right
TALLEST, LOWEST, ROW, LARGEST_CELL = 620, 200, 14, 56  # of the map, and of a cell
SIGN = 14  # the width of an action's arrow
SIZE, LETTER, LINE, PAD = 8, 4.9, 9.6, 4  # of a heading's text
NAME_LETTERS, KEY_LETTERS, MOST_KEYS = 12, 190, 16  # that fit on a line; actions in the key
TIE, RULE = "=", palette.shares(palette.EARLY)


class Heading(NamedTuple):
    """The words for some neighbouring rows or columns, which share a bin of one axis."""

    words: str
    middle: float  # in rows or columns
    upright: bool = True  # or else it is turned, to read upwards


class Tier(NamedTuple):
    """The headings of one axis."""

    name: str
    headings: list[Heading]
    edges: Floats  # between them, in rows or columns
    depth: float  # away from the map


def _tiers(side: Side, step: float, across: bool) -> tuple[list[Tier], list[str]]:
    """Head the columns (`across`) or the rows of a map, each `step` wide, outermost axis first.

    Where bins are too narrow to be headed, an outermost axis has only some headings. An inner one
    has none, and a note is returned that lists its bins.
    """
    tiers, notes = [], []
    for number in range(max(len(side.axes), side.count > 1)):
        name = one_line(side.axes[number].axis.label if side.axes else side.title, 40)
        words, edges = side.groups(number)
        words = [one_line(word, LONGEST_NAME) for word in words]
        rooms, middles = step * np.diff(edges), (edges[:-1] + edges[1:]) / 2
        if number and np.median(rooms) < LINE - 1:
            way = "rightwards" if across else "downwards"
            notes.append(f"Within each heading, {name} runs {way}: {side.axes[number].summary()}.")
            continue
        headings: list[Heading] = []
        for word, middle, room in zip(words, middles.tolist(), rooms.tolist(), strict=True):
            # Plain numbers are thinned until they can stand upright.
            apart = LETTER * (len(words[-1]) + 1) if across and word.isdigit() else LINE - 1
            if not headings or step * (middle - headings[-1].middle) >= apart:
                headings.append(_fitted(word, middle, room) if across else Heading(word, middle))
        if np.mean([heading.upright for heading in headings]) < 0.6:  # then all are turned alike
            headings = [Heading(text.replace("\n", " "), at, False) for text, at, _ in headings]
        if across:
            depth = max(_depth(heading) for heading in headings)
        else:
            longest = max(len(heading.words) for heading in headings)
            name = textwrap.fill(name, max(longest, NAME_LETTERS), break_long_words=False)
            depth = LETTER * max(longest, 1.1 * max(map(len, name.split("\n"))))
        ruled = edges if len(headings) == len(words) else edges[[0, -1]]
        tiers.append(Tier(name, headings, ruled.astype(float), depth + 2 * PAD))
    return tiers, notes


def _fitted(words: str, middle: float, room: float) -> Heading:
    """Return a column's heading, upright if it fits on two lines."""
    letters = max(int((room - 2) / LETTER), 1)
    lines = textwrap.wrap(words, letters, break_long_words=False, break_on_hyphens=False) or [""]
    if words.isdigit() or (len(lines) <= 2 and max(map(len, lines)) <= letters):
        return Heading("\n".join(lines), middle)
    return Heading(words, middle, upright=False)


def _depth(heading: Heading) -> float:
    return (
        LINE * (1 + heading.words.count("\n")) if heading.upright else LETTER * len(heading.words)
    )


class TableFigure:
    """Colours each visited state by its best value, and marks its best action."""

    def __init__(self, table: TableView, masked: bool) -> None:
        """`masked` says that the world bars some actions."""
        self._title, visits = one_line(table.title, 60), table.visits
        self._names = tuple(one_line(name, LONGEST_NAME) for name in table.choices)
        visited = np.ones(len(table.values), bool) if visits is None else visits.sum(axis=1) > 0
        self._tried = visits > 0 if masked and visits is not None else None
        q, best = best_values(table.values, visited, self._tried)
        whole = TableMap.of(table.abstraction)
        table_map = whole.around(visited)
        self._q, self._best = q[table_map.states], best[table_map.states]

        down, across = self._best.shape
        high = min(np.clip(down * ROW, LOWEST, TALLEST) / down, LARGEST_CELL)
        self._rows, notes = _tiers(table_map.rows, high, across=False)
        names = [bins.axis.label for bins in table_map.columns.axes] or [table_map.columns.title]
        room_for_names = 1.1 * LETTER * min(max(map(len, names)), 40) + 2 * PAD
        self._left = MARGIN + max(sum(tier.depth for tier in self._rows), room_for_names)
        wide = (WIDTH - self._left - COLOUR_BAR) / across
        if table_map.is_floor:  # its cells are square
            high = wide = min(high, wide)
        self._cell = wide, high
        self._columns, more = _tiers(table_map.columns, wide, across=True)

        self._marks = self._marked() if min(wide, high) >= LINE - 1 else {}
        notes += more
        if self._best.size < len(best):
            notes.append("Rows and columns with no visit are left out.")
        self._key = textwrap.fill(" ".join([*self._meanings(), *notes]), KEY_LETTERS)
        lines = max([1 + tier.name.count("\n") for tier in self._rows], default=0)
        self._top = 30 + 11.5 * len(self._key.splitlines()) + LINE * lines + PAD
        below = sum(tier.depth for tier in self._columns)
        self._height = self._top + max(down * high + below, LARGEST_CELL) + MARGIN
        self.inches = self._height / 72

    def draw(self, part: SubFigure) -> None:
        (wide, high), (down, across) = self._cell, self._best.shape
        sheet = part.add_axes((0, 0, 1, 1), xlim=(0, WIDTH), ylim=(self._height, 0))
        sheet.set_axis_off()
        sheet.text(MARGIN, 10, self._title, va="top", size=11, weight="bold")
        sheet.text(MARGIN, 26, self._key, va="top", size=9)

        right, bottom = self._left + across * wide, self._top + down * high
        colours = matplotlib.colormaps["viridis"].with_extremes(bad=palette.shares(palette.FLOOR))
        extent = self._left, right, bottom, self._top
        image = sheet.imshow(
            self._best, colours, aspect="auto", interpolation="nearest", extent=extent
        )
        bar = sheet.inset_axes(
            (right + 10, self._top, 12, max(down * high, LARGEST_CELL)), transform=sheet.transData
        )
        meaning = "best value" if self._tried is None else "best value tried"
        part.colorbar(image, bar, label=meaning if len(self._names) > 1 else self._names[0])
        self._draw_marks(sheet, np.asarray(image.norm(self._best)) > 0.55)
        self._draw_headings(sheet, right, bottom)

    def _marked(self) -> dict[str, list[tuple[int, int]]]:
        """Return the cells that bear each mark: its best action's sign, or else its one value."""
        marks: dict[str, list[tuple[int, int]]] = {}
        for row, column in np.argwhere(~np.isnan(self._best)).tolist():
            values = self._q[row, column]
            if len(values) == 1:
                mark = f"{values[0]:z.2f}" if self._cell[0] >= 6 * LETTER else ""
            else:
                tied = np.flatnonzero(values == values.max()).tolist()
                mark = "".join(glyph(self._names, action) for action in tied)
                fits = len(mark) * SIGN <= self._cell[0] and not any(map(str.isdigit, mark))
                mark = mark if fits or len(tied) == 1 else TIE
            if mark:
                marks.setdefault(mark, []).append((row, column))
        return marks

    def _meanings(self) -> list[str]:
        """Return sentences that say what the marks and the grey stand for."""
        sentences = []
        if self._marks and len(self._names) > 1:
            used = {sign for mark in self._marks for sign in ([mark] if mark.isdigit() else mark)}
            signs = [(glyph(self._names, n), name) for n, name in enumerate(self._names)]
            keys = [f"{sign} {name}" for sign, name in signs if sign in used]
            keys = keys if len(keys) <= MOST_KEYS else ["by its number"]
            if TIE in self._marks:
                keys.append(f"{TIE} for a tie")
            listed = ",  ".join(key.replace(" ", "\xa0") for key in keys)
            sentences.append(f"Each cell has its best action:  {listed}.")
        if np.isnan(self._best).any():
            sentences.append("Grey: it never acted there.")
        return sentences

    def _draw_marks(self, sheet: Axes, bright: np.ndarray) -> None:
        """All the cells with one mark are drawn as one scatter, which is far quicker than text."""
        (wide, high), longest = self._cell, max(map(len, self._marks), default=1)
        size = min(0.85 * high, 1.4 * wide / longest, SIGN if len(self._names) > 1 else 9)
        for mark, cells in self._marks.items():
            rows, columns = np.transpose(cells)
            path = TextPath((0, 0), mark, size)
            centred = path.transformed(Affine2D().translate(*-path.get_extents().corners().mean(0)))
            sheet.scatter(
                self._left + (columns + 0.5) * wide,
                self._top + (rows + 0.5) * high,
                (2 * np.abs(centred.vertices).max()) ** 2,
                np.where(bright[rows, columns], "black", "white"),
                marker=centred,
                linewidths=0,
            )

    def _draw_headings(self, sheet: Axes, right: float, bottom: float) -> None:
        """A rule runs from between two headings to the map. An outer axis's also crosses it."""
        (wide, high), left, top = self._cell, self._left, self._top
        rules, crossings = [], []
        x = left
        for tier in reversed(self._rows):
            x -= tier.depth
            sheet.text(x + PAD, top - PAD, tier.name, size=SIZE, weight="bold", va="bottom")
            for words, middle, _ in tier.headings:
                sheet.text(x + PAD, top + middle * high, words, size=SIZE, va="center_baseline")
            rules += [[(x, y), (left, y)] for y in top + tier.edges * high]
            if tier is not self._rows[-1]:
                crossings += [[(left, y), (right, y)] for y in top + tier.edges * high]
        y = bottom
        for tier in reversed(self._columns):
            sheet.text(
                left - PAD, y + PAD, tier.name, size=SIZE, weight="bold", ha="right", va="top"
            )
            for words, middle, upright in tier.headings:
                place = left + middle * wide, y + PAD
                turn = 0 if upright else 90
                sheet.text(*place, words, size=SIZE, ha="center", va="top", rotation=turn)
            y += tier.depth
            rules += [[(x, bottom), (x, y)] for x in left + tier.edges * wide]
            if tier is not self._columns[-1]:
                crossings += [[(x, top), (x, bottom)] for x in left + tier.edges * wide]
        # A rule that several tiers share is drawn over itself, and so is the heavier.
        sheet.add_collection(LineCollection(rules, colors=RULE, linewidths=0.5))
        sheet.add_collection(LineCollection(crossings, colors="white", linewidths=0.9, alpha=0.7))
        sheet.set_in_layout(False)
