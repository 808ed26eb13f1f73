"""Decides whether a world may open, before any work is spent on it."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from msgspec import structs

from robosim.errors import BadInput, about, unknown
from robosim.scene.gymnasium import EVERY, GymnasiumScene
from robosim.scene.kinds import for_training, scene_from
from robosim.scene.load import GYMNASIUM, catalogue, load_scene
from robosim.scene.schema import Scene
from robosim.service.protocol import Open, Refusal

HEAVY_MEGABYTES = 100  # a world this large gets a worker to itself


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


class Order(NamedTuple):
    """An `open` whose scene has been resolved and checked."""

    request: Open
    scene: Scene
    megabytes: float


@dataclass(frozen=True)
class Offer:
    """What the operator serves beside the bundled scenes."""

    folder: Path | None = None
    environments: tuple[str, ...] = ()  # Gymnasium ids, or EVERY

    def __post_init__(self) -> None:
        if self.folder and not self.folder.is_dir():
            raise BadInput(f"--scenes {self.folder}: there is no such folder")

    def catalogue(self) -> dict[str, Path | str]:
        """The operator's scenes are listed afresh, so that new ones need no restart."""
        names = [GYMNASIUM + name for name in self.environments if name != EVERY]
        own = catalogue(self.folder) if self.folder else {}
        return {**catalogue(), **own, **{name: name for name in names}}

    def order(self, request: Open) -> Order:
        try:
            scene = self._scene(request.scene)
            with about(scene.name):
                played = for_training(scene) if request.train else scene
                megabytes = played.megabytes(request.copies)
        except BadInput as error:
            raise Refusal("bad_scene", str(error)) from None
        if request.copies > scene.max_copies:
            raise Refusal(
                "limit", f"copies: a {scene.kind} world has at most {scene.max_copies} copies"
            )
        if request.realtime:
            if request.copies > 1:
                raise BadInput("realtime: a world that runs by the clock has one copy")
            megabytes = max(megabytes, HEAVY_MEGABYTES)  # no neighbour may make it late
        return Order(structs.replace(request, scene=scene.name), scene, megabytes)

    def _scene(self, wanted: str | dict) -> Scene:
        if isinstance(wanted, str):
            sources = self.catalogue()
            if wanted.startswith(GYMNASIUM):
                self._require_named(wanted.removeprefix(GYMNASIUM))
            elif wanted not in sources:
                raise unknown("scene", wanted, sources)
            return load_scene(sources.get(wanted, wanted))
        scene = scene_from(wanted)
        if isinstance(scene, GymnasiumScene):
            self._require_named(scene.environment)
        return scene

    def _require_named(self, environment: str) -> None:
        if environment not in self.environments and EVERY not in self.environments:
            raise BadInput(
                f"this service does not offer the Gymnasium environment {environment!r}; its "
                "operator can add it with `robosim serve --gym ID`"
            )
