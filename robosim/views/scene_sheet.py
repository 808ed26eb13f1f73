"""The picture that `show` draws: a scene beside its abstraction."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Circle, Wedge

from robosim import palette
from robosim.abstraction import Abstraction
from robosim.arrays import Flags
from robosim.geometry.floor import FloorGrid
from robosim.kinds.rover.grids import blocked_cells
from robosim.kinds.rover.scene import RoverScene
from robosim.palette import shares
from robosim.text import one_line
from robosim.views.plans import plan_drawer
from robosim.views.style import add_legend, figure_at, legend_label
from robosim.world.scene import Scene
from robosim.world.world import World

MOST_GRID_LINES = 100


def write_scene_sheet(path: Path, scene: Scene, world: World) -> None:
    abstraction, scenery = world.abstraction, world.scenery()
    has_sectors = any(axis.axis.sector for axis in abstraction.axes)
    with figure_at(path, 15 if has_sectors else 12, 6) as figure:
        spec = world.spec
        title = f"{one_line(spec.scene, 60)}: {spec.states:,} states, {spec.actions} actions"
        figure.suptitle(title, fontsize=13, x=0.008, ha="left")
        panels = figure.subplots(1, 2 + has_sectors)
        if draw := plan_drawer(scenery):
            draw(panels[0], scenery, world.look(0))
        else:
            panels[0].imshow(world.render(0, 640, 480))
            panels[0].axis("off")
        panels[0].set_title("An episode")
        if isinstance(scene, RoverScene):
            _draw_floor_grid(panels[0], FloorGrid(scene.bounds, scene.cell), blocked_cells(scene))
        if has_sectors:
            _draw_sectors(panels[1], abstraction)
        _draw_bins(panels[-1], abstraction)


def _draw_floor_grid(axes: Axes, floor: FloorGrid, blocked: Flags) -> None:
    xs = floor.left + floor.cell * np.arange(floor.columns + 1)
    ys = floor.top - floor.cell * np.arange(floor.rows + 1)
    edges = "#c9ced6" if max(floor.shape) <= MOST_GRID_LINES else "none"
    axes.pcolormesh(
        xs, ys, blocked, cmap="Greys", vmin=0, vmax=3.5, edgecolors=edges, linewidth=0.4, zorder=0
    )
    axes.set_title(f"An episode, on a floor grid of {floor.cell:g} m")


def _draw_sectors(axes: Axes, abstraction: Abstraction) -> None:
    lidar = abstraction.fields["ranges"]
    sectors = [it for it in abstraction.axes if it.axis.sector and it.feature.unit == "m"]
    reach = 1.35 * max([2 * lidar.radius, *(it.edges.max(initial=0) for it in sectors)])
    for angle in np.array(lidar.angles) + np.pi / 2:
        end = reach * np.cos(angle), reach * np.sin(angle)
        axes.plot(*zip((0, 0), end, strict=True), color=shares(palette.RAY), linewidth=0.6)
    for number, bins in enumerate(sectors):
        low, high = np.degrees(bins.axis.sector or (0, 0)) + 90
        colour = shares(palette.OPTIONS[number % len(palette.OPTIONS)])
        for order, edge in enumerate(bins.edges):
            label = None if order else legend_label(bins.axis.label)
            axes.add_patch(Wedge((0, 0), edge, low, high, color=colour, alpha=0.3, label=label))
    axes.add_patch(Circle((0, 0), lidar.radius, color=shares(palette.ROBOT), zorder=3))
    axes.set(xlim=(-reach, reach), ylim=(-reach, reach), aspect="equal", xlabel="m")
    axes.set_title("Lidar beams and sectors; the robot faces up")
    add_legend(axes, [axes], "lower center", 2, 24)


def _draw_bins(axes: Axes, abstraction: Abstraction) -> None:
    """Draw each axis as a strip of its bins, in equal widths."""
    for row, bins in enumerate(abstraction.axes):
        axes.text(
            0,
            row - 0.28,
            f"{one_line(bins.axis.label, 40)} ({bins.count:,} bins)",
            fontweight="bold",
        )
        shown = bins.count if bins.count <= 7 else 3
        labels = [bins.words(index) for index in range(shown)]
        if shown < bins.count:
            labels = [bins.words(0), "…", bins.words(bins.count - 1)]
        for index, label in enumerate(labels):
            axes.barh(
                row, 1 / shown, 0.42, index / shown, color="#dbe6fa", edgecolor="white", linewidth=2
            )
            label = one_line(label, max(20, 60 // shown))
            text = label.replace(" to ", " to\n") if shown > 4 else label
            axes.text((index + 0.5) / shown, row, text, ha="center", va="center", fontsize=8.5)
    axes.set(xlim=(0, 1), ylim=(max(4, len(abstraction.axes)) - 0.5, -0.7))
    axes.set_title("A state is one bin from each row")
    axes.axis("off")
