"""What is written over a film's view."""

from PIL.ImageDraw import ImageDraw

from robosim import palette
from robosim.views.film.layout import GAP, HEIGHT, MUTED, NIGHT, VIEW, font, shortened
from robosim.world.looks import Timeline

ROW = 12  # pixels, of a timeline


def draw_caption(pen: ImageDraw, title: str, clock: str) -> None:
    width = max(font(17, True).getlength(title), font(12).getlength(clock))
    pen.rounded_rectangle((GAP, GAP, 3 * GAP + width, GAP + 48), 7, NIGHT)
    pen.text((2 * GAP, GAP + 5), title, palette.LIGHT, font(17, True))
    pen.text((2 * GAP, GAP + 28), clock, MUTED, font(12))


def draw_ending(pen: ImageDraw, words: str, colour: palette.Colour) -> None:
    words = shortened(words, lettering := font(15, True), VIEW / 2)
    pen.rounded_rectangle(
        (GAP, GAP + 53, 3 * GAP + lettering.getlength(words), GAP + 81), 7, colour
    )
    pen.text((2 * GAP, GAP + 67), words, palette.LIGHT, lettering, "lm")


def draw_footnote(pen: ImageDraw, words: str) -> None:
    pen.rectangle((VIEW - font(11).getlength(words) - 12, HEIGHT - 18, VIEW, HEIGHT), NIGHT)
    pen.text((VIEW - 6, HEIGHT - 9), words, MUTED, font(11), "rm")


def draw_timeline(pen: ImageDraw, timeline: Timeline) -> None:
    """Draw bars along the foot of the view."""
    top, left = HEIGHT - ROW * len(timeline.rows) - 4, 96
    scale = (VIEW - left - GAP) / timeline.seconds
    pen.rectangle((0, top - 19, VIEW, HEIGHT), NIGHT)
    title = shortened(f"{timeline.title}: {timeline.key}", font(11), VIEW - 2 * GAP)
    pen.text((GAP, top - 16), title, palette.LIGHT, font(11))
    for row, name in enumerate(timeline.rows):
        pen.text((GAP, top + ROW * row), shortened(name, font(10), left - 14), MUTED, font(10))
    for row, start, end in timeline.bars():
        y = top + ROW * row
        pen.rectangle((left + scale * start, y + 3, left + scale * end, y + ROW - 2), palette.TRAIL)
