"""The keys of a chain scene: states in a row, with an ending beyond each end."""

from typing import Annotated

from msgspec import Meta

from robosim.checking import Count, PositiveCount, Real, Record, Share
from robosim.scene.schema import NUMBER_MEGABYTES, Scene


class ChainReward(Record, frozen=True):
    left: Real = -1.0  # for stepping off the left end, on top of the step's
    right: Real = 1.0
    step: Real = 0.0


class ChainScene(Scene, frozen=True, kw_only=True):
    states: Annotated[int, Meta(ge=1, le=100_000)] = 19
    start: Count | None = None  # counted from 0 at the left; the middle if absent
    slip: Share = 0.0  # the chance of moving the other way
    discount: Share = 1.0
    step_limit: PositiveCount = 100_000
    reward: ChainReward = ChainReward()

    def __post_init__(self) -> None:
        if self.start is not None and self.start >= self.states:
            raise ValueError(f"start: the states are numbered from 0 to {self.states - 1}")

    def megabytes(self, copies: int) -> float:
        numbers = 3 + 4 * (4 if self.slip else 2)  # in the model, four for each move
        return super().megabytes(copies) + self.states * numbers * NUMBER_MEGABYTES
