"""Expands a URDF or xacro file into plain URDF, without ROS and within bounds.

The xacro library keeps its state in its module, evaluates Python and opens any file. So each
expansion gets a copy of the module to itself, in which those functions are replaced by ours.
"""

import importlib.util
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.dom import minidom
from xml.etree.ElementTree import Element

from robosim.errors import BadInput, about
from robosim.kinds.rover.urdf.documents import MAX_ELEMENTS, element_tree, parse_xml, read_yaml
from robosim.kinds.rover.urdf.expressions import BUILTINS, MATHS, MAX_SIZE, evaluate, size
from robosim.kinds.rover.urdf.packages import Packages, file_name
from robosim.kinds.rover.urdf.reading import Reading, printable
from robosim.kinds.rover.urdf.substitutions import Substitutions
from robosim.world.files import read_text

MAX_INCLUDES = 500
MAX_DEPTH = 50  # of macros and includes within each other
MAX_CHARACTERS = 20_000_000  # read and produced

# Until 2019 xacro's own tags, and calls of macros, needed no prefix.
_XACRO_TAGS = {"include", "macro", "property", "insert_block", "if", "unless", "arg"}
_URDF_TAGS = {"link", "joint", "material", "gazebo", "transmission", "ros2_control", "sensor"}
_URDF_TAGS |= {"inertial", "visual", "collision", "origin"}
# The library's pattern for a macro's parameter takes exponential time on an unclosed quote.
_PARAMETER = re.compile(
    r"""\s*+([^\s:=]++)\s*+:?=\s*(\^\|?)?"""
    r"""(\$\{.*?\}|\$\(.*?\)|(?:'[^']*+'|"[^"]*+"|[^\s'"]++)++|)(?:\s+|$)(.*)"""
)


class Expansion:
    """The expansion of one robot's file."""

    def __init__(
        self, path: Path, arguments: dict[str, str], packages: Packages, reading: Reading
    ) -> None:
        self.skipped: list[str] = []  # includes that were not found
        self._path, self._packages, self._reading = path, packages, reading
        self._substitutions = Substitutions(arguments, reading)
        self._includes = self._elements = self._characters = 0
        self._plain = False

        self._xacro = xacro = _copy_of_xacro()
        self._library = dict(vars(xacro))
        xacro._global_symbols = self._symbols()
        xacro.re_macro_arg = _PARAMETER
        xacro.safe_eval = lambda text, names: self._counted(evaluate(text, names))
        xacro.eval_extension = lambda text: self._counted(self._substitutions.value(text))
        xacro.eval_text = self._eval_text
        xacro.eval_all = self._eval_all
        xacro.handle_macro_call = self._handle_macro_call
        xacro.get_include_files = self._get_include_files
        xacro.parse = self._parse_include
        xacro.warning = xacro.print_location = _say_nothing

    def robot(self) -> Element:
        """Return the file's root element, with nothing left to expand."""
        document: Any = self._parse(self._path)
        try:
            tags = (node.tagName for node in document.getElementsByTagName("*"))
            self._plain = not any(tag.startswith("xacro:") for tag in tags)
            self._xacro.init_stacks(str(self._path))
            self._xacro.process_doc(document, mappings=self._substitutions.arguments)
            root = element_tree(document.documentElement)
        except RecursionError:
            raise BadInput("its elements or macros are nested too deeply") from None
        except Exception as error:  # the library lets Python's own errors through
            raise BadInput(self._explained(error)) from None
        self._substitutions.check_arguments()
        return root

    def _explained(self, error: Exception) -> str:
        inner = self._xacro.filestack[1:]
        where = f"in {Path(inner[-1]).name}: " if inner else ""
        return printable(where + " ".join(str(error).split()), 400)

    def _symbols(self) -> dict[str, Any]:
        helpers = {
            "load_yaml": self._load_yaml,
            "abs_filename": str,
            "dotify": dict,
            "arg": self._substitutions.argument,
            "tokenize": lambda text, sep=",; ": re.findall(f"[^{re.escape(sep)}]+", text),
            "fatal": _fatal,
        } | dict.fromkeys(["message", "warning", "error", "print_location"], _say_nothing)
        spaces = {"math": MATHS, "python": BUILTINS, "xacro": helpers}
        return MATHS | BUILTINS | spaces | {"load_yaml": self._load_yaml}

    def _counted(self, value: Any) -> Any:
        self._spend(size(value))
        return value

    def _spend(self, characters: int) -> None:
        self._reading.check_time()
        self._characters += characters
        if self._characters > MAX_CHARACTERS:
            raise BadInput(f"it expands past the limit of {MAX_CHARACTERS // 10**6} MB")

    def _eval_text(self, text: str, names: Any) -> Any:
        self._spend(len(text))
        if "$" not in text:
            return text
        try:
            return self._counted(self._library["eval_text"](self._counted(text), names))
        except (BadInput, self._xacro.XacroException):
            if self._plain:  # a leftover, which matters only if it stands for a number we need
                return text
            raise

    def _eval_all(self, node: minidom.Element, macros: Any, names: Any) -> None:
        self._elements += 1
        if self._elements > MAX_ELEMENTS:
            raise BadInput(f"it expands past the limit of {MAX_ELEMENTS} elements")
        if len(self._xacro.macrostack) + len(self._xacro.filestack) > MAX_DEPTH:
            raise BadInput(f"macros or includes are nested past the limit of {MAX_DEPTH}")
        self._spend(1)
        self._library["eval_all"](node, macros, names)

    def _handle_macro_call(self, node: Any, macros: Any, names: Any) -> bool:
        in_urdf = node.parentNode.tagName in ("robot", "link", "xacro:macro")
        if in_urdf and node.tagName in macros and node.tagName not in _URDF_TAGS:
            node.tagName = f"xacro:{node.tagName}"
        if self.skipped and node.tagName.startswith("xacro:") and node.tagName != "xacro:call":
            name = node.tagName.removeprefix("xacro:")
            try:
                self._xacro.resolve_macro(name, macros, names)
            except KeyError:
                self._reading.note("Left out macros that a skipped include would define", name)
                node.parentNode.removeChild(node)
                return True
        return bool(self._library["handle_macro_call"](node, macros, names))

    def _get_include_files(self, filename: str, names: Any) -> Iterator[str]:
        reference = str(self._eval_text(filename, names))
        self._includes += 1
        if self._includes > MAX_INCLUDES:
            raise BadInput(f"it has more than the limit of {MAX_INCLUDES} includes")
        path = self._locate(reference)
        # A namesake of another package's file may be the very file that asks for it.
        if path and not ("://" in reference and str(path) in self._xacro.filestack):
            yield str(path)
        elif reference:
            self.skipped.append(file_name(reference))
            self._reading.note("Skipped includes that were not found", file_name(reference))

    def _locate(self, reference: str) -> Path | None:
        return self._packages.locate(reference, Path(self._xacro.filestack[-1]))

    def _load_yaml(self, reference: str) -> Any:
        with about(file_name(reference)):
            if not (path := self._locate(reference)):
                raise BadInput("there is no such file in the robot's folder or in a ROS package")
            return read_yaml(path)

    def _parse_include(self, _: None, filename: str) -> minidom.Document:
        return self._parse(Path(filename))

    def _parse(self, path: Path) -> minidom.Document:
        text = read_text(path)
        self._spend(len(text))
        self._substitutions.learn(text)
        document = parse_xml(text)
        waiting: list[Any] = [document.documentElement]
        while waiting:
            node = waiting.pop()
            if node.tagName in _XACRO_TAGS and node.hasAttributes():
                node.tagName = f"xacro:{node.tagName}"
            if len(node.getAttribute("params")) > MAX_SIZE:
                raise BadInput("a macro has too many parameters")
            if node.tagName != "plugin":
                waiting.extend(c for c in node.childNodes if isinstance(c, minidom.Element))
        return document


def _copy_of_xacro() -> Any:
    spec: Any = importlib.util.find_spec("xacro")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _say_nothing(*words: Any, **options: Any) -> str:
    return ""


def _fatal(*words: Any) -> None:
    raise BadInput(" ".join(map(str, words)))
