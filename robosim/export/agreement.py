"""Plays a run, and counts the steps at which an exported policy would have chosen otherwise."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from robosim.arrays import Array, Flags, Floats
from robosim.client.connection import Client
from robosim.learning.controller import Step
from robosim.learning.evaluation import copies_for
from robosim.learning.loop import TEST, Lane, Setup, open_lanes, play
from robosim.runs.folder import Run

DRAW = 0.3819  # both sides break every tie with this, where they would draw at random


class Choice(NamedTuple):
    first: bool  # of its episode
    observation: Floats
    allowed: Flags
    action: Array


class _Steady:
    def random(self, size: Any) -> Floats:
        return np.full(size, DRAW)

    def integers(self, count: int, size: Any) -> Array:
        return np.full(size, int(DRAW * count))


def recorded(client: Client, run: Run, steps: int) -> list[Choice]:
    """Return some steps of test episodes, with each copy's in turn."""
    plan, copies = run.plan, copies_for(run.plan.scene, 25 if steps > 1000 else 5)
    logs: list[list[Choice]] = [[] for _ in range(copies)]
    first = np.ones(copies, bool)

    def record(lane: Lane, step: Step) -> None:
        if step.action.ndim > 1:  # the world keeps a command within its limits
            low, high = np.array([(it.low, it.high) for it in lane.world.spec.command]).T
            step = step._replace(action=step.action.clip(low, high))
        rows = zip(
            first.tolist(), step.before.observation, step.before.allowed, step.action, strict=True
        )
        for log, row in zip(logs, rows, strict=True):
            log.append(Choice(*row))
        first[:] = step.ended

    setup = Setup(plan.controller, run.agent(), plan.scene, copies, TEST, (0,))
    with open_lanes(client, setup) as (lane,):
        lane.controller.rng = _Steady()  # type: ignore[assignment]
        play([lane], lambda _: len(logs[0]) * copies < steps, record)
    return [choice for log in logs for choice in log]


def differences(make: Callable[[], Any], choices: list[Choice], masked: bool = False) -> int:
    """With `masked` the policy is given the world's mask, and otherwise must make its own."""
    policy, count = make(), 0
    policy.draw = lambda: DRAW
    for first, observation, allowed, action in choices:
        if first:
            policy.reset()
        chosen = policy.act(observation, allowed if masked else None)
        count += not np.allclose(chosen, action, rtol=1e-9, atol=1e-9)
    return count
