"""The baseline that any learner must beat."""

from typing import Any

from robosim.arrays import Ints
from robosim.learning.controller import Controller, View


class RandomActions(Controller):
    """Picks any allowed action, and learns nothing."""

    independent_learners = True

    @classmethod
    def unused(cls, parameters: Any) -> set[str]:
        return {"alpha", "gamma", "epsilon"}

    def act(self, view: View) -> Ints:
        return (self.rng.uniform(1, 2, view.allowed.shape) * view.allowed).argmax(axis=1)
