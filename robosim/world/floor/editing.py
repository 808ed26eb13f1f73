"""Where the kinds find the editor of a floor."""

from robosim.world.floor_looks import FloorEditor as FloorEditor
