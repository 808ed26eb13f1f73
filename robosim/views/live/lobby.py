"""The lobby of `robosim serve --watch`: a row for each student, and a click on one to see them."""

import itertools
import time
from collections.abc import Callable, Container, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from viser import ViserServer, _messages

from robosim import palette
from robosim.arrays import Data
from robosim.client.introduction import own_name
from robosim.client.private import Access
from robosim.client.processes import Link
from robosim.client.protocol import LONGEST_HOLD
from robosim.text import one_line
from robosim.views.live.controls import Controls, Markup, Slot, css, hint, tag
from robosim.views.live.display_tab import FOLLOW, FULL
from robosim.views.live.page import open_page
from robosim.views.live.tries import Try
from robosim.views.live.viewer import Viewer

WIDTH = 490  # pixels
MOST_TESTS = 1000  # that a row keeps
NOBODY = "Nobody yet"
COLUMNS = {"Student": 18, "Controller": 31, "Progress": 28, "Return": 10, "Success": 13}  # % wide

# The table is drawn anew twice a second, which a whole click might not outlast. A finger that
# scrolls the table picks nobody, since its pointer is cancelled and never comes up.
SCRIPT = """
document.onpointerdown = ({target}) => {
  const value = target.closest?.("[data-student]")?.dataset.student;
  const click = {type: "GuiUpdateMessage", uuid: "row", updates: {value}};
  document.onpointerup = () => value && __viserMutable.sendMessage(click);
};
"""
STYLE = """
.rs-lobby { width: 100%; table-layout: fixed; border-collapse: collapse; font-size: 11px }
.rs-lobby th { text-align: left; color: #5b6472; font-weight: 400 }
.rs-lobby :is(th, td) { padding: 0 4px; line-height: 18px; border-bottom: 1px solid #eceef1;
  white-space: nowrap; overflow: hidden; text-overflow: ellipsis }
.rs-lobby :is(th, td):nth-child(n + 4) { text-align: right }
.rs-lobby td { background-repeat: no-repeat; background-position: 0 100% }
.rs-lobby td:first-child { font-weight: 600 }
.rs-lobby td:is(:first-child, :nth-child(3)) { white-space: normal }
.rs-lobby tr[data-student] { cursor: pointer }
.rs-lobby .rs-shown { background: #dce8fb }
.rs-lobby .rs-absent { color: #6b7482 }
.rs-lobby .rs-paused td:nth-child(3) { color: #b3261e; font-weight: 600 }
@media (max-width: 36em) {
  .rs-lobby td { white-space: normal; line-height: 15px; padding-block: 4px }
  .rs-lobby th:first-child { width: 25% !important }
  .rs-lobby th:nth-child(2) { width: auto !important }
  .rs-lobby th:nth-child(n + 3) { width: 16% !important }
}
"""
LIST_SECONDS = 0.5
MOST_COMPARED = 3
OWN_PAGE = "They have a page of their own on this world, so it is not shown here."
NO_WORLD = "They have no world open. The Convergence tab has their curves."
CANNOT_WAIT = f"Their client would give up waiting, so it gets one step every {LONGEST_HOLD:g} s."


@dataclass
class Row:
    """A student, as the service last listed them, with the curves of their latest run."""

    facts: Data = field(default_factory=dict)
    worlds: list[Data] = field(default_factory=list)
    run: Try = field(default_factory=lambda: Try(""))
    runs: int = 0  # that they have started
    _last_test: tuple = ()  # its success and the run's stage; every report repeats it

    @property
    def name(self) -> str:
        return self.facts["name"]

    @property
    def title(self) -> str:
        parts = self.facts["run"]["controller"] or "unnamed", self.facts["scene"]
        return " on ".join(one_line(part, 64) for part in parts if part)

    @property
    def stage(self) -> str:
        stage = self.facts["run"]["stage"]
        return stage if self.facts["present"] or stage == "finished" else "left"

    def take(self, facts: Data, worlds: list[Data], seconds: float) -> None:
        """Take a new listing. `seconds` have gone by since the last, outside of any pause."""
        now = facts["run"]
        if not self.facts or self.facts["run"]["number"] != now["number"]:
            self.run, self.runs, self._last_test = Try(""), self.runs + 1, ()
        self.facts, self.worlds, run = facts, worlds, self.run
        whose = f"{self.name}, run {self.runs}" if self.runs > 1 else self.name
        run.name = ": ".join(filter(None, [whose, one_line(now["controller"], 64)]))
        run.scene, run.scored = one_line(facts["scene"], 64), facts["scored"]
        run.steps, run.share = now["steps"], now["share"] or 0.0
        run.seconds = now["seconds"] or run.seconds + (seconds if worlds else 0.0)
        if now["latest"]:
            run.episodes = max(0, now["episodes"] - len(now["latest"]))  # some may be left out
            run.add(np.array(now["latest"], float))
            run.practice = now["latest"][-1][2] is None
        if now["tested"] is not None and (now["tested"], now["stage"]) != self._last_test:
            self._last_test = now["tested"], now["stage"]
            run.tests = [*run.tests[-MOST_TESTS:], (run.episodes, None, None, now["tested"])]


class Lobby:
    """The panel that lists the students."""

    def __init__(self, page: ViserServer, controls: Controls, pick: Callable[[str], None]) -> None:
        panel = page.gui.add_panel()
        with panel.add_tab("Lobby"):
            self._picker: Any = page.gui.add_dropdown("Student", [NOBODY])
            Slot(page.gui, tag("style", Markup(STYLE)))
            self._slot = Slot(page.gui)
        panel.dock_left()
        panel.set_width(WIDTH)
        panel.expand()  # on a phone it would start folded
        controls.on_value(self._picker, str, pick)
        clicked = controls.later(pick)

        async def take_click(_: int, message: _messages.GuiUpdateMessage) -> None:
            if message.uuid == "row":
                await clicked(message.updates.get("value"))

        page._websock_server.register_handler(_messages.GuiUpdateMessage, take_click)
        page._websock_server.queue_message(_messages.RunJavascriptMessage(SCRIPT))

    def draw(self, rows: Iterable[Row], shown: Row | None, paused: Container[int]) -> None:
        rows = sorted(rows, key=lambda row: (row.name.casefold(), row.name))
        if (names := tuple(row.name for row in rows) or (NOBODY,)) != self._picker.options:
            self._picker.options = names
        if shown:
            self._picker.value = shown.name
        if not rows:
            self._slot.show(hint("Each student who connects to this service gets a row here."))
            return
        head = (tag("th", name, style=f"width: {share}%") for name, share in COLUMNS.items())
        body = (_row(row, row is shown, row.facts["number"] in paused) for row in rows)
        self._slot.show(
            tag("table.lobby", tag("tr", *head), *body),
            hint(
                "Click a student to see them. Return and success are of their latest episodes, "
                "exploration included. A run that practises, or is over, shows its latest test."
            ),
        )


def _row(row: Row, shown: bool, paused: bool) -> Markup:
    run, tested, stage = row.run, row.facts["run"]["tested"], "paused" if paused else row.stage
    score, success = run.latest("return"), run.latest("success")
    progress = f"{run.steps:,} steps" if row.facts["run"]["share"] is None else f"{run.share:.0%}"
    if stage in ("testing", "finished"):
        progress = stage
    elif stage in ("paused", "left"):
        progress = f"{stage}, {progress}"
    rate = "–" if success is None else f"{success:.0%}"
    colour = css(palette.TRAIL)
    bar = f"background-image: linear-gradient({colour}, {colour}); "
    styles = {"shown": shown, "paused": paused, "absent": not row.facts["present"]}
    return tag(
        ".".join(["tr", *(style for style, applies in styles.items() if applies)]),
        tag("td", row.name),
        tag("td", row.title, title=row.title),
        tag("td", progress, style=f"{bar}background-size: {run.share:.1%} 2px"),
        tag("td", "–" if score is None else f"{score:z.4g}"),
        tag("td", rate if tested is None else f"test {tested:.0%}"),
        data_student=row.name,
    )


class Monitor:
    """Keeps the lobby up to date, and shows the world of the student who was picked."""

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
            worlds = [world for world in reply["worlds"] if world["student"] == number]
            self._rows[number] = old.get(number) or Row()
            self._rows[number].take(facts, worlds, 0.0 if number in self._paused else seconds)
        self._paused &= {student["number"] for student in reply["students"] if student["present"]}
        if self._rows and not (self._shown and self._shown.facts["number"] in self._rows):
            self._pick(next(iter(self._rows.values())).name)

    def _pick(self, name: str) -> None:
        """Turn to a student, at full speed: a student is only ever slowed on purpose."""
        row = next((row for row in self._rows.values() if row.name == name), None)
        if row and row is not self._shown:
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
        own_page = any(world["own_page"] for world in row.worlds)
        crawls = paused and not all(world["waits"] for world in row.worlds)
        gone = not row.facts["present"]
        card.title, card.doing = f"{row.name}: {row.title}", row.stage.capitalize()
        remarks = {OWN_PAGE: own_page, CANNOT_WAIT: crawls, NO_WORLD: gone}
        card.remark = next((words for words, applies in remarks.items() if applies), "")
        if own_page and viewer.player.shown:
            viewer.clear()
        elif gone and viewer.feed:  # a crashed client's world stays open for a while
            viewer.leave()
        elif not (own_page or viewer.hands.teleop):
            self._follow(row)

    def _follow(self, row: Row) -> None:
        """Show a student's oldest world, but not one that they have left idle for another."""
        viewer = self._viewer
        tokens = [world["world"] for world in row.worlds if world["started"]]
        if row.stage == "running" and not (viewer.pace.paused and viewer.feed):
            tokens = [world["world"] for world in row.worlds if world["active"]] or tokens
        if tokens and not (viewer.feed and viewer.feed.token in tokens):
            viewer.show(tokens[0])

    def _compare(self, run: Try) -> None:
        """Put a student's curves over those of the last few who were looked at."""
        tries, run.number = self._viewer.convergence.tries, next(self._numbers)
        kept = [other for other in tries if other is not run and other.episodes][:MOST_COMPARED]
        tries.clear()
        tries.extend([run, *kept])


def serve_page(link: Link, address: str, key: str, keys: Path | None, port: int) -> None:
    """Keep the page open. This has a process of its own, so that it never holds up the service."""
    with open_page(port) as page, Access(address, keys) as access:
        access.client.timeout = 150  # a world's worker may be slow over someone else's request
        monitor = Monitor(Viewer(page, access.client, FULL), key)
        link.send(page.url)
        while True:
            monitor.tick()
