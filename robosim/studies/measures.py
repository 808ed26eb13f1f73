"""What a study measures along each run, with the measures that need the scene's true model."""

import time
from collections import defaultdict

import numpy as np

from robosim.arrays import Flags, Floats, Ints
from robosim.compiling import compiled
from robosim.learning.controller import Agent, Controller, Step, Tables
from robosim.planning.dynamic import policy_iteration
from robosim.planning.model import Model
from robosim.planning.pomdp import UNKNOWN, BeliefModel, Pomdp, Signals, drawn, normalised
from robosim.planning.psr import LinearPsr
from robosim.training.evaluation import Tally
from robosim.training.loop import EnvBatch

CLOCKS = ("steps", "episodes", "seconds")  # totals so far; other curves are means since the last
OF_EPISODES = ("return", "length", "success")
OF_GREEDY_POLICY = ("greedy_return", "greedy_steps", "detour")
NEGLIGIBLE = 1e-9  # a chance of still playing
FAINT = 1e-20  # a chance of being in one state; all such together are lost in rounding
PSR_EPISODES, PSR_STEPS = 100, 100  # over which predictions are compared


class CurveRecorder:
    """Listens to a training, and measures each learner as it passes each of the `marks`.

    `curves` holds an array of (learners, marks) for each clock and measure.

    Learners that count episodes reach the end at different times, but their batch runs until the
    last one has. So each one's tables are kept as it finishes, and put back afterwards.

    The first episodes to end are the short ones. So a learner has no measures of episodes until
    each of its copies has ended one.
    """

    def __init__(self, agent: Agent, marks: list[int], unit: str) -> None:
        self.agent, self.marks, self.unit = agent, np.array([*marks, np.inf]), unit
        shape = agent.learners, len(marks)
        self.curves: dict[str, Floats] = defaultdict(lambda: np.full(shape, np.nan))
        self.controller: Controller | None = None
        self._clocks = {name: np.zeros(agent.learners) for name in CLOCKS}
        self._tally = Tally(agent.learners)  # since each learner's last mark
        self._points = np.zeros(agent.learners, np.int64)  # how many marks each has passed

    def begin(self, until: int, judge: "GreedyJudge | None") -> None:
        """Start a part of the run, which ends when this many marks have been passed."""
        self._until, self._judge = until, judge
        self._kept: dict[int, Tables] = {}
        self._scores: dict[EnvBatch, Floats] = {}
        self._in_first_episode: dict[EnvBatch, Flags] = {}
        self._since: float | None = None  # the first step loads compiled code, so it is not timed

    def __call__(self, batch: EnvBatch, step: Step) -> None:
        running = self._points < self._until
        if self._since is not None:
            self._clocks["seconds"] += running * (time.perf_counter() - self._since) / len(running)
        self._clocks["steps"] += running * np.bincount(batch.learner, minlength=len(running))
        self.controller = batch.controller
        self._count(batch, step, running[batch.learner])
        while len(due := np.flatnonzero(self._due())):
            self._record(due)
        self._since = time.perf_counter()

    def finish(self) -> None:
        """End this part. A budget that is no multiple of the copies falls a little short."""
        while len(due := np.flatnonzero(self._points < self._until)):
            self._record(due)
        for learner, tables in self._kept.items():
            for name, kept in tables.items():
                table = self.agent.tables[name][learner : learner + 1]
                table[:] = 0  # it may have grown since
                table[tuple(map(slice, (1, *kept.shape)))] = kept

    def _due(self) -> Flags:
        return (self._clocks[self.unit] >= self.marks[self._points]) & (self._points < self._until)

    def _count(self, batch: EnvBatch, step: Step, counted: Flags) -> None:
        reply, score = batch.reply, batch.reply["score"]
        each_step = {"reward": score - self._scores.get(batch, 0.0), **reply.get("measures", {})}
        self._scores[batch] = np.where(step.ended, 0.0, score)
        self._in_first_episode[batch] = self._in_first_episode.get(batch, True) & ~step.ended
        for name, values in each_step.items():
            self._tally.add(name, batch.learner[counted], values[counted])
        if len(ended := np.flatnonzero(step.ended & counted)):
            spec, learners = batch.world.spec, batch.learner[ended]
            successes = np.array([name in spec.successes for name in spec.outcomes])
            np.add.at(self._clocks["episodes"], learners, 1.0)
            self._tally.add("return", learners, score[ended])
            self._tally.add("length", learners, reply["length"][ended])
            self._tally.add("success", learners, successes[step.outcome[ended]])

    def _record(self, learners: Ints) -> None:
        points = self._points[learners]
        measures = {name: clock[learners] for name, clock in self._clocks.items()}
        too_soon = np.zeros(len(learners), bool)
        for batch, copies in self._in_first_episode.items():
            too_soon |= np.isin(learners, batch.learner[copies])
        for name, means in self._tally.means().items():
            earlier = self.curves[name][learners, points - 1]  # stands until there is news
            measures[name] = np.where(np.isnan(means[learners]), earlier, means[learners])
            held_back = too_soon & (name in OF_EPISODES)
            measures[name][held_back] = np.nan
            self._tally.sums[name][:, learners[~held_back]] = 0
        if self.controller:
            measures |= self.controller.measures(learners) | _psr_measures(self.controller)
        q = self.agent.tables.get("q")
        if self._judge and q is not None and q.shape[1:] == self._judge.model.rewards.shape:
            measures |= self._judge.measures(q[learners])
        for name, values in measures.items():
            self.curves[name][learners, points] = values

        self._points[learners] += 1
        if self.unit == "episodes" and self.agent.learners > 1:
            for learner in learners[points + 1 == self._until].tolist():
                self._kept[learner] = {k: v[learner].copy() for k, v in self.agent.tables.items()}


class GreedyJudge:
    """Works out exactly what a table's greedy policy would earn in a test, on the scene's model.

    It follows the chances of being in each state, step by step up to the test's limit. `falls` has
    each action's chance of a fall, in each state. An episode that falls never arrives, so it counts
    as many steps as the limit.
    """

    def __init__(self, model: Model, step_limit: int, falls: Floats | None = None) -> None:
        self._falls = np.zeros(model.rewards.shape) if falls is None else np.array(falls)
        self.model, self.step_limit = model, step_limit
        rows = model.transitions
        self._entries = rows.indptr.astype(np.int64), rows.indices.astype(np.int64), rows.data
        _, steps, unfinished = self._expected(np.eye(model.actions)[policy_iteration(model).policy])
        # If the limit cuts even the optimal policy short, every policy would seem to match it.
        self._fewest_steps = steps if unfinished < 0.5 else np.nan

    def measures(self, q: Floats) -> dict[str, Floats]:
        """Judge tables of (learners, states, actions). A detour of 1 is the optimal path."""
        earned, steps, _ = np.array([self._expected(table) for table in q]).T
        return dict(zip(OF_GREEDY_POLICY, (earned, steps, steps / self._fewest_steps), strict=True))

    def _expected(self, q: Floats) -> tuple[float, float, float]:
        rewards, start = np.array(self.model.rewards), np.array(self.model.start)
        q = np.ascontiguousarray(q)
        return _follow(q, *self._entries, rewards, self._falls, start, self.step_limit)


@compiled
def _follow(
    q: Floats,
    firsts: Ints,
    next_states: Ints,
    chances: Floats,
    rewards: Floats,
    falls: Floats,
    here: Floats,
    step_limit: int,
) -> tuple[float, float, float]:
    """Return the expected return and steps, and the chance of still playing at the limit.

    Only the states that the robot may be in are visited, so the rest of a large grid is free.
    """
    states, actions = q.shape
    earned, steps, playing = 0.0, 0.0, 1.0
    occupied, after, reached = np.flatnonzero(here), np.zeros(states), np.empty(states, np.int64)
    for left in range(step_limit - 1, -1, -1):
        steps, playing, count = steps + playing, 0.0, 0
        for state in occupied:
            chance, here[state] = here[state], 0.0
            best, ties = -np.inf, 0
            for action in range(actions):
                if q[state, action] > best:
                    best, ties = q[state, action], 0
                ties += q[state, action] == best
            for action in range(actions):
                if q[state, action] == best and chance > FAINT:
                    earned += chance / ties * rewards[state, action]
                    steps += chance / ties * falls[state, action] * left
                    row = state * actions + action
                    for entry in range(firsts[row], firsts[row + 1]):
                        next_state, share = next_states[entry], chance / ties * chances[entry]
                        if after[next_state] == 0 and share > 0:
                            reached[count], count = next_state, count + 1
                        after[next_state] += share
                        playing += share
        if playing < NEGLIGIBLE:
            break
        here, after, occupied = after, here, reached[:count].copy()
    return earned, steps, playing


def _psr_measures(controller: Controller) -> dict[str, Floats]:
    """Test a controller's PSR, if it has one, against the true model, which it never sees."""
    tables = controller.agent.tables
    if "fitted_for" not in tables or not controller.spec.details.get("hidden"):
        return {}
    psr = LinearPsr(*(tables[name] for name in LinearPsr._fields))
    truth = controller.world.model()["pomdp"]
    error = prediction_error(psr, Signals(tables["signals"]), Pomdp.from_message(truth))
    return {"prediction_error": np.array([error])}


def prediction_error(psr: LinearPsr, signals: Signals, truth: Pomdp, seed: int = 0) -> float:
    """Return the mean total variation between its one-step predictions and the Bayes filter's.

    Both predict the next observation and reward, from the same new episodes of random actions.
    """
    model, rng = BeliefModel.of(truth, heed_rewards=True), np.random.default_rng(seed)
    learned_as = signals.numbers(*model.signals.rows.T)
    start, episodes = normalised(model.starts.sum(axis=0)), np.arange(PSR_EPISODES)
    beliefs, states = np.tile(start, (PSR_EPISODES, 1)), np.tile(psr.start, (PSR_EPISODES, 1))
    agreement = 0.0
    for _ in range(PSR_STEPS):
        action = rng.integers(model.actions, size=PSR_EPISODES)
        true, guess = model.predict(beliefs, action), psr.predict(states)[episodes, action]
        agreement += np.minimum(true, guess[:, learned_as])[:, learned_as != UNKNOWN].sum()
        signal = drawn(true, rng.random(PSR_EPISODES))
        beliefs = model.update(beliefs, action, signal)
        states = psr.update(states, action, learned_as[signal])
        beliefs[model.signals.ends[signal]], states[model.signals.ends[signal]] = start, psr.start
    return float(1 - agreement / (PSR_EPISODES * PSR_STEPS))
