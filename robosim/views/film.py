"""A film of the same test episode, played early in learning and at its end."""

import math
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import imageio.v2 as imageio
import numpy as np
from matplotlib.font_manager import findfont
from PIL import Image, ImageDraw, ImageFont

from robosim import palette
from robosim.errors import BadInput
from robosim.learning.replay import Replay
from robosim.runs.atomic import replacing
from robosim.worlds.pictures import photographer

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
    frames = list(_frames(replays))
    with replacing(path) as draft:
        if path.suffix.lower() == ".mp4":
            held = frames + [frames[-1]] * round(LAST_FRAME_SECONDS * FRAME_RATE)
            imageio.mimwrite(draft, [np.asarray(frame) for frame in held], fps=FRAME_RATE)
            return
        # One palette for all frames keeps still parts from flickering, and the file small.
        samples = np.concatenate([frames[0], frames[len(frames) // 2], frames[-1]])
        colours = Image.fromarray(samples).quantize(255, Image.Quantize.MAXCOVERAGE)
        first, *rest = (
            frame.quantize(palette=colours, dither=Image.Dither.NONE) for frame in frames
        )
        durations = [1000 / FRAME_RATE] * len(rest) + [1000 * LAST_FRAME_SECONDS]
        first.save(
            draft, save_all=True, append_images=rest, duration=durations, loop=0, optimize=False
        )


def _frames(replays: dict[str, Replay]) -> Iterator[Image.Image]:
    last = list(replays.values())[-1]
    steps, dt = len(last.looks) - 1, last.spec.dt
    stride = max(math.ceil(steps / MOST_FRAMES), int(1 / FRAME_RATE / dt) if dt else 1, 1)
    font = ImageFont.truetype(findfont("DejaVu Sans"), 15)
    with ExitStack() as stack:
        photographs = [
            stack.enter_context(photographer(it.spec.kind, it.scenery, WIDTH, HEIGHT))
            for it in replays.values()
        ]
        frame = Image.new("RGB", (WIDTH * len(replays), HEIGHT + CAPTION), palette.LIGHT)
        for step in range(0, steps + stride, stride):
            pen = ImageDraw.Draw(frame)
            for panel, (title, replay) in enumerate(replays.items()):
                if step - stride >= len(replay.looks) - 1:
                    continue  # its episode is over, and its last picture stays
                left, looks = panel * WIDTH, replay.looks[: step + 1]
                frame.paste(Image.fromarray(photographs[panel](looks)), (left, CAPTION))
                pen.rectangle((left, 0, left + WIDTH, CAPTION), palette.LIGHT)
                pen.text((left + WIDTH / 2, 6), title, palette.DARK, font, anchor="ma")
                pen.text(
                    (left + WIDTH / 2, 27), *_status(replay, len(looks) - 1), font, anchor="ma"
                )
            yield frame.copy()


def _status(replay: Replay, step: int) -> tuple[str, palette.Colour]:
    spec, notes = replay.spec, replay.looks[step]["notes"]
    clock = f"{step * spec.dt:.1f} s" if spec.dt else f"step {step}"
    if step == len(replay.looks) - 1 and replay.outcome != "running":
        success = replay.outcome in spec.successes
        words = "held to the end" if success and replay.outcome == "time-out" else replay.outcome
        return f"{clock}: {words}", palette.ROBOT if success else palette.OBSTACLE
    if "option" in notes:
        return f"{clock}: {notes['option']}", palette.of_notes(notes)
    return clock, palette.WALL
