"""The one loop that trains, evaluates and replays every controller.

The controller acts, the world steps, and the controller learns from the transition. `EnvBatch.send`
is the first half of that, and `EnvBatch.receive` the second.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace

import numpy as np

from robosim.arrays import Array, Data, Flags, Floats, Ints
from robosim.client.connection import Client, Pending, RemoteWorld
from robosim.compiling import compiled
from robosim.learning.controller import Agent, Context, Controller, Step, TrialLearner, View
from robosim.spec import Afterstates
from robosim.training.body import RealBody, Transition
from robosim.training.functions import Observer, called, open_world
from robosim.training.watchdog import watched
from robosim.world.scene import Scene
from robosim.world.schemas import for_training
from robosim.world.world import FALL

# What a seed is for. Each purpose gets streams of its own, so no test episode is ever trained on.
TRAINING, VALIDATION, TEST = range(3)
# So many copies run as two batches. Where a step costs about as little as its message, it takes
# far more of them to pay for a second message.
SPLIT_FROM, BRISK_SPLIT_FROM = 32, 1024
BRIEF = ("state", "reward", "ended", "allowed", "final_allowed")  # the parts of a brief reply


@dataclass(frozen=True)
class Setup:
    """Which controller plays which scene, in how many copies, and from which seed."""

    controller: type[Controller]
    agent: Agent
    scene: Scene
    copies: int
    purpose: int  # TRAINING, VALIDATION or TEST
    seed: tuple[int, ...]
    look: bool = False  # replies show the first copy
    # Replies hold only what the controller reads, and a score and length only where episodes end.
    brief: bool = False


class EnvBatch:
    """A batch of copies in one world, and the controller that drives them.

    The copies are numbered from `first`, and `reply` is the world's latest message.
    """

    def __init__(self, setup: Setup, world: RemoteWorld, first: int) -> None:
        self.world, self.first, self.copies = world, first, world.spec.copies
        self.learner = (first + np.arange(self.copies)) % setup.agent.learners
        seeds = np.random.SeedSequence([setup.purpose, *setup.seed])
        rng = np.random.default_rng(seeds.spawn(first + 1)[-1])
        learning = setup.purpose == TRAINING
        self.controller = setup.controller(Context(setup.agent, world, self.learner, rng, learning))
        self._observer = Observer(world.spec, setup.agent.functions)
        self._reward = setup.agent.functions.reward if setup.purpose != TEST else None
        self._extras: Data = {"look": True} if setup.look else {}
        self._all_allowed = np.ones((self.copies, world.spec.actions), bool)
        self._all_allowed.flags.writeable = False  # like a mask from the wire: rules compile once
        seed = int(seeds.generate_state(1, np.uint64)[0]) >> 1
        # Episodes are numbered through all the batches: 0 to copies − 1, and then onwards.
        # In validation every learner gets the same ones.
        repeat = setup.agent.learners if setup.purpose == VALIDATION else 1
        episodes = {"first": first, "stride": setup.copies // repeat}
        if repeat > 1:
            episodes["repeat"] = repeat
        if setup.purpose == TEST and world.spec.figures:
            episodes["figures"] = True
        if self.controller.reads_afterstates:
            episodes["afterstates"] = True
        self._seed, self._episodes = seed, episodes
        self._body = RealBody(world) if world.spec.one_body else None
        self._needs_reset = True  # the world has yet to begin the next episode
        if self._body:
            self.reply = self._body.blank(len(setup.agent.functions.features))
            self._view = self._view_in(self.reply)
        else:
            self._reset()
        self._unobserved = np.empty((self.copies, 0))
        if setup.brief and not (self._body or isinstance(self.controller, TrialLearner)):
            self._extras["parts"] = BRIEF
            if self.controller.reads_observations or setup.agent.functions.names:
                self._extras["parts"] += ("observation", "final_observation")
        self._pending: tuple[Array, Pending] | None = None
        self._trials = None  # the controller, if it learns by trials
        if learning and isinstance(self.controller, TrialLearner):
            self._trials = self.controller
        self._resting = False  # a trial is over, and the next has not begun

    @property
    def finished(self) -> bool:
        """Whether the controller has learned all that it wants to."""
        return self._trials is not None and self._trials.finished

    def rest(self) -> None:
        """Let a controller that learns by trials think over its latest."""
        if self._body:
            self._body.rest()
        if self._trials:
            self._trials.between_trials()

    def begin(self) -> None:
        """Begin the episode that has been put off until it was sure to be played, if one has."""
        if self._resting:
            self.rest()
            self._resting = False
        if self._needs_reset:
            self._reset()

    def choose(self) -> Array:
        return np.asarray(self.controller.act(self._view))

    def send(self) -> None:
        """Choose each copy's action, and start the world's step without waiting for it."""
        if self._resting or self._needs_reset:
            self.begin()
        action = self.choose()
        self._pending = action, self.world.start_step(**self._request(action))

    def receive(self) -> Step:
        """Wait for the step, let the controller learn from it, and return the transition."""
        assert self._pending
        action, pending = self._pending
        reply = self.world.client.receive(pending)
        while "again" in reply:  # the world has changed meanwhile, so the step was not taken
            self._view = self._view_in(reply)
            action = np.asarray(self.controller.act_again(self._view, reply["again"], action))
            reply = self.world.ask("step", **self._request(action))
        if not self._body:
            return self._take(action, reply)
        self._body.took(Transition(self._faced, action, reply))
        step = self._take(action, reply)
        if step.ended[0]:
            self._body.rest()
            if not self._trials:  # which counts its own
                self._episodes["first"] += 1
            self._needs_reset = True
        return step

    def relive(self, transition: Transition) -> Step:
        """Learn from a step that a real body took earlier, as if it had just been chosen."""
        if self._resting:
            self.rest()
            self._resting = False
        self._view = self._view_in(transition.before)
        self.choose()
        return self._take(transition.action, transition.reply)

    def _take(self, action: Array, reply: Data) -> Step:
        """Make a transition of a step's reply, and give it to the controller."""
        self.reply = reply
        if self._body:
            self.controller.ticks = reply.get("ticks", 1)
        if "outcome" not in reply:
            self._fill_in(reply)
        allowed = reply.get("final_allowed", self._all_allowed)
        after = self._observer(reply["final_observation"], reply["final_state"], allowed)
        terminated, outcome = reply["terminated"], reply["outcome"]
        ending = terminated, outcome != 0, outcome
        step = Step(self._view, action, reply["reward"], after, *ending, reply.get("duration"))
        if self._reward:
            step = step._replace(reward=called("reward", self._reward, step, self.copies))
        if self.controller.learning:
            self.controller.learn(step)
            self.controller.calibrate(step)
            self.controller.agent.steps += self.copies
            if self._trials and (succeeded := self._trials.verdict(step)) is not None:
                step = self._end_trial(step, succeeded)
        self.controller.observe(step)
        self._view = self._view_in(reply)
        return step

    def _fill_in(self, reply: Data) -> None:
        """Give a brief reply the arrays of a whole one."""
        numbers, score = np.zeros((4, self.copies), np.int64), np.zeros(self.copies)
        numbers[:2], terminated = reply["state"], np.zeros(self.copies, bool)
        if "ended" in reply:
            _mark_ended(reply["ended"], numbers, terminated, score)
        for array in (numbers, terminated, score):
            array.setflags(write=False)  # like those from the wire, so that rules compile once
        reply["state"], reply["final_state"] = numbers[0], numbers[1]
        reply["outcome"], reply["length"] = numbers[2], numbers[3]
        reply["terminated"], reply["score"] = terminated, score
        if "observation" not in reply:
            reply["observation"] = reply["final_observation"] = self._unobserved

    def _reset(self) -> None:
        self.reply = (self._body or self.world).reset(self._seed, **self._episodes, **self._extras)
        self._view, self._needs_reset = self._view_in(self.reply), False

    def _end_trial(self, step: Step, succeeded: bool) -> Step:
        """Return a trial's last step as an episode's. The next begins only if it will be played."""
        self._resting, self._needs_reset = True, not step.ended[0]
        self._episodes["first"] += 1
        spec = self.world.spec
        outcome = np.array([spec.outcomes.index(spec.successes[0]) if succeeded else FALL])
        self.reply = self.reply | {"outcome": outcome}
        return step._replace(ended=np.ones(1, bool), outcome=outcome)

    def _request(self, action: Array) -> Data:
        """A discrete action is one number for each copy, and a continuous command is a row."""
        return {"action" if action.ndim == 1 else "command": action, **self._extras}

    def _view_in(self, reply: Data) -> View:
        self._faced, allowed = reply, reply.get("allowed", self._all_allowed)
        view = self._observer(reply["observation"], reply["state"], allowed)
        if "afterstates" in reply:
            return view._replace(afterstates=Afterstates(**reply["afterstates"]))
        return view


@compiled(allocates=False)
def _mark_ended(ended: Floats, numbers: Ints, terminated: Flags, scores: Floats) -> None:
    """Spread the rows of a reply's `ended` over the copies."""
    for row in ended:
        copy = int(row[0])
        numbers[1, copy], numbers[2, copy], numbers[3, copy] = row[3], row[1], row[5]
        terminated[copy], scores[copy] = row[2], row[4]


Listener = Callable[[EnvBatch, Step], None]  # is called after each step of a batch


def play(
    batches: list[EnvBatch], should_step: Callable[[EnvBatch], bool], on_step: Listener
) -> None:
    """Step each batch for as long as `should_step` says so.

    Batches take strict turns, so a run repeats exactly, while one batch's physics overlaps the
    other's learning.
    """

    def start(batch: EnvBatch) -> bool:
        if wanted := should_step(batch):
            batch.send()
        return wanted

    running = [batch for batch in batches if start(batch)]
    while running:
        batch = running.pop(0)
        on_step(batch, batch.receive())
        if start(batch):
            running.append(batch)


def is_split(scene: Scene, copies: int) -> bool:
    return copies >= (BRISK_SPLIT_FROM if scene.brisk(copies) else SPLIT_FROM)


@contextmanager
def open_batches(client: Client, setup: Setup) -> Iterator[list[EnvBatch]]:
    """Open the worlds for a setup. How they split depends only on the scene and on its copies.

    In a crowd their number is rounded up to fill every arena, and no arena is split.
    """
    played = setup.scene if setup.purpose == TEST else for_training(setup.scene)
    setup = replace(setup, copies=played.whole_arenas(setup.copies))
    together = played.copies_together
    half = setup.copies // (2 * together) * together if is_split(played, setup.copies) else 0
    parts = [(0, half), (half, setup.copies - half)] if half else [(0, setup.copies)]
    with ExitStack() as worlds, watched():
        batches, functions, train = [], setup.agent.functions, setup.purpose != TEST
        for first, copies in parts:
            world = open_world(client, setup.scene, functions, copies, train)
            batches.append(EnvBatch(setup, worlds.enter_context(world), first))
        yield batches
