"""PyBullet worlds served over ZeroMQ to controllers that learn by reward."""

import ast
from functools import cache
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from robosim.registration import register_when_imported

if TYPE_CHECKING:
    from robosim.abstraction.features import Feature as Feature
    from robosim.abstraction.fields import Field as Field
    from robosim.api.bridging import bridge as bridge
    from robosim.api.bridging import write_node as node  # noqa: F401
    from robosim.api.checking import check as check
    from robosim.api.console import Interrupted as Interrupted
    from robosim.api.contests import contest as contest
    from robosim.api.explaining import explain as explain
    from robosim.api.explaining import listing as list  # noqa: F401
    from robosim.api.joining import join as join
    from robosim.api.recording import record as record
    from robosim.api.rigs import Rehearsal as Rehearsal
    from robosim.api.rigs import check_rig as check_rig
    from robosim.api.rigs import rehearse as rehearse
    from robosim.api.rigs import sketch as sketch
    from robosim.api.run import Run as Run
    from robosim.api.run import evaluate as evaluate
    from robosim.api.run import load as load
    from robosim.api.run import plot as plot
    from robosim.api.run import train as train
    from robosim.api.scenes import show as show
    from robosim.api.serving import Server as Server
    from robosim.api.serving import keygen as keygen
    from robosim.api.serving import serve as serve
    from robosim.api.solving import solve as solve
    from robosim.api.studying import study as study
    from robosim.api.watching import Watch as Watch
    from robosim.api.watching import watch as watch
    from robosim.checking import NonNegative as NonNegative
    from robosim.checking import Positive as Positive
    from robosim.checking import Real as Real
    from robosim.checking import Record as Record
    from robosim.checking import Share as Share
    from robosim.checking import checked as checked
    from robosim.client.connection import Unreachable as Unreachable
    from robosim.client.connection import connect as connect
    from robosim.client.protocol import Refusal as Refusal
    from robosim.errors import BadInput as BadInput
    from robosim.errors import Failure as Failure
    from robosim.geometry.solids import FloorImage as FloorImage
    from robosim.geometry.solids import Group as Group
    from robosim.geometry.solids import Label as Label
    from robosim.geometry.solids import Lines as Lines
    from robosim.geometry.solids import Patch as Patch
    from robosim.geometry.solids import Solid as Solid
    from robosim.geometry.solids import Viewpoint as Viewpoint
    from robosim.geometry.solids import rotation as rotation
    from robosim.geometry.solids import segments as segments
    from robosim.kinds.rover.robot import Robot as Robot
    from robosim.kinds.rover.sensors import Sensor as Sensor
    from robosim.kinds.rover.task import Task as Task
    from robosim.learning.controller import Controller as Controller
    from robosim.learning.learner import Learner as Learner
    from robosim.plugins import lazy as lazy
    from robosim.world.kind import Kind as Kind
    from robosim.world.looks import Draggable as Draggable
    from robosim.world.looks import Editable as Editable
    from robosim.world.looks import Looks as Looks
    from robosim.world.scene import Scene as Scene
    from robosim.world.world import COLLISION as COLLISION
    from robosim.world.world import FALL as FALL
    from robosim.world.world import GOAL as GOAL
    from robosim.world.world import RUNNING as RUNNING
    from robosim.world.world import Advance as Advance
    from robosim.world.world import Traits as Traits
    from robosim.world.world import World as World

# `from robosim import *` brings only what a remote controller needs, and hides no built-in.
__all__ = ["Controller", "connect"]

register_when_imported()


def __getattr__(name: str) -> Any:
    """Import on first use, so that the command line starts without numpy."""
    if name == "__version__":
        return resolve_name("importlib.metadata:version")("robosim")
    if name not in _exports():
        raise AttributeError(f"module 'robosim' has no attribute {name!r}")
    return resolve_name(_exports()[name])


def __dir__() -> Any:
    return sorted(_exports())


@cache
def _exports() -> dict[str, str]:
    """Return where each public name lives, by reading the imports that only type checkers run."""
    module = ast.parse(Path(__file__).read_bytes())
    return {
        alias.asname: f"{node.module}:{alias.name}"
        for node in ast.walk(module)
        if isinstance(node, ast.ImportFrom)
        for alias in node.names
        if alias.asname
    }
