"""Feeds a controller fixed transitions, with no world, and records what it does."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import cycle, islice, pairwise
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from robosim.abstraction import Declaration, Field, Fields
from robosim.arrays import Data, Flags, Floats, Ints
from robosim.checking import checked, keys_of
from robosim.errors import Failure
from robosim.learning.controller import Agent, Context, Controller, Step, View
from robosim.spec import Spec
from robosim.training.bundle import in_users_code
from robosim.training.watchdog import watched

# These are not the numbers that people write into a file, and no two can be taken for each other.
ALPHA, GAMMA, LAMBDA, EPSILON = 0.25, 0.8, 0.6, 0.7
VALUES = np.array([[1, 4, 2], [7, 3, 5], [-6, -9, -2], [3, 6, 10], [8, 12, 5]], float)
STATES, ACTIONS = VALUES.shape
OUTCOMES = RUNNING, GOAL, TIME_OUT = range(3)
# The states in turn, the rewards between them, and the ending. They come back to states, and stay
# in them, since that is where kinds of traces differ.
EPISODES = [
    ([0, 1, 2, 3, 4], [2, -1, 3, 5], GOAL),
    ([1, 3, 0, 1], [-2, 1, 4], TIME_OUT),
    ([2, 0, 2, 2, 0, 2, 4], [1, -3, 2, -1, 4, -5], GOAL),
    ([3, 3, 1, 3, 3, 2], [-1, 2, 6, 1, -4], TIME_OUT),
]
STEPS = 5 * sum(len(rewards) for _, rewards, _ in EPISODES)


class Finding(NamedTuple):
    """A mistake, or a piece of advice."""

    name: str  # for programs
    words: str
    numbers: Data = {}  # of the update that shows it


class Crash(Failure):
    """The controller raised an exception, or gave something that is no action."""


class Backup(NamedTuple):
    """One step of one copy, with its table on either side."""

    state: int
    action: int
    reward: float
    next_state: int
    next_action: int  # the one that was then taken; after an ending it is another episode's
    next_allowed: Flags
    terminated: bool
    ended: bool
    before: Floats
    after: Floats


class Harness:
    """A student's controller with no world, whose table starts at `values`."""

    def __init__(
        self,
        kind: type[Controller],
        values: Floats,
        copies: int,
        epsilon: float = EPSILON,
        learning: bool = True,
    ) -> None:
        settings = {"alpha": ALPHA, "gamma": GAMMA, "epsilon": epsilon}
        # `lambda` is no name in Python, so people spell it in many ways.
        settings |= {key: LAMBDA for key in keys_of(kind.Parameters) if key.startswith("lam")}
        agent = Agent(checked(settings, kind.Parameters), {"q": values[None].copy()})
        world: Any = SimpleNamespace(spec=_spec(len(values), copies))
        context = Context(agent, world, np.zeros(copies, int), np.random.default_rng(0), learning)
        self._tables, self._fields = agent.tables, Fields(world.spec.observation)
        with _running("starting"):
            self._controller = kind(context)

    @property
    def q(self) -> Floats:
        return self._tables["q"][0]

    def view(self, states: Ints, allowed: Flags | bool = True) -> View:
        flags = np.broadcast_to(allowed, (len(states), ACTIONS)).copy()
        flags.flags.writeable = False  # as from the wire
        return View(states[:, None].astype(float), states, flags, self._fields)

    def act(self, view: View) -> Ints:
        with _running("choosing an action"):
            actions = np.asarray(self._controller.act(view))
        whole = actions.shape == view.state.shape and actions.dtype.kind in "iu"
        if not (whole and np.isin(actions, range(ACTIONS)).all()):
            raise Crash(
                f"act must return a whole number from 0 to {ACTIONS - 1} for each of "
                f"{len(view.state)} copies, but it returned {actions!s:.60}"
            )
        return actions

    def learn(self, step: Step) -> None:
        which = "a last step" if step.ended[0] else "a step"
        before, after = step.before.state[0], step.after.state[0]
        with _running(f"learning from {which}, from state {before} to {after}"):
            self._controller.learn(step)
            self._controller.calibrate(step)
            self._controller.agent.steps += len(step.action)
            self._controller.observe(step)


def updates_of(kind: type[Controller], copies: int = 1, masked: bool = False) -> list[list[Backup]]:
    """Play the episodes with the controller's own actions, and return each copy's updates.

    Each copy has states of its own, so the order of the copies cannot matter. Its values are put
    back after each episode, which keeps the numbers easy to follow. If `masked`, the action that
    is best in `VALUES` is not allowed.
    """
    harness = Harness(kind, np.tile(VALUES, (copies, 1)), copies)
    allowed = np.ones(VALUES.shape, bool)
    if masked:
        allowed[range(STATES), VALUES.argmax(axis=1)] = False
    first_rows = STATES * np.arange(copies)
    updates: list[list[Backup]] = [[] for _ in range(copies)]
    for rows in islice(zip(*map(_transitions, range(copies)), strict=True), STEPS + 1):
        state, reward, next_state, outcome = map(np.array, zip(*rows, strict=True))
        view = harness.view(first_rows + state, allowed[state])
        onward = harness.view(first_rows + next_state, allowed[next_state])
        action, before = harness.act(view), np.split(harness.q.copy(), copies)
        ends = outcome == GOAL, outcome != RUNNING
        harness.learn(Step(view, action, reward.astype(float), onward, *ends, outcome))
        for copy, q in enumerate(np.split(harness.q, copies)):
            s, a, s2 = int(state[copy]), int(action[copy]), int(next_state[copy])
            terminated, ended = (bool(flags[copy]) for flags in ends)
            if updates[copy]:
                updates[copy][-1] = updates[copy][-1]._replace(next_action=a)
            facts = s, a, float(reward[copy]), s2, 0, allowed[s2], terminated, ended
            updates[copy].append(Backup(*facts, before[copy], q.copy()))
            if ended:
                q[:] = VALUES
    return [steps[:STEPS] for steps in updates]


def _transitions(copy: int) -> Iterator[tuple[int, int, int, int]]:
    """Yield a state, a reward, the next state and an outcome. Copies are out of step."""
    for states, rewards, ending in islice(cycle(EPISODES), copy, None):
        outcomes = [RUNNING] * (len(rewards) - 1) + [ending]
        for (state, onward), reward, outcome in zip(
            pairwise(states), rewards, outcomes, strict=True
        ):
            yield state, reward, onward, outcome


@contextmanager
def _running(doing: str) -> Iterator[None]:
    try:
        with watched():
            yield
    except Exception as error:
        words = str(error) if isinstance(error, Failure) else in_users_code(error) or repr(error)
        raise Crash(f"It failed while {doing}.\n{words}") from error


def _spec(states: int, copies: int) -> Spec:
    return Spec(
        scene="the check",
        kind="check",
        copies=copies,
        states=states,
        actions=ACTIONS,
        action_names=tuple(map(str, range(ACTIONS))),
        action_mirror=None,
        dt=0.0,
        step_limit=max(len(rewards) for _, rewards, _ in EPISODES),
        observation=(Field("state", "", 0, states - 1, discrete=True),),
        command=(),
        outcomes=("running", "goal", "time-out"),
        successes=("goal",),
        abstraction=Declaration(),
        abstractions={},
        symmetry=None,
        details={},
    )
