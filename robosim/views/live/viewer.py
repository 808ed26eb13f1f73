"""Shows one world at a time on the page. Whoever owns the viewer says which, and ticks it."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from viser import ViserServer

from robosim.arrays import Data
from robosim.client.connection import Client
from robosim.client.protocol import Refusal
from robosim.errors import BadInput
from robosim.views.live.controls import Controls
from robosim.views.live.convergence_tab import ConvergenceTab
from robosim.views.live.display_tab import FOLLOW, FOLLOW_FIRST, FULL, Card, DisplayTab
from robosim.views.live.feed import Feed
from robosim.views.live.interaction import InteractionPanel, Teleoperation
from robosim.views.live.markup import Slot, hint
from robosim.views.live.pace import TICK, Pace
from robosim.views.live.parameters_tab import ParametersTab
from robosim.views.live.playback import Playback
from robosim.views.live.timelines import Timelines
from robosim.views.live.values_tab import ValuesTab
from robosim.views.live.viewport import Viewport
from robosim.world.looks import Draggable, Looks, Snapshot, engine_of, looks_of
from robosim.world.telemetry import Telemetry

PANEL_WIDTH = 404  # pixels
FOLLOW_SECONDS = 20.0  # of following, before learning goes to full speed
WAIT_SECONDS = 10.0  # the longest that the first steps wait for someone to see them
LONGEST_DRAG = 60.0  # seconds
SLOW_TICK = 0.3  # seconds between changes to figures and curves, and between calls at full speed
LAST = 1e9  # an order in the panel


class Viewer:
    def __init__(self, page: ViserServer, client: Client, pace: str) -> None:
        self.page, self.client, gui = page, client, page.gui
        self.controls, self.playback, self.pace = Controls(), Playback(), Pace(pace != FULL)
        self.feed: Feed | None = None  # the controller's world, until it closes
        self.viewport = Viewport(page, self.controls, self._drag)
        self.teleop: Teleoperation | None = None
        self.learning = True  # a policy that only plays is always followed
        self.tuned: dict[str, float] = {}  # what the sliders were set to
        self.on_lasting: Callable[[Data], None] = lambda _: None  # a button has changed scene keys
        self._telemetry: Telemetry | None = None
        self._shown: Feed | None = None
        self._ticked = self._slow_due = self._try_began = time.monotonic()
        self._visited, self._dragged_until, self._chosen_pace = False, 0.0, pace
        self._waits_until = self._ticked + WAIT_SECONDS * (pace == FOLLOW_FIRST)

        gui.configure_theme(show_logo=False, show_share_button=False)
        gui.main_panel.dock_right()
        gui.main_panel.set_width(PANEL_WIDTH)
        self.card, tabs = Card(gui), gui.add_tab_group()
        self.display_tab, self.parameters_tab = tabs.add_tab("Display"), tabs.add_tab("Parameters")
        with self.display_tab:
            self.timelines = Timelines(gui)
            self.display = DisplayTab(
                gui,
                self.controls,
                self.pace,
                self.choose_pace,
                self._single_step,
                self.viewport.aim,
            )
            self.interaction = InteractionPanel(
                gui, self.controls, self._press, self.drive, self._steer
            )
            self._key = Slot(gui, order=LAST)
        with self.parameters_tab:
            self.parameters = ParametersTab(gui, self.controls, self._tune)
        with tabs.add_tab("Q values"):
            self.values = ValuesTab(gui)
        with tabs.add_tab("Convergence"):
            self.convergence = ConvergenceTab(gui)
        self.choose_pace(pace)

    def show(self, token: str, counting: bool = False) -> None:
        """Leave the world on show to run freely, and turn to another."""
        self.leave()
        self.choose_pace(self._chosen_pace)
        with self._unless_closed():
            self.feed = Feed(self.client, token, self.pace.holds, counting)
            self._telemetry = Telemetry(self.feed.spec)
            self._display(self.feed)

    def leave(self) -> None:
        self.drive(False)
        if self.feed:
            with self._unless_closed():
                self.feed.until = None
                self.feed.direct()
        self.feed = None

    def begin_try(self, name: str, compare: bool) -> None:
        self.convergence.begin(name, compare)
        self.timelines.forget()
        self._try_began, self.pace.paused = time.monotonic(), False

    def choose_pace(self, name: str) -> None:
        self._chosen_pace = self.display.paces.value = name
        self.display.paces.disabled = not self.learning
        at_first = name == FOLLOW_FIRST and time.monotonic() < self._try_began + FOLLOW_SECONDS
        following = at_first or name == FOLLOW or not self.learning or bool(self.teleop)
        if following and not self.pace.following and self.feed:
            with self._unless_closed():
                self.feed.allow(0)
                self.feed.direct()
                self.playback.add(self.feed.frames())
                self.playback.catch_up()
        self.pace.following = following

    def tick(self) -> Snapshot | None:
        """Wait for the next picture's time, do what people have asked, and draw it."""
        interval = TICK if self.pace.following else 1.6 * TICK  # learning needs the processor
        time.sleep(max(0.0, self._ticked + interval - time.monotonic()))
        now, watched = time.monotonic(), bool(self.page.get_clients())
        seconds, self._ticked, slow = min(now - self._ticked, 0.5), now, now > self._slow_due
        if (watched and not self._visited) or (self.pace.paused and self.pace.following):
            self._try_began = self._try_began + seconds if self._visited else now
        if watched:
            self._visited, self._waits_until = True, 0.0
        for act in self.controls.take():
            with self._unless_closed():
                act()
        with self._unless_closed():
            self._exchange(slow)
        if self._shown:
            self.pace.play(self._shown.spec, self.playback, seconds)
        playback, looks, snapshot = self.playback, self.viewport.looks, None
        with self.page.atomic():
            if playback.past and looks and self._telemetry:
                snapshot = playback.snapshot(looks, self._telemetry)
                if watched:
                    self.viewport.draw(snapshot)
                    notes = playback.notes if self.pace.following else self._telemetry.latest
                    taken = snapshot.action if playback.share < 1 else None
                    self.values.draw(snapshot, taken, None if self.teleop else notes.traces)
            if slow:
                self._slow_due = now + SLOW_TICK
                self.choose_pace(self._chosen_pace)
                self._draw_panel()
                if snapshot and looks:
                    self._draw_timeline(looks, snapshot)
        return snapshot

    def edit(self, change: Data, words: str) -> None:
        """Change the world on show. At full speed that is a replay, so follow it first."""
        if not (feed := self.teleop.feed if self.teleop else self.feed):
            raise BadInput("This is a replay. Try again in a moment.")
        if words:
            self.card.notify(f"You {words}.")
        self._take_hold()
        look = feed.edit(change, words)
        if self.viewport.looks:
            self.viewport.looks.scenery = feed.scenery
        self.playback.add(feed.frames())
        self.playback.catch_up()
        self.playback.redraw(look)

    def drive(self, by_hand: bool) -> None:
        if self.teleop:
            self.teleop.world.close()
            self.teleop = None
        elif not by_hand:
            return
        if by_hand and self._shown:
            self.choose_pace(self._chosen_pace)
            self.teleop = Teleoperation(self.client, self._shown.scene)
            self.pace.following, self.pace.paused = True, False
        if feed := self.teleop.feed if self.teleop else self.feed:
            self._display(feed)

    def _display(self, feed: Feed) -> None:
        old, self._shown, self.playback = self.viewport.looks, feed, Playback()
        if feed.first and not self.teleop:
            self.playback.add([feed.first])
        self.viewport.show(looks := looks_of(feed.spec, feed.scenery))
        self.display.camera.value = self.viewport.camera
        if type(old) is not type(looks):
            self.display.set_speed(looks.speed)
        with self.display_tab:
            self.interaction.show(looks, bool(self.teleop))

    def _exchange(self, slow: bool) -> None:
        feed, pace, playback = self.feed, self.pace, self.playback
        if self.teleop:
            self.teleop.drive(
                max(pace.wanted(self.teleop.feed.spec, playback), playback.finished > pace.paused)
            )
            playback.add(self.teleop.feed.frames())
        if not (feed and self._telemetry and (slow or pace.holds)):
            return
        if self.teleop or time.monotonic() < max(self._dragged_until, self._waits_until):
            feed.allow(0)
        else:
            pace.permit(feed, playback)
        if insight := feed.direct():
            self._telemetry.take(insight)
            run = self.convergence.now
            if self.learning:
                run.steps = insight["steps"] or run.steps
                if insight["error"] is not None:
                    run.add_error(insight["error"])
        if self.teleop:
            feed.frames(frames=0)
        else:
            pace.collect(feed, playback)
            playback.annotate(self._telemetry.notes)

    def _draw_panel(self) -> None:
        insight = self._telemetry.insight if self._telemetry else {}
        if insight and self.learning:
            self.parameters.show(insight["parameters"], insight["epsilon"])
        doing, episode = self.card.doing, []
        if self.teleop or self.pace.paused:
            doing = "Paused" if self.pace.paused else "Driving by hand"
        elif self.feed and self.learning:
            doing = "Following" if self.pace.following else "Full speed"
        if self.playback.past and self._shown:
            frame, dt = self.playback.after, self._shown.spec.dt
            timed = f" ({frame.length * dt:.1f} s)" if dt else ""
            episode = [f"step {frame.length:,}{timed}", f"return {round(frame.score, 4):z.4g}"]
        if insight.get("phase", "") not in ("", "main") and self.learning:
            episode.append(f"now learning: {insight['phase']}")
        whose = "This episode" if self.pace.following else "A recent episode"
        self.convergence.now.scored = not self._shown or bool(self._shown.spec.successes)
        words, looks = f"{whose}: {', '.join(episode) or 'none yet'}", self.viewport.looks
        self.card.draw(self.convergence.now, doing, words, engine_of(looks.spec) if looks else "")
        self._key.show(hint(looks.key if looks else ""))
        self.display.draw()
        self.convergence.draw()

    def _draw_timeline(self, looks: Looks, now: Snapshot) -> None:
        timeline = looks.timeline([*(look for look, _ in now.past), now.look])
        learning = self.learning and not self.teleop
        self.timelines.draw(timeline, self.convergence.now.steps if learning else None)

    def _tune(self, key: str, value: float) -> None:
        self.tuned[key] = value
        if self.feed and self.learning:
            self.feed.parameters[key] = value
        else:
            self.card.notify("Nothing is learning now. A restart will use this value.")

    def _single_step(self) -> None:
        if self.feed and not self.teleop:
            self.pace.single_step(self.feed, self.playback)

    def _steer(self, action: int | None) -> None:
        if self.teleop:
            self.teleop.action = action

    def _take_hold(self) -> None:
        if not self.pace.following:
            self.card.notify(
                "That was a replay. Now following the robot, so that you can reach it."
            )
        self.choose_pace(FOLLOW if self.learning else self._chosen_pace)

    def _drag(self, phase: str, change: Data, held: Draggable) -> None:
        """The world waits while something is being dragged, or the episode might end under it."""
        if phase == "start":
            # What a replay shows may not be in the episode that is under way.
            present = self.pace.following or held.lasting
            self._dragged_until = time.monotonic() + LONGEST_DRAG * present
            self._take_hold()
        dragging = time.monotonic() < self._dragged_until
        if phase == "end":
            self._dragged_until = 0.0
        if dragging and change:
            self.edit(change, f"moved {held.words}" * (phase == "end"))

    def _press(self, button: str) -> None:
        pace = self._chosen_pace
        self._take_hold()
        if (looks := self.viewport.looks) and button in looks.buttons and self.playback.past:
            self.playback.catch_up()
            change, words = looks.pressed(button, self.playback.after.look)
            self.edit(change, words)
            if (keys := looks.lasting(change)) and not self.teleop:
                self.choose_pace(pace)
                self.on_lasting(keys)

    @contextmanager
    def _unless_closed(self) -> Iterator[None]:
        """A world may close at any moment, and what a person asks for may be refused."""
        try:
            yield
        except BadInput as error:
            self.card.notify(str(error))
        except Refusal as error:
            if error.code not in ("unknown_world", "worker_lost"):
                raise
            self.feed = self.teleop = None
