"""A wooden board, seen from the near side. Lengths are in the widths of a point."""

from collections.abc import Iterator, Sequence

import numpy as np

from robosim.arrays import Array, Data, Floats
from robosim.geometry.solids import Drawing, Label, Patch, Solid, Vector, Viewpoint, rotation
from robosim.kinds.backgammon import rules
from robosim.kinds.backgammon.rules import BAR, CHECKERS, OFF, PLACES, THEIR_BAR, THEIR_OFF, TURN
from robosim.kinds.backgammon.world import ACTION, BY_NEAR_SIDE
from robosim.palette import GOAL, Colour
from robosim.spec import Spec
from robosim.world.looks import Looks, Snapshot

WOOD, TRAY, FELT = (122, 76, 44), (74, 46, 28), (28, 104, 78)
POINTS, WHITE, BLACK = ((226, 196, 138), (170, 48, 44)), (250, 246, 235), (40, 40, 48)
EDGE, TRAY_X, RIM = 5.5, 7.55, 0.3  # the felt's far edge, the trays' middle, and the frame's height
WIDE, THICK, ROW = (
    0.94,
    0.24,
    5,
)  # a checker's size, and how many lie on a point before they pile up
PAIRS_OF_PIPS = (1, 1), (1, -1), (1, 0)  # each with its opposite, from a two up to a six


def foot_of(point: int) -> tuple[float, int]:
    """Return a point's x, and -1 if it stands on the near edge or 1 on the far."""
    column = min(point, BAR - point)
    return 7 - column if column <= 6 else 6 - column, -1 if point <= 12 else 1


def place_at(x: float, y: float) -> int:
    """Return the near side's place that is nearest to a spot on the table."""
    if x > 6.8:
        return OFF
    if abs(x) < 0.5:
        return BAR
    return min(range(1, BAR), key=lambda point: np.hypot(*np.subtract(foot_of(point), (x, y))))


def spot_of(place: int, number: int) -> Vector:
    """Return the centre of a place's nth checker."""
    if place in (OFF, THEIR_OFF):
        return TRAY_X, (-1 if place == OFF else 1) * (EDGE - 0.2 - 0.3 * number), 0.1
    layer, along = divmod(number, ROW)
    if place in (BAR, THEIR_BAR):
        return 0.0, (1 if place == BAR else -1) * (0.8 + along * WIDE), RIM + (layer + 0.5) * THICK
    x, edge = foot_of(place)
    return x, edge * (EDGE - (along + 0.5 + layer % 2 / 2) * WIDE), (layer + 0.5) * THICK


def checker(spot: Vector, colour: Colour, on_edge: bool = False) -> list[Solid]:
    """Return a disc, with a second on it for a turned face."""
    turn = rotation(roll=np.pi / 2 if on_edge else 0.0)
    face = (222, 214, 196) if colour == WHITE else (78, 78, 92)
    return [
        Solid("cylinder", (WIDE, WIDE, THICK), colour, spot, turn),
        Solid("cylinder", (0.6 * WIDE, 0.6 * WIDE, THICK + 0.03), face, spot, turn),
    ]


class BackgammonLooks(Looks):
    """Checkers move one at a time. Above the board is the latest move, and what it was worth."""

    viewpoint, close_up, speed = Viewpoint((0.55, -13.0, 26.0), (0.55, 0.3, 0.0)), 22.0, 0.25
    key = (
        "The near side moves from point 24 to point 1, and the return and success are its own. A "
        "move is numbered as its player sees the board. Its value is the points that they expect."
    )

    def fixed(self) -> Drawing:
        def box(x: float, y: float, width: float, depth: float, top: float, ink: Colour) -> Solid:
            return Solid("box", (width, depth, top + 0.4), ink, (x, y, top / 2 - 0.2))

        walls = (-6.75, 0.5), (0.0, 1.0), (6.75, 0.5), (8.35, 0.5)
        drawing: Drawing = {
            "frame": [
                box(0, 0, 13, 2 * EDGE, -0.04, FELT),
                box(TRAY_X, 0, 1.1, 2 * EDGE, -0.04, TRAY),
                box(TRAY_X, 0, 1.1, 1.2, RIM, WOOD),
                *(box(x, 0, width, 2 * EDGE, RIM, WOOD) for x, width in walls),
                *(box(0.8, edge * (EDGE + 0.35), 15.6, 0.7, RIM, WOOD) for edge in (-1, 1)),
            ]
        }
        for point in range(1, BAR):
            x, edge = foot_of(point)
            tip = x, edge * (EDGE - 4.6), 0.01
            sides = [((x + half, edge * EDGE, 0.01), tip) for half in (-0.49, 0.49)]
            drawing[f"point {point}"] = Patch(np.array(sides), POINTS[point % 2], 1.0)
            drawing[f"number {point}"] = Label(
                str(point), (x, edge * (EDGE + 0.4) - 0.25, RIM), 0.6
            )
        return drawing

    @staticmethod
    def action_names(spec: Spec, observation: Floats) -> Sequence[str]:
        board, dice = np.split(observation.astype(np.int8), [PLACES])
        names = [rules.notation(board, play) for play in rules.legal_plays(board, dice)]
        return (*names, *spec.action_names[len(names) :])

    def glide(self, before: Data, after: Data, share: float) -> Data:
        return after | {"share": share}

    def draw(self, now: Snapshot) -> Drawing:
        look, solids = now.look, list[Solid]()
        colours = (WHITE, BLACK) if look["black"] else (BLACK, WHITE)  # the far side's first
        board, dice, near, played = look["board"], look["dice"], look["near"], look["played"]
        if len(played) and "share" in look:
            done, share = divmod(min(look["share"], 0.999) * len(played), 1)
            played = played[: int(done) + 1]
            dice, near = played[-1, PLACES:ACTION], bool(played[-1, BY_NEAR_SIDE])
            board, lifted = _under_way(played[-1], share)
            solids += checker(lifted, colours[near]) if lifted else []
        for place, count in enumerate(board.tolist()):
            for number in range(abs(count)):
                held = (place, number + 1) == (look.get("held"), count)
                colour = GOAL if held else colours[count > 0]
                solids += checker(spot_of(place, number), colour, place >= OFF)
        over = np.abs(board[OFF:]).max() == CHECKERS
        words = now.ending[0] if now.ending else _in_words(played, look["black"], now.notes.values)
        return {
            "checkers": solids,
            "dice": None if over else [*_dice(dice, near, colours[near], colours[not near])],
            "words": Label(words, (0.55, EDGE + 1.4, RIM), 0.8) if words else None,
        }


def _under_way(move: Array, share: float) -> tuple[Array, Vector | None]:
    """Return the near side's view at a share of a move, and where any checker is in the air."""
    board, near = move[:PLACES].astype(np.int8), move[BY_NEAR_SIDE]
    steps = rules.steps_of(rules.legal_plays(board, move[PLACES:ACTION])[move[ACTION]])
    lifted, (done, share) = None, divmod(share * len(steps), 1)
    for source, target in steps[: int(done)]:
        rules.move_checker(board, source, target)
    if steps:
        source, target = steps[int(done)]
        board[source] -= 1
        start, end = (spot_of(n if near else TURN[n], max(board[n], 0)) for n in (source, target))
        x, y, z = np.add(start, np.subtract(end, start) * share * share * (3 - 2 * share))
        lifted = x, y, z + 1.2 * np.sin(np.pi * share)
    return board if near else rules.turned(board), lifted


def _dice(dice: Array, near: bool, colour: Colour, ink: Colour) -> Iterator[Solid]:
    """Each player throws on their own right."""
    for offset, count in zip((-0.6, 0.6), dice, strict=True):
        x = offset + (3.5 if near else -3.5)
        yield Solid("box", (0.8, 0.8, 0.8), colour, (x, 0.0, 0.4))
        pips = [(sign * a, sign * b) for a, b in PAIRS_OF_PIPS[: count // 2] for sign in (1, -1)]
        for a, b in pips + [(0, 0)] * (count % 2):
            yield Solid("cylinder", (0.18, 0.18, 0.04), ink, (x + 0.22 * a, 0.22 * b, 0.8))


def _in_words(played: Array, black: bool, values: Floats | None) -> str:
    """Name a step's moves. The controller's is the first, and `values` may be of another step's."""
    words = []
    for move in played:
        board, (high, low), action = move[:PLACES], move[PLACES:ACTION], move[ACTION]
        plays = rules.legal_plays(board, move[PLACES:ACTION])
        side = "Black" if move[BY_NEAR_SIDE] == black else "White"
        words.append(f"{side} {high}-{low}: {rules.notation(board, plays[action])}")
        if values is not None and (len(values), values.argmax()) == (len(plays), action):
            words[-1] += f"  ({values[action]:+.2f})"
        values = None
    return "     ".join(words)
