from rates import STEP_SIZE

import robosim


class Mine(robosim.Learner):
    def act(self, state, allowed):
        if self.random.random() < self.epsilon:
            return self.random.choice(allowed)
        return max(allowed, key=lambda action: self.q[state, action])

    def learn(self, step):
        future = 0.0 if step.terminated else self.q[step.next_state].max()
        error = step.reward + self.gamma * future - self.q[step.state, step.action]
        self.q[step.state, step.action] += STEP_SIZE * error
