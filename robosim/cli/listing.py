import robosim
from robosim.cli import options
from robosim.cli.output import tell


def listing(as_json: options.Json = False) -> None:
    """List the scenes, controllers, studies and other installed parts."""
    tell(robosim.list(), as_json)
