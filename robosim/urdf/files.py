"""A robot's files: where they are, the XML in them, and the notes made while inspection them."""

import glob
import math
import os
import re
import time
from collections import defaultdict, deque
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from itertools import islice
from pathlib import Path, PurePosixPath
from xml.dom import expatbuilder, minidom
from xml.etree.ElementTree import Element, SubElement
from xml.parsers.expat import ErrorString, ExpatError

import numpy as np

from robosim.arrays import Floats
from robosim.errors import BadInput
from robosim.text import read_text
from robosim.urdf.description import MAX_NOTE_LENGTH, MAX_NOTES, Choices

MAX_SECONDS = 30
_NAMES_IN_A_NOTE = 6


class Inspection:
    """What every stage of reading a robot shares: the user's choices, notes and a time limit."""

    def __init__(self, choices: Choices) -> None:
        self.choices = choices
        self._deadline = time.monotonic() + MAX_SECONDS
        self._notes: dict[str, list[str]] = defaultdict(list)

    def check_time(self) -> None:
        if time.monotonic() > self._deadline:
            raise BadInput(f"reading it takes longer than the limit of {MAX_SECONDS} s")

    def note(self, sentence: str, *names: str) -> None:
        """Record something assumed or odd. The names given with one sentence are listed once."""
        self._notes[sentence].extend(names)

    def notes(self) -> tuple[str, ...]:
        lines = (
            f"{sentence}: {listed(names)}." if names else f"{sentence}."
            for sentence, names in self._notes.items()
        )
        return tuple(line[:MAX_NOTE_LENGTH] for line in lines)[:MAX_NOTES]


def listed(names: list[str]) -> str:
    """Return the first few different names, and a count of the rest."""
    names = list(dict.fromkeys(map(printable, names)))
    rest = len(names) - _NAMES_IN_A_NOTE
    return ", ".join(names[:_NAMES_IN_A_NOTE]) + (f" and {rest} more" if rest > 0 else "")


def printable(text: str, length: int = 60) -> str:
    """Return the start of a file's text, without characters that would command a terminal."""
    return "".join(letter if letter.isprintable() else " " for letter in text[:length])


# Finding files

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

    def matching(self, pattern: str, beside: Path) -> list[Path]:
        """Return the files that a URL or a path with wildcards stands for, in order of name."""
        folders = [beside.parent, self._folder, self._home]
        if match := _IN_PACKAGE.search(pattern):
            folders, pattern = [self._find(match[1]) or self._home], match[2]
        for folder in folders:
            whole = os.path.normpath(Path(glob.escape(str(folder.resolve())), pattern))
            files = _search([_package_around(folder.resolve()) or self._home])
            found = [path for path in files if path.match(whole) and _is_file(path)]
            if found := [path for path in found if self._may_read(path.resolve())]:
                return sorted(found)
        return []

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


# XML

MAX_ELEMENTS = 25_000
_COMMENTS = re.compile(r"<!--.*?(?:-->|\Z)|<\?xml\s[^<>]*>", re.DOTALL)


def parse_xml(text: str) -> minidom.Document:
    """Parse as ROS does: prefixes need no declaration, and a comment may hold anything."""
    text = _COMMENTS.sub(lambda comment: "\n" * comment[0].count("\n"), text)
    if "<!ENTITY" in text or "<!ATTLIST" in text:
        raise BadInput("XML entities are not allowed; use xacro properties")
    if text.count("<") > 2 * MAX_ELEMENTS:
        raise BadInput(f"it has more than the limit of {MAX_ELEMENTS} elements")
    try:
        return expatbuilder.parseString(text, namespaces=False)
    except ExpatError as error:
        problem = f"{ErrorString(error.code)} at line {error.lineno}"
        raise BadInput(f"this is not well-formed XML: {problem}") from None


def element_tree(node: minidom.Element, parent: Element | None = None) -> Element:
    """Convert the DOM that xacro works on to a tree that is easier to search."""
    attributes = {name: value.strip() for name, value in node.attributes.items()}
    element = Element(node.tagName) if parent is None else SubElement(parent, node.tagName)
    element.attrib.update(attributes)
    element.text = "".join(c.data for c in node.childNodes if isinstance(c, minidom.Text)).strip()
    for child in node.childNodes:
        if isinstance(child, minidom.Element):
            element_tree(child, element)
    return element


def numbers(element: Element | None, attribute: str, default: tuple[float, ...]) -> Floats:
    """Return the numbers in an attribute, as many as there are in `default`."""
    if element is None or not (text := element.get(attribute)):
        return np.array(default, dtype=float)
    words = text.replace(", ", " ").split()
    values = [number(word) for word in (words[:3] if len(default) == 3 else words)]
    if len(values) != len(default) or None in values:
        wanted = f"{len(default)} numbers" if len(default) > 1 else "a number"
        raise BadInput(f'<{element.tag} {attribute}="{printable(text)}"> needs {wanted}')
    return np.array(values)


def number(text: object) -> float | None:
    """Return the finite number that `text` spells, or None."""
    try:
        value = float(str(text))
    except ValueError:
        return None
    return float(np.clip(value, -1e18, 1e18)) if math.isfinite(value) else None
