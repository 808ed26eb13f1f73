"""A film of the same test episode, played early in learning and at its end."""

import math
from collections.abc import Iterator
from contextlib import closing
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.font_manager import findfont
from PIL import Image, ImageDraw, ImageFont

from robosim import palette
from robosim.errors import BadInput, Failure
from robosim.learning.replay import Replay
from robosim.runs.atomic import replacing
from robosim.text import one_line
from robosim.world.camera import Camera, photograph
from robosim.world.looks import Snapshot, Timeline, ending_of, engine_of, looks_of
from robosim.world.telemetry import Notes

WIDTH, HEIGHT, CAPTION = 448, 352, 48  # of one panel, in pixels
ROW = 11  # pixels, of a timeline
MOST_FRAMES = 170
FRAME_RATE = 12.5
LAST_FRAME_SECONDS = 1.6
SUFFIXES = (".gif", ".mp4")


def check_film_path(path: Path) -> None:
    if path.suffix.lower() not in SUFFIXES:
        raise BadInput(f"--out {path}: a film's name ends in {' or '.join(SUFFIXES)}")
    if path.suffix.lower() == ".mp4":
        _ffmpeg()


def _ffmpeg() -> Any:
    try:
        import imageio_ffmpeg

        imageio_ffmpeg.get_ffmpeg_exe()
    except (ImportError, RuntimeError) as error:
        raise Failure(f"an .mp4 needs imageio-ffmpeg, and a .gif does not: {error}") from None
    return imageio_ffmpeg


def write_film(path: Path, replays: dict[str, Replay]) -> None:
    """Play captioned replays side by side. The last one sets the film's length."""
    last = list(replays.values())[-1]
    each = looks_of(last.spec, last.scenery).frames_per_step
    length, dt = (len(last.looks) - 1) * each, last.spec.dt / each
    stride = max(math.ceil(length / MOST_FRAMES), int(1 / FRAME_RATE / dt) if dt else 1, 1)
    instants = range(0, length + stride, stride)
    panels = [list(_panel(title, replay, instants)) for title, replay in replays.items()]
    frames = list(zip(*panels, strict=True))
    with replacing(path) as draft:
        if path.suffix.lower() == ".mp4":
            size = WIDTH * len(panels), HEIGHT + CAPTION
            with closing(_ffmpeg().write_frames(str(draft), size, fps=FRAME_RATE)) as writer:
                writer.send(None)
                for frame in frames + [frames[-1]] * round(LAST_FRAME_SECONDS * FRAME_RATE):
                    writer.send(_joined(frame))
            return
        colours = _palette(_joined(frames[0] + frames[len(frames) // 2] + frames[-1]))
        first, *rest = (
            Image.fromarray(_joined(frame)).quantize(palette=colours, dither=Image.Dither.NONE)
            for frame in frames
        )
        durations = [1000 / FRAME_RATE] * len(rest) + [1000 * LAST_FRAME_SECONDS]
        first.save(
            draft, save_all=True, append_images=rest, duration=durations, loop=0, optimize=False
        )


def _panel(title: str, replay: Replay, instants: range) -> Iterator[BytesIO]:
    """Yield one replay's pictures as PNG. Unpacked, a film's would take up to 240 MB."""
    font, packed = ImageFont.truetype(findfont("DejaVu Sans"), 15), BytesIO()
    looks = looks_of(replay.spec, replay.scenery)
    last = (len(replay.looks) - 1) * looks.frames_per_step
    camera, noted = Camera(WIDTH, HEIGHT, looks.fixed()), []
    for look in replay.looks:
        noted.append(({k: v for k, v in look.items() if k != "notes"}, Notes.of(look["notes"])))
    for instant in instants:
        if instant - instants.step < last:  # after its end, the last picture stays
            gone = min(instant, last) / looks.frames_per_step  # in steps
            look, notes = noted[step := math.ceil(gone)]
            if gone < step:
                look = looks.glide(noted[step - 1][0], look, gone % 1)
            ending = ending_of(replay.spec, replay.outcome) if instant >= last else None
            now = Snapshot(look, noted[:step], notes, ending)
            picture = Image.new("RGB", (WIDTH, HEIGHT + CAPTION), palette.LIGHT)
            picture.paste(Image.fromarray(photograph(camera, looks, now)), (0, CAPTION))
            pen = ImageDraw.Draw(picture)
            pen.text((WIDTH / 2, 6), one_line(title, 48), palette.DARK, font, anchor="ma")
            pen.text((WIDTH / 2, 27), *_status(replay, gone), font, anchor="ma")
            if timeline := looks.timeline([*(it for it, _ in noted[:step]), look]):
                _draw_timeline(pen, timeline, font.font_variant(size=ROW - 1))
            corner = WIDTH - 4, picture.height - 3
            pen.text(corner, engine_of(replay.spec), palette.WALL, anchor="rd", font_size=12)
            picture.save(packed := BytesIO(), "PNG", compress_level=1)
        yield packed


def _draw_timeline(pen: ImageDraw.ImageDraw, timeline: Timeline, font: Any) -> None:
    """Draw bars along the foot of a panel."""
    top, left = CAPTION + HEIGHT - ROW * len(timeline.rows) - 4, 88
    scale = (WIDTH - left - 12) / timeline.seconds
    pen.rectangle((0, top - 4, WIDTH, CAPTION + HEIGHT), palette.LIGHT)
    for row, name in enumerate(timeline.rows):
        pen.text((6, top + ROW * row - 1), one_line(name, 14), palette.DARK, font)
    for row, start, end in timeline.bars():
        y = top + ROW * row
        pen.rectangle((left + scale * start, y + 2, left + scale * end, y + ROW - 2), palette.TRAIL)


def _palette(samples: np.ndarray) -> Image.Image:
    """One for all frames keeps still parts from flickering, and the file small. Greys stay grey."""
    found = Image.fromarray(samples).quantize(220, Image.Quantize.MAXCOVERAGE)
    inks = np.reshape(found.getpalette() or [], (-1, 3))
    found.putpalette([*inks[inks.min(axis=1) < 240].flat, *np.r_[255, 243:30:-7].repeat(3)])
    return found


def _joined(pictures: tuple[BytesIO, ...]) -> np.ndarray:
    return np.hstack([np.asarray(Image.open(picture)) for picture in pictures])


def _status(replay: Replay, gone: float) -> tuple[str, palette.Colour]:
    spec, notes = replay.spec, replay.looks[step := math.ceil(gone)]["notes"]
    clock = f"{gone * spec.dt:.1f} s" if spec.dt else f"step {step}"
    if gone == len(replay.looks) - 1 and (ending := ending_of(spec, replay.outcome)):
        return f"{clock}: {ending[0]}", ending[1]
    if "option" in notes:
        return f"{clock}: {one_line(str(notes['option']), 36)}", palette.of_notes(notes)
    return clock, palette.WALL
