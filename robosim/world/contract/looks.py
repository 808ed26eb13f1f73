"""A world's looks must cross the wire, and make a picture at the other end."""

from functools import reduce
from typing import Any, get_args

import numpy as np

from robosim.arrays import Data
from robosim.client import codec
from robosim.geometry.solids import Drawing, Part, parts_of
from robosim.world.camera import Camera, photograph
from robosim.world.contract.arrays import require
from robosim.world.contract.episodes import SEED, random_actions
from robosim.world.kind import kind_named
from robosim.world.looks import Snapshot, ending_of, looks_of
from robosim.world.scene import Scene
from robosim.world.schemas import data_of
from robosim.world.world import World


def check_looks(world: World, scene: Scene) -> None:
    spec, reply = world.spec, world.reset(SEED)
    looks, first = looks_of(spec, _sent("scenery()", world.scenery())), world.look(0)
    before = _sent("look()", first)
    world.step(random_actions(reply, np.zeros((world.copies, spec.actions))))
    after = _sent("look()", world.look(0))
    require(
        codec.encode(first, packed=False) == codec.encode(before, packed=False),
        "what look() returned was changed by the next step; return copies of its arrays",
    )

    camera = Camera(160, 120, _drawn("fixed()", looks.fixed()))
    ending = ending_of(spec, "time-out")
    for now in (Snapshot(looks.glide(before, after, 0.5)), Snapshot(after, ending=ending)):
        _drawn("draw()", looks.draw(now))
    require(
        np.ptp(photograph(camera, looks, Snapshot(after))),
        "the picture is blank; point the looks' `viewpoint` at what they draw",
    )
    for button in looks.buttons:
        world.edit(0, _sent("pressed()", looks.pressed(button, after)[0]))
    for editable in kind_named(scene.kind).editable:
        found = reduce(_inside, editable.key.split("."), data_of(scene))
        require(found is not KeyError, f"'{editable.key}' is `editable`, but no key of the scene")


def _inside(table: Any, key: str) -> Any:
    return table.get(key, KeyError) if isinstance(table, dict) else table


def _sent(source: str, data: Any) -> Data:
    """Return data as a view receives it."""
    require(isinstance(data, dict), f"{source} must give a dictionary")
    for key, value in data.items():
        try:
            for packed in (False, True):
                codec.encode({key: value}, packed)
        except (TypeError, AttributeError):
            raise AssertionError(
                f"'{key}' from {source} cannot be sent as JSON; give numbers, text, lists, "
                "dictionaries and arrays"
            ) from None
    return codec.unpack(codec.encode(data, packed=True))


def _drawn(source: str, drawing: Drawing) -> Drawing:
    require(isinstance(drawing, dict), f"{source} must give a dictionary of parts by name")
    names = ", ".join(it.__name__ for it in get_args(Part))
    for part in parts_of(drawing):
        require(
            isinstance(part, Part),
            f"{source} gave a {type(part).__name__}; the parts of a drawing are {names} and Group",
        )
    return drawing
