"""A fuzzy controller's rules in words, each beside how strongly it fired through an episode."""

import textwrap

import numpy as np
from matplotlib.axes import Axes

from robosim.abstraction.fuzzy import rule_in_words
from robosim.text import one_line
from robosim.views.replay import Replay
from robosim.world.telemetry import Notes

MOST_RULES = 12
LINE = 90  # letters


def has_rules(episode: Replay) -> bool:
    return bool(episode.exhibits) and any("firing" in look["notes"] for look in episode.looks)


def draw_rules(axes: Axes, episode: Replay) -> None:
    """Show the rules that fired most, in the order in which they were at their strongest."""
    _, rules, values, _, names = episode.exhibits[0]
    steps = [Notes.of(look["notes"]).firing for look in episode.looks[1:]]
    strengths = np.zeros((rules.states, len(steps)))
    for step, firing in enumerate(steps):
        if firing is not None:
            strengths[firing[:, 0].astype(int), step] = firing[:, 2]
    totals = strengths.sum(axis=1)
    most = np.argsort(-totals, kind="stable")[: min(MOST_RULES, np.count_nonzero(totals))]
    shown = sorted(most.tolist(), key=lambda rule: strengths[rule].argmax())
    image = axes.imshow(
        strengths[shown], cmap="Blues", vmin=0, aspect="auto", interpolation="nearest"
    )
    axes.figure.colorbar(image, label="strength", pad=0.01, fraction=0.03)
    words = (rule_in_words(rules, rule, names[values[rule].argmax()]) for rule in shown)
    labels = [textwrap.fill(one_line(it, 2 * LINE), LINE) for it in words]
    axes.set_yticks(range(len(shown)), labels, fontsize=8)
    axes.set_xlabel("step")
    axes.set_title(f"The {len(shown)} of {rules.states:,} rules that fired most in test episode 1")
