"""Tells a viewer what a controller knows, and takes the viewer's changes to its parameters."""

import time
from collections import deque
from contextlib import suppress
from typing import Any

import msgspec
import numpy as np
from msgspec.structs import replace

from robosim.arrays import Data
from robosim.errors import BadInput
from robosim.learning.controller import Controller, Step, TrialLearner, View
from robosim.learning.explaining import Account
from robosim.learning.parameters import Parameters, Ramp
from robosim.training.loop import EnvBatch
from robosim.training.plan import retuned
from robosim.training.progress import Progress
from robosim.views.narration import narrator_for
from robosim.world.overlay import nested, value_at

INTERVAL = 0.3  # seconds between tables
ERROR_STEPS = 32  # of each interval, over which the TD error is averaged
MAX_ENTRIES = 300_000  # a larger table is not sent
MOST_NAMES = 1000  # of an axis's bins, or of a table's columns
MOST_NOTES = 500  # in one message
# Notes that belong with the robot's every step. The rest are sent only as they now stand.
FLEETING = (
    *("option", "option_number", "subgoal", "route", "belief", "particles"),
    *("state", "values", "choice", "firing"),
)


class Broadcast:
    """A training listener that publishes a controller's table and notes to the service.

    It sends nothing until a reply says that the world is watched. While the viewer sets the pace,
    it sends each step explained, once the next has been chosen.
    """

    def __init__(self, progress: Progress) -> None:
        self._progress = progress
        self._narrator: Any = None  # of the watched batch's controller
        self._batch: EnvBatch | None = None
        self._due = 0.0
        self._sending = self._fleeting = False
        self._account: Account | None = None
        self._explained: Data = {}  # the notes on the latest step, if it was explained
        self._notes: deque[tuple[int, Data]] = deque(maxlen=MOST_NOTES)
        self._errors: list[np.ndarray] = []
        self._has_errors = False  # a controller with no TD error leaves them all at 0
        self._slices: dict[tuple[Controller, int], Any] = {}

    def __call__(self, batch: EnvBatch, step: Step) -> None:
        if "watched" not in batch.reply:
            return
        if step.before.observation.shape != step.after.observation.shape:
            return  # a viewer has only just come, and the reply before had no observations
        if batch is not self._batch:
            self._watch(batch)
        if len(self._errors) < ERROR_STEPS:
            self._errors.append(self._narrator.errors.copy())
        if self._account:
            updates = msgspec.to_builtins(self._account.take_updates(), enc_hook=np.generic.item)
            self._explained = self._notes_now() | {"updates": updates}
        if step.ended[0] and isinstance(batch.controller, TrialLearner):
            self._due = 0.0
            self.publish()  # before it stops to think
            self._due = 0.0
        elif self._account:
            return
        elif time.monotonic() > self._due:
            self.publish()
        elif self._fleeting:
            notes = self._notes_now()
            kept = {key: np.asarray(notes[key]).tolist() for key in FLEETING if key in notes}
            self._notes.append((batch.reply["watched"], kept))

    def publish(self) -> None:
        """Send what is known, and take any changes. Call this during a pause too, for tuning."""
        batch, progress = self._batch, self._progress
        if batch is None or self._sending or batch.world not in batch.world.client.worlds:
            return
        self._sending = True  # a slow reply would bring us here again
        reply = batch.world.ask("publish", insight=self._insight(batch))
        self._sending = False
        self._explain(reply["paced"])
        for key, value in reply["parameters"].items():
            with suppress(BadInput):
                progress.agent.parameters = retuned(progress.agent.parameters, nested(key, value))
                progress.changes.append({"step": progress.steps, "key": key, "value": value})
        for edit in reply["edits"]:
            progress.changes.append({"step": progress.steps, "key": "world", "value": edit})

    def _watch(self, batch: EnvBatch) -> None:
        self._explain(False)
        self._batch, self._narrator = batch, narrator_for(batch.controller)

    def _explain(self, wanted: bool) -> None:
        if self._account and not wanted:
            self._account.close()
            self._account, self._explained = None, {}
        elif wanted and self._batch and not self._account:
            self._account = Account(self._narrator, self._acted)

    def _acted(self, view: View) -> None:
        assert self._account
        if slices := self._slices_now():
            row = slices.state_of(slices.pairs[0], view.observation)
            self._account.choices = [replace(choice, row=row) for choice in self._account.choices]
        self.publish()

    def _slices_now(self) -> Any:
        """Under `auto` a slice is shown. So that it holds still, it is chosen anew only rarely."""
        key = self._narrator.controller, self._progress.steps.bit_length()
        if key not in self._slices and (slices := self._narrator.slices()):
            self._slices[key] = slices
        return self._slices.get(key)

    def _notes_now(self) -> Data:
        notes = self._narrator.notes()
        if slices := self._slices_now():  # the traces are on tiles, which are not drawn
            notes = {key: value for key, value in notes.items() if key != "traces"}
            notes |= slices.notes(slices.pairs[0])
        return notes

    def _insight(self, batch: EnvBatch) -> Data:
        agent, controller = self._progress.agent, batch.controller
        notes = (self._explained or self._notes_now()) | {"acts_again": True}
        if self._account:
            notes["choices"] = msgspec.to_builtins(self._account.choices, enc_hook=np.generic.item)
            if "option" in notes:  # the choice may have begun another
                now = self._narrator.notes()
                notes["next"] = {key: now[key] for key in ("option", "subgoal") if key in now}
        self._fleeting |= not notes.keys().isdisjoint(FLEETING)
        settings = tunable(type(controller), agent.parameters, agent.phase)
        insight = {
            "steps": self._progress.steps,
            "phase": agent.phase,
            "parameters": settings | {"abstraction": getattr(agent.parameters, "abstraction", "")},
        }
        for key, setting in settings.items():
            if key.endswith("epsilon"):
                epsilon = controller.now(msgspec.convert(setting, float | Ramp))
                insight["epsilon"] = min(1.0, epsilon)
        if self._errors and controller.learning:
            error = float(np.abs(np.concatenate(self._errors)).mean())
            self._has_errors |= error > 0
            insight["error"] = error if self._has_errors else None
        if time.monotonic() < self._due:
            notes = {key: value for key, value in notes.items() if key != "floor"}
        else:
            insight |= _table_of(self._narrator, self._slices_now(), "allowed" in batch.reply)
            notes |= {"table": insight.pop("title", ""), "meaning": self._narrator.meaning}
            if not self._narrator.has_states:
                notes["sees"] = self._narrator.sees()
            if log := self._narrator.trial_log():
                notes["trials"] = msgspec.to_builtins(log)
            self._due = time.monotonic() + INTERVAL
        insight["notes"] = [*self._notes, (batch.reply.get("watched", 0), notes)]
        self._notes.clear()
        self._errors.clear()
        return insight


def tunable(kind: type[Controller], parameters: Parameters, phase: str) -> Data:
    """Return the settings that a viewer may change in a phase, by their dotted keys."""
    settings, found = msgspec.to_builtins(parameters), {}
    for key in kind.tunable(parameters, phase):
        with suppress(KeyError):
            found[key] = value_at(settings, key)
    return found


def _table_of(narrator: Any, slices: Any, masks: bool) -> Data:
    """Return the table that is learning. Where the world `masks` actions, say which were tried."""
    controller = narrator.controller
    shown = slices.view(slices.pairs[0]) if slices else narrator.learning_view()
    q, visits = (controller.agent.tables.get(name) for name in ("q", "visits"))
    if not shown and q is not None and q.ndim == 3 and not getattr(controller, "survey", None):
        table: Data = {"q": q[0]}
        if visits is not None and visits.shape == q.shape:
            table["visited"] = visits[0] > 0 if masks else visits[0].any(axis=1)
        return table if q[0].size <= MAX_ENTRIES else {}
    if not (shown := shown or next(iter(narrator.table_views()), None)):
        return {}
    title, abstraction, values, counts, choices = shown
    # The viewer already has the axes of the scene's own abstraction.
    axes = () if abstraction.declaration == controller.spec.abstraction else abstraction.axes
    most_names = max([len(choices), *(bins.count for bins in axes)])
    if values.size > MAX_ENTRIES or most_names > MOST_NAMES:
        return {}
    return {
        "q": values,
        "visited": None if counts is None else counts.any(axis=1),
        "axes": [(bins.axis.label, [*map(bins.words, range(bins.count))]) for bins in axes],
        "choices": choices,
        "title": title,
    }
