"""Lets a real body move, once the person at it has been warned."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from robosim.api.console import say
from robosim.client.connection import Client
from robosim.runs.transitions import TransitionLog
from robosim.training.body import Supervisor, supervised
from robosim.world.scene import Scene

WARNING_SECONDS = 3.0  # for a person at a terminal to read the warning, and stand clear


@contextmanager
def moving(
    client: Client, scene: Scene, purpose: str, log: TransitionLog | None = None
) -> Iterator[None]:
    """Let the block play a scene. If that is a real body, first say that it will move, and why."""
    if not scene.one_body:
        yield
        return

    def tell(notice: str) -> None:
        say(notice)
        for callback in client.on_notice:
            callback(notice)

    if client.device:
        drive = getattr(scene, "max_drive", 1.0)
        tell(
            f"Warning: the rig on {client.device.port} will move, {purpose}. Keep clear of it. "
            f"Ctrl-C cuts the motor, which may use {drive:.0%} of its drive (max_drive)."
        )
    else:
        tell(f"Warning: {scene.name} is a real body and will move, {purpose}. Keep clear of it.")
    if sys.stderr.isatty():
        time.sleep(WARNING_SECONDS)
    with supervised(Supervisor(tell, log.add if log else None)):
        yield


def counted(episodes: int) -> str:
    return "one episode" if episodes == 1 else f"{episodes:,} episodes"
