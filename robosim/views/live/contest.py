"""The page of `robosim contest --watch`: the standings, beside the race or the leader's episode."""

import time
from typing import NamedTuple

from robosim.arrays import Data
from robosim.classroom.contest import Clip
from robosim.client.processes import Link
from robosim.spec import Spec
from robosim.views.live.controls import STYLE, Controls, Markup, Slot, heading, hint, tag
from robosim.views.live.page import open_page
from robosim.views.live.player import TICK, step_seconds
from robosim.views.live.viewport import Viewport
from robosim.views.standings import TABLE_STYLE, snapshot, table
from robosim.world.looks import looks_of

PANEL_WIDTH = 440  # pixels
REST_SECONDS = 2.0  # for which an episode's end stays in view, before it is played again
BEHIND_STEPS = 3  # past this, the picture skips to the race's present


class Standings(NamedTuple):
    rows: list[Data]
    colours: dict
    words: str  # how far the contest has come


class RaceStep(NamedTuple):
    heat: int
    look: Data


def serve_page(link: Link, title: str, rules: str, spec: Spec, scenery: Data, port: int) -> None:
    """Keep the page open. The parent sends `Standings`, a `Clip` to repeat, or each `RaceStep`."""
    looks, clip, gone, live = looks_of(spec, scenery), Clip("", []), 0.0, False
    with open_page(port) as page:
        page.gui.configure_theme(show_logo=False, show_share_button=False)
        page.gui.main_panel.dock_right()
        page.gui.main_panel.set_width(PANEL_WIDTH)
        Slot(page.gui, STYLE, tag("style", Markup(TABLE_STYLE)))
        Slot(page.gui, tag("div.title", tag("b", title)), hint(rules))
        panel, viewport = Slot(page.gui), Viewport(page, Controls(), lambda *_: None)
        viewport.show(looks)
        link.send(page.url)
        before = time.monotonic()
        while True:
            time.sleep(TICK)
            for message in link.arrived():
                match message:
                    case Standings(rows, colours, words):
                        panel.show(heading(words, clip.title), table(rows, colours, brief=True))
                    case Clip():
                        clip, gone = message, 0.0
                    case RaceStep(heat, look):
                        if clip.title != (name := f"Heat {heat + 1}"):
                            clip, gone, live = Clip(name, []), 0.0, True
                        clip.looks.append(look)
            now, last = time.monotonic(), len(clip.looks) - 1
            gone, before = gone + (now - before) / step_seconds(spec), now
            if live:
                gone = min(max(gone, last - BEHIND_STEPS), last)
            elif gone > last + REST_SECONDS / step_seconds(spec):
                gone = 0.0
            if clip.looks and page.get_clients():
                with page.atomic():
                    viewport.draw(snapshot(looks, clip, gone))
