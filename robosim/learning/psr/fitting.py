"""From a record of random actions to a PSR and a policy on it, held as a run's tables."""

from typing import Literal, NamedTuple

import numpy as np
from scipy import sparse

from robosim.arrays import Floats, Ints
from robosim.learning.controller import Tables
from robosim.learning.psr.landmarks import nearest, plan_on_landmarks
from robosim.learning.psr.record import Record
from robosim.learning.psr.refinement import refine
from robosim.learning.psr.spectral import learn_psr
from robosim.planning.beliefs import BeliefModel, Signals
from robosim.planning.point_based import Policy, point_based
from robosim.planning.psr import Psr

Method = Literal["refined", "normalised", "spectral"]

PLANNING_EFFORT = 0.1
NEGLIGIBLE = 1e-6  # planning leaves out smaller chances, which are most of them


class Fit(NamedTuple):
    signals: Signals
    psr: Psr
    choices: Floats  # value vectors for a refined model, and landmarks for a pure PSR
    actions: Ints  # one for each
    refined: bool

    def act(self, states: Floats) -> Ints:
        if self.refined:
            return Policy(self.choices, self.actions).act(states)
        return self.actions[nearest(self.choices, states)]

    def to_tables(self) -> Tables:
        policy = {
            "choices": self.choices,
            "actions": self.actions,
            "refined": np.array(self.refined),
        }
        return {"signals": self.signals.rows, **self.psr._asdict(), **policy}

    @classmethod
    def from_tables(cls, tables: Tables) -> "Fit":
        psr = Psr(*(tables[name] for name in Psr._fields))
        policy = tables["choices"], tables["actions"], bool(tables["refined"])
        return cls(Signals(tables["signals"]), psr, *policy)


def fit(record: Record, method: Method, rank: int | None, discount: float) -> Fit:
    """The same record always gives the same result."""
    rng = np.random.default_rng(0)
    psr = learn_psr(record, rank, scaled=method != "spectral", trimmed=method != "spectral")
    if method != "refined":
        return Fit(record.signals, psr, *plan_on_landmarks(psr, record, discount, rng), False)
    psr = refine(psr, record, rng)
    policy = point_based(_as_beliefs(psr, record.signals), discount, PLANNING_EFFORT)
    return Fit(record.signals, psr, *policy, True)


def _as_beliefs(psr: Psr, signals: Signals) -> BeliefModel:
    operators = np.where(psr.operators > NEGLIGIBLE, psr.operators, 0)
    operators /= operators.sum(axis=(1, 3), keepdims=True)
    rewards = np.einsum("akst,k->as", operators, signals.rewards)
    stacked = sparse.csr_array(operators.reshape(-1, psr.rank))
    return BeliefModel(stacked, signals, rewards, psr.start[None])
