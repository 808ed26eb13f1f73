"""The lobby of `robosim serve --watch`: a row for each student, and a click on one to see them."""

from collections.abc import Callable, Container, Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from viser import ViserServer, _messages

from robosim import palette
from robosim.arrays import Data
from robosim.text import one_line
from robosim.views.live.controls import Controls
from robosim.views.live.markup import Markup, Slot, css, hint, tag
from robosim.views.live.series import Try

WIDTH = 490  # pixels
MOST_TESTS = 1000  # that a row keeps
NOBODY = "Nobody yet"
COLUMNS = {"Student": 18, "Controller": 31, "Progress": 28, "Return": 10, "Success": 13}  # % wide

# The table is drawn anew twice a second, which a whole click might not outlast.
SCRIPT = """
document.onpointerdown = ({target}) => {
  const value = target.closest?.("[data-student]")?.dataset.student;
  const click = {type: "GuiUpdateMessage", uuid: "row", updates: {value}};
  if (value) __viserMutable.sendMessage(click);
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
"""


@dataclass
class Row:
    """A student, as the service last listed them, with the curves of their latest run."""

    facts: Data = field(default_factory=dict)
    worlds: list[Data] = field(default_factory=list)
    run: Try = field(default_factory=lambda: Try(""))
    _last_test: tuple = ()  # its success and the run's stage; every report repeats it

    @property
    def name(self) -> str:
        return self.facts["name"]

    @property
    def title(self) -> str:
        parts = self.facts["run"]["controller"] or "unnamed", self.facts["scene"]
        return " on ".join(one_line(it, 64) for it in parts if it)

    @property
    def stage(self) -> str:
        stage = self.facts["run"]["stage"]
        return stage if self.facts["present"] or stage == "finished" else "left"

    def take(self, facts: Data, worlds: list[Data], seconds: float) -> None:
        """`seconds` have gone by since the last listing, outside of any pause."""
        now = facts["run"]
        if not self.facts or self.facts["run"]["number"] != now["number"]:
            self.run, self._last_test = Try(""), ()
        self.facts, self.worlds, run = facts, worlds, self.run
        run.name = ": ".join(filter(None, [self.name, one_line(now["controller"], 64)]))
        run.scene, run.scored = one_line(facts["scene"], 64), facts["scored"]
        run.steps, run.share = now["steps"], now["share"] or 0.0
        run.seconds = now["seconds"] or run.seconds + seconds * bool(worlds)
        if now["latest"]:
            run.episodes = max(0, now["episodes"] - len(now["latest"]))  # some may be left out
            run.add(np.array(now["latest"], float))
            run.practice = now["latest"][-1][2] is None
        if now["tested"] is not None and (now["tested"], now["stage"]) != self._last_test:
            self._last_test = now["tested"], now["stage"]
            run.tests = [*run.tests[-MOST_TESTS:], (run.episodes, None, None, now["tested"])]


class Lobby:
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
        head = (tag("th", it, style=f"width: {share}%") for it, share in COLUMNS.items())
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
    return tag(
        "tr" + ".shown" * shown + ".paused" * paused + ".absent" * (not row.facts["present"]),
        tag("td", row.name),
        tag("td", row.title, title=row.title),
        tag("td", progress, style=f"{bar}background-size: {run.share:.1%} 2px"),
        tag("td", "–" if score is None else f"{score:z.4g}"),
        tag("td", rate if tested is None else f"test {tested:.0%}"),
        data_student=row.name,
    )
