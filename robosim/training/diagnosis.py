"""The cause of a poor test, where an experiment shows one. Where none does, there is no advice.

A low rate of success proves nothing alone: it may be the best that the scene allows.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from robosim.arrays import Flags, Floats, Ints
from robosim.client.connection import Client
from robosim.learning.controller import Agent, Controller, Step
from robosim.spec import Spec
from robosim.training.catalogue import find_controller
from robosim.training.evaluation import LONGEST, Results, evaluate, final_epsilon, other_rules
from robosim.training.loop import EnvBatch, Listener
from robosim.training.plan import Plan
from robosim.world.schemas import changed

POOR = 0.9  # a rate of success
LAST_STEPS = 10  # of an episode, which are held to have decided it
FEW_TRIES = 20  # of an action in a state, after which its value is still mostly a guess
FEWEST_ENDINGS = 3  # at a limit, that show it to be one
RANDOM_EPISODES = 16
MOST_STATES = 2**14  # of a model that is solved in passing


class Diagnosis(NamedTuple):
    """Why a test went poorly, and what to try."""

    cause: str  # for programs
    words: str
    flag: str  # to give to `train`; with --resume, to the run itself


class Trajectory(NamedTuple):
    """One episode, with an entry for each step."""

    states: Ints
    actions: Ints
    rewards: Floats
    observations: Floats  # after the step

    @property
    def steady(self) -> bool:
        """Whether it was still being paid near its end, or never came back to a state."""
        late = self.rewards[-1 - len(self.rewards) // 5 :]
        return bool(np.mean(late > 0) > 0.6 or len(np.unique(self.states)) == len(self.states))


class Trajectories:
    """A listener that keeps what each copy met in a test."""

    def __init__(self) -> None:
        self._steps: dict[int, list[tuple]] = {}  # by the batch's first copy

    def __call__(self, batch: EnvBatch, step: Step) -> None:
        entry = step.before.state, step.action.copy(), step.reward, step.after.observation
        self._steps.setdefault(batch.first, []).append(entry)

    def of(self, results: Results) -> Iterator[Trajectory]:
        """Yield the episodes in order. The copies play them in turn."""
        copies: list[tuple] = []
        for _, steps in sorted(self._steps.items()):
            columns = (np.stack(column, axis=1) for column in zip(*steps, strict=True))
            copies += zip(*columns, strict=True)
        for number, length in enumerate(results.length):
            copy = number % len(copies)
            start = results.length[copy : number : len(copies)].sum()
            yield Trajectory(*(column[start : start + length] for column in copies[copy]))


@dataclass(frozen=True)
class Inquiry:
    """A finished run, its test, and the experiments that look for what went wrong."""

    client: Client
    plan: Plan
    agent: Agent
    steps: int  # of training
    spec: Spec
    results: Results
    trajectories: Trajectories

    def diagnosis(self) -> Diagnosis | None:
        # A table that holds no choices, such as one of predictions, cannot be blamed for any.
        chooses = any(
            table.ndim > 2 and table.shape[-1] > 1 for table in self.agent.tables.values()
        )
        if not (self.results.judged and chooses) or self.results.success.mean() >= POOR:
            return None
        return self._one_bin() or self._too_little_time() or self._too_little_training()

    def _one_bin(self) -> Diagnosis | None:
        """Look for a limit that ends episodes, on an axis whose bins give no warning of it.

        Random play finds the limit: episodes end there, beyond all that is seen on the way.
        """
        if (visits := self._visits()) is None or not self.plan.scene.abstraction.axes:
            return None
        abstraction, trajectories = self.spec.abstraction_named(), Trajectories()
        random = find_controller("random")
        agent = Agent(random.Parameters(), functions=self.agent.functions)
        results = self._play(random, agent, RANDOM_EPISODES, trajectories, LONGEST)
        episodes = [*trajectories.of(results), *self.trajectories.of(self.results)]
        failed = np.concatenate(
            [~test.success & (test.outcome != "time-out") for test in (results, self.results)]
        )
        going_on = np.concatenate([episode.observations[:-1] for episode in episodes])
        endings = np.array([episode.observations[-1] for episode in episodes])[failed]
        if not (len(going_on) and len(endings)):
            return None
        visited = np.unravel_index(np.flatnonzero(visits.any(axis=1)), abstraction.shape)
        for bins, used in zip(abstraction.axes, visited, strict=True):
            seen, last = bins.feature.measure(going_on), bins.feature.measure(endings)
            beyond = np.sum((last < seen.min()) | (last > seen.max()))
            if beyond >= FEWEST_ENDINGS and len({*used, *bins(going_on)}) == 1:
                span = f"{seen.min():.2g} to {seen.max():.2g} {bins.feature.unit}".strip()
                words = (
                    f"the whole range of '{bins.axis.label}', {span}, lies in one bin, so the "
                    "policy cannot see the limit at which episodes end"
                )
                flag = "--set abstraction.axes=…, with edges within that range"
                return Diagnosis("one bin", words, flag)
        return None

    def _too_little_time(self) -> Diagnosis | None:
        """Play the same episodes with twice the time, if most failures were on their way."""
        scene, results = self.plan.scene, self.results
        steady = np.array([episode.steady for episode in self.trajectories.of(results)])
        on_the_way = ~results.success & steady & (results.outcome == "time-out")
        key = "time_limit" if hasattr(scene, "time_limit") else "step_limit"
        if not (self._most(on_the_way) and (limit := getattr(scene, key, None))):
            return None
        longer = changed(scene, {key: 2 * limit})
        again = evaluate(self.client, self.plan.controller, self.agent, longer, len(steady))
        if count := self._most(on_the_way & again.success):
            words = f"{count} ran out of time on a steady approach, and succeed with twice as long"
            return Diagnosis("steady approach", words, f"--set {key}={2 * limit:.12g}")
        return None

    def _too_little_training(self) -> Diagnosis | None:
        """More steps help only a table that explores, in the test's own world."""
        visits, plan = self._visits(), self.plan
        if visits is None or not final_epsilon(plan) or set(other_rules(plan)) - {"step_limit"}:
            return None
        longer = f"--resume --steps {max(4 * self.steps, 10_000)}"
        if plan.scene.tabular and self.spec.states <= MOST_STATES:
            if count := self._most(self._won_by_untried_actions(visits)):
                words = f"{count} could be won, by actions that training has hardly tried"
                return Diagnosis("untried actions", words, longer)
            return None
        unseen = visits.sum(axis=1) == 0
        lost = [
            unseen[episode.states[-LAST_STEPS:]].any()
            for episode in self.trajectories.of(self.results)
        ]
        if count := self._most(np.array(lost)):
            words = f"{count} ended among states that training never visited"
            return Diagnosis("unvisited states", words, longer)
        return None

    def _won_by_untried_actions(self, visits: Floats) -> Flags:
        """Play the model's optimal policy. Tell which episodes it wins by what training lacks."""
        from robosim.planning import dynamic  # scipy is slow to load, and most runs need none
        from robosim.planning.model import Model

        with self.client.open(self.plan.scene) as world:
            model = Model.from_message(world.model())
        q = model.action_values(dynamic.policy_iteration(model).values)
        controller, trajectories = find_controller("q-learning"), Trajectories()
        agent = Agent(controller.Parameters(), {"q": np.nan_to_num(q)[None]})
        lengths = self.results.length
        best = self._play(controller, agent, len(lengths), trajectories, lengths.max())
        untried = [
            (visits[episode.states, episode.actions] < FEW_TRIES).any()
            for episode in trajectories.of(best)
        ]
        gains = best.success.sum() - self.results.success.sum() > np.sum(~self.results.success) / 2
        return best.success & np.array(untried) & gains

    def _play(
        self, controller: type[Controller], agent: Agent, count: int, log: Listener, longest: int
    ) -> Results:
        scene = self.plan.scene
        return evaluate(self.client, controller, agent, scene, count, on_step=log, longest=longest)

    def _visits(self) -> Floats | None:
        """Return the tries of each action in each state, if the states are the world's own."""
        visits = self.agent.tables.get("visits")
        own_states = not getattr(self.plan.parameters, "abstraction", "")
        shape = self.spec.states, self.spec.actions
        return (
            visits[0] if own_states and visits is not None and visits.shape[1:] == shape else None
        )

    def _most(self, episodes: Flags) -> str:
        """Count the failures among some episodes, in words, if they are most of the failures."""
        failed = ~self.results.success
        count, failures = np.sum(episodes & failed), np.sum(failed)
        return f"{count} of the {failures} failures" if 2 * count > failures else ""
