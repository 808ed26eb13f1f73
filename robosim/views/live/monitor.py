"""The view of `robosim serve --watch`: a lobby of students, and the world of one of them."""

import itertools
import time
from pathlib import Path

from robosim.client.access import Access
from robosim.client.introduction import own_name
from robosim.client.protocol import LONGEST_HOLD
from robosim.views.live.child import Link
from robosim.views.live.display_tab import FOLLOW, FULL
from robosim.views.live.guards import open_page
from robosim.views.live.lobby import Lobby, Row
from robosim.views.live.series import Try
from robosim.views.live.viewer import Viewer

LIST_SECONDS = 0.5
MOST_COMPARED = 3
OWN_PAGE = "They have a page of their own on this world, so it is not shown here."
NO_WORLD = "They have no world open. The Convergence tab has their curves."
CANNOT_WAIT = f"Their client would give up waiting, so it gets one step every {LONGEST_HOLD:g} s."


class Monitor:
    def __init__(self, viewer: Viewer, key: str) -> None:
        self._viewer, self._key, self._name = viewer, key, own_name()
        self._lobby = Lobby(viewer.page, viewer.controls, self._pick)
        self._rows: dict[int, Row] = {}  # by the students' numbers
        self._paused: set[int] = set()
        self._shown: Row | None = None
        self._listed, self._numbers = 0.0, itertools.count(2)
        viewer.display.paces.options = (FULL, FOLLOW)
        viewer.card.doing = "Waiting"

    def tick(self) -> None:
        self._viewer.tick()
        if self._viewer.page.gone:
            self._paused.clear()
            self._viewer.choose_pace(FULL)
            self._viewer.leave()
        if self._note_pause() or time.monotonic() > self._listed + LIST_SECONDS:
            self._list()
            if self._shown and self._viewer.page.get_clients():
                self._show(self._shown)
            self._lobby.draw(self._rows.values(), self._shown, self._paused)

    def _note_pause(self) -> bool:
        """Pause acts on the student on show, and so does driving. Return whether that changed."""
        pace, before = self._viewer.pace, set(self._paused)
        pace.paused &= bool(self._shown and self._shown.facts["present"])
        if self._shown:
            held = self._shown.facts["present"] and (pace.paused or self._viewer.hands.teleop)
            (self._paused.add if held else self._paused.discard)(self._shown.facts["number"])
        return self._paused != before

    def _list(self) -> None:
        request = {"op": "worlds", "key": self._key, "paused": list(self._paused), "by": self._name}
        reply, now = self._viewer.client.request(request), time.monotonic()
        seconds, self._listed = min(now - self._listed, LONGEST_HOLD), now
        old, self._rows = self._rows, {}
        for facts in reply["students"]:
            number = facts["number"]
            worlds = [it for it in reply["worlds"] if it["student"] == number]
            self._rows[number] = old.get(number) or Row()
            self._rows[number].take(facts, worlds, seconds * (number not in self._paused))
        self._paused &= {it["number"] for it in reply["students"] if it["present"]}
        if self._rows and not (self._shown and self._shown.facts["number"] in self._rows):
            self._pick(next(iter(self._rows.values())).name)

    def _pick(self, name: str) -> None:
        """A student is slowed only on purpose, so the pace does not pass on to the next."""
        for row in [it for it in self._rows.values() if it.name == name and it is not self._shown]:
            self._viewer.clear()
            self._note_pause()
            self._shown, self._listed = row, self._listed - LIST_SECONDS
            self._viewer.pace.paused = row.facts["number"] in self._paused
            self._viewer.choose_pace(FULL)

    def _show(self, row: Row) -> None:
        viewer, card, paused = self._viewer, self._viewer.card, self._viewer.pace.paused
        if viewer.convergence.now is not row.run:
            viewer.clear()
            self._compare(row.run)
        own_page = any(it["own_page"] for it in row.worlds)
        crawls = paused and not all(it["waits"] for it in row.worlds)
        gone = not row.facts["present"]
        card.title, card.doing = f"{row.name}: {row.title}", row.stage.capitalize()
        card.remark = OWN_PAGE * own_page or CANNOT_WAIT * crawls or NO_WORLD * gone
        if own_page and viewer.player.shown:
            viewer.clear()
        elif gone and viewer.feed:  # a crashed client's world stays open for a while
            viewer.leave()
        elif not (own_page or viewer.hands.teleop):
            self._follow(row)

    def _follow(self, row: Row) -> None:
        """Show a student's oldest world, but not one that they have left idle for another."""
        viewer = self._viewer
        tokens = [it["world"] for it in row.worlds if it["started"]]
        if row.stage == "running" and not (viewer.pace.paused and viewer.feed):
            tokens = [it["world"] for it in row.worlds if it["active"]] or tokens
        if tokens and not (viewer.feed and viewer.feed.token in tokens):
            viewer.show(tokens[0])

    def _compare(self, run: Try) -> None:
        """Put a student's curves over those of the last few who were looked at."""
        tries, run.number = self._viewer.convergence.tries, next(self._numbers)
        kept = [it for it in tries if it is not run and it.episodes][:MOST_COMPARED]
        tries.clear()
        tries.extend([run, *kept])


def serve_page(link: Link, address: str, key: str, keys: Path | None, port: int) -> None:
    """Run in a child of the service, so that drawing never holds up its routing."""
    with open_page(port) as page, Access(address, keys) as access:
        access.client.timeout = 150  # a world's worker may be slow over someone else's request
        monitor = Monitor(Viewer(page, access.client, FULL), key)
        link.send("serving", page.url)
        while True:
            monitor.tick()
