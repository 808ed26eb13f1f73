"""What a world says that it observes, and which observations a scene counts as the same state."""

from itertools import pairwise
from typing import Annotated

from msgspec import Meta, Struct

from robosim.checking import Name, NonNegative, Positive, Real, Record


class Field(Struct, frozen=True):
    """One measured quantity. It fills `size` neighbouring columns of an observation."""

    name: str
    unit: str
    low: float
    high: float
    size: int = 1
    discrete: bool = False  # it takes only the whole numbers from low to high
    odd: bool = False  # it changes sign in the world's mirror image
    angles: tuple[float, ...] = ()  # lidar: each beam's direction, anticlockwise from ahead
    radius: float = 0.0  # lidar: that of the circle around the body that carries it; movers: theirs
    mount: tuple[float, float] = (0.0, 0.0)  # lidar: its place, ahead and left of that one's centre
    drops: bool = False  # lidar: it loses readings at random, whatever is there
    footprint: tuple[tuple[float, float], ...] = ()  # lidar: the body's corners; none for a disc
    wheelbase: float = 0.0  # lidar: from the body's centre to the wheels that steer, if any do
    acceleration: float = 0.0  # a speed or a rate: the most by which it changes in a second
    braking: float = 0.0  # a speed: the same while it slows down; 0 if that is `acceleration`
    dt: float = 0.0  # a speed or a rate: the seconds for which one command holds
    twin: str = ""  # the field with which it changes places in the mirror image
    words: tuple[str, ...] = ()  # discrete: a name for each of its values, from the lowest
    title: str = ""  # what views call it, if its name says nothing to a person
    # discrete: the things that it counts through, as a cell's number does rows and columns. Each
    # has a name and words for its values, and the last counts fastest.
    parts: tuple[tuple[str, tuple[str, ...]], ...] = ()

    @property
    def label(self) -> str:
        return self.title or self.name.replace("_", " ")


class Axis(Record, frozen=True, omit_defaults=True):
    """One feature of the observation, cut into bins. A value on an edge goes to the upper bin."""

    feature: Name  # an observed field, or a feature that `robosim list` names
    name: Name = ""  # what the live view and the report call it
    # Rising cuts between bins, in the feature's unit; the outer bins are open-ended.
    edges: Annotated[tuple[Real, ...], Meta(max_length=10_000)] = ()
    bins: Annotated[int, Meta(ge=0, le=10_000)] = 0  # this many even bins, in place of edges
    # The [low, high] that even bins cover; the feature's range if absent.
    span: tuple[Real, Real] | None = None
    # For nearest, nearest_bearing, travel, room and arc: the beams that count, as two angles in
    # radians anticlockwise from ahead; all of them if absent.
    sector: tuple[Real, Real] | None = None
    # For travel, room, encounter and encounter_side: the direction in which to slide, in radians
    # anticlockwise from ahead. For arc: the way that the front wheels roll, where π is straight
    # back.
    towards: Real = 0.0
    margin: NonNegative = 0.0  # for travel, goal_travel, room and arc: metres beside the body
    speed: Real = 0.0  # for room, and the encounter and passing features: the robot's m/s
    horizon: Positive = 2.0  # for encounter and passing features: seconds to look ahead
    cell: Positive = 0.5  # for floor_cell, which needs no edges: metres along a cell
    # The numbers that a plug-in's feature takes.
    keys: Annotated[dict[Name, Real], Meta(max_length=16)] = {}

    def __post_init__(self) -> None:
        if any(low >= high for low, high in pairwise(self.edges)):
            raise ValueError(f"edges must rise, but they are {list(self.edges)}")
        if self.edges and self.bins:
            raise ValueError("give edges or bins, not both")
        if self.span and self.span[0] >= self.span[1]:
            raise ValueError("span must go from the smaller number to the larger")
        if self.sector and self.sector[0] > self.sector[1]:
            raise ValueError("sector must go from the smaller angle to the larger")

    @property
    def label(self) -> str:
        return self.name or self.feature.replace("_", " ")


class Declaration(Record, frozen=True):
    """A table state is one bin from each axis. With no axes, the discrete fields are the axes."""

    # Each cuts one feature into bins, and a state is one bin from each. With none, the discrete
    # fields are the axes.
    axes: Annotated[tuple[Axis, ...], Meta(max_length=24)] = ()
    # A state and its left-right image share what is learned. Each axis then needs an image: edges
    # that are symmetric about 0, or another axis on the opposite sector or on its field's twin.
    mirror: bool = False
    # Above 1, tile coding: this many shifted copies of the bins, over which a value is the mean. It
    # cannot be mirrored.
    tilings: Annotated[int, Meta(ge=1, le=64)] = 1
