"""A Python entrant's side of a contest: it trains as any run does, and then plays the test."""

import random
from pathlib import Path

import msgspec
import numpy as np

from robosim.abstraction import Abstraction
from robosim.arrays import Data
from robosim.classroom.referee import MOST_COPIES
from robosim.client.connection import Client, DirectLine, Pending, RemoteWorld
from robosim.client.protocol import Refusal
from robosim.errors import BadInput
from robosim.learning.controller import NO_FUNCTIONS
from robosim.runs import code
from robosim.runs.checkpoint import Manifest
from robosim.runs.folder import StoredRun
from robosim.runs.starting import learns
from robosim.runs.transfer import checked_scene_for
from robosim.shell import command_line
from robosim.spec import Spec
from robosim.training.bundle import COPY
from robosim.training.catalogue import Choice, is_file
from robosim.training.evaluation import copies_for
from robosim.training.loop import TEST, EnvBatch, Setup, play
from robosim.training.plan import asking, make_plan
from robosim.training.progress import Progress
from robosim.training.training import Training
from robosim.training.watchdog import watched
from robosim.world.scene import Scene
from robosim.world.schemas import scene_from
from robosim.world.stored import is_run


class Competitor(Client):
    """A client that waits out a race's pauses, and may number the test's states in its own way."""

    abstraction: Abstraction | None = None
    rehearsing = False  # its steps are not to be taken, since they would count against its budget

    def send(self, message: Data, line: DirectLine | None = None) -> Pending:
        skipped = self.rehearsing and message["op"] == "step"
        return super().send({"op": "ping"} if skipped else message, line)

    def receive(self, pending: Pending) -> Data:
        reply = super().receive(pending)
        while "waiting" in reply:  # the step is under way, so this one's action is not read
            again = {"op": "step", "world": self.worlds[-1].token, "action": [0]}
            reply = super().receive(self.send(again))
        for when in ("", "final_"):
            if self.abstraction and f"{when}observation" in reply:
                reply[f"{when}state"] = states = self.abstraction(reply[f"{when}observation"])
                states.flags.writeable = False  # like those from the wire: rules compile once
        return reply


def compete(client: Competitor, entrant: Choice) -> str:
    """Take part with a controller or a run's folder, and return the referee's last words."""
    client.attendance.introduce(client.request)
    rules = client.request({"op": "rules"})
    scene, seed = scene_from(rules["scene"]), rules["seed"]
    random.seed(seed)  # a student's learner may draw from either
    np.random.seed(seed % 2**32)  # noqa: NPY002
    try:
        if isinstance(entrant, str) and is_run(Path(entrant)):
            run = _stored(Path(entrant))
            own_scene = checked_scene_for(client, run, scene, {})
        else:
            run = _trained(client, scene, entrant, rules["steps"], seed)
            own_scene = scene
        copies = 1 if scene.copies_together > 1 else copies_for(scene, rules["episodes"])
        world = _joined(client, scene, own_scene, min(copies, MOST_COPIES))
        setup = Setup(run.plan.controller, run.agent(), scene, world.spec.copies, TEST, (seed,))
        with watched():
            play([EnvBatch(setup, world, 0)], lambda _: True, lambda *_: None)
    except Refusal as error:
        if error.code == "finished":
            return str(error).partition(" says: ")[2]
        raise
    raise AssertionError("a test ends only by a refusal")


def _trained(
    client: Competitor, scene: Scene, controller: Choice, steps: int, seed: int
) -> StoredRun:
    lacks_bins = asking(client, NO_FUNCTIONS)
    plan = make_plan(scene, controller, {"steps": steps}, seed, lacks_bins=lacks_bins)
    progress = Progress(plan.new_agent())
    client.rehearsing = True
    learning, client.rehearsing = learns(client, plan), False
    if learning:
        training = Training(client, plan, progress)
        training.brief = True
        training.run()
    return StoredRun(Path(), plan, progress)


def _stored(folder: Path) -> StoredRun:
    if is_file(Manifest.read(folder).controller):
        own = code.stored(folder)
        if not (own and code.is_trusted(own)):
            raise BadInput(
                "this run holds code. Read it, and then allow it: "
                + command_line("robosim", "eval", folder, "-c", folder / COPY)
            )
    return StoredRun.open(folder)


def _joined(client: Competitor, scene: Scene, own_scene: Scene, copies: int) -> RemoteWorld:
    """Join the test. A run may bring its own bins, but the robot and its actions are the same."""
    own = None
    if own_scene != scene:
        if other := [
            key
            for key in scene.policy_keys
            if key not in Scene.policy_keys and getattr(own_scene, key, 0) != getattr(scene, key)
        ]:
            raise BadInput(f"the run was trained with other {other[0]} than the contest's scene")
        with client.open(own_scene, copies) as world:
            own = world.spec
    reply = client.request({"op": "join", "copies": copies, "train": False})
    if own:
        client.abstraction = own.abstraction_named()
    client.worlds.append(
        RemoteWorld(client, reply["world"], own or msgspec.convert(reply["spec"], Spec))
    )
    return client.worlds[-1]
