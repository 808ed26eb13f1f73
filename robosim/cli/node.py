from pathlib import Path
from typing import Annotated

from typer import Option

from robosim.cli import options
from robosim.cli.output import report


def node(
    out: Annotated[Path, Option(help="The file to write.")] = Path("policy_node.py"),
    as_json: options.Json = False,
) -> None:
    """Write the ROS 2 node that drives a robot by an exported policy."""
    from robosim.api.bridging import write_node

    path = write_node(out)
    words = f"The node is in {path}. Run it with ROS's Python: python3 {path} policy.py"
    report({"node": str(path)}, words, as_json)
