"""A decision process whose state is hidden, and shows only through observations."""

from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np
from scipy import sparse

from robosim.arrays import Data, Flags, Floats, Ints
from robosim.errors import BadInput
from robosim.planning.model import Model

MAX_OUTCOMES = 4_000_000  # possible combinations of state, action, next state and observation


@dataclass(frozen=True)
class Pomdp:
    """The first six arrays have a row for each possible move, in order of state and action."""

    state: Ints
    action: Ints
    next_state: Ints
    chance: Floats
    ends: Flags  # the move ends the episode
    reward: Floats  # a column for each observation, or one for them all
    sights: Floats  # (actions, states, observations): the chance of each, on reaching a state
    starts: Floats  # (first observations, states): the chance of beginning with each pair
    discount: float

    @property
    def actions(self) -> int:
        return self.sights.shape[0]

    @property
    def states(self) -> int:
        return self.sights.shape[1]

    @property
    def observations(self) -> int:
        return self.sights.shape[2]

    @cached_property
    def outcomes(self) -> tuple[Ints, Ints, Floats, Floats]:
        """The move, observation, chance and reward of everything that one step can bring."""
        sights = sparse.csr_array(self.sights.reshape(-1, self.observations))
        reached = self.action * self.states + self.next_state
        if (count := np.diff(sights.indptr)[reached].sum()) > MAX_OUTCOMES:
            raise BadInput(
                f"a step has {count:,} possible outcomes, and the limit for keeping beliefs is "
                f"{MAX_OUTCOMES:,}; use a smaller scene"
            )
        seen = sights[reached].tocoo()
        move, observation = seen.row.astype(np.int64), seen.col.astype(np.int64)
        reward = self.paid(move, observation)
        return move, observation, self.chance[move] * seen.data, reward

    def paid(self, move: Ints, observation: Ints) -> Floats:
        return self.reward[move, observation % self.reward.shape[1]]

    def fully_observed(self) -> Model:
        """Return the same process for someone who sees its state."""
        mean = self.reward[:, 0]
        if self.reward.shape[1] > 1:
            mean = (self.reward * self.sights[self.action, self.next_state]).sum(axis=1)
        rewards = np.zeros((self.states, self.actions))
        np.add.at(rewards, (self.state, self.action), self.chance * mean)
        entries = {"chance": self.chance * ~self.ends, "start": self.starts.sum(axis=0)}
        return Model.from_message({**self.to_message(), **entries, "rewards": rewards})

    def to_message(self) -> Data:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @classmethod
    def from_message(cls, message: Data) -> "Pomdp":
        return cls(**{field.name: message[field.name] for field in fields(cls)})
