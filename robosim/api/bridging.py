"""Offers a scene on ROS 2 topics, and hands out the node that drives by an exported policy."""

import itertools
from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from robosim.api.arguments import (
    Place,
    Settings,
    keys_from,
    path_of,
    reach,
    refuse_keys,
    typed,
    whole,
)
from robosim.api.console import on_stop, say
from robosim.api.results import Result
from robosim.errors import BadInput
from robosim.ros import node
from robosim.ros.bridge import Bridge
from robosim.ros.link import RosLink, ros_python
from robosim.runs.checkpoint import Manifest
from robosim.runs.writing import replacing
from robosim.world.kind import kind_named
from robosim.world.loader import load_scene, with_keys
from robosim.world.scene import Scene
from robosim.world.schemas import scene_from
from robosim.world.stored import is_run


def bridge(
    scene: Place | Scene,
    *,
    episodes: int | None = None,
    seed: int = 0,
    settings: Settings = None,
    rate: float | None = None,
    lockstep: bool = False,
    stamped: bool = False,
    remap: Sequence[str] = (),
    network: bool = False,
    python: str | None = None,
    connect: str | None = None,
    keys: Place | None = None,
) -> Result:
    """Play a scene, or a run's, as a robot on ROS 2 topics, as `robosim bridge` does."""
    seed = whole("seed", seed)
    numbers = itertools.count() if episodes is None else range(whole("episodes", episodes, 1))
    if rate is not None and not 1 <= rate <= 200:
        raise BadInput(f"--rate: expected from 1 to 200 scans a second, not {rate:g}")
    if wrong := [rule for rule in remap if ":=" not in rule]:
        raise BadInput(f"--remap {wrong[0]}: expected FROM:=TO, as in scan:=/front/scan")
    loaded = _scene_of(typed(scene), settings)
    if not (topics := kind_named(loaded.kind).Topics):
        raise BadInput(f"{loaded.name}: a {loaded.kind} scene has no ROS 2 topics")
    played, endings = topics.bridged(loaded, rate), []
    with (
        reach(connect, keys) as access,
        closing(RosLink(ros_python(python), network, stamped, remap)) as link,
        access.client.open(played) as world,
    ):
        link.wait_until_ready()
        robot = Bridge(world, topics(played, world.spec), link, lockstep)
        where = "the network" if network else "this computer only (--network reaches others)"
        say(f"{loaded.name} is on ROS 2 topics, for {where}. It starts at the first cmd_vel.")
        with on_stop(robot.stop):
            for number in numbers:
                if not (ending := robot.play(seed, number)):
                    break
                endings.append(ending[0])
                words = world.spec.outcome_in_words(ending[0])
                say(f"Episode {number + 1}: {words}, after {ending[1]:.1f} s.")
    counts = Counter(endings)
    successes = sum(counts[outcome] for outcome in world.spec.successes)
    result = {"episodes": len(endings), "successes": successes, "outcomes": dict(counts)}
    words = f"{successes} of {len(endings)} episodes succeeded."
    if robot.late:
        words += f"\n{robot.late:,} scans were late; --lockstep does not depend on speed."
    return Result(result | {"late_scans": robot.late}, words)


def _scene_of(source: str | Scene, settings: Settings) -> Scene:
    keys = keys_from(settings)
    unread = "train", "controller", "abstraction", "abstractions", "actions", "reward"
    refuse_keys(keys, unread, "the bridge takes commands, and learns nothing")
    if isinstance(source, str) and is_run(Path(source)):
        return with_keys(scene_from(Manifest.read(Path(source)).scene), keys)
    return load_scene(source, keys) if isinstance(source, str) else with_keys(source, keys)


def write_node(out: Place = "policy_node.py") -> Result:
    """Write the ROS 2 node that drives a robot by an exported policy.

    It never replaces a different file, which a user may have adapted.
    """
    path, source = path_of(out), Path(node.__file__).read_bytes()
    if path.suffix != ".py":
        raise BadInput(f"--out {path}: its name must end in .py")
    if path.exists() and not (path.is_file() and path.read_bytes() == source):
        raise BadInput(f"--out {path}: it exists already, and differs; remove it, or rename it")
    with replacing(path) as draft:
        draft.write_bytes(source)
        draft.chmod(0o755)
    words = f"The node is in {path}. Run it with ROS's Python: python3 {path} policy.py"
    return Result({"node": str(path)}, words)
