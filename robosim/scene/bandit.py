"""The keys of a bandit scene. The defaults are Sutton & Barto's ten-armed testbed."""

from typing import Annotated

from msgspec import Meta

from robosim.checking import NonNegative, PositiveCount, Real
from robosim.scene.schema import Scene

MAX_ARMS = 1000


class BanditScene(Scene, frozen=True, kw_only=True):
    """Each episode draws new arms, unless `means` fixes them."""

    arms: Annotated[int, Meta(ge=2, le=MAX_ARMS)] = 10
    mean: Real = 0.0  # of the normal distribution that arms' means are drawn from
    spread: NonNegative = 1.0  # its standard deviation
    means: Annotated[tuple[Real, ...], Meta(max_length=MAX_ARMS)] = ()  # in place of those three
    noise: NonNegative = 1.0  # the standard deviation of a pull's reward
    drift: NonNegative = 0.0  # that of the random step which every mean takes after each pull
    step_limit: PositiveCount = 1000  # pulls in an episode

    def __post_init__(self) -> None:
        if len(self.means) == 1:
            raise ValueError("means: a bandit needs two arms or more")

    def megabytes(self, copies: int) -> float:
        return super().megabytes(copies) + copies * (len(self.means) or self.arms) * 1e-4
