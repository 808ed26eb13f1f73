"""The choice of scene and controller. Both are names from a list: the page never gives a path."""

from collections.abc import Callable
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
        self._known = list(catalogue()), sorted(plugins.names("controller"))
        with viewer.display_tab:
            self._lists: list[Any] = [
                gui.add_dropdown("Scene", self._known[0], order=-3),
                gui.add_dropdown("Controller", self._known[1], order=-2),
            ]
            again = gui.add_button(
                "Restart from an empty table", icon=Icon.REFRESH, color="gray", order=-1
            )
        controls.on_value(self._lists[0], str, lambda it: it in self._known[0] and scene(it))
        controls.on_value(self._lists[1], str, lambda it: it in self._known[1] and controller(it))
        controls.on_click(again, restart)

    def show(self, scene: str, controller: str) -> None:
        """One that came from a file is listed while it is in use."""
        for picker, known, name in zip(self._lists, self._known, (scene, controller), strict=True):
            picker.options = list(dict.fromkeys([*known, printable(name)]))
            picker.value = printable(name)
