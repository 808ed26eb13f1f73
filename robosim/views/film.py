"""A film of the same test episode, played early in learning and at its end."""

import math
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path

import imageio.v2 as imageio
import numpy as np
from matplotlib.font_manager import findfont
from PIL import Image, ImageDraw, ImageFont

from robosim import palette
from robosim.errors import BadInput
from robosim.learning.replay import Replay
from robosim.runs.atomic import replacing
from robosim.text import one_line
from robosim.world.pictures import photographer

WIDTH, HEIGHT, CAPTION = 448, 352, 48  # of one panel, in pixels
MOST_FRAMES = 170
FRAME_RATE = 12.5
LAST_FRAME_SECONDS = 1.6
SUFFIXES = (".gif", ".mp4")


def check_film_path(path: Path) -> None:
    if path.suffix.lower() not in SUFFIXES:
        raise BadInput(f"--out {path}: a film's name ends in {' or '.join(SUFFIXES)}")


def write_film(path: Path, replays: dict[str, Replay]) -> None:
    """Play captioned replays side by side. The last one sets the film's length."""
    last = list(replays.values())[-1]
    length, dt = len(last.looks) - 1, last.spec.dt
    stride = max(math.ceil(length / MOST_FRAMES), int(1 / FRAME_RATE / dt) if dt else 1, 1)
    steps = range(0, length + stride, stride)
    panels = [list(_panel(title, replay, steps)) for title, replay in replays.items()]
    frames = list(zip(*panels, strict=True))
    with replacing(path) as draft:
        if path.suffix.lower() == ".mp4":
            with imageio.get_writer(draft, fps=FRAME_RATE) as writer:
                for frame in frames + [frames[-1]] * round(LAST_FRAME_SECONDS * FRAME_RATE):
                    writer.append_data(_joined(frame))
            return
        # One palette for all frames keeps still parts from flickering, and the file small.
        samples = _joined(frames[0] + frames[len(frames) // 2] + frames[-1])
        colours = Image.fromarray(samples).quantize(255, Image.Quantize.MAXCOVERAGE)
        first, *rest = (
            Image.fromarray(_joined(frame)).quantize(palette=colours, dither=Image.Dither.NONE)
            for frame in frames
        )
        durations = [1000 / FRAME_RATE] * len(rest) + [1000 * LAST_FRAME_SECONDS]
        first.save(
            draft, save_all=True, append_images=rest, duration=durations, loop=0, optimize=False
        )


def _panel(title: str, replay: Replay, steps: range) -> Iterator[BytesIO]:
    """Yield one replay's pictures as PNG. Unpacked, a film's would take up to 240 MB."""
    font, packed = ImageFont.truetype(findfont("DejaVu Sans"), 15), BytesIO()
    with photographer(replay.spec.kind, replay.scenery, WIDTH, HEIGHT) as photograph:
        for step in steps:
            if step - steps.step < len(replay.looks) - 1:  # after its end, the last picture stays
                looks = replay.looks[: step + 1]
                picture = Image.new("RGB", (WIDTH, HEIGHT + CAPTION), palette.LIGHT)
                picture.paste(Image.fromarray(photograph(looks)), (0, CAPTION))
                pen = ImageDraw.Draw(picture)
                pen.text((WIDTH / 2, 6), one_line(title, 48), palette.DARK, font, anchor="ma")
                pen.text((WIDTH / 2, 27), *_status(replay, len(looks) - 1), font, anchor="ma")
                picture.save(packed := BytesIO(), "PNG", compress_level=1)
            yield packed


def _joined(pictures: tuple[BytesIO, ...]) -> np.ndarray:
    return np.hstack([np.asarray(Image.open(picture)) for picture in pictures])


def _status(replay: Replay, step: int) -> tuple[str, palette.Colour]:
    spec, notes = replay.spec, replay.looks[step]["notes"]
    clock = f"{step * spec.dt:.1f} s" if spec.dt else f"step {step}"
    if step == len(replay.looks) - 1 and replay.outcome != "running":
        colour = palette.ROBOT if replay.outcome in spec.successes else palette.OBSTACLE
        words = spec.outcome_in_words(replay.outcome)
        return f"{clock}: {words}", colour if spec.successes else palette.WALL
    if "option" in notes:
        return f"{clock}: {one_line(str(notes['option']), 36)}", palette.of_notes(notes)
    return clock, palette.WALL
