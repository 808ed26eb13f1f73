"""Control from a learned predictive state (Littman, Sutton & Singh, 2002; Boots and others, 2011).

It is given no model. It acts at random and records what follows, fits a PSR to the record, and
then acts on the PSR's state q:

q' = q B(a, o, r) / P(o, r | q, a)

The record is kept in the run, so `--resume` with another `method` fits it anew. Once gathering has
ended, a larger budget gathers no more. It does not use an episode's first observation, and refuses
a scene that bars any action.
"""

from typing import Annotated, Any, Literal, NamedTuple, NoReturn, get_args

import numpy as np
from msgspec import Meta
from scipy import sparse

from robosim.arrays import Floats, Ints
from robosim.errors import BadInput, about
from robosim.learning.controller import Context, Controller, Phase, Step, Tables, View
from robosim.learning.parameters import Parameters
from robosim.planning.point_based import Policy, below_one, point_based
from robosim.planning.pomdp import BeliefModel, Signals
from robosim.planning.psr import LinearPsr

from .record import MAX_SYMBOLS, Recorder, StepRecord, recorded
from .refinement import refine
from .spectral import (
    MAX_RANK,
    can_learn_from,
    learn_psr,
    nearest,
    plan_on_landmarks,
)

Method = Literal["refined", "normalised", "spectral"]

PLANNING_EFFORT = 0.1
NEGLIGIBLE = 1e-6  # planning leaves out smaller chances, which are most of them


class FittedPsr(NamedTuple):
    """A learned PSR and a policy on it, as a run's tables hold them."""

    signals: Signals
    psr: LinearPsr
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
    def from_tables(cls, tables: Tables) -> "FittedPsr":
        psr = LinearPsr(*(tables[name] for name in LinearPsr._fields))
        policy = tables["choices"], tables["actions"], bool(tables["refined"])
        return cls(Signals(tables["signals"]), psr, *policy)


def fit(record: StepRecord, method: Method, rank: int | None, discount: float) -> FittedPsr:
    """Learn a PSR from a record, and plan on it. The same record always gives the same result."""
    rng = np.random.default_rng(0)
    psr = learn_psr(record, rank, scaled=method != "spectral", trimmed=method != "spectral")
    if method != "refined":
        return FittedPsr(record.signals, psr, *plan_on_landmarks(psr, record, discount, rng), False)
    psr = refine(psr, record, rng)
    policy = point_based(_as_beliefs(psr, record.signals), discount, PLANNING_EFFORT)
    return FittedPsr(record.signals, psr, *policy, True)


def _as_beliefs(psr: LinearPsr, signals: Signals) -> BeliefModel:
    operators = np.where(psr.operators > NEGLIGIBLE, psr.operators, 0)
    operators /= operators.sum(axis=(1, 3), keepdims=True)
    rewards = np.einsum("akst,k->as", operators, signals.rewards)
    stacked = sparse.csr_array(operators.reshape(-1, psr.rank))
    return BeliefModel(stacked, signals, rewards, psr.start[None])


class PsrParameters(Parameters, frozen=True, kw_only=True):
    # "spectral" is the textbook's PSR, and "normalised" scales and trims its Hankel matrix.
    # "refined" goes on from that by EM, so it learns a POMDP and is no longer a pure PSR.
    method: Method = "refined"
    # The spectral rank; if absent, the one with the best Brier score on a held-out fifth of the
    # record.
    rank: Annotated[int, Meta(ge=1, le=MAX_RANK)] | None = None
    # The share of the run that is random; nothing is learned from the rest.
    gather: Annotated[float, Meta(gt=0, lt=1)] = 0.9


class Psr(Controller):
    """Learns to predict its observations and rewards, and plans on those predictions."""

    Parameters = PsrParameters

    @classmethod
    def phases(cls, parameters: Any) -> list[Phase]:
        return [Phase("gather", parameters.gather), Phase("act", 1 - parameters.gather)]

    @classmethod
    def unused(cls, parameters: Any) -> set[str]:
        return {"alpha", "epsilon"}

    @classmethod
    def tunable(cls, parameters: Any, phase: str) -> list[str]:
        """The plan is made when gathering ends."""
        return ["gamma"] if phase == "gather" else []

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        spec = self.spec
        self.require_bins()
        if spec.states * spec.actions > MAX_SYMBOLS:
            raise BadInput(
                f"psr is for few observations: {spec.scene} has {spec.states:,}, and with "
                f"{spec.actions} actions the limit is {MAX_SYMBOLS // spec.actions}"
            )
        self.recorder = Recorder(self.agent.tables, spec.copies)
        self.gathering = self.learning and self.agent.phase != "act"
        self.fit = None if self.gathering else self._fitted()
        if self.fit:
            self.states = np.tile(self.fit.psr.start, (spec.copies, 1))

    def act(self, view: View) -> Ints:
        if not view.allowed.all():
            raise BadInput(f"psr needs every action at every step; {self.spec.scene} bars some")
        if self.fit:
            return self.fit.act(self.states)
        return self.rng.integers(self.spec.actions, size=self.spec.copies)

    def as_policy(self) -> NoReturn:
        raise BadInput(
            "psr tracks a hidden state with a model; only a table of what is observed, as "
            "q-learning has, can be exported"
        )

    def learn(self, step: Step) -> None:
        if self.gathering:
            self.recorder.add(step)

    def observe(self, step: Step) -> None:
        if self.fit:
            signal = self.fit.signals.numbers(step.after.state, step.reward, step.terminated)
            self.states = self.fit.psr.update(self.states, step.action, signal)
            self.states[step.ended] = self.fit.psr.start

    def _fitted(self) -> FittedPsr | None:
        """Return the saved fit, or a new one if the record or the settings have changed since."""
        tables, settings = self.agent.tables, self.parameters
        if not self.recorder.steps:
            return None
        method = get_args(Method).index(settings.method)
        purpose = [self.recorder.steps, method, settings.rank or 0, settings.gamma]
        if not np.array_equal(tables.get("fitted_for", ()), purpose):
            with about(self.spec.scene):
                record = recorded(tables, self.spec.actions)
            if not can_learn_from(record):
                return None
            found = fit(record, settings.method, settings.rank, below_one(settings.gamma))
            tables |= found.to_tables() | {"fitted_for": np.array(purpose)}
        if len(tables["operators"]) != self.spec.actions:
            raise BadInput(f"the run learned other actions than those of {self.spec.scene}")
        return FittedPsr.from_tables(tables)
