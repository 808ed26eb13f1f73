from typing import Annotated

from typer import Argument, Exit, Option

import robosim
from robosim.cli import options
from robosim.cli.output import only_json, tell


def check(
    file: Annotated[str, Argument(help="A .py file with your learner. Its code is run.")],
    rule: Annotated[
        str, Option("--as", help="The rule that it should follow: q-learning, sarsa or td-lambda.")
    ],
    as_json: options.Json = False,
) -> None:
    """Feed your learner fixed transitions, and name its mistakes. If it has any, exit with 1."""
    with only_json(as_json):
        result = robosim.check(file, rule)
    tell(result, as_json)
    if not result.passed:
        raise Exit(1)
