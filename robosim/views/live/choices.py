"""Draws a choice: its state in words, a bar for each value, and why one was taken."""

import numpy as np

from robosim import palette
from robosim.abstraction.explanation import Choice, figure
from robosim.views.live.markup import Markup, css, heading, tag
from robosim.views.table_map import glyph
from robosim.world.telemetry import LARGEST

MOST_BARS = 10
MOST_RULES = 3
PALE = (176, 184, 198)


def state_of(choice: Choice) -> list[Markup]:
    """Each rule has the same room, so that what is below holds still."""
    rules = [
        tag(
            "div", tag("b", f"{strength:.0%}"), words, style=f"background-size: {strength:.0%} 100%"
        )
        for strength, words in choice.rules[:MOST_RULES]
    ]
    cells = [tag("div", tag("span", name), tag("b", words)) for name, words in choice.state]
    return [tag("div.rules", *rules) if rules else tag("div.state", *cells)]


def bars_of(choice: Choice, most: int = MOST_BARS) -> list[Markup]:
    """Bars start from a line at 0. What was barred is left out; of many, so are the worst."""
    values, names, cells = np.array(choice.values), choice.names, []
    if len(values) != len(names) or not (offered := np.flatnonzero(np.abs(values) < LARGEST)).size:
        return []
    shown = sorted(offered.tolist(), key=lambda it: (it != choice.taken, -values[it]))[:most]
    low, best = min(values[shown].min(), 0), values[shown].max()
    scale = 100 / max(max(best, 0) - low, 1e-300)
    for number in sorted(shown):
        value, name = values[number], names[number]
        label = name if (mark := glyph(names, number)).isdigit() else f"{mark} {name}"
        colour = css(palette.ROBOT if value == best else PALE)
        place = f"left: {(min(value, 0) - low) * scale:.1f}%; width: {abs(value) * scale:.1f}%"
        zero = tag("div.zero", style=f"left: {-low * scale:.1f}%")
        cells += [
            tag("div.line.taken" if number == choice.taken else "div.line", label, title=name),
            tag(
                "div.track",
                tag("div", style=f"{place}; min-width: 4px; background: {colour}"),
                zero,
            ),
            tag("div.number", figure(value)),
        ]
    key = ["green: highest"] * (len(names) > 1)
    key += [f"{len(offered) - most} not shown"] * (len(offered) > most)
    key += [f"{len(names) - len(offered)} not allowed"] * (len(offered) < len(names))
    return [heading(choice.meaning, "; ".join(key)), tag("div.bars", *cells)]


def verdict_on(choice: Choice) -> Markup:
    kind = {True: "exploring", False: "greedy", None: ""}[choice.exploring]
    pill = tag(f"span.verdict.{kind}", kind) if kind else ""
    return tag("div.why", tag("b.taken", choice.action), " ", pill, " ", choice.why)
