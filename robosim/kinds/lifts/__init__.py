"""The lifts of Crites and Barto (1996), at the evening rush. Start at building.py."""

from robosim.kinds.lifts.world import LiftsScene, LiftsWorld
from robosim.plugins import lazy
from robosim.world.kind import Kind


class Lifts(Kind):
    """A building whose cars must choose which calls to answer."""

    Scene, World, Looks = LiftsScene, LiftsWorld, lazy(f"{__name__}.looks:LiftsLooks")
    editable = lazy(f"{__name__}.looks:EDITABLE")
