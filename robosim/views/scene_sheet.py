"""The picture that `show` draws: a scene beside its abstraction."""

from pathlib import Path

from matplotlib.axes import Axes

from robosim.abstraction import Abstraction
from robosim.text import one_line
from robosim.views.plans import draw_plan
from robosim.views.style import add_legend, figure_at
from robosim.world.camera import Camera
from robosim.world.looks import looks_of
from robosim.world.scene import Scene
from robosim.world.world import World


def write_scene_sheet(path: Path, scene: Scene, world: World) -> None:
    spec, looks = world.spec, looks_of(world.spec, world.scenery())
    panels = looks.panels(scene, world.look(0))
    rows, columns = len(panels) // 3 + 1, min(len(panels) + 1, 3)
    with figure_at(path, 6 + 3 * columns, 1 + 5 * rows) as figure:
        title = f"{one_line(spec.scene, 60)}: {spec.states:,} states, {spec.actions} actions"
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
        _draw_bins(figure.add_subplot(rows, columns, len(panels) + 1), world.abstraction)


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
