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
        target = step.reward + self.parameters.gamma * future * ~step.terminated
        taken = step.before.state, step.action
        self.q[taken] += self.step_size(self.visits[taken]) * (target - self.q[taken])
        self.visits[taken] += 1
