"""Worlds, and episodes in them, drawn flat on matplotlib axes."""

from collections.abc import Sequence
from io import BytesIO
from itertools import pairwise

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from PIL import Image as Pillow

from robosim import palette
from robosim.arrays import Data, Floats, Image
from robosim.geometry.solids import Drawing, FloorImage, Lines, Patch, Solid, arc, parts_of
from robosim.palette import Colour, shares
from robosim.views.replay import Replay
from robosim.views.style import StyledFigure, legend_label, styled
from robosim.world.looks import Looks, looks_of

DIRECTIONS = arc(1.0, count=81)[:, :2].T
CROSSED = ("collision", "fall")  # the outcomes that are marked where they happen
# What the colours of a plan stand for.
SOLIDS = {palette.START: "start", palette.GOAL: "goal", palette.OBSTACLE: "obstacle, at the start"}
CELLS = SOLIDS | {palette.OBSTACLE: "pit or cliff", palette.WALL: "wall"}
OTHERS = "other robots, and their goals"


def draw_plan(axes: Axes, looks: Looks, drawing: Drawing, legend: Sequence[str] = ()) -> None:
    """Draw from above, with each solid as its convex outline, and later parts on top."""
    for name, whole in drawing.items():
        parts = list(parts_of({name: whole}))
        if solids := [part for part in parts if isinstance(part, Solid)]:
            outlines = [_outline(solid.vertices()[:, :2]) for solid in solids]
            inks = [shares(solid.colour) for solid in solids]
            axes.add_collection(PolyCollection(outlines, color=inks, linewidth=0.3, zorder=2))
        for part in parts:
            match part:
                case FloorImage(cells, (left, bottom, right, top)):
                    axes.imshow(cells, extent=(left, right, bottom, top), interpolation="nearest")
                case Lines(points, colour, width):
                    pen = {"colors": np.divide(colour, 255), "linewidth": 2 if width else 0.5}
                    axes.add_collection(LineCollection(list(points[..., :2]), zorder=1, **pen))
                case Patch(points, colour, opacity):
                    x, y, _ = np.concatenate([points[0], points[1, ::-1]]).T
                    axes.fill(x, y, color=shares(colour), alpha=opacity, linewidth=0, zorder=0.5)
        if name in legend and parts and isinstance(first := parts[0], Solid | Lines | Patch):
            ink = (*np.divide(first.colour, 255), getattr(first, "opacity", 1))
            axes.plot([], [], "s", color=ink, markeredgewidth=0, label=legend_label(name))
    axes.use_sticky_edges = looks.rows_run_down
    axes.margins(0.01)
    axes.autoscale()
    axes.set(aspect="equal", xlabel=looks.plan_axes[0], ylabel=looks.plan_axes[1])
    if looks.rows_run_down:
        axes.locator_params(integer=True, min_n_ticks=1)
        axes.yaxis.set_major_formatter(lambda y, _: f"{-y:z.0f}")


def _outline(points: Floats) -> Floats:
    """Return the farthest point in each direction."""
    return points[(points @ DIRECTIONS).argmax(axis=0)]


def draw_path(
    axes: Axes, looks: Looks, replay: Replay, label: str, colour: Colour | None = None
) -> None:
    """Draw an episode in one colour, or else in those of its options, with their sub-goals."""
    path = np.array([looks.place(look) for look in replay.looks], float)
    notes: list[Data] = [{} if colour else look["notes"] for look in replay.looks[1:]]
    colours = [shares(colour or palette.of_notes(note)) for note in notes]
    width = 1.2 if colour else 2.2
    style = {"colors": colours, "linewidth": width, "capstyle": "round", "zorder": 3}
    axes.add_collection(LineCollection([*pairwise(path)], **style))  # type: ignore[arg-type]
    options, subgoals = {}, {}
    for note, ink in zip(notes, colours, strict=True):
        options[note.get("option") or label] = ink
        if {"subgoal", "option"} <= note.keys():
            subgoals[tuple(note["subgoal"])] = ink
    for name, ink in options.items():
        axes.plot([], [], color=ink, linewidth=width, label=legend_label(name))
    for (x, y), ink in subgoals.items():
        y = -y if looks.rows_run_down else y
        axes.plot(x, y, "o", color=ink, markerfacecolor="none", markersize=9, zorder=4)
    _mark_the_end(axes, replay, *path[-1])


def _mark_the_end(axes: Axes, replay: Replay, x: float, y: float) -> None:
    """Mark a mishap, or the point at which a recording was stopped."""
    style: Data = {"color": shares(palette.DARK), "zorder": 4}
    if replay.outcome in CROSSED:
        axes.plot(x, y, "x", markersize=7, label=replay.outcome, **style)
    elif replay.outcome == "running":
        axes.plot(x, y, "o", markersize=4, label="still going", **style)


def _name_colours(axes: Axes, plan: Drawing, alone: bool) -> None:
    """Add a plan's colours to the legend. Where a robot is not `alone`, each has its own."""
    found = set()
    for part in parts_of(plan):
        if isinstance(part, Solid) and (alone or part.colour == palette.OBSTACLE):
            found.add((part.colour, SOLIDS.get(part.colour)))
        elif isinstance(part, FloorImage):
            found |= {(ink, CELLS[ink]) for ink in CELLS if (part.colours == ink).all(axis=2).any()}
    for colour, name in sorted(entry for entry in found if entry[1]):
        axes.plot([], [], "s", color=shares(colour), label=name)
    if not alone:
        axes.plot([], [], "o-", color=shares(palette.EARLY), mfc="none", label=OTHERS)


def draw_episodes(axes: Axes, early: Replay, late: Replay, labels: tuple[str, str]) -> None:
    """Draw one episode as played early and late in learning."""
    looks = looks_of(late.spec, late.scenery)
    if plan := looks.plan(late.looks[0]):
        draw_plan(axes, looks, (traces := looks.traces(late.looks)) | plan)
        draw_path(axes, looks, early, labels[0], palette.DARK)
        draw_path(axes, looks, late, labels[1])
        _name_colours(axes, plan, alone=not traces)
        return
    draw_curve(axes, looks, early, labels[0], palette.DARK)
    draw_curve(axes, looks, late, labels[1], palette.TRAIL)


def draw_curve(axes: Axes, looks: Looks, replay: Replay, label: str, colour: Colour) -> None:
    """Plot an episode of a world that has no plan."""
    name, values = looks.curve(replay.looks) or ("", np.empty(0))
    times = np.arange(len(values)) * (replay.spec.dt or 1)
    axes.plot(times, values, color=shares(colour), label=legend_label(label), linewidth=1.3)
    _mark_the_end(axes, replay, times[-1], values[-1])
    axes.set(xlabel="time (s)" if replay.spec.dt else "steps", ylabel=name)


def can_draw(replay: Replay) -> bool:
    """Return whether a replay's world has a plan or a curve."""
    looks = looks_of(replay.spec, replay.scenery)
    return bool(looks.plan(replay.looks[0]) or looks.curve(replay.looks))


@styled()
def thumbnail(replay: Replay, colour: Colour) -> Image:
    """Return a small picture of one episode, by which the live view remembers a try."""
    looks, figure = looks_of(replay.spec, replay.scenery), StyledFigure(1.9, 1.5)
    axes = figure.add_subplot()
    if plan := looks.plan(replay.looks[0]):
        draw_plan(axes, looks, plan)
        draw_path(axes, looks, replay, "", colour)
        axes.collections[-1].set_linewidth(2.2)
        axes.set_axis_off()
    else:
        draw_curve(axes, looks, replay, "", colour)
    figure.savefig(file := BytesIO(), format="png", dpi=160, bbox_inches="tight", pad_inches=0.02)
    return np.asarray(Pillow.open(file).convert("RGB"))
