"""Expected Sarsa. Try it: robosim train maze -c examples/my_learner.py"""

import numpy as np

import robosim


class ExpectedSarsa(robosim.Controller):
    def __init__(self, context):
        super().__init__(context)
        self.q = self.table("q", self.spec.states, self.spec.actions)[0]
        self.visits = self.table("visits", *self.q.shape)[0]

    def chances(self, view):
        values = np.where(view.allowed, self.q[view.state], -np.inf)
        best = values == values.max(axis=1, keepdims=True)
        greedy, anything = (it / it.sum(axis=1, keepdims=True) for it in (best, view.allowed))
        return (1 - self.epsilon) * greedy + self.epsilon * anything

    def act(self, view):
        return self.rng.multinomial(1, self.chances(view)).argmax(axis=1)

    def learn(self, step):
        future = (self.chances(step.after) * self.q[step.after.state]).sum(axis=1)
        targets = step.reward + step.discount(self.gamma) * future * ~step.terminated
        # One copy at a time: copies often share an entry, and `+=` on arrays would keep only one.
        for s, a, target in zip(step.before.state, step.action, targets, strict=True):
            self.q[s, a] += self.step_size(self.visits[s, a]) * (target - self.q[s, a])
            self.visits[s, a] += 1
