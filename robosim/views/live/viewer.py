"""Shows one world at a time on the page. Whoever owns the viewer says which, and ticks it."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING

import msgspec
from viser import GuiTabHandle

from robosim.arrays import Data
from robosim.client.connection import Client
from robosim.client.protocol import Refusal
from robosim.errors import BadInput
from robosim.text import one_line
from robosim.views.live.card import Card
from robosim.views.live.controls import Controls, Slot, hint
from robosim.views.live.convergence_tab import ConvergenceTab
from robosim.views.live.display_tab import FOLLOW, FOLLOW_FIRST, FULL, DisplayTab, Timelines
from robosim.views.live.hands import Hands, InteractionPanel
from robosim.views.live.page import Page
from robosim.views.live.parameters_tab import ParametersTab
from robosim.views.live.player import TICK, Feed, Playback, Player
from robosim.views.live.step_panel import StepPanel
from robosim.views.live.trial_panel import ModelTab, TrialPanel
from robosim.views.live.values_tab import ValuesTab
from robosim.views.live.viewport import ROOT, Viewport
from robosim.views.trial_log import TrialLog
from robosim.world.formulas import described
from robosim.world.looks import Looks, Snapshot, looks_of

if TYPE_CHECKING:
    from robosim.views.live.bullet_window import BulletWindow

PANEL_WIDTH = 404  # pixels
FOLLOW_SECONDS = 20.0  # of following, before learning goes to full speed
WAIT_SECONDS = 10.0  # the longest that the first steps wait for someone to see them
SLOW_TICK = 0.3  # seconds between changes to figures and curves; twice as long at full speed
BETWEEN_TRIALS = 1.2  # seconds for which a simulated body waits, so that its new table can be seen
FIRST, LAST = -10, 1e9  # orders in the panel
TABS = {False: ("Q values", "Convergence"), True: ("Model", "Trials")}  # if it learns by trials


class Viewer:
    """The whole page: its picture, its card and its tabs, and the player that feeds them."""

    def __init__(
        self, page: Page, client: Client, pace: str, window: "BulletWindow | None" = None
    ) -> None:
        self._window = window
        self.page, self.client, gui = page, client, page.gui
        self.controls, self.player = Controls(), Player(client, pace != FULL)
        self.pace = self.player.pace
        self.learning = True  # a policy that only plays is always followed
        self.tunable: Data = {}  # the α, γ, λ and ε that the latest try started from
        self.tuned: Data = {}  # those that a person has set, which later tries keep
        self._ticked = self._slow_due = self._try_began = time.monotonic()
        self._visited, self._chosen_pace = False, pace
        self._by_trials, self._rests_until = False, 0.0
        self._waits_until = self._ticked + WAIT_SECONDS if pace == FOLLOW_FIRST else 0.0

        gui.configure_theme(show_logo=False, show_share_button=False)
        gui.main_panel.dock_right()
        gui.main_panel.set_width(PANEL_WIDTH)
        self.card, self.steps = Card(gui), StepPanel(gui, self.controls, self.player)
        tabs = gui.add_tab_group()
        self.viewport: Viewport = Viewport(
            page, self.controls, lambda *drag: self.hands.drag(*drag)
        )
        self.hands = Hands(self.player, self.viewport, self.card, self._display, self._take_hold)
        self.display_tab, self.parameters_tab = tabs.add_tab("Display"), tabs.add_tab("Parameters")
        with self.display_tab:
            self._trials, self.timelines = TrialPanel(gui, FIRST), Timelines(gui)
            self.display = DisplayTab(
                gui, self.controls, self.pace, self.choose_pace, self.viewport.aim
            )
            self.interaction = InteractionPanel(gui, self.controls, self.hands)
            self._key = Slot(gui, order=LAST)
        with self.parameters_tab:
            self.parameters = ParametersTab(gui, self.controls, self._tune)
        self._tabs = [tabs.add_tab(name) for name in TABS[False]]
        with self._tabs[0]:
            self.values, self._model = ValuesTab(gui), ModelTab(gui)
        with self._tabs[1]:
            self.convergence = ConvergenceTab(gui)
        self.choose_pace(pace)

    @property
    def feed(self) -> Feed | None:
        return self.player.feed

    @property
    def playback(self) -> Playback:
        return self.player.playback

    def show(self, token: str) -> None:
        """Leave the world on show to run freely, and turn to another."""
        self.leave()
        self.choose_pace(self._chosen_pace)
        with self._unless_closed():
            self._display(self.player.open(token))

    def leave(self) -> None:
        self.hands.drive(False)
        with self._unless_closed():
            self.player.leave()

    def clear(self) -> None:
        """Leave the world on show, and take all trace of it off the page."""
        self.leave()
        self.player.shown = self.player.telemetry = self.viewport.looks = None
        self.player.playback, self.card.task = Playback(), ""
        self.page.scene.remove_by_name(ROOT)
        self.parameters.show({}, None)
        self.values.clear()
        self.interaction.clear()
        self.timelines.forget()
        self.timelines.draw(None, None)

    def begin_try(self, name: str, by_trials: bool = False) -> None:
        self.convergence.begin(name)
        self.convergence.now.log = TrialLog() if by_trials else None
        self._arrange()
        self.timelines.forget()
        self._try_began, self.pace.paused = time.monotonic(), False

    def choose_pace(self, name: str) -> None:
        self._chosen_pace = name
        if name == FOLLOW_FIRST and self._by_trials:  # which takes only seconds at true speed
            name = FOLLOW
        self.display.paces.value = name
        at_first = name == FOLLOW_FIRST and time.monotonic() < self._try_began + FOLLOW_SECONDS
        driving = bool(self.hands.teleop)
        with self._unless_closed():
            self.player.follow(at_first or name == FOLLOW or not self.learning or driving)

    def tick(self) -> Snapshot | None:
        """Wait for the next picture's time, do what people have asked, and draw it."""
        interval = TICK if self.pace.following else 1.6 * TICK  # learning needs the processor
        time.sleep(max(0.0, self._ticked + interval - time.monotonic()))
        now, watched = time.monotonic(), bool(self.page.get_clients())
        seconds, self._ticked, slow = min(now - self._ticked, 0.5), now, now > self._slow_due
        # The time for which a try is followed starts with the first visit, and stops in a pause.
        if not self._visited and (watched or self.pace.paused):
            self._try_began = now
        elif self.pace.paused:
            self._try_began += seconds
        if watched:
            self._visited, self._waits_until = True, 0.0
        if self.page.gone:
            self.hands.drive(False)
            self.pace.paused &= self.player.one_body  # nobody is there to see it start again
        for act in self.controls.take():
            with self._unless_closed():
                act()
        with self._unless_closed():
            self._exchange(slow)
        self.player.play(seconds)
        looks = self.viewport.looks
        snapshot = self.player.snapshot(looks) if looks else None
        with self.page.atomic():
            if snapshot and watched:
                self.viewport.draw(snapshot)
                if not self._by_trials:
                    self.values.draw(snapshot, self.player)
            if watched:
                spec = self.player.shown.spec if self.player.shown else None
                self._trials.draw(self.convergence.now.log, spec, self.playback)
            self.steps.draw(looks)
            if slow:
                self._slow_due = now + SLOW_TICK * (1 if self.pace.following else 2)
                self.choose_pace(self._chosen_pace)
                self._draw_panel(snapshot)
                if snapshot and looks:
                    self._draw_timeline(looks, snapshot)
        if snapshot and looks and self._window:
            self._window.show(looks, self.playback.after.look)
        return snapshot

    def _display(self, feed: Feed) -> None:
        old = self.viewport.looks
        self.player.show(feed)
        own_words = one_line(str(feed.spec.details.get("description", "")), 250)
        self.card.task = f"{one_line(described(feed.scene), 200)} {own_words}".strip()
        self.viewport.show(looks := looks_of(feed.spec, feed.scenery))
        self.display.camera.value = self.viewport.camera
        if type(old) is not type(looks):
            self.display.set_speed(looks.speed)
        with self.display_tab:
            self.interaction.show(looks)

    def _exchange(self, slow: bool) -> None:
        self.hands.exchange()
        if not (slow or self.pace.following):
            return
        waiting = time.monotonic() < max(self._waits_until, self._rests_until)
        insight = self.player.exchange(self.hands.dragging or waiting)
        for _, notes in insight["notes"] if insight else ():
            if "trials" in notes:
                with suppress(msgspec.ValidationError):  # it may be from anyone
                    self._take_log(msgspec.convert(notes["trials"], TrialLog))
        if insight and self.learning:
            run = self.convergence.now
            run.steps = insight["steps"] or run.steps
            if insight["error"] is not None:
                run.add_error(insight["error"])

    def _take_log(self, log: TrialLog) -> None:
        run = self.convergence.now
        old, run.log = run.log or log, log
        if (log.planning, log.moving) != (old.planning, old.moving):
            self._slow_due = 0.0
        if log.planning and not old.planning and self.pace.following and not self.player.one_body:
            self._rests_until = time.monotonic() + BETWEEN_TRIALS

    def _arrange(self) -> None:
        """A learner by trials has tabs of its own, and its buttons come right under its table."""
        if (by_trials := self.convergence.now.log is not None) == self._by_trials:
            return
        self._by_trials = self.parameters.by_trials = by_trials
        for tab, name in zip(self._tabs, TABS[by_trials], strict=True):
            _rename(tab, name)
        self.interaction.move_to(FIRST + 1 if by_trials else None)
        self.values.clear()

    def _draw_panel(self, now: Snapshot | None) -> None:
        player, looks, run = self.player, self.viewport.looks, self.convergence.now
        self._arrange()
        self._model.draw(run.log, player.shown.spec if player.shown else None)
        if player.telemetry and (insight := player.telemetry.insight) and self.learning:
            self.parameters.show(insight["parameters"], insight["epsilon"])
        elif not self.learning:
            self.parameters.show_idle(self.tunable | self.tuned)
        run.scored = not player.shown or bool(player.shown.spec.successes)
        self.card.draw(run, player, self.learning, bool(self.hands.teleop))
        self._key.show(
            hint(" ".join(looks.legend(self.viewport.as_seen(now))) if looks and now else "")
        )
        self.interaction.draw()
        self.convergence.draw()

    def _draw_timeline(self, looks: Looks, now: Snapshot) -> None:
        timeline = looks.timeline([*(look for look, _ in now.past), now.look])
        learning = self.learning and not self.hands.teleop
        self.timelines.draw(timeline, self.convergence.now.steps if learning else None)

    def _tune(self, key: str, value: float) -> None:
        self.tuned[key] = value
        if self.feed and self.learning:
            self.feed.parameters[key] = value
        else:
            self.card.notify("Nothing is learning now. A restart will use this value.")

    def _take_hold(self) -> Callable[[], None]:
        """Follow the robot. Return a call that goes back to the pace from before."""
        pace = self._chosen_pace
        if not self.pace.following:
            self.card.notify(
                "That was a replay. Now following the robot, so that you can reach it."
            )
        self.choose_pace(FOLLOW if self.learning else pace)
        return partial(self.choose_pace, pace)

    @contextmanager
    def _unless_closed(self) -> Iterator[None]:
        """Carry on if the world has closed, and show why if what a person asked for is refused."""
        try:
            yield
        except BadInput as error:
            self.card.notify(str(error))
        except Refusal as error:
            if error.code not in ("unknown_world", "worker_lost"):
                raise
            self.player.feed = None
            self.hands.drive(False)


def _rename(tab: GuiTabHandle, name: str) -> None:
    """viser has no way to set a tab's label, but it sends the labels again with any icon."""
    tab._label, tab.icon = name, None
