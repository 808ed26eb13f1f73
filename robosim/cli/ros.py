"""The commands for ROS 2."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import robosim
from robosim.cli import options
from robosim.cli.output import report, tell


def node(
    out: Annotated[Path, Option(help="The file to write.")] = Path("policy_node.py"),
    as_json: options.Json = False,
) -> None:
    """Write the ROS 2 node that drives a robot by an exported policy."""
    from robosim.api.bridging import write_node

    path = write_node(out)
    words = f"The node is in {path}. Run it with ROS's Python: python3 {path} policy.py"
    report({"node": str(path)}, words, as_json)


def bridge(
    scene: Annotated[
        str, Argument(metavar="SCENE", help="A rover's scene, a robot's file or a run folder.")
    ],
    episodes: Annotated[
        int | None, Option(min=1, help="Stop after this many [default: at Ctrl-C].")
    ] = None,
    seed: options.Seed = 0,
    settings: options.Settings = None,
    rate: Annotated[
        float | None, Option(metavar="HZ", help="Scans in a second [default: 10 or more].")
    ] = None,
    lockstep: Annotated[
        bool,
        Option("--lockstep", help="Publish /clock, and step as soon as each scan is answered."),
    ] = False,
    stamped: Annotated[
        bool, Option("--stamped", help="Take only TwistStamped [default: either type].")
    ] = False,
    remap: Annotated[
        list[str] | None, Option(metavar="FROM:=TO", help="Rename a topic. May repeat.")
    ] = None,
    network: Annotated[bool, Option("--network", help="Let ROS talk to other computers.")] = False,
    python: Annotated[
        str | None,
        Option(
            metavar="PROGRAM",
            help="The Python that has rclpy [default: this one, or python3].",
            callback=options.filled,
        ),
    ] = None,
    connect: options.Connect = None,
    keys: options.Keys = None,
    as_json: options.Json = False,
) -> None:
    """Offer a scene as a robot on ROS 2 topics: scan, odom, goal_pose and cmd_vel."""
    result = robosim.bridge(
        scene,
        episodes=episodes,
        seed=seed,
        settings=settings,
        rate=rate,
        lockstep=lockstep,
        stamped=stamped,
        remap=remap or (),
        network=network,
        python=python,
        connect=connect,
        keys=keys,
    )
    tell(result, as_json)
