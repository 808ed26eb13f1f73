"""The picture that `show` draws: a scene beside its abstraction."""

from functools import partial
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from msgspec.structs import replace

from robosim.abstraction import Abstraction, Declaration
from robosim.abstraction.automatic import WIDTHS, Automatic, Found, rounded
from robosim.text import one_line
from robosim.views.plans import draw_plan
from robosim.views.style import add_legend, figure_at
from robosim.world.camera import Camera
from robosim.world.looks import looks_of
from robosim.world.scene import Scene
from robosim.world.world import World

MOST_INPUTS = 12


def write_scene_sheet(
    path: Path, scene: Scene, world: World, shown: Abstraction | Found | None = None
) -> None:
    """Draw a scene beside the abstraction that is `shown`, or else beside the world's own."""
    shown = shown or world.abstraction
    spec = replace(world.spec, abstraction=getattr(shown, "declaration", Declaration()))
    looks = looks_of(spec, world.scenery())
    panels = looks.panels(scene, world.look(0))
    rows, columns = len(panels) // 3 + 1, min(len(panels) + 1, 3)
    with figure_at(path, 6 + 3 * columns, 1 + 5 * rows) as figure:
        states = "automatic tiles"
        if not isinstance(shown, Found | Automatic):
            states = f"{shown.states:,} states"
        title = f"{one_line(spec.scene, 60)}: {states}, {spec.actions} actions"
        figure.suptitle(title, fontsize=13, x=0.008, ha="left")
        for number, (title, drawing, viewpoint, legend) in enumerate(panels, 1):
            axes = figure.add_subplot(rows, columns, number)
            axes.set_title(one_line(title, 50))
            if viewpoint:
                axes.imshow(Camera(720, 600, drawing).picture({}, viewpoint))
                axes.axis("off")
            else:
                draw_plan(axes, looks, drawing, legend)
                add_legend(axes, [axes], "upper center", 3, 24)
                if key := axes.get_legend():
                    key.set_bbox_to_anchor((0.5, -0.16))
        axes = figure.add_subplot(rows, columns, len(panels) + 1)
        if isinstance(shown, Found):
            _draw_found(axes, shown)
        else:
            _draw_bins(axes, shown)


def _draw_found(axes: Axes, found: Found) -> None:
    """Draw how each input was spread in the survey, over one tiling's edges."""
    edges = WIDTHS[0] * np.arange(-4, 5)
    shown = found.inputs[:MOST_INPUTS]
    write = partial(axes.text, ha="center", va="top", fontsize=7.5)
    for row, measured in enumerate(shown):
        name = measured.label + (f" ({measured.unit})" if measured.unit else "")
        axes.text(edges[0] - 0.3, row - 0.3, one_line(name, 40), fontweight="bold", fontsize=8.5)
        (median, deviation), seen = found.scales[:, row], found.samples[:, row]
        scaled = np.arcsinh((seen - median) / deviation)
        counts, bins = np.histogram(scaled, 48, (edges[0], edges[-1]))
        tops = row + 0.15 - 0.45 * counts / counts.max()
        axes.stairs(tops, bins, baseline=row + 0.15, fill=True, color="#9db8ea")
        if measured.whole:
            write(0, row + 0.2, "a tile for each value")
            continue
        axes.vlines(edges, row - 0.05, row + 0.17, color="#14181f", linewidth=0.8)
        for edge in edges[::2].tolist():
            value, above = measured.natural(median + deviation * np.sinh([edge, edge + WIDTHS[0]]))
            write(edge, row + 0.2, rounded(value, 3 * (above - value)))
    axes.set(xlim=(edges[0] - 0.3, edges[-1] + 0.3), ylim=(max(4, len(shown)) - 0.5, -0.7))
    more = f" (the first {len(shown)})" if len(shown) < len(found.inputs) else ""
    axes.set_title(f"What the survey saw{more}, and a fine tiling")
    axes.axis("off")


def _draw_bins(axes: Axes, abstraction: Abstraction) -> None:
    """Draw each axis as a strip of its bins, in equal widths."""
    for row, bins in enumerate(abstraction.axes):
        name = f"{one_line(bins.axis.label, 40)} ({bins.count:,} bins)"
        axes.text(0, row - 0.28, name, fontweight="bold")
        if bins.count <= 7:
            labels = [bins.words(index) for index in range(bins.count)]
        else:
            labels = [bins.words(0), "…", bins.words(bins.count - 1)]
        shown = len(labels)
        for index, label in enumerate(labels):
            axes.barh(row, 1 / shown, 0.42, index / shown, color="#dbe6fa", edgecolor="white", lw=2)
            label = one_line(label, max(20, 60 // shown))
            text = label.replace(" to ", " to\n") if shown > 4 else label
            axes.text((index + 0.5) / shown, row, text, ha="center", va="center", fontsize=8.5)
    axes.set(xlim=(0, 1), ylim=(max(4, len(abstraction.axes)) - 0.5, -0.7))
    axes.set_title("A state is one bin from each row")
    axes.axis("off")
