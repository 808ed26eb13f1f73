"""The baseline that any learner must beat."""

from robosim.arrays import Ints
from robosim.learning.controller import Controller, View


class RandomActions(Controller):
    """Picks any allowed action, and learns nothing."""

    independent_learners = True

    def act(self, view: View) -> Ints:
        return (self.rng.uniform(1, 2, view.allowed.shape) * view.allowed).argmax(axis=1)
