"""What `show` draws of a rover: its floor grid, its lidar's sectors, and what its URDF says."""

import numpy as np

from robosim import palette
from robosim.abstraction import Abstraction
from robosim.abstraction.bins import Bins
from robosim.arrays import Data
from robosim.geometry import solids
from robosim.geometry.floor import FloorGrid
from robosim.geometry.shapes import Bounds
from robosim.geometry.solids import Drawing, FloorImage, Group, Lines, Patch, Viewpoint, arc
from robosim.kinds.rover.appearance import Appearance
from robosim.kinds.rover.grids import blocked_cells
from robosim.kinds.rover.scene import RoverScene
from robosim.world.floor.looks import ruling
from robosim.world.floor_looks import disc
from robosim.world.looks import Panel

MOST_GRID_LINES, MOST_BEAMS = 100, 90
BLOCKED = (205, 207, 212)


def extent(floor: FloorGrid) -> Bounds:
    width, depth = floor.columns * floor.cell, floor.rows * floor.cell
    return floor.left, floor.top - depth, floor.left + width, floor.top


def floor_grid(scene: RoverScene, plan: Drawing) -> Panel:
    floor = FloorGrid(scene.bounds, scene.cell)
    cells = np.where(blocked_cells(scene)[..., None], BLOCKED, palette.LIGHT).astype(np.uint8)
    grid: Drawing = {"cells": FloorImage(cells, extent(floor))}
    if max(floor.shape) <= MOST_GRID_LINES:
        grid["lines"] = Lines(ruling(extent(floor), floor.cell), BLOCKED)
    return Panel(f"An episode, on a floor grid of {floor.cell:.3g} m", grid | plan)


def sector_of(bins: Bins, scenery: Data) -> tuple[float, float, float] | None:
    """Return the directions that an axis watches, and the range from which its edges count."""
    axis, angles = bins.axis, scenery["angles"]
    if axis.feature not in ("nearest", "travel", "room", "arc") or bins.count < 2:
        return None
    if axis.feature == "nearest":
        start, end = np.clip(axis.sector or (-np.pi, np.pi), angles.min(), angles.max())
        return start, end, 0.0
    start, end = axis.towards - 0.3, axis.towards + 0.3
    if axis.sector:
        start, end = max(start, axis.sector[0]), min(end, axis.sector[1])
    return start, end, scenery["radius"] + abs(axis.speed) * scenery["dt"]


def sectors(abstraction: Abstraction, scenery: Data) -> list[Panel]:
    axes = {it: sector for it in abstraction.axes if (sector := sector_of(it, scenery))}
    radius, angles = scenery["radius"], scenery["angles"]
    reach = 1.35 * max([2 * radius, *(it.edges.max() + axes[it][2] for it in axes)])
    beams = [arc(reach, it, it, 2) * [[0], [1]] for it in angles[:: 1 + len(angles) // MOST_BEAMS]]
    parts: Drawing = {
        "beams": Lines(np.add(beams, (*scenery["mount"], 0)), palette.RAY),
        "the robot": disc((0, 0), radius, palette.ROBOT, radius),
    }
    for number, (bins, (start, end, body)) in enumerate(axes.items()):
        colour, rim = palette.OPTIONS[number % len(palette.OPTIONS)], arc(1, start, end)
        ends = bins.edges + body
        wedges = {str(it): Patch(np.array([0 * rim, it * rim]), colour, 0.3) for it in ends}
        parts[bins.axis.label] = Group(dict(wedges))
    upright: Drawing = {
        name: Group({name: part}, rotation=solids.rotation(np.pi / 2))
        for name, part in parts.items()
    }
    legend = [bins.axis.label for bins in axes]
    return [Panel("Lidar beams and sectors; the robot faces up", upright, None, legend)] * bool(
        axes
    )


def robot(body: Appearance, scenery: Data) -> list[Panel]:
    if not (found := body.description):
        return []
    radius, angles, mount = scenery["radius"], scenery["angles"], (*scenery["mount"], 0)
    outline = np.insert([*found.footprint, found.footprint[0]], 2, 0, axis=1)
    x, y, _ = (outline.min(axis=0) + outline.max(axis=0)) / 2
    z, away = found.height / 2, 2.4 * np.hypot(np.ptp(outline, axis=0).max(), found.height)
    close = Viewpoint((x + 0.7 * away, y - 0.55 * away, z + 0.45 * away), (x, y, z))
    rim, half = arc(1.4 * radius, angles.min(), angles.max(), 61), found.track / 4
    wheels = [part._replace(position=it.centre) for it in body.wheels for part in it.solids]
    supports = [[(it, -half, z), (it, half, z)] for it in found.supports if it is not None]
    plan: Drawing = {
        "field of view": Patch(np.add([0 * rim, rim], mount), palette.RAY, 0.2),
        "footprint": Lines(solids.segments(outline), palette.ROBOT, radius / 30),
        "wheels": [it._replace(colour=palette.DARK) for it in wheels],
        "supports": Lines(np.reshape(supports, (-1, 2, 3)), palette.GOAL, radius / 30),
        "lidar": disc(mount, radius / 11, palette.RAY, 4 * z),
        "centre of mass": disc(found.centre_of_mass, radius / 18, palette.OBSTACLE, 5 * z),
    }
    return [
        Panel(
            f"The robot: {found.name}",
            body.draw({"wheels": (0, 0), "pitch": 0, "steering": 0}),
            close,
        ),
        Panel("From above; it faces right", plan, None, list(plan)),
    ]
