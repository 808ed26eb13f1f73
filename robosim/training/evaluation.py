"""Plays a policy with no exploring and no learning, and says how it did."""

import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from robosim.arrays import Data, Flags, Floats, Ints
from robosim.client.connection import Client
from robosim.learning.controller import Agent, Controller, Step
from robosim.training.functions import open_world
from robosim.training.loop import TEST, Lane, Setup, open_lanes, play
from robosim.training.plan import Plan
from robosim.training.progress import Score
from robosim.world.scene import Scene
from robosim.world.world import TIME_OUT


@dataclass(frozen=True)
class Results:
    """One entry for each episode, in the order of their numbers."""

    learner: Ints
    length: Ints
    score: Floats  # the return by the test's reward
    reward: Floats  # the return by the reward of the scene that was played
    outcome: np.ndarray  # names
    success: Flags
    judged: bool  # False where the scene has no such thing as success
    wording: dict[str, str]  # what a person calls each outcome
    figures: dict[str, Floats]  # by name, a numerator and a denominator for each episode
    units: dict[str, str]  # of those

    def pooled(self, episodes: Flags | slice = slice(None)) -> dict[str, float | None]:
        """Return each figure over some episodes, or None where none of them has it."""
        sums = {name: ratios[episodes].sum(axis=0) for name, ratios in self.figures.items()}
        return {name: float(top / under) if under else None for name, (top, under) in sums.items()}

    def score_at(self, step: int) -> Score:
        """Sum up a test that was played after so many steps of training."""
        rate = float(self.success.mean()) if self.judged else None
        means = float(self.score.mean()), float(self.length.mean())
        return Score(step, len(self.success), rate, *means)

    def summary(self) -> Data:
        successes, episodes = int(self.success.sum()), len(self.success)
        names, counts = np.unique(self.outcome, return_counts=True)
        outcomes = dict(zip(names.tolist(), counts.tolist(), strict=True))
        return {
            "episodes": episodes,
            "success_rate": successes / episodes if self.judged else None,
            "success_interval": wilson_interval(successes, episodes) if self.judged else None,
            "collision_rate": float(np.mean(self.outcome == "collision")),
            "mean_steps": float(self.length.mean()),
            "mean_return": float(self.score.mean()),
            **self.pooled(),
            "judged": self.judged,
            "outcomes": outcomes,
            "endings": {self.wording[name]: count for name, count in outcomes.items()},
        }


def wilson_interval(successes: int, trials: int, z: float = 1.959964) -> tuple[float, float]:
    """Return the 95% score interval of a rate (Wilson, 1927). It holds near 0 and 1 as well."""
    centre = (successes + z * z / 2) / (trials + z * z)
    half = z * math.sqrt(successes * (trials - successes) / trials + z * z / 4) / (trials + z * z)
    return max(0.0, centre - half), min(1.0, centre + half)


def copies_for(scene: Scene, episodes: int, learners: int = 1) -> int:
    """Return a batch size that is a multiple of the learners, so episode i is learner i's."""
    return max(1, min(episodes, scene.max_copies // 16) // learners) * learners


def evaluate(
    client: Client,
    controller: type[Controller],
    agent: Agent,
    scene: Scene,
    episodes: int,
    seed: int | tuple[int, ...] = 0,
    purpose: int = TEST,
    on_step: Callable[[Lane, Step], None] = lambda *_: None,
    longest: float = math.inf,
) -> Results:
    """Play episodes 0 to `episodes` − 1 of a seed, each to its end.

    Taking the first ones to end instead would favour crashes, which come soonest. An episode that
    reaches `longest` steps is taken as a time-out, and must be the last that its copy has to play.
    """
    copies = copies_for(scene, episodes, agent.learners)
    playing = np.arange(copies)  # the number of each copy's episode
    earned = np.zeros(copies)
    table = np.zeros((4, episodes))
    figures: dict[str, Floats] = defaultdict(lambda: np.zeros((episodes, 2)))

    def record(lane: Lane, step: Step) -> None:
        on_step(lane, step)
        earned[lane.first : lane.first + lane.copies] += step.reward
        for index in (step.ended | (lane.reply["length"] >= longest)).nonzero()[0]:
            copy, reply = lane.first + index, lane.reply
            if playing[copy] < episodes:
                facts = reply["length"][index], reply["score"][index], earned[copy]
                table[:, playing[copy]] = *facts, step.outcome[index] or TIME_OUT
                for name, ratios in reply.get("figures", {}).items():
                    figures[name][playing[copy]] = ratios[index]
            playing[copy] += copies
            earned[copy] = 0

    def unfinished(lane: Lane) -> bool:
        return playing[lane.first : lane.first + lane.copies].min() < episodes

    seeds = seed if isinstance(seed, tuple) else (seed,)
    with open_lanes(client, Setup(controller, agent, scene, copies, purpose, seeds)) as lanes:
        play(lanes, unfinished, record)
    spec, (length, score, reward, outcome) = lanes[0].world.spec, table
    names = np.array(spec.outcomes)[outcome.astype(int)]
    return Results(
        learner=np.arange(episodes) % agent.learners,
        length=length.astype(np.int64),
        score=score,
        reward=reward,
        outcome=names,
        success=np.isin(names, spec.successes),
        judged=bool(spec.successes),
        wording={name: spec.outcome_in_words(name) for name in spec.outcomes},
        figures={name: figures[name] for name in spec.figures},
        units=spec.figures,
    )


# JOINED: A test of the greedy policy that costs little beside its training.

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
