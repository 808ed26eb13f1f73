"""The likeliest reason for a poor test, from what its episodes and the run's training show."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from robosim.arrays import Flags, Floats, Ints
from robosim.learning.controller import Step
from robosim.learning.evaluation import Results
from robosim.learning.loop import Lane
from robosim.learning.parameters import Ramp
from robosim.learning.plan import Plan
from robosim.learning.progress import Progress
from robosim.learning.rounds import returns_are_rising
from robosim.spec import Spec

POOR = 0.9  # a rate of success
LAST_STEPS = 10  # of an episode, which are held to have decided it
RARE = 0.1  # the share of a state's visits that may end badly while it still looks clear
FINER = "--set abstraction=auto, or abstraction.axes with more edges"


class Diagnosis(NamedTuple):
    cause: str  # for programs
    words: str
    flag: str  # to give to `train`; with --resume, to the run itself


class Trail(NamedTuple):
    """One episode, with an entry for each step."""

    states: Ints
    rewards: Floats

    @property
    def steady(self) -> bool:
        """Whether it was still being paid near its end, or never came back to a state."""
        late = self.rewards[-1 - len(self.rewards) // 5 :]
        return bool(np.mean(late > 0) > 0.6 or len(np.unique(self.states)) == len(self.states))


class Trails:
    """A listener that keeps what each copy met in a test."""

    def __init__(self) -> None:
        self._steps: dict[int, list[tuple[Ints, Floats]]] = {}  # by the lane's first copy

    def __call__(self, lane: Lane, step: Step) -> None:
        self._steps.setdefault(lane.first, []).append((step.before.state, step.reward))

    def of(self, results: Results) -> Iterator[Trail]:
        """Yield the episodes in order. The copies play them in turn."""
        copies = [
            copy
            for _, steps in sorted(self._steps.items())
            for copy in zip(*(np.transpose(it) for it in zip(*steps, strict=True)), strict=True)
        ]
        for number, length in enumerate(results.length):
            copy = number % len(copies)
            start = results.length[copy : number : len(copies)].sum()
            yield Trail(*(it[start : start + length] for it in copies[copy]))


def diagnosis(
    plan: Plan, progress: Progress, results: Results, trails: Trails, spec: Spec
) -> Diagnosis | None:
    """Return the first cause that fits most of the failures."""
    # A table that holds no choices, such as one of predictions, cannot be blamed for any.
    chooses = any(it.ndim > 2 and it.shape[-1] > 1 for it in progress.policy.values())
    if not (results.judged and chooses) or results.success.mean() >= POOR:
        return None
    every = list(trails.of(results))
    failed = [it for it, success in zip(every, results.success, strict=True) if not success]
    timed_out = results.outcome[~results.success] == "time-out"
    # Under another abstraction, or with no table over them, the world's states are not its own.
    tabular = any(spec.states in it.shape[1:-1] for it in progress.policy.values())
    own_states = tabular and not getattr(plan.parameters, "abstraction", "")
    longer = f"--resume --steps {max(4 * progress.steps, 10_000)}"

    def most(flags: Flags | list[bool]) -> str:
        count = int(np.sum(flags))
        return f"{count} of the {len(failed)} failures" if 2 * count > len(failed) else ""

    if count := most(timed_out & [it.steady for it in failed]):
        key = "time_limit" if hasattr(plan.scene, "time_limit") else "step_limit"
        if limit := getattr(plan.scene, key, None):
            words = f"{count} ran out of time on a steady approach"
            return Diagnosis("steady approach", words, f"--set {key}={2 * limit:.12g}")
    visits = progress.policy.get("visits")
    if own_states and visits is not None and visits.shape[1:] == (spec.states, spec.actions):
        unseen = ~visits[0].any(axis=1)
        if count := most([unseen[it.states[-LAST_STEPS:]].any() for it in failed]):
            words = f"{count} ended among states that training never visited"
            return Diagnosis("unvisited states", words, longer)
    rising = returns_are_rising(progress.history)
    if rising:
        return Diagnosis("still improving", "it was still improving when training ended", longer)
    if isinstance(ramp := plan.parameters.epsilon, Ramp) and progress.steps < ramp.steps:
        words = f"training ended within the {ramp.steps:,} steps of its ramp of epsilon"
        return Diagnosis("schedule", words, f"--resume --steps {2 * (ramp.after + ramp.steps)}")
    if rising is None:
        return Diagnosis("few episodes", "training had few episodes to learn from", longer)
    if binned := own_states and bool(plan.scene.abstraction.axes):
        last = np.array([it.states[-1] for it in failed])
        met = np.bincount(np.concatenate([it.states for it in every]))[last]
        fatal = np.bincount(last, ~timed_out)[last]
        if count := most(~timed_out & (fatal < RARE * met)):
            words = f"{count} came from states that looked clear, so the bins hide the danger"
            return Diagnosis("looked clear", words, FINER)
    if count := most(timed_out):
        words = f"{count} went round in circles until time ran out"
        return Diagnosis("circles", words, FINER if binned else longer)
    return Diagnosis("settled", "training's returns have stopped rising", f"--seed {plan.seed ^ 1}")
