"""An upright board, with the controller's value for each square that it may take."""

import numpy as np

from robosim import palette
from robosim.abstraction.explanation import figure
from robosim.arrays import Data
from robosim.geometry.solids import Drawing, Label, Lines, Solid, Viewpoint, arc, segments
from robosim.world.looks import Looks, Snapshot

MIDDLE = 2.0  # the centre square's height. Each square's side is 1.
CENTRES = [(column - 1.0, 0.0, MIDDLE + 1 - row) for row in range(3) for column in range(3)]
CROSS = 0.28 * np.array([[(-1, 0, -1), (1, 0, 1)], [(-1, 0, 1), (1, 0, -1)]])
MARKS = {"X": (CROSS, palette.START), "O": (segments(arc(0.3))[..., [0, 2, 1]], palette.GOAL)}
CHOSEN = (150, 220, 205)


class TicTacToeLooks(Looks):
    viewpoint, close_up = Viewpoint((0.0, -8.5, 2.6), (0.0, 0.0, MIDDLE + 0.2)), 8.0
    key = (
        "X moves first. While paused, each empty square shows its value to the player who is "
        "choosing, and the green one is the choice. In self-play, the return and success are X's."
    )

    def fixed(self) -> Drawing:
        return {"board": Solid("box", (3.1, 0.1, 3.1), palette.WALL, (0.0, 0.15, MIDDLE))}

    def glide(self, before: Data, after: Data, share: float) -> Data:
        return after

    def draw(self, now: Snapshot) -> Drawing:
        letters = " ".join(now.look[f"row {row}"] for row in (1, 2, 3)).split()
        # Within a step, the values are still those of the board before.
        values, taken = now.values, [it in MARKS for it in letters]
        values = values if values is not None and np.array_equal(np.isnan(values), taken) else None
        drawing: Drawing = {
            "ending": Label(now.ending[0], (0.0, 0.0, MIDDLE + 1.7)) if now.ending else None
        }
        for n, (letter, (x, y, z)) in enumerate(zip(letters, CENTRES, strict=True)):
            colour = CHOSEN if now.ahead and n == now.notes.choice else palette.LIGHT
            drawing[f"square {n}"] = Solid("box", (0.94, 0.1, 0.94), colour, (x, y + 0.1, z))
            if letter in MARKS:
                strokes, ink = MARKS[letter]
                drawing[f"{letter} {n}"] = Lines(np.add(strokes, (x, y, z)), ink, 0.09)
            elif values is not None:
                drawing[f"value {n}"] = Label(figure(round(values[n], 2)), (x, y, z - 0.1))
        return drawing
