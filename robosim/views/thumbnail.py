"""A small picture of one episode, by which the live view remembers a try."""

from io import BytesIO

import numpy as np
from PIL import Image as Pillow

from robosim.arrays import Image
from robosim.palette import Colour
from robosim.views.plans import draw_curve, draw_path, draw_plan
from robosim.views.replay import Replay
from robosim.views.style import StyledFigure, styled
from robosim.world.looks import looks_of


@styled()
def thumbnail(replay: Replay, colour: Colour) -> Image:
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
