"""Expands a xacro file into plain URDF, without ROS and within bounds.

The xacro library keeps its state in its module, evaluates Python and opens any file. So each
expansion gets a copy of the module to itself, in which those functions are replaced by ours.
"""

import ast
import importlib.util
import math
import operator
import os
import re
from collections import ChainMap
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any
from xml.dom import minidom
from xml.etree.ElementTree import Element

import yaml

from robosim.errors import BadInput, about, unknown
from robosim.text import read_text
from robosim.urdf.files import (
    FROM_ENVIRONMENT,
    MAX_ELEMENTS,
    Inspection,
    Packages,
    element_tree,
    file_in_variable,
    file_name,
    number,
    parse_xml,
    printable,
)

MAX_INCLUDES = 500
MAX_DEPTH = 50  # of macros and includes within each other
MAX_CHARACTERS = 20_000_000  # read and produced

# Until 2019 xacro's own tags, and calls of macros, needed no prefix.
_XACRO_TAGS = {"include", "macro", "property", "insert_block", "if", "unless", "arg"}
_URDF_TAGS = {"link", "joint", "material", "gazebo", "transmission", "ros2_control", "sensor"}
_URDF_TAGS |= {"inertial", "visual", "collision", "origin"}
# The library's pattern for a macro's parameter takes exponential time on an unclosed quote.
# Like it, this one lets a quoted default hold a stray quote.
_PARAMETER = re.compile(
    r"""\s*+([^\s:=]++)\s*+:?=\s*+(\^\|?)?"""
    r"""(\$\{.*?\}|\$\(.*?\)|(?:'[^'\s]*+'|"[^"\s]*+"|[^\s'"]++)++"""
    r"""|[^\s'"]*+(?:'.*?'|".*?")[^\s'"]*+|)(?:\s+|$)(.*)"""
)
_OTHER_FORMATS = {"sdf": "SDF", "gazebo": "SDF", "model": "SDF", "mujoco": "MJCF"}


class Expansion:
    """The expansion of one robot's file."""

    def __init__(self, path: Path, packages: Packages, inspection: Inspection) -> None:
        self.skipped: list[str] = []  # includes that were not found
        self.called: set[str] = set()  # the macros that were used
        self._path, self._packages, self._reading = path, packages, inspection
        self._substitutions = Substitutions(inspection)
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
        _check_is_urdf(document.documentElement.tagName)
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
        spaces = {"math": dict(MATHS), "python": dict(BUILTINS), "xacro": helpers}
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
        if node.tagName.startswith("xacro:"):
            self.called.add(node.tagName)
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
        wild = re.search(r"[*?[]", reference)
        matches = (
            self._packages.matching(reference, Path(self._xacro.filestack[-1])) if wild else []
        )
        self._includes += len(matches) or 1
        if self._includes > MAX_INCLUDES:
            raise BadInput(f"it has more than the limit of {MAX_INCLUDES} includes")
        if matches:
            yield from map(str, matches)
            return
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


def _check_is_urdf(root_tag: str) -> None:
    if kind := _OTHER_FORMATS.get(root_tag):
        raise BadInput(
            f"this is an {kind} file, and that format is not read; "
            "give the robot's URDF or xacro file"
        )
    if root_tag != "robot":
        raise BadInput(f"this is not URDF: it starts with <{printable(root_tag)}>, not <robot>")


def _copy_of_xacro() -> Any:
    spec: Any = importlib.util.find_spec("xacro")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _say_nothing(*words: Any, **options: Any) -> str:
    return ""


def _fatal(*words: Any) -> None:
    raise BadInput(" ".join(map(str, words)))


# $(arg …), $(find …), $(optenv …) and their kin

_ARGUMENT = re.compile(
    r"""(?:\$\(arg\s++|\barg\(['"]|:arg\s[^<>]{0,300}?name\s*=\s*['"])([\w/.-]+)"""
)
_PERSONAL = re.compile("USER|NAME|HOST|PASS|KEY|TOKEN|SECRET", re.IGNORECASE)


class Substitutions:
    """The arguments and environment of one expansion."""

    def __init__(self, inspection: Inspection) -> None:
        self.arguments = {  # xacro adds the defaults
            name: str(value).lower() if isinstance(value, bool) else str(value)
            for name, value in inspection.choices.arguments.items()
        }
        self._given = list(self.arguments)
        self._reading = inspection
        self._known_arguments: set[str] = set()
        self._known_words = {"", "true", "false", "True", "False"}

    def learn(self, text: str) -> None:
        """Take in the arguments and words that one of the robot's files mentions."""
        self._known_arguments.update(_ARGUMENT.findall(text))
        self._known_words.update(re.findall(r"[\w-]+", text))

    def check_arguments(self) -> None:
        for name in self._given:
            if name not in self._known_arguments:
                raise unknown("xacro argument", name, self._known_arguments)

    def value(self, substitution: str) -> str:
        """Return the text that `$(…)` stands for. None of it tells where the files are."""
        inside = substitution[2:-1].strip()
        match inside.split():
            case ["arg", name]:
                return self.argument(name)
            case ["find" | "find-pkg-share", package]:
                return f"package://{package}"
            case ["dirname" | "cwd"]:
                return "."
            case ["optenv", name, *default]:
                return self._environment(name, " ".join(default))
            case ["env", name]:
                return self._environment(name, None)
            case ["eval", *_]:
                return str(evaluate(inside.removeprefix("eval"), self._names()))
        raise BadInput(f"$({inside[:60]}) is not a substitution that xacro knows")

    def argument(self, name: str) -> str:
        if name not in self.arguments:
            raise BadInput(
                f"the xacro argument {name!r} has no default, so give it a value with "
                f"--set robot.urdf.arguments.{name}=VALUE"
            )
        return self.arguments[name]

    def _names(self) -> dict[str, Any]:
        arguments = {name: _typed(text) for name, text in self.arguments.items()}
        return arguments | MATHS | BUILTINS | {"true": True, "false": False}

    def _environment(self, name: str, default: str | None) -> str:
        value = os.environ.get(name)
        if file_in_variable(name):
            return FROM_ENVIRONMENT + name
        if value is not None and self._is_setting(value) and not _PERSONAL.search(name):
            return value
        if default is None:
            raise BadInput(f"the environment variable {name} is not set to a robot's setting")
        if value is not None:
            self._reading.note("Ignored environment variables that hold no robot's setting", name)
        return default

    def _is_setting(self, value: str) -> bool:
        """Tell a switch, a pose or a choice that the files offer from a secret.

        Runs are shared, and a file could spell out any value that it may see in names or sizes.
        """
        figures = [number(word) for word in value.split()]
        return (
            all(figure is not None and abs(figure) < 2000 for figure in figures)
            or value in self._known_words
        )


def _typed(text: str) -> Any:
    for kind in (int, float):
        with suppress(ValueError):
            return kind(text)
    return {"true": True, "false": False}.get(text.lower(), text)


# ${…}: only the Python that is listed here exists, and every value is bounded in size

MAX_SIZE = 50_000  # characters and items in one value
_MAX_RANGE = 1000
_MAX_STEPS = 5000  # of one expression

_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
    ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_,
    ast.BitXor: operator.xor,
    ast.UAdd: operator.pos,
    ast.USub: operator.neg,
    ast.Not: operator.not_,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Is: operator.is_,
    ast.IsNot: operator.is_not,
    ast.In: lambda item, items: item in items,
    ast.NotIn: lambda item, items: item not in items,
}
_METHODS: dict[type, str] = {
    str: "split rsplit partition rpartition strip lstrip rstrip removeprefix removesuffix lower "
    "upper capitalize title startswith endswith find rfind index count isdigit replace join",
    list: "append extend insert remove pop reverse sort copy index count",
    tuple: "index count",
    dict: "get keys values items update setdefault pop copy",
}
_MATHS = (
    "pi e tau inf sin cos tan asin acos atan atan2 sinh cosh tanh radians degrees sqrt pow exp "
    "log log2 log10 hypot fabs floor ceil trunc fmod copysign isclose isnan isinf nan "
    "asinh acosh atanh cbrt exp2 expm1 log1p erf erfc dist fsum gcd modf remainder isfinite"
)


def _range(*bounds: int) -> list[int]:
    if len(range(*bounds)) > _MAX_RANGE:
        raise BadInput(f"a range is longer than the limit of {_MAX_RANGE}")
    return list(range(*bounds))


def _map(function: Callable[[Any], Any], items: Iterable[Any]) -> list[Any]:
    if function not in (int, float, str, bool, abs, *MATHS.values()):
        raise BadInput("map is allowed only with int, float, str or a function of numbers")
    return [function(item) for item in items]


MATHS = {name: getattr(math, name) for name in _MATHS.split()}
_TYPES = (bool, int, float, str, list, tuple, dict, set)
BUILTINS: dict[str, Any] = {
    **{kind.__name__: kind for kind in _TYPES},
    "type": lambda value: type(value) if type(value) in _TYPES else None,
    "reversed": lambda items: list(reversed(items)),
    "divmod": divmod,
    "ord": ord,
    **{call.__name__: call for call in (abs, min, max, sum, len, all, any, sorted, isinstance)},
    "round": lambda number, digits=None: round(float(number), digits),
    "zip": lambda *lists: list(zip(*lists, strict=False)),
    "enumerate": lambda items, start=0: list(enumerate(items, start)),
    "range": _range,
    "map": _map,
}


def evaluate(expression: str, names: Any) -> Any:
    """Return the value of an expression, in which `names` gives the value of each name."""
    return _Evaluation().value(ast.parse(expression.strip(), mode="eval").body, names)


def size(value: Any) -> int:
    """Return roughly how long a value would be as text, and refuse one that is too long."""
    total, waiting = 0, [value]
    while waiting:
        match item := waiting.pop():
            case str() | bytes():
                total += len(item)
            case int() if item.bit_length() > 128:
                raise BadInput("a number is too large")
            case list() | tuple() | set():
                waiting.extend(item)
            case dict() if type(item) is dict:
                waiting.extend(item.items())
        total += 1
        _check(total)
    return total


def _check(length: int) -> None:
    if length > MAX_SIZE:
        raise BadInput(f"a value is longer than the limit of {MAX_SIZE} characters")


class _Evaluation:
    """Walks one expression's syntax tree, and counts the work."""

    def __init__(self) -> None:
        self._steps = self._size = 0

    def value(self, node: ast.expr, names: Any) -> Any:
        result = self._unchecked(node, names)
        self._steps += 1
        self._size += size(result)
        if self._steps > _MAX_STEPS or self._size > 20 * MAX_SIZE:
            raise BadInput("an expression takes too many steps")
        return result

    def _unchecked(self, node: ast.expr, names: Any) -> Any:
        def value(child: ast.expr | None) -> Any:
            return child and self.value(child, names)

        match node:
            case ast.Constant(constant):
                return constant
            case ast.Name(name):
                if name not in names:
                    raise BadInput(f"the property {name!r} is not defined")
                return names[name]
            case ast.UnaryOp(sign, operand) if type(sign) in _OPERATORS:
                return _OPERATORS[type(sign)](value(operand))
            case ast.BinOp(left, sign, right) if type(sign) in _OPERATORS:
                return _arithmetic(value(left), sign, value(right))
            case ast.BoolOp(word, operands):
                for operand in operands:
                    if bool(result := value(operand)) == isinstance(word, ast.Or):
                        break
                return result
            case ast.Compare(first, signs, others):
                sides = [value(side) for side in (first, *others)]
                return all(_OPERATORS[type(s)](*sides[i : i + 2]) for i, s in enumerate(signs))
            case ast.IfExp(condition, then, otherwise):
                return value(then if value(condition) else otherwise)
            case ast.List(items):
                return self._items(items, names)
            case ast.Tuple(items):
                return tuple(self._items(items, names))
            case ast.Subscript(whole, ast.Slice(start, stop, step)):
                return value(whole)[value(start) : value(stop) : value(step)]
            case ast.Subscript(whole, index):
                return _item(value(whole), value(index))
            case ast.Attribute(whole, name) if not name.startswith("__"):
                return _item(value(whole), name)
            case ast.ListComp(item, loops) | ast.GeneratorExp(item, loops):
                return [self.value(item, scope) for scope in self._scopes(loops, names)]
            case ast.Call(callee, arguments, keywords):
                positional, named = self._items(arguments, names), dict[str, Any]()
                for keyword in keywords:
                    given = value(keyword.value)
                    named |= {keyword.arg: given} if keyword.arg else given
                if isinstance(callee, ast.Attribute):
                    return _method(value(callee.value), callee.attr, positional, named)
                return value(callee)(*positional, **named)
        raise BadInput(f"{ast.unparse(node)[:60]!r} is not allowed in an expression")

    def _items(self, nodes: list[ast.expr], names: Any) -> list[Any]:
        items: list[Any] = []
        for node in nodes:
            if isinstance(node, ast.Starred):
                items.extend(self.value(node.value, names))
            else:
                items.append(self.value(node, names))
        return items

    def _scopes(self, loops: list[ast.comprehension], names: Any) -> Iterator[Any]:
        """Yield the names as they stand in each round of a comprehension."""
        if not loops:
            yield names
            return
        for item in self.value(loops[0].iter, names):
            scope = ChainMap(_unpacked(loops[0].target, item), names)
            if all(self.value(condition, scope) for condition in loops[0].ifs):
                yield from self._scopes(loops[1:], scope)


def _unpacked(target: ast.expr, value: Any) -> dict[str, Any]:
    """Return the names that `for target in …` binds."""
    match target:
        case ast.Name(name):
            return {name: value}
        case ast.Tuple(targets) | ast.List(targets):
            return dict(ChainMap(*(_unpacked(*pair) for pair in zip(targets, value, strict=True))))
    raise BadInput(f"{ast.unparse(target)[:60]!r} is not allowed in an expression")


def _arithmetic(left: Any, sign: ast.operator, right: Any) -> Any:
    """Apply an operator, unless its result would be too large to make."""
    match left, sign, right:
        case (int(), ast.Pow(), int()) if abs(right) > 128:
            raise BadInput("a power is too large")
        case (int(count), ast.Mult(), items) | (items, ast.Mult(), int(count)):
            _check(count * len(items) if isinstance(items, str | bytes | list | tuple) else 0)
        case (str() | bytes(), ast.Mod(), _) if re.search(r"[*(]|\d{3}", str(left)):
            raise BadInput("a format is too wide")
    return _OPERATORS[type(sign)](left, right)


def _item(whole: Any, key: Any) -> Any:
    """Index a list, text or table. A dot reaches only into tables, never into Python's objects."""
    if isinstance(whole, dict):
        if key not in whole:
            raise BadInput(f"{key!r} is not defined")
        return whole[key]
    if isinstance(whole, str | list | tuple) and isinstance(key, int):
        return whole[key]
    raise BadInput(f"{key!r} is not allowed in an expression")


def _method(whole: Any, name: str, positional: list[Any], named: dict[str, Any]) -> Any:
    if name not in _METHODS.get(type(whole), "").split():
        return _item(whole, name)(*positional, **named)  # such as math.sin
    if name in ("replace", "join"):
        _check(len(whole) * size(positional) // 100)
    result = getattr(whole, name)(*positional, **named)
    size(whole)  # which it may have lengthened
    return list(result) if name in ("keys", "values", "items") else result


# YAML

_MAX_YAML = 200_000  # characters
_YAML_UNITS = {
    "!radians": 1.0,
    "!degrees": math.pi / 180,
    "!meters": 1.0,
    "!millimeters": 0.001,
    "!foot": 0.3048,
    "!inches": 0.0254,
}


def read_yaml(path: Path) -> Any:
    """Return a YAML file's plain data, with xacro's units converted."""
    text = read_text(path)
    if path.suffix.lower() not in (".yaml", ".yml") or len(text) > _MAX_YAML:
        raise BadInput(f"it is not a .yaml file of at most {_MAX_YAML // 1000} kB")
    try:
        loader = _YamlLoader(text)
        root = loader.get_single_node()
        _check_aliases(root)
        data = loader.construct_document(root) if root else None
    except (yaml.YAMLError, RecursionError, ValueError, SyntaxError, TypeError, ArithmeticError):
        raise BadInput("this is not plain, valid YAML") from None
    size(data)
    return data


class _YamlLoader(yaml.SafeLoader):
    def with_unit(self, node: Any) -> float:
        return float(evaluate(node.value, MATHS)) * _YAML_UNITS[node.tag]


for _unit in _YAML_UNITS:
    _YamlLoader.add_constructor(_unit, _YamlLoader.with_unit)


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
