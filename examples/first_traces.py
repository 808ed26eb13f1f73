"""Sarsa(λ), one step at a time: robosim train maze -c examples/first_traces.py"""

import robosim


class SarsaLambda(robosim.Learner):
    def act(self, state, allowed):
        if self.random.random() < self.epsilon:
            return self.random.choice(allowed)
        best = max(self.q[state, a] for a in allowed)
        return self.random.choice([a for a in allowed if self.q[state, a] == best])

    def learn(self, step):
        future = 0 if step.terminated else self.q[step.next_state, step.next_action]
        error = step.reward + self.gamma * future - self.q[step.state, step.action]
        self.traces[step.state, step.action] = 1
        self.q += self.alpha * error * self.traces
        self.traces *= 0 if step.ended else self.gamma * self.lambda_
