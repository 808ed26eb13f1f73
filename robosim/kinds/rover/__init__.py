"""A wheeled robot on a floor, among obstacles."""

from pathlib import Path
from typing import Any

from robosim.arrays import Data
from robosim.plugins import lazy
from robosim.world.kind import Kind


class Rover(Kind):
    """A wheeled robot with a lidar, among obstacles."""

    Scene = lazy("robosim.kinds.rover.scene:RoverScene")
    World = lazy("robosim.kinds.rover.world:RoverWorld")
    Looks = lazy("robosim.kinds.rover.looks:RoverLooks")
    editable = lazy("robosim.kinds.rover.looks:EDITABLE")
    readers = dict.fromkeys((".yaml", ".yml"), lazy("robosim.kinds.rover.maps.embedding:read"))
    conversions = {
        ("grid", "rover"): lazy("robosim.kinds.rover.grids:as_rover"),
        ("rover", "grid"): lazy("robosim.kinds.rover.grids:as_grid"),
    }
    physical = True

    @classmethod
    def embedded(cls, base: Data, over: Data, folder: Path) -> tuple[Data, Data]:
        if "map" in over:
            from robosim.kinds.rover.maps.embedding import with_map_embedded

            base, over = {**base, "map": None}, with_map_embedded(over, folder)
        return base, over

    @classmethod
    def adapted(cls, trained: Any, scene: Any) -> Any:
        from robosim.kinds.rover.grids import adapted

        return adapted(trained, scene)
