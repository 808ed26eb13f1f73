"""A page on which a person plays a game against a run, and sees what it thinks of each move."""

import time
from collections import deque
from contextlib import suppress
from typing import Any

from robosim.abstraction.explanation import Choice
from robosim.errors import BadInput
from robosim.runs.game import Game
from robosim.views.live.controls import STYLE, Controls, Slot, heading, hint, tag
from robosim.views.live.page import Page
from robosim.views.live.player import TICK
from robosim.views.live.step_panel import bars_of
from robosim.views.live.viewer import PANEL_WIDTH
from robosim.views.live.viewport import Viewport
from robosim.world.looks import Snapshot, looks_of

MOVE_SECONDS = 1.4  # for which each of the run's moves is in the making
HOW_TO_CLICK = "Click a piece and then where it goes, or choose a move from the list."


class GamePage:
    """The board, and a panel with the person's moves and the latest of both players."""

    def __init__(self, page: Page, game: Game) -> None:
        self._game, self._controls, gui = game, Controls(), page.gui
        self._log: deque[str] = deque(maxlen=6)
        self._clicks = ""  # as the move so far would be typed
        self._looks = looks_of(game.world.spec, game.world.scenery())
        self._looks.tools = ["move"] if hasattr(game.rules, "clicked") else []
        self._viewport = Viewport(page, self._controls, lambda *_: None)
        self._viewport.on_click = self._click
        self._viewport.show(self._looks)

        gui.configure_theme(show_logo=False, show_share_button=False)
        gui.main_panel.dock_right()
        gui.main_panel.set_width(PANEL_WIDTH)
        Slot(gui, STYLE)
        self._title = Slot(gui)
        self._list: Any = gui.add_dropdown("Your move", [""])
        buttons = {"Play it": self._play_chosen, "Take back": self._show, "New game": self._begin}
        self._controls.on_value(gui.add_button_group("", [*buttons]), str, lambda n: buttons[n]())
        self._hints = gui.add_checkbox("Show hints", False, visible=bool(game.values))
        self._controls.on_value(self._hints, bool, lambda _: self._show(self._clicks))
        self._story = Slot(gui)
        self._go_on()

    def tick(self) -> None:
        time.sleep(TICK)
        for act in self._controls.take():
            try:
                act()
            except BadInput as error:
                self._show(notice=str(error))

    def _begin(self) -> None:
        self._game.begin()
        self._log.clear()
        self._go_on()

    def _play_chosen(self) -> None:
        for action, name in self._game.moves.items():
            if name == self._list.value and self._game.points is None:
                self._go_on(action)

    def _click(self, under: Any) -> None:
        game = self._game
        if (spot := under(0.0)) is not None and game.points is None:
            self._show(game.rules.clicked(self._clicks, *spot))
            with suppress(BadInput):  # the move may not be whole yet
                self._go_on(game.rules.understood(game.observation, self._clicks))

    def _go_on(self, action: int | None = None) -> None:
        """Make any move of the person's, and then every move until they have a choice again."""
        game = self._game
        while game.points is None and (
            action is not None or game.mover != game.side or len(game.moves) == 1
        ):
            before, began = game.look, time.monotonic()
            self._log.appendleft(game.move(action))
            while action is None and (share := (time.monotonic() - began) / MOVE_SECONDS) < 1:
                self._viewport.draw(Snapshot(self._looks.glide(before, game.look, share)))
                time.sleep(TICK)
            action = None
        self._controls.take()  # what was pressed meanwhile was meant for an earlier board
        self._list.options = [*game.moves.values()]
        self._show()

    def _show(self, clicks: str = "", notice: str = "") -> None:
        game, going_on = self._game, self._game.points is None
        self._viewport.draw(
            Snapshot(game.rules.sketched(game.look, clicks) if clicks else game.look)
        )
        self._clicks, self._list.disabled = clicks, not going_on
        title = f"Your move, as {game.side}{game.rules.rolled(game.look)}"
        self._title.show(
            tag("div.title", tag("b", title if going_on else game.result[1]), clicks),
            tag("div.notice", notice)
            if notice
            else hint(HOW_TO_CLICK if self._looks.tools else ""),
        )
        names = tuple(game.moves[action] for action in game.values)
        values = tuple(round(value, 3) for value in game.values.values())
        hints = Choice(meaning="The points that it expects for you", names=names, values=values)
        self._story.show(
            *(bars_of(hints) if self._hints.value and going_on else ()),
            heading("The latest moves") if self._log else "",
            *(tag("div.try", words) for words in self._log),
        )
