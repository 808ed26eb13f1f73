"""Q-learning, one step at a time: robosim train maze -c examples/first_learner.py"""

import robosim


class QLearning(robosim.Learner):
    def act(self, state, allowed):
        if self.random.random() < self.epsilon:
            return self.random.choice(allowed)
        best = max(self.q[state, a] for a in allowed)
        return self.random.choice([a for a in allowed if self.q[state, a] == best])

    def learn(self, step):
        best = max(self.q[step.next_state, a] for a in step.next_allowed)
        target = step.reward if step.terminated else step.reward + self.gamma * best
        self.q[step.state, step.action] += self.alpha * (target - self.q[step.state, step.action])
