"""The choice of scene and controller. Both are names from a list: the page never gives a path."""

from collections.abc import Callable
from functools import partial
from typing import Any

from viser import Icon

from robosim import plugins
from robosim.text import printable
from robosim.views.live.viewer import Viewer
from robosim.world.loader import catalogue


class Pickers:
    def __init__(
        self,
        viewer: Viewer,
        scene: Callable[[str], object],
        controller: Callable[[str], object],
        restart: Callable[[], None],
    ) -> None:
        gui, controls = viewer.page.gui, viewer.controls
        installed = catalogue(), sorted(plugins.names("controller"))
        self._known = [{name: name for name in it} for it in installed]  # by what is shown
        with viewer.display_tab:
            self._lists: list[Any] = [
                gui.add_dropdown("Scene", list(self._known[0]), order=-3),
                gui.add_dropdown("Controller", list(self._known[1]), order=-2),
            ]
            again = gui.add_button(
                "Restart from scratch", icon=Icon.REFRESH, color="gray", order=-1
            )
        for picker, known, pick in zip(self._lists, self._known, (scene, controller), strict=True):
            controls.on_value(picker, str, partial(_pick, known, pick))
        controls.on_click(again, restart)

    def show(self, scene: str, controller: str) -> None:
        """One that the command named stays on its list, so that a person can go back to it."""
        for picker, known, name in zip(self._lists, self._known, (scene, controller), strict=True):
            known[printable(name)] = name
            picker.options, picker.value = list(known), printable(name)


def _pick(known: dict[str, str], pick: Callable[[str], object], shown: str) -> None:
    pick(known[shown])
