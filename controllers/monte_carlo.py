"""On-policy Monte Carlo control (Sutton & Barto, section 5.4).

When an episode ends, for the first or for every visit to each state and action in it:
G = r₁ + γ r₂ + γ² r₃ + …;  Q(s, a) ← Q(s, a) + α [G − Q(s, a)]
"""

from typing import Literal

from robosim.learning.controller import Context, Step
from robosim.learning.parameters import TableParameters
from robosim.learning.tabular import Tabular
from robosim.learning.tabular.returns import Returns


class MonteCarlo(Tabular):
    """Waits for each episode to end, and learns from the returns that really followed."""

    class Parameters(TableParameters, frozen=True, kw_only=True):
        visit: Literal["first", "every"] = "first"

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.returns = Returns(self.q, self.spec.copies, self.abstraction.tilings)

    def learn(self, step: Step) -> None:
        first_visit = self.parameters.visit == "first"
        self.returns.learn(self.q, self.batch(step), self.gamma, first_visit, self.errors)
