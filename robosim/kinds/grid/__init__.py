"""Grid worlds: mazes, cliffs, and robots that are lost in them."""

from pathlib import Path

from robosim.arrays import Data
from robosim.plugins import lazy
from robosim.world.kind import Kind


class Grid(Kind):
    """Four moves among walls and pits, perhaps on a slippery floor."""

    Scene = lazy("robosim.kinds.grid.scene:GridScene")
    World = lazy("robosim.kinds.grid.world:grid_world")
    Looks = lazy("robosim.kinds.grid.looks:GridLooks")
    editable = lazy("robosim.kinds.grid.looks:EDITABLE")
    Editor = lazy("robosim.kinds.grid.looks:GridEditor")
    readers = {
        ".map": lazy("robosim.kinds.grid.layout:read_movingai"),
        ".txt": lazy("robosim.kinds.grid.layout:read"),
    }

    @classmethod
    def embedded(cls, base: Data, over: Data, folder: Path) -> tuple[Data, Data]:
        from robosim.kinds.grid.layout import with_layout_embedded

        return base, with_layout_embedded(over, folder) if "layout" in over else over

    @classmethod
    def reconciled(cls, base: Data, over: Data) -> tuple[Data, Data]:
        from robosim.kinds.grid.layout import reconciled

        return reconciled(base, over), over
