"""A wheeled robot on a floor, among obstacles."""

from pathlib import Path
from typing import Any

from robosim.arrays import Data
from robosim.plugins import lazy
from robosim.world.kind import Kind
from robosim.world.overlay import merged


class Rover(Kind):
    """A wheeled robot with a lidar, among obstacles."""

    Scene = lazy("robosim.kinds.rover.scene:RoverScene")
    World = lazy("robosim.kinds.rover.crowd:world_for")
    Looks = lazy("robosim.kinds.rover.looks:RoverLooks")
    Episode = lazy("robosim.kinds.rover.looks:RoverEpisode")
    Topics = lazy("robosim.kinds.rover.topics:RoverTopics")
    editable = lazy("robosim.kinds.rover.looks:EDITABLE")
    Editor = lazy("robosim.world.floor_looks:FloorEditor")
    readers = dict.fromkeys((".yaml", ".yml"), lazy("robosim.kinds.rover.maps:read"))
    readers |= dict.fromkeys((".urdf", ".xacro"), lazy("robosim.kinds.rover.robot_file:read"))
    conversions = {
        ("grid", "rover"): lazy("robosim.kinds.rover.grids:as_rover"),
        ("rover", "grid"): lazy("robosim.kinds.rover.grids:as_grid"),
    }
    deployment = lazy("robosim.kinds.rover.driving:deployment")
    fitting = lazy("robosim.kinds.rover.fitting:functions")
    physical = True

    @classmethod
    def embedded(cls, base: Data, over: Data, folder: Path) -> tuple[Data, Data]:
        if "map" in over:
            from robosim.kinds.rover.maps import with_map_embedded

            base, over = {**base, "map": None}, with_map_embedded(over, folder)
        if isinstance(robot := over.get("robot"), dict):
            from robosim.kinds.rover.chassis import with_outline_matched

            urdf, beneath = robot.get("urdf"), base.get("robot") or {}
            if isinstance(urdf, str) or (isinstance(urdf, dict) and "parts" not in urdf):
                from robosim.kinds.rover.robot_file import robot_keys

                base = merged(base, robot_keys(base, robot, folder))
                robot, beneath = {key: robot[key] for key in robot if key != "urdf"}, base["robot"]
            elif isinstance(urdf, dict) and isinstance(urdf.get("supports"), list):  # as saved
                supports = [None if x == "none" else x for x in urdf["supports"]]
                robot = robot | {"urdf": urdf | {"supports": supports}}
            over = over | {"robot": with_outline_matched(beneath, robot)}
        return base, over

    @classmethod
    def adapted(cls, trained: Any, scene: Any) -> Any:
        from robosim.kinds.rover.grids import adapted

        return adapted(trained, scene)
