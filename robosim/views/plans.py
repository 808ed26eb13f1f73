"""Worlds, and episodes in them, drawn flat on matplotlib axes."""

from collections.abc import Callable

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PatchCollection
from matplotlib.patches import Circle, Patch, Rectangle

from robosim import palette
from robosim.arrays import Data, Floats
from robosim.learning.replay import Replay
from robosim.palette import Colour, shares
from robosim.views.style import legend_label
from robosim.world.pictures import grid_colours


def draw_shapes(axes: Axes, shapes: Floats, colour: Colour) -> None:
    patches: list[Patch] = [
        Circle((x, y), radius)
        if radius
        else Rectangle(
            (x - half_x, y - half_y),
            2 * half_x,
            2 * half_y,
            angle=np.degrees(yaw),
            rotation_point="center",
        )
        for x, y, yaw, half_x, half_y, radius in shapes.tolist()
    ]
    axes.add_collection(PatchCollection(patches, color=shares(colour), linewidth=0.3))


def draw_floor(axes: Axes, scenery: Data, look: Data) -> None:
    left, bottom, right, top = scenery["bounds"]
    draw_shapes(axes, scenery["walls"], palette.WALL)
    draw_shapes(axes, np.concatenate([scenery["obstacles"], look["pieces"]]), palette.OBSTACLE)
    least = max(right - left, top - bottom) / 70  # so that they show on a large map
    for key, radius, colour in (
        ("start", scenery["radius"], palette.START),
        ("goal", scenery["goal_radius"], palette.GOAL),
    ):
        if look[key] is not None:
            axes.add_patch(
                Circle(look[key][:2], max(radius, least), color=shares(colour), zorder=2)
            )
    axes.set(xlim=(left - 0.1, right + 0.1), ylim=(bottom - 0.1, top + 0.1), aspect="equal")
    axes.set(xlabel="x (m)", ylabel="y (m)")


def draw_grid(axes: Axes, scenery: Data, look: Data) -> None:
    axes.imshow(grid_colours(scenery), interpolation="nearest")
    axes.locator_params(integer=True)
    axes.set(xlabel="column (x)", ylabel="row (y)")


def path_of(replay: Replay) -> Floats:
    """Return an episode's points, in the coordinates of its plan."""
    if "pose" in replay.looks[0]:
        return np.array([look["pose"][:2] for look in replay.looks])
    return np.array([look["cell"][::-1] for look in replay.looks], float)


def draw_path(axes: Axes, replay: Replay, label: str, colour: Colour | None = None) -> None:
    """Draw an episode in one colour, or else in those of its options, with their sub-goals."""
    path, notes = path_of(replay), [look["notes"] for look in replay.looks[1:]]
    colours = [shares(colour or palette.of_notes(it)) for it in notes]
    segments = list(np.stack([path[:-1], path[1:]], axis=1))
    width = 1.2 if colour else 2.2
    axes.add_collection(
        LineCollection(segments, colors=colours, linewidth=width, capstyle="round", zorder=3)
    )
    names = ["" if colour else it.get("option", "") for it in notes]
    for name, ink in dict(zip(names, colours, strict=True)).items():
        axes.plot([], [], color=ink, linewidth=width, label=legend_label(name or label))
    if not colour:
        marked = zip(notes, colours, strict=True)
        for point, ink in {
            (*it["subgoal"],): ink for it, ink in marked if "subgoal" in it and "option" in it
        }.items():
            axes.plot(*point, "o", color=ink, markerfacecolor="none", markersize=9, zorder=4)
    if replay.outcome in ("collision", "fall"):
        axes.plot(*path[-1], "x", color=shares(palette.DARK), markersize=7, zorder=4)


def plan_drawer(scenery: Data) -> Callable[[Axes, Data, Data], None] | None:
    """Return what draws a world from above, if it has a floor."""
    if "walls" not in scenery:
        return None
    return draw_floor if "bounds" in scenery else draw_grid


def draw_episodes(axes: Axes, early: Replay, late: Replay, labels: tuple[str, str]) -> None:
    """Draw one episode as played early and late in learning."""
    if draw := plan_drawer(late.scenery):
        draw(axes, late.scenery, late.looks[0])
        draw_path(axes, early, labels[0], palette.DARK)
        draw_path(axes, late, labels[1])
        return
    for replay, label, colour in zip(
        (early, late), labels, (palette.DARK, palette.TRAIL), strict=True
    ):
        times = np.arange(len(replay.looks)) * replay.spec.dt
        angles = np.degrees(np.unwrap([look["angle"] for look in replay.looks]))
        axes.plot(times, angles, color=shares(colour), label=legend_label(label), linewidth=1.3)
        if replay.outcome == "fall":
            axes.plot(times[-1], angles[-1], "x", color=shares(palette.DARK))
    axes.set(xlabel="time (s)", ylabel="pole angle (°)")


def can_draw(replay: Replay) -> bool:
    return plan_drawer(replay.scenery) is not None or "angle" in replay.looks[0]
