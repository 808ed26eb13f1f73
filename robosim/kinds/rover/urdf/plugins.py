"""What a robot's Gazebo plug-ins and ros2_control controllers say about its drive."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

from robosim.errors import BadInput
from robosim.kinds.rover.urdf.documents import number, read_yaml
from robosim.kinds.rover.urdf.packages import Packages

_DRIVE = re.compile("diff|skid|ackermann|tricycle|mecanum|omni|planarmove|forcebased|tracked")
_MAX_FILES = 4


class Plugins:
    """The kinds of drive that are named, and their settings.

    Names are in lower case without punctuation, so `wheelDiameter` and `wheel_diameter` are one.
    """

    def __init__(self, robot: Element, path: Path, packages: Packages) -> None:
        self.kinds: set[str] = set()
        self._settings: dict[str, list[float]] = defaultdict(list)
        for plugin in robot.iter("plugin"):
            if kinds := _DRIVE.findall(_plain(plugin.get("filename", ""))):
                self.kinds.update(kinds)
                for setting in plugin:
                    self._add(setting.tag, setting.text)
        for tag in robot.findall("gazebo/plugin/parameters")[:_MAX_FILES]:
            with suppress(BadInput):
                if file := packages.locate(tag.text or "", path):
                    self._add_controllers(read_yaml(file))

    def figures(self, *names: str) -> list[float]:
        """Return the positive values given to any of these settings."""
        return [value for name in names for value in self._settings[_plain(name)] if value > 0]

    def wheel_radii(self) -> list[float]:
        return self.figures("wheel_radius") + [d / 2 for d in self.figures("wheel_diameter")]

    def _add(self, name: str, text: object) -> None:
        if (value := number(text)) is not None:
            self._settings[_plain(name)].append(value)

    def _add_controllers(self, data: Any) -> None:
        for keys, value in _leaves(data):
            if keys[-1:] == ("type",):
                self.kinds.update(_DRIVE.findall(_plain(str(value))))
            elif "ros__parameters" in keys:
                self._add("".join(keys[keys.index("ros__parameters") + 1 :]), value)


def _leaves(data: Any, keys: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any]]:
    if isinstance(data, dict):
        for key, value in data.items():
            yield from _leaves(value, (*keys, str(key)))
    else:
        yield keys, data


def _plain(name: str) -> str:
    return re.sub("[^a-z0-9]", "", name.lower())
