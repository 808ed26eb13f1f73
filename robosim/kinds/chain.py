"""A chain of states. Under random actions it is the textbook's random walk."""

from typing import Annotated

import numpy as np
from msgspec import Meta

from robosim.abstraction import Field
from robosim.arrays import Array, Data, Floats, Ints
from robosim.checking import Count, PositiveCount, Real, Record, Share
from robosim.world.kind import Kind
from robosim.world.looks import OF_STATES, Chart, PlainLooks, Snapshot
from robosim.world.scene import NUMBER_MEGABYTES, Scene
from robosim.world.world import FALL, GOAL, Advance, Traits, World

MOST_STATES_SHOWN = 31


class ChainReward(Record, frozen=True):
    left: Real = -1.0  # for stepping off the left end, on top of the step's
    right: Real = 1.0  # for stepping off the right end, on top of the step's
    step: Real = 0.0  # for every step


class ChainScene(Scene, frozen=True, kw_only=True):
    states: Annotated[int, Meta(ge=1, le=100_000)] = 19  # how many are in the row
    start: Count | None = None  # counted from 0 at the left; the middle if absent
    slip: Share = 0.0  # the chance of moving the other way
    discount: Share = 1.0  # for `solve`, and the learners' default gamma
    step_limit: PositiveCount = 100_000  # the most steps in an episode
    reward: ChainReward = ChainReward()  # what a step pays

    def __post_init__(self) -> None:
        if self.start is not None and self.start >= self.states:
            raise ValueError(f"start: the states are numbered from 0 to {self.states - 1}")

    @property
    def tabular(self) -> bool:
        return not self.abstraction.axes

    def paying_for_falls(self) -> Data:
        return {"reward": {"left": 1.0, "right": 0.0, "step": 0.0}}

    def megabytes(self, copies: int) -> float:
        numbers = 3 + 4 * (4 if self.slip else 2)  # in the model, four for each move
        return super().megabytes(copies) + self.states * numbers * NUMBER_MEGABYTES


class ChainWorld(World):
    """Stepping off the right end is the goal, and off the left a fall."""

    def __init__(self, scene: ChainScene, test: ChainScene, copies: int) -> None:
        traits = Traits(
            observation=(Field("position", "", 0, scene.states - 1, discrete=True),),
            action_names=("left", "right"),
            step_limit=scene.step_limit,
            details={"discount": scene.discount},
        )
        super().__init__(scene, copies, traits)
        self.scene, self.test = scene, test
        self.start = scene.states // 2 if scene.start is None else scene.start
        self.positions = np.zeros(copies, np.int64)  # −1 and `states` are the endings

    def begin(self, copies: Ints) -> Floats:
        self.positions[copies] = self.start
        return np.full((len(copies), 1), float(self.start))

    def advance(self, control: Array) -> Advance:
        move, last = 2 * control - 1, self.scene.states - 1
        if self.scene.slip:
            move = np.where(self.streams.uniform(1)[:, 0] < self.scene.slip, -move, move)
        self.positions += move
        left, right = self.positions < 0, self.positions > last
        return Advance(
            self.positions.clip(0, last)[:, None].astype(float),
            _pay(self.scene, left, right),
            _pay(self.test, left, right),
            FALL * left + GOAL * right,
        )

    def model(self) -> Data:
        states, slip = self.scene.states, self.scene.slip
        chances = np.array([[1 - slip, slip], [slip, 1 - slip]])  # by action and move
        reached = np.arange(states)[:, None] + [-1, 1]
        left, right = reached < 0, reached >= states
        state, action, move = np.nonzero(~(left | right)[:, None, :] & (chances > 0))
        return {
            "state": state,
            "action": action,
            "next_state": reached[state, move],
            "chance": chances[action, move],
            "rewards": _pay(self.scene, left, right) @ chances.T,
            "start": (np.arange(states) == self.start).astype(float),
            "discount": self.scene.discount,
        }

    def look(self, copy: int) -> Data:
        position, states = int(self.positions[copy]), self.scene.states
        if states > MOST_STATES_SHOWN:
            return {"position": position}
        marks = ["O" if at == position else "." for at in range(-1, states + 1)]
        return {"position": position, "chain": f"{marks[0]}[ {' '.join(marks[1:-1])} ]{marks[-1]}"}


def _pay(scene: ChainScene, left: Array, right: Array) -> Floats:
    return scene.reward.step + scene.reward.left * left + scene.reward.right * right


class ChainLooks(PlainLooks):
    """Plain looks, with the present state marked."""

    key = "Columns rise or hang from a line at 0. Of the states, the present one is green."

    def charts(self, now: Snapshot) -> list[Chart]:
        charts, here = super().charts(now), now.look["position"]
        return [
            chart._replace(marked=here) if chart.title == OF_STATES else chart for chart in charts
        ]


class Chain(Kind):
    """States in a row, with an ending beyond each end."""

    Scene, World, Looks = ChainScene, ChainWorld, ChainLooks
