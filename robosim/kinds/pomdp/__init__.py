"""Worlds whose state is hidden, from files in Cassandra's format."""

from typing import Annotated

from msgspec import Meta

from robosim.checking import Name, PositiveCount, Share
from robosim.errors import about
from robosim.plugins import lazy
from robosim.text import MAX_BYTES
from robosim.world.kind import Kind
from robosim.world.scene import NUMBER_MEGABYTES, Scene


class PomdpScene(Scene, frozen=True, kw_only=True):
    model: Annotated[str, Meta(max_length=MAX_BYTES)]  # the text of a .pomdp file
    # This counts, not the text's. A .pomdp file gives its own, or else 1.
    discount: Share
    # The format has no endings, so every episode is this long. A .pomdp file gives 5 / (1 −
    # discount), kept within 100 to 1,000.
    step_limit: PositiveCount = 100
    controller: Name = "belief"

    def megabytes(self, copies: int) -> float:
        from robosim.kinds.pomdp.cassandra import size_of

        with about("model"):
            size = size_of(self.model)
        reading = size.entries * 6e-4 + size.block * 2.5e-5 + len(self.model) * 2e-5
        drawing = copies * (size.observations * 2e-5 + size.states * 2e-6)
        return super().megabytes(copies) + reading + drawing + size.numbers * NUMBER_MEGABYTES


class CassandraPomdp(Kind):
    """A finite world whose state is hidden."""

    Scene = PomdpScene
    World = lazy("robosim.kinds.pomdp.world:PomdpWorld")
    Looks = lazy("robosim.kinds.pomdp.world:PomdpLooks")
    readers = {".pomdp": lazy("robosim.kinds.pomdp.cassandra:read")}
