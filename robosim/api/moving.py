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
        if notice:
            say(notice)
        for callback in client.on_notice:
            callback(notice)

    body = f"the rig on {client.device.port}" if client.device else f"the body of {scene.name}"
    tell(f"Warning: {body} will move, {purpose}. Keep clear of it.\n{scene.safeguards()}".strip())
    if sys.stderr.isatty():
        time.sleep(WARNING_SECONDS)
    with supervised(Supervisor(tell, log.add if log else None)):
        yield


def counted(episodes: int) -> str:
    return "one episode" if episodes == 1 else f"{episodes:,} episodes"
