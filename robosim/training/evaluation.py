"""Tests of a policy, which plays with no exploring and no learning.

`evaluate` plays a given number of episodes. A short test ends a round or a run, and periodic tests
measure a run whose own episodes are only practice.
"""

import math
from collections import defaultdict
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from robosim.arrays import Array, Data, Flags, Floats, Ints
from robosim.client.connection import Client
from robosim.learning.controller import Agent, Controller, Step, Tables
from robosim.learning.parameters import Ramp
from robosim.training.functions import open_world
from robosim.training.loop import TEST, EnvBatch, Listener, Setup, is_split, open_batches, play
from robosim.training.plan import Plan
from robosim.training.progress import Progress, Score
from robosim.world.scene import Scene
from robosim.world.schemas import changed, for_training
from robosim.world.world import TIME_OUT


class Tally:
    """Named measures of each learner, in a test or along a study's curves.

    A measure is a ratio of sums, such as returns over episodes, or metres over seconds.
    """

    def __init__(self, learners: int) -> None:
        self.sums: dict[str, Floats] = defaultdict(lambda: np.zeros((2, learners)))

    def add(self, name: str, learners: Ints, values: Array, weights: Floats | None = None) -> None:
        """Add to some learners' numerators, and to their denominators `weights` or else 1."""
        numerators, denominators = self.sums[name]
        numerators += np.bincount(learners, values, len(numerators))
        denominators += np.bincount(learners, weights, len(denominators))

    def means(self) -> dict[str, Floats]:
        """Return each measure, with NaN for a learner that has nothing to count."""
        return {name: total / np.where(n, n, np.nan) for name, (total, n) in self.sums.items()}


@dataclass(frozen=True)
class Results:
    """How a test went. Each array has an entry for each episode, in the order of their numbers."""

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

    def measures(self, learners: Ints) -> dict[str, Floats]:
        """Return each learner's mean return, success, steps and figures, given each episode's."""
        tally = Tally(learners.max() + 1)
        usual = {"return": self.score, "success": self.success, "steps": self.length}
        for name, values in (usual | self.figures).items():
            tally.add(name, learners, *values.reshape(len(learners), -1).T)
        return tally.means()

    def pooled(self) -> dict[str, float | None]:
        """Return each figure over all the episodes, or None where none of them has it."""
        means = self.measures(np.zeros_like(self.learner))
        figures = {name: means[name].item() for name in self.figures}
        return {name: None if math.isnan(value) else value for name, value in figures.items()}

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


MOST_ARENAS = 16  # in a test of a crowd


def copies_for(scene: Scene, episodes: int, learners: int = 1) -> int:
    """Return a batch size that is a multiple of the learners, so episode i is learner i's.

    A crowd has one learner. Each arena keeps its layout, so a test has many arenas.
    """
    if scene.one_body:
        return 1
    if scene.copies_together > 1:
        return scene.whole_arenas(min(episodes, MOST_ARENAS * scene.copies_together))
    return max(1, min(episodes, scene.max_copies // 16) // learners) * learners


def evaluate(
    client: Client,
    controller: type[Controller],
    agent: Agent,
    scene: Scene,
    episodes: int,
    seed: int | tuple[int, ...] = 0,
    purpose: int = TEST,
    on_step: Listener = lambda *_: None,
    longest: float = math.inf,
) -> Results:
    """Play episodes 0 to `episodes` − 1 of a seed, each to its end.

    Taking the first ones to end instead would favour crashes, which come soonest. An episode that
    reaches `longest` steps is taken as a time-out, and must be the last that its copy has to play.
    """
    copies = copies_for(scene if purpose == TEST else for_training(scene), episodes, agent.learners)
    playing = np.arange(copies)  # the number of each copy's episode
    earned = np.zeros(copies)
    table = np.zeros((4, episodes))
    figures: dict[str, Floats] = defaultdict(lambda: np.zeros((episodes, 2)))

    def record(batch: EnvBatch, step: Step) -> None:
        on_step(batch, step)
        earned[batch.first : batch.first + batch.copies] += step.reward
        for index in (step.ended | (batch.reply["length"] >= longest)).nonzero()[0]:
            copy, reply = batch.first + index, batch.reply
            if playing[copy] < episodes:
                facts = reply["length"][index], reply["score"][index], earned[copy]
                table[:, playing[copy]] = *facts, step.outcome[index] or TIME_OUT
                for name, ratios in reply.get("figures", {}).items():
                    figures[name][playing[copy]] = ratios[index]
            playing[copy] += copies
            earned[copy] = 0

    def unfinished(batch: EnvBatch) -> bool:
        return playing[batch.first : batch.first + batch.copies].min() < episodes

    seeds = seed if isinstance(seed, tuple) else (seed,)
    with open_batches(client, Setup(controller, agent, scene, copies, purpose, seeds)) as batches:
        play(batches, unfinished, record)
    spec, (length, score, reward, outcome) = batches[0].world.spec, table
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


# A short test costs little beside the training before it.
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
    on_step: Listener = lambda *_: None,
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


# Training's episodes are practice when their endings say little about the task: a skill is learning
# something else, the training scene has other rules than the test, or the policy mostly explores.

SAME_RULES = ("reward", "clutter", "lidar")  # keys that training may change, and keep the task
MOST_EPSILON = 0.2  # above this, episodes show the exploring more than the policy
LEAST_SHARE = 0.25  # of a run, in which the last phase has time to finish whole episodes

TESTING_SHARE = 0.07  # of training's work, that periodic tests may add to it
FAILING_SHARE = 0.25  # the same, on a table's world, after a test in which episodes failed
MOST_TESTS = 25  # up to the horizon
LEAST_HORIZON, MOST_HORIZON = 2500, 1_000_000  # steps ahead; a vast budget is seldom all spent
CHEAP_EPISODES = 30  # in a test, where more copies cost next to nothing
MESSAGE_WORK, BODY_WORK = 1600, 200  # beside 1 for a step of a copy that is only arithmetic


def other_rules(plan: Plan) -> list[str]:
    """Return the keys by which training's last phase has another task than the test."""
    phase = plan.controller.phases(plan.parameters)[-1]
    scene = changed(plan.scene, {"train": phase.scene})
    training = for_training(scene)
    keys = [key for key in scene.train if key not in SAME_RULES]
    return [key for key in keys if getattr(training, key, None) != getattr(scene, key, None)]


def final_epsilon(plan: Plan) -> float:
    """Return the chance of a random action at which training ends."""
    if "epsilon" in plan.controller.unused(plan.parameters):
        return 0.0
    epsilon = plan.parameters.epsilon
    return epsilon.end if isinstance(epsilon, Ramp) else epsilon


def practice_phases(plan: Plan) -> list[bool]:
    """Tell for each phase whether its episodes are practice. All but the last always are."""
    *earlier, last = shares = [phase.share for phase in plan.controller.phases(plan.parameters)]
    brief = last < LEAST_SHARE * sum(shares)
    only_practice = brief or final_epsilon(plan) > MOST_EPSILON or bool(other_rules(plan))
    return [True] * len(earlier) + [only_practice]


def phase_names(plan: Plan) -> list[str]:
    """Name each phase for a chart."""
    *earlier, last = (phase.name for phase in plan.controller.phases(plan.parameters))
    return [*(f"{name} (practice)" for name in earlier), last]


def play_test(client: Client, plan: Plan, agent: Agent, tables: Tables, steps: int) -> Results:
    """Test the tables from after so many steps, always on the same episodes of their own."""
    phase = plan.controller.phases(plan.parameters)[-1].name
    agent = replace(agent, tables=dict(tables), phase=phase)
    episodes, longest = _episodes(plan.scene), max(LONGEST, steps // 100)
    seed = (plan.seed, 2)
    return evaluate(client, plan.controller, agent, plan.scene, episodes, seed, longest=longest)


class PeriodicTests:
    """A training listener that tests the greedy policy, as often as that costs little.

    Cost is counted in steps and not in seconds, so that a seed always gives the same tests. They
    play in worlds of their own, and change nothing that is learned.
    """

    def __init__(self, client: Client, plan: Plan, progress: Progress) -> None:
        self._client, self._plan, self._progress = client, plan, progress
        self._training_work = _work(for_training(plan.scene), plan.budget.copies)
        self._test_work = _work(plan.scene, _episodes(plan.scene))
        self._first, self._spent = progress.steps, 0.0  # the tests' work, in steps of training
        self._due = progress.steps + self._interval()

    def __call__(self, batch: EnvBatch, step: Step) -> None:
        progress, agent = self._progress, self._progress.agent
        due = progress.steps >= self._due and self._spent <= self._allowance()
        if due and batch.controller.learning and agent.tables:
            results = play_test(self._client, self._plan, agent, agent.tables, progress.steps)
            progress.tests.append(results.score_at(progress.steps))
            batches = results.length.max() * self._test_work / self._training_work
            self._spent += batches * self._plan.budget.copies
            self._due = progress.steps + self._interval()

    def _allowance(self) -> float:
        """Return what tests may have cost by now. Half comes early, when most is learned."""
        steps, tests = self._progress.steps, self._progress.tests
        allowance = TESTING_SHARE * ((steps + self._horizon()) / 2 - self._first)
        # A table that goes in circles runs to the step limit. The cost of that one test would
        # otherwise leave it the latest news for the whole run.
        if self._plan.scene.tabular and tests and tests[-1].success_rate not in (None, 1):
            return max(allowance, FAILING_SHARE * (steps - self._first))
        return allowance

    def _interval(self) -> float:
        return self._horizon() / MOST_TESTS

    def _horizon(self) -> float:
        """Return the step up to which tests are planned. A budget in episodes has no known end."""
        progress, budget = self._progress, self._plan.budget
        if not budget.steps:
            return 2 * progress.steps + LEAST_HORIZON
        return min(progress.end_of_round(budget), progress.steps + MOST_HORIZON)


def _is_cheap(scene: Scene, copies: int) -> bool:
    return scene.tabular or scene.brisk(copies)


def _episodes(scene: Scene) -> int:
    """Return how many a test plays: one for each copy."""
    wanted = CHEAP_EPISODES if _is_cheap(scene, CHEAP_EPISODES) else FEWEST_EPISODES
    return copies_for(scene, wanted)


def _work(scene: Scene, copies: int) -> int:
    """Estimate the work of one step of a batch."""
    batches = 2 if is_split(scene, copies) else 1
    return batches * MESSAGE_WORK + copies * (1 if _is_cheap(scene, copies) else BODY_WORK)
