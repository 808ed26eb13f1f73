"""Parses XML and YAML files within bounds, and reads numbers from XML elements."""

import math
import re
from pathlib import Path
from typing import Any
from xml.dom import expatbuilder, minidom
from xml.etree.ElementTree import Element, SubElement
from xml.parsers.expat import ErrorString, ExpatError

import numpy as np
import yaml

from robosim.arrays import Floats
from robosim.errors import BadInput
from robosim.kinds.rover.urdf.expressions import MATHS, MAX_SIZE, evaluate, size
from robosim.kinds.rover.urdf.reading import printable
from robosim.world.files import read_text

MAX_ELEMENTS = 25_000
_MAX_YAML = 200_000  # characters
_COMMENTS = re.compile(r"<!--.*?(?:-->|\Z)|<\?xml\s[^<>]*>", re.DOTALL)
_YAML_UNITS = {
    "!radians": 1.0,
    "!degrees": math.pi / 180,
    "!meters": 1.0,
    "!millimeters": 0.001,
    "!foot": 0.3048,
    "!inches": 0.0254,
}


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


def read_yaml(path: Path) -> Any:
    """Return a YAML file's plain data, with xacro's units converted."""
    text = read_text(path)
    if path.suffix.lower() not in (".yaml", ".yml") or len(text) > _MAX_YAML:
        raise BadInput(f"it is not a .yaml file of at most {_MAX_YAML // 1000} kB")
    try:
        loader = _Loader(text)
        root = loader.get_single_node()
        _check_aliases(root)
        data = loader.construct_document(root) if root else None
    except (yaml.YAMLError, RecursionError, ValueError, SyntaxError, TypeError, ArithmeticError):
        raise BadInput("this is not plain, valid YAML") from None
    size(data)
    return data


class _Loader(yaml.SafeLoader):
    def with_unit(self, node: Any) -> float:
        return float(evaluate(node.value, MATHS)) * _YAML_UNITS[node.tag]


for _unit in _YAML_UNITS:
    _Loader.add_constructor(_unit, _Loader.with_unit)


def _check_aliases(root: yaml.Node | None) -> None:
    """Refuse a small file that aliases would make enormous."""
    waiting, count = [root], 0
    while waiting:
        match waiting.pop():
            case yaml.SequenceNode(value=items):
                waiting.extend(items)
            case yaml.MappingNode(value=pairs):
                waiting.extend(node for pair in pairs for node in pair)
        if (count := count + 1) + len(waiting) > MAX_SIZE:
            raise BadInput(f"it has more than the limit of {MAX_SIZE} values")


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
