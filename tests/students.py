"""Files as students write them. Most are one of the examples with a line or two changed."""

from driving import ROOT

Q, SARSA, TRACES, BATCHED = (
    (ROOT / "examples" / f"{name}.py").read_text("utf-8")
    for name in ("first_learner", "first_sarsa", "first_traces", "my_learner")
)


def edited(source, *changes):
    for old, new in zip(changes[::2], changes[1::2], strict=True):
        assert old in source, old
        source = source.replace(old, new)
    return source


def learning(body, source=Q):
    """Return a file with the usual `act`, and this as the rest of its class."""
    return source.partition("    def learn")[0] + body.lstrip("\n")


BEST = "max(self.q[step.next_state, a] for a in step.next_allowed)"
NEXT = "self.q[step.next_state, step.next_action]"
OLD = "self.q[step.state, step.action]"
GREEDY = "self.random.choice([a for a in allowed if self.q[state, a] == best])"
FADE = "0 if step.ended else self.gamma * self.lambda_"
UPDATE = "        self.q += self.alpha * error * self.traces\n"
MARK = "        self.traces[step.state, step.action] = 1\n"

WEIGHTED_MEAN = learning("""
    def learn(self, t):
        future = self.q[t.next_state][t.next_allowed].max() * (not t.terminated)
        self.q[t.state][t.action] *= 1 - self.alpha
        self.q[t.state][t.action] += self.alpha * (t.reward + self.gamma * future)
""")
DICTIONARY = learning("""
    def __init__(self):
        self.z = {}

    def learn(self, step):
        delta = step.reward - self.q[step.state, step.action]
        if not step.terminated:
            delta += self.gamma * self.q[step.next_state, step.next_action]
        for pair in self.z:
            self.z[pair] *= self.gamma * self.lambda_
        self.z[step.state, step.action] = self.z.get((step.state, step.action), 0) + 1
        for pair, z in self.z.items():
            self.q[pair] += self.alpha * delta * z
        if step.ended:
            self.z.clear()
""")
OWN_PROMISE = learning(
    """
    chosen = None

    def act(self, state, allowed):
        action, self.chosen = self.chosen, None
        return self.choose(state, allowed) if action is None else action

    def learn(self, step):
        action = self.choose(step.next_state, step.next_allowed)
        self.chosen = None if step.ended else action
        target = step.reward + self.gamma * self.q[step.next_state, action] * (not step.terminated)
        self.q[step.state, step.action] += self.alpha * (target - self.q[step.state, step.action])
""",
    edited(Q, "def act", "def choose"),
)
TRUE_ONLINE = learning("""
    old = 0.0

    def learn(self, step):
        pair, decay = (step.state, step.action), self.gamma * self.lambda_
        now = self.q[pair]
        then = 0 if step.terminated else self.q[step.next_state, step.next_action]
        delta = step.reward + self.gamma * then - now
        bump = 1 - self.alpha * decay * self.traces[pair]
        self.traces *= decay
        self.traces[pair] += bump
        self.q = self.q + self.alpha * (delta + now - self.old) * self.traces
        self.q[pair] -= self.alpha * (now - self.old)
        self.old = then
        if step.ended:
            self.old, self.traces[:] = 0.0, 0
""")
BATCHED_Q = edited(
    BATCHED,
    "(self.chances(step.after) * self.q[step.after.state]).sum(axis=1)",
    "np.where(step.after.allowed, self.q[step.after.state], -np.inf).max(axis=1)",
)

# By name: the rule, the file, and the form that it follows.
RIGHT = {
    "q": ("q-learning", Q, "Q-learning"),
    "weighted mean": ("q-learning", WEIGHTED_MEAN, "Q-learning"),
    "batched q": ("q-learning", BATCHED_Q, "Q-learning"),
    "sarsa": ("sarsa", SARSA, "Sarsa"),
    "own next action": ("sarsa", OWN_PROMISE, "Sarsa"),
    "batched expected": ("sarsa", BATCHED, "Expected Sarsa"),
    "replacing": ("td-lambda", TRACES, "Sarsa(λ) with replacing traces"),
    "dictionary": ("td-lambda", DICTIONARY, "Sarsa(λ) with accumulating traces"),
    "clearing": (
        "td-lambda",
        edited(TRACES, MARK, "        self.traces[step.state] = 0\n" + MARK),
        "Sarsa(λ) with replacing traces that clear a state's other actions",
    ),
    "true online": ("td-lambda", TRUE_ONLINE, "true online Sarsa(λ)"),
}

# The rule, the file, and the names of its mistakes.
WRONG = [
    ("q-learning", edited(Q, "step.reward if step.terminated else ", ""), "bootstraps-past-end"),
    ("q-learning", edited(Q, "step.terminated", "step.ended"), "stops-at-time-out"),
    ("q-learning", edited(Q, "step.terminated", "not step.terminated"), "ending-reversed"),
    ("q-learning", edited(Q, " + self.gamma * best", ""), "never-bootstraps"),
    ("q-learning", edited(Q, "step):", "step):\n        if step.ended: return"), "skips-last-step"),
    ("q-learning", SARSA, "next-action-for-max"),
    ("q-learning", BATCHED, "expectation-for-max"),
    ("q-learning", edited(Q, BEST, "self.q[step.next_state].argmax()"), "argmax-for-max"),
    ("q-learning", edited(Q, BEST, "max(self.q[step.state])"), "future-from-old-state"),
    ("q-learning", edited(Q, BEST, "min(self.q[step.next_state])"), "min-for-max"),
    ("q-learning", edited(Q, "self.gamma * ", ""), "no-gamma"),
    ("q-learning", edited(Q, "self.alpha * ", ""), "no-alpha"),
    ("q-learning", edited(Q, f" - {OLD}", ""), "no-minus-q"),
    ("q-learning", edited(Q, "+=", "="), "overwrites"),
    ("q-learning", edited(Q, "+=", "-="), "wrong-sign"),
    ("q-learning", edited(Q, f"(target - {OLD})", f"target - {OLD}"), "brackets"),
    ("q-learning", edited(Q, "self.alpha", "(1 - self.alpha)"), "alpha-reversed"),
    ("q-learning", edited(Q, "self.alpha", "0.1", "self.gamma", "0.9"), "fixed-alpha fixed-gamma"),
    ("q-learning", edited(Q, OLD, "self.q[step.next_state, step.action]"), "wrong-entry"),
    ("q-learning", edited(Q, f"{OLD} +=", "self.q[step.state] +="), "wrong-entry"),
    ("q-learning", edited(Q, "* best", "* best ** 2"), "wrong-update"),
    ("q-learning", edited(Q, f"{OLD} +=", f"new = {OLD} +"), "no-update"),
    ("q-learning", edited(Q, "step.reward +", "step.rewrd +"), "error"),
    ("q-learning", edited(Q, f"return {GREEDY}", GREEDY), "error"),
    ("q-learning", edited(Q, f"return {GREEDY}", "return best"), "error"),
    ("q-learning", edited(Q, "* best", "* float('nan')"), "error"),
    ("q-learning", Q + "        self.epsilon *= 0.99\n", "error"),
    ("q-learning", edited(Q, "self.random.random() < self.epsilon", "False"), "never-explores"),
    ("q-learning", edited(Q, "self.epsilon", "0.1"), "explores-in-test"),
    ("q-learning", edited(Q, "< self.epsilon", "> self.epsilon"), "epsilon-reversed"),
    ("q-learning", edited(Q, "choice(allowed)", "randrange(len(allowed) - 1)"), "misses-an-action"),
    ("q-learning", edited(Q, "max(self.q[state", "min(self.q[state"), "not-greedy"),
    (
        "q-learning",
        edited(Q, "self.gamma * ", "", "step.terminated", "False", "self.epsilon", "0.2"),
        "explores-in-test bootstraps-past-end no-gamma",
    ),
    ("q-learning", edited(BATCHED_Q, " * ~step.terminated", ""), "bootstraps-past-end"),
    ("q-learning", edited(BATCHED_Q, ".shape)[0]", ".shape)[0]; self.q[:] = 0"), "changes-table"),
    ("sarsa", TRACES, "has-traces"),
    ("sarsa", Q, "max-for-next-action"),
    ("sarsa", edited(SARSA, "step.next_action", "step.action"), "same-action"),
    ("sarsa", edited(SARSA, "step.reward + ", ""), "no-reward"),
    (
        "sarsa",
        edited(SARSA, "step.next_action", "self.act(step.next_state, step.next_allowed)"),
        "next-action-not-taken",
    ),
    ("td-lambda", SARSA, "no-traces"),
    ("td-lambda", edited(TRACES, NEXT, BEST), "max-for-next-action"),
    ("td-lambda", edited(TRACES, FADE, "not step.ended"), "traces-not-decayed"),
    ("td-lambda", edited(TRACES, "self.gamma * self.l", "self.l"), "traces-without-gamma"),
    ("td-lambda", edited(TRACES, " * self.lambda_", ""), "traces-without-lambda"),
    ("td-lambda", edited(TRACES, "self.lambda_", "0.9"), "fixed-lambda"),
    ("td-lambda", edited(TRACES, "0 if step.ended else ", ""), "traces-not-cleared"),
    ("td-lambda", edited(DICTIONARY, "step.ended", "step.terminated"), "traces-kept-at-time-out"),
    ("td-lambda", edited(TRACES, MARK + UPDATE, UPDATE + MARK), "trace-raised-late"),
    (
        "td-lambda",
        edited(TRACES, FADE, "not step.ended", MARK, MARK + "        self.traces *= 0.48\n"),
        "trace-decayed-early",
    ),
    ("td-lambda", edited(DICTIONARY, "def __init__(self):\n        self.z", "z"), "mixes-copies"),
]

# Right as Q-learning, with the names of the advice that each gets.
ADVISED = [
    (edited(Q, GREEDY, "self.q[state].argmax()"), "ties ignores-allowed"),
    (edited(Q, BEST, "max(self.q[step.next_state])"), "target-ignores-allowed"),
    (edited(Q, "self.random", "random", "import robosim", "import random, robosim"), "unseeded"),
    (edited(Q, "self.epsilon", "self.epsilon / 4"), "ignores-epsilon"),
]
