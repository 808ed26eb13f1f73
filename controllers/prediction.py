"""State values under a fixed policy (Sutton & Barto, sections 5.1, 6.1 and 12.2).

Monte Carlo:  V(s) ← V(s) + α [G − V(s)], when the episode ends
TD(λ):        δ = r + γ V(s') − V(s);  z(s) ← z(s) + 1, or 1;  V ← V + α δ z;  z ← γ λ z

TD(0) is λ = 0. With one action, Q(s, a) is V(s). So the table "v" has a single column, and the
updates are those of monte_carlo.py and td_lambda.py.
"""

from functools import cached_property
from typing import Any, Literal, NoReturn

import numpy as np
from robosim_controllers import monte_carlo, td_lambda

from robosim.arrays import Floats, Ints
from robosim.checking import NonNegative
from robosim.errors import BadInput
from robosim.learning.controller import Context, Layout, Step, View
from robosim.learning.parameters import TraceParameters
from robosim.learning.table import (
    Batch,
    Table,
    empty_traces,
    make_table,
)
from robosim.learning.tabular import Tabular
from robosim.planning.dynamic import policy_values
from robosim.planning.model import Model


class Prediction(Tabular):
    """Follows a fixed policy, and learns what each state is worth under it."""

    class Parameters(TraceParameters, frozen=True, kw_only=True):
        method: Literal["td", "monte-carlo"] = "td"  # TD(λ), or whole returns
        # Which of an episode's visits Monte Carlo learns from.
        visit: Literal["first", "every"] = "first"
        policy: tuple[NonNegative, ...] = ()  # a weight for each action; all alike if absent

    value_tables = ("v",)

    @classmethod
    def unused(cls, parameters: Any) -> set[str]:
        others = {"visit"} if parameters.method == "td" else {"lambda", "traces"}
        return {"epsilon", "temperature", *others}

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        copies, tilings = self.spec.copies, self.abstraction.tilings
        self.traces = empty_traces(copies, tilings, self.q)
        self.episodes = monte_carlo.Episodes(self.q, copies, tilings)
        self._barred = False  # the world has been seen to bar an action
        self._only_action = np.zeros(copies, np.int64)
        self._allowed = np.ones((copies, 1), bool)
        self._allowed.flags.writeable = False  # like a mask from the wire: rules compile once

    @cached_property
    def weights(self) -> Floats:
        weights = np.array(self.parameters.policy or [1.0] * self.spec.actions)
        if len(weights) != self.spec.actions or not weights.any():
            names = ", ".join(self.spec.action_names)
            raise BadInput(f"policy: give a weight for each action ({names}), not all 0")
        return weights

    def open_table(self) -> Table:
        # A state is worth the same as its image only if the policy favours neither side.
        even = (self.weights[list(self.spec.action_mirror or [0])] == self.weights).all()
        mirror = self.mirror_of(self.abstraction) if even else None
        self.values = self.table("v", self.rows, 1, fill=self.initial_value)
        self.visits = self.table("visits", self.rows, 1)
        return make_table(self.values, self.visits, self.parameters.alpha, mirror, [0])

    def act(self, view: View) -> Ints:
        """Race exponential clocks, of which each wins in proportion to its weight."""
        self._barred |= bool(np.count_nonzero(view.allowed) < view.allowed.size)
        speeds = (self.weights + 1e-300) / self.rng.exponential(size=view.allowed.shape)
        return (speeds * view.allowed).argmax(axis=1)

    def as_policy(self) -> NoReturn:
        raise BadInput("prediction learns the values of a policy that it is given, and no policy")

    def learn(self, step: Step) -> None:
        settings, batch = self.parameters, self.batch(step)
        if settings.method == "monte-carlo":
            self.episodes.learn(self.q, batch, self.gamma, settings.visit == "first", self.errors)
        else:
            tracing = self.gamma, settings.lambda_, settings.traces == "accumulating"
            td_lambda.update(self.q, self.traces, batch, batch.action, *tracing, self.errors)

    def batch(self, step: Step) -> Batch:
        batch, allowed = super().batch(step), self._allowed
        return batch._replace(allowed=allowed, action=self._only_action, next_allowed=allowed)

    def layouts(self) -> dict[str, Layout]:
        return {"v": Layout(self.abstraction, ("value",))}

    def measures(self, learners: Ints) -> dict[str, Floats]:
        """Return the error against the exact values, which learning never sees.

        A model does not say which actions are barred, so where any is they are unknown.
        """
        if self._barred or self._truth is None:
            return {}
        states, values = self._truth
        errors = self.values[learners][:, states, 0] - values
        return {"rms_error": np.sqrt(np.mean(errors**2, axis=1))}

    @cached_property
    def _truth(self) -> tuple[Ints, Floats] | None:
        """The states that the policy reaches and their values, if the table has a row for each."""
        if self.survey or self.abstraction.declaration.axes or self.spec.details.get("self_play"):
            return None
        try:
            message = self.world.model()
        except BadInput:
            return None
        model = Model.from_message({**message, "discount": self.gamma})
        if model.states != self.values.shape[1]:
            return None
        policy = np.tile(self.weights / self.weights.sum(), (model.states, 1))
        states = np.union1d(model.under(policy)[0].indices, np.flatnonzero(model.start))
        return states, policy_values(model, policy)[states]
