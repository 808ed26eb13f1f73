"""The view of `robosim serve --watch`: any of a service's open worlds, whoever drives it."""

import itertools
import time
from pathlib import Path
from typing import Any

import numpy as np

from robosim.client.access import Access
from robosim.text import one_line
from robosim.views.live.child import Link
from robosim.views.live.display_tab import FOLLOW, FULL
from robosim.views.live.guards import open_page
from robosim.views.live.viewer import Viewer

NONE = "No world is open"
LIST_SECONDS = 0.5


class Monitor:
    def __init__(self, viewer: Viewer, key: str) -> None:
        self._viewer, self._key = viewer, key
        self._names: dict[str, str] = {}  # by token
        self._numbers = itertools.count(1)
        self._due = self._began = 0.0
        viewer.display.paces.options = (FULL, FOLLOW)
        with viewer.display_tab:
            self._picker: Any = viewer.page.gui.add_dropdown("World", [NONE], order=-1)
        viewer.controls.on_value(self._picker, str, self._pick)
        viewer.card.doing = "Waiting"

    def tick(self) -> None:
        viewer = self._viewer
        viewer.tick()
        if feed := viewer.feed:
            run, successes = (
                viewer.convergence.now,
                np.isin(feed.spec.outcomes, feed.spec.successes),
            )
            run.seconds, run.steps = (
                time.monotonic() - self._began,
                feed.released * feed.spec.copies,
            )
            while feed.episodes:
                rows = feed.episodes.pop(0)
                run.add(np.column_stack([rows[:, :2], successes[rows[:, 2].astype(int)]]))
        if time.monotonic() > self._due:
            self._due = time.monotonic() + LIST_SECONDS
            self._list()

    def _list(self) -> None:
        worlds = self._viewer.client.request({"op": "worlds", "key": self._key})["worlds"]
        names = {
            it["world"]: self._names.get(it["world"])
            or f"{next(self._numbers)}: {one_line(it['scene'], 40)} × {it['copies']}"
            + ", training" * it["train"]
            for it in worlds
        }
        if names != self._names:
            self._names, self._picker.options = names, list(names.values()) or [NONE]
        if names and not self._viewer.feed:
            self._pick(next(iter(names.values())))

    def _pick(self, name: str) -> None:
        viewer = self._viewer
        for token in [token for token, its_name in self._names.items() if its_name == name]:
            self._picker.value, self._began, scene = name, time.monotonic(), viewer.card.title
            viewer.show(token, counting=True)
            if viewer.feed:
                viewer.card.title = viewer.feed.spec.scene
                viewer.begin_try(name, compare=scene == viewer.card.title)


def serve_page(link: Link, address: str, key: str, keys: Path | None, port: int) -> None:
    """Run in a child of the service, so that drawing never holds up its routing."""
    with open_page(port) as page, Access(address, keys) as access:
        access.client.timeout = 150  # a world's worker may be slow over someone else's request
        monitor = Monitor(Viewer(page, access.client, FULL), key)
        link.send("serving", page.url)
        while True:
            monitor.tick()
