"""Shows one world at a time on the page. Whoever owns the viewer says which, and ticks it."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
from viser import ViserServer

from robosim.abstraction.lidar import point_at
from robosim.arrays import Data
from robosim.client.connection import Client
from robosim.client.protocol import Refusal
from robosim.errors import BadInput
from robosim.views.live import stage
from robosim.views.live.controls import Controls
from robosim.views.live.convergence_tab import ConvergenceTab
from robosim.views.live.display_tab import FOLLOW, FULL, TOUR, Card, DisplayTab
from robosim.views.live.feed import Feed
from robosim.views.live.grid_stage import GridStage
from robosim.views.live.hands import Hands, Wheel
from robosim.views.live.knowledge import Knowledge
from robosim.views.live.markup import Slot, hint
from robosim.views.live.pace import TICK, Pace
from robosim.views.live.parameters_tab import ParametersTab
from robosim.views.live.plain_stage import PlainStage
from robosim.views.live.pole_stage import PoleStage
from robosim.views.live.reel import Reel
from robosim.views.live.rover_stage import RoverStage
from robosim.views.live.stage import Moment, Stage, Touch
from robosim.views.live.values_tab import ValuesTab

STAGES: dict[str, type[Stage]] = {"rover": RoverStage, "cartpole": PoleStage, "grid": GridStage}
PANEL_WIDTH = 404  # pixels
TOUR_SECONDS = 20.0  # of following, before learning goes to full speed
CURTAIN_SECONDS = 10.0  # the longest that the first steps wait for someone to see them
LONGEST_DRAG = 60.0  # seconds
SLOW_TICK = 0.3  # seconds between changes to figures and curves, and between calls at full speed
LAST = 1e9  # an order in the panel


class Viewer:
    def __init__(self, page: ViserServer, client: Client, pace: str) -> None:
        self.page, self.client, gui = page, client, page.gui
        self.controls, self.reel, self.pace = Controls(), Reel(), Pace(pace != FULL)
        self.feed: Feed | None = None  # the controller's world, until it closes
        self.stage: Stage | None = None
        self.wheel: Wheel | None = None
        self.learning = True  # a policy that only plays is always followed
        self.tuned: dict[str, float] = {}  # what the sliders were set to
        self.on_cell: Callable[[int, int], None] = lambda *_: None
        self._knowledge: Knowledge | None = None
        self._shown: Feed | None = None
        self._ticked = self._slow_due = self._tour_began = time.monotonic()
        self._visited, self._dragged_until, self._chosen_pace = False, 0.0, pace
        self._curtain = self._ticked + CURTAIN_SECONDS * (pace == TOUR)

        gui.configure_theme(show_logo=False, show_share_button=False)
        gui.main_panel.dock_right()
        gui.main_panel.set_width(PANEL_WIDTH)
        stage.light(page)
        self.card, tabs = Card(gui), gui.add_tab_group()
        self.display_tab, self.parameters_tab = tabs.add_tab("Display"), tabs.add_tab("Parameters")
        with self.display_tab:
            self.display = DisplayTab(
                gui, self.controls, self.pace, self.choose_pace, self._single_step, self._aim
            )
            self.hands = Hands(
                gui, self.controls, self._add_obstacle, self.edit, self.drive, self._steer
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
            self._knowledge = Knowledge(self.feed.spec)
            self._put_on(self.feed)

    def leave(self) -> None:
        self.drive(False)
        if self.feed:
            with self._unless_closed():
                self.feed.until = None
                self.feed.direct()
        self.feed = None

    def begin_try(self, name: str, compare: bool) -> None:
        self.convergence.begin(name, compare)
        self._tour_began, self.pace.paused = time.monotonic(), False

    def choose_pace(self, name: str) -> None:
        self._chosen_pace = self.display.paces.value = name
        self.display.paces.disabled = not self.learning
        touring = name == TOUR and time.monotonic() < self._tour_began + TOUR_SECONDS
        following = touring or name == FOLLOW or not self.learning or bool(self.wheel)
        if following and not self.pace.following and self.feed:
            with self._unless_closed():
                self.feed.allow(0)
                self.feed.direct()
                self.reel.add(self.feed.frames())
                self.reel.catch_up()
        self.pace.following = following

    def tick(self) -> Moment | None:
        """Wait for the next picture's time, do what people have asked, and draw it."""
        interval = TICK if self.pace.following else 1.6 * TICK  # learning needs the processor
        time.sleep(max(0.0, self._ticked + interval - time.monotonic()))
        now, watched = time.monotonic(), bool(self.page.get_clients())
        seconds, self._ticked, slow = min(now - self._ticked, 0.5), now, now > self._slow_due
        if (watched and not self._visited) or (self.pace.paused and self.pace.following):
            self._tour_began = self._tour_began + seconds if self._visited else now
        if watched:
            self._visited, self._curtain = True, 0.0
        for act in self.controls.take():
            with self._unless_closed():
                act()
        with self._unless_closed():
            self._exchange(slow)
        if self._shown:
            self.pace.play(self._shown.spec, self.reel, seconds)
        moment = self._moment()
        with self.page.atomic():
            if moment and self.stage and watched:
                self.stage.draw(moment)
                notes = self.reel.notes if self.pace.following else moment.knowledge.latest
                self.values.draw(moment, None if self.wheel else notes.traces)
            if slow:
                self._slow_due = now + SLOW_TICK
                self.choose_pace(self._chosen_pace)
                self._draw_panel()
        return moment

    def edit(self, change: Data, words: str) -> None:
        """Change the world on show. At full speed that is a replay, so follow it first."""
        if not (feed := self.wheel.feed if self.wheel else self.feed):
            raise BadInput("This is a replay. Try again in a moment.")
        if words:
            self.card.notify(f"You {words}.")
        self._take_hold()
        look = feed.edit(change, words)
        self.reel.add(feed.frames())
        self.reel.catch_up()
        self.reel.redraw(look)

    def drive(self, by_hand: bool) -> None:
        if self.wheel:
            self.wheel.world.close()
            self.wheel = None
        elif not by_hand:
            return
        if by_hand and self._shown:
            self.choose_pace(self._chosen_pace)
            self.wheel = Wheel(self.client, self._shown.scene)
            self.pace.following, self.pace.paused = True, False
        if feed := self.wheel.feed if self.wheel else self.feed:
            self._put_on(feed)

    def _put_on(self, feed: Feed) -> None:
        old, self._shown, self.reel = self.stage, feed, Reel()
        if feed.first and not self.wheel:
            self.reel.add([feed.first])
        self.page.scene.remove_click_callback()
        touch = Touch(self.controls, self._drag, lambda *cell: self.on_cell(*cell))
        self.stage = STAGES.get(feed.spec.kind, PlainStage)(
            self.page, feed.spec, feed.scenery, touch
        )
        if old is None or (type(old), old.viewpoint) != (type(self.stage), self.stage.viewpoint):
            self._aim(self.stage.first_camera)
        if type(old) is not type(self.stage):
            self.display.set_speed("1×" if feed.spec.kind == "cartpole" else "2×")
        self.stage.centred = self.display.camera.value == stage.CLOSE
        self.hands.show(feed.spec, bool(self.wheel))

    def _exchange(self, slow: bool) -> None:
        feed, pace, reel = self.feed, self.pace, self.reel
        if self.wheel:
            self.wheel.drive(
                max(pace.wanted(self.wheel.feed.spec, reel), reel.finished > pace.paused)
            )
            reel.add(self.wheel.feed.frames())
        if not (feed and self._knowledge and (slow or pace.holds)):
            return
        if self.wheel or time.monotonic() < max(self._dragged_until, self._curtain):
            feed.allow(0)
        else:
            pace.permit(feed, reel)
        if insight := feed.direct():
            self._knowledge.take(insight)
            run = self.convergence.now
            if self.learning:
                run.steps = insight["steps"] or run.steps
                if insight["error"] is not None:
                    run.add_error(insight["error"])
        if self.wheel:
            feed.frames(frames=0)
        else:
            pace.collect(feed, reel)
            reel.annotate(self._knowledge.notes)

    def _moment(self) -> Moment | None:
        if not (self.reel.past and self._shown and self._knowledge):
            return None
        frame, knowledge = self.reel.present, self._knowledge
        rows = knowledge.rows(frame.observation, self.reel.notes)
        values = knowledge.values(rows, frame.allowed)
        return Moment(self.reel, knowledge, self._shown.scenery, rows, values)

    def _draw_panel(self) -> None:
        insight = self._knowledge.insight if self._knowledge else {}
        if insight and self.learning:
            self.parameters.show(insight["parameters"], insight["epsilon"])
        doing, episode = self.card.doing, []
        if self.wheel or self.pace.paused:
            doing = "Paused" if self.pace.paused else "Driving by hand"
        elif self.feed and self.learning:
            doing = "Following" if self.pace.following else "Full speed"
        if self.reel.past and self._shown:
            frame, dt = self.reel.after, self._shown.spec.dt
            timed = f" ({frame.length * dt:.1f} s)" if dt else ""
            episode = [f"step {frame.length:,}{timed}", f"return {round(frame.score, 4):z.4g}"]
        if insight.get("phase", "") not in ("", "main") and self.learning:
            episode.append(f"now learning: {insight['phase']}")
        whose = "This episode" if self.pace.following else "A recent episode"
        self.convergence.now.scored = not self._shown or bool(self._shown.spec.successes)
        self.card.draw(self.convergence.now, doing, f"{whose}: {', '.join(episode) or 'none yet'}")
        self._key.show(hint(self.stage.key if self.stage else ""))
        self.display.draw()
        self.convergence.draw()

    def _aim(self, camera: str) -> None:
        self.display.camera.value = camera
        if self.stage:
            self.stage.centred = camera == stage.CLOSE
            stage.aim(self.page, self.stage.seen_from(camera))

    def _tune(self, key: str, value: float) -> None:
        self.tuned[key] = value
        if self.feed and self.learning:
            self.feed.parameters[key] = value
        else:
            self.card.notify("Nothing is learning now. A restart will use this value.")

    def _single_step(self) -> None:
        if self.feed and not self.wheel:
            self.pace.single_step(self.feed, self.reel)

    def _steer(self, action: int | None) -> None:
        if self.wheel:
            self.wheel.action = action

    def _take_hold(self) -> None:
        if not self.pace.following:
            self.card.notify(
                "That was a replay. Now following the robot, so that you can reach it."
            )
        self.choose_pace(FOLLOW if self.learning else self._chosen_pace)

    def _drag(self, phase: str, change: Data, what: str) -> None:
        """The world waits while something is being dragged, or the episode might end under it."""
        if phase == "start":
            # A replay's scattered pieces are not those of the episode that is under way.
            present = self.pace.following or change.get("move") != "piece"
            self._dragged_until = time.monotonic() + LONGEST_DRAG * present
            self._take_hold()
        dragging = time.monotonic() < self._dragged_until
        if phase == "end":
            self._dragged_until = 0.0
        if dragging and change:
            self.edit(change, f"moved {what}" * (phase == "end"))

    def _add_obstacle(self) -> None:
        self._take_hold()
        if self.reel.past and self._shown and "pose" in self.reel.after.look:
            self.reel.catch_up()
            away = np.array(7 * self._shown.scenery["radius"])
            ahead = point_at(np.array(self.reel.after.look["pose"]), away, np.array(0.0))
            self.edit({"move": "new", "to": ahead.tolist()}, "added an obstacle")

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
            self.feed = self.wheel = None
