"""Decides whether a world may open, before any work is spent on it."""

from dataclasses import dataclass
from pathlib import Path

from robosim.errors import BadInput, unknown
from robosim.scene.kinds import for_training, scene_from
from robosim.scene.load import catalogue, load_scene
from robosim.scene.schema import Scene
from robosim.service.protocol import Open, Refusal


@dataclass(frozen=True)
class Limits:
    worlds: int = 256
    megabytes: float = 4096.0  # for all worlds together, by each scene's own estimate
    workers: int = 16  # beyond this many, light worlds share
    patience: float = 120.0  # seconds that a worker may spend on one request


class Admission:
    def __init__(self, limits: Limits, scenes: Path | None) -> None:
        if scenes and not scenes.is_dir():
            raise BadInput(f"--scenes {scenes}: there is no such folder")
        self._limits, self._folder = limits, scenes

    def catalogue(self) -> dict[str, Path]:
        """The operator's scenes are listed afresh, so that new ones need no restart."""
        return catalogue() | (catalogue(self._folder) if self._folder else {})

    def admit(self, request: Open, open_worlds: list[float]) -> tuple[Scene, float]:
        """Return the scene and its megabytes, given the megabytes of each open world."""
        limits, scene = self._limits, self._scene(request)
        if request.copies > scene.max_copies:
            raise Refusal(
                "limit", f"copies: a {scene.kind} world has at most {scene.max_copies} copies"
            )
        if len(open_worlds) >= limits.worlds:
            raise Refusal("limit", f"the service has its limit of {limits.worlds} worlds open")
        megabytes = (for_training(scene) if request.train else scene).megabytes(request.copies)
        if megabytes + sum(open_worlds) > limits.megabytes:
            raise Refusal(
                "limit",
                f"this world needs about {megabytes:.0f} MB, and the service has "
                f"{limits.megabytes - sum(open_worlds):.0f} left of its limit of "
                f"{limits.megabytes:.0f} MB; use fewer copies, or close a world",
            )
        return scene, megabytes

    def _scene(self, request: Open) -> Scene:
        try:
            if isinstance(request.scene, dict):
                return scene_from(request.scene)
            paths = self.catalogue()
            if request.scene not in paths:
                raise unknown("scene", request.scene, paths)
            return load_scene(paths[request.scene])
        except BadInput as error:
            raise Refusal("bad_scene", str(error)) from None
