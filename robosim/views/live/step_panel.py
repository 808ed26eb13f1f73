"""Pause and Step, above the tabs, and under them the last step explained while it is paused."""

import numpy as np
from viser import GuiApi, Icon

from robosim import palette
from robosim.abstraction.explanation import Choice, Line, Update, figure, readings, state_in_words
from robosim.service.recording import Frame
from robosim.views.live.controls import Controls, Markup, Slot, css, heading, hint, tag
from robosim.views.live.player import Player
from robosim.views.tables import glyph
from robosim.world.looks import Looks
from robosim.world.telemetry import LARGEST

MOST_BARS = 10
MOST_RULES = 3
PALE = (176, 184, 198)
PAUSE, RESUME, STEP = "Pause", "Resume", "Step"
MOST_PARTS = 4
DRIVEN = Update("No update", remark="You are driving.")
UNEXPLAINED = Update(
    "Update", remark="This step has no explanation. It may have come before the pause."
)


def state_of(choice: Choice) -> list[Markup]:
    """Draw a choice's state, or its rules. Each has the same room, so what is below holds still."""
    rules = [
        tag(
            "div", tag("b", f"{strength:.0%}"), words, style=f"background-size: {strength:.0%} 100%"
        )
        for strength, words in choice.rules[:MOST_RULES]
    ]
    cells = [_cell(name, words) for name, words in choice.state]
    return [tag("div.rules", *rules) if rules else tag("div.state", *cells)]


def _cell(name: str, words: str) -> Markup:
    if words.count(", ") > 1:  # a list, which needs the whole width
        return tag("div.listed", tag("span", name, ": "), words)
    return tag("div", tag("span", name), tag("b", words))


def bars_of(choice: Choice, most: int = MOST_BARS) -> list[Markup]:
    """Draw a bar from 0 for each value. What was barred is left out; of many, so are the worst."""
    values, names, cells = np.array(choice.values), choice.names, []
    if len(values) != len(names) or not (offered := np.flatnonzero(np.abs(values) < LARGEST)).size:
        return []
    shown = sorted(offered.tolist(), key=lambda column: (column != choice.taken, -values[column]))[
        :most
    ]
    low, best = min(values[shown].min(), 0), values[shown].max()
    scale = 100 / max(max(best, 0) - low, 1e-300)
    for number in sorted(shown):
        value, name = values[number], names[number]
        label = name if (mark := glyph(names, number)).isdigit() else f"{mark} {name}"
        colour = css(palette.ROBOT if value == best else PALE)
        place = f"left: {(min(value, 0) - low) * scale:.1f}%; width: {abs(value) * scale:.1f}%"
        bar = tag("div", style=f"{place}; min-width: 4px; background: {colour}")
        zero = tag("div.zero", style=f"left: {-low * scale:.1f}%")
        cells += [
            tag("div.line.taken" if number == choice.taken else "div.line", label, title=name),
            tag("div.track", bar, zero),
            tag("div.number", figure(value)),
        ]
    key = ["green: highest"] if len(names) > 1 else []
    if len(offered) > most:
        key.append(f"{len(offered) - most} not shown")
    if len(offered) < len(names):
        key.append(f"{len(names) - len(offered)} not allowed")
    return [heading(choice.meaning, "; ".join(key)), tag("div.bars", *cells)]


def verdict_on(choice: Choice) -> Markup:
    kind = {True: "exploring", False: "greedy", None: ""}[choice.exploring]
    pill = tag(f"span.verdict.{kind}", kind) if kind else ""
    return tag("div.why", tag("b.taken", choice.action), " ", pill, " ", choice.why)


class StepPanel:
    """The Pause and Step buttons, and the explanation under them."""

    def __init__(self, gui: GuiApi, controls: Controls, player: Player) -> None:
        self._player = player
        self._pause = gui.add_button(PAUSE, icon=Icon.PLAYER_PAUSE)
        controls.on_click(self._pause, player.pause_or_resume)
        step = gui.add_button(STEP, icon=Icon.PLAYER_SKIP_FORWARD, color="gray")
        controls.on_click(step, player.single_step)
        self._slot = Slot(gui)
        self._drawn: object = None

    def draw(self, looks: Looks | None) -> None:
        player = self._player
        paused, step = player.pace.paused, player.playback.last_step
        choices, updates = player.explanation
        if (drawn := (paused, paused and (id(step), choices, updates))) == self._drawn:
            return
        self._drawn = drawn
        self._pause.label = RESUME if paused else PAUSE
        self._pause.icon = Icon.PLAYER_PLAY if paused else Icon.PLAYER_PAUSE
        if not (paused and looks):
            self._slot.show()
        elif not step:
            self._slot.show(hint("Press Step to see one decision, and what is learned from it."))
        else:
            if not (choices or updates):
                updates = (UNEXPLAINED if player.shown is player.feed else DRIVEN,)
            parts = _explained(looks, step, choices or (_as_seen(looks, *step),), updates)
            self._slot.show(tag("div.step", *parts))


def _as_seen(looks: Looks, before: Frame, after: Frame) -> Choice:
    """Return as much of a choice as the world itself knows."""
    spec, seen = looks.spec, None if before is after else before.observation
    if isinstance(after.action, int):
        names = spec.action_names if seen is None else looks.action_names(spec, seen)
        action = names[after.action]
    else:
        action = ", ".join(map(" ".join, readings(spec.command, np.array(after.action))))
    if seen is None:
        return Choice(action=action)
    states = spec.abstraction_named()
    state = state_in_words(states, int(states(seen[None])[0]))
    return Choice(state=state or readings(spec.observation, seen), action=action)


def _explained(
    looks: Looks,
    step: tuple[Frame, Frame],
    choices: tuple[Choice, ...],
    updates: tuple[Update, ...],
) -> list[Markup]:
    spec, (before, after) = looks.spec, step
    parts = [heading("The last step", f"step {after.length:,} of its episode")]
    for choice in choices[:MOST_PARTS]:
        if choice.state or choice.rules:
            parts += [heading("Rules that fired" if choice.rules else "State s"), *state_of(choice)]
        parts += [
            *bars_of(choice, MOST_BARS // min(len(choices), 2)),
            heading(choice.title),
            verdict_on(choice),
        ]
    obeyed = any(np.isnan(choice.values).any() for choice in choices)
    if looks.barred and obeyed and before.allowed is not None and not np.all(before.allowed):
        parts.append(hint(looks.barred))
    outcome = spec.outcome_in_words(spec.outcomes[after.outcome])
    ended = f"the episode ended: {outcome}" if after.outcome else ""
    parts.append(heading(f"The world's reward: {figure(after.reward)}", ended))
    scored = figure(after.score - before.score)
    if after.length == before.length + 1 and scored != figure(after.reward):
        if spec.details.get("self_play"):
            why = "That is the mover's reward. The return and the outcome are the other side's."
        else:
            why = f"That is training's reward. The return adds the test's, which is {scored}."
        parts.append(hint(why))
    for update in [update for update in updates if not update.minor][:MOST_PARTS]:
        parts.append(heading(update.title))
        parts += map(_worked, update.lines)
        parts.append(hint(update.remark))
    for update in [update for update in updates if update.minor and update.lines][:MOST_PARTS]:
        line = update.lines[-1]
        parts.append(hint(f"{update.title}, too: {line.filled} = {figure(line.value)}"))
    return parts


def _worked(line: Line) -> Markup:
    working = f"= {line.filled} = " if line.filled else "= "
    if line.before is not None:
        working = f"went from {figure(line.before)} to "
    return tag(
        "div.sum",
        tag("span", line.formula, " "),
        tag("span", working, tag("b", figure(line.value))),
    )
