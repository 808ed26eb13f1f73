"""The keys of a scene whose state is hidden: a POMDP, written in Cassandra's format."""

from typing import Annotated

from msgspec import Meta

from robosim.checking import Name, PositiveCount, Share
from robosim.scene.files import MAX_BYTES
from robosim.scene.schema import Scene


class PomdpScene(Scene, frozen=True, kw_only=True):
    model: Annotated[str, Meta(max_length=MAX_BYTES)]  # the text of a .pomdp file
    discount: Share  # this counts, not the text's
    step_limit: PositiveCount = 100  # the format has no endings, so every episode is this long
    controller: Name = "belief"

    def megabytes(self, copies: int) -> float:
        """The tables' size is unknown until the text is read, so this allows for large ones."""
        return super().megabytes(copies) + 30 + len(self.model) * 1e-4
