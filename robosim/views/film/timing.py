"""Shares a film's seconds among its episodes."""

import math
from typing import NamedTuple

import numpy as np

from robosim.arrays import Floats
from robosim.world.looks import Looks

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
