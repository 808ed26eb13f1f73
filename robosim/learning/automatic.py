"""When a run uses the abstraction `auto`, and the settings that it then starts from."""

from collections.abc import Callable
from functools import cache

from msgspec.structs import replace

from robosim.abstraction.automatic import AUTO
from robosim.arrays import Data
from robosim.client.connection import Client
from robosim.errors import BadInput
from robosim.learning.controller import Controller, Functions
from robosim.learning.functions import open_world
from robosim.learning.tabular import Tabular
from robosim.world.loader import Taken
from robosim.world.scene import Scene

LacksBins = Callable[[Scene], bool]  # whether real numbers have none, as only a world can tell

CONTROLLER = "q-lambda"  # unless one is named: with no traces, values spread too slowly
# These lie under a scene's `[train]`. None depends on the units of observations or of rewards.
SETTINGS: Data = {
    "abstraction": AUTO,
    "initial_value": AUTO,
    "alpha": {"start": 0.2, "visits": 5000},
    "epsilon": 0.05,
    "variant": "peng",
}


class Choosing:
    """`auto` is used if it is asked for, or if nothing is and real numbers have no bins."""

    def __init__(self, taken: Taken, lacks_bins: LacksBins) -> None:
        self._scene, self._users, self._written = scene, *_ = taken
        self._needed = cache(
            lambda: not (scene.abstraction.axes or scene.tabular) and lacks_bins(scene)
        )

    def controller(self) -> str:
        """Return the controller of a run that names none."""
        own = self._scene.controller
        return CONTROLLER if "controller" not in self._written and self._chosen([own]) else own

    def scene(self, kind: type[Controller], sections: list[str]) -> Scene:
        """Return the scene, and under `auto` with its `[train.auto]` laid over its `[train]`."""
        scene = self._scene
        if not issubclass(kind, Tabular):
            if self._asked(sections) == AUTO and AUTO not in scene.abstractions:
                raise BadInput(
                    f"abstraction=auto is tile coding, which {sections[-1]} cannot take; use a "
                    f"table learner, such as {CONTROLLER}"
                )
            return scene
        if not self._chosen(sections):
            return scene
        keys = {key: it for key, it in scene.automatic_keys.items() if key not in self._written}
        return replace(scene, **keys, train=SETTINGS | scene.train | scene.train.get(AUTO, {}))

    def _asked(self, sections: list[str]) -> str | None:
        layers = [self._users, *(self._scene.train.get(it, {}) for it in reversed(sections))]
        return next((it["abstraction"] for it in layers if "abstraction" in it), None)

    def _chosen(self, sections: list[str]) -> bool:
        if AUTO in self._scene.abstractions:  # a scene's own of that name
            return False
        return self._needed() if (asked := self._asked(sections)) is None else asked == AUTO


def asking(client: Client, functions: Functions) -> LacksBins:
    """Return a test for missing bins that asks a service."""

    def lacks_bins(scene: Scene) -> bool:
        with open_world(client, scene, functions) as world:
            return world.spec.lacks_bins

    return lacks_bins
