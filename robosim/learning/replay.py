"""Records one episode of a policy, for figures, films and records."""

from dataclasses import dataclass

from robosim.arrays import Data
from robosim.client.connection import Client
from robosim.learning.controller import Agent, Controller, Exhibit, Step
from robosim.learning.loop import TEST, Lane, Setup, open_lanes, play
from robosim.spec import Spec
from robosim.world.scene import Scene


@dataclass(frozen=True)
class Replay:
    spec: Spec
    scenery: Data
    looks: list[Data]  # the start, then the end of each step; each has its controller's "notes"
    outcome: str  # "running" if the recording stopped first
    exhibits: list[Exhibit]
    steps: list[Step]


def replay(
    client: Client, controller: type[Controller], agent: Agent, scene: Scene, seed: int, steps: int
) -> Replay:
    """Record at most `steps` of the first test episode of a seed."""
    setup = Setup(controller, agent, scene, 1, TEST, (seed,), look=True)
    with open_lanes(client, setup) as lanes:
        world, looks, outcomes = lanes[0].world, [{**lanes[0].reply["look"], "notes": {}}], [0]
        taken: list[Step] = []

        def record(lane: Lane, step: Step) -> None:
            notes = looks[-1]["notes"] if step.ended[0] else lane.controller.notes()
            looks.append({**lane.reply["look"], "notes": notes})
            outcomes.append(step.outcome[0])
            taken.append(step._replace(action=step.action.copy()))  # a controller may reuse it

        play(lanes, lambda _: not outcomes[-1] and len(looks) <= steps, record)
        outcome, exhibits = world.spec.outcomes[outcomes[-1]], lanes[0].controller.exhibits()
        return Replay(world.spec, world.scenery(), looks, outcome, exhibits, taken)
