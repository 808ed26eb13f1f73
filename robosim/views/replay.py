"""Records one episode of a policy, for figures, films and records."""

from dataclasses import dataclass

from robosim.arrays import Data
from robosim.client.connection import Client
from robosim.learning.controller import Agent, Controller, Step, Tables
from robosim.runs.folder import StoredRun
from robosim.spec import Spec
from robosim.training.loop import TEST, EnvBatch, Setup, open_batches, play
from robosim.views.narration import narrator_for
from robosim.views.tables import TableView
from robosim.world.scene import Scene

LONGEST_REPLAY = 1500  # steps


@dataclass(frozen=True)
class Replay:
    """One recorded episode."""

    spec: Spec
    scenery: Data
    looks: list[Data]  # the start, then the end of each step; each has its controller's "notes"
    outcome: str  # "running" if the recording stopped first
    tables: list[TableView]  # those that it was played by
    steps: list[Step]


def replay(
    client: Client, controller: type[Controller], agent: Agent, scene: Scene, seed: int, steps: int
) -> Replay:
    """Record at most `steps` of the first test episode of a seed."""
    setup = Setup(controller, agent, scene, 1, TEST, (seed,), look=True)
    with open_batches(client, setup) as batches:
        if steps:
            batches[0].begin()
        world, outcomes = batches[0].world, [0]
        looks = [{**batches[0].reply["look"], "notes": {}}] if "look" in batches[0].reply else []
        narrator = narrator_for(batches[0].controller)
        taken: list[Step] = []

        def record(batch: EnvBatch, step: Step) -> None:
            notes = looks[-1]["notes"] if step.ended[0] else narrator.notes()
            looks.append({**batch.reply["look"], "notes": notes})
            outcomes.append(step.outcome[0])
            taken.append(step._replace(action=step.action.copy()))  # a controller may reuse it

        play(batches, lambda _: not outcomes[-1] and len(taken) < steps, record)
        outcome, tables = world.spec.outcomes[outcomes[-1]], narrator.table_views()
        return Replay(world.spec, world.scenery(), looks, outcome, tables, taken)


def replay_of(
    client: Client,
    run: StoredRun,
    tables: Tables,
    scene: Scene,
    seed: int,
    steps: int = LONGEST_REPLAY,
) -> Replay:
    """Record a test episode of a run, as it plays with some of its tables."""
    return replay(client, run.plan.controller, run.agent(tables), scene, seed, steps)


def early_and_late(
    client: Client, run: StoredRun, scene: Scene, seed: int
) -> tuple[Replay, Replay]:
    """Record one test episode with the run's early tables, and with its policy.

    A real body is not moved for a picture, so its replays have their tables and no steps.
    """
    policy = run.progress.policy
    if scene.one_body:
        return (still := replay_of(client, run, policy, scene, seed, 0)), still
    late = replay_of(client, run, policy, scene, seed)
    first = next(iter(run.progress.stages.values()), policy)
    return replay_of(client, run, first, scene, seed, len(late.looks)), late
