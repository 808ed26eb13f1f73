"""Acting on a belief, with the model given (Kaelbling, Littman & Cassandra, 1998).

b'(s') ∝ O(o | s', a) Σ T(s' | s, a) b(s)
Take the action of the value vector that is highest at b.

Nothing is learned: the vectors are planned before the first step.
"""

import zlib
from functools import cached_property
from typing import Annotated, Any, Literal, NoReturn

import numpy as np
from msgspec import Meta

from robosim.abstraction import Abstraction, Declaration
from robosim.arrays import Data, Ints
from robosim.errors import BadInput, about
from robosim.learning.controller import Context, Controller, Step, View
from robosim.learning.parameters import Parameters
from robosim.planning.point_based import Policy, below_one, point_based, qmdp
from robosim.planning.pomdp import BeliefModel, Pomdp


class BeliefParameters(Parameters, frozen=True, kw_only=True):
    # Point-based value iteration, or QMDP, which is quick but never acts just to find something
    # out. Either plans a gamma of 1 as 0.99.
    planner: Literal["point-based", "qmdp"] = "point-based"
    # Scales the limit on planning work, which is counted and not timed.
    effort: Annotated[float, Meta(gt=0, le=100)] = 1.0
    heed_rewards: bool = False  # take rewards as evidence too, as a learner can


class Belief(Controller):
    """Tracks a hidden state with a Bayes filter on the given model, and plans over beliefs."""

    Parameters = BeliefParameters

    @classmethod
    def unused(cls, parameters: Any) -> set[str]:
        return {"alpha", "epsilon"} | ({"effort"} if parameters.planner == "qmdp" else set())

    @classmethod
    def tunable(cls, parameters: Any, phase: str) -> list[str]:
        """The plan is made before the first step."""
        return []

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        if not self.spec.details.get("hidden"):
            raise BadInput(
                f"belief needs a hidden state, which {self.spec.scene} does not have; use a "
                ".pomdp file, or a grid with --set lost=true"
            )
        given = self.world.model()
        self.cells, self._heeds_rewards = given.get("cells"), self.parameters.heed_rewards
        with about(self.spec.scene):
            self.model = BeliefModel.of(Pomdp.from_message(given["pomdp"]), self._heeds_rewards)
        self._number = Abstraction(Declaration(), self.spec.observation)
        self.beliefs = np.zeros((self.spec.copies, self.model.states))
        self._starting = np.ones(self.spec.copies, bool)

    @cached_property
    def policy(self) -> Policy:
        """The run's saved vectors, unless they were planned for another model or settings."""
        model, settings, tables = self.model, self.parameters, self.agent.tables
        parts = (model.operators.data, model.operators.indices, model.rewards, model.starts)
        purpose = [zlib.crc32(part.tobytes()) for part in parts]
        purpose += [settings.gamma, settings.effort, settings.planner == "qmdp"]
        if not np.array_equal(tables.get("planned_for", ()), purpose):
            discount = below_one(settings.gamma)
            tables["vectors"], tables["actions"] = (
                qmdp(model, discount)
                if settings.planner == "qmdp"
                else point_based(model, discount, settings.effort)
            )
            tables["planned_for"] = np.array(purpose)
        return Policy(tables["vectors"], tables["actions"])

    def act(self, view: View) -> Ints:
        first = self._number(view.observation[self._starting])
        self.beliefs[self._starting] = self.model.first(first)
        return self.policy.act(self.beliefs)

    def as_policy(self) -> NoReturn:
        raise BadInput(
            "belief tracks a hidden state with its scene's model; only a table of what is "
            "observed, as q-learning has, can be exported"
        )

    def observe(self, step: Step) -> None:
        observation = self._number(step.after.observation)
        reward = step.reward if self._heeds_rewards else np.zeros_like(step.reward)
        signal = self.model.signals.numbers(observation, reward, step.terminated)
        self.beliefs = self.model.update(self.beliefs, step.action, signal)
        self._starting = step.ended

    def notes(self) -> Data:
        if self.cells is None:
            return {"belief": self.beliefs[0].copy()}
        size = self.spec.details["rows"] * self.spec.details["columns"]
        return {"belief": np.bincount(self.cells, self.beliefs[0], size)}
