"""Tells a viewer what a controller knows, and takes the viewer's changes to its parameters."""

import time
from contextlib import suppress

import msgspec
import numpy as np

from robosim.errors import BadInput
from robosim.learning.controller import Step
from robosim.learning.loop import Lane
from robosim.learning.plan import retuned
from robosim.learning.training import Progress

INTERVAL = 0.2  # seconds between messages
MAX_ENTRIES = 100_000  # a larger table is not sent


class Broadcast:
    """A training listener. It sends nothing until a reply says that the world is watched."""

    def __init__(self, progress: Progress) -> None:
        self._progress = progress
        self._lane: Lane | None = None
        self._due = 0.0

    def __call__(self, lane: Lane, step: Step) -> None:
        if "watched" in lane.reply:
            self._lane = lane
            self.publish()

    def publish(self) -> None:
        """Also call this while a step is held, so that a paused run can still be tuned."""
        lane, progress = self._lane, self._progress
        if (
            lane is None
            or time.monotonic() < self._due
            or lane.world not in lane.world.client.worlds
        ):
            return
        self._due = np.inf  # no second message while this one is under way
        mind, controller = progress.mind, lane.controller
        insight = {
            "steps": progress.steps,
            "seconds": progress.seconds,
            "phase": mind.phase,
            "parameters": msgspec.to_builtins(mind.parameters),
            "epsilon": controller.epsilon,
            "error": float(np.abs(controller.errors).mean()),
            "notes": controller.notes(),
        }
        if "q" in mind.tables and mind.tables["q"][0].size <= MAX_ENTRIES:
            insight["q"] = mind.tables["q"][0]
        changes = lane.world.ask("publish", insight=insight)["parameters"]
        for key, value in changes.items():
            with suppress(BadInput):
                mind.parameters = retuned(mind.parameters, {key: value})
                progress.changes.append({"step": progress.steps, "key": key, "value": value})
        self._due = time.monotonic() + INTERVAL
