"""A test of the greedy policy that costs little beside its training."""

from collections.abc import Callable
from typing import NamedTuple

from robosim.client.connection import Client
from robosim.learning.controller import Agent, Step
from robosim.learning.evaluation import Results, copies_for, evaluate
from robosim.learning.functions import open_world
from robosim.learning.loop import Lane
from robosim.learning.plan import Plan

FEWEST_EPISODES, MOST_EPISODES = 10, 100
MOST_STEPS = 200_000  # of all episodes together
LONGEST = 2000  # steps in an episode, or a hundredth of training's if that is more


class ShortTest(NamedTuple):
    results: Results
    cut_at: int | None  # the step at which some episodes were stopped, and taken as time-outs


def short_test(
    client: Client,
    plan: Plan,
    agent: Agent,
    trained: int,
    seed: int | tuple[int, ...] = 0,
    on_step: Callable[[Lane, Step], None] = lambda *_: None,
    most: int = MOST_EPISODES,
) -> ShortTest:
    """Play as many episodes as could not take more than the `trained` steps, within limits."""
    with open_world(client, plan.scene, agent.functions) as world:
        limit = world.spec.step_limit
    episodes = min(most, max(FEWEST_EPISODES, min(trained, MOST_STEPS) // limit))
    longest = max(LONGEST, trained // 100)
    if limit > longest:
        episodes = copies_for(plan.scene, episodes)
    results = evaluate(
        client, plan.controller, agent, plan.scene, episodes, seed, on_step=on_step, longest=longest
    )
    return ShortTest(results, longest if limit > longest == results.length.max() else None)
