"""Registers the bundled scenes with Gymnasium, whichever of the two packages is imported first.

`gymnasium.make("robosim:robosim/Grid-v0")` only imports robosim, which may be imported already.
Gymnasium has no plug-ins, and importing it from here would slow every command's start.
"""

import sys
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from types import ModuleType
from typing import Any

NAMESPACE = "robosim/"
# A model that was saved on an id must still fit it, so other spaces mean a new version. An
# earlier version that is no bundled scene has a file of its name in scenes/gymnasium.
_IDS = {
    "arena": "Arena-v2",
    "kidnapped": "Kidnapped-v1",
    "stop-and-turn": "Arena-v0",
    "cartpole": "CartPole-v0",
    "swingup": "SwingUp-v0",
}


def register_when_imported() -> None:
    if "gymnasium" in sys.modules:
        _register(sys.modules["gymnasium"])
    else:
        sys.meta_path.insert(0, _Hook())


def _register(gymnasium: ModuleType) -> None:
    from importlib.resources import files

    bundled = files("robosim_scenes")
    scenes = {
        file.name.removesuffix(".toml"): str(file) for file in (bundled / "gymnasium").iterdir()
    }
    for file in bundled.iterdir():
        scene, _, suffix = file.name.rpartition(".")
        if suffix in ("toml", "pomdp"):
            scenes[_IDS.get(scene, f"{scene.title().replace('-', '')}-v0")] = scene
    for name, scene in sorted(scenes.items()):
        if NAMESPACE + name not in gymnasium.registry:
            gymnasium.register(
                NAMESPACE + name,
                entry_point="robosim.gym:SceneEnv",
                vector_entry_point="robosim.gym:SceneVectorEnv",
                kwargs={"scene": scene},
            )


class _Hook:
    """An import hook that lets Gymnasium be found and loaded as usual, and then registers."""

    _finding = False

    def find_spec(self, name: str, *_: Any) -> ModuleSpec | None:
        if name != "gymnasium" or self._finding:
            return None
        self._finding = True
        try:
            spec: Any = find_spec(name)
        finally:
            self._finding = False
        if spec and spec.loader:
            load = spec.loader.exec_module

            def load_and_register(module: ModuleType) -> None:
                load(module)
                if module.__name__ == name:
                    _register(module)

            spec.loader.exec_module = load_and_register
        return spec
