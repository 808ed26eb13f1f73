"""A finite Markov decision process, held sparsely."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from robosim.arrays import Array, Data, Floats


@dataclass(frozen=True)
class Model:
    """Where each action leads, and what it pays on average.

    Row `state * actions + action` of `transitions` holds the chance of going on to each state.
    What a row lacks of 1 is the chance that the episode ends.
    """

    transitions: sparse.csr_array
    rewards: Floats  # (states, actions)
    start: Floats  # the chance of starting in each state
    discount: float

    @property
    def states(self) -> int:
        return self.rewards.shape[0]

    @property
    def actions(self) -> int:
        return self.rewards.shape[1]

    @property
    def endings(self) -> Floats:
        """The chance that each action, in each state, ends the episode."""
        missing = 1 - self.transitions.sum(axis=1).reshape(self.rewards.shape)
        return np.where(missing > 1e-9, missing, 0.0)

    def action_values(self, values: Floats) -> Floats:
        """Look one step ahead: Q(s, a) = r(s, a) + γ Σ p(s' | s, a) V(s')."""
        future = (self.transitions @ values).reshape(self.rewards.shape)
        # Laid out by columns, the best of each row is found many times faster.
        return np.add(self.rewards, self.discount * future, order="F")

    def under(self, policy: Array) -> tuple[sparse.csr_array, Floats]:
        """Return a policy's Markov chain and rewards. It gives each state an action or chances."""
        chances = np.eye(self.actions)[policy] if policy.ndim == 1 else policy
        state, action = np.nonzero(chances)
        mix = sparse.csr_array(
            (chances[state, action], (state, state * self.actions + action)),
            shape=(self.states, self.states * self.actions),
        )
        return mix @ self.transitions, mix @ self.rewards.ravel()

    def to_message(self) -> Data:
        entries = self.transitions.tocoo()
        state, action = np.divmod(entries.row.astype(np.int64), self.actions)
        return {
            "state": state,
            "action": action,
            "next_state": entries.col.astype(np.int64),
            "chance": entries.data,
            "rewards": self.rewards,
            "start": self.start,
            "discount": self.discount,
        }

    @classmethod
    def from_message(cls, message: Data) -> "Model":
        """Build a model from its entries. Chances of the same transition add up."""
        states, actions = message["rewards"].shape
        row = (message["state"] * actions + message["action"]).astype(np.int32)
        places = row, message["next_state"].astype(np.int32)
        transitions = sparse.csr_array((message["chance"], places), (states * actions, states))
        transitions.eliminate_zeros()
        return cls(transitions, message["rewards"], message["start"], message["discount"])
