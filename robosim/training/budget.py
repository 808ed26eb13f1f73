"""How long a run learns, and the schedules that follow from that."""

from typing import Annotated, Any

from msgspec import Meta
from msgspec.structs import replace

from robosim.arrays import Data
from robosim.checking import NonNegative, PositiveCount, Record, checked
from robosim.errors import about

DEFAULT_STEPS = (100_000, 1_600_000)

Episodes = Annotated[int, Meta(ge=1, le=4096)]
# msgspec crashes on a tuple of fixed length in a union with a bounded number.
PAIR = Meta(min_length=2, max_length=2)


class Validation(Record, frozen=True):
    """At the end, try tables from along the way on episodes of their own, and keep the best."""

    tables: Annotated[int, Meta(ge=2, le=32)] = 12  # how many tables are tried
    # For each table. Given as [fewest, most], it is as many as let all the tables play.
    episodes: Episodes | Annotated[tuple[Episodes, ...], PAIR] = 16
    scene: dict[str, Any] = {}  # keys to lay over the training scene

    def __post_init__(self) -> None:
        if isinstance(self.episodes, tuple) and self.episodes[0] > self.episodes[1]:
            raise ValueError("episodes: give the fewest first, and then the most")


class Budget(Record, frozen=True):
    """Training stops at whichever of `steps` and `episodes` comes first.

    Steps are counted over all copies and phases, validation included. Given as the fewest and the
    most, they are spent in rounds, for as long as the policy is poor and improving.
    """

    # A count, or [fewest, most]. With a pair, the greedy policy plays up to 100 uncounted episodes
    # after each round, and if fewer than 97% succeed the total is doubled. It stops at the most, or
    # after two rounds that brought no better result, no 5% more visited states and no rise in
    # returns. The best round gives the policy. Where nothing counts as success, only rising returns
    # earn another round. With no budget at all, it is [100_000, 1_600_000].
    steps: PositiveCount | Annotated[tuple[PositiveCount, ...], PAIR] | None = None
    episodes: PositiveCount | None = None  # in place of steps; counted for each learner
    copies: PositiveCount = 16  # copies of the world that feed one table
    # True, or a table: keep the best of some tables from the last two thirds of learning. They all
    # play the same episodes, and are ranked by success, then the test's return, then that of the
    # scene that they played in. This takes at most half of the steps, and needs a budget in steps.
    validation: Validation | bool = False

    def __post_init__(self) -> None:
        if isinstance(self.steps, tuple) and self.steps[0] > self.steps[1]:
            raise ValueError("steps: give the fewest first, and then the most")
        if isinstance(self.steps, tuple) and self.episodes:
            raise ValueError("steps: beside `episodes`, give one number")

    @property
    def fewest_steps(self) -> int | None:
        return self.steps[0] if isinstance(self.steps, tuple) else self.steps

    @property
    def most_steps(self) -> int | None:
        return self.steps[1] if isinstance(self.steps, tuple) else self.steps

    def fixed(self) -> "Budget":
        """Return the budget of the first round alone."""
        return replace(self, steps=self.fewest_steps)


class Portion(Record, frozen=True):
    """A ramp's `steps` or `after`, as a share of the run's steps."""

    share: NonNegative


def counted(parameters: Data, steps: int) -> Data:
    """Return parameters in which every share of so many steps has become a count."""
    result = dict(parameters)
    for key, value in parameters.items():
        if isinstance(value, dict):
            with about(key):
                if key in ("steps", "after") and "share" in value:
                    result[key] = max(1, round(checked(value, Portion).share * steps))
                else:
                    result[key] = counted(value, steps)
    return result
