"""Finds the files that a robot names, as ROS would, and keeps it from naming any others."""

import os
import re
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from itertools import islice
from pathlib import Path, PurePosixPath

from robosim.errors import BadInput
from robosim.world.files import read_text

FROM_ENVIRONMENT = "environment://"  # with a variable's name, it hides the path that this holds
_MAX_ENTRIES = 20_000  # looked at in one search
_MAX_DEPTH = 4
_IN_PACKAGE = re.compile(r"(?:package|model)://+([^/]+)/*(.*)")
_USUAL_FOLDERS = {"urdf", "urdfs", "xacro", "description", "robots"}
_NOT_SOURCE = {"build", "log", "node_modules"}


class Packages:
    """The folder of one robot, and the ROS packages around it."""

    def __init__(self, robot: Path) -> None:
        self._folder = robot.absolute().parent.resolve()
        self._package = _package_around(self._folder)
        nested = self._folder.name.lower() in _USUAL_FOLDERS or (
            (self._folder.parent / "meshes").is_dir()
        )
        nested = nested and not Path.home().is_relative_to(self._folder.parent)
        self._home = self._package or (self._folder.parent if nested else self._folder)

    def locate(self, reference: str, beside: Path) -> Path | None:
        """Return the ordinary file that a URL or a path in the file `beside` stands for."""
        if reference.startswith(FROM_ENVIRONMENT):
            return file_in_variable(reference.removeprefix(FROM_ENVIRONMENT))
        with suppress(OSError, ValueError, RuntimeError):  # not a path, or a loop of links
            for guess in self._guesses(reference.strip().replace("\\", "/"), beside):
                if guess.is_file() and self._may_read(guess.resolve()):
                    return guess
        return None

    @cached_property
    def own_files(self) -> list[Path]:
        """The files in the robot's package or folder, the shallowest first."""
        return [path for path in _search([self._home]) if _is_file(path)]

    def _guesses(self, reference: str, beside: Path) -> Iterator[Path]:
        package = None
        if match := _IN_PACKAGE.search(reference):
            name, rest = match.groups()
            package = self._find(name)
            # People rename packages, and copy their files out of them.
            yield from (folder / rest for folder in (package, self._home) if folder)
        else:
            rest = reference.removeprefix("file://")
            yield from (folder / rest for folder in (beside.parent, self._folder, self._home))
        if package and package != self._home:
            yield from _namesakes(rest, list(_search([package])))
        elif package or not match or not self._package:
            yield from _namesakes(rest, self.own_files)

    def _may_read(self, path: Path) -> bool:
        package = _package_around(path.parent)
        if not package and not path.is_relative_to(self._home):
            return False
        parts = path.relative_to(package or self._home).parts
        if not package and path.suffix.lower() in (".yaml", ".yml"):
            # A loose robot may lie in a folder of other things, whose settings are private.
            return path.parent in (self._folder, self._home / "config") and parts[-1][0] != "."
        return not any(part.startswith(".") for part in parts)

    def _find(self, name: str) -> Path | None:
        if self._package and name in (_package_name(self._package), self._package.name):
            return self._package
        return self._others.get(name)

    @cached_property
    def _others(self) -> dict[str, Path]:
        """The packages in the same workspace and on ROS's paths; the nearest wins a name."""
        above = list(self._home.parents)[:-1][:_MAX_DEPTH]
        workspace = next((folder for folder in above if folder.name == "src"), None)
        nearby = [self._home, *above[:1], workspace] if workspace else [self._home, *above[:2]]
        sources = [Path(folder) for folder in _path_list("ROS_PACKAGE_PATH")]
        installed = [Path(prefix, "share") for prefix in _path_list("AMENT_PREFIX_PATH")]
        found: dict[str, Path] = {}
        for folders in (*([folder] for folder in nearby), sources, installed):
            for path in _search(folders, into_packages=False):
                if path.name == "package.xml":
                    found.setdefault(_package_name(path.parent), path.parent)
        return found


def file_in_variable(variable: str) -> Path | None:
    """Return the piece of a robot that an environment variable names, if it names one."""
    path = Path(os.environ.get(variable, ""))
    is_piece = path.suffix.lower() in (".urdf", ".xacro", ".stl", ".obj", ".dae")
    return path if is_piece and _is_file(path) else None


def file_name(reference: str) -> str:
    """Return the last part of a URL or path, which is all that a note may show of it."""
    return PurePosixPath(reference.replace("\\", "/")).name


def _namesakes(reference: str, files: list[Path]) -> list[Path]:
    """Return the files of that name in any case, those in folders of the same names first."""
    wanted = PurePosixPath(reference.lower()).parts[::-1]
    return sorted(
        (path for path in files if (path.name.lower(),) == wanted[:1]),
        key=lambda path: [a.lower() != b for a, b in zip(path.parts[::-1], wanted, strict=False)],
    )


def _search(folders: list[Path], into_packages: bool = True) -> Iterator[Path]:
    """Yield what is in some folders, breadth first and within bounds."""
    waiting, allowance = deque((folder, 0) for folder in folders), _MAX_ENTRIES
    while waiting and allowance > 0:
        folder, depth = waiting.popleft()
        with suppress(OSError), os.scandir(folder) as listing:
            entries = sorted(islice(listing, allowance), key=lambda entry: entry.name)
            allowance -= len(entries)
            enter = into_packages or all(entry.name != "package.xml" for entry in entries)
            for entry in entries:
                if entry.name.startswith(".") or entry.name in _NOT_SOURCE:
                    continue
                if not entry.is_dir():
                    yield folder / entry.name
                elif enter and depth < _MAX_DEPTH:
                    waiting.append((folder / entry.name, depth + 1))


def _package_around(folder: Path) -> Path | None:
    return next((up for up in (folder, *folder.parents) if _is_file(up / "package.xml")), None)


def _is_file(path: Path) -> bool:
    return os.path.isfile(path)  # noqa: PTH113 (Path.is_file raises in a forbidden folder)


def _package_name(package: Path) -> str:
    with suppress(BadInput):
        if name := re.search(r"<name>\s*+([\w-]+)", read_text(package / "package.xml")):
            return name[1]
    return package.name


def _path_list(variable: str) -> list[str]:
    return [folder for folder in os.environ.get(variable, "").split(os.pathsep) if folder]
