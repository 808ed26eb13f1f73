"""transitions.csv: every step that a real body has taken in a run, written as it happens.

A checkpoint may be some steps behind, if its process was killed. A resumed run learns those first.
"""

import csv
import io
from collections.abc import Iterator

import numpy as np

from robosim.arrays import Array, Data
from robosim.errors import BadInput
from robosim.runs.folder import StoredRun
from robosim.runs.writing import cannot_write
from robosim.training.body import Transition

NAME = "transitions.csv"
# The parts of a step's reply that are kept, each with its type.
RESULTS = {"reward": float, "length": int, "score": float, "outcome": int, "terminated": int}


class TransitionLog:
    """A run's file of transitions. `step` numbers those of training, and is blank in a test.

    `ticks` is how many of the device's ticks a step took, and is 0 after a fault.
    """

    def __init__(self, run: StoredRun, training: bool) -> None:
        assert run.spec
        spec, self._path = run.spec, run.folder / NAME
        self._steps = run.progress.steps if training else None
        self._seen = [
            field.name if field.size == 1 else f"{field.name}_{part}"
            for field in spec.observation
            if field.name not in run.plan.functions.features
            for part in range(field.size)
        ]
        self._after = [f"next_{name}" for name in self._seen]
        self._command = [f"command_{field.name}" for field in spec.command]
        self._checked = False

    def add(self, transition: Transition) -> None:
        """Append a row. It is with the system when this returns, so no kill can lose it."""
        before, action, reply = transition
        if self._steps is not None:
            self._steps += 1
        chosen = [*action.tolist(), *[None] * len(self._command)]
        row = [
            self._steps,
            before["state"].item(),
            *before["observation"][0].tolist(),
            *(chosen if action.ndim == 1 else [None, *action[0].tolist()]),
            reply["final_state"].item(),
            *reply["final_observation"][0].tolist(),
            *(reply[key].astype(kind).item() for key, kind in RESULTS.items()),
            reply.get("ticks", 1),
        ]
        try:
            if not self._checked:
                self._drop_half_line()
            with self._path.open("a", encoding="utf-8", newline="") as file:
                csv.writer(file).writerows([row] if file.tell() else [self._header(), row])
        except OSError as error:
            raise cannot_write(self._path, error) from None

    def unlearned(self) -> list[Transition]:
        """Return the transitions of training that follow the run's steps, and count them in."""
        assert self._steps is not None
        try:
            rows = [row for row in self._rows() if row[0] and int(row[0]) > self._steps]
            transitions = [self._transition(iter(row[1:])) for row in rows]
        except (OSError, ValueError, StopIteration, csv.Error) as error:
            raise BadInput(
                f"{self._path}: damaged: {error or 'a row is too short'}; move it away to go on "
                "from the checkpoint"
            ) from None
        self._steps += len(transitions)
        return transitions

    def _header(self) -> list[str]:
        chosen, after = ["action", *self._command], ["next_state", *self._after]
        return ["step", "state", *self._seen, *chosen, *after, *RESULTS, "ticks"]

    def _rows(self) -> list[list[str]]:
        text = self._path.read_text("utf-8-sig") if self._path.exists() else ""
        return [row for row in csv.reader(io.StringIO(text[: text.rfind("\n") + 1])) if row][1:]

    def _transition(self, cells: Iterator[str]) -> Transition:
        def numbers(count: int) -> Array:
            return np.array([[float(next(cells) or "nan") for _ in range(count)]])

        before = {"state": np.array([int(next(cells))]), "observation": numbers(len(self._seen))}
        number, command = next(cells), numbers(len(self._command))
        reply: Data = {"final_state": np.array([int(next(cells))])}
        reply["final_observation"] = numbers(len(self._after))
        reply |= {key: np.array([kind(next(cells))]) for key, kind in RESULTS.items()}
        reply |= {"terminated": reply["terminated"] > 0, "ticks": int(next(cells))}
        reply |= {"state": reply["final_state"], "observation": reply["final_observation"]}
        return Transition(before, np.array([int(number)]) if number else command, reply)

    def _drop_half_line(self) -> None:
        """A power cut may have left one."""
        self._checked = True
        if self._path.exists():
            with self._path.open("rb+") as file:
                file.truncate(file.read().rfind(b"\n") + 1)
