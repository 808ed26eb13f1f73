"""The one loop that trains, evaluates and replays every controller."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

import numpy as np

from robosim.arrays import Array, Data
from robosim.client.connection import Client, Pending, RemoteWorld
from robosim.learning.controller import Agent, Context, Controller, Step, View
from robosim.training.functions import Observer, called, open_world
from robosim.training.watchdog import watched
from robosim.world.scene import Scene

# What a seed is for. Each purpose gets streams of its own, so no test episode is ever trained on.
TRAINING, VALIDATION, TEST = range(3)
SPLIT_FROM = 32  # a batch of this many copies or more runs as two batches


@dataclass(frozen=True)
class Setup:
    """Who plays what, and from which seed."""

    controller: type[Controller]
    agent: Agent
    scene: Scene
    copies: int
    purpose: int
    seed: tuple[int, ...]
    look: bool = False  # replies show the first copy


class EnvBatch:
    """One world and the controller that drives it. Its copies are numbered from `first`."""

    def __init__(self, setup: Setup, world: RemoteWorld, first: int) -> None:
        self.world, self.first, self.copies = world, first, world.spec.copies
        self.learner = (first + np.arange(self.copies)) % setup.agent.learners
        seeds = np.random.SeedSequence([setup.purpose, *setup.seed])
        rng = np.random.default_rng(seeds.spawn(first + 1)[-1])
        learning = setup.purpose == TRAINING
        self.controller = setup.controller(Context(setup.agent, world, self.learner, rng, learning))
        self._observed = Observer(world.spec, setup.agent.functions)
        self._reward = setup.agent.functions.reward if setup.purpose != TEST else None
        self._extras = {"look": True} if setup.look else {}
        self._anything = np.ones((self.copies, world.spec.actions), bool)
        self._anything.flags.writeable = False  # like a mask from the wire: rules compile once
        seed = int(seeds.generate_state(1, np.uint64)[0]) >> 1
        # Episodes are numbered through all the batches: 0 to copies − 1, and then onwards.
        # In validation every learner gets the same ones.
        repeat = setup.agent.learners if setup.purpose == VALIDATION else 1
        numbering = {"first": first, "stride": setup.copies // repeat}
        numbering |= {"repeat": repeat} if repeat > 1 else {}
        measuring = {"figures": True} if setup.purpose == TEST and world.spec.figures else {}
        self.reply = world.reset(seed, **numbering, **measuring, **self._extras)
        self._view = self._view_in(self.reply)
        self._under_way: tuple[Array, Pending] | None = None

    def send(self) -> None:
        action = np.asarray(self.controller.act(self._view))
        control = {"action" if action.ndim == 1 else "command": action}
        self._under_way = action, self.world.start_step(**control, **self._extras)

    def receive(self) -> Step:
        assert self._under_way
        action, pending = self._under_way
        reply = self.world.client.receive(pending)
        while "again" in reply:  # a person has changed the world, so the step was not taken
            self._view = self._view_in(reply)
            action = np.asarray(self.controller.act_again(self._view, reply["again"], action))
            control = {"action" if action.ndim == 1 else "command": action}
            reply = self.world.ask("step", **control, **self._extras)
        self.reply = reply
        allowed = reply.get("final_allowed", self._anything)
        after = self._observed(reply["final_observation"], reply["final_state"], allowed)
        terminated, outcome = reply["terminated"], reply["outcome"]
        step = Step(self._view, action, reply["reward"], after, terminated, outcome != 0, outcome)
        if self._reward:
            step = step._replace(reward=called("reward", self._reward, step, self.copies))
        if self.controller.learning:
            self.controller.learn(step)
            self.controller.calibrate(step)
            self.controller.agent.steps += self.copies
        self.controller.observe(step)
        self._view = self._view_in(reply)
        return step

    def _view_in(self, reply: Data) -> View:
        allowed = reply.get("allowed", self._anything)
        return self._observed(reply["observation"], reply["state"], allowed)


def play(
    batches: list[EnvBatch],
    go_on: Callable[[EnvBatch], bool],
    on_step: Callable[[EnvBatch, Step], None],
) -> None:
    """Step each batch for as long as `go_on` says so.

    Batches take strict turns, so a run repeats exactly, while one batch's physics overlaps the
    other's learning.
    """

    def start(batch: EnvBatch) -> bool:
        if wanted := go_on(batch):
            batch.send()
        return wanted

    running = [batch for batch in batches if start(batch)]
    while running:
        batch = running.pop(0)
        on_step(batch, batch.receive())
        if start(batch):
            running.append(batch)


@contextmanager
def open_batches(client: Client, setup: Setup) -> Iterator[list[EnvBatch]]:
    """Open the worlds for a setup. How they split depends only on the number of copies."""
    half = setup.copies // 2 if setup.copies >= SPLIT_FROM else 0
    parts = [(0, half), (half, setup.copies - half)] if half else [(0, setup.copies)]
    with ExitStack() as worlds, watched():
        batches, functions, train = [], setup.agent.functions, setup.purpose != TEST
        for first, copies in parts:
            world = open_world(client, setup.scene, functions, copies, train)
            batches.append(EnvBatch(setup, worlds.enter_context(world), first))
        yield batches
