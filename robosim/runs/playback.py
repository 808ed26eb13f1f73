"""What a run's report says of its policy, beside the best one."""

from dataclasses import dataclass

import numpy as np

from robosim.arrays import Floats
from robosim.client.connection import Client
from robosim.runs.folder import StoredRun
from robosim.training.evaluation import play_test, practice_phases
from robosim.training.progress import Score

FAR = 0.1  # of a run's steps; a stage that is so far from every test gets its own
MOST_CELLS = 2**17  # exact values take longer than in proportion to the cells
FOR_EVER = 1e12  # steps; the equations of a policy that takes longer drown in rounding


def captions(run: StoredRun) -> tuple[str, str]:
    """Name the early table and the policy."""
    progress = run.progress
    early, late = min(progress.stages, default=progress.steps), progress.policy_steps
    return after(early), "The table that it kept" if late is None else after(late)


def after(steps: int) -> str:
    """Name a stage of learning."""
    return "After 1 step" if steps == 1 else f"After {steps:,} steps"


def tests_of(client: Client, run: StoredRun) -> list[Score]:
    """Return a run's tests. If it only practised, the stages that they miss are tested now."""
    plan, progress = run.plan, run.progress
    if plan.scene.one_body or not practice_phases(plan)[-1]:
        return progress.tests
    stages = progress.stages | {progress.steps: progress.policy}
    if progress.tests:
        if not plan.scene.tabular:  # its tests cost too much
            return progress.tests
        # A line across a long gap would show a slow rise, however soon the task was learned.
        tested, far = np.array([score.step for score in progress.tests]), FAR * progress.steps
        stages = {at: stages[at] for at in progress.stages if min(abs(tested - at)) > far}
    scores = [
        play_test(client, plan, progress.agent, tables, at).score_at(at)
        for at, tables in stages.items()
    ]
    return sorted(progress.tests + scores, key=lambda score: score.step)


@dataclass(frozen=True)
class Optimality:
    """A learned policy against the best one, both worked out exactly on the model."""

    learned: float  # the start's value under the learned policy
    optimal: float
    regret: Floats  # in each state, what the chosen action loses against the best

    def words(self) -> str:
        if not np.isfinite(self.learned):
            return f"The policy can circle for ever; the optimal one is worth {self.optimal:.4g}"
        short = (self.optimal - self.learned) / abs(self.optimal) if self.optimal else 0.0
        return (
            f"From the start the learned policy is worth {self.learned:.4g} and the optimal one "
            f"{self.optimal:.4g}: {abs(short):.1%} short"
        )


def optimality(client: Client, run: StoredRun) -> Optimality | None:
    """Measure a run, if its table has a row for each state of a model and they are not too many."""
    if not 0 < _cells(run) <= MOST_CELLS:
        return None
    from robosim.planning import dynamic  # scipy is slow to load, and most runs need none
    from robosim.planning.model import Model

    with client.open(run.plan.scene) as world:
        model = Model.from_message(world.model())
    if (q := run.progress.policy["q"][0]).shape != model.rewards.shape:
        return None
    policy, best = dynamic.greedy_chances(q), dynamic.policy_iteration(model).values
    with np.errstate(invalid="ignore"):  # cut-off cells are worth -inf under every action
        regret = best - np.where(policy > 0, policy * model.action_values(best), 0).sum(axis=1)
    regret[~dynamic.reachable(model)] = 0  # such as a cliff, on which no action is ever chosen
    learned = dynamic.start_value(model, dynamic.policy_values(model, policy))
    if not abs(learned) <= FOR_EVER * np.abs(model.rewards).max():
        learned = -np.inf
    return Optimality(learned, dynamic.start_value(model, best), np.nan_to_num(regret))


def why_unmeasured(run: StoredRun) -> str:
    """Say so if `optimality` leaves a run out for its size."""
    if _cells(run) <= MOST_CELLS:
        return ""
    return f"The policy's exact value is left out: the grid has more than {MOST_CELLS:,} cells"


def _cells(run: StoredRun) -> int:
    """Return the rows of a run's table if they stand for its model's states, and otherwise 0."""
    q = run.progress.policy.get("q")
    return q.shape[1] if q is not None and run.plan.scene.tabular else 0
