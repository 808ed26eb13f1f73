"""The card above the tabs, which says what is going on."""

import time

from viser import GuiApi

from robosim import palette
from robosim.abstraction.explanation import figure
from robosim.arrays import Data
from robosim.views.live.controls import STYLE, Slot, css, tag
from robosim.views.live.convergence_tab import clock
from robosim.views.live.player import Player
from robosim.views.live.tries import Try
from robosim.views.trial_log import Ending, TrialLog
from robosim.world.looks import engine_of

NOTICE_SECONDS = 7.0
COLOURS = {"Paused": palette.WALL, "Planning": palette.BELIEF, "Balancing": palette.SUCCESS}
STEADY = 1.0  # seconds upright, after which a pole is balancing
NO_TEST = "Tests will measure the task."


class Card:
    """A title, what the try is doing, its progress and figures, and a line for notices."""

    def __init__(self, gui: GuiApi) -> None:
        Slot(gui, STYLE)
        self._slot = Slot(gui)
        self.title, self.doing, self.remark = "robosim", "Starting", ""
        self.task = ""  # what the scene asks for, in a sentence
        self._notice, self._notice_until = "", 0.0

    def notify(self, notice: str) -> None:
        self._notice, self._notice_until = notice[:300], time.monotonic() + NOTICE_SECONDS

    def draw(self, run: Try, player: Player, learning: bool, driving: bool) -> None:
        doing = self._doing(run.log, player, learning, driving)
        episode = _trial(run.log) if run.log and learning and not driving else _episode(player)
        engine = engine_of(player.shown.spec) if player.shown else ""
        colour = css(COLOURS.get(doing, palette.TRAIL))
        success, source = run.success()
        figures = {
            "training": clock(run.seconds),
            "steps": f"{run.steps:,}",
            "episode" if run.episodes == 1 else "episodes": f"{run.episodes:,}",
        }
        if log := run.log:
            number = log.over if log.planning else log.over + 1
            figures = {
                "": f"Trial {number:,}" if learning else "Its last table",
                "of experience": f"{log.experience:,.1f} s",
                "trials succeeded": f"{log.successes:,} of {log.over:,}",
            }
        elif run.scored:
            figures[source] = "–" if success is None else f"{success:.0%}"
        pill = tag(
            "span.pill.driving" if driving else "span.pill", doing, style=f"background: {colour}"
        )
        bar = tag("div", style=f"width: {min(run.share, 1):.1%}; background: {colour}")
        cells = [tag("div", tag("b", value), tag("small", name)) for name, value in figures.items()]
        parts = [
            tag("div.title", tag("b", self.title), tag("span.engine", engine), pill),
            tag("div.hint", self.task),
            tag("div.track", "" if run.log else bar),  # trials end when they have succeeded
            tag("div.figures", *cells),
        ]
        if run.folder:
            parts.append(tag("div.fact", f"Try {run.number} is in {run.folder}"))
        if learning and player.telemetry and (phase := _phase(player.telemetry.insight, run)):
            parts.append(tag("div.line.fact", phase))
        # A notice takes the episode's line, so that no button moves from under the pointer.
        noticed = self._notice and time.monotonic() < self._notice_until
        parts.append(tag("div.notice", self._notice) if noticed else tag("div.line.hint", episode))
        self._slot.show(*parts, tag("div.notice", self.remark) if self.remark else "")

    def _doing(self, log: TrialLog | None, player: Player, learning: bool, driving: bool) -> str:
        if player.pace.paused:
            return "Paused"
        if driving:
            return "Driving by hand"
        if player.feed and learning and log:
            if log.standing > STEADY:
                return "Balancing"
            return "Planning" if log.planning else "Acting" if log.moving else "Ready"
        if player.feed and learning:
            return "Following" if player.pace.following else "Full speed"
        return self.doing


def _phase(insight: Data, run: Try) -> str:
    """Return words for the phase of learning, whose scene may be unlike the task's."""
    if (phase := insight.get("phase", "")) in ("", "main"):
        latest = f"The latest test was at episode {run.tests[-1][0]:,}." if run.tests else ""
        return f"These episodes are practice. {latest or NO_TEST}" if run.practice else ""
    if any(key.startswith(f"skills.{phase}.") for key in insight["parameters"]):
        return f"Phase: the skill '{phase}' practises, before the task itself"
    return f"Phase: {phase}"


def _trial(log: TrialLog) -> str:
    """Say what a learner on one body is doing, and why."""
    if log.planning:
        return "It is fitting a model to what it has seen, and planning on that."
    if log.standing > STEADY:
        return f"The pole has stood for {log.standing:.0f} s. If it falls, the learner tries again."
    if not log.table:
        return "It knows nothing of its body yet, so it moves at random."
    if not log.trials:
        return "It is trying a table from another run."
    last = log.trials[-1]
    if last.ending == Ending.SUCCEEDED:
        return f"Trial {last.number} succeeded. It goes on, in case its body changes."
    if any(trial.changed for trial in log.trials[-2:]):
        return "Its body has changed, so it is trying a table from a new model."
    if last.ending == Ending.FAILED:
        return f"Trial {last.number} failed. It has learned from that, and tries again."
    return "It is trying the table that it has just planned."


def _episode(player: Player) -> str:
    facts = "none yet"
    if player.playback.past and player.shown:
        frame, dt = player.playback.after, player.shown.spec.dt
        timed = f" ({frame.length * dt:.1f} s)" if dt else ""
        facts = f"step {frame.length:,}{timed}, return {figure(round(frame.score, 4))}"
    whose = "This episode" if player.pace.following else "A recent episode"
    return f"{whose}: {facts}"
