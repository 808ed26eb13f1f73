"""The looks of a world with no geometry: its words, its actions' values and a belief."""

from collections.abc import Sequence

import numpy as np

from robosim import palette
from robosim.arrays import Data, Floats
from robosim.geometry.solids import Drawing, Group, Label, Solid, Viewpoint
from robosim.text import one_line
from robosim.world.looks import Looks, Snapshot

MOST_NAMES, MOST_COLUMNS = 16, 160
WIDTH, HEIGHT = 5.0, 1.6


class PlainLooks(Looks):
    viewpoint, close_up = Viewpoint((0.0, -9.8, 4.9), (0.0, 0.0, 1.1)), 9.0
    key = (
        "The front columns are the actions' values in the present state, with the latest action "
        "in green. Purple columns behind them are a belief over hidden states."
    )

    def hidden_states(self) -> Sequence[str]:
        """Return the names of what a belief is over."""
        return ()

    def glide(self, before: Data, after: Data, share: float) -> Data:
        return after

    def draw(self, now: Snapshot) -> Drawing:
        drawing: Drawing = {}
        if now.telemetry:
            names = self.spec.action_names[:MOST_NAMES]
            values = np.zeros(len(names))
            if now.values is not None and now.telemetry.choices == self.spec.action_names:
                values = now.values[:MOST_NAMES]
            shares = np.nan_to_num(values - np.fmin.reduce(values, initial=0))
            colours = [
                palette.ROBOT if n == now.action else palette.EARLY for n in range(MOST_NAMES)
            ]
            drawing["values"] = _columns(shares / (shares.max() or 1), names, colours, -0.4)
        if (belief := now.notes.belief) is not None and len(belief) <= MOST_COLUMNS:
            hidden = self.hidden_states() if len(belief) <= MOST_NAMES / 2 else ()
            colours = [palette.BELIEF] * len(belief)
            drawing["belief"] = _columns(belief.clip(0, 1), hidden, colours, 1.2)
        lines = [f"{key}: {_words(value)}" for key, value in now.look.items()]
        if now.reward is not None and "reward" not in now.look:
            lines.append(
                f"reward: {now.reward:.3g}" + (f" ({now.ending[0]})" if now.ending else "")
            )
        text = "\n".join(one_line(line, 60) for line in "\n".join(lines).split("\n")[:20])
        if not drawing:  # words alone stand in the middle, as large as fits
            below = text.count("\n")
            return {
                "words": Label(text, (0.0, 0.0, 1.0 - 0.24 * below), min(1.7, 13 / (below + 1)))
            }
        floor = Solid("box", (WIDTH + 0.4, 3.0, 0.1), palette.LIGHT, (0.0, 0.2, -0.05))
        return drawing | {"floor": floor, "words": Label(text, (0.0, 1.2, HEIGHT + 0.3))}


def _words(value: object) -> str:
    if isinstance(value, str):
        return f"\n{value}" if "\n" in value else value
    if isinstance(value, float):
        return f"{value:.4g}"
    return np.array2string(np.asarray(value), precision=2, threshold=12, suppress_small=True)


def _columns(shares: Floats, names: Sequence[str], colours: list, y: float) -> Group:
    step, heights = WIDTH / len(shares), (0.03 + HEIGHT * shares).tolist()
    side, places = min(0.6, 0.75 * step), [(n + 0.5) * step for n in range(len(shares))]
    parts: Drawing = {
        f"name {n}": Label(one_line(name, 24), (x, -1 - 0.5 * (n % 2) * (len(names) > 5), 0.0))
        for n, (name, x) in enumerate(zip(names, places, strict=False))
    }
    parts["columns"] = [
        Solid("box", (side, side, height), colour, (x, 0.0, height / 2))
        for x, height, colour in zip(places, heights, colours, strict=False)
    ]
    return Group(parts, (-WIDTH / 2, y, 0.0))
