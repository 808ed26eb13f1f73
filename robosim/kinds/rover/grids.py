"""One floor plan as a grid world and as a rover's world."""

import numpy as np
from msgspec import to_builtins

from robosim.arrays import Data, Flags, Floats
from robosim.errors import BadInput, about
from robosim.geometry import shapes
from robosim.geometry.floor import FloorGrid
from robosim.kinds.grid.layout import plan_of, text_of
from robosim.kinds.grid.scene import MAX_SIDE, OPEN, WALL, GridScene
from robosim.kinds.rover.occupancy import OccupancyMap
from robosim.kinds.rover.scene import RoverScene
from robosim.world.scene import Scene
from robosim.world.schemas import scene_from

CELL = 0.5  # metres along a cell of a grid that is built for a robot
MOVE_SECONDS = 4.2  # what the robot of the `floor` scene takes for one move
SWAY = 0.03  # how far a robot may stray from the line between two cells


def blocked_cells(scene: RoverScene) -> Flags:
    """Return the cells of a rover's floor grid that a robot cannot stand in or drive between."""
    floor = FloorGrid(scene.bounds, scene.cell)
    fixed = np.concatenate([scene.walls(), scene.fixed_obstacles()])
    room = scene.robot.radius + SWAY

    def gaps_at(east: float, north: float) -> Floats:
        """Return the clearance at this offset from each cell's centre."""
        return floor.clearance(shapes.moved(fixed, -east, -north, 0.0), room + scene.cell)

    gaps = gaps_at(0.0, 0.0)
    blocked = gaps < room
    # A thin wall may pass between two roomy centres. The tighter of the two cells then gives way.
    offsets = np.linspace(0, scene.cell, int(2 * scene.cell / room) + 2)[1:-1]
    for east, north, here, there in (
        (1, 0, np.s_[:, :-1], np.s_[:, 1:]),
        (0, -1, np.s_[:-1], np.s_[1:]),
    ):
        for offset in offsets:
            narrow = gaps_at(east * offset, north * offset)[here] < room
            cut = narrow & ~blocked[here] & ~blocked[there]
            blocked[here] |= cut & (gaps[here] <= gaps[there])
            blocked[there] |= cut & (gaps[here] > gaps[there])
    return blocked


def as_grid(scene: RoverScene) -> Data:
    """Return the grid of a rover's fixed walls and obstacles. Scattered ones are not in it."""
    floor = FloorGrid(scene.bounds, scene.cell)
    if max(floor.shape) > MAX_SIDE:
        raise BadInput(f"cell: {scene.cell:g} m makes a grid past the limit of {MAX_SIDE} a side")
    data: Data = {
        "extends": "grid",
        "name": scene.name,
        "description": f"The floor of {scene.name}, in cells of {scene.cell:g} m.",
        "layout": text_of(np.where(blocked_cells(scene), WALL, OPEN)),
        "start": "random",
    }
    for key, point in (("start", scene.start), ("goal", scene.goal)):
        if isinstance(point, tuple):
            row, column = floor.locate(np.array(point[:2]))
            data[key] = [int(column), int(row)]
    return data


def as_rover(scene: GridScene) -> Data:
    """Return a physical world with a grid's layout. Its pits are walls to the robot."""
    with about(scene.name):
        plan = plan_of(scene)
    rows, columns = plan.letters.shape
    floor = FloorGrid((0.0, 0.0, columns * CELL, rows * CELL), CELL)
    solid = plan.walls | np.isin(plan.letters, scene.pits)
    start, goal = (
        floor.centre(*np.argwhere(cells)[0]).tolist() for cells in (plan.starts, plan.goals)
    )
    if plan.goals.sum() > 1:
        raise BadInput(f"{scene.name}: a rover has one goal; choose it with goal = [x, y]")
    return {
        "extends": "floor",
        "name": scene.name,
        "description": f"{scene.name}, built for a robot with cells of {{cell}} m.",
        "bounds": list(floor.bounds),
        "map": to_builtins(OccupancyMap.of(solid.astype(np.uint8), CELL, (0.0, 0.0, 0.0))),
        "start": [*start, 0.0] if plan.starts.sum() == 1 else "random",
        "goal": goal,
        "time_limit": MOVE_SECONDS * min(scene.step_limit, 10**5),
    }


def adapted(trained: Scene, scene: Scene) -> Scene | None:
    """A grid's table drives a rover from cell to cell, and such a rover's table plays a grid."""
    if isinstance(trained, GridScene) and isinstance(scene, RoverScene):
        cells = {"axes": [{"name": "robot", "feature": "floor_cell", "cell": scene.cell}]}
        return scene_from(to_builtins(scene) | {"abstraction": cells, "cell_moves": True})
    moves_by_cells = isinstance(trained, RoverScene) and trained.cell_moves
    return scene if moves_by_cells and isinstance(scene, GridScene) else None
