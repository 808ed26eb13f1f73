"""A decision process whose state is hidden, and the Bayes filter that tracks it."""

from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np
from scipy import sparse

from robosim.arrays import Array, Data, Flags, Floats, Ints
from robosim.errors import BadInput
from robosim.planning.model import Model

MAX_OUTCOMES = 4_000_000  # possible combinations of state, action, next state and observation


@dataclass(frozen=True)
class Pomdp:
    """A partially observable Markov decision process.

    The first six arrays have a row for each possible move, in order of state and action.
    """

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


# The Bayes filter: b'(s') ∝ Σ b(s) P(s', signal | s, a). A belief b has a chance for each state.

UNKNOWN = -1  # the number of a signal that a model has no place for


@dataclass(frozen=True)
class Signals:
    """Numbers what a step can tell: its observation, its reward, and whether it was the last."""

    rows: Floats  # (signals, 3)

    @classmethod
    def among(cls, observation: Array, reward: Array, ends: Array) -> tuple["Signals", Ints]:
        """Return the distinct signals of some steps, and the number of each step's."""
        rewards, level = np.unique(reward, return_inverse=True)
        codes = (observation * len(rewards) + level) * 2 + ends
        _, first, numbers = np.unique(codes, return_index=True, return_inverse=True)
        rows = np.column_stack([observation[first], reward[first], ends[first]])
        return cls(rows.astype(float)), numbers

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def rewards(self) -> Floats:
        return self.rows[:, 1]

    @property
    def ends(self) -> Flags:
        return self.rows[:, 2] > 0

    @cached_property
    def _numbers(self) -> dict[tuple[float, ...], int]:
        return {tuple(row): number for number, row in enumerate(self.rows.tolist())}

    def numbers(self, observation: Array, reward: Array, ends: Array) -> Ints:
        steps = zip(observation.tolist(), reward.tolist(), ends.tolist(), strict=True)
        return np.array([self._numbers.get(step, UNKNOWN) for step in steps])


@dataclass(frozen=True)
class BeliefModel:
    """What filtering and planning need of a POMDP.

    Row (action, signal, state) of `operators` holds the chance of that signal together with each
    next state.
    """

    operators: sparse.csr_array
    signals: Signals
    rewards: Floats  # (actions, states), on average
    starts: Floats  # (first observations, states): the chance of beginning with each pair

    @classmethod
    def of(cls, pomdp: Pomdp, heed_rewards: bool = False) -> "BeliefModel":
        """By custom a POMDP's rewards are not evidence about its state. They may be heeded."""
        move, observation, chance, reward = pomdp.outcomes
        heeded = reward if heed_rewards else np.zeros_like(reward)
        signals, signal = Signals.among(observation, heeded, pomdp.ends[move])
        rows = (pomdp.action[move] * len(signals) + signal) * pomdp.states + pomdp.state[move]
        shape = (pomdp.actions * len(signals) * pomdp.states, pomdp.states)
        operators = sparse.csr_array((chance, (rows, pomdp.next_state[move])), shape=shape)
        return cls(operators, signals, pomdp.fully_observed().rewards.T, pomdp.starts)

    @property
    def actions(self) -> int:
        return self.rewards.shape[0]

    @property
    def states(self) -> int:
        return self.rewards.shape[1]

    @cached_property
    def _signal_chances(self) -> Floats:
        return self.operators.sum(axis=1).reshape(self.actions, -1, self.states)

    def first(self, observation: Ints) -> Floats:
        """Return the beliefs with which episodes begin."""
        return normalised(self.starts[observation])

    def predict(self, beliefs: Floats, action: Ints) -> Floats:
        """Return the chance of each signal, for each belief and its action."""
        return np.einsum("bks,bs->bk", self._signal_chances[action], beliefs)

    def update(self, beliefs: Floats, action: Ints, signal: Ints) -> Floats:
        """Apply Bayes' rule. A signal that was thought impossible starts the belief afresh."""
        after = self._joint(beliefs * (signal != UNKNOWN)[:, None], action, signal)
        if (lost := ~after.any(axis=1)).any():
            anywhere = np.ones_like(after[lost])
            after[lost] = self._joint(anywhere, action[lost], signal[lost])
            after[~after.any(axis=1) | (signal == UNKNOWN)] = 1.0
        return normalised(after)

    def _joint(self, beliefs: Floats, action: Ints, signal: Ints) -> Floats:
        """Set each belief against its own operator's rows, so that one product does them all."""
        operator = action * len(self.signals) + np.maximum(signal, 0)
        columns = operator[:, None] * self.states + np.arange(self.states)
        placed = sparse.csr_array(
            (beliefs.ravel(), columns.ravel(), np.arange(len(beliefs) + 1) * self.states),
            shape=(len(beliefs), self.operators.shape[0]),
        )
        return (placed @ self.operators).toarray()


def normalised(weights: Floats) -> Floats:
    return weights / weights.sum(axis=-1, keepdims=True)


def drawn(chances: Floats, draws: Floats) -> Ints:
    """Pick a column from each row of chances, given a uniform draw for each row."""
    totals = chances.cumsum(axis=1)
    return (draws[:, None] * totals[:, -1:] >= totals[:, :-1]).sum(axis=1)
