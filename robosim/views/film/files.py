"""Writes a film's frames as a GIF or an MP4."""

import math
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from robosim.arrays import Floats
from robosim.errors import BadInput, Failure
from robosim.runs.writing import replacing
from robosim.world.looks import Looks

# JOINED: Shares a film's seconds among its episodes.

FRAME_SECONDS = 0.08
PLAYING, MOST_FOR_EARLY = 13.2, 2.8  # seconds: of all the episodes, and of each but the last
SHARE, MOST_SHARE = 0.5, 0.7  # the last episode's; it takes the larger to save it from a cut
STEP_SECONDS = 0.4  # in a world that has no clock
CLOSING = 0.3  # the share of an episode's frames that follow a cut


class Timing(NamedTuple):
    speed: int  # times real time
    shots: list[Floats]  # each frame's steps since the start; there is a cut between two shots


def timings(lengths: list[int], looks: Looks) -> list[Timing]:
    """Time episodes of so many steps. The last has first claim, and none plays slower than it."""
    step, fastest, (*early, last) = looks.spec.dt or STEP_SECONDS, looks.fastest, lengths
    slowest = _speed(last * step, PLAYING * (SHARE if early else 1), fastest)
    whole = last * step / slowest
    reserved = whole if whole <= MOST_SHARE * PLAYING else SHARE * PLAYING
    left, given = PLAYING - reserved, {}
    for done, number in enumerate(np.argsort(early)):  # the short ones leave more for the long
        seconds, lasting = min(MOST_FOR_EARLY, left / (len(early) - done)), early[number] * step
        speed = max(slowest, _speed(lasting, seconds, fastest))
        given[number] = _timing(early[number], step, speed, seconds)
        left -= min(seconds, lasting / speed)
    return [*(given[it] for it in sorted(given)), _timing(last, step, slowest, left + reserved)]


def _speed(lasting: float, seconds: float, fastest: int) -> int:
    return min(math.ceil(lasting / seconds), fastest)


def _timing(length: int, step: float, speed: int, seconds: float) -> Timing:
    """An episode that is too long even at this speed loses its middle, and never its end."""
    stride, frames = speed * FRAME_SECONDS / step, round(seconds / FRAME_SECONDS)
    needed = math.ceil(round(length / stride, 6))
    if needed <= frames + 1:
        return Timing(speed, [np.append(stride * np.arange(needed), length)])
    closing = round(CLOSING * frames)
    opening = stride * np.arange(frames - closing)
    return Timing(speed, [opening, length - stride * np.arange(closing, -1, -1)])


SUFFIXES = (".gif", ".mp4")
MOST_BYTES = 5_000_000  # of a GIF
COMMON_INKS, OTHER_INKS = 40, 88  # with fewer, edges are rougher; with more, the file is larger


class Frame(NamedTuple):
    picture: Image.Image
    seconds: float


def check_film_path(path: Path) -> None:
    if path.suffix.lower() not in SUFFIXES:
        raise BadInput(f"--out {path}: a film's name ends in {' or '.join(SUFFIXES)}")
    if path.suffix.lower() == ".mp4":
        _ffmpeg()


def write_frames(path: Path, frames: Iterable[Frame], samples: list[Image.Image]) -> None:
    """`samples` are a few pictures that between them have the film's colours."""
    with replacing(path) as draft:
        if path.suffix.lower() == ".mp4":
            _write_video(draft, frames, samples[0].size)
        else:
            _write_gif(draft, frames, _palette(samples))


def _ffmpeg() -> Any:
    try:
        import imageio_ffmpeg

        imageio_ffmpeg.get_ffmpeg_exe()
    except (ImportError, RuntimeError) as error:
        raise Failure(f"an .mp4 needs imageio-ffmpeg, and a .gif does not: {error}") from None
    return imageio_ffmpeg


def _write_video(path: Path, frames: Iterable[Frame], size: tuple[int, int]) -> None:
    with closing(_ffmpeg().write_frames(str(path), size, fps=1 / FRAME_SECONDS)) as writer:
        writer.send(None)
        for picture, seconds in frames:
            for _ in range(round(seconds / FRAME_SECONDS)):
                writer.send(picture.tobytes())


def _write_gif(path: Path, frames: Iterable[Frame], inks: Image.Image) -> None:
    """A film that is too large loses frames, evenly, until it fits. Its pauses stay."""
    kept = [
        Frame(picture.quantize(palette=inks, dither=Image.Dither.NONE), seconds)
        for picture, seconds in frames
    ]
    pauses = [n for n, it in enumerate(kept) if it.seconds > FRAME_SECONDS]
    starts, count = np.cumsum([0, *(it.seconds for it in kept)]), len(kept)
    while True:
        shown = np.union1d(np.linspace(0, len(kept) - 1, count).round(), pauses).astype(int)
        first, *rest = (kept[n].picture for n in shown)
        durations = np.diff(1000 * starts[[*shown, -1]]).round().tolist()
        first.save(
            path, save_all=True, append_images=rest, duration=durations, loop=0, optimize=True
        )
        if (size := path.stat().st_size) <= MOST_BYTES or count == 1:
            return
        count = max(1, int(0.95 * count * MOST_BYTES / size))


def _palette(samples: list[Image.Image]) -> Image.Image:
    """One for all frames keeps still parts from flickering. Broad areas keep their own colours."""
    sheet = Image.fromarray(np.vstack([np.asarray(it) for it in samples])[::2, ::2])
    common = sorted(sheet.getcolors(sheet.width * sheet.height) or [])[-COMMON_INKS:]
    found = sheet.quantize(OTHER_INKS, Image.Quantize.MAXCOVERAGE)
    found.putpalette([*np.ravel([ink for _, ink in common]), *(found.getpalette() or [])])
    return found
