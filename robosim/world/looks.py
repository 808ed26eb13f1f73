"""How a kind of world looks: one description, for the film, the figures and the live view."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from robosim import palette
from robosim.abstraction.bins import Bins
from robosim.abstraction.lidar import wrapped
from robosim.arrays import Data, Flags, Floats
from robosim.geometry.solids import Drawing, Solid, Viewpoint, parts_of
from robosim.spec import Spec
from robosim.text import one_line
from robosim.world.kind import kind_named
from robosim.world.telemetry import Notes, Telemetry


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
    words: str  # as in "moved the goal"
    height: float  # at which the pointer holds it
    lasting: bool = True  # it is the same thing in every episode


class Looks:
    """A subclass needs only `fixed` and `draw`. Its picture then glides from step to step."""

    angles: Sequence[str] = ()  # the look's keys that glide the short way round
    close_up = 4.0  # how far a camera that is close on the robot stands from it
    wide = False  # it is too large to see whole, so cameras follow the robot
    speed = 2.0  # of playback, at first
    fastest = 5  # times real time, at which a film still shows what the robot does
    key = ""  # what its colours mean
    hint = ""  # what a person can do to it
    buttons: Sequence[str] = ()  # see `pressed`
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

    @cached_property
    def viewpoint(self) -> Viewpoint:
        """Of the whole scene: by default, one that takes in the fixed solids."""
        solids = [it.vertices() for it in parts_of(self.fixed()) if isinstance(it, Solid)]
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

    def pressed(self, button: str, look: Data) -> tuple[Data, str]:
        """Return a button's change for `World.edit`, and in words what was done."""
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
    return (
        f"engine: {one_line(str(spec.details['engine']), 24)}" if "engine" in spec.details else ""
    )
