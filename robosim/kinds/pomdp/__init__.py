"""Worlds whose state is hidden, from files in Cassandra's format."""

from robosim.plugins import lazy
from robosim.world.kind import Kind


class Pomdp(Kind):
    """A finite world whose state is hidden."""

    Scene = lazy("robosim.kinds.pomdp.scene:PomdpScene")
    World = lazy("robosim.kinds.pomdp.world:PomdpWorld")
    Looks = lazy("robosim.kinds.pomdp.world:PomdpLooks")
    readers = {".pomdp": lazy("robosim.kinds.pomdp.cassandra:read")}
