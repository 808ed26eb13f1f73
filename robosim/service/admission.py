"""Decides whether a world may open, before any work is spent on it."""

import os
import pickle
import secrets
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from msgspec import structs

from robosim.arrays import Data
from robosim.client.protocol import Open, Refusal
from robosim.errors import BadInput, about, unknown
from robosim.world.kind import kind_named
from robosim.world.loader import catalogue, load_scene, named, note_typed, with_keys
from robosim.world.overlay import undotted
from robosim.world.scene import Scene
from robosim.world.schemas import for_training, scene_from

HEAVY_MEGABYTES = 100  # a world this large gets a worker to itself
PART_MEGABYTES = 20  # what each further process takes, beside its copies


@dataclass(frozen=True)
class Limits:
    worlds: int = 256
    megabytes: float = 4096.0  # for all worlds together, by each scene's own estimate
    workers: int = 100  # beyond this many, light worlds share
    patience: float = 120.0  # seconds that a worker may spend on one request
    grace: float = 60.0  # seconds that a world outlives its client's connection

    def require_room(self, megabytes: float, open_worlds: list[float]) -> None:
        """Refuse a world that does not fit, given the megabytes of each open one."""
        if len(open_worlds) >= self.worlds:
            raise Refusal("limit", f"the service has its limit of {self.worlds} worlds open")
        if megabytes > (left := self.megabytes - sum(open_worlds)):
            raise Refusal(
                "limit",
                f"this world needs about {megabytes:.0f} MB, and the service has {left:.0f} left "
                f"of its limit of {self.megabytes:.0f} MB; use fewer copies, or close a world",
            )


def part_sizes(scene: Scene, copies: int, cores: int) -> list[int]:
    """Share the copies out evenly, in whole multiples of the fewest that are worth a core."""
    unit = scene.copies_worth_a_core
    if not (unit and hasattr(os, "fork")):
        return [copies]
    units = copies // unit
    parts = max(1, min(cores, units))
    return np.diff([*(unit * (units * n // parts) for n in range(parts)), copies]).tolist()


@dataclass(frozen=True)
class Order:
    """An `open` whose scene has been resolved and checked."""

    request: Open
    pickled_scene: bytes  # the service passes it on unread, or it would have to import its kind
    megabytes: float
    parts: list[int]  # the copies in each of the processes that are to step it
    brisk: bool  # its steps are so short that it may share a worker with its twin
    one_body: bool
    port: str | None  # of the device that it may drive

    @cached_property
    def scene(self) -> Scene:
        return pickle.loads(self.pickled_scene)


@dataclass(frozen=True)
class Offer:
    """The scenes that the operator serves."""

    folder: Path | None = None  # of scenes, beside the bundled ones
    admits_all: bool = False  # its only client is the operator
    device: str | None = None  # a port that the operator has named
    key: str = ""  # the operator's, without which no world reaches that port
    gym: tuple[str, ...] = ()  # the Gymnasium environments that the operator has named

    def __post_init__(self) -> None:
        if self.folder and not self.folder.is_dir():
            raise BadInput(f"--scenes {self.folder}: there is no such folder")

    def note_environments(self) -> None:
        """Tell this process's kinds of the environments."""
        for name in self.gym:
            note_typed(f"gym:{name}")

    def catalogue(self) -> dict[str, Path | str]:
        """The operator's scenes are listed afresh, so that new ones need no restart."""
        self.note_environments()
        return catalogue() | (catalogue(self.folder) if self.folder else {})

    def order(self, request: Open, cores: int = 1) -> Order:
        try:
            scene = self._scene(request.scene, undotted(request.settings))
            if not self.admits_all:
                kind_named(scene.kind).admit(scene)
            with about(scene.name):
                played = for_training(scene) if request.train else scene
                megabytes = played.megabytes(request.copies)
        except BadInput as error:
            raise Refusal("bad_scene", str(error)) from None
        if request.copies > scene.max_copies:
            raise Refusal(
                "limit", f"copies: a {scene.kind} world has at most {scene.max_copies} copies"
            )
        if scene.one_body and request.realtime:
            raise BadInput("realtime: a real body keeps its own time")
        if request.realtime:
            if request.copies > 1:
                raise BadInput("realtime: a world that runs by the clock has one copy")
            megabytes = max(megabytes, HEAVY_MEGABYTES)  # no neighbour may make it late
        parts = part_sizes(played, request.copies, cores)
        megabytes += PART_MEGABYTES * (len(parts) - 1)
        request = structs.replace(request, scene=scene.name, settings={})
        is_operator = secrets.compare_digest((request.key or "").encode(), self.key.encode())
        brisk = scene.brisk(request.copies) and not request.realtime
        port = self.device if is_operator else None
        return Order(request, pickle.dumps(scene), megabytes, parts, brisk, scene.one_body, port)

    def _scene(self, wanted: str | Data, keys: Data) -> Scene:
        if not isinstance(wanted, str):
            scene = scene_from(wanted)
            return with_keys(scene, keys, files=False) if keys else scene
        if wanted not in (sources := self.catalogue()) and (
            wanted.endswith(".toml") or not named(wanted)
        ):
            raise unknown("scene", wanted, sources)
        return load_scene(sources.get(wanted, wanted), keys, files=False)
