"""How a scene file says which observations count as the same table state."""

from itertools import pairwise
from typing import Annotated

from msgspec import Meta

from robosim.checking import Name, NonNegative, Positive, Real, Record


class Axis(Record, frozen=True, omit_defaults=True):
    """One feature of the observation, cut into bins. A value on an edge goes to the upper bin."""

    feature: Name  # an observation field, or a name under the entry points `robosim.features`
    name: Name = ""  # what views call it
    edges: Annotated[tuple[Real, ...], Meta(max_length=10_000)] = ()
    bins: Annotated[int, Meta(ge=0, le=10_000)] = 0  # even bins, in place of edges
    span: tuple[Real, Real] | None = None  # what even bins cover; the feature's range if absent
    sector: tuple[Real, Real] | None = None  # lidar features: directions, anticlockwise from ahead
    towards: Real = 0.0  # travel, room, arc and encounter: the direction in which to slide
    margin: NonNegative = 0.0  # travel, room and arc: space to leave beside the body
    speed: Real = 0.0  # room and encounter: how fast to slide
    horizon: Positive = 2.0  # encounter: seconds to look ahead
    cell: Positive = 0.5  # floor_cell: the side of a cell
    keys: Annotated[dict[Name, Real], Meta(max_length=16)] = {}  # those of a plug-in's feature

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

    axes: Annotated[tuple[Axis, ...], Meta(max_length=24)] = ()
    mirror: bool = False  # a state and its left-right image may share what is learned
    tilings: Annotated[int, Meta(ge=1, le=64)] = 1  # above 1, tile coding
