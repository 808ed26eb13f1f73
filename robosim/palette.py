"""The colours that every figure, film and page shares, as red, green and blue from 0 to 255."""

Colour = tuple[int, int, int]

START: Colour = (47, 111, 222)
GOAL: Colour = (255, 152, 20)
OBSTACLE: Colour = (214, 69, 65)
WALL: Colour = (120, 130, 146)
FLOOR: Colour = (236, 238, 241)
ROBOT: Colour = (22, 160, 150)
DARK: Colour = (36, 41, 51)
LIGHT: Colour = (255, 255, 255)
RAY: Colour = (40, 175, 100)
SUCCESS: Colour = (38, 176, 96)
TRAIL: Colour = (47, 111, 222)
ROUTE: Colour = (235, 90, 20)
BELIEF: Colour = (140, 60, 210)
PARTICLE: Colour = (235, 30, 160)
EARLY: Colour = (150, 150, 158)

# For options, in the order that a scene declares them. None looks like the goal or an obstacle.
OPTIONS: tuple[Colour, ...] = (
    (47, 111, 222),
    (156, 66, 200),
    (0, 150, 110),
    (140, 100, 40),
    (230, 90, 170),
    (60, 180, 220),
)

# For the live view's tries, in turn.
TRIES: tuple[Colour, ...] = (TRAIL, (230, 120, 20), *OPTIONS[1:5])

# For the robots of a crowd, in turn. Neighbours in the list differ most.
CROWD: tuple[Colour, ...] = (
    ROBOT,
    (255, 152, 20),
    (47, 111, 222),
    (230, 90, 170),
    (120, 190, 40),
    (156, 66, 200),
    (60, 190, 235),
    (235, 200, 20),
    (140, 100, 40),
    (30, 60, 140),
    (250, 140, 120),
    (20, 115, 55),
    (175, 150, 240),
    (150, 25, 90),
    (110, 220, 175),
    (90, 100, 115),
)


def of_try(number: int) -> Colour:
    return TRIES[(number - 1) % len(TRIES)]


def shares(colour: Colour) -> tuple[float, float, float]:
    """Return a colour as matplotlib and PyBullet take it."""
    return colour[0] / 255, colour[1] / 255, colour[2] / 255


def of_notes(notes: dict) -> Colour:
    """Return the colour of the trail while a controller's notes say this."""
    return OPTIONS[notes["option_number"] % len(OPTIONS)] if "option_number" in notes else TRAIL
