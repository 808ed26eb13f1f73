"""A walker with six legs, which it must learn to coordinate."""

from robosim.plugins import lazy
from robosim.world.kind import Kind


class Hexapod(Kind):
    """A six-legged walker."""

    Scene = lazy("robosim.kinds.hexapod.scene:HexapodScene")
    World = lazy("robosim.kinds.hexapod.world:HexapodWorld")
    Looks = lazy("robosim.kinds.hexapod.looks:HexapodLooks")
    editable = lazy("robosim.kinds.hexapod.looks:EDITABLE")
    physical = True
