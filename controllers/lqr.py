"""The linear-quadratic regulator (Kalman, 1960): what a control engineer would try first.

For s' = A s + B u, the command u = −K s gives the least sum of sᵀQs + uᵀRu, where
K = (R + BᵀPB)⁻¹ BᵀPA, and P solves the discrete algebraic Riccati equation.

The gains come from whichever scene it plays, with the highest value of any number that is drawn for
each episode. It allows for a `delay`, but knows nothing of friction and filters no noise.
"""

from typing import Annotated, Any

import numpy as np
from msgspec import Meta
from scipy.linalg import solve_discrete_are

from robosim.abstraction import Fields
from robosim.arrays import Floats
from robosim.checking import NonNegative, Positive
from robosim.errors import BadInput
from robosim.learning.controller import Context, Controller, View
from robosim.learning.parameters import Parameters
from robosim.learning.policy import LinearPolicy


def regulator(a: Floats, b: Floats, q: Floats, r: Floats) -> Floats:
    """Return K. Raise ValueError if there is none."""
    p = solve_discrete_are(a, b, q, r)
    return np.linalg.solve(r + b.T @ p @ b, b.T @ p @ a)


class LqrParameters(Parameters, frozen=True, kw_only=True):
    """Each cost is a weight on the square of a quantity over its scale (Bryson's rule)."""

    # Weights on the squares of the scaled state, 1 each if empty. A cart-pole's are x /
    # track_limit, v / 2, θ / angle_limit and ω / 2.
    state_costs: Annotated[tuple[NonNegative, ...], Meta(max_length=64)] = ()
    effort_cost: Positive = 0.1  # the weight on the square of the command, as a share of its limit
    bang_bang: bool = False  # always use the full command, as a table's actions do


class Lqr(Controller):
    """Feeds the state back, with gains from the world's linear model. It learns nothing."""

    Parameters = LqrParameters
    independent_learners = True

    @classmethod
    def unused(cls, parameters: Any) -> set[str]:
        return {"alpha", "gamma", "epsilon"}

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        if not (model := self.spec.details.get("linear_model")):
            raise BadInput(f"lqr needs a linear model, which {self.spec.scene} does not have")
        coordinates = self.spec.details.get("mechanism", {}).get("coordinates", ())
        if not all(coordinate["speed"] for coordinate in coordinates):
            raise BadInput("lqr needs speeds, which encoders do not give; use -c energy-lqr")
        self.a, self.b, self.scales = (np.array(model[key]) for key in ("a", "b", "scales"))
        self.most = np.array([field.high for field in self.spec.command])
        self._design()

    def act(self, view: View) -> Floats:
        if self.parameters is not self._designed_for:
            self._design()
        return self.policy.choose(view, self.rng.random)

    def as_policy(self) -> LinearPolicy:
        return self.policy

    def _design(self) -> None:
        self._designed_for = parameters = self.parameters
        a, b, costs = self.a, self.b, parameters.state_costs or [1] * len(self.a)
        if len(costs) != len(a):
            raise BadInput(f"state_costs: expected {len(a)} numbers, one for each reading")
        q, r = np.diag(costs / self.scales**2), np.diag(parameters.effort_cost / self.most**2)
        try:
            gain = regulator(a, b, q, r)
        except ValueError:
            raise BadInput(
                f"lqr finds no gains that steady {self.spec.scene}; check gravity and state_costs"
            ) from None
        self.policy = LinearPolicy(gain @ self._foresight(), self.most, parameters.bang_bang)

    def _foresight(self) -> Floats:
        """Return the matrix that takes an observation to the state that a command will meet.

        Under a delay, that is the state after the commands that are still on their way.
        """
        fields = Fields(self.spec.observation)
        units = np.eye(fields.width)
        state = units[: len(self.a)]
        names = [f"pending_{field.name}" for field in self.spec.command]
        if names[0] in fields:
            pending = [np.atleast_2d(units[fields.column(name)]) for name in names]
            for command in np.stack(pending, axis=1)[::-1]:  # the earliest arrives first
                state = self.a @ state + self.b @ command
        return state
