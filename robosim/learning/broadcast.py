"""Tells a viewer what a controller knows, and takes the viewer's changes to its parameters."""

import time
from collections import deque
from contextlib import suppress

import msgspec
import numpy as np

from robosim.arrays import Data
from robosim.errors import BadInput
from robosim.learning.controller import Controller, Step
from robosim.learning.loop import Lane
from robosim.learning.plan import retuned
from robosim.learning.progress import Progress
from robosim.learning.tabular import Tabular
from robosim.learning.tabular.slices import Slices

INTERVAL = 0.3  # seconds between tables
ERROR_STEPS = 32  # of each interval, over which the TD error is averaged
MAX_ENTRIES = 300_000  # a larger table is not sent
MOST_NAMES = 1000  # of an axis's bins, or of a table's columns
MOST_NOTES = 500  # in one message
# Notes that belong with the robot's every step. The rest are sent only as they now stand.
FLEETING = (
    "option",
    "option_number",
    "subgoal",
    "belief",
    "particles",
    "state",
    "values",
    "firing",
)


class Broadcast:
    """A training listener. It sends nothing until a reply says that the world is watched."""

    def __init__(self, progress: Progress) -> None:
        self._progress = progress
        self._lane: Lane | None = None
        self._due = 0.0
        self._sending = self._paced = self._fleeting = False
        self._notes: deque[tuple[int, Data]] = deque(maxlen=MOST_NOTES)
        self._errors: list[np.ndarray] = []
        self._slices: dict[tuple[Controller, int], Slices] = {}

    def __call__(self, lane: Lane, step: Step) -> None:
        if "watched" not in lane.reply:
            return
        self._lane = lane
        if len(self._errors) < ERROR_STEPS:
            self._errors.append(lane.controller.errors.copy())
        if self._paced or time.monotonic() > self._due:
            self.publish()
        elif self._fleeting:
            notes = self._notes_of(lane.controller)
            kept = {key: np.asarray(notes[key]).tolist() for key in FLEETING if key in notes}
            self._notes.append((lane.reply["watched"], kept))

    def publish(self) -> None:
        """Also call this while a step is held, so that a paused run can still be tuned."""
        lane, progress = self._lane, self._progress
        if lane is None or self._sending or lane.world not in lane.world.client.worlds:
            return
        self._sending = True  # a slow reply would bring us here again
        reply = lane.world.ask("publish", insight=self._insight(lane))
        self._sending, self._paced = False, reply["paced"]
        for key, value in reply["parameters"].items():
            with suppress(BadInput):
                progress.agent.parameters = retuned(progress.agent.parameters, {key: value})
                progress.changes.append({"step": progress.steps, "key": key, "value": value})
        for edit in reply["edits"]:
            progress.changes.append({"step": progress.steps, "key": "world", "value": edit})

    def _slices_of(self, controller: Controller) -> Slices | None:
        """Under `auto` a slice is shown. So that it holds still, it is chosen anew only rarely."""
        key = controller, self._progress.steps.bit_length()
        if key not in self._slices and isinstance(controller, Tabular):
            self._slices |= {key: it} if (it := controller.slices()) else {}
        return self._slices.get(key)

    def _notes_of(self, controller: Controller) -> Data:
        notes = controller.notes()
        if slices := self._slices_of(controller):  # the traces are on tiles, which are not drawn
            notes = {key: it for key, it in notes.items() if key != "traces"}
            notes |= slices.notes(slices.pairs[0])
        return notes

    def _insight(self, lane: Lane) -> Data:
        agent, controller = self._progress.agent, lane.controller
        notes = self._notes_of(controller)
        self._fleeting |= not notes.keys().isdisjoint(FLEETING)
        insight = {
            "steps": self._progress.steps,
            "phase": agent.phase,
            "parameters": msgspec.to_builtins(agent.parameters),
            "epsilon": min(1.0, controller.epsilon),
        }
        if self._errors and controller.learning:
            insight["error"] = float(np.abs(np.concatenate(self._errors)).mean())
        if time.monotonic() < self._due:
            notes = {key: value for key, value in notes.items() if key != "floor"}
        else:
            insight |= _table_of(controller, self._slices_of(controller))
            self._due = time.monotonic() + INTERVAL
        insight["notes"] = [*self._notes, (lane.reply.get("watched", 0), notes)]
        self._notes.clear()
        self._errors.clear()
        return insight


def _table_of(controller: Controller, slices: Slices | None) -> Data:
    """Return the table called "q", or else the controller's main exhibit with what it means."""
    q, visits = (controller.agent.tables.get(name) for name in ("q", "visits"))
    if q is not None and q.ndim == 3 and not slices:
        table: Data = {"q": q[0]}
        if visits is not None and visits.shape == q.shape:
            table["visited"] = visits[0].any(axis=1)
        return table if q[0].size <= MAX_ENTRIES else {}
    exhibits = [slices.exhibit(slices.pairs[0])] if slices else controller.exhibits()
    for _, abstraction, values, counts, choices in exhibits[:1]:
        table = {"q": values, "visited": None if counts is None else counts.any(axis=1)}
        own = abstraction.axes * (abstraction.declaration != controller.spec.abstraction)
        if (
            values.size <= MAX_ENTRIES
            and max([len(choices), *(it.count for it in own)]) <= MOST_NAMES
        ):
            axes = [(it.axis.label, [it.words(n) for n in range(it.count)]) for it in own]
            return {**table, "axes": axes, "choices": choices}
    return {}
