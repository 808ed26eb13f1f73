"""How a learner finds the scales of `auto`, and then its tiles.

It first makes a survey: random actions, each held for a while, so that the robot gets somewhere.
Until then every observation falls in the first row of each tiling, which is afterwards left alone.
"""

import numpy as np

from robosim.abstraction.automatic import SURVEY_STEPS, Automatic
from robosim.abstraction.coding import HashedTiles, hashed
from robosim.arrays import Flags, Floats, Ints
from robosim.compiling import compiled
from robosim.errors import BadInput
from robosim.learning.controller import Controller, Step, Tables

MOST_COPIES = 16  # that a batch adds to a survey; with many more it would see only their starts
LONGEST_HOLD = 20  # steps
GOOD_STEP = 0.9  # the quantile of the survey's rewards that an optimistic start expects for ever
SAMPLES, SCALES = "survey", "scales"  # tables; a run that has them is one of `auto`
_hashed = compiled(hashed)


def inputs_in(tables: Tables) -> int | None:
    """Return how many inputs a run has scales for. These stay its inputs in any other scene."""
    return tables[SCALES].shape[-1] if SCALES in tables else None


class Wandering:
    """Random actions, each held for 1/u steps with u uniform: most briefly, and a few for long."""

    def __init__(self, copies: int, rng: np.random.Generator) -> None:
        self._rng, self._actions, self._left = rng, np.zeros(copies, np.int64), np.zeros(copies)

    def __call__(self, allowed: Flags) -> Ints:
        copies = len(allowed)
        over = (self._left < 1) | ~allowed[np.arange(copies), self._actions]
        fresh = ((1 + self._rng.random(allowed.shape)) * allowed).argmax(axis=1)
        holds = 1 / np.maximum(self._rng.random(copies), 1 / LONGEST_HOLD)
        self._actions = np.where(over, fresh, self._actions)
        self._left = np.where(over, holds, self._left) - 1
        return self._actions


class Survey:
    """The scales that each learner has found. They are in tables, and so are saved with the run."""

    def __init__(self, owner: Controller, abstraction: Automatic) -> None:
        self.abstraction, self._learner, inputs = abstraction, owner.learner, abstraction.inputs
        self.samples = owner.table(SAMPLES, SURVEY_STEPS, len(inputs) + 1)  # inputs, then reward
        self.scales = owner.table(SCALES, 2, len(inputs))  # 0 until they are found
        self._counts = owner.table("survey_steps", 1)[:, 0]
        layout = abstraction.layout()
        self._layouts = owner.table("tilings", *layout.shape)
        if not self._layouts.any():
            self._layouts[:] = layout
        self._whole = np.array([each.whole for each in inputs])
        self._over = False
        self._last: tuple[Floats | None, Ints] = None, np.zeros(0, np.int64)
        self.wander = Wandering(owner.spec.copies, owner.rng)
        self.latest: Floats | None = None  # the observations last acted on, for the live view

    @property
    def under_way(self) -> Flags | None:
        """Which copies' learners are still surveying, if any are."""
        if not self._over:
            if (copies := self._counts[self._learner] < SURVEY_STEPS).any():
                return copies
            self._over = True
        return None

    def add(self, step: Step) -> list[int]:
        """Record a step. Return the learners that have just found their scales."""
        self.latest = step.before.observation
        if (under_way := self.under_way) is None:
            return []
        rows = np.column_stack([self.abstraction.measure(step.after.observation), step.reward])
        finished = []
        for learner in np.unique(self._learner[under_way]).tolist():
            count = int(self._counts[learner])
            own = rows[self._learner == learner][: min(MOST_COPIES, SURVEY_STEPS - count)]
            self.samples[learner, count : count + len(own)] = own
            self._counts[learner] += len(own)
            if self._counts[learner] == SURVEY_STEPS:
                self.scales[learner] = self.abstraction.scales_of(self.samples[learner, :, :-1])
                finished.append(learner)
        return finished

    def optimistic_value(self, learner: int, horizon: float) -> float:
        """Return what a good step is worth if it is repeated, or 0 if even that one costs."""
        return max(0.0, float(np.quantile(self.samples[learner, :, -1], GOOD_STEP))) * horizon

    def tiles(self, observation: Floats) -> Ints:
        """Return each copy's tile in every tiling, numbered through all the tilings."""
        self.latest, (seen, tiles) = observation, self._last
        if observation is not seen or observation.flags.writeable:
            tiles = self.tiles_at(self.abstraction.measure(observation), self._learner)
            # What is acted on is next learned from, so its tiles are kept.
            self._last = observation if self._over else None, tiles
        return tiles

    def tiles_at(self, inputs: Floats, learners: Ints) -> Ints:
        return _hashed(inputs, learners, self.scales, self._layouts, self._whole)

    def found(self) -> HashedTiles:
        """Return the first learner's tiles."""
        if not self.scales[0].any():
            raise BadInput("abstraction=auto has not yet found its scales; train it for longer")
        return HashedTiles(self.abstraction.measure, self.scales, self._layouts, self._whole)
