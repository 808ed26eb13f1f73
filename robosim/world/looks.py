"""How a kind of world looks: one description, for the film, the figures and the live view."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from robosim import palette
from robosim.abstraction.explanation import figure
from robosim.abstraction.lidar import wrapped
from robosim.abstraction.states import Bins
from robosim.arrays import Data, Flags, Floats
from robosim.geometry.solids import Drawing, Group, Label, Solid, Viewpoint, parts_of
from robosim.spec import Spec
from robosim.text import one_line
from robosim.world.kind import kind_named
from robosim.world.telemetry import FloorValues, Notes, Telemetry


class Snapshot(NamedTuple):
    """One instant of an episode. Only `look` is always known."""

    look: Data  # between two steps, a blend of theirs
    past: Sequence[tuple[Data, Notes]] = ()  # the episode's earlier steps
    notes: Notes = Notes()
    ending: tuple[str, palette.Colour] | None = None  # how the episode has just ended
    rested: float = 1.0  # the share of the pause after that which has gone by
    # The rest is known only in the live view.
    action: Any = None  # the latest
    reward: float | None = None
    telemetry: Telemetry | None = None
    state: int | None = None  # the row of the table that is in use
    values: Floats | None = None  # of each choice in that state; NaN if it is not allowed
    ahead: bool = False  # it is paused, and the choice in `notes` is for the step to come
    floor: FloorValues | None = None  # as the controller had planned it by then, in this episode
    view_height: float = 0.0  # metres from the picture's top to its bottom, where the camera looks

    @property
    def bins(self) -> list[tuple[Bins, int]]:
        """Each axis of the table, with the bin that the state is in."""
        if self.telemetry is None or self.state is None:
            return []
        abstraction = self.telemetry.abstraction
        return list(zip(abstraction.axes, abstraction.bins(self.state), strict=True))


class Panel(NamedTuple):
    """A picture for `show`: from a viewpoint, or else a plan from above."""

    title: str
    drawing: Drawing
    viewpoint: Viewpoint | None = None
    legend: Sequence[str] = ()  # the parts of a plan to name


class Timeline(NamedTuple):
    """When each of some things was so, such as a foot being on the floor. Views draw it as bars."""

    title: str
    key: str  # what a bar means
    rows: Sequence[str]
    on: Flags  # (rows, instants)
    dt: float  # seconds from one instant to the next
    seconds: float  # that the whole width stands for

    @property
    def full(self) -> bool:
        return (self.on.shape[1] + 0.5) * self.dt > self.seconds

    def bars(self) -> list[tuple[int, float, float]]:
        """Return each bar's row, and the seconds at which it starts and ends."""
        rows, instants = np.diff(self.on, prepend=False, append=False).nonzero()
        times = (instants * self.dt).tolist()
        return list(zip(rows[::2].tolist(), times[::2], times[1::2], strict=True))


class Editable(NamedTuple):
    """A scene key that the page may change."""

    key: str  # dotted
    label: str
    step: float  # an int for a whole number
    largest: float | None = None  # with none it is a switch, between 0 and `step`
    unless: str = ""  # a key that leaves this one with no use


class Draggable(NamedTuple):
    """A solid that the pointer can move."""

    words: str  # as in "moved the goal"
    height: float  # at which the pointer holds it
    lasting: bool = True  # it is the same thing in every episode


class Looks:
    """Draws a world. A subclass needs only `fixed` and `draw`, and glides from step to step."""

    angles: Sequence[str] = ()  # the look's keys that glide the short way round
    close_up = 4.0  # how far a camera that is close on the robot stands from it
    wide = False  # it is too large to see whole, so cameras follow the robot
    speed = 2.0  # of playback, at first
    fastest = 5  # times real time, at which a film still shows what the robot does
    key = ""  # what its colours mean; see `legend`
    hint = ""  # what a person can do to it
    barred = ""  # why some actions are not allowed, at times when they are not
    buttons: Sequence[str] = ()  # see `pressed`
    motions: Sequence[str] = ()  # by which a person drives it, in place of actions; see `steered`
    tools: Sequence[str] = ()  # see `clicked`
    draggable: dict[str, Draggable] = {}  # by the name of a list of solids; see `dragged`
    plan_axes = ("x (m)", "y (m)")
    rows_run_down = False  # a plan's y axis counts downwards

    def __init__(self, spec: Spec, scenery: Data) -> None:
        self.spec, self.scenery = spec, scenery

    def fixed(self) -> Drawing:
        """Return what stands still. It is asked for again whenever `scenery` is replaced."""
        return {}

    def draw(self, now: Snapshot) -> Drawing:
        """Return what moves."""
        return {}

    @staticmethod
    def action_names(spec: Spec, observation: Floats) -> Sequence[str]:
        """Name the actions as one copy now has them. In a game, that may go by the position."""
        return spec.action_names

    def legend(self, now: Snapshot) -> Iterator[str]:
        """Yield sentences that explain what is drawn now."""
        yield self.key

    @cached_property
    def viewpoint(self) -> Viewpoint:
        """Of the whole scene: by default, one that takes in the fixed solids."""
        solids = [part.vertices() for part in parts_of(self.fixed()) if isinstance(part, Solid)]
        points = np.concatenate(solids or [np.array([(-1, -1, 0), (1, 1, 1)])])
        low, high = points.min(axis=0), points.max(axis=0)
        middle, away = (low + high) / 2, np.linalg.norm(high - low) * np.array([-0.3, -1.4, 0.9])
        return Viewpoint(tuple(middle + away), tuple(middle))

    def seen_close(self, x: float = 0.0, y: float = 0.0, zoom: float = 1.0) -> Viewpoint:
        away, z = self.close_up / zoom, self.viewpoint.target[2]
        return Viewpoint((x - 0.2 * away, y - 0.7 * away, z + 0.7 * away), (x, y, z))

    def followed(self, x: float, y: float) -> Viewpoint:
        """Return a film's view of a robot that is about here. A small world is seen whole."""
        return self.seen_close(x, y, zoom=0.6) if self.wide else self.viewpoint

    def place(self, look: Data) -> Sequence[float]:
        """Return the robot's x and y, for cameras to follow and for plans to trace."""
        return 0.0, 0.0

    def glide(self, before: Data, after: Data, share: float) -> Data:
        """Return the look at this share of a step. Floats blend, and the rest jump."""
        look = dict(after)
        for key in before.keys() & after.keys():
            old, new = np.asarray(before[key]), np.asarray(after[key])
            if old.dtype.kind == new.dtype.kind == "f" and old.shape == new.shape:
                look[key] = old + share * (wrapped(new - old) if key in self.angles else new - old)
        return look

    def plan(self, look: Data) -> Drawing | None:
        """Return what a report draws from above, under an episode's path."""
        return None

    def traces(self, looks: list[Data]) -> Drawing:
        """Return what else moved in an episode, such as other robots, to lie on its plan."""
        return {}

    def curve(self, looks: list[Data]) -> tuple[str, Floats] | None:
        """Return a name and a number for each look, which a report plots if there is no plan."""
        return None

    def timeline(self, looks: list[Data]) -> Timeline | None:
        """Return bars for an episode so far, which the film, the report and the live view draw."""
        return None

    def achieved(self, looks: list[Data]) -> str:
        """Say in a few words what an episode came to, for a film in which none can succeed."""
        return ""

    def panels(self, scene: Any, look: Data) -> list[Panel]:
        """Return what `show` draws."""
        if plan := self.plan(look):
            return [Panel("An episode", plan)]
        return [Panel("An episode", self.fixed() | self.draw(Snapshot(look)), self.viewpoint)]

    def posed(self, positions: Data, drive: float) -> Data:
        """Return the look of a mechanism at some positions, under a share of its full drive."""
        return positions

    def pressed(self, button: str, look: Data) -> tuple[Data, str]:
        """Return a button's change for `World.edit`, and in words what was done."""
        raise NotImplementedError

    def steered(self, motion: str, view: Any) -> Data:
        """Return the fields of a view that its policy must see otherwise, to make a motion."""
        raise NotImplementedError

    def lasting(self, change: Data) -> Data:
        """Return any scene keys that a button's change amounts to. Learning goes on with them."""
        return {}

    def dragged(self, name: str, index: int, point: Floats) -> Data:
        """Return the change for `World.edit` that takes a draggable solid to an x and y."""
        return {"move": name, "index": index, "to": point.tolist()}

    def clicked(self, tool: str, under: Callable[[float], Floats | None], scene: Data) -> Data:
        """Return the scene keys that a click changes. `under` gives its x and y at a height."""
        raise NotImplementedError


class Editor:
    """Turns a person's edits on the page into keys. Each `scene` has every default filled in."""

    body: Sequence[str] = ()  # the keys of a change to the world that are also keys of the scene

    @staticmethod
    def measured(scene: Data) -> Data:
        """Return the fields that shape the layout, as it is: a drawing need not follow its keys."""
        return {}

    @staticmethod
    def typed(scene: Data, fields: Data) -> Data:
        """Return the dotted keys that bring about what was typed into some fields."""
        return fields

    @staticmethod
    def rearranges(change: Data) -> bool:
        """Return whether a change to the world is to its layout, and not a shove or the like."""
        return False

    @staticmethod
    def moved(scene: Data, change: Data) -> Data:
        """Return the keys of such a change, if it holds in every episode."""
        return {}

    @staticmethod
    def fixed(scene: Data, look: Data) -> Data:
        """Return the keys under which every episode is laid out as this one is."""
        return {}

    @staticmethod
    def for_file(written: Data) -> Data:
        """Return a scene's keys as written, without any that would override a later edit."""
        return written


def looks_of(spec: Spec, scenery: Data) -> Looks:
    return kind_named(spec.kind).Looks(spec, scenery)


def ending_of(spec: Spec, outcome: str) -> tuple[str, palette.Colour] | None:
    """Return an outcome in words and as a colour."""
    if outcome == "running":
        return None
    colour = palette.OBSTACLE if spec.successes and outcome != "time-out" else palette.WALL
    return spec.outcome_in_words(outcome), palette.SUCCESS if outcome in spec.successes else colour


def engine_of(spec: Spec) -> str:
    """Say which engine moves a world, if its kind has a choice."""
    engine = spec.details.get("engine")
    return "" if engine is None else f"engine: {one_line(str(engine), 24)}"


# A world with no geometry is shown as words, and as bar charts of values and of a belief.

OF_STATES = "The value of each state"
MOST_NAMES, MOST_COLUMNS = 12, 160
WIDTH, HEIGHT, SPACING = 5.0, 1.1, 2.2  # of a chart, and from each to the next below it
MIDDLE = 3.0  # the height of the picture's middle, which keeps it all above the ground


class Chart(NamedTuple):
    """A bar chart."""

    title: str
    values: Floats  # NaN where there is none
    names: Sequence[str]
    colour: palette.Colour
    marked: int | None = None  # this column is green
    span: tuple[float, float] | None = None  # at least


class PlainLooks(Looks):
    """The looks of any world that has none of its own."""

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
        text = "\n".join(one_line(line, 60) for line in "\n".join(self.words(now)).split("\n")[:20])
        charts = self.charts(now)
        if not charts:  # words alone stand in the middle, as large as fits
            below = text.count("\n")
            place, scale = (0.0, 0.0, MIDDLE - 0.24 * below), min(1.7, 13 / (below + 1))
            return {"words": Label(text, place, scale)}
        top = MIDDLE - HEIGHT + SPACING * (len(charts) - 1) / 2
        drawing: Drawing = {
            f"chart {n}": Group(_drawn(chart), (-WIDTH / 2, 0.0, top - n * SPACING))
            for n, chart in enumerate(charts)
        }
        return drawing | {"words": Label(text, (0.0, 0.0, top + HEIGHT + 0.6)) if text else None}

    def legend(self, now: Snapshot) -> Iterator[str]:
        if self.charts(now):
            yield self.key

    def words(self, now: Snapshot) -> list[str]:
        lines = [f"{key}: {_words(value)}" for key, value in now.look.items()]
        if now.reward is not None and "reward" not in now.look:
            ending = f" ({now.ending[0]})" if now.ending else ""
            lines.append(f"reward: {figure(now.reward)}{ending}")
        return lines

    def charts(self, now: Snapshot) -> list[Chart]:
        charts, table, actions = [], now.telemetry, self.spec.action_names
        if (belief := now.notes.belief) is not None:
            title, hidden = "Belief: the chance of each hidden state", self.hidden_states()
            charts.append(Chart(title, belief.clip(0, 1), hidden, palette.BELIEF, span=(0, 1)))
        if table and table.choices == actions and now.values is not None:
            when = "next" if now.ahead else "last"
            title = f"{self.values_title}, and in green its {when} choice"
            taken = now.notes.choice if now.notes.choice >= 0 else now.action
            charts.append(Chart(title, now.values, actions, palette.EARLY, taken))
        elif table and table.q is not None and len(table.choices) == 1:
            values = table.q[: table.abstraction.states, 0]
            names = [str(state) for state in range(min(len(values), MOST_COLUMNS))]
            charts.append(Chart(OF_STATES, values, names, palette.EARLY))
        return [chart for chart in charts if len(chart.values) <= MOST_COLUMNS]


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
            room = int(12 * step * every)
            name = one_line(chart.names[n], room) if n < len(chart.names) else str(n)
            parts[f"name {n}"] = Label(f"{name}\n{figure(round(values[n], 2))}", (x, 0.0, -0.5))
    return parts | {"columns": solids}
