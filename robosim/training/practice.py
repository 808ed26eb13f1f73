"""Practice, and the periodic tests that measure a run whose episodes are practice.

Training's episodes are practice when their endings say little about the task: a skill is learning
something else, the training scene has other rules than the test, or the policy mostly explores.
"""

from dataclasses import replace

from robosim.client.connection import Client
from robosim.learning.controller import Agent, Step, Tables
from robosim.learning.parameters import Ramp
from robosim.training.evaluation import FEWEST_EPISODES, LONGEST, Results, copies_for, evaluate
from robosim.training.loop import SPLIT_FROM, Lane
from robosim.training.plan import Plan
from robosim.training.progress import Progress
from robosim.world.scene import Scene
from robosim.world.schemas import changed, for_training

SAME_RULES = ("reward", "clutter", "lidar")  # keys that training may change, and keep the task
MOST_EPSILON = 0.2  # above this, episodes show the exploring more than the policy
LEAST_SHARE = 0.25  # of a run, in which the last phase has time to finish whole episodes

TESTING_SHARE = 0.07  # of training's work, that periodic tests may add to it
MOST_TESTS = 25  # up to the horizon
LEAST_HORIZON, MOST_HORIZON = 2500, 1_000_000  # steps ahead; a vast budget is seldom all spent
CHEAP_EPISODES = 30  # in a test, where more copies cost next to nothing
MESSAGE_WORK, BODY_WORK = 200, 25  # beside 1 for a step of a copy that is only arithmetic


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

    def __call__(self, lane: Lane, step: Step) -> None:
        progress, agent = self._progress, self._progress.agent
        due = progress.steps >= self._due and self._spent <= self._allowance()
        if due and lane.controller.learning and agent.tables:
            results = play_test(self._client, self._plan, agent, agent.tables, progress.steps)
            progress.tests.append(results.score_at(progress.steps))
            batches = results.length.max() * self._test_work / self._training_work
            self._spent += batches * self._plan.budget.copies
            self._due = progress.steps + self._interval()

    def _allowance(self) -> float:
        """Return what tests may have cost by now. Half comes early, when most is learned."""
        return TESTING_SHARE * ((self._progress.steps + self._horizon()) / 2 - self._first)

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
    lanes = 2 if copies >= SPLIT_FROM else 1
    return lanes * MESSAGE_WORK + copies * (1 if _is_cheap(scene, copies) else BODY_WORK)
