"""A many-armed bandit: one state, and a noisy reward for each arm."""

from collections.abc import Iterator
from typing import Annotated

import numpy as np
from msgspec import Meta

from robosim import palette
from robosim.abstraction import Field
from robosim.arrays import Array, Data, Floats, Ints
from robosim.checking import NonNegative, PositiveCount, Real
from robosim.world.kind import Kind
from robosim.world.looks import MOST_COLUMNS, Chart, PlainLooks, Snapshot
from robosim.world.scene import Scene
from robosim.world.world import Advance, Traits, World

MAX_ARMS = 1000


class BanditScene(Scene, frozen=True, kw_only=True):
    """The defaults are Sutton & Barto's testbed. Each episode draws new arms, unless `means`."""

    arms: Annotated[int, Meta(ge=2, le=MAX_ARMS)] = 10  # how many there are
    mean: Real = 0.0  # of the normal distribution that arms' means are drawn from
    spread: NonNegative = 1.0  # the standard deviation of that distribution
    # Fixed means, in place of `arms`, `mean` and `spread`. Every controller but `bandit` needs them
    # to learn anything.
    means: Annotated[tuple[Real, ...], Meta(max_length=MAX_ARMS)] = ()
    noise: NonNegative = 1.0  # the standard deviation of a pull's reward
    drift: NonNegative = 0.0  # the s.d. of the random step that each mean takes after a pull
    step_limit: PositiveCount = 1000  # pulls in an episode

    def __post_init__(self) -> None:
        if len(self.means) == 1:
            raise ValueError("means: a bandit needs two arms or more")

    def megabytes(self, copies: int) -> float:
        return super().megabytes(copies) + copies * (len(self.means) or self.arms) * 1e-4


class BanditWorld(World):
    """Arms whose means are drawn for each episode, unless the scene fixes them."""

    def __init__(self, scene: BanditScene, test: BanditScene, copies: int) -> None:
        self.scene, self.arms = scene, len(scene.means) or scene.arms
        traits = Traits(
            observation=(Field("state", "", 0, 0, discrete=True),),
            action_names=tuple(f"arm {arm}" for arm in range(self.arms)),
            step_limit=scene.step_limit,
            successes=(),
            details={"new_arms": not scene.means},
        )
        super().__init__(scene, copies, traits)
        self.means = np.zeros((copies, self.arms))
        self.pulled = np.full(copies, -1)
        self._was_best = np.zeros(copies, bool)

    def begin(self, copies: Ints) -> Floats:
        scene = self.scene
        drawn = scene.mean + scene.spread * self.streams.normal(self.arms, copies)
        self.means[copies], self.pulled[copies] = scene.means or drawn, -1
        return np.zeros((len(copies), 1))

    def advance(self, control: Array) -> Advance:
        mean = self.means[np.arange(self.copies), control]
        self.pulled, self._was_best = control.copy(), mean == self.means.max(axis=1)
        reward = mean + self.scene.noise * self.streams.normal(1)[:, 0]
        if self.scene.drift:
            self.means += self.scene.drift * self.streams.normal(self.arms)
        return Advance(np.zeros((self.copies, 1)), reward, reward, np.zeros(self.copies, np.int64))

    def step(self, control: Array, look: bool = False) -> Data:
        """Also tell studies whether each pull was of the best arm."""
        return super().step(control, look) | {"measures": {"best_arm": self._was_best}}

    def look(self, copy: int) -> Data:
        """Show each arm's mean, and which was pulled: −1 before the first pull."""
        return {"means": self.means[copy].copy(), "pulled": int(self.pulled[copy])}


class BanditLooks(PlainLooks):
    """The arms' true means, above the learner's estimates."""

    key = "Columns rise or hang from a line at 0. The green mean is the arm pulled last."
    values_title = "The learner's estimates"

    def legend(self, now: Snapshot) -> Iterator[str]:
        yield from super().legend(now)
        if self.spec.details["new_arms"]:
            yield "Each episode has new arms."

    def words(self, now: Snapshot) -> list[str]:
        paid = "" if now.reward is None else f", which paid {now.reward:.2f}"
        return [f"It pulled arm {now.look['pulled']}{paid}"] if now.look["pulled"] >= 0 else []

    def charts(self, now: Snapshot) -> list[Chart]:
        """Estimates are drawn to the scale of the truth, unless they pass it."""
        means, pulled = np.asarray(now.look["means"]), now.look["pulled"]
        title, span = "Each arm's true mean, which the learner cannot see", (min(means), max(means))
        truth = Chart(title, means, self.spec.action_names, palette.GOAL, pulled)
        estimates = [chart._replace(span=span) for chart in super().charts(now)]
        return [truth, *estimates] if len(means) <= MOST_COLUMNS else []


class MultiArmedBandit(Kind):
    """A row of arms, each with a noisy reward."""

    Scene, World, Looks = BanditScene, BanditWorld, BanditLooks
