"""A world with no geometry: a column for each action's value, and what the world says of itself."""

import numpy as np

from robosim import palette
from robosim.arrays import Floats
from robosim.geometry.solids import Solid, Viewpoint
from robosim.text import one_line, printable
from robosim.views.live.painting import BELIEF
from robosim.views.live.props import Solids
from robosim.views.live.stage import ROOT, Moment, Stage

MOST_COLUMNS = 16
WIDTH, HEIGHT = 5.0, 1.6


class PlainStage(Stage):
    key = (
        "The front columns are the actions' values in the present state, with the latest action "
        "in green. Purple columns behind them are a belief over hidden states."
    )

    def build(self) -> None:
        self.viewpoint = Viewpoint((0.0, -9.6, 4.6), (0.0, 0.0, 0.9))
        self.close_up = 9.0
        floor = Solid("box", (WIDTH + 0.4, 3.0, 0.1), palette.LIGHT, (0.0, 0.2, -0.05))
        Solids(self.scene, f"{ROOT}/floor").show([floor])
        self._columns = Solids(self.scene, f"{ROOT}/columns")
        names = [one_line(name, 24) for name in self.spec.action_names[:MOST_COLUMNS]]
        for number, (name, x) in enumerate(zip(names, _places(len(names)), strict=True)):
            place = (x, -0.85 - 0.35 * (number % 2) * (len(names) > 5), 0.0)
            self.scene.add_label(f"{ROOT}/name {number}", name, position=place, anchor="top-center")
        self._caption = self.scene.add_label(
            f"{ROOT}/caption", "", position=(0, 1.0, HEIGHT + 0.3), anchor="bottom-center"
        )

    def draw(self, moment: Moment) -> None:
        reel, count = moment.reel, min(self.spec.actions, MOST_COLUMNS)
        values = np.zeros(count)
        if moment.values is not None and moment.knowledge.choices == self.spec.action_names:
            values = moment.values[:count]
        shares = np.nan_to_num(values - np.fmin.reduce(values, initial=0))
        colours = [palette.ROBOT if n == reel.after.action else palette.EARLY for n in range(count)]
        solids = _columns(shares / (shares.max() or 1), -0.4, colours)
        if (belief := reel.notes.belief) is not None and len(belief) <= 10 * MOST_COLUMNS:
            solids += _columns(belief.clip(0, 1), 1.0, [BELIEF] * len(belief))
        self._columns.show(solids)
        lines = [f"{key}: {_words(value)}" for key, value in reel.after.look.items()]
        if reel.after.length and "reward" not in reel.after.look:
            ending = self.ending(reel)
            lines.append(f"reward: {reel.after.reward:.3g}" + (f" ({ending[0]})" if ending else ""))
        self._caption.text = printable("\n".join(lines))[:600]


def _words(value: object) -> str:
    if isinstance(value, str):
        return f"\n{value}" if "\n" in value else value
    return np.array2string(np.asarray(value), precision=2, threshold=12, suppress_small=True)


def _places(count: int) -> list[float]:
    return ((np.arange(count) + 0.5) * WIDTH / count - WIDTH / 2).tolist()


def _columns(shares: Floats, y: float, colours: list[palette.Colour]) -> list[Solid]:
    side, heights = min(0.6, 0.75 * WIDTH / len(shares)), (0.03 + HEIGHT * shares).tolist()
    return [
        Solid("box", (side, side, height), colour, (x, y, height / 2))
        for x, height, colour in zip(_places(len(shares)), heights, colours, strict=True)
    ]
