"""Tells a service's lobby how a run is going. With no lobby, nothing is sent."""

import math
import time
from contextlib import suppress
from pathlib import Path

from robosim.arrays import Data
from robosim.client.connection import Client
from robosim.client.introduction import LONGEST
from robosim.client.protocol import MOST_REPORTED
from robosim.errors import Failure
from robosim.runs.folder import StoredRun
from robosim.text import one_line
from robosim.training.evaluation import practice_phases

INTERVAL = 0.5  # seconds


class Reporting:
    """The reports of one run. `sent` is how many of its episodes the lobby has had."""

    def __init__(self, client: Client, run: StoredRun, sent: int = 0) -> None:
        self._client, self._run, self._sent, self._due = client, run, sent, 0.0
        self._only_practice = practice_phases(run.plan)[-1]

    def update(self) -> None:
        if self._client.attendance.in_lobby and time.monotonic() > self._due:
            self._due = time.monotonic() + INTERVAL
            self._client.post(self._report())

    def finish(self, stage: str, **more: object) -> None:
        """Wait for this report to arrive, since it may be the last thing that the process does."""
        if self._client.attendance.in_lobby:
            with suppress(Failure):
                self._client.request(self._report() | {"stage": stage, **more})

    def _report(self) -> Data:
        run, progress = self._run, self._run.progress
        new = progress.history.episodes[self._sent :][-MOST_REPORTED:]
        self._sent = len(progress.history)
        tests = progress.tests if self._only_practice else []
        return {
            "op": "report",
            "controller": one_line(Path(run.plan.name).name, LONGEST),
            "steps": int(progress.steps),
            "episodes": self._sent,
            "seconds": max(0.0, progress.seconds),
            "share": 1.0 if run.finished else min(1.0, progress.share_of(run.plan.budget)),
            "latest": [
                (score, length, None if math.isnan(success) else bool(success))
                for score, length, success in new[["return", "length", "success"]].tolist()
            ],
            "tested": tests[-1].success_rate if tests else None,
        }
