"""Experience replay (Lin, 1992): transitions are kept, and learned from again in random order."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from robosim.arrays import Array, Flags, Floats, Ints

TableMaker = Callable[..., Array]  # as `Controller.table`, with a `dtype`


class Experience(NamedTuple):
    """Transitions of one step or more, with a row for each. A target is reward + discount × V."""

    state: Floats
    action: Ints
    reward: Floats
    discount: Array  # 0 where the task ended
    next_state: Floats
    next_allowed: Flags


def n_step_experience(steps: Sequence[tuple[Experience, Flags]]) -> Experience:
    """Join successive steps into one, each copy's as far as the end of its episode.

    Each step comes with the copies whose episodes it ended.
    """
    (whole, ended), *later = steps
    for step, ends in later:
        whole = whole._replace(
            reward=np.where(ended, whole.reward, whole.reward + whole.discount * step.reward),
            discount=np.where(ended, whole.discount, whole.discount * step.discount),
            next_state=np.where(ended[:, None, None], whole.next_state, step.next_state),
            next_allowed=np.where(ended[:, None], whole.next_allowed, step.next_allowed),
        )
        ended = ended | ends
    return whole


def mirror_half(batch: Experience, places: Ints, signs: Floats, actions: Ints) -> None:
    """Swap left and right in every other row, given the images of the numbers and the actions."""
    for seen in (batch.state[::2], batch.next_state[::2]):
        seen[:] = seen[..., places] * signs
    batch.action[::2] = actions[batch.action[::2]]
    batch.next_allowed[::2] = batch.next_allowed[::2, actions]


class ReplayBuffer:
    """Each learner's latest transitions. It is all in tables, and so is saved with the run."""

    def __init__(self, table: TableMaker, size: int, shape: tuple[int, int], actions: int) -> None:
        """`shape` is that of what is seen at once: frames, and the numbers in each."""
        self.size = size
        self._tables = Experience(
            table("replay before", size, *shape, dtype=np.float32),
            table("replay action", size, dtype=np.int16),
            table("replay reward", size, dtype=np.float32),
            table("replay discount", size, dtype=np.float32),
            table("replay after", size, *shape, dtype=np.float32),
            table("replay allowed", size, actions, dtype=bool),
        )
        self.added = table("replay added", 1, dtype=np.int64)[:, 0]  # for each learner, ever

    def add(self, learner: int, experience: Experience, rows: Ints) -> None:
        """Keep some rows, in place of the oldest."""
        places = (self.added[learner] + np.arange(len(rows))) % self.size
        for table, part in zip(self._tables, experience, strict=True):
            table[learner, places] = part[rows]
        self.added[learner] += len(rows)

    def held(self, learner: int) -> Experience:
        return Experience._make(table[learner, : self.added[learner]] for table in self._tables)

    def sample(self, learner: int, count: int, rng: np.random.Generator) -> Experience:
        places = rng.integers(min(self.size, self.added[learner]), size=count)
        return Experience._make(table[learner].take(places, axis=0) for table in self._tables)
